"""Sums the columns by group, and fits what the groups' effects leave of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import scipy

from slopewise.engine.summaries.base import Several, Sums
from slopewise.engine.summaries.cross_products import CrossProducts
from slopewise.engine.summaries.left_out import LeftOut
from slopewise.errors import InputError, quoted
from slopewise.fitting.frame import ModelFrame, batch_rows
from slopewise.fitting.least_squares import FEWEST_DIGITS, LeastSquares, check_magnitudes
from slopewise.fitting.solution import solve
from slopewise.formula.design import Predictors
from slopewise.formula.groups import Groups
from slopewise.formula.learning import no_rows_error
from slopewise.formula.observations import Observations
from slopewise.formula.rounding import (
    DOUBLE_ROUNDING,
    Atom,
    Rounding,
    atoms,
    rounding_of,
    sensitivities,
)
from slopewise.models.absorbed.links import TOLERANCE, Links
from slopewise.models.linear.group_sums import slope_columns
from slopewise.numeric.by_group import indicators
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import SLICE_ROWS, DoubleDouble, Floats, Integers
from slopewise.numeric.kernels import Kernel

MOST_CELLS = 200_000_000  # groups times columns
MOST_HELD = 400_000_000  # rows times factors, if there are two or more
_MOST_ROUNDS = 3  # each gains about eight digits
_SLACK = 30 * TOLERANCE  # of what was swept out of a column, below which nothing is left of it

# From some rows to the response that is fitted, and its weights. It must be picklable.
Working: TypeAlias = Callable[[Observations], tuple[Floats, Floats | None]]


def observed(rows: Observations) -> tuple[Floats, Floats | None]:
    return rows.response.high, rows.weights


@dataclass(frozen=True, eq=False)
class Factor:
    groups: Groups
    totals: Floats  # each group's weight
    effects: Floats  # (columns, groups): on each predictor's column, and last on the response


@dataclass(frozen=True, eq=False)
class Swept:
    factors: Sequence[Factor]  # the largest first
    means: Floats  # of the columns and the response
    between: float  # the response's sum of squares that the effects account for
    links: Links
    sums: LeastSquares  # of what is left


def groups_of(frame: ModelFrame) -> list[Groups]:
    groups = sorted(frame.groups(frame.design.formula.grouped.absorbed), key=len, reverse=True)
    levels, width = sum(map(len, groups)), frame.design.layout.width
    if levels * width > MOST_CELLS:
        raise InputError(
            f"{levels:,} groups and {width - 1:,} coefficients need {levels * width:,} sums, past "
            f"the limit of {MOST_CELLS:,}. Absorb any factor that stands before the bar."
        )
    if groups[1:] and frame.source.rows * len(groups) > MOST_HELD:
        raise InputError(
            f"Absorbing {len(groups)} factors holds each row's groups, and the limit is then "
            f"{MOST_HELD // len(groups):,} rows. Write the smallest as factor(g), or use fewer "
            "rows."
        )
    if lone := next((own for own in groups if len(own) == 1), None):
        raise InputError(
            f"{quoted(lone.label)} has only one group, {quoted(lone.names[0])}, so there is "
            "nothing to absorb. Leave it out."
        )
    return groups


def plain_columns(rows: Predictors) -> list[Floats]:
    return [own.high for own in slope_columns(rows.columns)]


def left_of(
    columns: Sequence[Floats], factors: Sequence[Factor], codes: Sequence[Integers]
) -> list[Floats]:
    """What the effects leave of the first few columns, or of all."""
    found = []
    for at, column in enumerate(columns):
        # One at a time, so that an offset cancels exactly before the rest is rounded.
        for factor, own in zip(factors, codes, strict=True):
            taken = factor.effects[at].take(own)
            column = np.subtract(column, taken, out=taken)
        found.append(column)
    return found


@dataclass(frozen=True, eq=False)
class _Round:
    """One pass, which sweeps what the rounds before it left of the columns."""

    factors: Sequence[Factor]  # with the effects of all the rounds so far
    links: Links
    left_out: LeftOut
    products: CrossProducts  # of what is now left, by subtraction
    means: Floats  # of the columns as they stand
    total: float  # the response's sum of squares about its mean
    rounding: Floats  # of each column as it stands
    slack: Floats  # what the solver may have left in each

    @property
    def is_settled(self) -> bool:
        return bool(np.all(self.slack <= self.rounding))

    def solved(self, products: CrossProducts, kernel: Kernel) -> LeastSquares:
        # The rounding is of the columns as they were, and is stated beside what is left of them.
        norms = np.sqrt(np.abs(np.diag(products.about(0 * products.shifts).matrix.high)[1:]))
        shares = (self.rounding + self.slack) / np.where(norms > 0, norms, 1.0)
        rounding = Rounding(np.diag(np.append(0.0, shares))[1:])
        solution = solve(products, False, rounding)
        solution = replace(solution, digits=min(solution.digits, FEWEST_DIGITS))
        return LeastSquares(products, rounding, solution, self.left_out, kernel)


def sweep(frame: ModelFrame, groups: Sequence[Groups], working: Working) -> Swept:
    """One pass, if subtracting the groups' share leaves digits enough.

    Otherwise what is left is swept again, and as a last resort multiplied out precisely.
    """
    width, last = frame.design.layout.width, None
    rows = max(2 * batch_rows(width), min(4 * len(groups[0]), batch_rows(1) * 64 // width))
    for done in range(_MOST_ROUNDS):
        last = _round(frame, groups, working, rows, last)
        fitted = last.solved(last.products, Kernel.FAST)
        if fitted.solution.digits >= FEWEST_DIGITS or (done and last.is_settled):
            break
    assert last is not None
    if fitted.solution.digits < FEWEST_DIGITS:
        products = frame.fold(partial(_products, last.factors, working), "Fitting", rows)
        fitted = last.solved(products, Kernel.PRECISE)
    total = last.total if last.total > last.rounding[-1] ** 2 else 0.0
    between = max(total - fitted.solution.explained - fitted.solution.sse, 0.0)
    return Swept(last.factors, last.means, between, last.links, fitted)


def _round(
    frame: ModelFrame, groups: Sequence[Groups], working: Working, rows: int, last: _Round | None
) -> _Round:
    design, powers = frame.design, atoms(frame.design)
    before = None if last is None else (last.factors, float(last.means[-1]))
    task = partial(_sums, groups, working, powers, before)
    left_out, held, squares, *sums = frame.fold(task, "Summing groups", rows).parts
    if not len(groups[0]):
        raise no_rows_error(frame.unmet.merge(left_out))
    raw, count, log_weights, nudges, total = (own.total for own in squares.parts)
    origin, sizes, error = np.zeros(len(raw)), np.diag(raw), Kernel.FAST.error
    products = CrossProducts(
        count,
        DoubleDouble(raw, np.zeros_like(raw)),
        origin,
        np.arange(len(raw)) > 0,
        origin,
        error,
        log_weights,
    )
    if last is None:
        check_magnitudes(design, products)
        *codes, weights = map(np.concatenate, zip(*held.total, strict=True))
        links = Links(codes, weights, [own.total[:, 0].copy() for own in sums])
        means = raw[0, 1:] / raw[0, 0]
        total = raw[-1, -1] - raw[0, -1] * means[-1]
        shares = np.abs(rounding_of(design, powers, nudges).effects).sum(axis=0)[1:]
        rounding = np.maximum(shares, 4 * DOUBLE_ROUNDING) * np.sqrt(sizes[1:])
    else:
        links, means, rounding = last.links, last.means, last.rounding
    effects, taken = links.solve([own.total[:, 1:] for own in sums], sizes[1:])
    slack = _SLACK * np.sqrt(
        sum((w @ own**2 for w, own in zip(links.totals[1:], effects[1:], strict=True)), 0 * means)
    )
    if last is not None:
        effects = [own + old.effects.T for own, old in zip(effects, last.factors, strict=True)]
    factors = [
        Factor(own, weight, table.T.copy())
        for own, weight, table in zip(groups, links.totals, effects, strict=True)
    ]
    matrix = DoubleDouble(scipy.linalg.block_diag(raw[0, 0], raw[1:, 1:] - taken), 0 * raw)
    products = replace(products, matrix=matrix, errors=error * sizes + np.append(0.0, slack**2))
    return _Round(factors, links, left_out, products, means, float(total), rounding, slack)


def _sums(
    groups: Sequence[Groups],
    working: Working,
    powers: Iterable[Atom],
    before: tuple[Sequence[Factor], float] | None,
    rows: Observations,
) -> Several[LeftOut, *tuple[Any, ...]]:
    """`before` are the effects found so far, and the response's mean."""
    response, weights = working(rows)
    codes: list[Any] = [own.of(rows).astype(np.int32) for own in groups]
    columns, total = [*plain_columns(rows), response], 0.0
    if before is not None:
        columns, apart = left_of(columns, before[0], codes), response - before[1]
        total = float(apart @ (apart if weights is None else apart * weights))
    ones = np.ones(len(rows))
    block = _side_by_side([ones, *columns])
    with np.errstate(all="ignore"):
        squares = block.T @ (block if weights is None else block * weights[:, None])
    logs, weights = (0.0, ones) if weights is None else (float(np.log(weights).sum()), weights)
    tables = [
        indicators(own, len(each), weights) @ block for each, own in zip(groups, codes, strict=True)
    ]
    # One factor has no links, so its memory does not grow with the rows.
    whole: list[Any] = [*codes, weights]
    held = [own if groups[1:] and before is None else own[:0].copy() for own in whole]
    totals = Several(*map(Sums, (squares, len(rows), logs, sensitivities(powers, rows), total)))
    return Several(rows.left_out, Sums([held]), totals, *map(Sums, tables))


def _side_by_side(columns: Sequence[Floats]) -> Floats:
    """(rows, columns), turned a few rows at a time so as to stay in the cache."""
    block = np.empty((len(columns[0]), len(columns)))
    for start in range(0, len(block), SLICE_ROWS):
        block[start : start + SLICE_ROWS] = np.array(
            [c[start : start + SLICE_ROWS] for c in columns]
        ).T
    return block


def _products(factors: Sequence[Factor], working: Working, rows: Observations) -> CrossProducts:
    response, weights = working(rows)
    *columns, left = left_of(
        [*plain_columns(rows), response], factors, [f.groups.of(rows) for f in factors]
    )
    return CrossProducts.of(
        Columns.of(columns, intercept=False), DoubleDouble(left), weights, Kernel.PRECISE
    )
