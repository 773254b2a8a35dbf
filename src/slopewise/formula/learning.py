"""Learns what a formula needs from the data: levels, means, spreads and expansions' states."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from slopewise.engine.summaries.base import Batch, Several, Sums
from slopewise.engine.summaries.left_out import LeftOut
from slopewise.errors import InputError, quoted
from slopewise.figures import counted, listed
from slopewise.formula.arithmetic import LEARNED, Constants, evaluate
from slopewise.formula.cells import codes_of, distinct, in_level_order
from slopewise.formula.design import Design, values_of
from slopewise.formula.expansions import Expansion, State
from slopewise.formula.expressions import Call, Expression, columns_of, spelled, walk
from slopewise.formula.moments import check_sums, mean_and_sd, sums_of
from slopewise.formula.observations import observe, weights_of
from slopewise.formula.variables import Variable
from slopewise.numeric.double_double import DoubleDouble

MOST_LEVELS = 1_000
_FEWEST_ROWS_OF_AN_ID = 10

# Folds a picklable task over the batches of the source.
Fold: TypeAlias = Callable[[Callable[[Batch], Any]], Any]


def no_rows_error(left_out: LeftOut) -> InputError:
    if not left_out.rows:
        return InputError("The table has no rows of data. Give one with rows below its header.")
    mend = _mend_of_gaps(left_out) if left_out.gaps else "Give some rows a weight."
    if left_out.empty and not left_out.gaps:
        mend = f"Check {quoted(next(iter(left_out.empty)))}."
    return InputError(f"No rows are left to fit: of {left_out.rows:,}, {left_out.causes()}. {mend}")


def one_outcome_error(response: str, value: str) -> InputError:
    return InputError(
        f"The response {quoted(response)} is {value} in every row used, and one class alone leaves "
        "nothing to tell apart. Add rows with another outcome, or choose another response."
    )


def _mend_of_gaps(left_out: LeftOut) -> str:
    emptiest = max(left_out.gaps, key=left_out.gaps.__getitem__)
    return f"Fill the gaps in {quoted(emptiest)}, or leave it out."


def learn(design: Design, fold: Fold) -> tuple[Design, dict[str, list[str]]]:
    """The finished design, and each factor's levels that occur only in rows left out."""
    design, vanished = _learn_levels(design, fold)
    return with_constants(design, fold), vanished


def with_constants(design: Design, fold: Fold) -> Design:
    """With means, spreads and bases learned afresh from these rows."""
    design = replace(design, constants={})
    while lessons := _next_lessons(design):
        summaries = fold(partial(_moments, design, lessons)).parts
        constants = dict(design.constants)
        for lesson, summary in zip(lessons, summaries, strict=True):
            constants.update(_conclude(lesson, summary))
        design = replace(design, constants=constants)
    return design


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
    values = distinct(column)
    return values.sort().head(MOST_LEVELS + 1).rechunk() if len(values) > MOST_LEVELS else values


def _distinct_values(design: Design, factors: list[Variable], batch: Batch) -> Any:
    observations = observe(design, batch)
    found = []
    for factor in factors:
        name = factor.columns[0]
        used = _few(observations.batch.frame[name])
        # Refuse at once, not after a pass over a huge table.
        _refuse_many(design, factor, len(used))
        found.append(
            _Distinct(used, _few(batch.frame[name]) if observations.left_out.rows else used)
        )
    return Several(Sums(len(observations)), observations.left_out, *found)


def many_classes_error(response: str, count: str, most: int) -> InputError:
    return InputError(
        f"The response {quoted(response)} has {count} classes, past the limit of {most:,}. Merge "
        "them into fewer or, if they stand for amounts, write those as plain numbers."
    )


