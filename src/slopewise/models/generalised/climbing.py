"""Newton's method in coordinates that make the design orthonormal, so that units never matter."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from slopewise.engine.fold import Merged
from slopewise.engine.summaries.cross_products import CrossProducts
from slopewise.fitting.families import NegativeBinomial
from slopewise.fitting.frame import MOST_BATCH_ROWS, batch_rows
from slopewise.fitting.newton import Secants, descend
from slopewise.fitting.solution import Solution, solve
from slopewise.formula.rounding import Rounding
from slopewise.models.generalised.likelihood import Likelihood, Single
from slopewise.models.generalised.outcomes import Outcomes, Passes
from slopewise.models.generalised.reweighting import Plane, Reweighting, assembled
from slopewise.numeric.double_double import Floats
from slopewise.numeric.kernels import Kernel

_FLAT = 1e-12  # a curvature beside the greatest, below which a step cannot be trusted
_MOST_CANCELLATION = 1e3
_NEAR = 0.3  # a step from which the curvature changes little
_LARGEST_THETA = 1e10


@dataclass(frozen=True, eq=False)
class Coordinates:
    """A point is the coefficients of the whitened columns of `basis`."""

    products: CrossProducts  # of the design, or of what separation leaves of it
    basis: Solution
    equations: int
    intercept: bool

    @cached_property
    def _whitener(self) -> Floats:
        return self.basis.whitener.high

    def plane(self, point: Floats) -> Plane:
        slopes = self._whitener @ point[: self.basis.rank]
        if self.equations == 1:
            return Plane(self.basis.centre[:-1], slopes[None])
        return plane_of(slopes[1:], self.equations, self.intercept)

    def flat(self, plane: Plane) -> tuple[Floats, Floats]:
        """Its slopes and centre, over the columns of the basis."""
        if self.equations == 1:
            return plane.slopes[0], plane.centre
        slopes = np.append(0.0, plane.slopes[:, not self.intercept :])
        return slopes, 0 * slopes

    def point_of(self, plane: Plane) -> Floats:
        slopes, centre = self.flat(plane)
        slopes = np.append(slopes[0] + slopes @ (self.basis.centre[:-1] - centre), slopes[1:])
        sums = self.products.about(self.basis.centre).matrix[:-1, :-1]
        return ((sums * slopes).sum() * self.basis.whitener.T).sum().high

    def level(self, intercepts: Floats) -> Floats:
        """The point at which each equation is a constant."""
        width = (len(self._whitener) - 1) // self.equations + (
            self.equations == 1 or not self.intercept
        )
        slopes = np.outer(intercepts * self.intercept, np.arange(width) == 0)
        return self.point_of(Plane(np.zeros(width), slopes))

    def gradient(self, sums: Floats) -> Floats:
        """From each equation's sums of scores times the centred columns."""
        if self.equations > 1:
            return np.asarray(sums[:, not self.intercept :].ravel() @ self._whitener[1:])
        return np.asarray(sums[0] @ self._whitener)

    def derivatives(self, products: CrossProducts) -> tuple[Floats, Floats]:
        """The gradient and the curvature."""
        sums = products.about(np.append(self.basis.centre[:-1], 0.0)).matrix[:-1]
        if self.basis.cancellation[:-1][self.basis.kept[:-1]].max(initial=0) < _MOST_CANCELLATION:
            both = self._whitener.T @ sums.high
            return both[:, -1], both[:, :-1] @ self._whitener
        whitener = self.basis.whitener
        precise = whitener.T @ sums
        return precise.high[:, -1], (precise[:, :-1] @ whitener).high


def plane_of(estimates: Floats, equations: int, intercept: bool) -> Plane:
    slopes = np.pad(estimates.reshape(equations, -1), [(0, 0), (not intercept, 0)])
    return Plane(np.zeros(slopes.shape[1]), slopes)


@dataclass(frozen=True, eq=False)
class Step:
    loss: float
    sums: Floats
    products: CrossProducts
    coordinates: Coordinates
    pull: tuple[float, Floats] | None = None  # a penalty's strength, and the way to its centre
    corrected: Floats | None = None  # a better change than Newton's under this curvature

    @cached_property
    def derivatives(self) -> tuple[Floats, Floats]:
        gradient, curvature = self.coordinates.derivatives(self.products)
        if self.pull is None:
            return gradient, curvature
        strength, way = self.pull
        return gradient + strength * way, curvature + strength * np.eye(len(way))

    @cached_property
    def is_flat(self) -> bool:
        curvature = self.derivatives[1]
        try:
            pivots = np.linalg.cholesky(curvature).diagonal() ** 2
        except np.linalg.LinAlgError:
            return True
        return bool(pivots.min(initial=np.inf) <= _FLAT * curvature.max(initial=0))

    def along(self, gradient: Floats) -> Floats:
        curvature = self.derivatives[1]
        if self.is_flat:
            curvature = curvature + (1e-15 * curvature.max() + 1e-300) * np.eye(len(curvature))
        return np.asarray(np.linalg.solve(curvature, gradient), np.float64)

    @cached_property
    def change(self) -> Floats:
        if self.corrected is not None:
            return self.corrected
        change = self.along(self.derivatives[0])
        if len(self.sums) == 2:
            return change
        slope, bend = self.sums[3:]
        return np.append(change, slope / max(-bend, abs(slope), 1e-300))


