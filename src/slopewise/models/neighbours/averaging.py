"""k nearest neighbours on arrays: standardising, sharing ties, and leave-one-out for every k."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slopewise.engine.progress import tracked
from slopewise.inference.classification import likeliest
from slopewise.models.neighbours.search import MISMATCH, RELATIVE_TIE, Found, Points, Search, pieces
from slopewise.numeric.double_double import Floats, Integers

ROUNDING = 2.0**-50  # of a value as it was read, and of its standardising
MOST_TRIED_SITES = 100_000
MOST_TRIED_PAIRS = 10**9  # where each query may have to look at every site
_FEWEST_TRIED_SITES = 2_000
_FARTHEST = 1e15  # in standard deviations


@dataclass(frozen=True, eq=False)
class Scaling:
    centres: Floats
    spreads: Floats  # sample standard deviations; infinite for a constant, which then adds nothing
    roundings: Floats  # relative to a value; zero for whole numbers, which are exact

    @staticmethod
    def of(numbers: Floats, roundings: Floats | float) -> Scaling:
        rows, width = numbers.shape
        centres, spreads, whole = np.zeros(width), np.zeros(width), np.zeros(width, dtype=bool)
        for axis in range(width):
            # Sorted, so that not even the rounding depends on the order of the rows.
            column = np.sort(numbers[:, axis])
            centres[axis], whole[axis] = column[rows // 2], (column == np.rint(column)).all()
            if span := column[-1] - column[0]:
                spreads[axis] = span * np.std((column - centres[axis]) / span, ddof=1)
        roundings = np.where(whole, 0.0, roundings)
        varies = spreads > roundings * np.abs(centres)
        return Scaling(centres, np.where(varies, spreads, np.inf), roundings)

    def __call__(self, numbers: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = (numbers - self.centres) / self.spreads
        return np.clip(np.nan_to_num(scaled), -_FARTHEST, _FARTHEST)

    def doubt(self, scaled: Floats) -> Floats:
        """How far apart rounding alone can put two equal distances from each point."""
        scaled = scaled[:, : len(self.centres)]
        read: Floats = np.abs(scaled + self.centres / self.spreads) @ self.roundings
        read += ROUNDING * np.abs(scaled).sum(axis=1)
        return read


@dataclass(frozen=True, eq=False)
class Trial:
    """Mean losses at each k: squared errors, or the share of rows put in the wrong class."""

    ks: Integers
    rows: int  # that were predicted
    training: Floats
    left_out: Floats  # NaN where k is the number of rows
    squares: Floats  # the left-out squared error; for classes, that of the probabilities

    @property
    def best(self) -> int:
        """The smallest k of those that did best. For classes, probabilities settle a draw."""
        errors, squares = (np.nan_to_num(v, nan=np.inf) for v in (self.left_out, self.squares))
        squares = np.where(errors <= errors.min() * (1 + 1e-10), squares, np.inf)
        return int(self.ks[np.argmax(squares <= squares.min() * (1 + 1e-10))])


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Estimates are (outputs, rows, ks): one output for a number, or one for each class."""

    points: Points  # as they stand in the table
    levels: tuple[int, ...]  # of each factor
    response: Floats  # numbers, or the codes of classes
    classes: int = 0
    weights: Floats | None = None
    by_distance: bool = False
    roundings: Floats | float = ROUNDING

    def __len__(self) -> int:
        return len(self.response)

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling.of(self.points.numbers, self.roundings)

    @cached_property
    def _row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights / self.weights.max()

    @cached_property
    def _paired(self) -> list[int]:
        """The factors of two levels that can be a coordinate, which is quicker to search."""
        if not self.points.numbers.shape[1] and len(self.levels) <= 6:
            return []
        return [factor for factor, levels in enumerate(self.levels) if levels == 2]

    def _scaled(self, points: Points) -> Points:
        pairs = points.codes[:, self._paired]
        numbers = np.hstack([self.scaling(points.numbers), pairs * math.sqrt(MISMATCH)])
        return Points(numbers, np.delete(points.codes, self._paired, axis=1))

    @cached_property
    def _indexed(self) -> tuple[Search, Integers]:
        """The sites, with their counts, weights and weighted outputs; and each row's site."""
        sites, places = self._scaled(self.points).distinct()
        size, weights = len(sites) + 1, self._row_weights
        if self.classes:
            cells = self.response.astype(np.intp) * size + places
            sums = np.bincount(cells, weights, self.classes * size).reshape(-1, size)
        else:
            sums = np.bincount(places, weights * self.response, size)
        totals = np.vstack(
            [np.bincount(places, None, size), np.bincount(places, weights, size), sums]
        )
        levels = tuple(np.delete(self.levels, self._paired).tolist())
        return Search(sites, levels, totals), places

    def estimates(self, points: Points, ks: Sequence[int]) -> Floats:
        """`ks` ascend. A level that no training row has differs from all of theirs."""
        if not len(points):
            return np.zeros((max(self.classes, 1), 0, len(ks)))
        queries, places = self._scaled(points).distinct()
        doubt = self.scaling.doubt(queries.numbers)
        found_for = np.empty((max(self.classes, 1), len(queries), len(ks)))
        for found in self._indexed[0].nearest(queries, ks[-1], doubt):
            sums = _Ranks(found, doubt[found.queries], self.by_distance).sums(ks)[0]
            found_for[:, found.queries] = sums[1:] / sums[0]
        return found_for[:, places]

    def own_estimates(
        self, ks: Sequence[int], most_sites: int | None = MOST_TRIED_SITES
    ) -> Iterator[tuple[Integers, Floats, Floats]]:
        """Some rows at a time, with their estimates from all rows and from all the others.

        One search serves both, and every k. Past `most_sites`, a seeded sample of the sites is
        predicted, still from all rows. Sites are sorted, so row order does not affect the sample.
        """
        search, places = self._indexed
        counts = search.totals[0].astype(np.intp)
        by_site, firsts = np.argsort(places), np.cumsum(counts) - counts
        for sites, ranks in self._around(self._tried(most_sites), min(ks[-1] + 1, len(self))):
            whole, (rest, own) = ranks.sums(ks)[0], ranks.sums(ks, leaving_one=True)
            query = np.repeat(np.arange(len(sites)), counts[sites])
            starts = firsts[sites] - (np.cumsum(counts[sites]) - counts[sites])
            for run in pieces(np.arange(len(query)), len(ks) * len(rest)):
                at = query[run]
                rows = by_site[starts[at] + run]
                sums, weights = rest[:, at], self._row_weights[rows, None]
                if len(query) > len(sites):
                    sums[0] -= own[at] * weights
                    sums[1:] -= own[at] * weights * self.outputs(rows)
                with np.errstate(all="ignore"):
                    left_out = np.where(np.less(ks, len(self)), sums[1:] / sums[0], np.nan)
                yield rows, (whole[1:] / whole[0])[:, at], left_out

    def _around(self, sites: Integers, rows: int) -> Iterator[tuple[Integers, _Ranks]]:
        search = self._indexed[0]
        parts = np.array_split(sites, max(1, len(sites) // (1 << (16 if search.is_quick else 10))))
        for part in tracked(parts, len(parts), "Finding neighbours"):
            queries = search.sites[part]
            doubt = self.scaling.doubt(queries.numbers)
            for found in search.nearest(queries, rows, doubt):
                yield part[found.queries], _Ranks(found, doubt[found.queries], self.by_distance)

    def _tried(self, most_sites: int | None) -> Integers:
        search = self._indexed[0]
        sites = len(search.sites)
        if most_sites is not None and not search.is_quick:
            most_sites = min(most_sites, max(_FEWEST_TRIED_SITES, MOST_TRIED_PAIRS // sites))
        if most_sites is None or sites <= most_sites:
            return np.arange(sites)
        return np.sort(np.random.default_rng(0).choice(sites, most_sites, replace=False))

    def outputs(self, rows: Integers) -> Floats:
        """(outputs, rows, 1): what the estimates of these rows aim at."""
        response = self.response[None, rows, None]
        if not self.classes:
            return response
        return np.where(response == np.arange(self.classes)[:, None, None], 1.0, 0.0)

    def trial(self, ks: Sequence[int], most_sites: int = MOST_TRIED_SITES) -> Trial:
        sums, weight, count = np.zeros((3, len(ks))), 0.0, 0
        for rows, *estimates in self.own_estimates(ks, most_sites):
            aims, weights = self.outputs(rows), self._row_weights[rows]
            losses = [((estimate - aims) ** 2).sum(axis=0) for estimate in estimates]
            squares = losses[1]
            if self.classes:
                losses = [
                    likeliest(estimate) != self.response[rows, None] for estimate in estimates
                ]
            sums += [weights @ loss for loss in (*losses, squares)]
            weight, count = weight + weights.sum(), count + len(rows)
        sums[1, np.isnan(sums[2])] = np.nan
        return Trial(np.array(ks), count, *(sums / weight))


class _Ranks:
    """Neighbours in order of distance, in groups that are tied."""

    def __init__(self, found: Found, doubt: Floats, by_distance: bool) -> None:
        self.found, self.by_distance = found, by_distance
        distances = found.distances
        self.touching = distances <= doubt[:, None]
        with np.errstate(invalid="ignore"):
            tied = distances[:, 1:] * (1 - RELATIVE_TIE) - distances[:, :-1] <= doubt[:, None]
        tied &= np.isfinite(distances[:, 1:])
        # Each place's group runs from `first` up to, but not including, `after`.
        count, width = distances.shape
        self.first = np.tile(np.arange(width), (count, 1))
        self.after = self.first + 1
        if tied.any():
            self.first[:, 1:][tied], self.after[:, :-1][tied] = 0, width
            self.first = np.maximum.accumulate(self.first, axis=1)
            self.after = np.minimum.accumulate(self.after[:, ::-1], axis=1)[:, ::-1].copy()

    def sums(self, ks: Sequence[int], leaving_one: bool = False) -> tuple[Floats, Floats]:
        """The weight and weighted outputs of the k nearest rows, (1 + outputs, queries, ks).

        The tied group at the last place shares what is left of k. When leaving one out, the query
        is a site, and the second array says how much of each of its rows the sums still hold.
        """
        totals = self.found.totals
        columns, count, width = totals.shape
        running = np.zeros((columns, count, width + 1))
        running[:, :, 1:] = totals
        counts = running[0, :, 1:]
        counts[:, 0] -= leaving_one
        factors = np.ones((count, 1))
        if self.by_distance:
            # Rows at the query itself take all the weight, as 1/distance does in the limit.
            hit = (self.touching & (counts > 0)).any(axis=1, keepdims=True)
            factors = np.where(hit, self.touching, 1 / np.maximum(self.found.distances, 1e-150))
            running[1:, :, 1:] *= factors
        own = factors[:, :1] * (counts[:, :1] > 0)
        running[1:, :, 1] *= counts[:, 0] > 0
        np.cumsum(running, axis=2, out=running)
        wanted = np.minimum(ks, running[0, :, -1:])
        # One sorted search serves all the queries, once each is lifted above the one before.
        query = np.arange(count)[:, None]
        lift = query * (running[0, :, -1].max() + 1)
        last = np.searchsorted((running[0, :, 1:] + lift).ravel(), np.maximum(wanted, 0.5) + lift)
        first, after = (ends.take(last, mode="clip") for ends in (self.first, self.after))
        flat = running.reshape(columns, -1)
        below, above = (flat.take(ends + query * (width + 1), axis=1) for ends in (first, after))
        share = (wanted - below[0]) / np.maximum(above[0] - below[0], 1)
        return (1 - share) * below[1:] + share * above[1:], own * np.where(first, 1.0, share)
