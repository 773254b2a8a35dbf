"""Newton's steps on the variances, with derivatives by differences.

Each entry of a Λ is the sinh of what is sought: so a large one moves by its log, and zero is an
ordinary point, with no bound to reach.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from slopewise.errors import InputError
from slopewise.models.mixed.likelihood import Factored, inverse_root
from slopewise.models.mixed.sums import GroupSums
from slopewise.numeric.double_double import Floats

_EM_STEPS, _MOST_STEPS = 4, 200
_LONGEST_STEP, _LAST_STEP = 2.0, 5e-4
_LARGEST = math.asinh(1e6)  # of a standard deviation, over the residual's
_NEGLIGIBLE = 1e-8  # in deviance


@dataclass(frozen=True, eq=False)
class Optimum:
    point: Floats
    factored: Factored
    curvature: Floats  # of the deviance
    slopes: Floats  # of the coefficients' covariance, along each axis

    @property
    def doubts(self) -> Floats:
        """For `Estimates`: the covariance's moves, per independent error in the point."""
        sizes, axes = np.linalg.eigh(self.curvature)
        known = sizes > 1e-7 * max(sizes.max(), 1e-3)
        lower = self.factored.generalised
        whitened = (
            lower[:-1, :-1].T
            @ self.slopes
            @ lower[:-1, :-1]
            * self.factored.df(True)
            / lower[-1, -1] ** 2
        )
        moves = np.tensordot((axes[:, known] / np.sqrt(sizes[known])).T, whitened, 1)
        return moves if len(moves) else np.zeros_like(whitened[:1])


def factored(sums: GroupSums, point: Floats) -> Factored:
    roots, entries = [], iter(np.sinh(point))
    for block in sums.blocks:
        roots.append(np.zeros(block.free.shape))
        roots[-1][block.free] = [next(entries) for _ in range(block.free.sum())]
    return Factored(sums, roots)


def start_of(sums: GroupSums) -> Floats:
    return np.concatenate([0.7 * np.eye(len(block.free))[block.free] for block in sums.blocks])


def warmed(sums: GroupSums) -> Floats:
    """A start, after a few EM steps if there is one grouping: each costs a tenth of Newton's."""
    point, free = start_of(sums), sums.blocks[0].free
    for _ in range(_EM_STEPS * (sums.rest is None)):
        if not math.isfinite((fit := factored(sums, point)).deviance(True)):
            break
        inverse = inverse_root(np.eye(len(free)), fit.lower).transpose(1, 2, 0)
        residual = np.linalg.inv(fit.generalised)[-1] * math.sqrt(fit.df(True))
        effects = np.einsum("jkg,kg->jg", inverse, residual @ fit.whitened)
        spread = np.einsum("jg,kg->jk", effects, effects) + np.einsum("jlg,klg->jk", *[inverse] * 2)
        covariance = fit.roots[0] @ spread @ fit.roots[0].T / effects.shape[1]
        point = np.arcsinh(np.linalg.cholesky(covariance * (free | free.T))[free])
    return point


def _noise(sums: GroupSums, point: Floats) -> float:
    """In the deviance, which cancels more as the variances grow."""
    return 4e-16 * sums.rows * float(np.cosh(point).max() ** 2 + 10)


