"""Profile intervals: how far each parameter can move, with the others refitted, before the
sum of squares rises by more than chance allows."""

from dataclasses import dataclass, field, replace

import numpy as np

from slopewise.models.nonlinear.refining import Problem, Tried
from slopewise.numeric.distributions import t_critical
from slopewise.numeric.double_double import Floats, Integers

_MOST_TRIALS = 40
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


def _ends(problem: Problem, point: Floats, margins: Floats) -> Floats:
    """The threshold is the rise that Wald's `margins` stand for, on rows that may be a sample."""
    count, centre = len(point), problem.moved(point)
    margins = margins / np.where(problem.logged, point, 1.0)
    (residuals,), (slopes,) = problem.linearised(centre[None], [*range(count)])
    sizes = np.linalg.norm(slopes, axis=1).clip(1e-300)
    root = np.linalg.pinv(slopes.T / sizes, 1e-15) / sizes[:, None]
    covariance, least = root @ root.T, float(residuals @ residuals) + problem.pure
    places, signs = np.tile(range(count), 2), np.repeat([-1.0, 1.0], count)
    rises = (margins**2 / np.diag(covariance))[places]
    room = np.abs(problem.limits - centre).ravel()
    farthest = np.where(problem.logged, _FARTHEST_LOG, _FARTHEST * margins)[places]

    # Each is followed outwards: the farthest point inside, its heading, and the nearest outside.
    inside, heading = (
        np.tile(centre, (2 * count, 1)),
        (covariance / np.diag(covariance)).T[places] * signs[:, None],
    )
    inner, outer = np.zeros(2 * count), np.full(2 * count, np.inf)
    last, last_height = np.zeros(2 * count), np.zeros(2 * count)
    first = np.where(
        problem.logged, np.minimum(margins, 1.0), np.minimum(margins, np.abs(centre) + margins / 30)
    )
    trial, live = np.minimum(first[places], room), np.flatnonzero(room > 0)
    for _ in range(_MOST_TRIALS):
        if not len(live):
            break
        at, before = trial[live], inner[live]
        guess = inside[live] + heading[live] * (at - before)[:, None]
        value = centre[places[live]] + signs[live] * at
        found = _refitted(
            problem,
            places[live],
            value,
            guess,
            inside[live],
            1e-4 * rises.min() / (least + rises.min()),
        )
        height = np.sqrt(np.maximum(found.squares - least, 0) / rises[live])
        within = live[is_within := height < 1]
        heading[within] = ((found.points - inside[live]) / (at - before)[:, None])[is_within]
        inside[within], inner[within] = found.points[is_within], at[is_within]
        outer[live[~is_within]] = at[~is_within]
        # A refit from far away may have stuck, so a bracket that closes on a jump is opened again.
        outer[within[(inner[within] > 0.98 * outer[within]) & (height[is_within] < 0.9)]] = np.inf
        secant = at + (1 - height) * (at - last[live]) / (height - last_height[live])
        low, high = inner[live], np.minimum(outer[live], _GROWTH * np.maximum(inner[live], at))
        fallback = np.where(outer[live] < np.inf, (low + high) / 2, high)
        is_done = (np.abs(height - 1) < _NEAR) | (low >= room[live]) | (high - low < 1e-6 * high)
        is_fair = (low < secant) & (secant < high) & (height < np.inf)
        trial[live] = np.minimum(
            np.where(is_fair, secant, np.where(is_done, at, fallback)), room[live]
        )
        last[live], last_height[live] = at, height
        endless = (low > farthest[live]) & (room[live] == np.inf)
        trial[live[endless]] = np.inf
        live = live[~(is_done | endless)]
    ends = problem.natural(centre + (signs * trial).reshape(2, count))
    return np.where((trial == room).reshape(2, count), problem.bounds, ends)


def _refitted(
    problem: Problem,
    places: Integers,
    values: Floats,
    guess: Floats,
    safe: Floats,
    tolerance: float,
) -> Tried:
    """With one parameter held in each, from the better of two starts."""
    count = len(places)
    limits = np.repeat(problem.limits[:, None], count, axis=1)
    limits[:, range(count), places] = values
    both = problem.settled(np.vstack([guess, safe]), np.tile(limits, (1, 2, 1)))
    better = both.squares.reshape(2, count).argmin(axis=0) * count + range(count)
    return problem.refined(
        Tried(both.points[better], both.squares[better]), 40, tolerance, limits, 1e-6
    )
