"""Predictors that come from no table, such as a grid to draw a curve on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from slopewise.formula.arithmetic import Values
from slopewise.formula.cells import Words, number_of
from slopewise.formula.design import Design
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import DoubleDouble, Floats, Integers


@dataclass(frozen=True, eq=False)
class Settings:
    design: Design
    values: Values
    codes: Mapping[str, Integers]
    count: int
    offset: Floats | None = None  # with none, a count is a rate, for one unit of exposure

    def __len__(self) -> int:
        return self.count

    @cached_property
    def columns(self) -> Columns:
        return self.design.columns(self.values, self.codes, self.count)

    def changed(self, at: Mapping[str, Floats | Integers]) -> Settings:
        """With these columns set. A factor's values are the places of its `column_levels`."""
        design, values, codes = self.design, dict(self.values), dict(self.codes)
        for name, column in at.items():
            if (levels := design.column_levels.get(name)) is None:
                values[name] = DoubleDouble.of(column)
                continue
            places = column.astype(np.intp)
            if name in design.text_columns:
                values[name] = Words.holding(pl.Series(levels).gather(places))
            elif name in (*design.numeric_columns, *design.offset_columns):  # as in x + factor(x)
                values[name] = DoubleDouble(np.array([*map(number_of, levels)])[places])
            # Two factors of one column may order its levels differently.
            for label in (f.label for f in design.factors if f.columns[0] == name):
                own = {level: place for place, level in enumerate(design.levels[label])}
                codes[label] = np.array([own[level] for level in levels])[places]
        return replace(self.with_values(values), codes=codes)

    def with_values(self, values: Values) -> Settings:
        """Any offset follows them."""
        offset = None if self.offset is None else self.design.offset_at(values, self.count)
        return replace(self, values=values, offset=offset)
