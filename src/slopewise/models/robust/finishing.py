"""Takes a start to the S estimate of all the rows, and that to the MM estimate, by folds."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from slopewise.engine.summaries.base import Several, Sums
from slopewise.engine.summaries.cross_products import CrossProducts
from slopewise.errors import InputError
from slopewise.fitting.least_squares import FEWEST_DIGITS, kernels_to_try
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.solution import Solution, solve
from slopewise.formula.observations import Observations
from slopewise.models.linear.in_hand import Line
from slopewise.models.robust.bisquare import EFFICIENT, MEAN_LOSS, RESISTANT, Bisquare
from slopewise.models.robust.search import rescaled
from slopewise.numeric.double_double import DoubleDouble, Floats
from slopewise.numeric.kernels import Kernel

_MOST_PASSES = 500
_NEAR = 0.05  # scales, by which a step moves a typical row, within which Newton's is tried
_LEAST_CURVATURE = 0.02  # that a step assumes; it is raised for a while after one is taken back
# After a step this short, Newton's next would be lost in rounding or, for S, in the scale.
_SETTLED = {RESISTANT: 1e-4, EFFICIENT: 1e-7}


def scaled(line: Line, scale: float, rows: Observations) -> Floats:
    residuals = line.residuals(rows) / scale
    return residuals if rows.weights is None else residuals * np.sqrt(rows.weights)


def weighted_products(
    rows: Observations, weights: Floats, kernel: Kernel, y: DoubleDouble | None = None
) -> CrossProducts:
    weights = weights if rows.weights is None else weights * rows.weights
    return CrossProducts.of(rows.columns, y or rows.response, weights, kernel, logs=False)


def _sums(
    loss: Bisquare, line: Line, scales: tuple[float, float], kernel: Kernel, rows: Observations
) -> Several[CrossProducts, CrossProducts, Sums]:
    """The `scales` are this pass's and the last one's."""
    u = scaled(line, scales[0], rows)
    near = DoubleDouble(np.clip(u, -loss.reach, loss.reach) / np.sqrt(rows.weights_or_ones))
    products = (weighted_products(rows, of(u), kernel, near) for of in (loss.weight, loss.sag))
    now = loss.loss(u).sum()
    then = now if scales[0] == scales[1] else loss.loss(u * (scales[0] / scales[1])).sum()
    return Several(
        next(products), next(products), Sums(np.array([now, then, loss.stretch(u).sum()]))
    )


def _minimised(
    plain: Parametric, loss: Bisquare, line: Line, scale: float, least: float
) -> tuple[Line, float]:
    """Reweighting never raises the loss, but is slow. So Newton's step is tried, and taken back."""
    sums, intercept = plain.sums, plain.solution.intercept
    wanted = MEAN_LOSS * plain.solution.df_residual
    last_scale, last_loss, safe, last_size = scale, math.inf, None, math.inf
    least_curvature = _LEAST_CURVATURE
    for _ in range(_MOST_PASSES):
        task = partial(_sums, loss, line, (scale, last_scale), sums.kernel)
        products, sags, totals = plain.frame.fold(task, "Fitting", plain.rows_a_batch).parts
        now, then, stretch = totals.total
        if safe is not None and then > last_loss * (1 + 1e-12):
            line, safe, least_curvature = safe, None, min(1.0, 8 * least_curvature)
            continue
        least_curvature = max(_LEAST_CURVATURE, least_curvature / 2)
        solution = solve(products, intercept)
        step = _reweighted_step(solution)
        safe, size = line.moved(solution, step * scale), np.linalg.norm(step) / plain.n**0.5
        sizes, directions = np.linalg.eigh(np.eye(solution.rank) - solution.whitened(sags))
        if size < _NEAR:
            step = directions @ (step @ directions / np.maximum(np.abs(sizes), least_curvature))
        line, safe = line.moved(solution, step * scale), safe if size < _NEAR else None
        size *= 1 if sizes.min(initial=1) > least_curvature else 100  # the step was not Newton's
        last_scale, last_loss = scale, now
        if loss is RESISTANT:
            scale = max(least, float(rescaled(np.array(scale), now - wanted, stretch)))
        # Near the rounding of the residuals, steps stop shrinking.
        is_rounding = size > last_size / 2 and size * scale < 100 * least
        # But a sample's scale can be zero where the table's is not, and it must climb from there.
        is_rounding &= scale < 1.1 * last_scale
        if (size < _SETTLED[loss] and math.isclose(scale, last_scale, rel_tol=1e-5)) or is_rounding:
            return line, scale
        last_size = size
    raise InputError(
        f"The robust fit does not settle in {_MOST_PASSES} passes. Try another --seed, drop some "
        "terms, or use --method quantile."
    )


def _reweighted_step(solution: Solution) -> Floats:
    """Whitened, from the fit of the residuals."""
    step = solution.effects[:-1][solution.kept[:-1]].copy()
    if solution.intercept:
        step[0] += solution.centre[-1] * math.sqrt(solution.weight)
    return step


@dataclass(frozen=True, eq=False)
class Finished:
    resistant: Line  # the S estimate
    scale: float
    is_exact: bool  # so many rows lie on one fit that the scale is only rounding
    solution: Solution  # of least squares, with the MM estimate's own weights


def finish(plain: Parametric, start: Line, scale: float, least: float) -> Finished:
    """`plain` is the fit by least squares."""
    resistant, scale = _minimised(plain, RESISTANT, start, scale, least)
    is_exact = scale <= least or plain.solution.is_exact
    line = resistant if is_exact else _minimised(plain, EFFICIENT, resistant, scale, least)[0]
    for kernel in kernels_to_try(plain.sums.kernel):
        products = plain.frame.fold(partial(_final, line, scale, kernel), "Fitting")
        solution = solve(products, plain.solution.intercept, plain.sums.rounding)
        if solution.digits >= FEWEST_DIGITS:
            break
    return Finished(
        resistant,
        scale,
        is_exact,
        replace(solution, kept=np.append(solution.kept[:-1], not is_exact)),
    )


def _final(line: Line, scale: float, kernel: Kernel, rows: Observations) -> CrossProducts:
    return weighted_products(rows, EFFICIENT.weight(scaled(line, scale, rows)), kernel)
