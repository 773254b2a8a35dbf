"""Spearman's correlation. Each pair is ranked over its own complete rows, and ties share a rank."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import accumulate, combinations_with_replacement, pairwise

import numpy as np
from numpy.typing import NDArray

from slopewise.numeric.double_double import Flags, Floats
from slopewise.summaries.pair_moments import unit_bounded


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
