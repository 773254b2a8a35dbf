"""Summaries of neighbouring rows, which carry across the cuts between batches."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from slopewise.engine.summaries.base import Batch
from slopewise.engine.summaries.sample import is_drawn
from slopewise.numeric.double_double import Flags, Floats, Integers

_SEED = 1  # apart from the plain samples that charts draw


def leads_pair(numbers: Integers, share: float) -> Flags:
    return is_drawn(numbers, share, _SEED)


@dataclass(frozen=True, eq=False)
class Pairs:
    """A share of the rows, each after the row that came before it, and the last row of all."""

    batch: Batch
    share: float

    @staticmethod
    def of(batch: Batch, share: float) -> Pairs:
        """Rows kept under a larger share may be given again, to thin them."""
        if share >= 1 or not len(batch):
            return Pairs(batch, share)
        drawn = leads_pair(batch.numbers, share)
        places = np.flatnonzero(drawn | np.append(drawn[1:], True))
        return Pairs(batch.take(places), share)

    def merge(self, other: Pairs) -> Pairs:
        if not len(self.batch) or not len(other.batch):
            return self if len(self.batch) else other
        # The last row was held only in case the next one was drawn.
        meeting = np.array([self.batch.numbers[-1], other.batch.numbers[0]])
        mine = self.batch.slice(0, len(self.batch) - (not leads_pair(meeting, self.share).any()))
        frame = pl.concat([mine.frame, other.batch.frame], rechunk=False)
        if frame.n_chunks() > 64:
            frame = frame.rechunk()
        return Pairs(Batch(frame, np.concatenate([mine.numbers, other.batch.numbers])), self.share)


@dataclass(frozen=True)
class Steps:
    """The sum of squared differences between successive values."""

    ends: tuple[float, float] | None = None
    squares: float = 0.0

    @staticmethod
    def of(values: Floats) -> Steps:
        if not len(values):
            return Steps()
        steps = np.diff(values)
        return Steps((values[0], values[-1]), float(steps @ steps))

    def merge(self, other: Steps) -> Steps:
        if self.ends is None or other.ends is None:
            return other if self.ends is None else self
        squares = self.squares + other.squares + (other.ends[0] - self.ends[1]) ** 2
        return Steps((self.ends[0], other.ends[1]), squares)
