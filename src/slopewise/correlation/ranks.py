"""Spearman's correlation. Each pair is ranked over its own complete rows, and ties share a rank."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate, combinations_with_replacement, pairwise

import numpy as np
from numpy.typing import NDArray

from slopewise.correlation.moments import unit_bounded
from slopewise.numeric.double_double import Flags, Floats

MOST_ROWS_TO_PERMUTE = 9


@dataclass(frozen=True, eq=False)
class Standings:
    """Columns sorted once, after which any subset of the rows is ranked by counting."""

    places: NDArray[np.int32]  # (columns, rows): among the distinct values of all the columns
    size: int

    @staticmethod
    def of(values: Floats) -> Standings:
        places, size = np.empty(values.shape, np.int32), 0
        for column, place in zip(values, places, strict=True):
            order = np.argsort(column)
            ascending = column[order]
            place[order] = size + np.cumsum(np.append(False, ascending[1:] != ascending[:-1]))
            size = int(place[order[-1]]) + 1
        return Standings(places, size)

    def centred_ranks(self, keep: Flags) -> Floats:
        """(columns, kept rows). Whole or half numbers, so their products sum almost exactly."""
        places = self.places.compress(keep, axis=1).astype(np.intp)
        columns, rows = places.shape
        counts = np.bincount(places.ravel(), minlength=self.size)
        ranks: Floats = (counts.cumsum() - counts * 0.5).take(places)
        ranks -= np.arange(0.5, columns)[:, None] * rows
        return ranks


def spearman(values: Floats) -> tuple[Floats, Floats]:
    """The correlations of (columns, rows), and the number of rows behind each."""
    width = len(values)
    rho, rows = np.full((width, width), np.nan), np.zeros((width, width))
    present = ~np.isnan(values)
    # Columns with the same gaps are ranked together, so a complete table is ranked once.
    alike: dict[bytes, list[int]] = {}
    for column in np.flatnonzero(present.any(axis=1)).tolist():
        alike.setdefault(np.packbits(present[column]).tobytes(), []).append(column)
    order = [column for group in alike.values() for column in group]
    starts = pairwise(accumulate(map(len, alike.values()), initial=0))
    groups = [(slice(*ends), Standings.of(values[order[slice(*ends)]])) for ends in starts]
    products, squares, counts = np.zeros((3, len(order), len(order)))
    for (these, first), (those, second) in combinations_with_replacement(groups, 2):
        keep = present[order[these.start]] & present[order[those.start]]
        left = first.centred_ranks(keep)
        right = left if first is second else second.centred_ranks(keep)
        products[these, those] = left @ right.T
        products[those, these] = products[these, those].T
        squares[these, those] = np.vecdot(left, left)[:, None]
        squares[those, these] = np.vecdot(right, right)[:, None]
        counts[these, those] = counts[those, these] = left.shape[1]
    lengths, places = np.sqrt(squares * squares.T), np.ix_(order, order)
    rho[places], rows[places] = products / np.where(lengths > 0, lengths, np.nan), counts
    return unit_bounded(rho), rows


def exact_p_value(pair: Floats) -> float:
    """Two-sided, over every order of the rows. They must be few, or agree perfectly in rank."""
    x, y = (2 * Standings.of(pair).centred_ranks(~np.isnan(pair[0] + pair[1]))).astype(np.intp)
    if len(x) <= MOST_ROWS_TO_PERMUTE:
        return float(_tails(*sorted([tuple(sorted(x)), tuple(sorted(y))]))[abs(x @ y)])
    # Only swaps within ties keep the agreement. Reversed, it is as good if the ties mirror.
    ties = np.unique(x, return_counts=True)[1]
    orders = sum(map(math.lgamma, ties + 1.0)) - math.lgamma(len(x) + 1)
    return math.exp(orders) * (2 if (ties == ties[::-1]).all() else 1)


@lru_cache(maxsize=4096)
def _tails(x: tuple[int, ...], y: tuple[int, ...]) -> Floats:
    """For each size of the ranks' sum of products, the share of orders that reach it."""
    counts = np.bincount(np.abs(_orders(y) @ np.array(x, np.float32)).astype(np.intp))
    shares: Floats = counts[::-1].cumsum()[::-1] / counts.sum()
    return shares


@lru_cache(maxsize=1)
def _orders(ranks: tuple[int, ...]) -> NDArray[np.float32]:
    return np.array(ranks, np.float32)[_permutations(len(ranks))]


@cache
def _permutations(size: int) -> NDArray[np.int8]:
    if not size:
        return np.zeros((1, 0), np.int8)
    return np.vstack([np.insert(_permutations(size - 1), at, size - 1, 1) for at in range(size)])
