"""A model of nearest neighbours. Unlike any other it holds its training rows, also when saved."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from slopewise.document.blocks import Block
from slopewise.engine.summaries.reach import Reach
from slopewise.errors import announce
from slopewise.figures import attributes, counted
from slopewise.fitting.model import Drawing
from slopewise.models.neighbours import words
from slopewise.models.neighbours.averaging import Trial
from slopewise.models.neighbours.fitted import FittedNeighbours, axes_of, factors_of, neighbours_of
from slopewise.models.neighbours.search import Points
from slopewise.numeric.double_double import Ends
from slopewise.options import whole


@dataclass(frozen=True, eq=False)
class NeighboursState:
    notice: str
    k: int
    chosen: bool
    by_distance: bool
    complete: int
    ranges: Mapping[str, Ends]
    trial: Trial
    training_rows: dict[str, bytes]


class NeighboursModel(FittedNeighbours):
    State = NeighboursState

    def state(self) -> NeighboursState:
        announce([words.holding_sentence(self)[:-1].lower()])
        held, points = self.neighbours, self.neighbours.points
        arrays = dict(
            row=self.numbers, **vars(points), response=held.response, weights=held.weights
        )
        packed = {name: v.astype("<f8").tobytes() for name, v in arrays.items() if v is not None}
        notice = (
            f"This file holds {counted(self.n, 'training row')}, as little-endian doubles in "
            "base64. Share it only as you would the data."
        )
        choices = self.k, self.chosen, held.by_distance
        return NeighboursState(notice, *choices, self.complete, self.ranges, self.trial, packed)

    @classmethod
    def restore(cls, state: NeighboursState, **fields: Any) -> Self:
        arrays = {name: np.frombuffer(cells, "<f8") for name, cells in state.training_rows.items()}
        design, rows = fields["design"], len(arrays["row"])
        codes = arrays["codes"].reshape(rows, len(factors_of(design))).astype(np.intp)
        points = Points(arrays["numbers"].reshape(rows, len(axes_of(design))), codes)
        held = points, arrays["response"].reshape(rows), arrays.get("weights")
        return cls(
            **fields,
            neighbours=neighbours_of(design, *held, len(design.classes), state.by_distance),
            numbers=arrays["row"].astype(np.intp),
            rows_complete=state.complete,
            k=whole(state.k, "k", 1, rows),
            chosen=state.chosen,
            trial=replace(state.trial, ks=state.trial.ks.astype(np.intp)),
            reach=Reach(state.ranges),
        )

    def undefined(self) -> list[str]:
        return [words.NO_COEFFICIENTS + ("" if self.classes else words.COMPARE)]

    def figures(self) -> dict[str, Any]:
        confusion = self.confusion
        return {
            **attributes(self, "k", "loo_mse", "accuracy", "classes", "auc", "classification"),
            "k_chosen": self.chosen,
            "averaging": "distance" if self.neighbours.by_distance else "uniform",
            "rows_complete": self.complete,
            "rows_tried": self.trial.rows,
            "confusion": None if confusion is None else confusion.tolist(),
            "errors": self.errors.to_dicts(),
            "holds_training_rows": True,
        }

    def prediction_guide(self, level: float) -> list[str]:
        return [words.prediction_guide(self)]

    def blocks(self, full: bool) -> list[Block]:
        return words.neighbours_blocks(self, full)

    def charts(self) -> dict[str, Drawing]:
        from slopewise.inference.classification_charts import calibration, confusion
        from slopewise.models.neighbours.charts import errors, fit

        charts: dict[str, Drawing] = {"fit": partial(fit, self), "errors": partial(errors, self)}
        if (found := self.held_out) is not None:
            charts |= {"fit": partial(confusion, found), "calibration": partial(calibration, found)}
        return charts
