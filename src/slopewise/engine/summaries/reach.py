"""How far some rows reach."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from slopewise.numeric.double_double import DoubleDouble, Ends, Flags, Floats

MANY = (0.0, 1.0, 2.0)  # stands for any three values or more


@dataclass(frozen=True, eq=False)
class Reach:
    ranges: Mapping[str, Ends]  # of each numeric column
    distance: float = 0.0  # the largest x′(X′WX)⁻¹x
    responses: tuple[float, ...] = ()  # see `few_values`

    @staticmethod
    def of(columns: Mapping[str, DoubleDouble], distance: float = 0.0) -> Reach:
        filled = {name: x.high for name, x in columns.items() if x.high.size}
        return Reach({n: (float(x.min()), float(x.max())) for n, x in filled.items()}, distance)

    def is_beyond(self, distances: Floats) -> Flags:
        """Allowing for rounding."""
        return ~(distances <= self.distance * (1 + 1e-6))

    def merge(self, other: Reach) -> Reach:
        ranges = dict(self.ranges)
        for name, (low, high) in other.ranges.items():
            known = ranges.get(name, (low, high))
            ranges[name] = min(low, known[0]), max(high, known[1])
        responses = tuple(sorted({*self.responses, *other.responses}))
        if len(responses) > 2:
            responses = MANY
        return Reach(ranges, max(self.distance, other.distance), responses)


def few_values(values: Floats) -> tuple[float, ...]:
    """The one or two that there are, or else `MANY`."""
    ends = sorted({float(values.min()), float(values.max())}) if len(values) else []
    return tuple(ends) if all(np.isin(v, ends).all() for v in (values[:64], values)) else MANY
