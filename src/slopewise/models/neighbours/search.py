"""Finds the nearest sites of each query, through to the end of any tie at the last place.

A site is a distinct training point, so repeated rows cost nothing. The squared distance is that of
the coordinates, plus 2 for each factor whose level differs. No dummy columns are ever built.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import scipy

from slopewise.cores import cores
from slopewise.numeric.double_double import Floats, Integers

MISMATCH = 2.0  # the mean squared difference of two standardised values
CELLS = 1 << 19  # in any one working array
RELATIVE_TIE = 1e-12

_FEWEST_PAIRS_FOR_TREES = 1 << 20
# A tree's work for each neighbour, in sites scanned through BLAS. Each coordinate doubles it.
_TREE_COST = 6
_MOST_TREES_A_ROUND = 6
_MOST_TALLIED_FACTORS = 6
_APART = 1e100  # keeps the rows of different levels apart in one tree


@dataclass(frozen=True, eq=False)
class Points:
    numbers: Floats  # (rows, numeric predictors)
    codes: Integers  # (rows, factors)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Integers | slice) -> Points:
        return Points(self.numbers[rows], self.codes[rows])

    def distinct(self) -> tuple[Points, Integers]:
        """The distinct points in sorted order, and each row's place among them."""
        columns = [*self.numbers.T, *self.codes.T]
        order = np.argsort(columns[0])
        new = np.ones(len(self), dtype=bool)
        if not np.diff(columns[0][order]).all():
            order = np.lexsort(columns[::-1])
            new[1:] = False
            for column in columns:
                new[1:] |= np.diff(column[order]) != 0
        places = np.empty(len(self), dtype=np.intp)
        places[order] = np.cumsum(new) - 1
        return self[order[new]], places


@dataclass(frozen=True, eq=False)
class Found:
    """Neighbours of some queries, nearest first. Unused places are infinitely far, and hold 0."""

    queries: Integers
    distances: Floats  # (queries, places)
    totals: Floats  # (columns of the sites' totals, queries, places)


