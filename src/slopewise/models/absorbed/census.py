"""What the groups cost: their degrees of freedom, and the rows that stand alone in one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from slopewise.engine.summaries.base import Several, Sums
from slopewise.errors import InputError, quoted
from slopewise.fitting.frame import ModelFrame
from slopewise.formula.groups import Groups
from slopewise.formula.observations import Observations
from slopewise.models.absorbed.sweeping import Swept
from slopewise.numeric.double_double import Flags, Floats, Integers

_UNMARKED = 1e-4  # far above the solver's error, and far below a random mark


@dataclass(frozen=True, eq=False)
class Census:
    """A saved file holds it."""

    rank: int
    is_exact: bool  # otherwise the rank may be too high, and the errors too large
    singletons: list[int]  # of each factor
    sets: int  # that no row links
    # For each factor's groups, marks that add up to zero wherever the effects' sum is determined.
    marks: list[Floats] | None  # None if it always is

    def determines(self, codes: Sequence[Integers]) -> Flags:
        if self.marks is None:
            return np.ones(len(codes[0]), dtype=bool)
        sums = sum(marks[own] for marks, own in zip(self.marks, codes, strict=True))
        return np.asarray(np.abs(sums) < _UNMARKED)


def census_of(frame: ModelFrame, swept: Swept, is_weighted: bool) -> Census:
    factors, links, rows = swept.factors, swept.links, swept.sums.solution.rows
    if len(factors[0].groups) == rows:
        raise InputError(
            f"{quoted(factors[0].groups.label)} has a group for each of the {rows:,} rows, so its "
            "effects would explain everything. Name a column that repeats."
        )
    counts = [factor.totals for factor in factors]
    if is_weighted:
        counts = [
            own.total
            for own in frame.fold(
                partial(_counts, [f.groups for f in factors]), "Counting groups"
            ).parts
        ]
    components = [links.components(0, other) for other in range(1, len(factors))]
    rank, is_exact = links.rank([own for _, own in components])
    marks: list[Any] | None = None
    if len(factors) == 2 and components[0][1].any():
        marks = [1.0 * components[0][0], -1.0 * components[0][1]]
    elif not is_exact or rank <= sum(len(own.groups) - 1 for own in factors):
        marks = links.free_move()
    sets = max((int(own.max()) + 1 for _, own in components), default=1)
    rank = min(rank, rows - swept.sums.solution.rank)
    return Census(rank, is_exact, [int(np.sum(own == 1)) for own in counts], sets, marks)


def _counts(groups: Sequence[Groups], rows: Observations) -> Any:
    return Several(*(Sums(np.bincount(own.of(rows), minlength=len(own))) for own in groups))


def unnested_levels(frame: ModelFrame, groups: Sequence[Groups]) -> int:
    """Of the factors whose groups do not each lie in one cluster, the levels but the first."""
    ends = frame.fold(partial(_cluster_ends, groups, frame.cluster), "Placing groups in clusters")
    pairs = zip(groups, ends.parts, strict=True)
    return sum(len(own) - 1 for own, both in pairs if not both.is_nested)


@dataclass(frozen=True, eq=False)
class _Ends:
    """(ways, groups): the least and greatest key of the clusters that each group has rows in."""

    low: Any
    high: Any

    def merge(self, other: "_Ends") -> "_Ends":
        return _Ends(np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    @property
    def is_nested(self) -> bool:
        return bool((self.low == self.high).all(axis=1).any())


def _cluster_ends(groups: Sequence[Groups], ways: Sequence[str], rows: Observations) -> Any:
    keys, found = [rows.batch.frame[way].hash().to_numpy() for way in ways], []
    for own in groups:
        high = np.zeros((len(ways), len(own)), np.uint64)
        low, codes = ~high, own.of(rows)
        for at, key in enumerate(keys):
            np.minimum.at(low[at], codes, key)
            np.maximum.at(high[at], codes, key)
        found.append(_Ends(low, high))
    return Several(*found)
