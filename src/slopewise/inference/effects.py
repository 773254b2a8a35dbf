"""Each predictor's average effect over the fitted rows, in the response's units.

A number's effect is its slope, by central differences. A level's is the change from the first
level. Errors are by the delta method.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from slopewise.engine.summaries.base import Sums
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.residuals import Residuals
from slopewise.formula.arithmetic import evaluate
from slopewise.formula.design import Design, values_of
from slopewise.formula.expressions import Expression, columns_of, is_condition, walk
from slopewise.formula.layout import Coefficient
from slopewise.formula.settings import Settings
from slopewise.inference.combinations import cases_of, determined, whitened, why_missing
from slopewise.inference.errors.choice import with_exact_df
from slopewise.numeric.double_double import DoubleDouble, Floats

_STEP = 1e-6  # of a column's range


class Change(NamedTuple):
    """A rise of one unit in a column or, for a factor, the move from its first level."""

    column: str
    level: str | None = None


def every_change(design: Design) -> list[Change]:
    return [
        Change(name, level)
        for name in design.formula.predictors
        for level in design.column_levels.get(name, (None, None))[1:]
    ]


def stands_alone(design: Design, column: str) -> bool:
    """Whether it is in one term, which holds nothing else and is no curve of several columns."""
    terms = [term for term in design.formula.terms if any(column in v.columns for v in term)]
    return len(terms) == len(terms[0]) == len(terms[0][0].columns) == terms[0][0].width == 1


def is_a_trend(design: Design, column: str) -> bool:
    """Whether it would stand alone but for seasons, which whole cycles leave as they were."""
    terms = (
        t for t in design.formula.terms if t[1:] or not (t[0].expansion and t[0].expansion.cycle)
    )
    rest = replace(design, formula=replace(design.formula, terms=tuple(terms)))
    return column in rest.formula.predictors and stands_alone(rest, column)


def _moves(change: Change, coefficient: Coefficient) -> bool:
    return any(
        change.column in part.variable.columns and part.level in (None, change.level)
        for part in coefficient.parts
    )


def average_effects(model: Parametric, changes: Sequence[Change]) -> pl.DataFrame:
    """A row for each change and outcome. Where a figure is null, `note` says why."""
    design, estimates = model.design, with_exact_df(model)
    outcomes = model.outcomes(_no_rows(design))
    is_straight = model.is_linear and outcomes[0].back.is_linear
    slope = float(outcomes[0].back.slopes(np.zeros(1))[0]) if is_straight else None
    sums = _effects(model, changes, slope).reshape(-1, len(model.solution.kept))
    values, gradients = sums[:, -1], sums[:, :-1]
    if is_straight:  # so a large mean of the response costs no digits
        own = gradients[:, int(not model.solution.intercept) :]
        values = np.where(np.isnan(values), np.nan, own @ np.nan_to_num(estimates.values))
    rows = [(change, outcome.name) for change in changes for outcome in outcomes]
    stepped = [change.level is None and _only_steps(design, change.column) for change, _ in rows]
    values = np.where(stepped, np.nan, values)
    has_slope, known = np.isfinite(values), determined(model, gradients)
    if model.is_separated:  # its rows add nothing to a gradient, which hides them from that test
        infinite = [
            c for c, v in zip(estimates.coefficients, estimates.values, strict=True) if np.isnan(v)
        ]
        known &= [not any(_moves(change, c) for c in infinite) for change, _ in rows]
    figures = estimates.t_tests(np.where(known, values, np.nan), whitened(model, gradients))
    notes = [
        _note(model, change, *each)
        for (change, _), *each in zip(
            rows, has_slope, figures["estimate"], figures["std_error"], strict=True
        )
    ]
    named = [
        (name if level is None else design.column_factors[name].label + level, name, level, outcome)
        for (name, level), outcome in rows
    ]
    schema = dict.fromkeys(("name", "column", "level", "outcome"), pl.String)
    table = pl.DataFrame(named, schema, orient="row").hstack(
        pl.DataFrame(figures | {"note": pl.Series(notes, dtype=pl.String)}, nan_to_null=True)
    )
    table = table.with_columns(pl.col("df").replace(np.inf, None))
    return table if outcomes[1:] else table.drop("outcome")


def _note(
    model: Parametric, change: Change, has_slope: bool, value: float, error: float
) -> str | None:
    is_number = change.level is None
    if is_number and _only_steps(model.design, change.column):
        return "it moves the fit only in steps, which have no slope, so read their coefficients"
    if not (has_slope or model.is_separated):
        return "at some row the fit has no finite slope, or no value"
    jumps = is_number and _conditions(model.design, change.column)
    return why_missing(model, value, error) or (
        "this is the slope between any jumps" if jumps else None
    )


def _no_rows(design: Design) -> Settings:
    return Settings(design, {}, {}, 0).changed({name: np.zeros(0) for name in design.inputs})


def _effects(model: Parametric, changes: Sequence[Change], slope: float | None) -> Floats:
    """(changes, outcomes, columns + 1): each gradient, and then the effect itself.

    A response that follows the columns in a straight line, at this `slope`, may need no pass.
    """
    design = model.design
    found = {
        change: slope * _of_coefficients(design, change)[None]
        for change in changes
        if slope and _is_a_coefficient(design, change.column)
    }
    if rest := tuple(change for change in changes if change not in found):
        found |= zip(rest, model.seen(_Look(rest)).total / model.cases, strict=True)
    return np.array([found[change] for change in changes])


def _is_a_coefficient(design: Design, column: str) -> bool:
    own = next(part for part in design.formula.variables if column in part.columns)
    is_plain = own.kind in ("column", "factor") and column not in design.offset_columns
    return is_plain and stands_alone(design, column)


def _of_coefficients(design: Design, change: Change) -> Floats:
    """The first level has a coefficient only in a model with no intercept."""
    first = change._replace(level=design.column_levels.get(change.column, ("",))[0])
    signs = [
        _moves(change, c) - (change.level is not None and _moves(first, c))
        for c in design.coefficients
        if c.parts
    ]
    return np.array([0.0, *signs, 0.0])


@dataclass(frozen=True)
class _Look:
    changes: tuple[Change, ...]

    def __call__(self, model: Parametric) -> Callable[[Residuals], Sums]:
        spans = [np.ptp(model.ranges.get(change.column, (0, 1))) for change in self.changes]
        steps = {
            change: _STEP * (span or 1.0) for change, span in zip(self.changes, spans, strict=True)
        }
        light = replace(model.without_rows, known_reach=model.reach)
        return partial(_of_rows, light, steps, model.cases > model.n)


def _of_rows(
    model: Parametric, steps: dict[Change, float], is_tally: bool, rows: Residuals
) -> Sums:
    seen, design = rows.observations, model.design
    values = values_of(seen.batch.frame, design.offset_columns) | dict(seen.values)
    own = Settings(design, values, seen.codes, len(seen), seen.offset)
    cases = cases_of(seen, is_tally)
    return Sums(np.array([_summed(model, own, cases, *each) for each in steps.items()]))


def _summed(
    model: Parametric, rows: Settings, cases: Floats, change: Change, step: float
) -> Floats:
    name, level = change
    if level is not None:
        places = model.design.column_levels[name].index(level), 0
        ends = [rows.changed({name: np.full(len(rows), place)}) for place in places]
        return _difference(model, ends, cases)
    x, steps = rows.values[name], np.full(len(rows), step)
    if not _is_smooth_at_zero(model.design, rows, name, step):  # as for a log
        steps = np.minimum(steps, 10 * _STEP * np.abs(x.high))
    x = x + DoubleDouble(2 * steps * _away_from_jumps(model.design, rows, name, steps))
    ends = [rows.with_values({**rows.values, name: x + DoubleDouble(d)}) for d in (steps, -steps)]
    with np.errstate(all="ignore"):
        return _difference(model, ends, cases / (2 * steps))


def _conditions(design: Design, name: str) -> list[Expression]:
    nodes = (node for part in design.numeric for node in walk(part.expression))
    return [node for node in nodes if is_condition(node) and name in columns_of(node)]


def _away_from_jumps(design: Design, rows: Settings, name: str, steps: Floats) -> Floats:
    """A row at a threshold takes the slope on its own side, which is 1 above or -1 below."""
    sides = np.zeros(len(rows))
    for node in _conditions(design, name):
        below, here, above = (
            evaluate(node, {**rows.values, name: rows.values[name] + d}, design.constants).high
            for d in (-steps, 0.0, steps)
        )
        sides = np.where(below != here, 1.0, np.where(above != here, -1.0, sides))
    return sides


def _only_steps(design: Design, name: str) -> bool:
    uses = [part for part in design.formula.variables if name in part.columns]
    return all(part.is_condition for part in uses)


def _is_smooth_at_zero(design: Design, rows: Settings, name: str, step: float) -> bool:
    near = {column: x[np.zeros(2 * bool(len(rows)), np.intp)] for column, x in rows.values.items()}
    near[name] = DoubleDouble(np.array([0.0, -step])[: 2 * bool(len(rows))])
    parts = (part for part in (*design.numeric, *design.offsets) if part.kind == "number")
    return all(
        np.isfinite(design.evaluate(part, near, 2)[0].high).all()
        for part in parts
        if name in part.columns
    )


def _difference(model: Parametric, ends: Sequence[Settings], weights: Floats) -> Floats:
    centre, found = model.solution.centre, []
    with np.errstate(all="ignore"):
        for after, before in zip(*map(model.outcomes, ends), strict=True):
            back = after.back
            first, second = (
                end.gradient.sums(centre, weights * back.slopes(end.fitted))
                for end in (after, before)
            )
            rises = back.where_possible(after.fitted) - back.where_possible(before.fitted)
            found.append(np.append(first - second, weights @ rises))
    return np.array(found)