@dataclass(frozen=True, eq=False)
class Search:
    sites: Points
    levels: tuple[int, ...]  # of each factor
    totals: Floats  # (columns, sites + 1): the first counts rows, and the last site is empty
    trees: dict[tuple[int, ...], Any] = field(default_factory=dict)

    @property
    def is_quick(self) -> bool:
        """Whether a query costs about the same however many sites there are."""
        return self._can_tally or (self.sites.numbers.shape[1] <= 4 and not self.levels)

    @property
    def _can_tally(self) -> bool:
        return not self.sites.numbers.size and len(self.levels) <= _MOST_TALLIED_FACTORS

    def nearest(self, queries: Points, rows: int, rounding: Floats) -> Iterator[Found]:
        """At least `rows` rows for each query. Distances within its `rounding` are tied."""
        if self._can_tally:
            yield from self._tallied(queries, rows)
            return
        waiting, width = np.arange(len(queries)), rows + 1
        while self._trees_repay(len(waiting), width):
            unfinished = []
            for part in pieces(waiting, width * len(self.totals)):
                found, whole = self._from_trees(queries[part], rows, rounding[part], width)
                if whole.all():
                    yield Found(part, found[0], self.totals.take(found[1], axis=1))
                elif whole.any():
                    totals = self.totals.take(found[1][whole], axis=1)
                    yield Found(part[whole], found[0][whole], totals)
                unfinished.append(part[~whole])
            waiting, width = np.concatenate(unfinished), 4 * width
            if math.comb(len(self.levels), len(self.levels) // 2) > _MOST_TREES_A_ROUND:
                break
        yield from self._scanned(queries, waiting, rows, rounding)

    def _trees_repay(self, queries: int, width: int) -> bool:
        return (
            queries * len(self.sites) >= _FEWEST_PAIRS_FOR_TREES
            and queries >= 16
            and _TREE_COST * width * 2 ** max(self.sites.numbers.shape[1], 2) <= len(self.sites)
            and math.prod(self.levels) < 2**62
        )

    def _from_trees(
        self, queries: Points, rows: int, rounding: Floats, width: int
    ) -> tuple[tuple[Floats, Integers], Any]:
        """The nearest `width` sites, and whether they reach past the tie at the last place.

        Sites that share every level are searched first, then those that differ in one factor, and
        so on, for as long as such a site could still be near enough.
        """
        factors = range(len(self.levels))
        distances, sites = self._alike_in(tuple(factors), queries, width)
        edge = self._edge(distances, sites, rows, rounding)
        for differing in range(1, len(factors) + 1):
            open_ = np.flatnonzero(edge >= math.sqrt(MISMATCH * differing))
            if not len(open_):
                break
            if math.comb(len(factors), differing) > _MOST_TREES_A_ROUND:
                edge[open_] = np.inf
                break
            more = [(distances[open_], sites[open_])]
            for shared in combinations(factors, len(factors) - differing):
                more.append(self._alike_in(shared, queries[open_], width))
            far, at = (np.hstack(side) for side in zip(*more, strict=True))
            distances[open_], sites[open_] = _sorted(far, at, width)
            edge[open_] = self._edge(distances[open_], sites[open_], rows, rounding[open_])
        return (distances, sites), distances[:, -1] > edge

    def _edge(self, distances: Floats, sites: Integers, rows: int, rounding: Floats) -> Floats:
        """The farthest that a row tied for the last place could be."""
        enough = np.cumsum(self.totals[0].take(sites), axis=1) >= rows
        last = distances[np.arange(len(sites)), enough.argmax(axis=1)]
        return np.where(enough[:, -1], last * (1 + RELATIVE_TIE) + rounding, np.inf)

    def _alike_in(
        self, shared: tuple[int, ...], queries: Points, width: int
    ) -> tuple[Floats, Integers]:
        """The nearest sites that share these factors' levels with the query, and no others."""
        if shared not in self.trees:
            cells = np.unique(self._cells(self.sites, shared))
            placed = self._placed(self.sites, shared, cells)
            tree = scipy.spatial.KDTree(placed, leafsize=24, balanced_tree=False)
            self.trees[shared] = tree, cells
        tree, cells = self.trees[shared]
        placed, jobs = self._placed(queries, shared, cells), cores() if len(queries) > 1000 else 1
        distances, sites = tree.query(placed, width, distance_upper_bound=_APART / 2, workers=jobs)
        if others := [factor for factor in range(len(self.levels)) if factor not in shared]:
            distances = np.sqrt(distances**2 + MISMATCH * len(others))
            for factor in others:  # a site that shares more was found in an earlier round
                codes = self.sites.codes[:, factor].take(sites, mode="clip")
                again = codes == queries.codes[:, factor, None]
                distances[again], sites[again] = np.inf, len(self.sites)
        return distances, sites

    def _cells(self, points: Points, shared: tuple[int, ...]) -> Integers:
        """One number for each combination of these factors' levels."""
        cells = np.zeros(len(points), dtype=np.int64)
        for factor in shared:
            cells = cells * self.levels[factor] + points.codes[:, factor]
        return cells

    def _placed(self, points: Points, shared: tuple[int, ...], known: Integers) -> Floats:
        if not shared and points.numbers.size:
            return points.numbers
        places = _places_in(known, self._cells(points, shared))
        return np.column_stack([points.numbers, places * _APART])

    def _tallied(self, queries: Points, rows: int) -> Iterator[Found]:
        """With factors alone, totals at each distance follow by inclusion and exclusion."""
        count = len(self.levels)
        for part in pieces(np.arange(len(queries)), (count + 1) * len(self.totals) // 8):
            asked, totals = queries[part], np.zeros((len(self.totals), len(part), count + 1))
            for size in range(count + 1):
                agreeing = np.zeros(totals.shape[:2])
                for shared in combinations(range(count), size):
                    known, cells = np.unique(self._cells(self.sites, shared), return_inverse=True)
                    places = _places_in(known, self._cells(asked, shared))
                    for total, column in zip(agreeing, self.totals, strict=True):
                        total += np.bincount(cells, column[:-1], len(known) + 1)[places]
                for exactly in range(size + 1):
                    times = (-1) ** (size - exactly) * math.comb(size, exactly)
                    totals[:, :, count - exactly] += times * agreeing
            totals *= totals[0] > 0
            distances = np.sqrt(MISMATCH * np.arange(count + 1))
            for run in pieces(np.arange(len(part)), (rows + count) * len(self.totals)):
                yield Found(part[run], np.tile(distances, (len(run), 1)), totals[:, run])

    def _scanned(
        self, queries: Points, waiting: Integers, rows: int, rounding: Floats
    ) -> Iterator[Found]:
        """Against every site: in single precision, and then exactly for those that may count."""
        if not len(waiting):
            return
        numbers, codes = self.sites.numbers, np.ascontiguousarray(self.sites.codes.T, np.int16)
        expanded = np.vstack([-2 * numbers.T, np.einsum("nk,nk->n", numbers, numbers)]) / MISMATCH
        expanded, last = expanded.astype(np.float32), min(rows, len(numbers)) - 1
        stride = max(1, int(math.sqrt(len(numbers) / (last + 1)) / 3))
        for part in pieces(waiting, len(numbers) // 4):
            asked = queries[part]
            # Squared distances less the query's own square, in units of one mismatch.
            rough = (
                np.column_stack([asked.numbers, np.ones(len(part))]).astype(np.float32) @ expanded
            )
            if self.levels:
                differing = np.zeros(rough.shape, np.uint8 if len(codes) < 256 else np.uint16)
                for theirs, ours in zip(codes, asked.codes.T.astype(np.int16), strict=True):
                    differing += (theirs != ours[:, None]).view(np.uint8)
                rough += differing
            within = partial(_bound, last, asked.numbers, rounding[part])
            # The last place among some of the sites is a cheap bound on the last place among all.
            pairs = np.flatnonzero(rough <= within(rough[:, ::stride])[:, None].astype(np.float32))
            query, near = pairs // len(numbers), rough.take(pairs)
            pairs = pairs[near <= within(_padded(query, near, np.inf))[query]]
            yield from self._gathered(part, asked, *np.divmod(pairs, len(numbers)))

    def _gathered(
        self, part: Integers, asked: Points, query: Integers, site: Integers
    ) -> Iterator[Found]:
        """Exact distances of these pairs, which are in order of query."""
        squares = np.zeros(len(query))
        for run in pieces(np.arange(len(query)), asked.numbers.shape[1] + len(self.levels)):
            ours, theirs = asked[query[run]], self.sites[site[run]]
            steps = ours.numbers - theirs.numbers
            squares[run] = np.einsum("nk,nk->n", steps, steps)
            squares[run] += MISMATCH * (ours.codes != theirs.codes).sum(axis=1)
        distances = _padded(query, np.sqrt(squares), np.inf)
        sites, width = _padded(query, site, len(self.sites)), distances.shape[1]
        for run in pieces(np.arange(len(part)), width * len(self.totals)):
            far, at = _sorted(distances[run], sites[run], width)
            yield Found(part[run], far, self.totals.take(at, axis=1))


def _bound(last: int, queries: Floats, rounding: Floats, rough: Floats) -> Floats:
    """The rough figure at the last place, and room for its cancellation and for ties."""
    bound: Floats = np.partition(rough, last, axis=1)[:, last].astype(np.float64)
    own = np.einsum("nk,nk->n", queries, queries)
    reach = np.sqrt(np.maximum(MISMATCH * bound + own, 0.0)) + rounding
    cancellation = 8 * 2.0**-24 * (queries.shape[1] + 5)
    bound += cancellation * (own + reach**2) + 4 * reach * rounding + 1e-30
    return bound


def _padded(query: Integers, values: Any, filler: float) -> Any:
    """A row of values for each query."""
    counts = np.bincount(query)
    table = np.full((len(counts), counts.max()), filler)
    table[np.arange(counts.max()) < counts[:, None]] = values
    return table


def pieces(items: Integers, cells_each: int) -> Iterator[Integers]:
    step = max(1, CELLS // max(cells_each, 1))
    return (items[start : start + step] for start in range(0, len(items), step))


def _sorted(distances: Floats, sites: Integers, width: int) -> tuple[Floats, Integers]:
    order = np.argsort(distances, axis=1)[:, :width]
    return np.take_along_axis(distances, order, 1), np.take_along_axis(sites, order, 1)


def _places_in(known: Integers, wanted: Integers) -> Integers:
    """Each one's place in the sorted `known`, or -1."""
    places = np.searchsorted(known, wanted)
    return np.where(known.take(places, mode="clip") == wanted, places, -1)
