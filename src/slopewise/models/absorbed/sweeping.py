"""Sums the columns by group, and fits what the groups' effects leave of them."""

from collections.abc import Callable, Sequence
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
from slopewise.fitting.least_squares import (
    FEWEST_DIGITS,
    PRECISE_CELLS,
    LeastSquares,
    check_magnitudes,
    kernels_to_try,
)
from slopewise.fitting.solution import solve
from slopewise.formula.design import Predictors
from slopewise.formula.groups import Groups
from slopewise.formula.learning import no_rows_error
from slopewise.formula.observations import Observations
from slopewise.formula.rounding import DOUBLE_ROUNDING, Rounding
from slopewise.models.absorbed.links import TOLERANCE, Links
from slopewise.numeric.by_group import indicators
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import SLICE_ROWS, DoubleDouble, Floats, Integers
from slopewise.numeric.kernels import Kernel

MOST_CELLS = 200_000_000  # groups times columns
MOST_HELD = 400_000_000  # rows times factors, if there are two or more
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
    columns = rows.columns
    return [*columns.dense().T] if columns.coded else [own.high for own in columns.numeric]


def left_of(
    columns: Sequence[Floats], factors: Sequence[Factor], codes: Sequence[Integers]
) -> list[Floats]:
    """What the effects leave of the first few columns, or of all."""
    found = []
    for at, column in enumerate(columns):
        taken = factors[0].effects[at].take(codes[0])
        for factor, own in zip(factors[1:], codes[1:], strict=True):
            taken += factor.effects[at].take(own)
        found.append(np.subtract(column, taken, out=taken))
    return found


def sweep(frame: ModelFrame, groups: Sequence[Groups], working: Working) -> Swept:
    """The second pass is spared if subtracting the groups' share leaves digits enough."""
    width = frame.design.layout.width
    rows = max(2 * batch_rows(width), min(4 * len(groups[0]), batch_rows(1) * 64 // width))
    task = partial(_sums, groups, working)
    left_out, held, squares, *sums = frame.fold(task, "Summing groups", rows).parts
    if not len(groups[0]):
        raise no_rows_error(frame.unmet.merge(left_out))
    totals, tables = [own.total[:, 0] for own in sums], [own.total[:, 1:] for own in sums]
    *codes, weights = map(np.concatenate, zip(*held.total, strict=True))
    effects, taken = (links := Links(codes, weights, totals)).solve(tables)
    factors = [
        Factor(own, total.copy(), table.T.copy())
        for own, total, table in zip(groups, totals, effects, strict=True)
    ]
    raw, count, log_weights = (own.total for own in squares.parts)
    means, sizes = raw[0, 1:] / raw[0, 0], np.diag(raw)
    swept = np.sqrt(sum(own.effects**2 @ own.totals for own in factors[1:]))
    noise = 4 * DOUBLE_ROUNDING * np.sqrt(sizes[1:]) + _SLACK * swept
    matrix = DoubleDouble(scipy.linalg.block_diag(raw[0, 0], raw[1:, 1:] - taken), 0 * raw)
    origin, kernel = np.zeros(len(raw)), Kernel.FAST
    errors = kernel.error * sizes + np.append(0.0, noise**2)
    products = CrossProducts(
        count, matrix, origin, np.arange(len(raw)) > 0, errors, kernel.error, log_weights
    )
    passes = iter(kernels_to_try(Kernel.PRECISE if count * width <= PRECISE_CELLS else kernel))
    while True:
        check_magnitudes(frame.design, products)
        # The rounding is of the columns as they were, and is stated beside what is left of them.
        norms = np.sqrt(np.abs(np.diag(products.about(origin).matrix.high)[1:]))
        rounding = Rounding(np.diag(np.append(0.0, noise / np.where(norms > 0, norms, 1.0)))[1:])
        solution = solve(products, False, rounding)
        if solution.digits >= FEWEST_DIGITS or (precise := next(passes, None)) is None:
            break
        products = frame.fold(
            partial(_products, factors, working, kernel := precise), "Fitting", rows
        )
    between = sum(
        (table[:, -1] - means[-1] * own.totals)
        @ (own.effects[-1] - means[-1] * (own is factors[0]))
        for table, own in zip(tables, factors, strict=True)
    )
    solution = replace(solution, digits=min(solution.digits, FEWEST_DIGITS))
    fitted = LeastSquares(products, rounding, solution, left_out, kernel)
    return Swept(factors, means, float(between), links, fitted)


def _sums(
    groups: Sequence[Groups], working: Working, rows: Observations
) -> Several[LeftOut, *tuple[Any, ...]]:
    (response, weights), codes = working(rows), [own.of(rows).astype(np.int32) for own in groups]
    ones = np.ones(len(rows))
    block = _side_by_side([ones, *plain_columns(rows), response])
    with np.errstate(all="ignore"):
        squares = block.T @ (block if weights is None else block * weights[:, None])
    logs, weights = (0.0, ones) if weights is None else (float(np.log(weights).sum()), weights)
    tables = [
        indicators(own, len(each), weights) @ block for each, own in zip(groups, codes, strict=True)
    ]
    # One factor has no links, so its memory does not grow with the rows.
    whole: list[Any] = [*codes, weights]
    held = [own if groups[1:] else own[:0].copy() for own in whole]
    totals = Several(*map(Sums, (squares, len(rows), logs)))
    return Several(rows.left_out, Sums([held]), totals, *map(Sums, tables))


def _side_by_side(columns: Sequence[Floats]) -> Floats:
    """(rows, columns), turned a few rows at a time so as to stay in the cache."""
    block = np.empty((len(columns[0]), len(columns)))
    for start in range(0, len(block), SLICE_ROWS):
        block[start : start + SLICE_ROWS] = np.array(
            [c[start : start + SLICE_ROWS] for c in columns]
        ).T
    return block


def _products(
    factors: Sequence[Factor], working: Working, kernel: Kernel, rows: Observations
) -> CrossProducts:
    response, weights = working(rows)
    *columns, left = left_of(
        [*plain_columns(rows), response], factors, [f.groups.of(rows) for f in factors]
    )
    return CrossProducts.of(
        Columns.of(columns, intercept=False), DoubleDouble(left), weights, kernel
    )
