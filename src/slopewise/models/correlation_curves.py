"""Finds the pairs whose relation is a curve, which r understates."""

import numpy as np

from slopewise.models.correlation_ranks import Standings
from slopewise.numeric.distributions import f_p_value
from slopewise.numeric.double_double import Floats

CURVE_ROWS = 10_000
LEAST_GAIN = 0.02  # in R² over the line
LEAST_SHARE = 0.2  # of the scatter about the line
_FEWEST_TO_BLANK, _FEWEST_FOR_A_CUBIC = 5, 20
_ROUNDING = 1e-9


def curved_pairs(values: Floats, alpha: float) -> tuple[Floats, Floats]:
    """The R² of a line and of a curve for column j along column i; NaN unless the curve matters.

    The curve adds powers of column i's rank to the line, which suits a skewed column too.
    """
    values = np.array([_without_strays(column) for column in values])
    width, rows = values.shape
    line, curve = np.full((2, width, width), np.nan)
    present = ~np.isnan(values)
    usable = np.flatnonzero(present.sum(axis=1) > 4)
    scaled = np.zeros((width, rows))
    for i in usable:
        centred = values[i, present[i]] - np.median(values[i, present[i]])
        scaled[i, present[i]] = centred / (np.abs(centred).max() or 1.0)
    # Partners with no gaps share one set of sums.
    gappy = ~present.all(axis=1)
    masks = np.vstack([np.ones(rows), present[gappy]]).T
    pattern, squares = np.cumsum(gappy) * gappy, scaled**2
    for i in usable:
        rank = np.zeros(rows)
        rank[present[i]] = Standings.of(values[i, None]).centred_ranks(present[i])[0] / rows
        basis = np.array([present[i], scaled[i], rank, rank * rank, rank * rank * rank])
        sums = np.empty((6, 6, width))
        pairs = (basis[:, None] * basis).reshape(25, rows)
        sums[:5, :5] = (pairs @ masks)[:, pattern].reshape(5, 5, width)
        sums[:5, 5] = sums[5, :5] = basis @ scaled.T
        sums[5, 5] = squares @ basis[0]
        line[i], curve[i] = _judged(sums, alpha)
    return line, curve


def _without_strays(column: Floats) -> Floats:
    """A stray value would pass for a bend, so blank the farthest few past Tukey's fences."""
    ascending = np.sort(column[~np.isnan(column)])
    if len(ascending) < _FEWEST_TO_BLANK:
        return column
    low, high = np.quantile(ascending, [0.25, 0.75])
    room, few = 1.5 * (high - low), 1 + len(ascending) // 100
    low, high = min(low - room, ascending[few]), max(high + room, ascending[-1 - few])
    return np.where((column < low) | (column > high), np.nan, column)


def _judged(sums: Floats, alpha: float) -> tuple[Floats, Floats]:
    """Eliminate the basis from each partner's cross-products, then test what the ranks took."""
    rows, sizes = sums[0, 0].copy(), sums.diagonal().T.copy()
    left, added = [], np.zeros(len(rows))
    for k in range(5):
        kept = (sums[k, k] > _ROUNDING * sizes[k]) & ((k < 4) | (rows >= _FEWEST_FOR_A_CUBIC))
        sums = sums - sums[:, k, None] * sums[k] / np.where(kept, sums[k, k], np.inf)
        left.append(np.maximum(sums[5, 5], 0.0))
        added += kept * (k > 1)
    total, about_line, about_curve = left[0], left[1], left[-1]
    gain, df = about_line - about_curve, rows - 2 - added
    matters = (total > _ROUNDING * sizes[5]) & (df > 0) & (added > 0)
    matters &= (gain >= LEAST_GAIN * total) & (gain >= LEAST_SHARE * about_line)
    with np.errstate(all="ignore"):
        matters &= f_p_value(gain / added / (about_curve / df), added, df) < alpha
    total = np.where(matters, total, np.nan)
    return 1 - about_line / total, 1 - about_curve / total
