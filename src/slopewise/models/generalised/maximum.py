"""From the rows to the maximum of their likelihood, or to the reason that there is none."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from slopewise.engine.summaries.base import Several, Sums
from slopewise.errors import InputError
from slopewise.fitting.families import Binomial, Family, Gamma, Poisson
from slopewise.fitting.frame import ModelFrame
from slopewise.fitting.least_squares import FEWEST_DIGITS, LeastSquares, first_pass
from slopewise.fitting.links import LINKS, Link
from slopewise.fitting.solution import Solution
from slopewise.formula.observations import Observations
from slopewise.formula.terms import WIDEST
from slopewise.models.generalised.climbing import Climb, Coordinates, Step
from slopewise.models.generalised.kind import GeneralisedKind
from slopewise.models.generalised.likelihood import SEPARATED, Likelihood, Multinomial, Single
from slopewise.models.generalised.outcomes import Held, Outcomes, Passes, Streamed, is_held
from slopewise.models.generalised.response import (
    Response,
    check_response,
    refuse_constant,
    response_of,
)
from slopewise.models.generalised.reweighting import Plane, Reweighting, working_rounding
from slopewise.models.generalised.starting import POLISHED, STRIDE, warm_start
from slopewise.numeric.double_double import Floats
from slopewise.numeric.kernels import Kernel

MOST_STEPS = 500
SAMPLE_CELLS = 1 << 21
# Of a step, in the root mean square of its change to the linear predictor. The estimates take it,
# and are far closer still; the standard errors are from the point before.
SETTLED = 1e-9
# A step this small that fails to shrink is only rounding.
_STALLED, _STEPS_TO_STALL = 1e-6, 4
# While no row moves by this much, its residual keeps its sign, which proves that none is separated.
_LARGEST_MOVE = 1e-3
_STEPS_BEFORE_DOUBT = 12


@dataclass(frozen=True, eq=False)
class Maximum:
    likelihood: Likelihood
    sums: LeastSquares  # of the response on the design, which settles what is aliased
    response: Response
    solution: Solution  # of the working response at the maximum
    deviance: float
    pearson: float
    direction: Plane | None  # of separation


def likelihood_of(kind: GeneralisedKind, classes: int, binary: bool) -> Likelihood:
    """A negative binomial starts as Poisson."""
    if kind.family == "multinomial":
        return Multinomial(classes - 1)
    families: dict[str | None, Family] = {"binomial": Binomial(binary), "gamma": Gamma()}
    return Single(families.get(kind.family, Poisson()), LINKS[kind.link_name])


def maximum(kind: GeneralisedKind, frame: ModelFrame) -> Maximum:
    design, family = frame.design, str(kind.family)
    equations = max(1, len(design.classes) - 1)
    if (count := equations * len(design.coefficients)) > WIDEST:
        raise InputError(
            f"With {equations + 1} classes the model has {count:,} coefficients, past the limit of "
            f"{WIDEST:,}. Drop some terms, or merge some classes."
        )
    rows, fewest = frame.source.rows, max(1000, 10 * count)
    stride = max(STRIDE, rows * (len(design.layout.strands) + 3) // SAMPLE_CELLS | 1)
    look = partial(
        _first_look,
        family,
        stride if rows >= stride * fewest and count > equations else 0,
        is_held(frame),
    )
    sums, summary = first_pass(frame, look)
    response, drawn, held = summary.parts
    refuse_constant(family, design, response)
    passes = Held(held.total) if held.total else Streamed(frame, not sums.left_out.rows)
    likelihood = likelihood_of(kind, len(design.classes), response.binary)
    climb = _climb(passes, likelihood, sums, kind.firth)
    search = _Search(kind, sums, response, climb)
    if sum(map(len, drawn.total)) < fewest / 2:
        return search.run(None)
    start = warm_start(climb, Outcomes.joined(drawn.total), fewest, search.safe(climb))
    return replace(search, settled=POLISHED).run(start)


def _first_look(
    family: str, stride: int, holds: bool, rows: Observations
) -> Several[Response, Sums, Sums]:
    """The response summed up, and lists of a sample of the rows and of them all."""
    check_response(family, rows)
    outcomes, drawn = Outcomes.of(rows), []
    if stride:
        labels = rows.batch.labels
        if isinstance(labels, range):
            drawn.append(outcomes.take(np.arange(-labels.start % stride, len(rows), stride)))
        else:
            drawn.append(outcomes.take(np.flatnonzero(labels % stride == 0)))
    response = response_of(family, rows.design, outcomes)
    return Several(response, Sums(drawn), Sums([outcomes] if holds else []))


def _climb(passes: Passes, likelihood: Likelihood, sums: LeastSquares, firth: bool) -> Climb:
    design, equations = sums.solution, likelihood.equations
    coordinates = Coordinates(sums.products, design, equations, design.intercept)
    rounding = working_rounding(sums.rounding, equations, design.intercept)
    # The steps correct their own rounding, unless the columns are all but dependent.
    is_hard = design.cancellation[:-1][design.kept[:-1]].max(initial=0) > 1e3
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
class _Search:
    kind: GeneralisedKind
    sums: LeastSquares
    response: Response
    climb: Climb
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
        climb, likelihood = self.climb, self.climb.likelihood
        limits = not isinstance(likelihood, Single) or likelihood.link.limits
        doubts = bool(limits) and not self.kind.firth and self.kind.family != "gamma"
        patience = _STEPS_BEFORE_DOUBT // (1 if start is None else 2)
        point, step, settled = self.ascend(climb, start, patience if doubts else 0)
        if doubts and not settled:
            from slopewise.models.generalised.separation import separating_direction

            if direction := separating_direction(climb, self.sums.solution):
                if (rest := _rebased(climb, self.sums.solution, direction)) is None:
                    # The likelihood then has no curvature, so the design's stands in.
                    solution = climb.coordinates.basis
                    return Maximum(
                        likelihood, self.sums, self.response, solution, 0.0, 0.0, direction
                    )
                if rest.coordinates.basis.rank < climb.coordinates.basis.rank:
                    climb, point = rest, None
            point, step, settled = self.ascend(climb, point, 0)
        if settled and point is not None and self.kind.family == "negative-binomial":
            plane = climb.coordinates.plane(point)
            excess, squares = climb.fold(
                partial(_excess, climb.direction, LINKS[self.kind.link_name], plane)
            ).total
            if excess > 1e-4 * math.sqrt(squares):  # otherwise theta is infinite, or as good as
                start = np.append(point, math.log(squares / excess))
                point, step, settled = self.ascend(climb, start, 0)
        if not settled or point is None or step is None:
            raise self.failure()
        return self.finish(climb, point, step)

    def ascend(
        self, climb: Climb, start: Floats | None, patience: int
    ) -> tuple[Floats | None, Step | None, bool]:
        """The last point and its step. With `patience`, it stops early if separation may be why."""
        safe = self.safe(climb)
        if start is None:
            start = climb.first_guess(safe, self.mean) if self.sums.solution.df_model else safe
        safe = np.append(safe, start[len(safe) :])
        reach = math.sqrt(climb.weight / self.response.lightest)
        point, step, least, improved = None, None, math.inf, 0
        for count, (point, step) in enumerate(islice(climb.steps(start, safe), MOST_STEPS), 1):
            size = climb.size(point, step.change)
            if len(point) > climb.coordinates.basis.rank:  # theta counts as far as it is known
                known = min(1.0, math.sqrt(abs(step.sums[4]) / climb.weight))
                size = max(size, abs(step.change[-1]) * known)
            if patience and (step.is_flat or (count >= patience and size * reach > 0.1)):
                break
            least, improved = (size, count) if size < least else (least, improved)
            if size < self.settled or (size < _STALLED and count >= improved + _STEPS_TO_STALL):
                return point, step, not patience or size * reach < _LARGEST_MOVE
        return point, step, False

    def finish(self, climb: Climb, point: Floats, step: Step) -> Maximum:
        """The covariance is from the expected information, as R's is."""
        likelihood, plane = climb.likelihood_at(point), climb.coordinates.plane(point)
        slopes, centre = plane.slopes[0], plane.centre
        if likelihood.equations > 1:
            slopes = np.append(0.0, plane.slopes[:, not climb.coordinates.intercept :])
            centre = 0 * slopes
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
