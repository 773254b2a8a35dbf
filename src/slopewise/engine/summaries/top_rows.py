"""The few rows with the highest scores, with their cells."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from slopewise.engine.summaries.base import Batch
from slopewise.numeric.double_double import Floats, Integers


@dataclass(frozen=True, eq=False)
class TopRows:
    """The rows stay in the fold's order. `observe(design, batch)` gives back all their figures."""

    most: int
    batch: Batch
    scores: Floats

    @staticmethod
    def of(batch: Batch, scores: Floats, most: int, above: float = -np.inf) -> TopRows:
        """Only scores over `above` count, so NaN never does. A tie goes to the lower row number.

        With several scores, one to a row of the array, the top rows by each are all kept.
        """
        tops = [_top(row, batch.numbers, most, above) for row in np.atleast_2d(scores)]
        places = np.unique(np.concatenate(tops))
        return TopRows(most, batch.take(places), scores[..., places])

    def merge(self, other: TopRows) -> TopRows:
        if not len(other.batch):
            return self
        frame = pl.concat([self.batch.frame, other.batch.frame])
        both = Batch(frame, np.concatenate([self.batch.numbers, other.batch.numbers]))
        scores = np.concatenate([self.scores, other.scores], axis=-1)
        if len(both) <= self.most:
            return TopRows(self.most, both, scores)
        return TopRows.of(both, scores, self.most)

    def ranked(self) -> Batch:
        """The rows, highest first by their one score."""
        order = np.lexsort((self.batch.numbers, -self.scores))
        return self.batch.take(order)


def _top(scores: Floats, numbers: Integers, most: int, above: float) -> Integers:
    # The top of every 64th score is a quick floor, which few of the others pass.
    some = scores[::64][scores[::64] > above]
    floor = np.partition(some, -most)[-most] if len(some) >= most else above
    places = np.flatnonzero(scores >= floor if floor > above else scores > above)
    if len(places) > most:
        places = places[scores[places] >= np.partition(scores[places], -most)[-most]]
        places = places[np.lexsort((numbers[places], -scores[places]))[:most]]
    return places
