"""Levenberg and Marquardt's steps from many starts at once, on rows that are in hand.

The parameters that enter linearly are solved for after every step, so only the others are sought.
A parameter that must be positive moves by its log.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from slopewise.formula.arithmetic import Values
from slopewise.models.nonlinear.equation import Equation
from slopewise.numeric.double_double import Flags, Floats, Integers

_RIDGE = 1e-14  # keeps a singular step finite
_LONGEST_LOG_STEP = 3.0
_MOST_DAMPING = 1e9


class Tried(NamedTuple):
    points: Floats  # (starts, parameters)
    squares: Floats  # infinite where the equation is undefined

    def best(self, count: int, apart: float = 0.0) -> Tried:
        """Lowest first. Of those whose squares differ by less than a share `apart`, one."""
        order = np.argsort(self.squares, kind="stable")
        squares = self.squares[order]
        order = order[np.append(True, squares[1:] >= squares[:-1] * (1 + apart))][:count]
        return Tried(self.points[order], self.squares[order])

    def beside(self, other: Tried) -> Tried:
        return Tried(np.vstack([self.points, other.points]), np.append(self.squares, other.squares))


@dataclass(frozen=True, eq=False)
class Problem:
    """A row for each setting of the predictors, which stands for all its replicates."""

    equation: Equation
    values: Values
    response: Floats
    root_weights: Floats
    pure: float  # the replicates' sum of squares about their means
    logged: Flags
    bounds: Floats  # (2, parameters), as the parameters stand

    def take(self, rows: Integers) -> Problem:
        values = {name: column[rows] for name, column in self.values.items()}
        return replace(
            self, values=values, response=self.response[rows], root_weights=self.root_weights[rows]
        )

    def natural(self, points: Floats) -> Floats:
        return np.where(self.logged, np.exp(points), points) if self.logged.any() else points

    def moved(self, natural: Floats) -> Floats:
        return np.where(self.logged, np.log(np.maximum(natural, 0.0)), natural)

    @cached_property
    def limits(self) -> Floats:
        return self.moved(self.bounds)

    @cached_property
    def sought(self) -> Flags:
        return ~np.isin(range(len(self.logged)), self.equation.linear)

    @cached_property
    def rounding(self) -> float:
        """A sum of squares that is as good as zero."""
        return float(np.sum((1e-14 * self.response * self.root_weights) ** 2))

    @cached_property
    def _curve(self) -> Callable[[Floats, Sequence[int]], tuple[Floats, Floats]]:
        return self.equation.on(self.values, len(self.response))

    def fitted(self, point: Floats) -> Floats:
        return np.asarray(self._curve(self.natural(point[None]), ())[0][0])

    def linearised(self, points: Floats, wanted: Sequence[int]) -> tuple[Floats, Floats]:
        """The weighted residuals, and the weighted slopes of the fitted values."""
        natural = self.natural(points)
        fitted, slopes = self._curve(natural, wanted)
        slopes *= self.root_weights
        if self.logged[wanted].any():
            slopes *= np.where(self.logged, natural, 1.0)[:, wanted, None]
        return (self.response - fitted) * self.root_weights, slopes

    def curvature(self, point: Floats) -> tuple[float, Floats]:
        """The sum of squares, and a root of (J′WJ)⁻¹: infinite where the slopes are all zero."""
        (residuals,), (slopes,) = self.linearised(point[None], [*range(len(point))])
        sizes = np.linalg.norm(slopes, axis=1)
        units = np.nan_to_num(slopes.T / sizes)
        root = np.nan_to_num(np.linalg.pinv(units, 0.0) / sizes[:, None], nan=np.inf)
        return float(residuals @ residuals) + self.pure, root

    def settled(self, points: Floats, limits: Floats | None = None) -> Tried:
        """With the best linear parameters for the others. Each start may have its own `limits`."""
        low, high = self.limits if limits is None else limits
        points, linear = np.clip(points, low, high), self.equation.linear
        points[:, linear] = 0.0
        residuals, slopes = self.linearised(points, linear)
        if linear:
            points[:, linear] = _step(slopes, residuals, 0.0, low[..., linear], high[..., linear])[
                0
            ]
            residuals -= (points[:, None, linear] @ slopes)[:, 0]
        squares = np.einsum("kn,kn->k", residuals, residuals) + self.pure
        return Tried(points, np.where(squares < np.inf, squares, np.inf))

    def refined(
        self,
        tried: Tried,
        steps: int,
        tolerance: float,
        limits: Floats | None = None,
        damping: float = 1e-3,
    ) -> Tried:
        """From `settled` starts, until a step promises less than that share of the squares."""
        points, squares = tried.points.copy(), tried.squares.copy()
        limits = np.broadcast_to(
            self.limits[:, None] if limits is None else limits, (2, *points.shape)
        )
        live, dampings = np.flatnonzero(squares < np.inf), np.full(len(points), damping)
        every, reach = [*range(points.shape[1])], np.where(self.logged, _LONGEST_LOG_STEP, np.inf)
        for _ in range(steps if self.sought.any() else 0):
            residuals, slopes = self.linearised(here := points[live], every)
            room = np.clip(limits[:, live] - here, -reach, reach)
            change, promise = _step(slopes, residuals, dampings[live, None] * self.sought, *room)
            going = (promise > tolerance * squares[live] + self.rounding) & (
                dampings[live] < _MOST_DAMPING
            )
            if not len(live := live[going]):
                break
            new = self.settled((here + change)[going], limits[:, live])
            gain = (squares[live] - new.squares) / promise[going]
            dampings[live] *= np.where(
                gain > 0.6, 0.1, np.where(gain > 0.2, 0.7, np.where(gain > 0, 3.0, 10.0))
            )
            better = gain > 0
            points[live[better]], squares[live[better]] = new.points[better], new.squares[better]
        return Tried(points, squares)


def _step(
    slopes: Floats, residuals: Floats, damping: Floats | float, low: Floats, high: Floats
) -> tuple[Floats, Floats]:
    """The damped least-squares change within its limits, and the fall that it promises."""
    products, pull = slopes @ slopes.transpose(0, 2, 1), (slopes @ residuals[..., None])[..., 0]
    sizes, identity = np.sqrt(np.einsum("kii->ki", products)), np.eye(slopes.shape[1])
    sizes[~((sizes > 0) & (sizes < np.inf))] = np.inf  # such a parameter stays where it is
    scaled = products / sizes[:, None] / sizes[..., None] + identity * np.expand_dims(
        damping + _RIDGE, -1
    )
    target, stopped = pull / sizes, low >= high
    change = np.where(stopped, low, 0.0)
    for _ in identity:
        matrix, wanted = scaled, target
        if stopped.any():
            matrix = np.where(stopped[..., None], identity, scaled)
            wanted = np.where(stopped, change * np.where(sizes < np.inf, sizes, 0.0), target)
        free = np.linalg.solve(matrix, wanted[..., None])[..., 0] / sizes
        change = np.where(stopped, change, np.minimum(np.maximum(free, low), high))
        if not (outside := ~stopped & ((free < low) | (free > high))).any():
            break
        stopped = stopped | outside
    return change, np.einsum("ki,ki->k", change, 2 * pull - (products @ change[..., None])[..., 0])
