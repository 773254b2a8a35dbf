"""How a new observation scatters about its prediction, where one spread does not fit all rows.

An error is drift + width × scale × Z. The drift is the fit's own bias along its fitted values, the
width is the classical √(1/weight + distance), the scale is a product of effects, and Z has
whatever shape the held-out errors had near that fitted value.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import scipy

from slopewise.formula.design import Design, Predictors
from slopewise.numeric.double_double import Flags, Floats

# What the spread can follow, with the name of the column or the label of the factor.
Driver: TypeAlias = tuple[Literal["fitted", "column", "factor", "weight"], str]

FITTED: Driver = ("fitted", "")
_TAIL_DF = 8  # beyond the data the tails are taken to be as heavy as this t distribution's


@dataclass(frozen=True, eq=False)
class Sites:
    """What is known of rows before their response is. A factor's values are its levels' codes."""

    drivers: Mapping[Driver, Floats]
    widths: Floats

    def __getitem__(self, keep: Flags) -> Sites:
        return Sites({key: values[keep] for key, values in self.drivers.items()}, self.widths[keep])


@dataclass(frozen=True, eq=False)
class Effect:
    """Straight lines between knots. A factor has a knot at each code."""

    driver: Driver
    curve: Floats  # the knots, and the values at them

    def at(self, sites: Sites) -> Floats:
        return np.interp(sites.drivers[self.driver], *self.curve)

    def beyond(self, sites: Sites) -> Floats:
        """For a log scale: a spread that grows at an end goes on growing, in a straight line."""
        x, (knots, values) = sites.drivers[self.driver], self.curve
        growth = np.ones(len(x))
        # The outermost knots may be close together, so the slope is taken from further in.
        inward = len(knots) // 2
        for end, inner in ((0, inward), (-1, -1 - inward)):
            rise = -np.expm1(min(0.0, values[inner] - values[end]))
            growth += rise * np.maximum((x - knots[end]) / (knots[end] - knots[inner]), 0.0)
        return growth


@dataclass(frozen=True, eq=False)
class Shape:
    """The quantiles of Z near some fitted values, at evenly spaced normal scores."""

    places: Floats
    reach: float  # the largest score
    quantiles: Floats  # (places, scores); the middle one is the median

    def quantile(self, share: float, fitted: Floats) -> Floats:
        score = scipy.special.ndtri(share)
        scores = np.linspace(-self.reach, self.reach, self.quantiles.shape[1])
        found = np.array([np.interp(score, scores, row) for row in self.quantiles])
        if abs(score) > self.reach:
            median = self.quantiles[:, len(scores) // 2]
            here, edge = scipy.special.stdtrit(_TAIL_DF, [share, scipy.special.ndtr(self.reach)])
            stretch = abs(here / edge)
            found = median + (found - median) * stretch
        return np.asarray(np.interp(fitted, self.places, found))


@dataclass(frozen=True, eq=False)
class Spread(Shape):
    drift: Effect | None
    base: float
    effects: Sequence[Effect]  # on the log of the scale, the strongest first

    def ends(self, sites: Sites, level: float) -> tuple[Floats, Floats]:
        """Of the interval for the error, observed less fitted, on the model's scale."""
        scale = sites.widths * np.exp(self.base)
        for effect in self.effects:
            scale = scale * np.exp(effect.at(sites)) * effect.beyond(sites)
        drift = 0.0 if self.drift is None else self.drift.at(sites)
        fitted, tail = sites.drivers[FITTED], (1 - level) / 2
        low, high = (self.quantile(share, fitted) for share in (tail, 1 - tail))
        return drift + scale * low, drift + scale * high


def sites_of(
    design: Design, rows: Predictors, fitted: Floats, distances: Floats, weights: Floats
) -> Sites:
    drivers: dict[Driver, Floats] = {FITTED: fitted}
    drivers |= {("column", name): rows.values[name].high for name in design.numeric_columns}
    drivers |= {("factor", label): code.astype(np.float64) for label, code in rows.codes.items()}
    if design.weights is not None:
        drivers["weight", design.weights.label] = np.log(weights)
    return Sites(drivers, np.sqrt(1 / weights + distances))


def driver_name(driver: Driver) -> str:
    return {"fitted": "the fitted value", "weight": "the weight"}.get(*driver)
