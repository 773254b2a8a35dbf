"""What prediction needs to know of the fitted rows: how far they reach, and how they scatter."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from slopewise.numeric.double_double import Floats

BINS = 64
WIDEST_BIN_EDGE = 8.0  # in residual standard errors; the outer bins are open


@dataclass(frozen=True, eq=False)
class Reach:
    ranges: Mapping[str, tuple[float, float]]  # of each numeric column
    distance: float  # the largest x′(X′WX)⁻¹x

    def merge(self, other: Reach) -> Reach:
        ranges = dict(self.ranges)
        for name, (low, high) in other.ranges.items():
            known = ranges.get(name, (low, high))
            ranges[name] = min(low, known[0]), max(high, known[1])
        return Reach(ranges, max(self.distance, other.distance))


def binned_moments(residuals: Floats, sigma: float) -> Floats:
    """(4, BINS): each bin's sums of the powers 0 to 3. These merge by addition."""
    position = (residuals / (sigma if sigma > 0 else np.inf) / WIDEST_BIN_EDGE + 1) * (BINS / 2)
    bins = np.clip(position, 0, BINS - 1).astype(np.intp)
    powers = [None, residuals, residuals**2, residuals**2 * residuals]
    return np.array([np.bincount(bins, power, BINS) for power in powers], dtype=np.float64)


def stand_ins(moments: Floats) -> tuple[Floats, Floats]:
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
