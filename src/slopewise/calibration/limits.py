"""Limits of detection and quantification: ICH Q2's 3.3σ/slope and 10σ/slope, read off the curve."""

import math
from dataclasses import dataclass

import numpy as np

from slopewise.calibration.curve import Curve
from slopewise.formula.back_transform import BackTransform
from slopewise.numeric.double_double import DoubleDouble

DETECTION, QUANTIFICATION = 3.3, 10.0


@dataclass(frozen=True)
class Limits:
    """In the units of x. NaN where undefined, and `reason` says why."""

    detection: float = math.nan
    quantification: float = math.nan
    spread: float = math.nan  # the standard deviation of one reading that they rest on
    spread_at: float = math.nan  # the x at which that was taken
    reason: str | None = None


def limits_of(curve: Curve) -> Limits:
    name, lowest, back = curve.name, curve.standards[0], curve.model.back
    if curve.flaw:
        return Limits(reason="the curve cannot be read backwards")
    if not curve.is_of_an_amount:
        return Limits(reason=f"{name} is not an amount that starts from zero")
    blank = float(curve.fitted(np.zeros(1))[0])
    if not math.isfinite(blank):
        return Limits(reason=f"the curve gives no reading for a blank, where {name} is 0")
    if not curve.reaches(0.0):
        return Limits(reason="the curve turns between a blank and the lowest standard")
    if not curve.sigma > 0:
        return Limits(reason="the standards show no scatter about the curve")
    weights = curve.design.weights
    if weights and (others := set(weights.columns) - {name, back and back.column}):
        return Limits(reason=f"the weight of a blank is not known, as it depends on {min(others)}")
    # Weights such as 1/x² claim that a blank has no scatter, and 1/y² nearly so.
    for at in [lowest] if weights and weights.columns != [name] else [0.0, lowest]:
        if 0 < (spread := _spread(curve, back, at)) < math.inf:
            break
    else:
        return Limits(reason="the weights give no scatter for the lowest standard")
    rises = curve.direction * spread * np.array([DETECTION, QUANTIFICATION])
    detection, quantification = map(float, curve.solve(blank + rises))
    reason = (
        "the curve does not move far enough from a blank" if math.isnan(quantification) else None
    )
    return Limits(detection, quantification, spread, at, reason)


def _spread(curve: Curve, back: BackTransform | None, at: float) -> float:
    """The standard deviation of one reading at this x."""
    design, x = curve.design, np.array([at])
    if design.weights is None:
        return curve.sigma
    values = {curve.name: DoubleDouble(x)}
    if back is not None:
        values[back.column] = DoubleDouble(back(curve.fitted(x)))
    weight = float(design.evaluate(design.weights, values, 1)[0].high[0])
    return curve.sigma / math.sqrt(weight) if weight > 0 else math.nan
