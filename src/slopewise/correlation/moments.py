"""Means, squares and products for every pair of columns, over the rows where both are present."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from slopewise.numeric.double_double import DoubleDouble, Flags, Floats, two_sum

# A pair whose sum of squares cancels by more than this is summed again, about its own middle.
_MOST_CANCELLATION = 1e3


@dataclass(frozen=True, eq=False)
class PairMoments:
    """Entry (i, j) is of column i, over the rows that also have column j."""

    rows: Floats
    means: DoubleDouble  # so that the gap between two batches' means survives a huge offset
    squares: Floats  # about those means
    products: Floats

    @staticmethod
    def of(values: Floats) -> PairMoments:
        """`values` is (columns, rows), with NaN for a gap."""
        width = len(values)
        present = ~np.isnan(values)
        middles = _middles(values, present)
        shifted = values - middles[:, None]
        gappy = np.flatnonzero(~present.all(axis=1))
        if len(gappy):
            shifted[~present] = 0.0
        products = shifted @ shifted.T
        # Against a column with no gaps, a column's sums are those over all of its own rows.
        rows, sums, squares = (
            np.repeat(own[:, None], width, axis=1).astype(np.float64)
            for own in (np.count_nonzero(present, axis=1), shifted.sum(axis=1), products.diagonal())
        )
        if len(gappy):
            masks = present[gappy].astype(np.float64)
            rows[:, gappy] = rows[gappy, gappy]
            rows[np.ix_(gappy, gappy)] = masks @ masks.T
            sums[:, gappy], squares[:, gappy] = shifted @ masks.T, shifted**2 @ masks.T
        offsets = sums / np.maximum(rows, 1)
        centred = squares - sums * offsets
        products -= (sums * offsets.T + offsets * sums.T) / 2
        means = DoubleDouble(*two_sum(middles[:, None], offsets))
        moments = PairMoments(rows, means, centred, products)
        # A sparse table has very many pairs that share one row, whose means are just its cells.
        if (single := rows == 1).any():
            means[single] = (np.nan_to_num(values) @ present.T)[single]
            centred[single] = products[single] = 0.0
        lossy = (squares > _MOST_CANCELLATION * centred) & ~single
        for i, j in np.argwhere(np.triu(lossy | lossy.T)):
            moments._sum_again(i, j, values[[i, j]][:, present[i] & present[j]])
        return moments

    def _sum_again(self, i: int, j: int, pair: Floats) -> None:
        middles = np.median(pair, axis=1)
        shifted = pair - middles[:, None]
        offsets = shifted.mean(axis=1)
        shifted -= offsets[:, None]
        sums, both = shifted @ shifted.T, ([i, j], [j, i])
        self.means[both] = DoubleDouble(*two_sum(middles, offsets))
        self.squares[both], self.products[both] = sums.diagonal(), sums[0, 1]

    def merge(self, other: PairMoments) -> PairMoments:
        rows = self.rows + other.rows
        share = other.rows / np.maximum(rows, 1)
        step = other.means - self.means
        gap, weight = step.high, self.rows * share
        means = self.means + step * share
        means[self.rows == 0] = other.means[self.rows == 0]
        squares = self.squares + other.squares + gap**2 * weight
        return PairMoments(
            rows, means, squares, self.products + other.products + gap * gap.T * weight
        )

    @property
    def r(self) -> Floats:
        """NaN where a column is constant. What rounding cannot tell from ±1 is ±1."""
        lengths = np.sqrt(np.where(self.squares > 0, self.squares, np.nan))
        return unit_bounded(self.products / (lengths * lengths.T))


def unit_bounded(r: Floats) -> Floats:
    return np.where(np.abs(r) > 1 - 1e-15, np.sign(r), r)


def _middles(values: Floats, present: Flags) -> Floats:
    """A value from the middle of each column: whole numbers stay whole, and constants vanish."""
    width, rows = values.shape
    if not rows:
        return np.zeros(width)
    first = values[np.arange(width), present.argmax(axis=1)]
    some = np.sort(np.column_stack([first, values[:, :: rows // 32 + 1]]))
    count = np.count_nonzero(~np.isnan(some), axis=1)
    middles: Floats = np.nan_to_num(some[np.arange(width), count // 2])
    return middles
