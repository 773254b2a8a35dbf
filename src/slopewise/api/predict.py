"""Opening a saved model, and predicting from one."""

import os
from pathlib import Path
from typing import Any

import polars as pl

from slopewise.api.fitted import Fitted
from slopewise.api.linear import Fit
from slopewise.errors import InputError
from slopewise.files import PathLike
from slopewise.fitting.storage import Stored, read_model
from slopewise.tables.opening import Data
from slopewise.tables.writing import check_writable


def load(path: PathLike) -> Any:
    """The model that `save` wrote, of the same class as it was."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            f"A model is a fit or the path of a saved one, not a {type(path).__name__}."
        )

    return read_model(path, _restored)


def _restored(stored: Stored) -> Fitted:
    fitted: Fitted
    if stored["method"] == "knn":
        from slopewise.api.neighbours import NeighboursFit

        fitted = NeighboursFit.restored(stored, ())
    elif stored["method"] == "descent":
        from slopewise.api.descent import DescentFit

        fitted = DescentFit.restored(stored, ())
    else:
        fitted = Fit.restored(stored, ())
    fitted.remember(stored["reading"])
    return fitted


def opened(model: Fitted | PathLike) -> tuple[Fitted, list[Path]]:
    """A fit or a saved model, with the files behind it, which no output may overwrite."""
    if isinstance(model, Fitted):
        return model, list(model.inputs)
    return load(model), [Path(model).expanduser()]


def predict(
    model: Fitted | PathLike, data: Data, *, out: PathLike | None = None, **options: Any
) -> pl.DataFrame | None:
    """Predict each row of `data`, from a fit or a saved model.

    With `out`, a .csv, .tsv, .parquet or .xlsx file, the rows are written there beside the
    table's own columns, in bounded memory, and nothing is returned.
    """
    fitted, inputs = opened(model)
    if out is None:
        return fitted.predict(data, **options)
    check_writable(out, inputs)
    fitted.predictions(data, **options).write(out, inputs)
    return None
