"""The result of a fit by nearest neighbours."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from slopewise.api.fitted import Fitted
from slopewise.document.blocks import Document, Heading
from slopewise.document.render import render
from slopewise.document.request import Request
from slopewise.engine.choice import announce
from slopewise.engine.summaries.base import Batch
from slopewise.errors import InputError
from slopewise.files import PathLike, write_page
from slopewise.fitting.frame import ModelFrame
from slopewise.fitting.storage import Stored
from slopewise.models.neighbours.model import NeighboursModel, neighbours_model
from slopewise.models.neighbours.saved import (
    holding_sentence,
    restore_neighbours,
    store_neighbours,
)
from slopewise.models.neighbours.words import NO_COEFFICIENTS, neighbours_blocks
from slopewise.options import one_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TERMS = ("estimate", "std_error", "t", "p_value", "low", "high")
_UNDEFINED = ("df_residual", "sigma", "r_squared", "adj_r_squared", "f", "f_p_value", "aic", "bic")


class NeighboursFit(Fitted):
    """k nearest neighbours. It holds its training rows, also when it is saved."""

    df_residual = sigma = r_squared = adj_r_squared = f = f_p_value = aic = bic = None

    def __init__(self, model: NeighboursModel, request: Request, inputs: Sequence[Path]) -> None:
        self.model, self.request, self.inputs, self.design = model, request, inputs, model.design

    @staticmethod
    def restored(stored: Stored, inputs: Sequence[Path]) -> NeighboursFit:
        model = restore_neighbours(stored)
        return NeighboursFit(model, Request("fit", model.design.formula.text), inputs)

    @property
    def k(self) -> int:
        return self.model.k

    @property
    def n(self) -> int:
        """The rows that it holds."""
        return len(self.model.neighbours)

    @property
    def rows_dropped(self) -> int:
        return self.model.left_out.rows

    @property
    def terms(self) -> pl.DataFrame:
        """Empty, as there are no coefficients."""
        return pl.DataFrame(schema={"name": pl.String, **dict.fromkeys(_TERMS, pl.Float64)})

    @property
    def undefined(self) -> list[str]:
        return [NO_COEFFICIENTS]

    @property
    def classes(self) -> list[str]:
        """Empty for a numeric response."""
        return list(self.model.classes)

    @property
    def loo_mse(self) -> float | None:
        """The leave-one-out mean squared error, on the model's scale."""
        error = self.model.errors[1]
        return None if self.classes or math.isnan(error) else error

    @property
    def accuracy(self) -> float | None:
        """The share of rows that the other rows put in the right class."""
        error = self.model.errors[1]
        return None if not self.classes or math.isnan(error) else 1 - error

    @property
    def confusion(self) -> np.typing.NDArray[np.intp] | None:
        """Rows by true class (down) and leave-one-out vote (across), in the order of `classes`."""
        return None if self.model.confusion is None else self.model.confusion.copy()

    @property
    def errors(self) -> pl.DataFrame:
        """The training and leave-one-out MSE, or accuracy, at each k that was tried."""
        trial, what = self.model.trial, "accuracy" if self.classes else "mse"
        losses = {f"train_{what}": trial.training, f"loo_{what}": trial.left_out}
        figures = {name: 1 - loss if self.classes else loss for name, loss in losses.items()}
        return pl.DataFrame({"k": trial.ks, **figures}, nan_to_null=True)

    def rows(self) -> pl.DataFrame:
        """Each held row's prediction from all rows (fitted) and from the others (left_out)."""
        return self.model.rows()

    def check(self) -> Any:
        raise InputError(
            "The checks are of a linear model's assumptions, and nearest neighbours make none of "
            "them. To see how well they predict, use compare."
        )

    def _predicting(self, level: float | None) -> Callable[[Batch], pl.DataFrame]:
        return self.model.predict

    def prediction_guide(self, level: float | None = None) -> list[str]:
        if self.classes:
            return [f"Each p_ column is that class's share of the {self.k:,} nearest rows."]
        back, response = self.model.back, self.design.formula.response.label
        undone = "" if back is None or back.is_linear else f", in the units of {back.column}"
        return [f"prediction is the mean {response} of the {self.k:,} nearest rows{undone}."]

    def _stored(self) -> Stored:
        return {"method": "knn", **store_neighbours(self.model)}

    def save(self, path: PathLike) -> None:
        super().save(path)
        sentence = holding_sentence(self.model)
        announce([sentence[0].lower() + sentence[1:-1]])

    def document(self) -> Document:
        return Document(self.formula, neighbours_blocks(self.model))

    def plot(self, kind: str = "fit") -> Figure:
        """ "fit" shows the predictions, and "errors" the error against k."""
        from slopewise.models.neighbours import charts as flexibility

        draw = {"fit": flexibility.fit, "errors": flexibility.errors}
        return draw[one_of(kind, "The kind of plot", list(draw))](self.model)[0]

    def report(self, path: PathLike) -> None:
        """One offline page: the summary, the fit, and the error against k."""
        from slopewise.document.charts.canvas import chart
        from slopewise.models.neighbours import charts as flexibility

        charts = [chart(*draw(self.model)) for draw in (flexibility.fit, flexibility.errors)]
        blocks = [*neighbours_blocks(self.model), Heading("The fit, and the choice of k"), *charts]
        write_page(path, render(Document(self.formula, blocks), "html"), self.inputs)

    def to_dict(self) -> dict[str, Any]:
        model, confusion = self.model, self.confusion
        return {
            "method": "knn",
            **{name: getattr(self, name) for name in ("formula", "n", "rows_dropped", *_UNDEFINED)},
            "terms": [],
            "findings": [],
            "remedies": [],
            "k": self.k,
            "k_chosen": model.chosen,
            "averaging": "distance" if model.neighbours.by_distance else "uniform",
            "rows_complete": model.complete,
            "rows_tried": model.trial.rows,
            "loo_mse": self.loo_mse,
            "accuracy": self.accuracy,
            "classes": self.classes,
            "confusion": None if confusion is None else confusion.tolist(),
            "errors": self.errors.to_dicts(),
            "holds_training_rows": True,
            "undefined": self.undefined,
        }


def fit_neighbours(
    frame: ModelFrame,
    request: Request,
    inputs: Sequence[Path],
    *,
    k: int | None = None,
    max_k: int | None = None,
    averaging: str | None = None,
) -> NeighboursFit:
    """With no `k`, leave-one-out chooses it from 1 to `max_k`, by default 50.

    `averaging` is "uniform", the default, or "distance" to weigh a neighbour by 1/distance.
    """
    model = neighbours_model(frame, k, max_k, "uniform" if averaging is None else averaging)
    if (held := len(model.neighbours)) < model.complete:
        announce([f"nearest neighbours use a random sample of {held:,} of {model.complete:,} rows"])
    return NeighboursFit(model, request, inputs)
