"""The first pass: rows for the search to work on, and what it must know of the others."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from slopewise.engine.summaries.base import Several, Sums, joined
from slopewise.engine.summaries.cross_products import CrossProducts
from slopewise.engine.summaries.left_out import LeftOut
from slopewise.engine.summaries.sample import sample_of
from slopewise.engine.summaries.top_rows import TopRows
from slopewise.fitting.frame import ModelFrame
from slopewise.fitting.held import refuse_huge
from slopewise.formula.expressions import columns_of
from slopewise.formula.learning import no_rows_error
from slopewise.formula.moments import sums_of
from slopewise.formula.observations import Observations
from slopewise.models.nonlinear.equation import Equation
from slopewise.models.nonlinear.kind import NonlinearKind
from slopewise.models.nonlinear.posing import bounds_of, inputs
from slopewise.models.nonlinear.refining import Problem

MOST_ROWS = 4_000
_EXTREMES = 3  # rows at each end of each predictor, where an equation is likeliest to fail


@dataclass(frozen=True, eq=False)
class Sample:
    rows: Observations
    count: int  # of all the rows
    total: float  # their weighted sum of squares about the mean
    left_out: LeftOut

    @property
    def is_whole(self) -> bool:
        return len(self.rows) == self.count

    def problem(self, kind: NonlinearKind, equation: Equation) -> Problem:
        rows, y = self.rows, self.rows.response.high
        predictors = np.array([column.high for column in rows.columns.numeric])
        order = np.lexsort([y, *predictors[::-1]])
        is_new = np.append(True, np.diff(predictors[:, order]).any(axis=0))
        setting, first = np.cumsum(is_new) - 1, order[is_new]
        weights, apart = rows.weights_or_ones[order], y[order] - y[first][setting]
        totals = np.bincount(setting, weights).astype(np.float64)
        means = np.bincount(setting, weights * apart) / totals
        pure = float(weights @ (apart - means[setting]) ** 2)
        values = {
            n: x[first]
            for n, x in inputs(kind, rows).items()
            if n in columns_of(equation.expression) and n not in equation.parameters
        }
        return Problem(
            equation, values, y[first] + means, np.sqrt(totals), pure, *bounds_of(kind, equation)
        )


def sample_from(frame: ModelFrame) -> Sample:
    task = partial(_summarise, frame.source.rows > MOST_ROWS)
    left_out, sums, held, *ends = frame.fold(task, "Sampling rows").parts
    if not sums.rows:
        raise no_rows_error(frame.unmet.merge(left_out))
    batch = joined([held.batch, *(each.batch for each in ends)] if ends else held.total)
    if ends:
        batch = batch.take(np.unique(batch.numbers, return_index=True)[1])
    refuse_huge(rows := Observations(frame.design, batch))
    matrix = sums.matrix
    total = float((matrix[1, 1] - matrix[0, 1] * matrix[0, 1] / matrix[0, 0]).high)
    return Sample(rows, sums.rows, total, left_out)


def _summarise(
    is_large: bool, rows: Observations
) -> Several[LeftOut, CrossProducts, *tuple[Any, ...]]:
    sums = sums_of(rows.response, rows.weights)
    if not is_large:
        return Several(rows.left_out, sums, Sums([rows.batch]))
    predictors = np.array([column.high for column in rows.columns.numeric])
    ends = TopRows.of(rows.batch, np.vstack([predictors, -predictors]), _EXTREMES)
    return Several(rows.left_out, sums, sample_of(rows.batch, MOST_ROWS), ends)
