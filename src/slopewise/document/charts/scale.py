"""What an axis measures. It loads without matplotlib."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

import numpy as np

from slopewise.figures import figure
from slopewise.numeric.double_double import Floats

MOST_POINTS = 1000  # a larger table is drawn as a density
MOST_NAMED_LEVELS = 30


@dataclass(frozen=True)
class Scale:
    """An axis. Dates count days since 1970, and levels stand at 0, 1, 2 and so on."""

    name: str
    kind: Literal["plain", "log", "date", "levels"] = "plain"
    levels: tuple[str, ...] = ()
    note: str = ""  # follows the name, and is kept when that is shortened

    def flattened(self, values: Floats) -> Floats:
        """Coordinates in which equal steps look equal."""
        return np.log10(values) if self.kind == "log" else values

    def restored(self, flat: Floats) -> Floats:
        return 10**flat if self.kind == "log" else flat

    def steps(self, low: float, high: float, count: int) -> Floats:
        """Values that look evenly spaced."""
        return np.asarray((np.geomspace if self.kind == "log" else np.linspace)(low, high, count))


def written(scale: Scale, value: float, digits: int = 4) -> str:
    if scale.kind == "levels":
        return scale.levels[int(value)]
    if scale.kind == "date" and -719_162 <= value < 2_932_896:
        moment = datetime(1970, 1, 1) + timedelta(seconds=round(value * 86_400))
        return str(moment).removesuffix(" 00:00:00")
    return figure(value, digits)
