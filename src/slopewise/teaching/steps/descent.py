"""The first updates of gradient descent on the mean squared error, in fractions."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from slopewise.teaching.elimination import Vector, eliminate
from slopewise.teaching.steps.least_squares import Problem, Trial

MOST_UPDATES = 50


@dataclass(frozen=True)
class Descent:
    """`path` begins at the start, and has one more trial for each update."""

    path: tuple[Trial, ...]
    rate: Fraction
    limit: float  # rates below this converge

    @property
    def converges(self) -> bool:
        """Decided exactly, by whether (n/rate)I − X′X is positive definite."""
        problem = self.path[0].problem
        margin = tuple(
            tuple(problem.n / self.rate * (i == j) - entry for j, entry in enumerate(row))
            for i, row in enumerate(problem.xtx)
        )
        return eliminate(margin).is_positive_definite


def gradient(trial: Trial) -> Vector:
    return tuple(-2 * overlap / trial.problem.n for overlap in trial.overlaps)


def descend(problem: Problem, start: Vector, rate: Fraction | None, updates: int) -> Descent:
    limit = problem.n / float(np.linalg.eigvalsh(np.array(problem.xtx, dtype=float))[-1])
    rate = rate or _round_rate(limit)
    path = [Trial(problem, start)]
    for _ in range(updates):
        moves = zip(path[-1].coefficients, gradient(path[-1]), strict=True)
        path.append(Trial(problem, tuple(b - rate * slope for b, slope in moves)))
    return Descent(tuple(path), rate, limit)


def _round_rate(limit: float) -> Fraction:
    """1, 2 or 5 times a power of ten, and at most half the limit, so that no step overshoots."""
    power = Fraction(10) ** math.floor(math.log10(limit / 2))
    return next((digit * power for digit in (5, 2) if digit * power <= limit / 2), power)
