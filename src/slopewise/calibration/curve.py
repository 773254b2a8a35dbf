"""A fitted curve read backwards: where it is monotone, and where it and its band meet a reading."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from slopewise.figures import digits_to_tell_apart, figure, listed, p_phrase
from slopewise.fitting.parametric import Parametric
from slopewise.formula.design import Design
from slopewise.formula.settings import Settings
from slopewise.numeric.distributions import t_critical, t_p_value
from slopewise.numeric.double_double import DoubleDouble, Flags, Floats, Integers

_STEPS = 256  # across the standards
# Distances beyond the standards, in units of their range, and from zero, where logs are steep.
_OUTWARDS = np.concatenate([2.0 ** np.arange(-8, 8, 0.25), 2.0 ** np.arange(8, 100, 2)])
_INWARDS = np.concatenate([2.0 ** -np.arange(0, 24, 0.5), 2.0 ** -np.arange(24, 320, 8)])
_ZOOMS, _ZOOM_STEPS = 8, 256
_ROWS_AT_ONCE = 128  # so that their distances from the whole grid stay in the cache

_ONE_SIDE = "Fit only the standards on one side of it, or choose a curve that keeps its direction."
_WIDER = "Measure standards over a wider range, or more of them."


@dataclass(frozen=True)
class Flaw:
    """Why no reading can be turned into x, and what to do about it."""

    reason: str
    mend: str


@dataclass(frozen=True)
class End:
    """Where the monotone part stops: never, at a turn or a pole, or at the edge of its domain."""

    kind: Literal["endless", "turn", "edge"]
    x: float


@dataclass(frozen=True, eq=False)
class Branch:
    """The monotone part of the curve that holds the standards, on a grid that ascends in x."""

    x: Floats
    fitted: Floats
    ends: tuple[End, End]


@dataclass(frozen=True, eq=False)
class Curve:
    """The model's response against its one numeric column, with any factors at set levels."""

    model: Parametric
    level: float
    standards: tuple[float, float]  # the lowest and highest x that was fitted
    codes: Mapping[str, int]

    @property
    def design(self) -> Design:
        return self.model.design

    @property
    def sigma(self) -> float:
        return self.model.estimates.scale

    @property
    def df(self) -> int:
        return self.model.solution.df_residual

    @property
    def name(self) -> str:
        return self.design.numeric_columns[0]

    @property
    def is_of_an_amount(self) -> bool:
        """Whether x could count from a blank at zero, as limits and recoveries presume."""
        return self.standards[0] >= 0 and self.design.kinds[self.name] != "date"

    @property
    def levels(self) -> dict[str, str]:
        design = self.design
        return {f.columns[0]: design.levels[f.label][self.codes[f.label]] for f in design.factors}

    @property
    def label(self) -> str:
        return ", ".join(f"{name} = {level}" for name, level in self.levels.items())

    def _rows(self, x: Floats) -> Settings:
        codes = {label: np.full(len(x), code) for label, code in self.codes.items()}
        return Settings(self.design, {self.name: DoubleDouble(x)}, codes, len(x))

    def fitted(self, x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return self.model.fitted(self._rows(x))

    def distances(self, x: Floats) -> Floats:
        """The variance of the fitted curve, in units of σ²."""
        with np.errstate(all="ignore"):
            return self.model.solution.distances(self.model.gradient(self._rows(x)))

    def scatter(self, x: Floats) -> Floats:
        """The factor that x contributes to a reading's variance, which is one over its weight."""
        weights = self.design.weights
        if weights is None or self.name not in weights.columns:
            return np.ones(len(x))
        values = {name: DoubleDouble(np.ones(len(x))) for name in weights.columns}
        weight = self.design.evaluate(weights, values | {self.name: DoubleDouble(x)}, len(x))[0]
        # Past zero a weight such as 1/x turns negative, and the variance has already vanished.
        with np.errstate(all="ignore"):
            return np.fmax(1 / weight.high, 0.0)

    @cached_property
    def _multiple(self) -> float:
        return t_critical(self.level, self.df) * self.sigma

    def margin(self, x: Floats, variances: Floats | float) -> Floats:
        """Half the width of the prediction band. `variances` multiply `scatter`."""
        with np.errstate(all="ignore"):
            return self._multiple * np.sqrt(self.distances(x) + variances * self.scatter(x))

    @cached_property
    def _within(self) -> Floats:
        low, high = self.standards
        if low == high:  # one standard fixes a line through the origin
            low, high = sorted([low / 2, low or 1.0])
        even = np.linspace(low, high, _STEPS + 1)
        if low < 0 or low > high / 10:
            return even
        # Standards often span decades, and a curve in log x can turn in the lowest of them.
        return np.union1d(even, np.geomspace(low or 1e-9 * high, high, _STEPS // 2))

    @cached_property
    def direction(self) -> float:
        first, last = self.fitted(self._within[[0, -1]])
        return 1.0 if last >= first else -1.0

    def levels_off(self, end: End) -> bool:
        half_way, there = self.fitted(np.array([end.x / 2, end.x]))
        return bool(abs(there - half_way) <= 1e5 * self._rounding)

    @cached_property
    def _rounding(self) -> float:
        return 1e-14 * float(np.abs(self.fitted(self._within)).max())

    def written(self, x: float) -> str:
        """With enough digits to place it among the standards."""
        low, high = self._within[[0, -1]]
        x = 0.0 if abs(x) < 1e-7 * min(high - low, abs(low) or math.inf) else x
        return figure(x, digits_to_tell_apart(low, high) + 1)

    @cached_property
    def flaw(self) -> Flaw | None:
        x, name = self._within, self.name
        columns = self.model.gradient(self._rows(x))
        if not columns.finite().all():
            return Flaw(f"the curve has a break among the standards' values of {name}", _ONE_SIDE)
        if not self.model.solution.determines(columns, self.distances(x)).all():
            reason = f"the standards do not determine the curve: too few differ in {name}"
            return Flaw(reason, "Measure standards at more values, or fit a simpler curve.")
        fitted = self.fitted(x)
        if np.ptp(fitted) <= self._rounding:
            return Flaw(f"the curve is flat, so a reading says nothing about {name}", _WIDER)
        if turns := self._turns(fitted):
            reason = (
                f"the curve is not monotone: it turns among the standards, near {name} = "
                f"{listed([*map(self.written, turns)])}, so a reading can fit more than one {name}"
            )
            return Flaw(reason, _ONE_SIDE)
        first, last = self.model.solution.whiten(self.model.gradient(self._rows(x[[0, -1]])))
        rise, spread = abs(fitted[-1] - fitted[0]), float(np.linalg.norm(last - first))
        if rise <= self._multiple * spread:
            p = t_p_value(rise / (self.sigma * spread), self.df)
            reason = (
                f"the curve is too flat: its change across the standards could be chance "
                f"({p_phrase(p)}), so a reading sets no bounds on {name}"
            )
            return Flaw(reason, _WIDER)
        return None

    def _turns(self, fitted: Floats) -> list[float]:
        x, steps = self._within, np.diff(fitted)
        moving = np.flatnonzero(np.abs(steps) > self._rounding)
        signs = np.sign(steps[moving])
        turns = []
        for at in np.flatnonzero(signs[1:] != signs[:-1])[:6]:
            stretch = np.linspace(x[moving[at]], x[moving[at + 1] + 1], _ZOOM_STEPS)
            turns.append(self._walk(stretch, signs[at])[1].x)
        # A turn within the first or last step shows only on a closer look.
        ends = zip(self.branch.ends, x[[0, -1]], strict=True)
        return turns or [end.x for end, standard in ends if not self.reaches(standard)]

    def reaches(self, x: float) -> bool:
        """Whether the branch holds this x, or stops short of it by rounding alone."""
        nearest = np.clip(x, *self.branch.x[[0, -1]])
        there, here = self.fitted(np.array([x, nearest]))
        return bool(abs(there - here) <= 100 * self._rounding)

    @cached_property
    def branch(self) -> Branch:
        within = self._within
        low, middle, high = within[[0, len(within) // 2, -1]]
        beyond, near_zero = (high - low) * _OUTWARDS, max(-low, high) * _INWARDS
        grid = np.unique(
            np.concatenate([within, low - beyond, high + beyond, near_zero, -near_zero, [0.0]])
        )
        below, first = self._walk(grid[grid <= middle][::-1], -self.direction)
        above, last = self._walk(grid[grid >= middle], self.direction)
        x = np.concatenate([below[:0:-1], above])
        return Branch(x, self.fitted(x), (first, last))

    def _walk(self, x: Floats, direction: float) -> tuple[Floats, End]:
        """The points for as long as the curve keeps its direction, closing in on where it stops."""
        passed: list[Floats] = []
        kind: Literal["endless", "turn", "edge"] = "endless"
        for _ in range(_ZOOMS):
            height = direction * self.fitted(x)
            undefined = ~np.isfinite(height)
            with np.errstate(invalid="ignore"):
                slack = self._rounding + 1e-14 * np.abs(height)
                stopped = undefined | (height < np.maximum.accumulate(height) - slack)
            if not stopped[1:].any():
                break
            stop = int(np.argmax(stopped[1:])) + 1
            kind = "edge" if undefined[stop] else "turn"
            # A turn may lie on either side of the highest point.
            start = stop - 1 if undefined[stop] else max(int(np.argmax(height[:stop])) - 1, 0)
            passed.append(x[:start])
            x = np.linspace(x[start], x[stop], _ZOOM_STEPS + 1)
        height = direction * self.fitted(x)
        if kind != "endless":
            x = x[: int(np.argmax(np.where(np.isfinite(height), height, -np.inf))) + 1]
        return np.concatenate([*passed, x]), End(kind, float(x[-1]))

    def solve(self, readings: Floats) -> Floats:
        """The x at which the branch gives each reading; NaN if it never does."""
        x, heights = self.branch.x, np.maximum.accumulate(self.direction * self.branch.fitted)
        targets = self.direction * readings
        above = np.clip(np.searchsorted(heights, targets), 1, len(x) - 1)
        found = _root(lambda at, y: self.fitted(at) - y, x[above - 1], x[above], readings)
        low, high = heights[0] - self._rounding, heights[-1] + self._rounding
        reached = (low <= targets) & (targets <= high)
        return np.where(reached, found, np.nan)

    def bounds(
        self, readings: Floats, variances: Floats, estimates: Floats
    ) -> tuple[Floats, Floats]:
        """Where the band lets go of each reading; infinite if it holds to the end of the branch."""
        if not self._multiple or not len(readings):
            return estimates, estimates

        def excess(x: Floats, y: Floats, variance: Floats) -> Floats:
            return np.abs(self.fitted(x) - y) - self.margin(x, variance)

        x = self.branch.x
        below, above = self._first_outside(readings, variances, estimates)
        last = len(x) - 1
        inner = np.minimum(x[np.minimum(below + 1, last)], estimates)
        low = _root(excess, x[np.maximum(below, 0)], inner, readings, variances)
        inner = np.maximum(x[np.maximum(above - 1, 0)], estimates)
        high = _root(excess, inner, x[np.minimum(above, last)], readings, variances)
        return np.where(below < 0, -np.inf, low), np.where(above > last, np.inf, high)

    def _first_outside(
        self, readings: Floats, variances: Floats, estimates: Floats
    ) -> tuple[Integers, Integers]:
        """On each side, the grid point past the estimate and past all that fits the standards.

        Far away a polynomial's band takes in any reading again, which is no reason to go on.
        """
        x, fitted = self.branch.x, self.branch.fitted
        distances, scatter = self.distances(x), self.scatter(x)
        within = (x >= self.standards[0]) & (x <= self.standards[1])
        below, above = [], []
        for start in range(0, len(readings), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            with np.errstate(all="ignore"):
                gaps = ((fitted - readings[part, None]) / self._multiple) ** 2
                outside = gaps > distances + variances[part, None] * scatter
            held, at = within & ~outside, estimates[part, None]
            above.append(_first_past(outside & (x > at), held))
            below.append(len(x) - 1 - _first_past((outside & (x < at))[:, ::-1], held[:, ::-1]))
        return np.concatenate(below), np.concatenate(above)


def _first_past(flags: Flags, held: Flags) -> Integers:
    """In each row, the place of the first flag after the last one held; its length if none."""
    size = flags.shape[1]
    last = np.where(held.any(axis=1), size - 1 - held[:, ::-1].argmax(axis=1), -1)
    flags = flags & (np.arange(size) > last[:, None])
    places: Integers = np.where(flags.any(axis=1), flags.argmax(axis=1), size)
    return places


def _root(function: Callable[..., Floats], low: Floats, high: Floats, *given: Floats) -> Floats:
    """Where rounding spoils a bracket, the root is at its nearer end."""
    from scipy.optimize.elementwise import find_root

    if not len(low):
        return low
    with np.errstate(all="ignore"):
        found = find_root(function, (low, high), args=given, maxiter=200)
    at_low, at_high = found.f_bracket
    return np.where(np.abs(at_low) <= np.abs(at_high), *found.bracket)
