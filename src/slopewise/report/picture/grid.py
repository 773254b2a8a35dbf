"""Counts of rows in a grid that widens by itself, so that one pass can draw a density."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slopewise.numeric.double_double import Floats, Integers


@dataclass(frozen=True)
class Span:
    """Cells are a power of two wide and start at multiples of it, so finer ones nest in them."""

    low: float
    high: float
    most: int

    @cached_property
    def exponent(self) -> int:
        """The finest that needs no more than `most` cells."""
        exponent = max(math.frexp(max(-self.low, self.high, 1e-280))[1] - 50, -1000)
        if self.high > self.low:
            exponent = max(exponent, math.frexp((self.high - self.low) / self.most)[1] - 1)
        while _cell(self.high, exponent) - _cell(self.low, exponent) >= self.most:
            exponent += 1
        return exponent

    @property
    def first(self) -> int:
        return _cell(self.low, self.exponent)

    @property
    def cells(self) -> int:
        return _cell(self.high, self.exponent) - self.first + 1

    @property
    def edges(self) -> Floats:
        return np.arange(self.first, self.first + self.cells + 1.0) * 2.0**self.exponent

    @property
    def centres(self) -> Floats:
        return np.clip((self.edges[1:] + self.edges[:-1]) / 2, self.low, self.high)

    def places(self, values: Floats) -> Integers:
        return np.floor(values * 2.0**-self.exponent).astype(np.intp) - self.first

    def within(self, wider: Span) -> Integers:
        """The place of each of these cells in the wider span."""
        cells = np.arange(self.cells) + self.first
        return (cells >> min(wider.exponent - self.exponent, 63)) - wider.first


def _cell(value: float, exponent: int) -> int:
    return math.floor(value * 2.0**-exponent)


@dataclass(frozen=True, eq=False)
class Grid:
    """`counts` has an axis for each span. With no rows there are no spans."""

    spans: tuple[Span, ...]
    counts: Integers

    @staticmethod
    def of(columns: Sequence[Floats], most: Sequence[int]) -> Grid:
        """The values must be finite."""
        if not len(columns[0]):
            return Grid((), np.zeros(0, dtype=np.intp))
        pairs = zip(columns, most, strict=True)
        spans = tuple(Span(float(x.min()), float(x.max()), cells) for x, cells in pairs)
        places = [span.places(x) for span, x in zip(spans, columns, strict=True)]
        return Grid(spans, _counted(spans, places))

    def merge(self, other: Grid) -> Grid:
        if not (self.spans and other.spans):
            return self if self.spans else other
        pairs = zip(self.spans, other.spans, strict=True)
        spans = tuple(Span(min(a.low, b.low), max(a.high, b.high), a.most) for a, b in pairs)
        return Grid(spans, self._over(spans) + other._over(spans))

    def _over(self, spans: Sequence[Span]) -> Integers:
        places = [mine.within(wider) for mine, wider in zip(self.spans, spans, strict=True)]
        return _counted(spans, np.ix_(*places), self.counts.ravel())


def _counted(
    spans: Sequence[Span], places: Sequence[Integers], counts: Integers | None = None
) -> Integers:
    shape, flat = [span.cells for span in spans], places[0]
    for cells, place in zip(shape[1:], places[1:], strict=True):
        flat = flat * cells + place
    return np.bincount(flat.ravel(), counts, math.prod(shape)).astype(np.intp).reshape(shape)
