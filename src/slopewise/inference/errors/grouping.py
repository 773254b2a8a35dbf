"""Rows gathered by cluster, in bounded memory. A cluster is known by the hash of its label."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import scipy
from numpy.typing import NDArray

from slopewise.formula.observations import Observations
from slopewise.numeric.by_group import indicators, sums_by_group
from slopewise.numeric.double_double import Flags, Floats, Integers

Keys: TypeAlias = NDArray[np.uint64]

_SKETCH = 1024  # hashes kept, which count distinct values to about 3%
_CELLS_A_STACK = 1 << 20
_CELLS_IN_CACHE = 1 << 16


def keys_of(rows: Observations, columns: Sequence[str]) -> Keys:
    return rows.batch.frame[list(columns)].hash_rows().to_numpy()


def _distinct(keys: pl.Series) -> pl.Series:
    """Ascending. Only the distinct keys are sorted."""
    return keys.unique().sort()


def _coded(keys: Keys) -> tuple[Keys, Integers]:
    """As NumPy's `unique` with its inverse."""
    distinct = _distinct(series := pl.Series(keys))
    return distinct.to_numpy(), distinct.search_sorted(series).to_numpy().astype(np.intp)


def stacked(pieces: Sequence[Any]) -> Any:
    is_dense = isinstance(pieces[0], np.ndarray)
    if is_dense and len(pieces) == 1:
        return np.ascontiguousarray(pieces[0])
    return np.vstack(pieces) if is_dense else scipy.sparse.vstack(pieces, format="csr")


@dataclass(frozen=True, eq=False)
class DistinctCount:
    """An estimate of the number of distinct keys, from the smallest of them."""

    smallest: Keys

    @staticmethod
    def of(keys: Keys) -> DistinctCount:
        return DistinctCount(_distinct(pl.Series(keys))[:_SKETCH].to_numpy().copy())

    def merge(self, other: DistinctCount) -> DistinctCount:
        return DistinctCount.of(np.concatenate([self.smallest, other.smallest]))

    @property
    def count(self) -> int:
        if len(self.smallest) < _SKETCH:
            return len(self.smallest)
        return int((_SKETCH - 1) * 2.0**64 / self.smallest[-1])


@dataclass(frozen=True, eq=False)
class ClusterSums:
    """Each cluster's sum of scores, dense or sparse. A cluster may recur in several pieces."""

    keys: tuple[Keys, ...]
    sums: tuple[Any, ...]

    @staticmethod
    def of(keys: Keys, scores: Any) -> ClusterSums:
        distinct, codes = _coded(keys)
        if isinstance(scores, np.ndarray):
            return ClusterSums((distinct,), (sums_by_group(codes, len(distinct), scores),))
        return ClusterSums((distinct,), (indicators(codes, len(distinct)).tocsr() @ scores,))

    def merge(self, other: ClusterSums) -> ClusterSums:
        both = ClusterSums(self.keys + other.keys, self.sums + other.sums)
        # Regrouping only once the pieces have doubled keeps the whole cost linear.
        return both.regrouped() if sum(map(len, both.keys)) > 2 * len(both.keys[0]) else both

    def regrouped(self) -> ClusterSums:
        """In one piece, with each cluster once."""
        if len(self.keys) == 1:
            return self
        return ClusterSums.of(np.concatenate(self.keys), stacked(self.sums))


@dataclass(frozen=True, eq=False)
class Stack:
    """Clusters of about one shape, padded with zeros so that each step serves them all."""

    keys: Keys
    rows: Floats  # (clusters, rows, columns)
    places: Integers | None  # (clusters, columns): of sparse rows, the columns that each fills
    width: int

    def shortened(self) -> Stack:
        """With the same cross-products, in no more rows than columns."""
        if self.rows.shape[1] <= self.rows.shape[2]:
            return self
        return replace(self, rows=np.asarray(np.linalg.qr(self.rows, mode="r")))

    def spread(self, rows: Floats, owners: Integers | Flags | slice = slice(None)) -> Any:
        """As whole rows. Each is over the leading columns of the cluster that owns it."""
        if self.places is None:
            return rows
        count, columns = rows.shape
        starts, places = np.arange(count + 1) * columns, self.places[owners, :columns].ravel()
        width = self.width - self.places.shape[1] + columns
        return scipy.sparse.csr_array((rows.ravel(), places, starts), (count, width))


@dataclass(frozen=True, eq=False)
class ClusterRows:
    """Rows, dense or sparse, that have each cluster's cross-products. A long cluster is shortened.

    The last `dense` columns are filled in every row.
    """

    keys: tuple[Keys, ...]
    rows: tuple[Any, ...]
    dense: int

    def merge(self, other: ClusterRows) -> ClusterRows:
        both = ClusterRows(self.keys + other.keys, self.rows + other.rows, self.dense)
        cells = [rows.size for rows in both.rows]
        return both._shortened() if sum(cells) > 2 * cells[0] + _CELLS_A_STACK else both

    def _shortened(self) -> ClusterRows:
        keys, rows = np.concatenate(self.keys), stacked(self.rows)
        runs = _Runs.of(keys, rows, self.dense)
        long = runs.counts * rows.size > 2 * runs.widths**2 * len(keys)
        others = runs.order[np.repeat(~long, runs.counts)]
        kept, pieces = [keys[others]], [rows[others]]
        for stack in map(Stack.shortened, runs.stacks(long)):
            count, height, width = stack.rows.shape
            owners = np.repeat(np.arange(count), height)
            kept.append(stack.keys[owners])
            pieces.append(stack.spread(stack.rows.reshape(-1, width), owners))
        return ClusterRows((np.concatenate(kept),), (stacked(pieces),), self.dense)

    def stacks(self) -> Iterator[Stack]:
        runs = _Runs.of(np.concatenate(self.keys), stacked(self.rows), self.dense)
        return map(Stack.shortened, runs.stacks(runs.counts > 0))


