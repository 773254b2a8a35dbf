"""The fit and its two bands along a predictor, with the other predictors held still."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from slopewise.numeric.columns import Columns
from slopewise.numeric.distributions import t_critical
from slopewise.numeric.double_double import DoubleDouble, Floats
from slopewise.report.picture.overview import Survey

_STEPS = 100


@dataclass(frozen=True, eq=False)
class Curve:
    """In the response's own units. NaN where undefined, and infinite for a band with no bound."""

    fit: Floats
    mean_band: tuple[Floats, Floats]
    new_band: tuple[Floats, Floats]


def positions(survey: Survey, name: str, low: float = -np.inf, high: float = np.inf) -> Floats:
    """Every level, or values from `low` to `high` that are close enough for a smooth curve."""
    scale = survey.scale(name)
    if scale.kind == "levels":
        return np.arange(float(len(scale.levels)))
    low, high = max(low, survey.ranges[name][0]), min(high, survey.ranges[name][1])
    even = scale.steps(low, high, _STEPS)
    # Where rows crowd, as near zero under a log, is also where a curve may bend sharply.
    crowded = np.sort(survey.sample.observations.values[name].high)
    crowded = crowded[:: max(1, len(crowded) // (_STEPS // 2))]
    return np.unique(np.clip(np.concatenate([even, crowded]), low, high))


def fitted_at(survey: Survey, at: Mapping[str, Floats]) -> Floats:
    """On the model's scale. A factor's values are the places of its levels."""
    with np.errstate(all="ignore"):
        return _fitted(survey, _columns(survey, at))


def curve_at(survey: Survey, at: Mapping[str, Floats]) -> Curve:
    model, solution = survey.model, survey.model.solution
    with np.errstate(all="ignore"):
        columns = _columns(survey, at)
        fitted = _fitted(survey, columns)
        fit = survey.in_own_units(fitted)
        fitted = np.where(np.isnan(fit), np.nan, fitted)
        whitened = solution.whiten(columns)
        mean = t_critical(model.level, model.df) * model.spread_of(whitened)
        spread = np.sqrt(np.sum(whitened**2, axis=1) + 1 / _weights(survey, at, columns.rows))
        new = t_critical(model.level, solution.df_residual) * solution.sigma * spread
        return Curve(fit, *(survey.predictor.in_own_units(fitted, m) for m in (mean, new)))


def counts_aliases_as_zero(survey: Survey) -> bool:
    """Whether some predictors move only together, so that one cannot be varied on its own.

    Its curve then follows the table of coefficients. An aliased interaction is another matter:
    some combination has no rows, and the curve is left blank there.
    """
    aliased = np.flatnonzero(survey.model.solution.aliased)
    return any(len(survey.model.design.coefficients[place].parts) == 1 for place in aliased)


def weight_follows_predictors(survey: Survey) -> bool:
    design = survey.model.design
    return design.weights is None or set(design.weights.columns) <= set(design.numeric_columns)


def _fitted(survey: Survey, columns: Columns) -> Floats:
    solution = survey.model.solution
    known = columns.finite()
    if solution.aliased.any() and not counts_aliases_as_zero(survey):
        known &= solution.determines(columns, solution.distances(columns))
    return np.where(known, solution.fitted(columns), np.nan)


def _settings(survey: Survey, at: Mapping[str, Floats], rows: int) -> dict[str, Floats]:
    return {name: np.full(rows, value) for name, value in survey.typical.items()} | dict(at)


def _values(survey: Survey, settings: Mapping[str, Floats]) -> dict[str, DoubleDouble]:
    values = {}
    for name in survey.model.design.numeric_columns:
        column = settings[name]
        if name in survey.factors:  # as in x + factor(x)
            column = np.array(list(map(_number, survey.scale(name).levels)))[column.astype(np.intp)]
        values[name] = DoubleDouble(column)
    return values


def _number(level: str) -> float:
    try:
        return float({"TRUE": "1", "FALSE": "0"}.get(level, level))
    except ValueError:
        return float((np.datetime64(level) - np.datetime64("1970")) / np.timedelta64(1, "D"))


def _columns(survey: Survey, at: Mapping[str, Floats]) -> Columns:
    design, rows = survey.model.design, max(map(len, at.values()), default=1)
    settings, codes = _settings(survey, at, rows), {}
    for factor in design.factors:
        # Two factors of one column may order its levels differently.
        name, own = factor.columns[0], design.levels[factor.label]
        place = {level: index for index, level in enumerate(own)}
        order = np.array([place[level] for level in survey.scale(name).levels])
        codes[factor.label] = order[settings[name].astype(np.intp)]
    return design.columns(_values(survey, settings), codes, rows)


def _weights(survey: Survey, at: Mapping[str, Floats], rows: int) -> Floats:
    """A new row's weight: by the formula if the predictors settle it, or else the median."""
    design, seen = survey.model.design, survey.sample.observations.weights
    if design.weights is None or seen is None:
        return np.ones(rows)
    if not weight_follows_predictors(survey):
        return np.full(rows, np.median(seen))
    values = _values(survey, _settings(survey, at, rows))
    weights = design.evaluate(design.weights, values, rows)[0].high
    return np.where(weights > 0, weights, np.nan)
