"""A formula fitted by nearest neighbours: its axes, its choice of k and its predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from slopewise.engine.summaries.reach import Reach
from slopewise.errors import InputError, announce
from slopewise.figures import defined
from slopewise.fitting.frame import ModelFrame
from slopewise.fitting.held import held_rows, refuse_huge
from slopewise.fitting.model import Model, fields_of
from slopewise.fitting.new_rows import NewRows, Predicted
from slopewise.fitting.prediction import class_names
from slopewise.formula.arithmetic import evaluate
from slopewise.formula.design import Design, Predictors
from slopewise.formula.expressions import Expression, bare, columns_of
from slopewise.formula.observations import Observations
from slopewise.formula.rounding import FLOAT32_ROUNDING
from slopewise.inference.classification import Classification, Classifying, likeliest
from slopewise.models.neighbours.averaging import ROUNDING, Neighbours, Trial
from slopewise.models.neighbours.kind import NeighboursKind
from slopewise.models.neighbours.search import Points
from slopewise.numeric.double_double import Ends, Floats, Integers

MOST_ROWS = 1_000_000
MOST_CELLS = 5_000_000
_TUNING_SITES = 5_000  # that choose k inside a fold


def axes_of(design: Design) -> list[Expression]:
    """The numbers that distance is taken over. Neighbours need no products or poly() of them."""
    return list(dict.fromkeys(bare(variable.expression) for variable in design.numeric))


def factors_of(design: Design) -> list[str]:
    return [f.label for f in design.column_factors.values() if f in design.formula.variables]


def points_of(design: Design, rows: Predictors) -> Points:
    count, axes, factors = len(rows), axes_of(design), factors_of(design)
    numbers, codes = np.empty((count, len(axes))), np.empty((count, len(factors)), dtype=np.intp)
    for place, axis in enumerate(axes):
        numbers[:, place] = evaluate(axis, rows.values, design.constants).high
    for place, label in enumerate(factors):
        codes[:, place] = rows.codes[label]
    return Points(numbers, codes)


def neighbours_of(
    design: Design,
    points: Points,
    response: Floats,
    weights: Floats | None,
    classes: int = 0,
    by_distance: bool = False,
) -> Neighbours:
    singles = {name for name, kind in design.kinds.items() if kind == "float32"}
    single = [not singles.isdisjoint(columns_of(axis)) for axis in axes_of(design)]
    levels = tuple(len(design.levels[label]) for label in factors_of(design))
    roundings = np.where(single, 2 * FLOAT32_ROUNDING, ROUNDING)
    return Neighbours(points, levels, response, classes, weights, by_distance, roundings)


def smoothed(
    neighbours: Neighbours, estimates: Floats, k: int | Integers, prior: float = 1.0
) -> Floats:
    """From (outputs, rows). One more voter, who gives the average of all rows, rules out 0."""
    response, weights = neighbours.response, neighbours.weights
    if neighbours.classes:
        totals = np.bincount(response.astype(np.intp), weights, neighbours.classes)
        overall = totals[:, None] / totals.sum()
    else:
        overall = np.average(response, weights=weights)
    return np.asarray((k * estimates + prior * overall) / (k + prior))


@dataclass(frozen=True, eq=False)
class NeighboursLadder:
    """Every k from one search."""

    design: Design
    neighbours: Neighbours
    prior: float

    def fitted(self, rows: Predictors, settings: Sequence[int]) -> Floats:
        ascending, places = np.unique(settings, return_inverse=True)
        found = self.neighbours.estimates(points_of(self.design, rows), ascending.tolist())
        found = np.moveaxis(found, -1, 0)[places]
        if self.prior:
            found = smoothed(self.neighbours, found, np.reshape(settings, (-1, 1, 1)), self.prior)
        return found if self.neighbours.classes else found[:, 0]

    def left_out(self, settings: Sequence[int]) -> Floats:
        fitted = np.full((len(settings), len(self.neighbours)), np.nan)
        for rows, _, left_out in self.neighbours.own_estimates(settings, None):
            fitted[:, rows] = left_out[0].T
        return fitted

    def tuned(self) -> int:
        return self.neighbours.trial(NeighboursKind().ks(len(self.neighbours)), _TUNING_SITES).best


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedNeighbours(Model, Classifying):
    """The figures. `NeighboursModel` adds the words, the charts and the saved state."""

    neighbours: Neighbours
    numbers: Integers  # of the rows that are held
    rows_complete: int  # in the table; more than are held if these are a sample
    k: int
    chosen: bool  # whether leave-one-out chose k
    trial: Trial
    reach: Reach

    @classmethod
    def fit(cls, kind: NeighboursKind, frame: ModelFrame) -> Self:
        design, classes = frame.design, len(frame.design.classes)
        if not design.formula.terms:
            raise InputError(
                "Nearest neighbours need a predictor to be near in. Add one to the formula."
            )
        held = held_rows(
            frame, min(MOST_ROWS, MOST_CELLS // (1 + len(design.kinds) + classes // 4))
        )
        rows, ks = held.observations, kind.ks(len(held.observations))
        refuse_huge(rows)
        if len(rows) < held.complete:
            sample = f"a random sample of {len(rows):,} of {held.complete:,} rows"
            announce([f"nearest neighbours use {sample}"])
        points, by_distance = points_of(design, rows), kind.averaging == "distance"
        found = neighbours_of(
            design, points, rows.response.high, rows.weights, classes, by_distance
        )
        trial = found.trial(ks)
        return cls(
            **fields_of(kind, frame, rows.left_out),
            neighbours=found,
            numbers=rows.numbers,
            rows_complete=held.complete,
            k=trial.best,
            chosen=kind.k is None,
            trial=trial,
            reach=Reach.of(rows.values),
        )

    @classmethod
    def ladder(cls, rows: Observations, prior: float = 0.0) -> NeighboursLadder:
        design, points = rows.design, points_of(rows.design, rows)
        classes = len(design.classes) if prior else 0
        found = neighbours_of(design, points, rows.response.high, rows.weights, classes)
        return NeighboursLadder(design, found, prior)

    @property
    def n(self) -> int:
        return len(self.neighbours)

    @property
    def complete(self) -> int:
        return self.rows_complete

    @property
    def ranges(self) -> Mapping[str, Ends]:
        return self.reach.ranges

    @property
    def classes(self) -> list[str]:
        return [*self.design.classes]

    @property
    def losses(self) -> tuple[float, float]:
        """The training and leave-one-out losses at k."""
        at = self.trial.ks.tolist().index(self.k)
        return float(self.trial.training[at]), float(self.trial.left_out[at])

    @property
    def loo_mse(self) -> float | None:
        """The leave-one-out mean squared error, on the model's scale."""
        return None if self.classes else defined(self.losses[1])

    @property
    def accuracy(self) -> float | None:
        """The share of rows that the other rows put in the right class."""
        return defined(1 - self.losses[1]) if self.classes else None

    @property
    def errors(self) -> pl.DataFrame:
        """The training and leave-one-out MSE, or accuracy, at each k that was tried."""
        trial, what = self.trial, "accuracy" if self.classes else "mse"
        losses = {f"train_{what}": trial.training, f"loo_{what}": trial.left_out}
        figures = {name: 1 - loss if self.classes else loss for name, loss in losses.items()}
        return pl.DataFrame({"k": trial.ks, **figures}, nan_to_null=True)

    @cached_property
    def tried(self) -> tuple[Integers, Floats, Floats]:
        """The rows of the trial, with what all rows and all the others predict for them."""
        return self._own(sampled=True)

    def _own(self, sampled: bool) -> tuple[Integers, Floats, Floats]:
        own = self.neighbours.own_estimates
        parts = []
        for rows, *estimates in own([self.k]) if sampled else own([self.k], None):
            if self.classes:
                estimates = [np.where(np.isnan(e[:1]), np.nan, likeliest(e)) for e in estimates]
            parts.append((rows, *(estimate[0, :, 0] for estimate in estimates)))
        rows, fitted, left_out = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(rows)
        return rows[order], fitted[order], left_out[order]

    @cached_property
    def held_out(self) -> Classification | None:
        """Each row from the votes of the others."""
        neighbours = self.neighbours
        if not self.classes or self.k == len(neighbours):
            return None
        parts = [(rows, shares[:, :, 0]) for rows, _, shares in neighbours.own_estimates([self.k])]
        rows, shares = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
        weights = np.ones(len(rows)) if neighbours.weights is None else neighbours.weights[rows]
        truth = neighbours.response[rows].astype(np.intp)
        chances = smoothed(neighbours, shares.round(12), self.k)
        found = Classification.of(self.classes, truth, chances, weights, likeliest(shares))
        return replace(found, sampled=len(rows) < len(neighbours))

    def rows(self) -> pl.DataFrame:
        """Each held row's prediction from all rows (fitted) and from the others (left_out)."""
        _, fitted, left_out = self._own(sampled=False)
        table: dict[str, Any] = {"row": self.numbers, "fitted": fitted, "left_out": left_out}
        if self.classes:
            table |= {
                name: class_names(self.classes, table[name]) for name in ("fitted", "left_out")
            }
        else:
            table["residual"] = self.neighbours.response - fitted
        return pl.DataFrame(table, nan_to_null=True).sort("row")

    def _estimates(self, rows: Predictors) -> Floats:
        return self.neighbours.estimates(points_of(self.design, rows), [self.k])[:, :, 0]

    def chances(self, rows: Predictors) -> Floats:
        if not self.classes:
            return super().chances(rows)
        return smoothed(self.neighbours, self._estimates(rows), self.k)

    def fitted(self, rows: Predictors) -> Floats:
        found = self._estimates(rows)
        return likeliest(found).astype(np.float64) if self.classes else found[0]

    def predict(self, rows: NewRows, level: float) -> Predicted:
        rows.note(True, "nearest neighbours give no intervals")
        if not self.classes:
            return Predicted(self.fitted(rows))
        shares = self._estimates(rows)
        tied = (shares >= shares.max(axis=0) - 1e-10).sum(axis=0) > 1
        rows.note(tied, "the vote is tied, and goes to the first of those classes")
        more = {f"p_{name}": share for name, share in zip(self.classes, shares, strict=True)}
        return Predicted(likeliest(shares).astype(np.float64), more=more)
