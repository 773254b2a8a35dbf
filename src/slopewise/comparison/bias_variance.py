"""Where a model's error comes from: bias, variance and noise."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from slopewise.comparison.bias_variance_words import (
    INSEPARABLE,
    bootstrap_blocks,
    simulation_blocks,
)
from slopewise.comparison.candidates import units_of
from slopewise.comparison.compare import designs_of, rivals_of
from slopewise.comparison.lineup import DEGREE, HIGHEST_DEGREE, line_up
from slopewise.comparison.nearest import ks_of
from slopewise.comparison.resampling import MOST_ROWS, Learners, bootstrap, simulate
from slopewise.comparison.truth import with_truth
from slopewise.document.blocks import Document, Paragraph
from slopewise.document.shown import Reported, reported
from slopewise.engine.choice import run_on
from slopewise.engine.summaries.left_out import LeftOut
from slopewise.engine.summaries.reach import Reach
from slopewise.errors import InputError, announce, quoted
from slopewise.figures import attributes
from slopewise.files import PathLike, check_page
from slopewise.fitting.frame import model_frame
from slopewise.fitting.held import held_rows, refuse_huge
from slopewise.fitting.words import left_out_sentences
from slopewise.formula.observations import Observations
from slopewise.options import positive, whole
from slopewise.tables.base import ReadOptions
from slopewise.tables.opening import Data, open_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_REPEATS = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class BiasVariance(Reported):
    """`table` has name, bias_squared, variance, noise, bias_squared_plus_noise and error.

    Without a true curve, bias_squared and noise are null, and `undefined` says why.
    """

    formula: str
    table: pl.DataFrame
    n: int
    rows_complete: int  # more than n if those are a sample
    left_out: LeftOut
    repeats: int
    noise: float | None
    inputs: Sequence[Path]

    @property
    def undefined(self) -> list[str]:
        """Why some figures are null."""
        return [INSEPARABLE] if self.noise is None else []

    def document(self) -> Document:
        if self.noise is None:
            blocks = bootstrap_blocks(self.table, self.n, self.rows_complete, self.repeats)
        else:
            blocks = simulation_blocks(self.table, self.n, self.repeats, self.noise)
        blocks[1:1] = map(Paragraph, left_out_sentences(self.left_out, {}, self.rows_complete))
        return Document(f"Bias and variance around {self.formula}", blocks)

    def plot(self) -> Figure:
        """Each model's error as a bar, in its parts."""
        from slopewise.comparison.charts import decomposition

        return decomposition(self.table, self.noise is not None)[0]

    def page(self) -> Document:
        from slopewise.comparison.charts import decomposition
        from slopewise.document.charts.canvas import chart

        document, drawn = self.document(), chart(*decomposition(self.table, self.noise is not None))
        return Document(document.title, [*document.blocks, drawn])

    def to_dict(self) -> dict[str, Any]:
        """The same figures, as plain data."""
        return {
            **attributes(self, "formula", "n", "rows_complete", "repeats"),
            "rows_dropped": self.left_out.rows,
            "method": "bootstrap" if self.noise is None else "simulation",
            "models": self.table.to_dicts(),
            "undefined": self.undefined,
        }


def bias_variance(
    formula: str,
    data: Data,
    *,
    truth: str | Callable[..., Any] | None = None,
    noise: float | None = None,
    with_: str | Sequence[str] | None = None,
    weights: str | None = None,
    degree: int = DEGREE,
    knn: bool = True,
    k: int | Sequence[int] | None = None,
    repeats: int = 200,
    seed: int = 0,
    report: PathLike | None = None,
    **reading: Unpack[ReadOptions],
) -> BiasVariance:
    """Split the error of the models that `compare` lines up.

    `truth` is the true curve: arithmetic such as "sin(6 * x)", or a function whose parameters name
    columns. `noise` is the standard deviation about it, and `data` then needs only the predictors.
    With no `truth`, the rows are bootstrapped, which gives the variance alone. There are so
    many `repeats`. `formula`, `with_`, `weights`, `degree`, `knn`, `k`, `seed`, `report` and
    `reading` are as in `compare`.
    """
    degree, seed = whole(degree, "degree", 1, HIGHEST_DEGREE), whole(seed, "seed", 0)
    repeats, rivals, run = whole(repeats, "repeats", 10, MOST_REPEATS), rivals_of(with_), run_on()
    if (truth is None) != (noise is None):
        raise InputError("A simulation needs both truth= and noise=. To bootstrap, give neither.")
    table = open_table(data, **reading)
    inputs = table.paths
    check_page(report, inputs)
    if truth is not None:
        if weights is not None:
            raise InputError("A simulation gives every row the same noise. Leave out weights=.")
        noise = 0.0 if noise == 0 else positive(noise, "noise")
        table = open_table(with_truth([formula, *rivals], table, run, truth))
    frame = model_frame(formula, table, run, weights=weights, rivals=rivals)
    announce(frame.source.notes)
    designs, held = designs_of(frame, rivals, weights), held_rows(frame, MOST_ROWS, seed)
    rows = held.observations
    if len(rows) < 3:
        raise InputError(f"Bias and variance need at least 3 complete rows, not {len(rows)}.")
    for design in designs:
        if design.is_factor(response := design.formula.response):
            raise InputError(
                f"The response {quoted(response.columns[0])} holds categories "
                f"({quoted(design.classes[0])}, ...), and only a squared error splits into bias "
                "and variance. Use compare, which scores classes by log loss."
            )
        Observations(design, rows.batch).check()
    refuse_huge(rows)
    units = units_of(designs, Reach.of(rows.values).ranges)
    # A resample has fewer distinct rows.
    lineup = line_up(designs, units.target, rows.batch, degree, len(rows) // (1 if truth else 2))
    lineup = sorted((one for one in lineup if one.role != "spline"), key=lambda one: one.width)
    ks = ks_of(k, len(rows))[::-1] if knn and frame.design.formula.terms else []
    learners = Learners(lineup, frame.design, ks, units)
    if noise is None:
        parts = bootstrap(learners, rows.batch, repeats, seed)
    else:
        parts = simulate(learners, rows.batch, noise, repeats, seed)
    unknown = np.full(len(parts.error), np.nan)
    bias = unknown if parts.bias_squared is None else parts.bias_squared
    figures = {
        "name": [*(linear.name for linear in lineup), *(f"k-NN, k = {one}" for one in ks)],
        "bias_squared": bias,
        "variance": parts.variance,
        "noise": unknown if noise is None else np.full(len(bias), noise**2),
        "bias_squared_plus_noise": (
            np.maximum(parts.error - parts.variance, 0.0) if noise is None else bias + noise**2
        ),
        "error": parts.error,
        "error_se": unknown if parts.error_se is None else parts.error_se,
        "unpredicted": parts.unpredicted,
    }
    counts = len(rows), held.complete, rows.left_out, repeats
    found = pl.DataFrame(figures, nan_to_null=True)
    return reported(BiasVariance(frame.design.formula.text, found, *counts, noise, inputs), report)
