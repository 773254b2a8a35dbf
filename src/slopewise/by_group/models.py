"""Every group's model, or the reason that it has none."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import polars as pl

from slopewise.engine.summaries.left_out import LeftOut
from slopewise.fitting.estimates import terms_frame
from slopewise.fitting.model import Model, Statistics
from slopewise.fitting.together import Together
from slopewise.formula.groups import Groups
from slopewise.numeric.double_double import Flags, Integers

MOST_CHECKED = 200  # groups


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupModels:
    """A group is known by its code. It is settled `together`, or is `single`, or has failed."""

    groups: Groups
    is_text: bool  # whether the column held text, which new rows must then spell alike
    single: Mapping[int, Model]
    failures: Mapping[int, str]
    together: Together | None
    sizes: Integers  # the rows of each, used or not
    left_out: LeftOut
    unfitted: int  # further rows, which went with the groups that failed

    @property
    def by(self) -> str:
        return self.groups.label

    @property
    def are_few(self) -> bool:
        return len(self.groups) <= MOST_CHECKED

    @cached_property
    def names(self) -> pl.Series:
        return pl.Series("group", self.groups.names, pl.String)

    @cached_property
    def settled(self) -> Flags:
        return np.zeros(len(self.groups), bool) if self.together is None else self.together.settled

    @cached_property
    def fitted(self) -> Integers:
        """The codes of those that have a fit."""
        return np.flatnonzero(self.settled | np.isin(np.arange(len(self.groups)), [*self.single]))

    @property
    def first(self) -> Model | Together:
        """For the kind and the formula."""
        return self.together or next(iter(self.single.values()))

    @cached_property
    def differ_in_classes(self) -> bool:
        """Whether some groups saw other classes of the response than others did."""
        return len({(*model.classes,) for model in self.single.values()}) > 1

    @cached_property
    def n(self) -> Integers:
        n = np.where(self.settled, self.together.n if self.together else 0, 0)
        n[[*self.single]] = [model.n for model in self.single.values()]
        return n

    @cached_property
    def terms(self) -> pl.DataFrame:
        """By group, whose `code` is the first column."""
        parts = [_coded(model.terms, code) for code, model in self.single.items()]
        if self.together is not None:
            names = pl.Series([each.name for each in self.together.design.coefficients])
            codes, places = np.flatnonzero(self.settled), np.arange(len(names))
            figures = {name: values.ravel() for name, values in self.together.figures().items()}
            terms = terms_frame(names.gather(np.tile(places, len(codes))), figures)
            parts.insert(0, _coded(terms, np.repeat(codes, len(names))))
        terms = pl.concat(parts, how="diagonal_relaxed", rechunk=False)
        return terms if terms["code"].is_sorted() else terms.sort("code", maintain_order=True)

    @cached_property
    def statistics(self) -> pl.DataFrame:
        """A row for every group."""
        table = {each.name: np.full(len(self.groups), math.nan) for each in fields(Statistics)}
        for name, values in self.together.statistics().items() if self.together else ():
            table[name][self.settled] = values
        for code, model in self.single.items():
            for name, value in vars(model.statistics()).items():
                table[name][code] = value if math.isfinite(value) else math.nan
        return pl.DataFrame(table, nan_to_null=True)

    def named(self, coded: pl.DataFrame) -> pl.DataFrame:
        """With the group's name in place of its code."""
        return coded.drop("code").insert_column(0, self.names.gather(coded["code"]))


def _coded(table: pl.DataFrame, codes: int | Integers) -> pl.DataFrame:
    return pl.DataFrame([pl.Series("code", np.broadcast_to(codes, table.height)), *table])
