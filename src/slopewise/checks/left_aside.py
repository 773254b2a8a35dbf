"""The fit without a few of its rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from slopewise.checks.survey import figures_of
from slopewise.engine.summaries.base import Batch
from slopewise.engine.summaries.cross_products import CrossProducts
from slopewise.fitting.least_squares import FEWEST_DIGITS, least_squares
from slopewise.fitting.residuals import Residuals
from slopewise.fitting.solution import solve
from slopewise.models.linear.model import LinearModel
from slopewise.numeric.double_double import Flags


@dataclass(frozen=True, eq=False)
class Influential:
    """Some rows of a fit, and the fit to all the others."""

    model: LinearModel
    batch: Batch

    @property
    def rows(self) -> list[int]:
        rows: list[int] = self.batch.numbers.tolist()
        return rows

    @cached_property
    def without(self) -> LinearModel | None:
        """Exact, with classical errors and no way back to its rows. None if nothing is left out."""
        model, fit = self.model, self.model.trained.fit
        if not 0 < len(self.batch) < model.solution.rows:
            return None
        rows = figures_of(self.batch, model).observations
        products = fit.products.without(CrossProducts.of(rows.columns, rows.response, rows.weights))
        solution = solve(products, model.solution.intercept, fit.rounding)
        # Subtracting a wild row can cancel all the digits that the others had.
        if solution.digits < FEWEST_DIGITS or (solution.kept != model.solution.kept).any():
            solution = least_squares(model.frame.where(partial(other_rows, self.rows))).solution
        return LinearModel(model.design, solution, model.level)


def other_rows(rows: Sequence[int], batch: Batch) -> Flags:
    return ~np.isin(batch.numbers, rows)


def among(rows: Residuals, numbers: Sequence[int]) -> Batch:
    batch = rows.observations.batch
    return batch.filter(np.isin(batch.numbers, numbers))
