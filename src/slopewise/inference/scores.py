"""Sums of the rows' scores, within clusters or within a moving window, for robust errors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import scipy

from slopewise.numeric.double_double import Floats

_SKETCH = 1024  # hashes kept, which count distinct values to about 3%


@dataclass(frozen=True, eq=False)
class Windows:
    """Σ SS′ over each run of lags + 1 consecutive rows, where S is the sum of the run's scores.

    Two rows j apart share lags + 1 − j runs, which is Bartlett's weight times lags + 1.
    """

    lags: int
    products: Floats
    head: Floats  # the first and last `lags` scores, for the runs that cross an edge
    tail: Floats

    @staticmethod
    def of(scores: Floats, lags: int) -> Windows:
        return Windows(lags, _run_products(scores, lags), scores[:lags].copy(), _last(scores, lags))

    def merge(self, other: Windows) -> Windows:
        crossing = _run_products(np.vstack([self.tail, other.head]), self.lags)
        head = np.vstack([self.head, other.head[: self.lags - len(self.head)]])
        tail = _last(np.vstack([self.tail, other.tail]), self.lags)
        return Windows(self.lags, self.products + crossing + other.products, head, tail)

    def bartlett(self) -> Floats:
        """With the runs that overhang the first and last row."""
        nothing = Windows.of(np.zeros((self.lags, len(self.products))), self.lags)
        return nothing.merge(self).merge(nothing).products / (self.lags + 1)


def _last(scores: Floats, count: int) -> Floats:
    return scores[max(0, len(scores) - count) :].copy()


def _run_products(scores: Floats, lags: int) -> Floats:
    running = np.cumsum(scores, axis=0)
    sums = running[lags:].copy()
    sums[1:] -= running[: max(0, len(sums) - 1)]
    return sums.T @ sums


@dataclass(frozen=True, eq=False)
class ClusterSums:
    """Each cluster's sum of scores, dense or sparse. A cluster may recur in several pieces."""

    keys: tuple[pl.Series, ...]
    sums: tuple[Any, ...]

    @staticmethod
    def of(keys: pl.Series, scores: Any) -> ClusterSums:
        table, rows = keys.to_frame("key").with_row_index(), len(keys)
        firsts = table.select(pl.col("index").first().over("key")).to_series().to_numpy()
        is_first = firsts == np.arange(rows)
        codes, distinct = (np.cumsum(is_first) - 1)[firsts], keys.filter(is_first)
        if distinct.dtype == pl.String:
            distinct += ""  # a copy, since a view would keep all of its partition's text alive
        belongs = scipy.sparse.csc_array(
            (np.ones(rows), codes, np.arange(rows + 1)), (len(distinct), rows)
        )
        return ClusterSums((distinct,), (belongs.tocsr() @ scores,))

    def merge(self, other: ClusterSums) -> ClusterSums:
        both = ClusterSums(self.keys + other.keys, self.sums + other.sums)
        # Regrouping only once the pieces have doubled keeps the whole cost linear.
        return both.regrouped() if sum(map(len, both.keys)) > 2 * len(both.keys[0]) else both

    def regrouped(self) -> ClusterSums:
        """In one piece, with each cluster once."""
        if len(self.keys) == 1:
            return self
        dense = isinstance(self.sums[0], np.ndarray)
        stacked = np.vstack(self.sums) if dense else scipy.sparse.vstack(self.sums, format="csr")
        return ClusterSums.of(pl.concat(self.keys), stacked)


@dataclass(frozen=True, eq=False)
class DistinctCount:
    """An estimate of the number of distinct values, from the smallest of their hashes."""

    smallest: pl.Series

    @staticmethod
    def of(values: pl.Series) -> DistinctCount:
        return DistinctCount(values.hash().unique().bottom_k(_SKETCH))

    def merge(self, other: DistinctCount) -> DistinctCount:
        return DistinctCount(pl.concat([self.smallest, other.smallest]).unique().bottom_k(_SKETCH))

    @property
    def count(self) -> int:
        if len(self.smallest) < _SKETCH:
            return len(self.smallest)
        return int((_SKETCH - 1) * 2.0**64 / self.smallest.to_numpy().max())
