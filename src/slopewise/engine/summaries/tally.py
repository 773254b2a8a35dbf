"""How often each value occurs or, if there are too many, each narrow range of values."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from slopewise.numeric.double_double import Floats, Integers

MOST_CELLS = 1 << 16
_MAGNITUDE = np.int64(2**63 - 1)


def _mirrored(bits: NDArray[np.int64]) -> NDArray[np.int64]:
    """Between a double's bits and whole numbers in the same order."""
    return np.where(bits < 0, bits ^ _MAGNITUDE, bits)


@dataclass(frozen=True, eq=False)
class Tally:
    """A cell holds the doubles that differ only in their last `dropped` bits."""

    cells: NDArray[np.int64]  # ascending
    counts: Integers
    dropped: int = 0

    @staticmethod
    def of(values: Floats) -> Tally:
        return _tally(
            _mirrored(np.sort(values + 0.0).view(np.int64)), np.ones(len(values), np.intp)
        )

    def merge(self, other: Tally) -> Tally:
        dropped = max(self.dropped, other.dropped)
        cells = np.concatenate([one.cells >> dropped - one.dropped for one in (self, other)])
        order = np.argsort(cells, kind="stable")
        return _tally(cells[order], np.concatenate([self.counts, other.counts])[order], dropped)

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    def holding(self, rank: float) -> tuple[float, float, float]:
        """The ends of the cell with the value of this rank, from 0, and its rank in that cell."""
        totals = np.cumsum(self.counts)
        at = int(np.searchsorted(totals, rank, side="right"))
        first = self.cells[at] << self.dropped
        ends = _mirrored(np.array([first, first + (1 << self.dropped) - 1])).view(np.float64)
        return float(ends[0]), float(ends[1]), float(rank - totals[at] + self.counts[at])


def _tally(cells: NDArray[np.int64], counts: Integers, dropped: int = 0) -> Tally:
    """As fine as there is room for. The `cells` ascend, and may repeat."""
    if not len(cells):
        return Tally(cells, counts, dropped)
    # Neighbours part at their highest differing bit.
    differences, more = (cells[1:] ^ cells[:-1]).view(np.uint64), 0
    if len(differences) >= MOST_CELLS:
        more = int(np.partition(differences, -MOST_CELLS)[-MOST_CELLS]).bit_length()
    starts = np.append(0, np.flatnonzero(differences >> np.uint64(more)) + 1)
    return Tally(cells[starts] >> more, np.add.reduceat(counts, starts), dropped + more)
