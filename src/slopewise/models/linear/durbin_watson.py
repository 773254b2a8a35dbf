"""The distribution of the Durbin-Watson statistic under independent normal errors."""

import math

import numpy as np
import scipy

from slopewise.numeric.double_double import Floats

EXACT_BELOW = 100  # rows; from here a normal approximation serves, as in R's lmtest


def lower_tail(statistic: float, basis: Floats) -> float:
    """The chance of a value this low, for a model whose columns have this orthonormal basis."""
    rows, rank = basis.shape
    df = rows - rank
    if rows < EXACT_BELOW:
        steps = np.diff(np.linalg.qr(basis, mode="complete")[0][:, rank:], axis=0)
        return _below_zero(np.linalg.eigvalsh(steps.T @ steps) - statistic)
    steps = np.diff(basis, axis=0)
    inner, twice = steps.T @ steps, np.diff(np.pad(steps, ((1, 1), (0, 0))), axis=0)
    mean = (2 * (rows - 1) - np.trace(inner)) / df
    squares = 6 * rows - 8 - 2 * np.sum(twice**2) + np.sum(inner**2)
    variance = max(2 * (squares / df - mean**2) / (df + 2), 1e-300)
    return float(scipy.special.ndtr((statistic - mean) / math.sqrt(variance)))


def _below_zero(weights: Floats) -> float:
    """The chance that a weighted sum of squared normals is negative, by Imhof's integral."""
    step = 0.05  # in the logarithm of the variable, where the trapezoid rule is all but exact
    scaled = np.outer(np.exp(np.arange(-36, 36, step)), weights)
    heights = np.sin(np.arctan(scaled).sum(axis=1) / 2) * np.exp(
        -np.log1p(scaled**2).sum(axis=1) / 4
    )
    return float(np.clip(0.5 - heights.sum() * step / math.pi, 0.0, 1.0))
