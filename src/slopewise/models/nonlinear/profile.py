"""Profile intervals: how far each parameter can move, with the others refitted, before the
sum of squares rises by more than chance allows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from slopewise.models.nonlinear.refining import Problem, Tried
from slopewise.numeric.distributions import t_critical
from slopewise.numeric.double_double import Floats

_MOST_TRIALS = 60
_NEAR = 2e-3  # of the threshold, from where a last secant gives five digits
_GROWTH = 4.0
# A parameter has no bound if it can move by so many of Wald's margins, or so far in its log.
_FARTHEST, _FARTHEST_LOG = 1e3, 14.0


@dataclass(frozen=True, eq=False)
class Profile:
    """Its intervals cost more than the fit, so they wait until they are wanted."""

    problem: Problem
    point: Floats
    errors: Floats
    df: int
    _ends: dict[float, Floats] = field(default_factory=dict)

    def __call__(self, level: float) -> Floats:
        """(2, parameters): the lows and highs, with NaN where there is no bound."""
        if level not in self._ends:
            with np.errstate(all="ignore"):
                # A copy, since a problem that has been worked on cannot be sent to workers.
                ends = _ends(
                    replace(self.problem), self.point, t_critical(level, self.df) * self.errors
                )
            self._ends[level] = np.where(np.isfinite(ends), ends, np.nan)
        return self._ends[level]


@dataclass(eq=False)
class _Walk:
    """One parameter, moved one way. Its height is the root of its share of the threshold."""

    place: int
    sign: float
    rise: float  # the threshold
    room: float  # the distance to its bound
    farthest: float
    trial: float  # the distance to try next and, once it is done, that of the end
    inside: Floats  # the farthest point that is known to be under the threshold
    heading: Floats  # how that moves with the distance
    inner: float = 0.0  # and its distance
    outer: float = math.inf  # the least distance that seemed over the threshold
    last: tuple[float, float] = (0.0, 0.0)  # the distance and height before

    @property
    def guess(self) -> Floats:
        return self.inside + self.heading * (self.trial - self.inner)

    def goes_on(self, point: Floats, rise: float) -> bool:
        """Take in the refit at `trial`, and choose the next."""
        at, height = self.trial, math.sqrt(max(rise, 0.0) / self.rise)
        (before, then), self.last = self.last, (at, height)
        slope = (height - then) / (at - before) if at != before else 0.0
        secant = at + (1 - height) / slope if 0 < slope < math.inf else math.inf
        if height >= 1:
            self.outer = at
        else:
            self.heading = (point - self.inside) / (at - self.inner)
            self.inside, self.inner = point, at
            # A refit from far away may have stuck, so what it ruled out is tried again from near.
            if then < 1 and secant >= self.outer and 0 < self.outer - at < self.outer / 4:
                self.trial, self.outer = self.outer, math.inf
                return True
        high = min(self.outer, _GROWTH * at)
        is_done = (
            abs(height - 1) < _NEAR or self.inner >= self.room or high - self.inner < 1e-6 * high
        )
        if self.inner < secant < high:
            self.trial = secant
        elif not is_done:
            self.trial = high if self.outer == math.inf else (self.inner + high) / 2
        self.trial = min(self.trial, self.room)
        if self.inner > self.farthest and self.room == math.inf:
            self.trial = math.inf
        return not is_done and self.trial < math.inf


def _ends(problem: Problem, point: Floats, margins: Floats) -> Floats:
    """The threshold is the rise that Wald's `margins` stand for, on rows that may be a sample."""
    centre, margins = problem.moved(point), margins / np.where(problem.logged, point, 1.0)
    least, root = problem.curvature(centre)
    covariance, walks = root @ root.T, []
    for sign, limits in zip((-1.0, 1.0), problem.limits, strict=True):
        for at, margin in enumerate(margins):
            room, variance = abs(limits[at] - centre[at]), covariance[at, at]
            # A vast margin is no guide, so the first step is then shorter.
            first = 1.0 if problem.logged[at] else abs(centre[at]) + margin / 30
            farthest = _FARTHEST_LOG if problem.logged[at] else _FARTHEST * margin
            start = min(margin, first, room), centre, sign * covariance[at] / variance
            walks.append(_Walk(at, sign, margin**2 / variance, room, farthest, *start))
    rise = min(walk.rise for walk in walks)
    live, tolerance = [walk for walk in walks if walk.room], 1e-4 * rise / (least + rise)
    for _ in range(_MOST_TRIALS):
        if live:
            found = zip(live, *_refitted(problem, centre, live, tolerance), strict=True)
            live = [walk for walk, at, squares in found if walk.goes_on(at, squares - least)]
    distances = np.reshape([walk.sign * walk.trial for walk in walks], (2, -1))
    at_bound = np.reshape([walk.trial == walk.room for walk in walks], (2, -1))
    return np.where(at_bound, problem.bounds, problem.natural(centre + distances))


def _refitted(problem: Problem, centre: Floats, walks: Sequence[_Walk], tolerance: float) -> Tried:
    """With each one's parameter held at its trial, from the better of two starts."""
    count = len(walks)
    limits = np.repeat(problem.limits[:, None], count, axis=1)
    for at, walk in enumerate(walks):
        limits[:, at, walk.place] = centre[walk.place] + walk.sign * walk.trial
    starts = [*(walk.guess for walk in walks), *(walk.inside for walk in walks)]
    both = problem.settled(np.array(starts), np.tile(limits, (1, 2, 1)))
    better = both.squares.reshape(2, count).argmin(axis=0) * count + range(count)
    return problem.refined(
        Tried(both.points[better], both.squares[better]), 40, tolerance, limits, 1e-6
    )
