"""The passes that reduce the rows to cross-products, and to their reach, in each of many groups.

Groups run along the last axis of every array, so that each step is a few long vector operations.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from slopewise.engine.fold import Merged, fold, merged
from slopewise.engine.summaries.base import Batch, Several
from slopewise.engine.summaries.left_out import LeftOut
from slopewise.fitting.frame import ModelFrame
from slopewise.formula.design import Design
from slopewise.formula.groups import Groups
from slopewise.formula.observations import Observations, observe, weights_of
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import DoubleDouble, Flags, Floats, Integers

_CELLS_AT_ONCE = 1 << 24
_ROUNDING = 2.0**-52


@dataclass(frozen=True, eq=False)
class GroupSums:
    """Of the columns [X y]. A group that has a bad cell has NaN among its sums."""

    rows: Floats
    weight: Floats
    log_weights: Floats
    shifts: Floats  # values from the group's rows, which keep offsets from costing digits
    offsets: Floats  # the means, less the shifts
    products: Floats  # about the means: the lower triangle, by rows
    errors: Floats  # entry (i, j) is wrong by about sqrt(errors[i] * errors[j]) at most

    @property
    def means(self) -> Floats:
        return self.shifts + self.offsets

    def take(self, groups: Integers) -> GroupSums:
        return GroupSums(*(values[..., groups] for values in vars(self).values()))

    def merge(self, other: GroupSums) -> GroupSums:
        with np.errstate(all="ignore"):
            weight = self.weight + other.weight
            shifts = np.where(self.rows > 0, self.shifts, other.shifts)
            share = other.weight / np.where(weight == 0, 1.0, weight)
            apart = (other.shifts - shifts) + (other.offsets - self.offsets)
            weighted, products = apart * (self.weight * share), self.products + other.products
            for cell, (i, j) in zip(products, _pairs(len(shifts)), strict=True):
                cell += weighted[i] * apart[j]
            errors = self.errors + other.errors + _ROUNDING * weighted * apart
            counts = self.rows + other.rows, weight, self.log_weights + other.log_weights
            return GroupSums(*counts, shifts, self.offsets + share * apart, products, errors)

    def matrix(self) -> Floats:
        """(columns, columns, groups): the products, whole."""
        low, high = np.sort(np.indices((len(self.shifts),) * 2), axis=0)
        return np.asarray(self.products[high * (high + 1) // 2 + low])


def _pairs(width: int) -> list[tuple[int, int]]:
    return [(i, j) for i in range(width) for j in range(i + 1)]


def slope_columns(columns: Columns) -> list[DoubleDouble]:
    """All but the constant, with a factor's indicators written out."""
    found = dict(zip(columns.places.tolist(), columns.numeric, strict=True))
    for coded in columns.coded:
        for code, place in enumerate(coded.places.tolist()):
            indicator = DoubleDouble((coded.codes == code).astype(np.float64))
            found[place] = indicator if coded.values is None else coded.values * indicator
    return [found[place] for place in range(1, columns.width)]


def group_sums(frame: ModelFrame, groups: Groups, compiled: bool) -> tuple[GroupSums, LeftOut]:
    task = partial(_sums, len(groups), compiled)
    return _over_groups(frame, groups, task, "Fitting").parts


def _over_groups(
    frame: ModelFrame, groups: Groups, task: Callable[[Observations, Integers], Merged], label: str
) -> Several[Merged, LeftOut]:
    return fold(frame.source, partial(_in_pieces, frame.design, groups, task), frame.run, label)


