"""The few rows with the highest scores, with their cells."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from slopewise.numeric.double_double import Floats
from slopewise.summaries.base import Batch


@dataclass(frozen=True, eq=False)
class TopRows:
    """The rows stay in the fold's order. `observe(design, batch)` gives back all their figures."""

    most: int
    batch: Batch
    scores: Floats

    @staticmethod
    def of(batch: Batch, scores: Floats, most: int, above: float = -np.inf) -> TopRows:
        """Only scores over `above` count, so NaN never does. A tie goes to the lower row number."""
        places = np.flatnonzero(scores > above)
        if len(places) > most:
            places = places[scores[places] >= np.partition(scores[places], -most)[-most]]
            best = np.lexsort((batch.numbers[places], -scores[places]))[:most]
            places = places[np.sort(best)]
        return TopRows(most, Batch(batch.frame[places], batch.numbers[places]), scores[places])

    def merge(self, other: TopRows) -> TopRows:
        if not len(other.batch):
            return self
        frame = pl.concat([self.batch.frame, other.batch.frame])
        both = Batch(frame, np.concatenate([self.batch.numbers, other.batch.numbers]))
        scores = np.concatenate([self.scores, other.scores])
        if len(both) <= self.most:
            return TopRows(self.most, both, scores)
        return TopRows.of(both, scores, self.most)

    def ranked(self) -> Batch:
        """The rows, highest score first."""
        order = np.lexsort((self.batch.numbers, -self.scores))
        return Batch(self.batch.frame[order], self.batch.numbers[order])
