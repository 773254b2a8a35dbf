"""The result of a fit by gradient descent."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from slopewise.api.fitted import Fitted
from slopewise.api.linear import Fit
from slopewise.document.blocks import Beside, Block, Document, Heading
from slopewise.document.render import render
from slopewise.document.request import Request
from slopewise.engine.choice import announce
from slopewise.engine.summaries.base import Batch
from slopewise.errors import InputError
from slopewise.files import PathLike, write_page
from slopewise.fitting.frame import ModelFrame
from slopewise.fitting.storage import Stored
from slopewise.inference.sandwiches import with_errors
from slopewise.models.descent.descending import Descent, Settings, descend
from slopewise.models.descent.saved import restore_descent, store_descent
from slopewise.models.descent.words import (
    STOPPED_SHORT,
    descent_blocks,
    names_of,
    outcome,
    stopped_blocks,
)
from slopewise.models.linear.model import fit_linear
from slopewise.models.linear.prediction import Predictor
from slopewise.options import one_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FIGURES = ("sigma", "r_squared", "adj_r_squared", "f", "f_p_value", "aic", "bic", "sse", "mse")
_ALWAYS = ("n", "rows_dropped", "df_residual")
_POINT_COLUMNS = ("prediction", "median", "fitted", "extrapolated", "note")
_PLOTS = ("contours", "loss", "parameters")


class DescentFit(Fitted):
    """The estimates and predictions are the descent's own.

    Once it has converged, all else that a least-squares fit offers holds for it too, and is taken
    from `least_squares`. If it stopped short, those figures are None.
    """

    def __init__(self, descent: Descent, least_squares: Fit) -> None:
        self.descent, self.least_squares = descent, least_squares
        self.design, self.inputs = least_squares.design, least_squares.inputs

    @staticmethod
    def restored(stored: Stored, inputs: Sequence[Path]) -> DescentFit:
        exact = Fit.restored(stored, inputs)
        return DescentFit(restore_descent(stored["descent"], exact.model.solution), exact)

    def remember(self, reading: Mapping[str, Any]) -> None:
        super().remember(reading)
        self.least_squares.remember(reading)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "least_squares" not in vars(self):
            raise AttributeError(name)
        if self.converged or name in _ALWAYS or not hasattr(Fit, name):
            return getattr(self.least_squares, name)
        if name in _FIGURES:
            return None
        raise _StoppedShort(f"{STOPPED_SHORT} {outcome(self.descent).text}")

    @property
    def converged(self) -> bool:
        """Whether every estimate is within 1e-6 of least squares', relative to its size."""
        return self.descent.converged

    @property
    def steps(self) -> int:
        return int(self.descent.steps[-1])

    @property
    def rate(self) -> float:
        return self.descent.rate

    @property
    def history(self) -> pl.DataFrame:
        """step, loss and each coefficient. After step 200, only some of the steps are kept."""
        descent, names = self.descent, names_of(self.least_squares.model)
        table: dict[str, Any] = {"step": descent.steps, "loss": descent.losses}
        for name, values in zip(names, descent.estimates.T, strict=True):
            while name in table:
                name += "_"
            table[name] = values
        return pl.DataFrame(table)

    @property
    def terms(self) -> pl.DataFrame:
        terms = self.least_squares.terms
        if not self.converged:
            terms = _emptied(terms, terms.columns[1:])
        reached = pl.Series("estimate", self.descent.solution.estimates, nan_to_null=True)
        return terms.with_columns(reached)

    @property
    def undefined(self) -> list[str]:
        return self.least_squares.undefined if self.converged else [STOPPED_SHORT]

    def _predicting(self, level: float | None) -> Callable[[Batch], pl.DataFrame]:
        exact = self.least_squares.predictor
        self.least_squares.announce_spread()
        predictor = replace(exact, model=replace(exact.model, solution=self.descent.solution))
        level = level or exact.model.level
        if self.converged:
            return partial(predictor.predict, level=level)
        return partial(_without_intervals, predictor, level)

    def prediction_guide(self, level: float | None = None) -> list[str]:
        return self.least_squares.prediction_guide(level) if self.converged else [STOPPED_SHORT]

    def _stored(self) -> Stored:
        own = {"method": "descent", "estimates": self.terms.select("name", "estimate").rows()}
        return {**self.least_squares._stored(), **own, "descent": store_descent(self.descent)}

    def _document(self, charts: Sequence[Block], linear: Callable[[], Document]) -> Document:
        model = self.least_squares.model
        if self.converged:
            rest = [*linear().blocks]
            rest[:0] = [] if isinstance(rest[0], Heading) else [Heading("The fit that it reached")]
        else:
            rest = [Heading("Where it stopped"), *stopped_blocks(self.descent, model)]
        return Document(self.formula, [*descent_blocks(self.descent, model), *charts, *rest])

    def document(self) -> Document:
        return self._document([], self.least_squares.document)

    def plot(self, kind: str | None = None) -> Figure:
        """ "contours", "loss" or "parameters"; once converged, any plot of a least-squares fit."""
        from slopewise.models.descent import charts as descent
        from slopewise.report.charts.plots import KINDS

        model = self.least_squares.model
        kind = kind or _PLOTS[model.solution.rank < 2]
        if one_of(kind, "The kind of plot", [*_PLOTS, *KINDS * self.converged]) not in _PLOTS:
            return self.least_squares.plot(kind)
        figure: Figure = getattr(descent, kind)(self.descent, model)[0]
        return figure

    def report(self, path: PathLike) -> None:
        """One offline page: the path on the cost's contours, the history, and the fit."""
        from slopewise.document.charts.canvas import HALF, chart
        from slopewise.models.descent.charts import contours, loss, parameters

        descent, model = self.descent, self.least_squares.model
        charts: list[Block] = [chart(*contours(descent, model))] if model.solution.rank > 1 else []
        charts.append(Beside([[chart(*draw(descent, model, HALF))] for draw in (loss, parameters)]))
        exact = self.least_squares
        # The linear report draws the rows, which a loaded model lacks.
        linear = exact.document if model.training is None else exact.report_document
        write_page(path, render(self._document(charts, linear), "html"), self.inputs)

    def to_dict(self) -> dict[str, Any]:
        descent = self.descent
        if self.converged:
            figures = self.least_squares.to_dict()
        else:
            figures = {name: getattr(self, name) for name in ("formula", *_ALWAYS, *_FIGURES)}
            figures |= {"undefined": self.undefined, "findings": [], "remedies": []}
        return figures | {
            "method": "descent",
            "terms": self.terms.to_dicts(),
            "converged": self.converged,
            "steps": self.steps,
            "gap": descent.gap,
            "loss": float(descent.losses[-1]),
            "rate": descent.rate,
            "stable_rate": descent.stable_rate,
            "batch_size": descent.batch_size,
            "scaled": descent.scaled,
            "history": self.history.to_dict(as_series=False),
        }


