"""What every summary offers, and the batch of rows that it is taken of."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Protocol, Self, TypeVarTuple

import numpy as np
import polars as pl

from slopewise.numeric.double_double import Flags, Integers

Parts = TypeVarTuple("Parts")

_LONG = 2000  # rows of a batch, whose text is worth letting go


class Summary(Protocol):
    def merge(self, other: Self) -> Self:
        """The summary of these rows followed by the other's. Neither is changed."""
        ...


class Several(Generic[*Parts]):
    """Summaries that are taken in one pass."""

    def __init__(self, *parts: *Parts) -> None:
        self.parts = parts

    def merge(self, other: Several[*Parts]) -> Several[*Parts]:
        pairs: Iterator[tuple[Any, Any]] = zip(self.parts, other.parts, strict=True)
        merged: Any = [mine.merge(theirs) for mine, theirs in pairs]
        return Several(*merged)


@dataclass(frozen=True, eq=False)
class Sums:
    """An array or number that merges by addition."""

    total: Any

    def merge(self, other: Sums) -> Sums:
        return Sums(self.total + other.total)


@dataclass(frozen=True, eq=False)
class Batch:
    """Some rows of a table, with the numbers that they have in it, from 1."""

    frame: pl.DataFrame
    labels: range | Integers

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def numbers(self) -> Integers:
        if isinstance(self.labels, range):
            return np.arange(self.labels.start, self.labels.stop)
        return self.labels

    def filter(self, keep: Flags) -> Batch:
        return Batch(
            self.frame.filter(keep) if self.frame.width else self.frame, self.numbers[keep]
        )

    def take(self, places: Integers) -> Batch:
        labels = self.labels
        numbers = places + labels.start if isinstance(labels, range) else labels[places]
        frame = self.frame[pl.Series(places.astype(np.uint32))]
        if 8 * len(places) < len(self) > _LONG and pl.String in frame.dtypes:
            # A copy, since a view would keep all of its partition's text alive.
            frame = pl.DataFrame([c + "" if c.dtype == pl.String else c for c in frame])
        return Batch(frame, numbers)

    def among(self, numbers: Sequence[int]) -> Batch:
        return self.filter(np.isin(self.numbers, numbers))

    def slice(self, start: int, stop: int) -> Batch:
        return Batch(self.frame.slice(start, stop - start), self.labels[start:stop])

    def pieces(self, rows: int) -> Iterator[Batch]:
        """At most `rows` at a time, and always at least one piece."""
        if len(self) <= rows:
            yield self
        else:
            yield from (self.slice(start, start + rows) for start in range(0, len(self), rows))


def joined(batches: list[Batch]) -> Batch:
    """A test table may order its columns differently, or hold whole numbers for decimals."""
    table = pl.concat([batch.frame for batch in batches], how="diagonal_relaxed", rechunk=True)
    return Batch(table, np.concatenate([batch.numbers for batch in batches]))
