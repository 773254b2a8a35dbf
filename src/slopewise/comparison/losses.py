"""Squared errors on test rows, summed so that they give a mean and its standard error."""

import math
from dataclasses import dataclass

import numpy as np

from slopewise.numeric.double_double import Floats

# For rows of weight w and squared error l, the sums of 1, w, wl, w², w²l and w²l².
ROWS, WEIGHT, LOSS, MOMENTS = 0, 1, 2, 6


def moments(errors: Floats, weights: Floats | None) -> Floats:
    """(models, MOMENTS) from (models, rows)."""
    weights = np.ones(errors.shape[1]) if weights is None else weights
    with np.errstate(all="ignore"):
        losses = errors**2 * weights
        sums = [len(weights), weights.sum(), losses.sum(axis=1), weights @ weights]
        sums += [losses @ weights, np.einsum("mn,mn->m", losses, losses)]
    return np.column_stack(np.broadcast_arrays(*sums))


@dataclass(frozen=True, eq=False)
class Losses:
    """Of one model, in each block."""

    sums: Floats  # (blocks, MOMENTS)

    @property
    def rows(self) -> int:
        return int(self.sums[:, ROWS].sum())

    @property
    def mean(self) -> float:
        return float(self.sums[:, LOSS].sum()) / (float(self.sums[:, WEIGHT].sum()) or math.nan)

    @property
    def std_error(self) -> float:
        """From the scatter between blocks or, if only one was tested, between its rows."""
        blocks, mean = self.sums[self.sums[:, ROWS] > 0], self.mean
        with np.errstate(all="ignore"):
            if (count := len(blocks)) > 1:
                squares = float(np.sum((blocks[:, LOSS] - mean * blocks[:, WEIGHT]) ** 2))
            else:
                count, squares = self.rows, float(blocks[0, 3:] @ [mean * mean, -2 * mean, 1.0])
        return math.sqrt(max(squares, 0.0) * count / (count - 1)) / float(blocks[:, WEIGHT].sum())
