"""The one pass over the fitted rows that all the checks share."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from slopewise.engine.summaries.adjacent import Pairs, Steps
from slopewise.engine.summaries.base import Batch, Several, Sums
from slopewise.engine.summaries.cross_products import CrossProducts
from slopewise.engine.summaries.left_out import LeftOut
from slopewise.engine.summaries.reach import Reach
from slopewise.engine.summaries.top_rows import TopRows
from slopewise.fitting.frame import batch_rows
from slopewise.fitting.least_squares import quickest_kernel
from slopewise.fitting.residuals import Residuals
from slopewise.fitting.solution import Solution
from slopewise.formula.observations import Observations
from slopewise.models.linear.model import LinearModel
from slopewise.numeric.double_double import DoubleDouble
from slopewise.numeric.kernels import Kernel

MOST_ROWS = 20_000  # enough to find the smallest defect that matters many times over
MOST_CELLS = 2_000_000
FEWEST_ROWS_A_COEFFICIENT = 4
EXTREME_ROWS = 50  # kept for each way of being extreme
_MOST_CANCELLATION = 300
RESPONSE = "\0response"  # its key among the ranges, on the model's scale


@dataclass(frozen=True, eq=False)
class Survey:
    pairs: Pairs  # every row of a small table
    extremes: Batch  # the top rows by Cook's distance, residual and leverage, over all rows
    determining: int  # rows of leverage 1
    ranges: Mapping[str, tuple[float, float]]  # of each numeric column, and of RESPONSE
    steps: Steps  # of the weighted residuals
    powers: CrossProducts  # [1 X fitted² fitted³ residual], weighted
    squares: CrossProducts  # [1 X weighted residual²], unweighted

    @property
    def sampled(self) -> bool:
        return self.pairs.share < 1


def share_to_draw(model: LinearModel, most: int = MOST_ROWS, cells: int = MOST_CELLS) -> float:
    """The share of rows whose pairs make a sample that is quick to work on; 1 for all of them."""
    width, rows = model.design.layout.width, model.solution.rows
    wanted = max(min(most, cells // width), FEWEST_ROWS_A_COEFFICIENT * width)
    return 1.0 if rows <= wanted else 1 - (1 - wanted / rows) ** 0.5


def figures_of(batch: Batch, model: LinearModel, solution: Solution | None = None) -> Residuals:
    """For rows that the fit used."""
    return Residuals(Observations(model.design, batch, LeftOut()), solution or model.solution)


def survey(model: LinearModel, share: float) -> Survey:
    task = partial(_summarise, share, _kernel(model))
    # A factor's columns stay implicit, so its levels need not shrink the batches much.
    layout = model.design.layout
    rows = batch_rows(max(len(layout.strands) + 1, layout.width // 4))
    pairs, tops, determining, reach, steps, products = model.fold(task, "Checking", rows).parts
    order = np.argsort(tops.batch.numbers)
    extremes = Batch(tops.batch.frame[order], tops.batch.numbers[order])
    powers, squares = products.parts[0], products.parts[-1]
    if len(products.parts) == 1:
        width = layout.width
        powers, squares = powers.select([*range(width + 3)]), powers.select([*range(width), -1])
    pairs = Pairs(Batch(pairs.batch.frame.rechunk(), pairs.batch.numbers), share)
    return Survey(pairs, extremes, determining.total, reach.ranges, steps, powers, squares)


def _kernel(model: LinearModel) -> Kernel:
    """The classical tests need fewer digits than the fit, so a large table's may be quicker."""
    solution, kernel = model.solution, model.trained.fit.kernel
    if kernel is Kernel.PRECISE and solution.cancellation[:-1].max() < _MOST_CANCELLATION:
        return quickest_kernel(model.frame)
    return kernel


def _summarise(
    share: float, kernel: Kernel, rows: Residuals
) -> Several[Pairs, TopRows, Sums, Reach, Steps, Several[*tuple[CrossProducts, ...]]]:
    observations, leverage = rows.observations, rows.leverage
    determining = leverage == 1
    slack = np.where(determining, np.nan, 1 - leverage)
    outlying = rows.weighted**2 / slack
    # These rank as Cook's distance, the studentised residual and the leverage do.
    scores = outlying * leverage / slack, outlying, -slack, np.where(determining, 0.0, np.nan)
    tops = TopRows.of(observations.batch, np.array(scores), EXTREME_ROWS)
    columns = {**observations.values, RESPONSE: observations.response} if len(leverage) else {}
    ranges = {name: (float(x.high.min()), float(x.high.max())) for name, x in columns.items()}
    return Several(
        Pairs.of(observations.batch, share),
        tops,
        Sums(int(determining.sum())),
        Reach(ranges, 0.0),
        Steps.of(rows.weighted),
        _auxiliary(rows, kernel),
    )


def _auxiliary(rows: Residuals, kernel: Kernel) -> Several[*tuple[CrossProducts, ...]]:
    """The sums behind RESET and Breusch-Pagan, which share one product if there are no weights."""
    solution, columns, weights = rows.solution, rows.observations.columns, rows.observations.weights
    unit = solution.norms[-1] / solution.weight**0.5 or 1.0
    fitted = (rows.fitted - solution.centre[-1]) / unit
    square, residual = fitted * fitted, rows.residual / unit
    scatter = DoubleDouble(rows.weighted**2 / (solution.sse / solution.rows or 1.0))
    if weights is None:
        wider = columns.beside([square, square * fitted, residual])
        return Several(CrossProducts.of(wider, scatter, None, kernel))
    wider = columns.beside([square, square * fitted])
    return Several(
        CrossProducts.of(wider, DoubleDouble(residual), weights, kernel),
        CrossProducts.of(columns, scatter, None, kernel),
    )