def _derivatives(sums: GroupSums, point: Floats, restricted: bool) -> tuple[float, Floats, Optimum]:
    def deviance(move: Floats) -> float:
        return factored(sums, point + move).deviance(restricted)

    size = max(5e-4, 3 * (_noise(sums, point) / sums.rows) ** 0.25)
    steps, here = size * np.eye(len(point)), factored(sums, point)
    ends, covariances = np.zeros((2, len(point))), []
    for at, step in enumerate(steps):
        pair = [factored(sums, point + sign * step) for sign in (1, -1)]
        ends[:, at] = [each.deviance(restricted) for each in pair]
        if not np.isfinite(ends[:, at]).all():
            raise no_scatter_error()
        covariances.append((pair[0].covariance - pair[1].covariance) / (2 * size))
    height = here.deviance(restricted)
    bends = ends.sum(axis=0) - 2 * height
    curvature = np.diag(bends)
    for i, j in combinations(range(len(point)), 2):
        both = deviance(steps[i] + steps[j]) + deviance(-steps[i] - steps[j]) - 2 * height
        curvature[i, j] = curvature[j, i] = (both - bends[i] - bends[j]) / 2
    optimum = Optimum(point, here, curvature / size**2, np.array(covariances))
    if size > 1e-3:  # noise called for a long step, but slopes bear a shorter one than bends do
        size, steps = size / 10, steps / 10
        ends = np.array([[deviance(sign * step) for step in steps] for sign in (1, -1)])
    return height, (ends[0] - ends[1]) / (2 * size), optimum


def optimise(sums: GroupSums, restricted: bool, start: Floats) -> Optimum:
    def deviance(point: Floats) -> float:
        return factored(sums, point).deviance(restricted)

    point = start
    for done in range(_MOST_STEPS):
        if np.abs(point).max() > _LARGEST:
            raise no_scatter_error()
        height, gradient, optimum = _derivatives(sums, point, restricted)
        # A long search is creeping along a ridge, where a small gain changes no estimate.
        slack = _NEGLIGIBLE / 100 * 3 ** min(max(done - 10, 0), 12) + _noise(sums, point)
        newton, moves = _moves(optimum, gradient, slack)
        if (lower := _lower(deviance, point, moves, height - slack)) is None:
            zeroed = _zeroed(deviance, point, height + _NEGLIGIBLE + 10 * slack)
            if (zeroed != point).any():
                return _derivatives(sums, zeroed, restricted)[2]
            # So short a step leaves the curvature as it is, and doubles the digits of the point.
            last = np.where(point == 0, 0.0, point + newton * (np.abs(newton).max() < _LAST_STEP))
            return replace(optimum, point=last, factored=factored(sums, last))
        point = lower
    raise InputError(
        "The fit did not converge: the rows say too little about so many variances. Drop a random "
        "slope, or write || to leave out the correlations."
    )


def _moves(at: Optimum, gradient: Floats, slack: float) -> tuple[Floats, list[Floats]]:
    """Newton's step, and the moves that are worth a further round."""
    sizes, axes = np.linalg.eigh(at.curvature)
    floor = 1e-9 * np.abs(sizes).max() + 1e-12
    newton = -axes @ (gradient @ axes / np.maximum(np.abs(sizes), floor))
    is_worth = -gradient @ newton > 2 * slack and np.abs(newton).max() > _LAST_STEP / 10
    moves = [newton] if is_worth else []
    if sizes[0] < -1e-6 * np.abs(sizes).max():  # a variance of zero is flat, even at a saddle
        moves += [axes[:, 0] / 2, -axes[:, 0] / 2]
    return newton, moves


def _lower(
    deviance: Callable[[Floats], float], start: Floats, moves: Sequence[Floats], ceiling: float
) -> Floats | None:
    for move in moves:
        move = move / max(1.0, float(np.abs(move).max()) / _LONGEST_STEP)
        for cut in range(8):
            if deviance(point := start + move / 3**cut) < ceiling:
                return np.asarray(point)
    return None


def _zeroed(deviance: Callable[[Floats], float], point: Floats, ceiling: float) -> Floats:
    for at in np.flatnonzero((np.abs(point) < 0.05) & (point != 0)):
        trial = np.where(np.arange(len(point)) == at, 0.0, point)
        point = trial if deviance(trial) <= ceiling else point
    return point


def no_scatter_error() -> InputError:
    return InputError(
        "The rows have no scatter left within their groups, so the residual variance is zero. If "
        "each group's response was copied to its rows, keep one row a group and drop the random "
        "effect."
    )
