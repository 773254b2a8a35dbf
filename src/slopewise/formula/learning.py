"""Learns what a formula needs from the data: levels, means, spreads and polynomial bases."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from slopewise.engine.summaries.base import Batch, Several, Sums
from slopewise.engine.summaries.cross_products import CrossProducts
from slopewise.engine.summaries.left_out import LeftOut
from slopewise.errors import InputError, quoted
from slopewise.figures import listed
from slopewise.formula.arithmetic import LEARNED, evaluate, orthogonal_polynomials
from slopewise.formula.cells import distinct, in_level_order
from slopewise.formula.design import Design, values_of
from slopewise.formula.expressions import Call, Expression, columns_of, walk
from slopewise.formula.observations import observe, weights_of
from slopewise.formula.variables import Variable
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import DoubleDouble

MOST_LEVELS = 1_000
_FEWEST_ROWS_OF_AN_ID = 10

# Folds a picklable task over the batches of the source.
Fold: TypeAlias = Callable[[Callable[[Batch], Any]], Any]


def no_rows_error(left_out: LeftOut) -> InputError:
    if not left_out.rows:
        return InputError("The table has no rows of data. Give one with rows below its header.")
    causes = [f"{quoted(name)} is missing in {count:,}" for name, count in left_out.gaps.items()]
    if left_out.zero_weight:
        causes.append(f"the weight is zero in {left_out.zero_weight:,}")
    return InputError(
        f"No rows are left to fit: of {left_out.rows:,} rows, {listed(causes)}. "
        "Fill the gaps, or leave the emptiest column out of the formula."
    )


def learn(design: Design, fold: Fold) -> tuple[Design, dict[str, list[str]]]:
    """The finished design, and each factor's levels that occur only in rows left out."""
    design, vanished = _learn_levels(design, fold)
    while lessons := _next_lessons(design):
        summaries = fold(partial(_moments, design, lessons)).parts
        constants = dict(design.constants)
        for lesson, summary in zip(lessons, summaries, strict=True):
            constants.update(_conclude(lesson, summary))
        design = replace(design, constants=constants)
    return design, vanished


@dataclass(frozen=True, eq=False)
class _Distinct:
    """A column's values, or just over the limit of them."""

    used: pl.Series
    seen: pl.Series

    def merge(self, other: _Distinct) -> _Distinct:
        return _Distinct(
            _few(pl.concat([self.used, other.used])), _few(pl.concat([self.seen, other.seen]))
        )


def _few(column: pl.Series) -> pl.Series:
    return distinct(column).sort().head(MOST_LEVELS + 1).rechunk()


def _distinct_values(design: Design, factors: list[Variable], batch: Batch) -> Any:
    observations = observe(design, batch)
    found = []
    for factor in factors:
        name = factor.columns[0]
        used = _few(observations.batch.frame[name])
        # Refuse at once, not after a pass over a huge table.
        _refuse_many(factor, len(used))
        found.append(
            _Distinct(used, _few(batch.frame[name]) if observations.left_out.rows else used)
        )
    return Several(Sums(len(observations)), observations.left_out, *found)


def _refuse_many(factor: Variable, levels: int) -> None:
    if levels > MOST_LEVELS:
        raise InputError(
            f"{quoted(factor.columns[0])} has more than the limit of {MOST_LEVELS:,} levels, so it "
            f"looks like an ID. Leave it out (after a dot, write - {factor.label}) or group "
            "its values."
        )


def _learn_levels(design: Design, fold: Fold) -> tuple[Design, dict[str, list[str]]]:
    response = design.formula.response
    factors = [response, *design.factors] if design.is_factor(response) else design.factors
    if not factors:
        return design, {}
    rows, left_out, *found = fold(partial(_distinct_values, design, factors)).parts
    if not rows.total:
        raise no_rows_error(left_out)
    levels, vanished = {}, {}
    for factor, values in zip(factors, found, strict=True):
        used = in_level_order(values.used)
        _refuse_many(factor, len(used))
        if lost := [level for level in in_level_order(values.seen) if level not in used]:
            vanished[factor.columns[0]] = lost
        _refuse_useless(factor, used, rows.total, bool(lost))
        levels[factor.label] = _reference_first(factor, used)
    return replace(design, levels=levels), vanished


