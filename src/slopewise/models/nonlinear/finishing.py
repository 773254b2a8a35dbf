"""The last steps, each a fold over all the rows. They settle whether the fit has converged."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice

import numpy as np

from slopewise.engine.summaries.base import Several, Sums
from slopewise.engine.summaries.cross_products import CrossProducts
from slopewise.fitting.frame import ModelFrame, batch_rows
from slopewise.fitting.least_squares import FEWEST_DIGITS, kernels_to_try, quickest_kernel
from slopewise.fitting.newton import Secants, descend
from slopewise.fitting.solution import Solution, solve
from slopewise.formula.design import Predictors
from slopewise.formula.observations import Observations
from slopewise.models.nonlinear.equation import Equation
from slopewise.models.nonlinear.kind import NonlinearKind
from slopewise.models.nonlinear.posing import bounds_of, inputs
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import DoubleDouble, Floats
from slopewise.numeric.kernels import Kernel

MOST_STEPS = 60
_PATIENCE = 5  # steps that bring it no closer
# How far the next step would move the fit, in standard errors: Bates and Watts's relative offset.
_AIM, _ENOUGH = 1e-9, 1e-5
_DIGITS = 2e-11
_ROUNDING = 1e-15  # of a fitted value


@dataclass(frozen=True, eq=False)
class Linearised:
    """The least-squares problem at a point: the slopes against the working response."""

    point: Floats
    bounds: Floats
    residual: CrossProducts  # of the slopes and the residual
    squares: float  # NaN if the equation is undefined at some row
    scale: float  # a variance near the errors', so that `loss` has no units
    secants: Secants
    kernel: Kernel

    @property
    def loss(self) -> float:
        return (
            self.squares / self.scale if np.isfinite(self.residual.matrix.high).all() else math.nan
        )

    @cached_property
    def products(self) -> CrossProducts:
        return self.residual.plus(np.append(0.0, self.point), np.zeros(len(self.point) + 1))

    @cached_property
    def solution(self) -> Solution:
        """With the point's own sum of squares, which at a bound is not the least."""
        solution = solve(self.products, False)
        kept = np.append(
            solution.kept[:-1],
            self.squares > solution.floors[-1] ** 2 + self._rounding**2 * solution.rows,
        )
        return replace(
            solution, remainders=np.append(solution.remainders[:-1], self.squares), kept=kept
        )

    @cached_property
    def _sums(self) -> Floats:
        return self.residual.about(np.zeros(len(self.point) + 2)).matrix.high[1:-1, 1:]

    @property
    def _rounding(self) -> float:
        size = float(np.abs(self.point) @ np.sqrt(np.diag(self._sums)))
        return _ROUNDING * size / math.sqrt(self.residual.rows)

    @cached_property
    def _root(self) -> Floats:
        """Of the covariance, given that a parameter which presses on its bound stays there."""
        pull, (low, high), root = self._sums[:, -1], self.bounds, self.solution.root
        pressing = ((self.point <= low) & (pull <= 0)) | ((self.point >= high) & (pull >= 0))
        if not pressing.any():
            return root
        root = root @ np.linalg.qr(root[pressing].T, mode="complete")[0][:, pressing.sum() :]
        return np.where(pressing[:, None], 0.0, root)

    @property
    def offset(self) -> float:
        """Beyond what rounding accounts for."""
        length = (
            float(np.linalg.norm(self._sums[:, -1] @ self._root))
            - self._rounding * len(self.point) ** 0.5
        )
        return float(length / math.sqrt(self.squares / self.residual.rows)) if length > 0 else 0.0

    @property
    def is_close(self) -> bool:
        """In many rows, ten digits come sooner than so small a share of a standard error."""
        step = self._root @ (self._sums[:, -1] @ self._root)
        has_digits = bool((np.abs(step) <= _DIGITS * np.abs(self.point)).all())
        return self.offset <= (_ENOUGH if has_digits else _AIM)

    @property
    def change(self) -> Floats:
        root = self._root
        change = self.secants.change(
            self.point, self._sums[:, -1], lambda pull: root @ (pull @ root)
        )
        return np.asarray(
            np.clip(self.point + change * root.any(axis=1), *self.bounds) - self.point
        )


def finish(
    frame: ModelFrame, kind: NonlinearKind, equation: Equation, start: Floats, scale: float
) -> tuple[Linearised | None, bool]:
    """The closest point, if the equation is defined at any, and whether that is a minimum."""
    best, bounds = None, bounds_of(kind, equation)[1]

    def at(kernel: Kernel, secants: Secants, point: Floats) -> Linearised:
        task = partial(_summarise, kind, equation, point := np.clip(point, *bounds), kernel)
        products, squares = frame.fold(task, "Fitting", batch_rows(4 * len(point))).parts
        return Linearised(point, bounds, products, float(squares.total), scale, secants, kernel)

    for kernel in kernels_to_try(quickest_kernel(frame)):
        steps = (step for _, step in descend(partial(at, kernel, Secants()), start, start))
        best = _closest(islice(steps, MOST_STEPS), equation.has_kinks)
        if best is None or best.solution.digits >= FEWEST_DIGITS:
            break
        start = best.point
    if best is None or best.solution.aliased.any():
        return best, False
    return best, best.offset <= _ENOUGH or equation.has_kinks


def _closest(steps: Iterable[Linearised], has_kinks: bool) -> Linearised | None:
    best, idle = None, 0
    for step in steps:
        # Near the end the loss changes by less than its rounding, and only the offset tells.
        if (
            best is None
            or step.loss < best.loss - (0 if has_kinks else 1e-3)
            or (step.offset < best.offset and not has_kinks)
        ):
            best, idle = step, 0
        else:
            idle += 1
        if step.solution.aliased.any() or step.is_close or idle >= _PATIENCE:
            break
    return best


def _summarise(
    kind: NonlinearKind, equation: Equation, point: Floats, kernel: Kernel, rows: Observations
) -> Several[CrossProducts, Sums]:
    fitted, columns = tangent(kind, equation, point, rows)
    with np.errstate(all="ignore"):
        residual = rows.response.high - fitted
        squares = residual**2 @ rows.weights_or_ones
    return Several(
        CrossProducts.of(columns, DoubleDouble(residual), rows.weights, kernel), Sums(squares)
    )


def tangent(
    kind: NonlinearKind, equation: Equation, point: Floats, rows: Predictors
) -> tuple[Floats, Columns]:
    """The fitted values, and their slopes along each parameter."""
    curve = equation.on(inputs(kind, rows), len(rows))
    (fitted,), (slopes,) = curve(point[None], range(len(point)))
    slopes[:, ~np.isfinite(fitted)] = np.nan
    return fitted, Columns.of([*slopes], intercept=False)
