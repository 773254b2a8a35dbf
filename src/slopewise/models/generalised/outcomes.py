"""The rows as a likelihood sees them, and the passes over them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from slopewise.cores import sharing_cores
from slopewise.engine.fold import Merged, each_partition, fold, merged
from slopewise.engine.summaries.base import Batch
from slopewise.engine.threads import Threads
from slopewise.fitting.frame import ModelFrame, batch_rows
from slopewise.formula.cells import numbers_of
from slopewise.formula.design import Design
from slopewise.formula.observations import Observations, observe
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import Floats, Integers

Result = TypeVar("Result")

HELD_CELLS = 1 << 23  # of a file, whose columns are then built once for all the passes


@dataclass(frozen=True, eq=False)
class Outcomes:
    columns: Columns
    y: Floats  # a share of the trials, a count, an amount, or the place of a class
    weights: Floats | None  # times the trials
    offset: Floats | None

    @staticmethod
    def of(rows: Observations) -> Outcomes:
        y, weights = rows.response.high, rows.weights
        if (trials := trials_of(rows)) is not None:
            y, weights = y / trials, trials if weights is None else trials * weights
        return Outcomes(rows.columns, y, weights, rows.offset)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def weights_or_ones(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def weighed(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def take(self, rows: Integers | slice) -> Outcomes:
        weights, offset = (v if v is None else v[rows] for v in (self.weights, self.offset))
        return Outcomes(self.columns.take(rows), self.y[rows], weights, offset)

    @staticmethod
    def joined(parts: Sequence[Outcomes]) -> Outcomes:
        def whole(name: str) -> Floats:
            return np.concatenate([getattr(part, name) for part in parts])

        weights = None if parts[0].weights is None else whole("weights")
        offset = None if parts[0].offset is None else whole("offset")
        return Outcomes(Columns.joined([p.columns for p in parts]), whole("y"), weights, offset)


def trials_of(rows: Observations) -> Floats | None:
    name = rows.design.trials
    return None if name is None else numbers_of(rows.batch.frame[name])


@dataclass(frozen=True, eq=False)
class Passes:
    """Folds over a frame's rows, which least squares has already checked."""

    frame: ModelFrame
    complete: bool  # no row is left out
    held: Sequence[Sequence[Observations]] | None  # by partition

    @staticmethod
    def of(frame: ModelFrame, complete: bool) -> Passes:
        source, design, held = frame.source, frame.design, None
        cells = source.rows * (len(design.layout.strands) + 3)
        if not frame.run.remote and (source.in_memory or cells <= HELD_CELLS):
            pieces = partial(_pieces, design, complete)
            held = [*each_partition(source, lambda batch: [*pieces(batch)], frame.run, "Fitting")]
        return Passes(frame, complete, held)

    def over_rows(self, task: Callable[[Observations], Merged]) -> Merged:
        if self.held is None:
            streamed = partial(_streamed, self.frame.design, self.complete, task)
            return fold(self.frame.source, streamed, self.frame.run, "Fitting")
        return in_threads(lambda pieces: merged(map(task, pieces)), self.held)

    def __call__(self, task: Callable[[Outcomes], Merged]) -> Merged:
        return self.over_rows(partial(_on_outcomes, task))


def in_threads(task: Callable[[Result], Merged], pieces: Sequence[Result]) -> Merged:
    with sharing_cores(len(pieces)):
        summaries: Iterator[Merged] = Threads()(task, pieces, "Fitting")
        return merged(summaries)


def _pieces(design: Design, complete: bool, batch: Batch) -> Iterator[Observations]:
    width = (len(design.layout.strands) + 1) * max(1, len(design.classes) - 1)
    for piece in batch.pieces(batch_rows(width)):
        yield Observations(design, piece) if complete else observe(design, piece)


def _streamed(
    design: Design, complete: bool, task: Callable[[Observations], Merged], batch: Batch
) -> Merged:
    return merged(map(task, _pieces(design, complete, batch)))


def _on_outcomes(task: Callable[[Outcomes], Merged], rows: Observations) -> Merged:
    return task(Outcomes.of(rows))
