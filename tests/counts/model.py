"""The log of the mean is linear, and the variance is proportional to the mean."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from slopewise.engine.summaries.base import Several
from slopewise.engine.summaries.cross_products import CrossProducts
from slopewise.engine.summaries.reach import Reach
from slopewise.fitting.estimates import Sandwich
from slopewise.fitting.least_squares import LeastSquares
from slopewise.fitting.model import fields_of
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.residuals import Residuals
from slopewise.fitting.schema import SavedSolution
from slopewise.fitting.solution import solve
from slopewise.formula.back_transform import back_transform
from slopewise.formula.expressions import Call
from slopewise.formula.rounding import Rounding
from slopewise.inference.errors.choice import with_errors
from slopewise.numeric.double_double import DoubleDouble
from slopewise.numeric.kernels import Kernel


class WorkingRows(Residuals):
    @cached_property
    def fitted(self):
        return np.exp(self.linear_predictor)

    @cached_property
    def weights(self):
        return self.fitted * self.observations.weights_or_ones

    @cached_property
    def residual(self):
        return self.observations.response.high / self.fitted - 1


def reweighted(solution, rows):
    y = rows.response.high
    mean = y + 0.1 if solution is None else np.exp(solution.fitted(rows.columns))
    working = DoubleDouble(np.log(mean) + y / mean - 1)
    products = CrossProducts.of(rows.columns, working, mean * rows.weights_or_ones)
    return Several(products, rows.left_out)


@dataclass(frozen=True)
class CountsState:
    solution: SavedSolution
    sandwich: Sandwich | None
    reach: Reach


class CountsModel(Parametric):
    State = CountsState

    @classmethod
    def fit(cls, kind, frame):
        solution, rounding = None, Rounding.of_doubles(frame.design.layout.width + 1)
        for _ in range(kind.rounds):
            products, left_out = frame.fold(partial(reweighted, solution), "Fitting").parts
            solution = solve(products, frame.design.formula.intercept, rounding)
        sums = LeastSquares(products, rounding, solution, left_out, Kernel.PRECISE)
        shared = fields_of(kind, frame, left_out)
        return with_errors(cls(**shared, solution=solution, training_sums=sums))

    def working(self, rows):
        return WorkingRows(rows, self.solution)

    @cached_property
    def back(self):
        link = Call("log", self.design.formula.response.expression)
        return back_transform(link, self.design.constants, self.ranges)

    def state(self):
        return CountsState(SavedSolution.of(self.solution), self.sandwich, self.reach)

    @classmethod
    def restore(cls, state, **fields):
        solution = state.solution.restored(fields["design"])
        return cls(**fields, solution=solution, sandwich=state.sandwich, known_reach=state.reach)
