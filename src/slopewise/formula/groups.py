"""Columns that put rows into groups. There may be millions, so names are made only if wanted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from slopewise.engine.summaries.base import Batch, Several
from slopewise.errors import InputError, quoted
from slopewise.formula.cells import codes_of, distinct, in_level_order, level_names
from slopewise.formula.design import Design, Predictors
from slopewise.formula.learning import MOST_LEVELS, Fold
from slopewise.formula.observations import observe
from slopewise.numeric.double_double import Integers

MOST_GROUPS = 20_000_000
_DENSE = 16  # whole numbers are looked up in a table if it needs so few places for each


@dataclass(frozen=True, eq=False)
class Levels:
    """One column's distinct values, in order."""

    values: pl.Series

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def names(self) -> list[str]:
        return self.values.to_list() if self.values.dtype == pl.String else level_names(self.values)

    @cached_property
    def _table(self) -> tuple[int, Integers] | None:
        """The least whole number, and the code of each from one below it."""
        keys = self.values.to_physical()
        if not keys.dtype.is_integer() or keys.dtype == pl.UInt64 or keys.is_empty():
            return None
        own = keys.to_numpy().astype(np.int64)
        low, span = int(own.min()), int(own.max()) - int(own.min())
        if span > _DENSE * len(own) + (1 << 16) or abs(low) > 1 << 60:
            return None
        table = np.full(span + 3, -1)
        table[own - low + 1] = np.arange(len(own))
        return low, table

    def codes(self, column: pl.Series) -> Integers:
        """Each row's place among them, or -1 for a gap or another value."""
        if column.dtype != self.values.dtype:  # new rows may spell them otherwise
            return codes_of(column, self.names)
        if self._table is not None and not column.has_nulls():
            low, table = self._table
            places: Integers = column.to_physical().to_numpy() - np.int64(low - 1)
            return table.take(places, mode="clip")
        found = column.replace_strict(
            self.values, np.arange(len(self)), default=-1, return_dtype=pl.Int64
        )
        return found.to_numpy()


@dataclass(frozen=True, eq=False)
class Groups:
    """The combinations of some columns that occur."""

    levels: Mapping[str, Levels]  # by column
    joint: Levels | None = None  # of several columns: their codes, as the digits of one number

    def __len__(self) -> int:
        return len(self.joint or next(iter(self.levels.values())))

    @property
    def label(self) -> str:
        return ":".join(self.levels)

    def codes(self, frame: pl.DataFrame) -> Integers:
        """Each row's group, or -1 if it is unknown or the frame lacks a column."""
        if not all(name in frame for name in self.levels):
            return np.full(frame.height, -1)
        keys = _keys(self.levels, frame)
        return keys if self.joint is None else self.joint.codes(pl.Series(keys))

    def of(self, rows: Predictors) -> Integers:
        """Rows that come from no table are in no group."""
        batch = getattr(rows, "batch", None)
        return np.full(len(rows), -1) if batch is None else self.codes(batch.frame)

    @cached_property
    def names(self) -> list[str]:
        if self.joint is None:
            return next(iter(self.levels.values())).names
        places = np.unravel_index(self.joint.values.to_numpy(), [*map(len, self.levels.values())])
        each = (
            np.array(own.names, object)[at]
            for own, at in zip(self.levels.values(), places, strict=True)
        )
        return [":".join(names) for names in zip(*each, strict=True)]


@dataclass(frozen=True)
class SavedGroups:
    levels: list[tuple[str, list[str]]]
    joint: list[int] | None

    @staticmethod
    def of(groups: Groups) -> SavedGroups:
        joint = None if groups.joint is None else groups.joint.values.to_list()
        return SavedGroups([(name, own.names) for name, own in groups.levels.items()], joint)

    def restored(self) -> Groups:
        levels = {name: Levels(pl.Series(names, dtype=pl.String)) for name, names in self.levels}
        return Groups(levels, None if self.joint is None else Levels(pl.Series(self.joint)))


def _keys(levels: Mapping[str, Levels], frame: pl.DataFrame) -> Integers:
    keys, *others = (own.codes(frame[name]) for name, own in levels.items())
    for codes, own in zip(others, [*levels.values()][1:], strict=True):
        keys = np.where((keys < 0) | (codes < 0), -1, keys * len(own) + codes)
    return keys


@dataclass(frozen=True, eq=False)
class _Distinct:
    values: pl.Series

    def merge(self, other: _Distinct) -> _Distinct:
        values = distinct(pl.concat([self.values, other.values]))
        if len(values) > MOST_GROUPS:
            raise InputError(
                f"{quoted(values.name)} has more than the limit of {MOST_GROUPS:,} groups. "
                "Use coarser ones, or fit the table in parts."
            )
        return _Distinct(values)

    def in_order(self) -> Levels:
        values = self.values.sort()
        if values.dtype == pl.String and len(values) <= MOST_LEVELS:
            values = pl.Series(in_level_order(values), dtype=pl.String)
        return Levels(values.rechunk())


def _distinct(design: Design, columns: Sequence[str], batch: Batch) -> Any:
    frame = observe(design, batch).batch.frame
    return Several(*(_Distinct(distinct(frame[name])) for name in columns))


def _distinct_keys(design: Design, joined: Sequence[Mapping[str, Levels]], batch: Batch) -> Any:
    frame = observe(design, batch).batch.frame
    return Several(
        *(_Distinct(pl.Series(":".join(each), _keys(each, frame)).unique()) for each in joined)
    )


def learn_groups(design: Design, groupings: Sequence[Sequence[str]], fold: Fold) -> list[Groups]:
    """For each set of columns, from the rows that the design can use."""
    columns = [*dict.fromkeys(name for names in groupings for name in names)]
    found = fold(partial(_distinct, design, columns)).parts
    levels = {name: own.in_order() for name, own in zip(columns, found, strict=True)}
    each = [{name: levels[name] for name in names} for names in groupings]
    joined = [own for own in each if len(own) > 1]
    if vast := [own for own in joined if np.prod([*map(len, own.values())], dtype=float) > 2.0**62]:
        raise InputError(f"{':'.join(vast[0])} has too many combinations. Make it one column.")
    keys = iter(fold(partial(_distinct_keys, design, joined)).parts if joined else ())
    return [Groups(own, next(keys).in_order() if len(own) > 1 else None) for own in each]