@dataclass(frozen=True, eq=False)
class ClusterProducts:
    """As `ClusterRows`, for a few long clusters of dense rows. These merge by a mere sum."""

    keys: Keys
    products: Floats  # (clusters, columns, columns)

    @staticmethod
    def of(keys: Keys, rows: Floats) -> ClusterProducts:
        runs = _Runs.of(keys, rows, 0)
        products = np.empty((len(runs.keys), rows.shape[1], rows.shape[1]))
        for stack in runs.stacks(runs.counts > 0, _CELLS_IN_CACHE):
            products[np.searchsorted(runs.keys, stack.keys)] = stack.rows.mT @ stack.rows
        return ClusterProducts(runs.keys, products)

    def merge(self, other: ClusterProducts) -> ClusterProducts:
        if np.array_equal(self.keys, other.keys):
            return ClusterProducts(self.keys, self.products + other.products)
        keys = np.union1d(self.keys, other.keys)
        products = np.zeros((len(keys), *self.products.shape[1:]))
        for part in (self, other):
            products[np.searchsorted(keys, part.keys)] += part.products
        return ClusterProducts(keys, products)

    def stacks(self) -> Iterator[Stack]:
        lengths = np.sqrt(np.einsum("gii->gi", self.products)).clip(1e-150)[:, None, :]
        sizes, turns = np.linalg.eigh(self.products / lengths / lengths.mT)
        roots = np.sqrt(sizes.clip(0))[:, :, None] * turns.mT * lengths
        yield Stack(self.keys, roots, None, roots.shape[2])


@dataclass(frozen=True, eq=False)
class _Runs:
    """In `order`, each cluster's rows are one run."""

    keys: Keys
    rows: Any
    dense: int
    order: Integers
    starts: Integers
    counts: Integers
    filled: Any  # (clusters, the other columns), sparse; None for dense rows

    @staticmethod
    def of(keys: Keys, rows: Any, dense: int) -> _Runs:
        (distinct, codes), filled = _coded(keys), None
        # Short integers are sorted by counting.
        order = np.argsort(codes.astype(np.min_scalar_type(len(distinct))), kind="stable")
        bounds = np.append(0, np.cumsum(np.bincount(codes)))
        starts = bounds[:-1]
        if not isinstance(rows, np.ndarray):
            shape = len(starts), len(keys)
            belongs = scipy.sparse.csr_array((np.ones(len(keys)), order, bounds), shape)
            filled = (belongs @ abs(rows[:, :-dense])).sorted_indices()
        return _Runs(distinct, rows, dense, order, starts, np.diff(bounds), filled)

    @property
    def widths(self) -> Integers:
        if self.filled is None:
            return np.full(len(self.keys), self.rows.shape[1])
        return np.asarray(np.diff(self.filled.indptr) + self.dense, dtype=np.intp)

    def stacks(self, chosen: Flags, cells: int = _CELLS_A_STACK) -> Iterator[Stack]:
        # Sizes within a factor of √2 are padded to the largest.
        sizes = np.ceil(2 * np.log2([self.counts, widths := self.widths]))
        shapes = np.where(chosen, 1000 * sizes[0] + sizes[1], -1)
        for shape in np.unique(shapes[chosen]):
            alike = np.flatnonzero(shapes == shape)
            height, width = self.counts[alike].max(), widths[alike].max()
            step = max(1, cells // (height * width))
            for start in range(0, len(alike), step):
                yield self._stack(alike[start : start + step], height, width)

    def _stack(self, clusters: Integers, height: int, width: int) -> Stack:
        there, whole = np.arange(height) < self.counts[clusters, None], self.rows.shape[1]
        at = self.order.take(self.starts[clusters, None] + np.arange(height), mode="clip")
        if self.filled is None:
            block = self.rows.take(at, axis=0)
            block[~there] = 0.0
            return Stack(self.keys[clusters], block, None, whole)
        rows, block = self.rows[at[there]], np.zeros((len(clusters), height, width))
        filled, places = self.filled[clusters], np.zeros((len(clusters), width), dtype=np.intp)
        places[np.arange(width) < np.diff(filled.indptr)[:, None]] = filled.indices
        places[:, -self.dense :] = np.arange(whole - self.dense, whole)
        owners, heights = np.nonzero(there)
        for column in range(width):
            block[owners, heights, column] = rows[np.arange(len(owners)), places[owners, column]]
        padding = np.arange(width - self.dense) >= np.diff(filled.indptr)[:, None]
        block[:, :, : -self.dense] *= ~padding[:, None, :]
        return Stack(self.keys[clusters], block, places, whole)