def _refuse_many(design: Design, factor: Variable, levels: int) -> None:
    if levels > MOST_LEVELS and factor == design.formula.response:
        raise many_classes_error(factor.columns[0], f"over {MOST_LEVELS:,}", MOST_LEVELS)
    if levels > MOST_LEVELS:
        name = spelled(factor.columns[0])
        raise InputError(
            f"{quoted(factor.columns[0])} has more than the limit of {MOST_LEVELS:,} levels, so it "
            f"looks like an ID. If its rows come in groups, write + (1 | {name}) for a random "
            f"effect, or | {name} at the end to absorb it, or fit each group with --by. Otherwise "
            f"leave it out (after a dot, write - {factor.label})."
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
        _refuse_many(design, factor, len(used))
        seen = used if values.seen is values.used else in_level_order(values.seen)
        if lost := [level for level in seen if level not in used]:
            vanished[factor.columns[0]] = lost
        if lost and len(used) == 1:
            raise _emptied(factor, used[0], fold(partial(_of_levels, design, factor, lost)))
        if factor is response and len(used) == 1:
            raise one_outcome_error(response.columns[0], quoted(used[0]))
        if factor is not response:
            _refuse_useless(factor, used, rows.total)
        elif len(used) == rows.total >= _FEWEST_ROWS_OF_AN_ID:
            raise InputError(
                f"The response {quoted(response.columns[0])} has another class in each of its "
                f"{rows.total:,} rows ({quoted(used[0])}, {quoted(used[1])}, ...). Merge them into "
                "fewer or, if they stand for amounts, write those as plain numbers."
            )
        levels[factor.label] = _reference_first(factor, used)
    return replace(design, levels=levels), vanished


def _of_levels(design: Design, factor: Variable, levels: list[str], batch: Batch) -> LeftOut:
    theirs = batch.filter(codes_of(batch.frame[factor.columns[0]], levels) >= 0)
    return observe(design, theirs).left_out


def _emptied(factor: Variable, level: str, others: LeftOut) -> InputError:
    name = quoted(factor.columns[0])
    mend = _mend_of_gaps(others) if others.gaps else f"Leave {name} out of the formula."
    return InputError(
        f"{name} has only the level {quoted(level)} in the rows that are complete, so there is "
        f"nothing to compare: of its {counted(others.rows, 'other row')}, {others.causes()}. {mend}"
    )


def _refuse_useless(factor: Variable, levels: list[str], rows: int) -> None:
    name = quoted(factor.columns[0])
    if len(levels) == 1:
        raise InputError(
            f"{name} has only the level {quoted(levels[0])}, so there is nothing to compare. "
            "Leave it out of the formula."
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
    """The mean and spread of `argument`, or the next step of an expansion of it."""

    argument: Expression
    expansion: Expansion | None = None
    label: str = ""
    state: State = ()


def _learned_arguments(node: Expression) -> list[Expression]:
    return [
        part.inner for part in walk(node) if isinstance(part, Call) and part.function in LEARNED
    ]


def _next_lessons(design: Design) -> list[_Lesson]:
    """All that one more pass can settle. Nested calls and later steps wait their turn."""
    known, lessons = design.constants, []
    for variable in [design.formula.response, *design.numeric]:
        wanted = _learned_arguments(variable.expression)
        unknown = [argument for argument in wanted if f"mean({argument})" not in known]
        lessons += [_Lesson(a) for a in unknown if not set(_learned_arguments(a)) & set(unknown)]
        expansion, state = variable.expansion, known.get(variable.label, ())
        if expansion and not unknown and not expansion.is_learned(state):
            lessons.append(_Lesson(variable.expression, expansion, variable.label, state))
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
        expansion = lesson.expansion
        summaries.append(expansion.summarise(x, lesson.state) if expansion else sums_of(x))
    return Several(*summaries)


def _conclude(lesson: _Lesson, summary: Any) -> Constants:
    if lesson.expansion is not None:
        return {lesson.label: lesson.expansion.learn(summary, lesson.state, lesson.argument)}
    check_sums(summary, lesson.argument)
    mean, sd = mean_and_sd(summary)
    return {f"mean({lesson.argument})": (mean, summary.rows), f"sd({lesson.argument})": (sd,)}
