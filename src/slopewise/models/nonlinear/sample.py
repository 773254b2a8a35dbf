"""The first pass: rows for the search to work on, and what it must know of the others."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from slopewise.engine.summaries.base import Batch, Several, Sums, joined
from slopewise.engine.summaries.cross_products import CrossProducts
from slopewise.engine.summaries.left_out import LeftOut
from slopewise.engine.summaries.sample import sample_of
from slopewise.engine.summaries.top_rows import TopRows
from slopewise.errors import InputError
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
from slopewise.numeric.kernels import Kernel

# The second is for when the first leaves the curve in doubt.
SIZES = (4_000, 100_000)
_FEW_SETTINGS = 200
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


@dataclass(frozen=True, eq=False)
class _Settings:
    """The first row at each setting of the predictors, unless there are many."""

    batch: Batch | None
    columns: list[str]

    @staticmethod
    def of(batch: Batch, columns: list[str]) -> "_Settings":
        first = batch.frame.select(pl.struct(columns).is_first_distinct()).to_series().to_numpy()
        return _Settings(batch.filter(first) if first.sum() <= _FEW_SETTINGS else None, columns)

    def merge(self, other: "_Settings") -> "_Settings":
        if self.batch is None or other.batch is None:
            return _Settings(None, self.columns)
        return _Settings.of(joined([self.batch, other.batch]), self.columns)


def sample_from(frame: ModelFrame, size: int = SIZES[0]) -> Sample:
    is_large = frame.source.rows > size
    task = partial(_summarise, size if is_large else None)
    left_out, sums, *held = frame.fold(task, "Sampling rows").parts
    if not sums.rows:
        raise no_rows_error(frame.unmet.merge(left_out))
    if is_large:
        batch = joined([each.batch for each in held if each.batch is not None])
        batch = batch.take(np.unique(batch.numbers, return_index=True)[1])
    else:
        batch = joined(held[0].total)
    refuse_huge(rows := Observations(frame.design, batch))
    matrix = sums.matrix
    total = float((matrix[1, 1] - matrix[0, 1] * matrix[0, 1] / matrix[0, 0]).high)
    if sums.rows > 1 and not total > 0:
        raise InputError(
            f"{frame.design.formula.response.label} is the same in every row used, so it has no "
            "curve to fit. Check that it is the right column."
        )
    return Sample(rows, sums.rows, total, left_out)


def _summarise(
    size: int | None, rows: Observations
) -> Several[LeftOut, CrossProducts, *tuple[Any, ...]]:
    sums = sums_of(rows.response, rows.weights, Kernel.FAST)
    if size is None:
        return Several(rows.left_out, sums, Sums([rows.batch]))
    predictors = np.array([column.high for column in rows.columns.numeric])
    ends = TopRows.of(rows.batch, np.vstack([predictors, -predictors]), _EXTREMES)
    rare = [_Settings.of(rows.batch, rows.design.formula.predictors)] if size > SIZES[0] else []
    return Several(rows.left_out, sums, sample_of(rows.batch, size), ends, *rare)
