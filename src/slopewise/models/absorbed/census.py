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
from slopewise.numeric.double_double import Floats


@dataclass(frozen=True, eq=False)
class Census:
    """A saved file holds it."""

    rank: int
    is_exact: bool  # otherwise the rank may be too high, and the errors too large
    singletons: list[int]  # of each factor
    # For each smaller factor that falls apart with the first: both their groups' linked sets.
    components: list[tuple[Floats, Floats] | None]

    @property
    def sets(self) -> int:
        return max((int(own[1].max()) + 1 for own in self.components if own), default=1)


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
    apart = [
        (one.astype(np.float64), other.astype(np.float64)) if other.any() else None
        for one, other in components
    ]
    rank = min(rank, rows - swept.sums.solution.rank)
    return Census(rank, is_exact, [int(np.sum(own == 1)) for own in counts], apart)


def _counts(groups: Sequence[Groups], rows: Observations) -> Any:
    return Several(*(Sums(np.bincount(own.of(rows), minlength=len(own))) for own in groups))


def nested_levels(frame: ModelFrame, groups: Sequence[Groups]) -> int:
    """Of the factors whose groups each lie in one cluster, the levels but the first."""
    ends = frame.fold(partial(_cluster_ends, groups, frame.cluster), "Placing groups in clusters")
    nested = [own for own, both in zip(groups, ends.parts, strict=True) if both.is_nested]
    return sum(len(own) - 1 for own in nested)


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
