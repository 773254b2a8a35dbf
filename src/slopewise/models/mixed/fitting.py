"""From least squares on the fixed terms to the REML fit."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from slopewise.errors import InputError, quoted
from slopewise.fitting.solution import Solution
from slopewise.models.mixed.blocks import Block
from slopewise.models.mixed.likelihood import Factored
from slopewise.models.mixed.optimising import factored, start_of
from slopewise.models.mixed.sums import GroupSums
from slopewise.numeric.double_double import DoubleDouble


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
    start, first = start_of(sums), 0
    height, blocks = factored(sums, start).deviance(True), sums.blocks
    for block in blocks:
        moved, count = start.copy(), int(block.free.sum())
        moved[first] *= 2
        if abs(factored(sums, moved).deviance(True) - height) < 1e-9 + 1e-14 * abs(height):
            raise InputError(
                f"The fixed terms already give each group of {quoted(block.groups.label)} its own "
                f"{block.names[0]}, so nothing is left for a random one. Keep the one or the other."
            )
        first += count
    if twins := _twins(blocks, sums):
        raise InputError(
            f"{quoted(twins[0])} and {quoted(twins[1])} put the rows into the same groups, so "
            "their variances cannot be told apart. Leave one out."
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