def _in_pieces(
    design: Design, groups: Groups, task: Callable[[Observations, Integers], Merged], batch: Batch
) -> Several[Merged, LeftOut]:
    def summary(piece: Batch) -> Several[Merged, LeftOut]:
        codes = groups.codes(piece.frame)
        if codes.min(initial=0) < 0:
            piece = piece.filter(codes >= 0)
        rows = _observed(design, piece)
        if len(rows) < len(codes):
            codes = groups.codes(rows.batch.frame)
        with np.errstate(all="ignore"):
            return Several(task(rows, codes), rows.left_out)

    return merged(map(summary, batch.pieces(_CELLS_AT_ONCE // design.layout.width)))


def _observed(design: Design, batch: Batch) -> Observations:
    """As `observe`, but a bad weight is kept, to spoil only its own group."""
    rows = observe(replace(design, weights=None), batch)
    if design.weights is None:
        return replace(rows, design=design)
    weightless = weights_of(design, rows.batch) == 0
    lost = observe(design, rows.batch.filter(weightless)).left_out
    kept = rows.batch.filter(~weightless) if lost.rows else rows.batch
    return Observations(design, kept, rows.left_out.merge(lost))


def _sums(size: int, compiled: bool, rows: Observations, codes: Integers) -> GroupSums:
    columns, weights = [*slope_columns(rows.columns), rows.response], rows.weights
    logs, width = np.zeros(size), len(columns)
    if weights is not None:
        weights = np.where((weights > 0) & (weights < np.inf), weights, np.nan)
        logs += np.bincount(codes, np.log(weights), size)
    if compiled and all(column.low is None for column in columns):
        from slopewise.numeric.compiled_products import products_within

        cells = products_within(codes, size, [column.high for column in columns], weights)
    else:
        cells = _products_within(codes, size, columns, weights)
    (count, weight), shifts, sums, products = np.split(cells, [2, 2 + width, 2 + 2 * width])
    squares = products[[i * (i + 3) // 2 for i in range(width)]]
    offsets = sums / np.where(count > 0, weight, 1.0)
    for cell, (i, j) in zip(products, _pairs(width), strict=True):
        cell -= sums[i] * offsets[j]
    # The roundings of a running sum add up like the steps of a random walk.
    errors = squares * (_ROUNDING * (1 + np.sqrt(count) / 4))
    return GroupSums(count, weight, logs, shifts, offsets, products, errors)


def _products_within(
    codes: Integers, size: int, columns: Sequence[DoubleDouble], weights: Floats | None
) -> Floats:
    """As the compiled `products_within`, but with no start-up, and with what a double drops."""
    shifts, shifted = np.zeros((len(columns), size)), []
    for shift, column in zip(shifts, columns, strict=True):
        shift[codes] = column.high
        own = column.high - shift[codes]
        shifted.append(own if column.low is None else own + column.low)
    weighted = shifted if weights is None else [weights * column for column in shifted]
    sums = [np.bincount(codes, column, size) for column in weighted]
    sums += [np.bincount(codes, weighted[i] * shifted[j], size) for i, j in _pairs(len(columns))]
    counts = np.bincount(codes, minlength=size), np.bincount(codes, weights, size)
    return np.array([*counts, *shifts, *sums], dtype=np.float64)


@dataclass(frozen=True, eq=False)
class GroupReach:
    """The least and greatest of each of `reach_columns`, of the distances and of the response."""

    lows: Floats
    highs: Floats
    varied: Floats  # 1 if the response has more than two values

    def take(self, groups: Integers) -> GroupReach:
        return GroupReach(*(values[..., groups] for values in vars(self).values()))

    def merge(self, other: GroupReach) -> GroupReach:
        lows, highs = np.fmin(self.lows, other.lows), np.fmax(self.highs, other.highs)
        ends = np.array([self.lows[-1], self.highs[-1], other.lows[-1], other.highs[-1]])
        between = ((lows[-1] < ends) & (ends < highs[-1])).any(axis=0)
        return GroupReach(lows, highs, np.max([self.varied, other.varied, between], axis=0))


def reach_columns(design: Design) -> list[str]:
    return [*dict.fromkeys([*design.numeric_columns, *design.formula.response.columns])]


def group_reach(
    frame: ModelFrame, groups: Groups, distances: Callable[[Columns, Integers], Floats]
) -> GroupReach:
    task = partial(_reach, len(groups), distances)
    return _over_groups(frame, groups, task, "Surveying the rows").parts[0]


def _reach(
    size: int, distances: Callable[[Columns, Integers], Floats], rows: Observations, codes: Integers
) -> GroupReach:
    columns = [rows.values[name].high for name in reach_columns(rows.design)]
    columns += [distances(rows.columns, codes), response := rows.response.high]
    lows, highs = np.full((len(columns), size), np.inf), np.full((len(columns), size), -np.inf)
    for low, high, column in zip(lows, highs, columns, strict=True):
        np.minimum.at(low, codes, column)
        np.maximum.at(high, codes, column)
    between: Flags = (lows[-1][codes] < response) & (response < highs[-1][codes])
    varied = np.zeros(size)
    varied[codes[between]] = 1.0
    return GroupReach(lows, highs, varied)
