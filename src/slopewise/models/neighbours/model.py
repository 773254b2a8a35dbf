"""A formula fitted by nearest neighbours: its axes, its choice of k and its predictions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from slopewise.engine.summaries.base import Batch
from slopewise.engine.summaries.left_out import LeftOut
from slopewise.errors import InputError, quoted
from slopewise.figures import counted
from slopewise.fitting.frame import ModelFrame
from slopewise.fitting.held import held_rows
from slopewise.fitting.least_squares import LARGEST
from slopewise.fitting.new_rows import NewRows, new_rows, outside_ranges
from slopewise.formula.arithmetic import Values, evaluate
from slopewise.formula.back_transform import BackTransform, back_transform
from slopewise.formula.design import Design
from slopewise.formula.expressions import Expression, bare, columns_of
from slopewise.formula.observations import Observations
from slopewise.formula.rounding import FLOAT32_ROUNDING
from slopewise.models.neighbours.averaging import ROUNDING, Neighbours, Trial, voted
from slopewise.models.neighbours.search import Points
from slopewise.numeric.double_double import Floats, Integers
from slopewise.options import one_of, whole

HIGHEST_K_TRIED = 50
HIGHEST_K = 10_000
MOST_ROWS = 1_000_000
MOST_CELLS = 5_000_000
AVERAGING = ("uniform", "distance")


def axes_of(design: Design) -> list[Expression]:
    """The numbers that distance is taken over. Neighbours need no products or poly() of them."""
    return list(dict.fromkeys(bare(variable.expression) for variable in design.numeric))


def factors_of(design: Design) -> list[str]:
    return list({factor.columns[0]: factor.label for factor in design.factors}.values())


def classes_of(design: Design) -> tuple[str, ...]:
    """None for a numeric response."""
    response = design.formula.response
    if response.kind == "column" and design.kinds[response.columns[0]] == "boolean":
        return ("FALSE", "TRUE")
    return design.levels[response.label] if design.is_factor(response) else ()


def points_of(design: Design, rows: Observations | NewRows) -> Points:
    count, axes, factors = len(rows.batch), axes_of(design), factors_of(design)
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
    *,
    classes: int = 0,
    by_distance: bool = False,
) -> Neighbours:
    single = [
        any(design.kinds[name] == "float32" for name in columns_of(axis))
        for axis in axes_of(design)
    ]
    levels = tuple(len(design.levels[label]) for label in factors_of(design))
    roundings = np.where(single, 2 * FLOAT32_ROUNDING, ROUNDING)
    return Neighbours(points, levels, response, classes, weights, by_distance, roundings)


def ranges_of(values: Values) -> dict[str, tuple[float, float]]:
    return {name: (float(x.high.min()), float(x.high.max())) for name, x in values.items()}


def ks_to_try(k: int | None, max_k: int | None, rows: int) -> list[int]:
    """The one that was asked for, or all that leave-one-out is to choose among."""
    if k is not None and max_k is not None:
        raise InputError("--k fixes k and --max-k limits the search for it. Give one of them.")
    if k is not None:
        if whole(k, "--k") > rows:
            raise InputError(
                f"k is {k:,}, but there {'is' if rows == 1 else 'are'} only "
                f"{counted(rows, 'training row')}. Give a --k of at most {rows:,}, or leave it out "
                "to have it chosen."
            )
        return [whole(k, "--k", 1, HIGHEST_K)]
    if rows < 2:
        raise InputError(
            "Choosing k needs at least 2 rows, and there is 1. Add rows, or give --k 1."
        )
    highest = HIGHEST_K_TRIED if max_k is None else whole(max_k, "--max-k", 1, HIGHEST_K // 10)
    return list(range(1, min(highest, rows - 1) + 1))


@dataclass(frozen=True, eq=False)
class NeighboursModel:
    design: Design
    neighbours: Neighbours
    numbers: Integers  # of the rows that are held
    complete: int  # rows in the table; more than are held if these are a sample
    k: int
    chosen: bool  # whether leave-one-out chose k
    trial: Trial
    ranges: Mapping[str, tuple[float, float]]
    left_out: LeftOut
    vanished: Mapping[str, Sequence[str]]

    @property
    def classes(self) -> tuple[str, ...]:
        return classes_of(self.design)

    @cached_property
    def back(self) -> BackTransform | None:
        response = self.design.formula.response.expression
        return back_transform(response, self.design.constants, self.ranges)

    @property
    def errors(self) -> tuple[float, float]:
        """The training and leave-one-out losses at k."""
        at = self.trial.ks.tolist().index(self.k)
        return float(self.trial.training[at]), float(self.trial.left_out[at])

    @cached_property
    def tried(self) -> tuple[Integers, Floats, Floats]:
        """The rows of the trial, with what all rows and all the others predict for them."""
        return self._own(sampled=True)

    def _own(self, sampled: bool) -> tuple[Integers, Floats, Floats]:
        own = self.neighbours.own_estimates
        parts = []
        for rows, *estimates in own([self.k]) if sampled else own([self.k], None):
            if self.classes:
                estimates = [np.where(np.isnan(e[:1]), np.nan, voted(e)) for e in estimates]
            parts.append((rows, *(estimate[0, :, 0] for estimate in estimates)))
        rows, fitted, left_out = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(rows)
        return rows[order], fitted[order], left_out[order]

    @cached_property
    def confusion(self) -> Integers | None:
        """Rows by their true class (down) and by the class that the other rows vote for."""
        if not self.classes or self.k == len(self.neighbours):
            return None
        rows, _, votes = self.tried
        size = len(self.classes)
        cells = (self.neighbours.response[rows] * size + votes).astype(np.intp)
        return np.bincount(cells, minlength=size * size).reshape(size, size)

    def rows(self) -> pl.DataFrame:
        _, fitted, left_out = self._own(sampled=False)
        table: dict[str, Any] = {"row": self.numbers, "fitted": fitted, "left_out": left_out}
        if self.classes:
            table |= {name: self._named(table[name]) for name in ("fitted", "left_out")}
        else:
            table["residual"] = self.neighbours.response - fitted
        return pl.DataFrame(table, nan_to_null=True).sort("row")

    def _named(self, codes: Floats) -> pl.Series:
        return pl.Series(self.classes).gather(pl.Series(codes, nan_to_null=True).cast(pl.UInt32))

    def predict(self, batch: Batch) -> pl.DataFrame:
        """One row for each of the batch's."""
        rows = new_rows(self.design, batch)
        estimates = self.neighbours.estimates(points_of(self.design, rows), [self.k])[:, :, 0]
        outside = rows.spread(outside_ranges(rows, self.ranges).astype(np.float64))
        table = dict.fromkeys(
            ("prediction", "low", "high", "mean_low", "mean_high", "fitted"),
            pl.Series(np.full(len(batch), np.nan), nan_to_null=True),
        )
        figures = (
            self._votes(rows, estimates) if self.classes else self._numbers(rows, estimates[0])
        )
        for name, values in figures.items():
            table[name] = pl.Series(rows.spread(values), nan_to_null=True)
        if self.classes:
            table["prediction"] = self._named(table["prediction"].to_numpy())
        rows.notes.add(rows.usable, "nearest neighbours give no intervals")
        flags = pl.Series("extrapolated", outside, nan_to_null=True).cast(pl.Boolean)
        return pl.DataFrame(table).with_columns(flags, rows.notes.texts)

    def _votes(self, rows: NewRows, probabilities: Floats) -> dict[str, Floats]:
        tied = (probabilities >= probabilities.max(axis=0) - 1e-10).sum(axis=0) > 1
        rows.note(tied, "the vote is tied, and goes to the first of those classes")
        shares = {f"p_{name}": p for name, p in zip(self.classes, probabilities, strict=True)}
        return {"prediction": voted(probabilities).astype(np.float64), **shares}

    def _numbers(self, rows: NewRows, fitted: Floats) -> dict[str, Floats]:
        if self.back is not None:
            return {"prediction": self.back(fitted), "fitted": fitted}
        scale = self.design.formula.response.label
        rows.note(np.isfinite(fitted), f"on the scale of {scale}, which cannot be undone")
        return {"prediction": fitted, "fitted": fitted}


