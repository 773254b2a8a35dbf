"""The settings at which means are taken: numbers at their means, other factors weighted equally."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import prod

import numpy as np

from slopewise.fitting.parametric import Parametric
from slopewise.fitting.residuals import Residuals
from slopewise.formula.design import Design
from slopewise.formula.settings import Settings
from slopewise.inference.combinations import cases_of
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import Floats


def numbers_of(design: Design) -> list[str]:
    return [name for name in design.numeric_columns if name not in design.column_levels]


@dataclass(frozen=True, eq=False)
class Cells:
    """The rows of each combination of some factors' levels, with the last varying fastest."""

    counts: Floats
    sums: Floats  # of each number, over all the rows
    offsets: float  # likewise
    lows: Floats  # (numbers and then the response, cells)
    highs: Floats

    def merge(self, other: Cells) -> Cells:
        ends = np.minimum(self.lows, other.lows), np.maximum(self.highs, other.highs)
        return Cells(
            self.counts + other.counts, self.sums + other.sums, self.offsets + other.offsets, *ends
        )

    @property
    def means(self) -> Floats:
        """Rounding must not take a constant out of its own range."""
        means = self.sums / self.counts.sum()
        return np.asarray(means.clip(self.lows[:-1].min(axis=1), self.highs[:-1].max(axis=1)))


@dataclass(frozen=True)
class CellsLook:
    factors: tuple[str, ...]

    def __call__(self, model: Parametric) -> Callable[[Residuals], Cells]:
        return partial(_cells, self.factors, model.cases > model.n)


def _cells(factors: Sequence[str], is_tally: bool, rows: Residuals) -> Cells:
    seen, design = rows.observations, rows.observations.design
    shape = [len(design.column_levels[name]) for name in factors]
    cells = np.ravel_multi_index(
        [seen.codes[design.column_factors[name].label] for name in factors], shape
    )
    numbers = [seen.values[name].high for name in numbers_of(design)]
    cases, lows = cases_of(seen, is_tally), np.full((len(numbers) + 1, prod(shape)), np.inf)
    highs = -lows
    for column, low, high in zip([*numbers, seen.response.high], lows, highs, strict=True):
        np.minimum.at(low, cells, column)
        np.maximum.at(high, cells, column)
    sums = np.array([cases @ column for column in numbers])
    offsets = 0.0 if seen.offset is None else float(cases @ seen.offset)
    return Cells(np.bincount(cells, cases, prod(shape)).astype(float), sums, offsets, lows, highs)


def grid(design: Design, factors: Sequence[str], numbers: Mapping[str, float]) -> Settings:
    """Every combination of these factors, with any others at their first level."""
    shape = [len(design.column_levels[name]) for name in factors]
    count = prod(shape)
    at = {name: np.full(count, numbers.get(name, 0.0)) for name in design.formula.predictors}
    places = dict(zip(factors, np.indices(shape).reshape(len(shape), count), strict=True))
    return Settings(design, {}, {}, count).changed({**at, **places})


@dataclass(frozen=True, eq=False)
class Averaged(Settings):
    """A `grid` whose columns are averaged over the levels of all the other factors."""

    factors: Sequence[str] = ()

    @staticmethod
    def of(
        design: Design, factors: Sequence[str], numbers: Mapping[str, float], offset: float | None
    ) -> Averaged:
        own = grid(design, factors, numbers)
        offsets = None if offset is None else np.full(len(own), offset)
        return Averaged(design, own.values, own.codes, own.count, offsets, factors)

    @cached_property
    def columns(self) -> Columns:
        """Term by term, since the whole grid of many factors would be vast."""
        design, sizes = self.design, {n: len(own) for n, own in self.design.column_levels.items()}
        numbers = {name: float(self.values[name].high[0]) for name in numbers_of(design)}
        groups: dict[tuple[str, ...], list[int]] = {}
        for place, coefficient in enumerate(design.coefficients):
            own = {name for part in coefficient.parts for name in part.variable.columns}
            others = sorted(own & sizes.keys() - {*self.factors})
            groups.setdefault((*(n for n in self.factors if n in own), *others), []).append(place)
        matrix = np.zeros([*(sizes[name] for name in self.factors), len(design.coefficients)])
        for names, places in groups.items():
            shape = [sizes[name] if name in names else 1 for name in self.factors]
            dense = grid(design, names, numbers).columns.dense()[:, places]
            matrix[..., places] = dense.reshape(*shape, -1, len(places)).mean(axis=-2)
        slopes = matrix.reshape(self.count, -1).T[int(design.formula.intercept) :]
        return Columns.of([*slopes], design.formula.intercept)
