"""The search for the maximum of a likelihood, or for the reason that there is none."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from slopewise.engine.summaries.base import Sums
from slopewise.errors import InputError
from slopewise.fitting.least_squares import FEWEST_DIGITS, LeastSquares
from slopewise.fitting.links import LINKS, Link
from slopewise.fitting.solution import Solution
from slopewise.models.generalised.climbing import Climb, Coordinates, Step
from slopewise.models.generalised.kind import GeneralisedKind
from slopewise.models.generalised.likelihood import SEPARATED, Likelihood, Single
from slopewise.models.generalised.outcomes import Outcomes, Passes
from slopewise.models.generalised.response import Response
from slopewise.models.generalised.reweighting import Plane, Reweighting, working_rounding
from slopewise.numeric.double_double import Floats, Integers
from slopewise.numeric.kernels import Kernel

MOST_STEPS, MOST_ROUNDS = 100, 6
# Of a step, in the root mean square of its change to the linear predictor. The estimates take it,
# and are far closer still; the standard errors are from the point before.
SETTLED = 1e-9
# A step this small that fails to shrink is only rounding.
_STALLED, _STEPS_TO_STALL = 1e-6, 4
# While no row moves by this much, its residual keeps its sign, which proves that none is separated.
_LARGEST_MOVE = 1e-3
_STEPS_BEFORE_DOUBT = 12
_MOST_CANCELLATION = 1e5  # in the design, under which a fast kernel's steps still converge


class _Reached(NamedTuple):
    climb: Climb
    point: Floats
    step: Step
    is_settled: bool


@dataclass(frozen=True, eq=False)
class Maximum:
    likelihood: Likelihood
    sums: LeastSquares  # of the response on the design, which settles what is aliased
    response: Response
    solution: Solution  # of the working response at the maximum
    deviance: float
    pearson: float
    direction: Plane | None  # of separation


def climb_of(passes: Passes, likelihood: Likelihood, sums: LeastSquares, firth: bool) -> Climb:
    design, equations = sums.solution, likelihood.equations
    coordinates = Coordinates(sums.products, design, equations, design.intercept)
    rounding = working_rounding(sums.rounding, equations, design.intercept)
    # The steps correct their own rounding, unless the columns are all but dependent.
    is_hard = design.cancellation[:-1][design.kept[:-1]].max(initial=0) > _MOST_CANCELLATION
    kernel = sums.kernel if is_hard or sums.kernel is Kernel.COMPILED else Kernel.FAST
    weight = design.weight
    climb = Climb(passes, likelihood, coordinates, rounding, kernel, weight, firth)
    return climb if equations == 1 else _rebased(climb, design, None) or climb


def _rebased(climb: Climb, design: Solution, direction: Plane | None) -> Climb | None:
    """In the coordinates of the rows that are not separated. None if all are."""
    level = Plane(design.centre[:-1], np.zeros((climb.likelihood.equations, len(design.kept) - 1)))
    for kernel in dict.fromkeys([climb.kernel, Kernel.PRECISE]):
        products = climb.tally(Reweighting(climb.likelihood, kernel, level, direction))[1]
        if not products.weight:
            return None
        basis = climb.solved(products)
        is_whole = basis.rank == climb.likelihood.equations * design.rank
        if is_whole or basis.digits >= FEWEST_DIGITS:
            break
    coordinates = replace(climb.coordinates, products=products, basis=basis)
    return replace(climb, coordinates=coordinates, direction=direction)


@dataclass(frozen=True, eq=False)
class Search:
    kind: GeneralisedKind
    sums: LeastSquares
    response: Response
    climb: Climb
    terms: Integers  # the number of each column's term, from 1; the constant's is 0
    settled: float = SETTLED

    @property
    def mean(self) -> float:
        totals = self.response.totals
        return float(totals[1] / (totals.sum() if self.kind.family == "binomial" else totals[0]))

    def safe(self, climb: Climb) -> Floats:
        """The fit with no predictors, or near it."""
        totals, likelihood = self.response.totals, climb.likelihood
        if not isinstance(likelihood, Single):
            return climb.coordinates.level(np.log(totals[1:] / totals[0]))
        mean = totals[1] / self.response.exposure if likelihood.link.name == "log" else self.mean
        return climb.coordinates.level(likelihood.link(np.array([mean])))

    def run(self, start: Floats | None) -> Maximum:
        climb, kind = self.climb, self.kind
        has_limits = LINKS[kind.link_name].limits is not None and kind.family != "gamma"
        if kind.firth or not has_limits:
            return self.finish(self.with_theta(self.settle(climb, start)))
        reached = self.ascend(climb, start, _STEPS_BEFORE_DOUBT // (1 if start is None else 2))
        if not reached.is_settled:
            from slopewise.models.generalised.separation import separating_direction

            start = reached.point
            if direction := separating_direction(climb, self.sums.solution, self.terms):
                if (rest := _rebased(climb, self.sums.solution, direction)) is None:
                    # The likelihood then has no curvature, so the design's stands in.
                    found = climb.coordinates.basis, 0.0, 0.0, direction
                    return Maximum(climb.likelihood, self.sums, self.response, *found)
                if rest.coordinates.basis.rank < climb.coordinates.basis.rank:
                    climb, start = rest, None
            reached = self.settle(climb, start)
        return self.finish(self.with_theta(reached))

    def with_theta(self, reached: _Reached) -> _Reached:
        """From a Poisson fit to the negative binomial, if that is the family."""
        if self.kind.family != "negative-binomial":
            return reached
        climb, link = reached.climb, LINKS[self.kind.link_name]
        task = partial(_excess, climb.direction, link, climb.coordinates.plane(reached.point))
        excess, squares = climb.fold(task).total
        if excess <= 1e-4 * math.sqrt(squares):  # theta is infinite, or as good as
            return reached
        return self.settle(climb, np.append(reached.point, math.log(squares / excess)))

    def settle(self, climb: Climb, start: Floats | None) -> _Reached:
        """Weights that span many powers of ten, as beside a wild value, need other coordinates."""
        design = climb.coordinates
        for _ in range(MOST_ROUNDS):
            reached = climb, point, step, is_settled = self.ascend(climb, start, 0)
            own = climb.coordinates
            if is_settled and own is design:
                return reached
            # In the weights' coordinates, estimates that run off would seem to settle.
            size, move = (
                np.linalg.norm(design.point_of(own.plane(v))) for v in (point, step.change)
            )
            if is_settled and move < _LARGEST_MOVE * max(1.0, float(size) / 10):
                return reached
            climb = replace(climb, kernel=Kernel.PRECISE)
            products = climb.step(point, expected=True).products
            if (basis := climb.solved(products)).rank != own.basis.rank:
                break
            coordinates = replace(own, products=products, basis=basis)
            climb = replace(climb, coordinates=coordinates, weight=basis.weight)
            start = np.append(coordinates.point_of(own.plane(point)), point[basis.rank :])
        raise self.failure()

    def ascend(self, climb: Climb, start: Floats | None, patience: int) -> _Reached:
        """With `patience`, it stops after so many steps if separation may be why they go on."""
        safe = self.safe(climb)
        if start is None:
            start = climb.first_guess(safe, self.mean) if self.sums.solution.df_model else safe
        safe = np.append(safe, start[len(safe) :])
        reach = math.sqrt(climb.weight / self.response.lightest)
        reached, least, improved = None, math.inf, 0
        for count, (point, step) in enumerate(islice(climb.steps(start, safe), MOST_STEPS), 1):
            reached, size = _Reached(climb, point, step, False), climb.size(point, step.change)
            if len(point) > climb.coordinates.basis.rank:  # theta counts as far as it is known
                known = min(1.0, math.sqrt(abs(step.sums[4]) / climb.weight))
                size = max(size, abs(step.change[-1]) * known)
            if (step.is_flat and count > 1) or (count >= patience > 0 and size * reach > 0.1):
                break
            least, improved = (size, count) if size < least else (least, improved)
            if size < self.settled or (size < _STALLED and count >= improved + _STEPS_TO_STALL):
                is_proved = not patience or size * reach < _LARGEST_MOVE
                return reached._replace(is_settled=is_proved and not step.is_flat)
        if reached is None:
            raise self.failure()
        return reached

    def finish(self, reached: _Reached) -> Maximum:
        """The covariance is from the expected information, as R's is."""
        climb, point, step, _ = reached
        likelihood, plane = climb.likelihood_at(point), climb.coordinates.plane(point)
        slopes, centre = climb.coordinates.flat(plane)
        for kernel in dict.fromkeys([climb.kernel, Kernel.PRECISE]):
            if kernel is not climb.kernel or climb.firth or not likelihood.is_canonical:
                step = replace(climb, kernel=kernel).step(point, expected=True)
            solution = climb.solved(step.products.plus(slopes, centre))
            if solution.digits >= FEWEST_DIGITS:
                break
        if solution.rank < climb.coordinates.basis.rank or not math.isfinite(step.loss):
            raise self.failure()
        found = max(float(step.sums[0]), 0.0), float(step.sums[1]), climb.direction
        return Maximum(likelihood, self.sums, self.response, solution, *found)

    def failure(self) -> InputError:
        kind, mend = self.kind, "Look for a wild value, and try fewer terms."
        if kind.link and (
            LINKS[kind.link].limits is None or (kind.family, kind.link) == ("binomial", "log")
        ):
            mend = (
                f"With --link {kind.link} the best fit may put a mean at the edge of its range. "
                "Use the default link."
            )
        return InputError(f"The fit did not converge, so there are no estimates to give. {mend}")


def _excess(direction: Plane | None, link: Link, plane: Plane, rows: Outcomes) -> Sums:
    """The sums whose ratio is the moment estimate of 1 / theta."""
    linear = plane.at(rows.columns)[0] + (0.0 if rows.offset is None else rows.offset)
    mean = link.means(linear).mean
    if direction is not None:
        mean = mean * (np.abs(direction.at(rows.columns)[0]) < SEPARATED)
    return Sums(np.array([(rows.y - mean) ** 2 - rows.y, mean**2]) @ rows.weights_or_ones)
