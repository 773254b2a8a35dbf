"""The figures of a row that can stand along an axis."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter

import numpy as np

from slopewise.engine.summaries.sample import draws
from slopewise.fitting.residuals import Residuals
from slopewise.formula.back_transform import BackTransform
from slopewise.formula.cells import numbers_of
from slopewise.numeric.double_double import Floats
from slopewise.report.picture.curves import fitted_at, positions
from slopewise.report.picture.overview import Scale, Survey

MOST_NAMED_LEVELS = 30
JITTER = 0.25


@dataclass(frozen=True, eq=False)
class Measure:
    """`of` travels to the workers, so it holds no rows."""

    scale: Scale
    of: Callable[[Residuals], Floats]


def _standardised_root(rows: Residuals) -> Floats:
    return np.sqrt(np.abs(rows.standardised))


LEVERAGE = Measure(Scale("Leverage"), attrgetter("leverage"))
STANDARDISED = Measure(Scale("Standardised residual"), attrgetter("standardised"))
SPREAD = Measure(Scale("√|standardised residual|"), _standardised_root)


def fitted(survey: Survey) -> Measure:
    response = survey.model.design.formula.response
    if response.kind == "column":
        scale = Scale(f"Fitted {response.columns[0]}", survey.response_scale.kind)
        return Measure(scale, _fitted)
    return Measure(Scale(f"Fitted {response.label}"), _fitted)


def residual(survey: Survey) -> Measure:
    name = "Residual" if survey.model.design.weights is None else "Residual × √weight"
    return Measure(Scale(name), attrgetter("weighted"))


def observed(survey: Survey) -> Measure:
    back = survey.predictor.back
    of = attrgetter("observations.response.high") if back is None else partial(_cells, back.column)
    return Measure(survey.response_scale, of)


def order(survey: Survey) -> Measure:
    name = survey.model.frame.order
    if name is None:
        return Measure(Scale("Row"), _row_numbers)
    is_date = survey.model.design.kinds[name] == "date"
    return Measure(Scale(name, "date" if is_date else "plain"), partial(_cells, name))


def predictor(survey: Survey, name: str) -> Measure:
    """A factor's rows are spread a little sideways, so that they do not hide one another."""
    scale = survey.scale(name)
    if scale.kind != "levels":
        return Measure(scale, partial(_cells, name))
    ranks = level_ranks(survey, name)
    scale = Scale(name, "levels", tuple(scale.levels[place] for place in np.argsort(ranks)))
    return Measure(scale, partial(_jittered, survey.factors[name].label, ranks))


def level_ranks(survey: Survey, name: str) -> Floats:
    """Where each level stands. Levels too many to name are put in order of their fit."""
    places = positions(survey, name)
    if len(places) <= MOST_NAMED_LEVELS:
        return places
    order = np.argsort(survey.in_own_units(fitted_at(survey, {name: places})), kind="stable")
    return np.argsort(order).astype(np.float64)


def adjusted(survey: Survey, name: str) -> Measure:
    """Partial residuals: each row's residual, added to the fit with the others held still."""
    knots = positions(survey, name)
    label = survey.factors[name].label if name in survey.factors else None
    if label is None and not survey.is_dense:
        knots = np.unique(survey.sample.observations.values[name].high)
    heights = fitted_at(survey, {name: knots})
    of = partial(_adjusted, name, label, knots, heights, survey.predictor.back)
    return Measure(replace(survey.response_scale, note="adjusted"), of)


def added_variable(survey: Survey, place: int) -> tuple[Measure, Measure]:
    """What the other columns leave unexplained of one coefficient's column, and of the response."""
    design, solution = survey.model.design, survey.model.solution
    direction = solution.root[place] / np.sum(solution.root[place] ** 2)
    names = design.coefficients[place].name, design.formula.response.label
    across, up = (Scale(name, note="unexplained part") for name in names)
    return (
        Measure(across, partial(_unexplained, direction)),
        Measure(up, partial(_explained_by, direction, float(solution.estimates[place]))),
    )


def _fitted(rows: Residuals) -> Floats:
    """From the columns, so that like rows get the very same value."""
    return rows.solution.fitted(rows.observations.columns)


def _cells(name: str, rows: Residuals) -> Floats:
    return numbers_of(rows.observations.batch.frame[name])


def _row_numbers(rows: Residuals) -> Floats:
    return rows.observations.numbers.astype(np.float64)


def _jittered(label: str, ranks: Floats, rows: Residuals) -> Floats:
    shifts = (2 * draws(rows.observations.numbers, seed=1) - 1) * JITTER
    return ranks[rows.observations.codes[label]] + shifts


def _adjusted(
    name: str,
    label: str | None,
    knots: Floats,
    heights: Floats,
    back: BackTransform | None,
    rows: Residuals,
) -> Floats:
    if label is None:
        values = np.interp(_cells(name, rows), knots, heights) + rows.residual
    else:
        values = heights[rows.observations.codes[label]] + rows.residual
    if back is None or not back.steps:
        return values
    return np.where(back.reaches(values), back(values), np.nan)


def _unexplained(direction: Floats, rows: Residuals) -> Floats:
    return rows.solution.whiten(rows.observations.columns, direction[:, None])[:, 0]


def _explained_by(direction: Floats, slope: float, rows: Residuals) -> Floats:
    return slope * _unexplained(direction, rows) + rows.residual
