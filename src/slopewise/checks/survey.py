"""What all the checks need of the fitted rows, taken in the model's one survey."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from slopewise.engine.summaries.adjacent import Pairs
from slopewise.engine.summaries.base import Batch, Several, Sums
from slopewise.engine.summaries.reach import Reach
from slopewise.engine.summaries.top_rows import TopRows
from slopewise.fitting.parametric import Parametric, reach_look
from slopewise.fitting.residuals import Residuals
from slopewise.formula.observations import Observations
from slopewise.numeric.double_double import Ends

MOST_ROWS = 20_000  # enough to find the smallest defect that matters many times over
MOST_CELLS = 2_000_000
FEWEST_ROWS_A_COEFFICIENT = 4
EXTREME_ROWS = 50  # kept for each way of being extreme
RESPONSE = "\0response"  # its key among the ranges, on the model's scale


@dataclass(frozen=True, eq=False)
class Survey:
    pairs: Pairs  # every row of a small table
    extremes: Batch  # the top rows by Cook's distance, residual and leverage, over all rows
    determining: int  # rows of leverage 1
    ranges: Mapping[str, Ends]  # of each numeric column, and of RESPONSE

    @property
    def sampled(self) -> bool:
        return self.pairs.share < 1


def share_to_draw(model: Parametric, most: int = MOST_ROWS, cells: int = MOST_CELLS) -> float:
    """The share of rows whose pairs make a sample that is quick to work on; 1 for all of them."""
    width, rows = model.design.layout.width, model.n
    wanted = max(min(most, cells // width), FEWEST_ROWS_A_COEFFICIENT * width)
    return 1.0 if rows <= wanted else 1 - (1 - wanted / rows) ** 0.5


def survey_of(model: Parametric, whole: bool = False) -> Survey:
    """`whole` holds all the rows, which are then a sample already."""
    look = _whole_look if whole else checks_look
    model.survey(look, reach_look)
    pairs, tops, determining, response = model.seen(look).parts
    pairs = Pairs(Batch(pairs.batch.frame.rechunk(), pairs.batch.numbers), pairs.share)
    extremes = tops.batch.take(np.argsort(tops.batch.numbers))
    return Survey(pairs, extremes, determining.total, {**model.ranges, **response.ranges})


def checks_look(model: Parametric) -> Callable[[Residuals], Any]:
    return partial(_summarise, share_to_draw(model))


def _whole_look(model: Parametric) -> Callable[[Residuals], Any]:
    return partial(_summarise, 1.0)


def _summarise(share: float, rows: Residuals) -> Several[Pairs, TopRows, Sums, Reach]:
    batch, slack = rows.observations.batch, rows.slack
    outlying, determining = rows.weighted**2 / slack, np.isnan(slack)
    # These rank as Cook's distance, the studentised residual and the leverage do.
    scores = outlying * rows.leverage / slack, outlying, -slack, np.where(determining, 0.0, np.nan)
    extremes = TopRows.of(batch, np.array(scores), EXTREME_ROWS)
    reach = Reach.of({RESPONSE: rows.observations.response})
    return Several(Pairs.of(batch, share), extremes, Sums(int(determining.sum())), reach)


def one_by_one(cells: Observations) -> Observations:
    """The cases that the weights count, or a sample of them, numbered afresh."""
    counts = np.rint(cells.weights_or_ones).astype(np.int64)
    most = max(len(cells), min(MOST_ROWS, MOST_CELLS // cells.design.layout.width))
    if counts.sum() > most:
        counts = np.random.default_rng(0).binomial(counts, most / counts.sum())
    frame = cells.batch.frame[np.repeat(np.arange(len(cells)), counts)]
    return Observations(replace(cells.design, weights=None), Batch(frame, range(1, len(frame) + 1)))
