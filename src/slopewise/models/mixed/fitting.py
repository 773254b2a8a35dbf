"""From least squares on the fixed terms to the REML fit."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from slopewise.errors import InputError, quoted
from slopewise.figures import listed
from slopewise.fitting.solution import Solution
from slopewise.models.mixed.blocks import Block
from slopewise.models.mixed.likelihood import Factored
from slopewise.models.mixed.sums import GroupSums
from slopewise.models.mixed.words import label_of
from slopewise.numeric.double_double import DoubleDouble, Floats

_FLAT = 1e-11


def generalised_solution(plain: Solution, fit: Factored) -> Solution:
    """Least squares under V⁻¹: the same columns, made orthogonal afresh."""
    places, lower = np.flatnonzero(plain.kept), fit.generalised
    before = np.append(np.sqrt(plain.remainders[places[:-1]]), plain.sigma)
    after = before * np.diag(lower)
    combinations, remainders, effects = (
        plain.combinations.copy(),
        plain.remainders.copy(),
        plain.effects.copy(),
    )
    mixing = np.tril(after[:, None] * np.linalg.inv(lower) / before, -1)
    combinations[places] = combinations[places] + DoubleDouble(mixing) @ combinations[places]
    remainders[places] = after**2
    effects[places[:-1]] = effects[places[:-1]] @ lower[:-1, :-1] + plain.sigma * lower[-1, :-1]
    return replace(
        plain,
        combinations=combinations,
        remainders=remainders,
        effects=effects,
        digits=min(plain.digits, 5.0),
    )


def deviance(plain: Solution, fit: Factored, restricted: bool) -> float:
    """−2 log-likelihood in the response's own units, as lme4 gives it."""
    columns = float(np.log(plain.remainders[:-1][plain.kept[:-1]]).sum()) if restricted else 0.0
    return (
        fit.deviance(restricted)
        + columns
        + 2 * fit.df(restricted) * math.log(plain.sigma)
        - plain.log_weights
    )


def check_identified(sums: GroupSums) -> None:
    """Refuse variances on which the likelihood does not depend."""
    blocks, tables = sums.blocks, [sums.first]
    if sums.rest is not None:
        parts = np.split(sums.rest.sums, np.cumsum([block.size for block in blocks[1:]])[:-1])
        pairs = zip(blocks[1:], parts, strict=True)
        tables += [
            own.reshape(len(b.groups), len(b.names), -1).transpose(1, 2, 0) for b, own in pairs
        ]
    for block, own, table in zip(blocks, sums.own, tables, strict=True):
        products = _overlaps(block, own, table[:, :-1], sums.rows)
        name, names = quoted(block.groups.label), listed([*map(label_of, block.names)])
        if (taken := np.flatnonzero(np.diag(products)[: len(own)] < _FLAT)).size:
            raise InputError(
                f"The fixed terms already give each group of {name} its own "
                f"{label_of(block.names[taken[0]])}, so nothing is left for a random one. Keep the "
                "one or the other."
            )
        if np.linalg.eigvalsh(products)[0] < _FLAT:
            raise InputError(
                f"The rows cannot tell apart the variances of {name} (on {names}) and the "
                "residual's. A random slope needs a column that varies within groups, repeats no "
                "other, and leaves rows to spare. Drop a slope, or for a factor a write (1 | g/a)."
            )
    if twins := _twins(blocks, sums):
        raise InputError(
            f"{quoted(twins[0])} and {quoted(twins[1])} put the rows into the same groups, so "
            "their variances cannot be told apart. Leave one out."
        )


def _overlaps(block: Block, own: Floats, shared: Floats, rows: int) -> Floats:
    """tr(PAPB), for the covariance matrices A and B of the rows that two parameters multiply.

    P takes the fixed terms out. The variances come first and the residual's last, each scaled by
    its size before P. The matrix is singular if a change in one can be undone by the others.
    """
    count, rank = shared.shape[:2]
    places = sorted(np.argwhere(block.free).tolist(), key=lambda pair: pair[0] != pair[1])
    marks = np.zeros((len(places), count, count))
    for mark, (i, j) in zip(marks, places, strict=True):
        mark[i, j] = mark[j, i] = 1.0

    def traces(other: Floats) -> Floats:
        products = np.tensordot(own, other, (2, 2))
        return np.asarray(np.einsum("kab,bcda,lcd->kl", marks, products, marks))

    whole, cross = traces(own), traces(np.einsum("apg,bpg->abg", shared, shared))
    flat = shared.reshape(count * rank, shared.shape[2])
    fixed = np.einsum("kab,apbq->kpq", marks, (flat @ flat.T).reshape(count, rank, count, rank))
    inner = whole - cross - cross.T + np.einsum("kpq,lpq->kl", fixed, fixed)
    edge = np.einsum("kab,ab->k", marks, own.sum(axis=2)) - np.einsum("kpp->k", fixed)
    sizes = np.sqrt(np.append(np.diag(whole), rows)).clip(1e-150)
    return np.asarray(
        np.block([[inner, edge[:, None]], [edge, rows - rank]]) / np.outer(sizes, sizes)
    )


def _twins(blocks: Sequence[Block], sums: GroupSums) -> tuple[str, str] | None:
    if sums.rest is None:
        return None
    starts = np.cumsum([0, *(block.size for block in blocks[1:])])
    for at, (one, other) in enumerate(pairwise(blocks)):
        if len(one.groups) == len(other.groups) and one.names[0] == other.names[0]:
            rows = slice(starts[at], starts[at + 1], len(other.names))
            table = (
                sums.rest.own[rows][:, starts[at - 1] : starts[at]] if at else sums.rest.cross[rows]
            )
            if table[:, :: len(one.names)].count_nonzero() == len(one.groups):
                return one.groups.label, other.groups.label
    return None
