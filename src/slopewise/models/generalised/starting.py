"""A start for a large table, so good that one pass of cross-products is mostly all it needs.

Nothing here affects the result, which Newton's method then confirms or corrects.
"""

import math
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from slopewise.engine.summaries.base import Sums
from slopewise.fitting.newton import Secants, descend
from slopewise.models.generalised.climbing import Climb, Step
from slopewise.models.generalised.likelihood import Likelihood
from slopewise.models.generalised.outcomes import Held, Outcomes
from slopewise.models.generalised.reweighting import Plane
from slopewise.numeric.double_double import Floats
from slopewise.numeric.kernels import Kernel

STRIDE = 17  # a sample takes one row in so many; a prime, which few tables repeat by
_ROUGH = 0.05  # a step this small leaves less error than a sample has anyway
_MOST_STEPS = 30
POLISHED = 2e-8  # a step this small is not worth another pass over a large table
_LEAST_SHRINKING = 0.6  # of each step beside the last, or else Newton's would be quicker


def warm_start(climb: Climb, sample: Outcomes, fewest: int, safe: Floats) -> Floats:
    point, step = _on_sample(climb, sample, fewest, safe)
    if step is None or step.is_flat:
        return point
    curvature = step.derivatives[1] * climb.weight / sample.weights_or_ones.sum()
    return _polished(climb, point, np.linalg.inv(curvature))


def _on_sample(
    climb: Climb, sample: Outcomes, fewest: int, safe: Floats
) -> tuple[Floats, Step | None]:
    """Started from a smaller sample. A light pull towards `safe` keeps the fit finite."""
    own, start, strength = replace(climb, passes=Held([sample]), firth=False), safe, math.nan
    if len(sample) >= STRIDE * fewest:
        smaller = sample.take(np.arange(0, len(sample), STRIDE))
        start = _on_sample(climb, smaller, fewest, safe)[0]

    def step_from(point: Floats) -> Step:
        nonlocal strength
        step, way = own.step(point), safe - point
        if math.isnan(strength) and math.isfinite(step.loss):  # that of one row a coefficient
            strength = float(np.trace(step.derivatives[1])) / len(sample)
        return replace(step, loss=step.loss + strength * float(way @ way), pull=(strength, way))

    for point, step in islice(descend(step_from, start, safe), _MOST_STEPS):
        start = point
        if climb.size(point, step.change) < _ROUGH:
            return point + step.change, step
    return start, None


def _polished(climb: Climb, point: Floats, inverse: Floats) -> Floats:
    """Steps from the scores of all the rows, under the sample's curvature."""
    best, last, secants = point, math.inf, Secants()
    for _ in range(_MOST_STEPS):
        task = partial(_score_sums, climb.likelihood, climb.kernel, climb.coordinates.plane(point))
        gradient = climb.coordinates.gradient(climb.fold(task).total)
        change = secants.change(point, gradient, inverse.dot)
        size = climb.size(point, change)
        if not size < min(_LEAST_SHRINKING * last, 1.0):
            return point if size < last < math.inf else best
        best, point = point, point + change
        if 2 * size * (size / last or 1.0) < POLISHED:  # the next would be, going by this one
            break
        last = size
    return point


def _score_sums(likelihood: Likelihood, kernel: Kernel, plane: Plane, rows: Outcomes) -> Sums:
    with np.errstate(all="ignore"):
        linear = plane.at(rows.columns, kernel)
        scores = likelihood.scores(rows, linear if rows.offset is None else linear + rows.offset)
        sums = rows.columns.sums_compiled if plane.is_compiled(kernel) else rows.columns.sums
        return Sums(np.array([sums(plane.centre, own) for own in scores]))
