"""Duan's smearing: the mean of a back-transformed prediction, over the residuals."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from slopewise.engine.summaries.base import Several, Sums
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.residuals import Residuals
from slopewise.formula.back_transform import BackTransform, back_transform
from slopewise.formula.design import Design
from slopewise.numeric.double_double import Floats

BINS = 64
WIDEST_BIN_EDGE = 8.0  # in residual standard errors; the outer bins are open


def _binned_moments(residuals: Floats, sigma: float) -> Floats:
    """(4, BINS): each bin's sums of the powers 0 to 3. These merge by addition."""
    position = (residuals / (sigma if sigma > 0 else np.inf) / WIDEST_BIN_EDGE + 1) * (BINS / 2)
    bins = np.clip(position, 0, BINS - 1).astype(np.intp)
    powers = [None, residuals, residuals**2, residuals**2 * residuals]
    return np.array([np.bincount(bins, power, BINS) for power in powers], dtype=np.float64)


def _stand_ins(moments: Floats) -> tuple[Floats, Floats]:
    """Two values a bin, with their shares of the rows, that keep its first three moments."""
    count, *sums = moments[:, moments[0] > 0]
    mean, squares, cubes = np.array(sums) / count
    variance = squares - mean**2
    # In a bin with one value, the higher moments are only rounding.
    varies = variance > 1e-8 * squares
    spread = np.sqrt(np.where(varies, variance, 0.0))
    third = cubes - 3 * mean * variance - mean**3
    lean = np.where(varies, third, 0.0) / np.where(varies, 2 * spread**3, 1.0)
    steps = lean + np.outer([-1, 1], np.hypot(1, lean))
    shares = count / count.sum() / (1 + steps**2)
    return (mean + spread * steps).ravel(), shares.ravel()


@dataclass(frozen=True, eq=False)
class Smearing:
    """The residuals' distribution, over which a back-transformed prediction is averaged."""

    values: Floats
    shares: Floats
    offset: float | None  # for an unweighted log, the exact amount to add on the model's scale

    def mean(self, back: BackTransform, fitted: Floats, weights: Floats) -> Floats:
        if self.offset is not None:
            return back(fitted + self.offset)
        mean, scale = np.zeros(len(fitted)), 1 / np.sqrt(weights)
        for value, share in zip(self.values, self.shares, strict=True):
            mean += share * back(fitted + value * scale)
        return mean


def _rate(design: Design) -> float:
    """Of an unweighted log, which is undone alike whatever the response's range; else 0."""
    response = design.formula.response
    ranges = dict.fromkeys(response.columns, (1.0, 1.0))
    back = back_transform(response.expression, design.constants, ranges)
    return (back.rate or 0.0) if back and design.weights is None else 0.0


def _sums(rate: float, rows: Residuals) -> Several[Sums, Sums]:
    with np.errstate(over="ignore"):
        growth = np.expm1(rate * rows.residual).sum() if rate else 0.0
    return Several(Sums(_binned_moments(rows.weighted, rows.solution.sigma)), Sums(growth))


def smearing_look(model: Parametric) -> Callable[[Residuals], Several[Sums, Sums]]:
    return partial(_sums, _rate(model.design))


def smearing_of(model: Parametric) -> Smearing:
    (moments, growth), rate = model.seen(smearing_look).parts, _rate(model.design)
    if rate and math.isfinite(growth.total):
        return Smearing(np.zeros(0), np.zeros(0), math.log1p(growth.total / model.n) / rate)
    return Smearing(*_stand_ins(moments.total), None)
