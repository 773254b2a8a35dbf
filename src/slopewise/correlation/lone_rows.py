"""Finds the pairs whose r hangs on a single row. Every row is considered, at any size."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from slopewise.correlation.figures import Cells, Correlations, NumericTable
from slopewise.correlation.moments import PairMoments
from slopewise.engine.summaries.base import Several
from slopewise.numeric.double_double import Flags, Floats, Integers

LEAST_CHANGE = 0.1  # in r
LEAST_RISE = 0.3  # asked of a row that strengthens r, as the top of any skewed column does a little
LEAST_Z_CHANGE = 0.2  # in Fisher's z, which asks more of a change near zero
# To move r by 0.1, a row must hold more than this share of one column's sum of squares.
_LEAST_SHARE = 0.045
# When less than this is left of a sum of squares, subtracting the row has lost its digits.
_LEAST_LEFT = 1e-5
_MOST_SUMMED_AGAIN = 16  # rows


@dataclass(frozen=True, eq=False)
class LoneRows:
    """For each pair, the outlying row that moves r most, if one moves it enough."""

    change: Floats  # 0 for none; infinite for a row that holds nearly all of a column's spread
    row: Integers
    without: Floats  # r of the other rows; NaN if those are constant, or were not summed again

    @staticmethod
    def none(width: int) -> LoneRows:
        shape = (width, width)
        return LoneRows(np.zeros(shape), np.zeros(shape, np.intp), np.full(shape, np.nan))

    def merge(self, other: LoneRows) -> LoneRows:
        wins = other.change > self.change
        pairs = zip(vars(other).values(), vars(self).values(), strict=True)
        return LoneRows(*(np.where(wins, theirs, mine) for theirs, mine in pairs))


def lone_rows(table: NumericTable, found: Correlations, alpha: float) -> LoneRows:
    moments = found.moments
    reach = np.abs(found.ranges.T[:, :, None] - moments.means.high).max(axis=0)
    suspects = (reach >= _far(moments)) & (moments.rows > 3) & np.isfinite(found.r)
    np.fill_diagonal(suspects, False)
    # In a large, sound table no value is far enough out, and there is no second pass.
    if not suspects.any():
        return LoneRows.none(len(found.names))
    task = partial(_search, moments, suspects, alpha)
    lone = table.fold(task, "Weighing single rows") if found.is_sampled else task(found.sample)
    lone = lone.merge(LoneRows(lone.change.T, lone.row.T, lone.without.T))
    _sum_again(table, found, lone)
    return lone


def _far(moments: PairMoments) -> Floats:
    return np.sqrt(_LEAST_SHARE * moments.squares * (1 - 1 / np.maximum(moments.rows, 1)))


def _search(moments: PairMoments, suspects: Flags, alpha: float, cells: Cells) -> LoneRows:
    """Entry (i, j) is the worst of the rows that lie far out in column i."""
    lone, values = LoneRows.none(len(suspects)), cells.values
    means, far, r = moments.means, _far(moments), moments.r
    for i in np.flatnonzero(suspects.any(axis=1)):
        js = np.flatnonzero(suspects[i])
        low, high = (means.high[i, js] - far[i, js]).max(), (means.high[i, js] + far[i, js]).min()
        at = np.flatnonzero((values[i] <= low) | (values[i] >= high))
        if not len(at):
            continue
        rows = moments.rows[i, js, None]
        u, v = (
            (own - means.high[pair][:, None] - means.rest[pair][:, None])
            / np.sqrt(moments.squares[pair][:, None] * (1 - 1 / rows))
            for own, pair in ((values[i, at], (i, js)), (values[np.ix_(js, at)], (js, i)))
        )
        change, without = _without_each(u, v, r[i, js, None], rows, alpha)
        worst = (np.arange(len(js)), change.argmax(axis=1))
        lone.change[i, js], lone.without[i, js] = change[worst], without[worst]
        lone.row[i, js] = cells.numbers[at[worst[1]]]
    return lone


def _without_each(
    u: Floats, v: Floats, r: Floats, rows: Floats, alpha: float
) -> tuple[Floats, Floats]:
    """u² and v² are a row's shares of the two sums of squares."""
    with np.errstate(all="ignore"):
        left = (1 - u * u) * (1 - v * v)
        without = np.clip((r - u * v) / np.sqrt(left), -1, 1)
        # Hotelling's test of the row against the others, allowing for its being the worst.
        shrinkage = left * (1 - without**2) / (1 - r * r)
        outlying = rows * shrinkage ** ((rows - 3) / 2) < alpha
    change = np.where(outlying & _matters(r, without), np.abs(r - without), 0.0)
    return np.where(np.maximum(u * u, v * v) > 1 - _LEAST_LEFT, np.inf, change), without


def _matters(r: Floats, without: Floats) -> Flags:
    with np.errstate(all="ignore"):
        z_change = np.abs(np.arctanh(r) - np.arctanh(without))
    least = np.where(np.abs(r) > np.abs(without), LEAST_RISE, LEAST_CHANGE)
    matters: Flags = (np.abs(r - without) >= least) & (z_change >= LEAST_Z_CHANGE)
    return matters


def _sum_again(table: NumericTable, found: Correlations, lone: LoneRows) -> None:
    """Settle, in place, the pairs in which one row holds nearly all of a column's spread."""
    dwarfed = np.isinf(lone.change)
    lone.without[dwarfed] = np.nan
    columns = {
        row: np.flatnonzero((dwarfed & (lone.row == row)).any(axis=0))
        for row in np.unique(lone.row[dwarfed])[:_MOST_SUMMED_AGAIN].tolist()
    }
    if not columns:
        return
    task = partial(_all_but, columns)
    others = table.fold(task, "Setting rows aside") if found.is_sampled else task(found.sample)
    for (row, at), moments in zip(columns.items(), others.parts, strict=True):
        block = np.ix_(at, at)
        settled = dwarfed[block] & (lone.row[block] == row)
        r, without = found.r[block], moments.r
        change = np.where(_matters(r, without), np.abs(r - without), 0.0)
        lone.without[block] = np.where(settled, without, lone.without[block])
        lone.change[block] = np.where(settled & ~np.isnan(without), change, lone.change[block])


def _all_but(columns: Mapping[int, Integers], cells: Cells) -> Several[*tuple[PairMoments, ...]]:
    return Several(
        *(PairMoments.of(cells.values[np.ix_(at, cells.numbers != n)]) for n, at in columns.items())
    )
