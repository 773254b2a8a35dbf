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
    """(3, BINS): each bin's count, sum and sum of squares. These merge by addition."""
    position = (residuals / (sigma if sigma > 0 else np.inf) / WIDEST_BIN_EDGE + 1) * (BINS / 2)
    bins = np.clip(position, 0, BINS - 1).astype(np.intp)
    return np.array([np.bincount(bins, residuals**power, BINS) for power in range(3)])


def stand_ins(moments: Floats) -> tuple[Floats, Floats]:
    """Two values a bin, with their shares of the rows, that keep each bin's mean and variance."""
    count, total, squares = moments[:, moments[0] > 0]
    mean = total / count
    spread = np.sqrt(np.maximum(squares / count - mean**2, 0.0))
    return np.concatenate([mean - spread, mean + spread]), np.tile(count / count.sum() / 2, 2)
