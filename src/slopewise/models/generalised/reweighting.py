"""One pass of the iteration: the likelihood's derivatives, summed as weighted cross-products."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import starmap
from typing import Any

import numpy as np

from slopewise.engine.summaries.base import Several, Sums
from slopewise.engine.summaries.cross_products import CrossProducts
from slopewise.fitting.solution import Solution
from slopewise.formula.rounding import DOUBLE_ROUNDING, Rounding
from slopewise.models.generalised.likelihood import Likelihood, Single, pairs, working
from slopewise.models.generalised.outcomes import Outcomes
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import DoubleDouble, Floats
from slopewise.numeric.kernels import Kernel


@dataclass(frozen=True, eq=False)
class Plane:
    """A linear predictor for each equation."""

    centre: Floats  # over [1 X], as are the slopes
    slopes: Floats  # (equations, width)

    def is_compiled(self, kernel: Kernel) -> bool:
        """Several equations are a product of matrices, which BLAS does better."""
        return kernel is Kernel.COMPILED and len(self.slopes) == 1

    def at(self, columns: Columns, kernel: Kernel = Kernel.FAST) -> Floats:
        if self.is_compiled(kernel):
            return columns.times_compiled(self.centre, self.slopes[0])[None]
        return columns.times(self.centre, self.slopes.T).T


@dataclass(frozen=True, eq=False)
class Reweighting:
    """The task. Its summary is the likelihood's sums, then a block for each pair of outcomes."""

    likelihood: Likelihood
    kernel: Kernel
    plane: Plane | float  # a number is the mean response, and starts each row near its own
    direction: Plane | None = None  # of separation
    expected: bool = True
    firth: Solution | None = None

    def __call__(self, rows: Outcomes) -> Any:
        likelihood, columns, offset = self.likelihood, rows.columns, rows.offset
        with np.errstate(all="ignore"):
            if isinstance(self.plane, Plane):
                linear, reached = self.plane.at(columns, self.kernel), None
                linear = linear if offset is None else linear + offset
            else:
                assert isinstance(likelihood, Single)
                linear = likelihood.start(rows, self.plane)[None]
                reached = linear[0] if offset is None else linear[0] - offset
            margins = None if self.direction is None else self.direction.at(columns, self.kernel)
            found = likelihood.derivatives(rows, linear, margins, self.expected, self.firth)
            blocks = []
            for residual, weights in starmap(working, found.pairs):
                response = DoubleDouble(residual if reached is None else residual + reached)
                blocks.append(CrossProducts.of(columns, response, weights, self.kernel, logs=False))
        return Several(Sums(found.sums), *blocks)


def assembled(summary: Any, equations: int, intercept: bool) -> CrossProducts:
    """Several equations' columns stand side by side, uncentred, intercepts among them."""
    sums, *blocks = summary.parts
    if equations == 1:
        only: CrossProducts = blocks[0]
        return only
    own = slice(int(not intercept), -1)
    count = len(blocks[0].shifts[own])
    size = equations * count + 2
    matrix, errors = DoubleDouble.zeros(size, size), np.zeros(size)
    places = [slice(1 + (at - 1) * count, 1 + at * count) for at in range(equations + 1)]
    for (j, k), block in zip(pairs(equations), blocks, strict=True):
        block = block.about(0 * block.shifts)
        square, scores = block.matrix[own, own], block.matrix[own, -1]
        matrix[0, 0] = matrix[0, 0] + block.weight
        # The pair's contrast is k's equation less j's, and the reference has none.
        for at, sign in [(places[k], 1), (places[j], -1)][: 1 + bool(j)]:
            matrix[at, at], errors[at] = matrix[at, at] + square, errors[at] + block.errors[own]
            matrix[at, -1] = matrix[-1, at] = matrix[at, -1] + scores.scaled(sign)
        if j:
            matrix[places[j], places[k]] = matrix[places[k], places[j]] = -square
    matrix[-1, -1], error = sums.total[1], blocks[0].relative_error
    errors[-1] = error * sums.total[1]
    fixed = np.zeros(size), np.zeros(size, dtype=bool)
    return CrossProducts(blocks[0].rows * equations, matrix, *fixed, errors, error, 0.0)


def working_rounding(design: Rounding, equations: int, intercept: bool) -> Rounding:
    """The design's for each equation, and a double's for the working response."""
    effects = design.effects[:, :-1]
    if equations > 1:
        effects = np.pad(np.tile(effects[:, not intercept :], equations), [(0, 0), (1, 0)])
    effects = np.pad(effects, [(0, 1), (0, 1)])
    effects[-1, -1] = DOUBLE_ROUNDING
    return Rounding(effects)