def refuse_huge(rows: Observations) -> None:
    """Errors are squared, and spreads are differences."""
    for name, column in {**rows.values, rows.design.formula.response.label: rows.response}.items():
        row = int(np.argmax(np.abs(column.high)))
        if abs(column.high[row]) > LARGEST:
            raise InputError(
                f"Row {rows.numbers[row]}: {quoted(name)} is {column.high[row]:.6g}, past the "
                f"limit of {LARGEST:g}. Change its units, or correct the cell."
            )


def neighbours_model(
    frame: ModelFrame, k: int | None, max_k: int | None, averaging: str
) -> NeighboursModel:
    design = frame.design
    by_distance = one_of(averaging, "--averaging", AVERAGING) == "distance"
    if not design.formula.terms:
        raise InputError(
            "Nearest neighbours need a predictor to be near in. Add one to the formula."
        )
    classes = len(classes_of(design))
    held = held_rows(frame, min(MOST_ROWS, MOST_CELLS // (1 + len(design.kinds) + classes // 4)))
    rows = held.observations
    ks = ks_to_try(k, max_k, len(rows))
    refuse_huge(rows)
    neighbours = neighbours_of(
        design,
        points_of(design, rows),
        rows.response.high,
        rows.weights,
        classes=classes,
        by_distance=by_distance,
    )
    trial = neighbours.trial(ks)
    return NeighboursModel(
        design,
        neighbours,
        rows.numbers,
        held.complete,
        trial.best,
        k is None,
        trial,
        ranges_of(rows.values),
        rows.left_out,
        frame.vanished,
    )