@dataclass(frozen=True, eq=False)
class Climb:
    """A point of the negative binomial ends with log theta."""

    passes: Passes
    likelihood: Likelihood
    coordinates: Coordinates
    rounding: Rounding
    kernel: Kernel
    weight: float  # of all the rows
    firth: bool = False
    direction: Plane | None = None

    def likelihood_at(self, point: Floats) -> Likelihood:
        if len(point) == self.coordinates.basis.rank:
            return self.likelihood
        assert isinstance(self.likelihood, Single)
        theta = math.exp(min(point[-1], math.log(_LARGEST_THETA)))
        return replace(self.likelihood, family=NegativeBinomial(theta))

    def fold(self, task: Callable[[Outcomes], Merged], rows: int = 0) -> Merged:
        """By default in batches that stay in the cache."""
        own = self.coordinates
        values = int(own.products.numeric.sum()) if own.equations == 1 else len(own.basis.kept)
        return self.passes(task, rows or batch_rows(values + 1))

    def tally(self, task: Reweighting) -> tuple[Floats, CrossProducts]:
        own = self.coordinates
        # The compiled kernel makes its own blocks, and merging wide sums or a factor's is not free.
        rows = MOST_BATCH_ROWS * (1 if own.products.numeric[1:].all() else 4)
        summary = self.fold(
            task, rows if self.kernel is Kernel.COMPILED and own.equations == 1 else 0
        )
        return summary.parts[0].total, assembled(summary, own.equations, own.intercept)

    def solved(self, products: CrossProducts) -> Solution:
        own = self.coordinates
        return solve(products, own.intercept and own.equations == 1, self.rounding)

    def step(self, point: Floats, expected: bool = False) -> Step:
        likelihood, plane = self.likelihood_at(point), self.coordinates.plane(point)
        task = Reweighting(likelihood, self.kernel, plane, self.direction, expected or self.firth)
        sums, products = self.tally(task)
        loss = float(sums[0] if len(sums) == 2 else -2 * sums[2])
        if not np.isfinite(products.matrix.high).all():
            loss = math.nan
        elif self.firth:
            solution = self.solved(products)
            if solution.rank < self.coordinates.basis.rank:
                return Step(math.nan, sums, products, self.coordinates)
            # Only under the canonical link is the adjusted score the slope of anything.
            penalty = np.log(solution.remainders[:-1][solution.kept[:-1]]).sum()
            loss = loss - float(penalty) if likelihood.is_canonical else 0.0
            products = self.tally(replace(task, expected=expected, firth=solution))[1]
        return Step(loss, sums, products, self.coordinates)

    def steps(self, start: Floats, safe: Floats) -> Iterator[tuple[Floats, Step]]:
        secants = Secants()

        def corrected(point: Floats) -> Step:
            """Firth's steps lack the penalty's curvature, and in few rows would only creep."""
            step = self.step(point)
            if not math.isfinite(step.loss) or self.size(point, step.change) > _NEAR:
                return step
            return replace(step, corrected=secants.change(point, step.derivatives[0], step.along))

        has_slope = self.firth and self.likelihood.is_canonical
        return descend(corrected if has_slope else self.step, start, safe)

    def size(self, point: Floats, change: Floats) -> float:
        """The root mean square of a change to the linear predictors."""
        rank, likelihood = self.coordinates.basis.rank, self.likelihood
        unit = math.sqrt(self.weight)
        if isinstance(likelihood, Single) and likelihood.link.limits is None:
            unit = float(np.linalg.norm(point[:rank])) or 1.0  # it is in the response's units
        return float(np.linalg.norm(change[:rank])) / unit

    def first_guess(self, safe: Floats, mean: float) -> Floats:
        """Least squares on the link of the response itself."""
        if not isinstance(self.likelihood, Single):
            return safe
        sums, products = self.tally(Reweighting(self.likelihood, self.kernel, mean, self.direction))
        if not np.isfinite(products.matrix.high).all():
            return safe
        return Step(0.0, sums, products, self.coordinates).change