def _refuse_useless(factor: Variable, levels: list[str], rows: int, some_lost: bool) -> None:
    name = quoted(factor.columns[0])
    if len(levels) == 1:
        where = " in the rows that are complete" if some_lost else ""
        raise InputError(
            f"{name} has only the level {quoted(levels[0])}{where}, so there is nothing to "
            "compare. Leave it out of the formula."
        )
    if factor.kind == "column" and len(levels) == rows >= _FEWEST_ROWS_OF_AN_ID:
        raise InputError(
            f"{name} has a different level in each of its {rows:,} rows ({quoted(levels[0])}, "
            f"{quoted(levels[1])}, ...), so it looks like an ID and would explain everything. "
            f"Leave it out (after a dot, write - {factor.label})."
        )


def _reference_first(factor: Variable, levels: list[str]) -> tuple[str, ...]:
    if factor.reference is None:
        return tuple(levels)
    if factor.reference not in levels:
        raise InputError(
            f"The reference {quoted(factor.reference)} is not a level of "
            f"{quoted(factor.columns[0])} in the rows used. "
            f"Choose {listed([quoted(level) for level in levels], 10, 'or')}."
        )
    return (factor.reference, *(level for level in levels if level != factor.reference))


@dataclass(frozen=True)
class _Lesson:
    """The mean and spread of `argument`, or the next degree of `polynomial` on it."""

    argument: Expression
    polynomial: Variable | None = None
    basis: tuple[float, ...] = ()


def _learned_arguments(node: Expression) -> list[Expression]:
    return [
        part.inner for part in walk(node) if isinstance(part, Call) and part.function in LEARNED
    ]


def _next_lessons(design: Design) -> list[_Lesson]:
    """All that one more pass can settle. Nested calls and higher degrees wait their turn."""
    known, lessons = design.constants, []
    for variable in [design.formula.response, *design.numeric]:
        orthogonal = variable.kind == "poly" and not variable.raw
        wanted = _learned_arguments(variable.expression) + [variable.expression] * orthogonal
        unknown = [argument for argument in wanted if f"mean({argument})" not in known]
        lessons += [_Lesson(a) for a in unknown if not set(_learned_arguments(a)) & set(unknown)]
        if orthogonal and not unknown:
            mean, rows = known[f"mean({variable.expression})"]
            basis = known.get(variable.label, (rows, mean))
            if len(basis) < 2 + 2 * variable.degree:
                lessons.append(_Lesson(variable.expression, variable, basis))
    return list(dict.fromkeys(lessons))


def _moments(design: Design, lessons: list[_Lesson], batch: Batch) -> Any:
    """As in R, a row counts wherever the argument is known, even if another cell is missing."""
    if design.weights is not None:
        batch = batch.filter(weights_of(design, batch) != 0)
    summaries = []
    for lesson in lessons:
        x = evaluate(
            lesson.argument, values_of(batch.frame, columns_of(lesson.argument)), design.constants
        )
        if x.high.ndim == 0:
            x = DoubleDouble(np.full(len(batch), x.high))
        x = x[np.isfinite(x.high)]
        if lesson.polynomial is None:
            columns = Columns(len(x.high), 1, True, np.zeros(0, dtype=np.intp), [])
        else:
            *_, last, raised = orthogonal_polynomials(x, (*lesson.basis, 0.0, 1.0))
            columns, x = Columns.of([last]), DoubleDouble(raised)
        summaries.append(CrossProducts.of(columns, x))
    return Several(*summaries)


def _conclude(lesson: _Lesson, summary: CrossProducts) -> Mapping[str, tuple[float, ...]]:
    if not summary.rows or not np.isfinite(summary.matrix.high).all():
        raise InputError(
            f"{lesson.argument} is missing, undefined or too large in every row, so it has no "
            "mean. Check that column."
        )
    if lesson.polynomial is None:
        sums = summary.matrix
        mean = sums[0, 1] / sums[0, 0]
        squares = max(float((sums[1, 1] - mean * sums[0, 1]).high), 0.0)
        return {
            f"mean({lesson.argument})": (float((mean + summary.shifts[1]).high), summary.rows),
            f"sd({lesson.argument})": (math.sqrt(squares / max(summary.rows - 1, 1)),),
        }
    sums = summary.about(np.zeros(3)).matrix
    middle = sums[1, 2] / sums[1, 1]
    norm = math.sqrt(max(float((sums[2, 2] - middle * sums[1, 2]).high), 0.0))
    degree = len(lesson.basis) // 2
    before = lesson.basis[-1] if degree > 1 else 0.0
    if norm <= 1e-10 * math.hypot(math.sqrt(sums.high[2, 2]), before):
        raise InputError(
            f"{lesson.polynomial.label} needs more than {lesson.polynomial.degree} distinct values "
            f"of {lesson.argument}, and there are only {degree}. Lower the degree."
        )
    return {lesson.polynomial.label: (*lesson.basis, float(middle.high), norm)}
