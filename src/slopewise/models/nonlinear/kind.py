"""The options of nonlinear least squares."""

import math
from dataclasses import dataclass

from slopewise.errors import InputError, quoted
from slopewise.fitting.kind import ParametricKind, option
from slopewise.fitting.needs import Needs
from slopewise.models.nonlinear.curves import CURVES
from slopewise.models.nonlinear.given import as_text, bounds_in, values_in
from slopewise.options import one_of, whole


@dataclass(frozen=True, kw_only=True)
class NonlinearKind(ParametricKind):
    name = "nonlinear"
    title = "Nonlinear least squares"
    model = "slopewise.models.nonlinear.model:NonlinearModel"
    offers = ("derived",)
    called_by = ("curve",)

    curve: str | None = option("a ready-made equation; it needs no --method", type=(*CURVES,))
    start: str | None = option("a hint of where to look, as in a=1,b=2", "VALUES")
    hold: str | None = option("keep these parameters at these values", "A=1,B=2")
    bounds: str | None = option("limits on parameters, as in 'k>0,0<top<100'", "LIMITS")
    seed: int = option("seeds the search", "N", int, default=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        whole(self.seed, "--seed", 0)
        curve = (
            None if self.curve is None else one_of(str(self.curve).lower(), "--curve", [*CURVES])
        )
        starts, held, limits = self.starts, self.held, self.limits
        plain = {"curve": curve, "start": as_text(starts), "hold": as_text(held)}
        for name, text in {**plain, "bounds": as_text(limits)}.items():
            object.__setattr__(self, name, text)
        for name, value in (starts | held).items():
            low, high = limits.get(name, (-math.inf, math.inf))
            if value < low or value > high:
                raise InputError(
                    f"{quoted(name)} is given the value {value:g}, outside its bounds of {low:g} "
                    f"to {high:g}. Change the one or the other."
                )

    @property
    def starts(self) -> dict[str, float]:
        """NaN for a parameter that is only named."""
        return values_in(self.start, "--start", optional=True)

    @property
    def held(self) -> dict[str, float]:
        return values_in(self.hold, "--hold")

    @property
    def limits(self) -> dict[str, tuple[float, float]]:
        return bounds_in(self.bounds)

    @property
    def needs(self) -> Needs:
        return Needs(parameters=None if self.curve else (*self.starts, *self.held, *self.limits))
