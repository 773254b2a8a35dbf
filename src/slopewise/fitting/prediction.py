"""Any model's predictions as a table: a row for each new row, in the response's own units."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from slopewise.engine.fold import each_partition
from slopewise.engine.summaries.base import Batch
from slopewise.errors import quoted
from slopewise.fitting.frame import batch_rows
from slopewise.fitting.model import Model
from slopewise.fitting.new_rows import NewRows, Predicted, new_rows
from slopewise.numeric.double_double import Flags, Floats
from slopewise.tables.base import Run, Source, Table


def predicted_rows(model: Model, level: float, batch: Batch) -> pl.DataFrame:
    pieces = batch.pieces(batch_rows(model.design.layout.width))
    return pl.concat(_table(model, new_rows(model.design, piece), level) for piece in pieces)


def _table(model: Model, rows: NewRows, level: float) -> pl.DataFrame:
    return predictions_table(model, rows, model.ranges, partial(model.predict, rows, level))


def predictions_table(
    model: Model, rows: NewRows, ranges: Mapping[str, Any], predict: Callable[[], Predicted]
) -> pl.DataFrame:
    """The ends of the `ranges` may be each usable row's own."""
    outside = _outside_ranges(rows, ranges)
    with np.errstate(all="ignore"):
        predicted = predict()
        figures = _figures(model, rows, predicted)
    hidden = predicted.unusual & ~outside
    rows.note(hidden, "each value is in range, but the fitted rows hold no such combination")
    figures["extrapolated"] = np.where(np.isnan(predicted.fitted), np.nan, outside | hidden)
    whole = {name: rows.spread(np.where(np.isfinite(v), v, np.nan)) for name, v in figures.items()}
    columns = {name: pl.Series(name, own, nan_to_null=True) for name, own in whole.items()}
    columns["extrapolated"] = columns["extrapolated"].cast(pl.Boolean)
    table = pl.DataFrame([*columns.values()])
    if predicted.likelier is not None:
        likelier = class_names(model.classes, rows.spread(predicted.likelier))
        table.insert_column(1, likelier.alias("class"))
    if model.predicts_classes:
        named = class_names(model.classes, whole["prediction"])
        table = table.with_columns(prediction=named, fitted=pl.lit(None, pl.Float64))
    return table.hstack([rows.notes.texts])


def class_names(classes: Sequence[str], places: Floats) -> pl.Series:
    return pl.Series(classes).gather(pl.Series(places, nan_to_null=True).cast(pl.UInt32))


def _figures(model: Model, rows: NewRows, predicted: Predicted) -> dict[str, Floats]:
    fitted, back = predicted.fitted, None if model.predicts_classes else model.back
    known, scale = np.isfinite(fitted), model.design.formula.response.label
    figures = {"prediction": fitted if back is None else back.where_possible(fitted)}
    impossible = np.isnan(figures["prediction"])
    if back is not None:
        rows.note(known & impossible, f"no value of {quoted(back.column)} gives the fitted {scale}")
    elif not model.predicts_classes:
        rows.note(known, f"on the scale of {scale}, which cannot be undone")
    none = (np.nan * fitted,) * 2
    for prefix in [*sorted(predicted.intervals.keys() - {"", "mean_"}), "", "mean_"]:
        low, high = np.where(impossible, np.nan, predicted.intervals.get(prefix, none))
        ends = (low, high) if back is None else back.ends(low, high)
        figures[f"{prefix}low"], figures[f"{prefix}high"] = ends
    unbounded = np.asarray(np.isinf(list(figures.values())).any(axis=0))
    rows.note(unbounded, "an empty figure has no finite bound")
    return {**figures, **predicted.more, "fitted": fitted}


def _outside_ranges(rows: NewRows, ranges: Mapping[str, Any]) -> Flags:
    """Flag and note the usable rows that lie beyond a predictor's range."""
    outside = np.zeros(len(rows.batch), dtype=bool)
    for name in rows.design.numeric_columns:
        column, (low, high) = rows.values[name], ranges[name]
        # The ends may have been stored in single precision.
        slack = 1e-6 * (high - low)
        beyond = (column.high < low - slack) | (column.high > high + slack)
        rows.note(beyond, f"{quoted(name)} is outside the range that was fitted")
        outside |= beyond
    return outside


@dataclass(frozen=True)
class Predictions:
    """Iterating computes them, in row order."""

    table: Table
    source: Source
    run: Run
    model: Model
    level: float

    @property
    def guide(self) -> list[str]:
        return self.model.prediction_guide(self.level)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return each_partition(
            self.source, partial(predicted_rows, self.model, self.level), self.run, "Predicting"
        )