class _StoppedShort(InputError, AttributeError):
    """Also an AttributeError, so that `hasattr` and a notebook's completion still work."""


def _emptied(table: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    return table.with_columns(pl.lit(None, pl.Float64).alias(n) for n in names)


def _without_intervals(predictor: Predictor, level: float, batch: Batch) -> pl.DataFrame:
    table = predictor.predict(batch, level)
    said = pl.lit("no intervals: the descent stopped short of least squares")
    note = pl.concat_str(pl.col("note"), said, separator="; ", ignore_nulls=True)
    others = [name for name in table.columns if name not in _POINT_COLUMNS]
    return _emptied(table, others).with_columns(note=note)


def fit_descent(
    frame: ModelFrame,
    request: Request,
    inputs: Sequence[Path],
    *,
    level: float = 0.95,
    se: str | None = None,
    lags: int | None = None,
    checks: bool = False,
    rate: float | None = None,
    batch_size: int | None = None,
    max_steps: int | None = None,
    start: str | Sequence[float] | None = None,
    scale: bool | None = None,
    seed: int | None = None,
) -> DescentFit:
    """Descend from `start`, by default zero, on the whole table or `batch_size` rows a step.

    Columns are standardised unless `scale` is false, and `rate` applies to them as they then are.
    """
    scaled = scale is None or bool(scale)
    settings = Settings(rate, batch_size, max_steps, start, scaled, 0 if seed is None else seed)
    settings.check()
    model = fit_linear(frame, level)
    descent = descend(model, settings)
    shown = checks and descent.converged
    if not descent.converged:
        announce(["gradient descent stopped short of the least-squares answer"])
    return DescentFit(descent, Fit(with_errors(model, se, lags), request, inputs, shown))
