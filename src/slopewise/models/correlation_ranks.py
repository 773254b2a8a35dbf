"""Spearman's correlation. Each pair is ranked over its own complete rows, and ties share a rank."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations_with_replacement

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
        ranks: Floats = (np.cumsum(counts) - counts / 2).take(places)
        ranks -= (np.arange(columns)[:, None] + 0.5) * rows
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
    groups = [(at, Standings.of(values[at])) for at in alike.values()]
    for (these, first), (those, second) in combinations_with_replacement(groups, 2):
        keep = present[these[0]] & present[those[0]]
        left = first.centred_ranks(keep)
        right = left if first is second else second.centred_ranks(keep)
        lengths = np.sqrt(np.outer(*(np.einsum("kn,kn->k", r, r) for r in (left, right))))
        block, mirror = np.ix_(these, those), np.ix_(those, these)
        rho[block] = left @ right.T / np.where(lengths > 0, lengths, np.nan)
        rho[mirror] = rho[block].T
        rows[block] = rows[mirror] = left.shape[1]
    return unit_bounded(rho), rows
