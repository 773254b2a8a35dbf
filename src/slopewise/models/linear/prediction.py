"""Predictions of a linear model, with intervals, in the response's own units."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from slopewise.engine.summaries.base import Batch, Several, Sums
from slopewise.engine.summaries.reach import Reach, binned_moments, stand_ins
from slopewise.errors import quoted
from slopewise.figures import listed, percent
from slopewise.fitting.new_rows import NewRows, new_rows, outside_ranges
from slopewise.fitting.residuals import Residuals
from slopewise.formula.back_transform import BackTransform, back_transform
from slopewise.formula.observations import weights_of
from slopewise.models.linear.model import LinearModel
from slopewise.models.linear.spread import Spread, driver_name, sites_of
from slopewise.numeric.distributions import t_critical
from slopewise.numeric.double_double import Flags, Floats


@dataclass(frozen=True, eq=False)
class Smearing:
    """The residuals' distribution, over which a back-transformed prediction is averaged."""

    values: Floats
    shares: Floats
    offset: float | None  # for an unweighted log, the exact amount to add on the model's scale


@dataclass(frozen=True, eq=False)
class Predictor:
    """A model with what a second pass over its rows tells about predicting. Holds no rows."""

    model: LinearModel
    reach: Reach
    smearing: Smearing | None
    spread: Spread | None = None  # only where the variance check failed

    @cached_property
    def back(self) -> BackTransform | None:
        """None if predictions must stay on the model's scale."""
        design = self.model.design
        return back_transform(
            design.formula.response.expression, design.constants, self.reach.ranges
        )

    @property
    def is_transformed(self) -> bool:
        return self.back is not None and not self.back.is_linear

    def in_own_units(self, fitted: Floats, margin: Floats) -> tuple[Floats, Floats]:
        """The ends of fitted ± margin. An end with no bound is infinite."""
        return self._undone(fitted - margin, fitted + margin)

    def _undone(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        if self.back is None:
            return low, high
        ends = self.back(low), self.back(high)
        return np.minimum(*ends), np.maximum(*ends)

    def why_spread(self) -> str:
        """Empty if there is no interval that follows the spread."""
        if self.spread is None:
            return ""
        drivers = listed([driver_name(effect.driver) for effect in self.spread.effects])
        return (
            "the variance check failed, so use spread_low to spread_high, which follows the "
            f"spread{f' as it changes with {drivers}' * bool(drivers)}"
        )

    def guide(self, level: float) -> list[str]:
        """Sentences that explain the columns of `predict`."""
        share, centre = percent(level, 6), "median" if self.is_transformed else "mean"
        if why := self.why_spread():
            guide = [
                f"For a new observation's {share} interval: {why}.",
                "low to high is the classical interval, which assumes one spread for all rows, "
                f"and mean_low to mean_high is the one for the {centre} of such rows.",
            ]
        else:
            guide = [
                f"low to high is the {share} interval for a new observation, and mean_low to "
                f"mean_high the one for the {centre} of such rows."
            ]
        if self.back is not None and self.is_transformed:
            guide.append(
                f"All are in the units of {self.back.column}: prediction is the median, and "
                "mean is the smearing-corrected mean, which is the one to add up."
            )
        return guide

    def predict(self, batch: Batch, level: float) -> pl.DataFrame:
        """One row for each of the batch's."""
        model, solution = self.model, self.model.solution
        rows = new_rows(model.design, batch)
        with np.errstate(all="ignore"):
            distances = solution.distances(rows.columns)
            determined = solution.determines(rows.columns, distances)
            rows.note(~determined, _UNDETERMINED)
            fitted = np.where(determined, solution.fitted(rows.columns), np.nan)
            extrapolated = self._extrapolated(rows, distances, determined)
            weights = new_weights(model, rows)
            errors = solution.sigma * np.sqrt(distances)
            margin = t_critical(level, solution.df_residual) * np.hypot(
                errors, solution.sigma / np.sqrt(weights)
            )
            if model.sandwich is not None:
                errors = model.spread_of(solution.whiten(rows.columns))
            mean_margin = t_critical(level, model.df) * errors
            intervals = {"": (-margin, margin), "mean_": (-mean_margin, mean_margin)}
            if self.spread is not None:
                sites = sites_of(model.design, rows.values, rows.codes, fitted, distances, weights)
                low, high = self.spread.ends(sites, level)
                rows.note((low > 0) | (high < 0), _BIASED)
                intervals = {"spread_": (low, high), **intervals}
            figures = self._figures(rows, fitted, intervals, weights)
        if not solution.df_residual:
            rows.note(determined, "no intervals: the fit has no residual degrees of freedom")
        elif model.sandwich is not None:
            undefined = determined & np.isnan(errors)
            rows.note(undefined, "no interval for the mean: the robust errors are undefined")
        table = {
            name: rows.spread(np.where(np.isfinite(v), v, np.nan)) for name, v in figures.items()
        }
        flags = rows.spread(np.where(determined, extrapolated, np.nan))
        return pl.DataFrame(table, nan_to_null=True).with_columns(
            pl.Series("extrapolated", flags, nan_to_null=True).cast(pl.Boolean), rows.notes.texts
        )

    def _extrapolated(self, rows: NewRows, distances: Floats, determined: Flags) -> Flags:
        outside = outside_ranges(rows, self.reach.ranges)
        hidden = determined & ~outside & ~(distances <= self.reach.distance * (1 + 1e-6))
        rows.note(hidden, "each value is in range, but the fitted rows hold no such combination")
        return outside | hidden

    def _figures(
        self,
        rows: NewRows,
        fitted: Floats,
        intervals: Mapping[str, tuple[Floats, Floats]],
        weights: Floats,
    ) -> dict[str, Floats]:
        """`intervals` are measured from the fitted values, and named by their columns' prefix."""
        response, known = self.model.design.formula.response, np.isfinite(fitted)
        prediction = on_scale = fitted
        if self.back is None:
            rows.note(known, f"on the scale of {response.label}, which cannot be undone")
        else:
            possible = self.back.reaches(fitted)
            name = quoted(self.back.column)
            rows.note(known & ~possible, f"no value of {name} gives the fitted {response.label}")
            fitted = np.where(possible, fitted, np.nan)
            prediction = self.back(fitted)
        figures = {"prediction": prediction}
        for prefix, (low, high) in intervals.items():
            ends = self._undone(fitted + low, fitted + high)
            figures[f"{prefix}low"], figures[f"{prefix}high"] = ends
        unbounded = np.asarray(np.isinf(list(figures.values())).any(axis=0))
        rows.note(unbounded, "an empty figure has no finite bound")
        if self.is_transformed:
            figures["median"], figures["mean"] = prediction, self._mean(rows, fitted, weights)
        return {**figures, "fitted": on_scale}

    def _mean(self, rows: NewRows, fitted: Floats, weights: Floats) -> Floats:
        """Duan's smearing estimate: the average of the back-transformed fit plus each residual."""
        back, smearing = self.back, self.smearing
        assert back is not None and smearing is not None
        if smearing.offset is not None:
            return back(fitted + smearing.offset)
        mean, scale = np.zeros(len(fitted)), 1 / np.sqrt(weights)
        for value, share in zip(smearing.values, smearing.shares, strict=True):
            mean += share * back(fitted + value * scale)
        rows.note(np.isinf(mean), "no mean: the residuals reach a value with no finite response")
        return mean


_UNDETERMINED = "the fitted rows do not determine this combination, since a term is aliased"
_BIASED = "the spread interval lies to one side of the prediction, since the fit misses such rows"


def new_weights(model: LinearModel, rows: NewRows) -> Floats:
    """Each new row's weight; NaN, with a note, where it has none."""
    design = model.design
    if design.weights is None:
        return np.ones(len(rows.batch))
    weights = np.full(len(rows.batch), np.nan)
    if all(name in rows.batch.frame for name in design.weights.columns):
        weights = weights_of(design, rows.batch)
    usable = (weights > 0) & (weights < np.inf)
    rows.note(
        ~usable,
        f"an interval for a new observation needs a positive weight in {design.weights.label}",
    )
    return np.where(usable, weights, np.nan)


def reach_of(rows: Residuals) -> Reach:
    if not len(rows.observations):
        return Reach({}, 0.0)
    values = rows.observations.values.items()
    ranges = {name: (float(x.high.min()), float(x.high.max())) for name, x in values}
    return Reach(ranges, float(rows.distance.max()))


def _survey(rate: float, rows: Residuals) -> Several[Reach, Sums, Sums]:
    with np.errstate(over="ignore"):
        growth = np.expm1(rate * rows.residual).sum() if rate else 0.0
    moments = binned_moments(rows.weighted, rows.solution.sigma)
    return Several(reach_of(rows), Sums(moments), Sums(growth))


def predictor_of(model: LinearModel) -> Predictor:
    design, response = model.design, model.design.formula.response
    # A log is undone alike whatever the response's range, so any range will do to find its rate.
    guess = back_transform(
        response.expression, design.constants, dict.fromkeys(response.columns, (1.0, 1.0))
    )
    rate = guess.rate if guess and design.weights is None else None
    reach, moments, growth = model.fold(
        partial(_survey, rate or 0.0), "Measuring the data's reach"
    ).parts
    plain = Predictor(replace(model, training=None), reach, None)
    if not plain.is_transformed:
        return plain
    if rate and math.isfinite(growth.total):
        smearing = Smearing(
            np.zeros(0), np.zeros(0), math.log1p(growth.total / model.solution.rows) / rate
        )
    else:
        smearing = Smearing(*stand_ins(moments.total), None)
    return replace(plain, smearing=smearing)
