"""Finds the pairs whose relation is a curve, which r understates."""

import numpy as np

from slopewise.numeric.distributions import f_p_value
from slopewise.numeric.double_double import Floats
from slopewise.numeric.ranks import mid_ranks

CURVE_ROWS = 10_000
LEAST_GAIN, LARGE_GAIN = 0.02, 0.2  # in R² over the line
LEAST_SHARE = 0.2  # of the scatter about the line
_REVERSE_ALPHA, _LEAST_REVERSE_SHARE = 0.02, 0.04
_FEWEST_TO_BLANK, _FEWEST_FOR_A_CUBIC = 5, 20
_ROUNDING = 1e-9


def curved_pairs(values: Floats, alpha: float) -> Floats:
    """The share of column j's scatter about its line on column i that a curve takes; else 0."""
    gain, share, p = _bends(np.array([_without_strays(column) for column in values]))
    bent = (p < alpha) & (gain >= LEAST_GAIN) & (share >= LEAST_SHARE)
    # When y is straight in an x that is skewed or has a few levels, x is still bent in y. A true
    # curve bends both ways round, unless it doubles back, and then it gains far more.
    both_ways = (p.T < _REVERSE_ALPHA) & (share.T >= _LEAST_REVERSE_SHARE)
    return np.where(bent & (both_ways | (gain >= LARGE_GAIN)), share, 0.0)


def _bends(values: Floats) -> Floats:
    """(3, i, j). The curve adds powers of column i's rank, which suits a skewed column too."""
    width, rows = values.shape
    bends = np.full((3, width, width), np.nan)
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
        rank[present[i]] = mid_ranks(values[i, present[i]])[1] - 0.5
        basis = np.array([present[i], scaled[i], rank, rank * rank, rank * rank * rank])
        sums = np.empty((6, 6, width))
        pairs = (basis[:, None] * basis).reshape(25, rows)
        sums[:5, :5] = (pairs @ masks)[:, pattern].reshape(5, 5, width)
        sums[:5, 5] = sums[5, :5] = basis @ scaled.T
        sums[5, 5] = squares @ basis[0]
        bends[:, i] = _tested(sums)
    return bends


def _without_strays(column: Floats) -> Floats:
    """A stray value would pass for a bend, so blank the farthest few past Tukey's fences."""
    ascending = np.sort(column[~np.isnan(column)])
    if len(ascending) < _FEWEST_TO_BLANK:
        return column
    low, high = np.quantile(ascending, [0.25, 0.75])
    room, few = 1.5 * (high - low), 1 + len(ascending) // 100
    low, high = min(low - room, ascending[few]), max(high + room, ascending[-1 - few])
    return np.where((column < low) | (column > high), np.nan, column)


def _tested(sums: Floats) -> Floats:
    """For each partner, what the ranks add to R², their share of the line's scatter, and its p."""
    rows, sizes = sums[0, 0].copy(), sums.diagonal().T.copy()
    left, added = [], np.zeros(len(rows))
    for k in range(5):
        kept = (sums[k, k] > _ROUNDING * sizes[k]) & ((k < 4) | (rows >= _FEWEST_FOR_A_CUBIC))
        sums = sums - sums[:, k, None] * sums[k] / np.where(kept, sums[k, k], np.inf)
        left.append(np.maximum(sums[5, 5], 0.0))
        added += kept * (k > 1)
    total, about_line, about_curve = left[0], left[1], left[-1]
    taken, df = about_line - about_curve, rows - 2 - added
    testable = (about_line > _ROUNDING * sizes[5]) & (df > 0) & (added > 0)
    with np.errstate(all="ignore"):
        p = f_p_value(taken / added / (about_curve / df), added, df)
        return np.where(testable, [taken / total, taken / about_line, p], np.nan)
