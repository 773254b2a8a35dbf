"""The cost J(θ) = mean squared error, from cross-products, in the coordinates of the descent."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from slopewise.engine.summaries.cross_products import CrossProducts
from slopewise.fitting.solution import Solution
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import DoubleDouble, Floats, Integers

# An estimate that is this small beside the response's spread is judged by that size instead.
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True, eq=False)
class Cost:
    """θ multiplies the columns that are not aliased, less `centres` and over `scales`.

    The exact solution only judges how near a θ is. No step is taken from it.
    """

    solution: Solution
    places: Integers  # in [1 X]
    centres: Floats
    scales: Floats
    moments: DoubleDouble  # mean products of those columns with themselves and, last, the response

    @staticmethod
    def of(products: CrossProducts, solution: Solution, scale: bool) -> Cost:
        places = np.flatnonzero(solution.kept[:-1])
        shifts = np.zeros(len(products.shifts))
        if scale and solution.intercept:
            shifts[1:-1] = products.means[1:-1]
        moments = (
            products.about(shifts).matrix[np.ix_(places, np.append(places, -1))] / products.weight
        )
        scales = np.sqrt(np.diag(moments.high)) if scale else np.ones(len(places))
        moments = moments / scales[:, None] / np.append(scales, 1.0)
        return Cost(solution, places, shifts[places], scales, moments)

    @cached_property
    def spectrum(self) -> tuple[Floats, Floats]:
        """The curvatures of J, ascending, and their directions."""
        curvatures, directions = np.linalg.eigh(2 * self.moments.high[:, :-1])
        return np.maximum(curvatures, 1e-15 * curvatures[-1]), directions

    @property
    def stable_rate(self) -> float:
        """Batch steps diverge from this rate on."""
        return float(2 / self.spectrum[0][-1])

    def gradient(self, theta: Floats) -> Floats:
        return 2 * (self.moments * np.append(theta, -1.0)).sum().high

    def columns(self, columns: Columns) -> Floats:
        dense = columns.dense()[:, self.places - (not columns.intercept)]
        return (dense - self.centres) / self.scales

    def theta_of(self, estimates: Floats) -> Floats:
        theta = estimates * self.scales
        theta[0] += estimates @ self.centres
        return theta

    def estimates_at(self, theta: Floats) -> Floats:
        """In the columns' own units. The last axis runs over the coefficients."""
        estimates = theta / self.scales
        estimates[..., 0] -= estimates @ self.centres
        return estimates

    @cached_property
    def _best(self) -> Floats:
        solution = self.solution
        exact = -solution.combinations[-1, self.places]
        best = exact.high * self.scales
        if solution.intercept:
            moved = exact * (DoubleDouble(self.centres) - solution.centre[self.places])
            best[0] = (moved.sum() + exact[0] + solution.centre[-1]).high
        return best

    def excess(self, theta: Floats) -> Floats:
        """J above its least value."""
        curvatures, directions = self.spectrum
        with np.errstate(all="ignore"):
            excess: Floats = ((theta - self._best) @ directions) ** 2 @ curvatures / 2
        return excess

    @cached_property
    def _yardsticks(self) -> Floats:
        solution, exact = self.solution, self.estimates_at(self._best)
        spreads = solution.norms / np.sqrt(solution.weight)
        response = spreads[-1] or abs(solution.centre[-1]) or 1.0
        least = response / spreads[self.places]
        if solution.intercept:  # which is a difference of the other terms, and rounds as they do
            least[0] += np.abs(exact) @ np.abs(solution.centre[self.places])
        yardsticks: Floats = np.maximum(np.abs(exact), _NEGLIGIBLE * least)
        return yardsticks

    def gap(self, theta: Floats) -> float:
        """The largest relative difference between an estimate and least squares'."""
        return float(np.max(np.abs(self.estimates_at(theta - self._best)) / self._yardsticks))

    def solution_at(self, theta: Floats) -> Solution:
        """For the estimates and fitted values at θ. Its other figures are still least squares'."""
        change = (theta - self._best) / self.scales
        change[0] += change @ (self.solution.centre[self.places] - self.centres)
        combinations = self.solution.combinations.copy()
        combinations[-1, self.places] = combinations[-1, self.places] - change
        return replace(self.solution, combinations=combinations)
