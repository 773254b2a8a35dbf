"""Two passes: one sums the columns by group, and one fits what the groups' effects leave of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from slopewise.engine.summaries.base import Several, Sums
from slopewise.engine.summaries.cross_products import CrossProducts
from slopewise.engine.summaries.left_out import LeftOut
from slopewise.errors import InputError, quoted
from slopewise.fitting.frame import ModelFrame, batch_rows
from slopewise.fitting.least_squares import (
    FEWEST_DIGITS,
    LeastSquares,
    check_magnitudes,
    kernels_to_try,
    quickest_kernel,
)
from slopewise.fitting.solution import solve
from slopewise.formula.design import Predictors
from slopewise.formula.groups import Groups
from slopewise.formula.learning import no_rows_error
from slopewise.formula.observations import Observations
from slopewise.formula.rounding import DOUBLE_ROUNDING, Rounding
from slopewise.models.absorbed.links import TOLERANCE, Links
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import DoubleDouble, Floats, Integers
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
            f"{MOST_HELD // len(groups):,} rows. Write the smallest as factor(g), or use fewer rows."
        )
    if lone := next((own for own in groups if len(own) == 1), None):
        raise InputError(
            f"{quoted(lone.label)} has only one group, {quoted(lone.names[0])}, so there is nothing "
            "to absorb. Leave it out."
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
    design = frame.design
    rows = max(
        2 * batch_rows(design.layout.width),
        min(len(groups[0]), batch_rows(1) * 64 // design.layout.width),
    )
    left_out, held, squares, *sums = frame.fold(
        partial(_sums, groups, working), "Summing groups", rows
    ).parts
    if not len(groups[0]):
        raise no_rows_error(frame.unmet.merge(left_out))
    totals, tables = [own.total[0] for own in sums], [own.total[1:].T.copy() for own in sums]
    *codes, weights = map(np.concatenate, zip(*held.total, strict=True))
    links = Links(codes, weights, totals)
    effects = links.solve(tables)
    factors = [
        Factor(own, total, table.T.copy())
        for own, total, table in zip(groups, totals, effects, strict=True)
    ]
    means = tables[0].sum(axis=0) / totals[0].sum()
    swept = np.sqrt(sum(own.effects**2 @ own.totals for own in factors[1:]))
    quickest = quickest_kernel(frame)
    for kernel in kernels_to_try(Kernel.FAST if quickest is Kernel.COMPILED else quickest):
        products = frame.fold(partial(_products, factors, working, kernel), "Fitting", rows)
        check_magnitudes(design, products)
        # The rounding is of the columns as they were, and is stated beside what is left of them.
        noise = 4 * DOUBLE_ROUNDING * np.sqrt(squares.total) + _SLACK * swept
        norms = np.sqrt(np.abs(np.diag(products.about(np.zeros(len(means) + 1)).matrix.high)[1:]))
        rounding = Rounding(np.diag(np.append(0.0, noise / np.where(norms > 0, norms, 1.0)))[1:])
        if (solution := solve(products, False, rounding)).digits >= FEWEST_DIGITS:
            break
    solution = replace(solution, digits=min(solution.digits, FEWEST_DIGITS))
    between = sum(
        (table[:, -1] - means[-1] * own.totals)
        @ (own.effects[-1] - means[-1] * (own is factors[0]))
        for table, own in zip(tables, factors, strict=True)
    )
    return Swept(
        factors,
        means,
        float(between),
        links,
        LeastSquares(products, rounding, solution, left_out, kernel),
    )


def _sums(
    groups: Sequence[Groups], working: Working, rows: Observations
) -> Several[LeftOut, *tuple[Any, ...]]:
    (response, weights), codes = working(rows), [own.of(rows) for own in groups]
    columns = [*plain_columns(rows), response]
    weighted = columns if weights is None else [weights * column for column in columns]
    tables = [
        np.array(
            [np.bincount(own, column, len(each)) for column in (weights, *weighted)], np.float64
        )
        for each, own in zip(groups, codes, strict=True)
    ]
    # One factor has no links, so its memory does not grow with the rows.
    kept = slice(None if groups[1:] else 0)
    held = [
        *(own[kept].astype(np.int32) for own in codes),
        np.ones(len(codes[0][kept])) if weights is None else weights[kept],
    ]
    squares = np.array([a @ b for a, b in zip(columns, weighted, strict=True)])
    return Several(rows.left_out, Sums([held]), Sums(squares), *map(Sums, tables))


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
