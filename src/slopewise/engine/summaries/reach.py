"""How far some rows reach."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from slopewise.numeric.double_double import DoubleDouble, Ends


@dataclass(frozen=True, eq=False)
class Reach:
    ranges: Mapping[str, Ends]  # of each numeric column
    distance: float = 0.0  # the largest x′(X′WX)⁻¹x

    @staticmethod
    def of(columns: Mapping[str, DoubleDouble], distance: float = 0.0) -> Reach:
        filled = {name: x.high for name, x in columns.items() if x.high.size}
        return Reach({n: (float(x.min()), float(x.max())) for n, x in filled.items()}, distance)

    def merge(self, other: Reach) -> Reach:
        ranges = dict(self.ranges)
        for name, (low, high) in other.ranges.items():
            known = ranges.get(name, (low, high))
            ranges[name] = min(low, known[0]), max(high, known[1])
        return Reach(ranges, max(self.distance, other.distance))
