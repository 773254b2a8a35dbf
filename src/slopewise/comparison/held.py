"""Scores any kind of model by refitting it to the rows that are held, in the same folds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from slopewise.comparison.folds import each_in_turn
from slopewise.comparison.lineup import Linear
from slopewise.comparison.losses import Losses, moments
from slopewise.comparison.rows import Rows
from slopewise.comparison.scoring import Scorer
from slopewise.comparison.training import fit_to, relearned
from slopewise.engine.summaries.base import Batch
from slopewise.engine.threads import Threads
from slopewise.fitting.frame import ModelFrame
from slopewise.fitting.kind import Kind
from slopewise.fitting.model import Model
from slopewise.fitting.parametric import parametric_part
from slopewise.fitting.prediction import predicted_rows
from slopewise.fitting.registry import model_class
from slopewise.numeric.double_double import Flags, Floats, Integers

MOST_ROWS_LEFT_OUT_SINGLY = 300

# From the training and the test rows to (models, test rows), in the units of the comparison.
Predict: TypeAlias = Callable[[Batch, Batch], Floats]


class Score(NamedTuple):
    training: float
    test: Losses


@dataclass(frozen=True, eq=False)
class HeldSplits:
    frame: ModelFrame
    scorer: Scorer
    batch: Batch
    blocks: Integers
    scored: Flags  # the rows that the linear models were scored on
    sets: Sequence[tuple[Integers, Integers]]  # training and test; none for a long leave-one-out

    @staticmethod
    def of(frame: ModelFrame, rows: Rows, scorer: Scorer, all_scored: bool) -> HeldSplits:
        batch, splits = rows.held.batch, scorer.scheme.splits
        dealt = blocks = scorer.scheme.blocks_of(rows.held)
        scored = np.zeros(len(batch), dtype=bool)
        for block in filter(scorer.is_tested, np.unique(blocks).tolist()):
            here = blocks == block
            scored[here] = all_scored or scorer.errors(block, batch.filter(here))[1]
        if not splits and len(batch) <= MOST_ROWS_LEFT_OUT_SINGLY:
            dealt, splits = np.arange(len(batch)), each_in_turn(len(batch))
        sets = [
            (np.flatnonzero(s.trains(dealt)), np.flatnonzero(s.tests(dealt) & scored))
            for s in splits
        ]
        return HeldSplits(frame, scorer, batch, blocks, scored, sets)

    @property
    def smallest(self) -> int:
        """Of the training sets."""
        return min((len(training) for training, _ in self.sets), default=len(self.batch) - 1)

    @property
    def whole(self) -> Integers:
        return np.flatnonzero(self.scorer.scheme.whole.trains(self.blocks))

    def scores(
        self, predict: Predict, left_out: Callable[[Batch], Floats] | None, partly: bool = False
    ) -> list[Score]:
        """`left_out` predicts each row from the others, where there are no `sets`.

        `partly` passes over rows that have no prediction, which otherwise spoil the score.
        """
        scorer, batch, whole = self.scorer, self.batch, self.whole
        *results, fitted = Threads()(
            lambda pair: predict(*map(batch.take, pair)), [*self.sets, (whole, whole)], "Refitting"
        )
        predicted = np.full((len(fitted), len(batch)), np.nan)
        if left_out and not self.sets:
            predicted = left_out(batch)
        for (_, tested), found in zip(self.sets, results, strict=True):
            predicted[:, tested] = found
        observed = scorer.units.observed(scorer.main, batch)
        weights = scorer.main.rows(batch).weights_or_ones

        def summed(predictions: Floats, some: Flags | Integers) -> Floats:
            return moments((observed[some] - predictions) / scorer.unit, weights[some])

        scored = self.scored & (np.isfinite(predicted).all(axis=0) if partly else True)
        in_blocks = (scored & (self.blocks == block) for block in range(scorer.scheme.blocks))
        sums = np.stack([summed(predicted[:, here], here) for here in in_blocks], axis=1)
        pairs = zip(summed(fitted, whole), sums, strict=True)
        return [Score(Losses(training[None]).mean, Losses(test)) for training, test in pairs]

    def score_linear(self, linear: Linear) -> Score:
        units = self.scorer.units

        def predict(training: Batch, test: Batch) -> Floats:
            return fit_to([linear], training)[0].predict(test, units)[None]

        def left_out(batch: Batch) -> Floats:
            return fit_to([linear], batch)[0].leave_one_out(batch, units)[None]

        return self.scores(predict, left_out, partly=True)[0]

    def score_kind(self, kind: Kind) -> tuple[Score, float]:
        """With the model's flexibility: its coefficients or, if it has none, its rows."""

        def fitted(training: Batch) -> Model:
            design = relearned(self.frame.design, lambda task: task(training))
            return model_class(kind).fit(kind, replace(self.frame.holding(training), design=design))

        def predict(training: Batch, test: Batch) -> Floats:
            model = fitted(training).standalone()
            column = "prediction" if self.scorer.units.target.kind == "column" else "fitted"
            return predicted_rows(model, kind.level, test)[column].to_numpy()[None]

        part = parametric_part(fitted(self.batch.take(self.whole)))
        return self.scores(predict, None)[0], part.solution.rank if part else len(self.whole)
