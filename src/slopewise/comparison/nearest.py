"""Nearest neighbours over a range of k, with scaling and k learned inside each training set."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slopewise.comparison.folds import Split, taken
from slopewise.comparison.lineup import Linear
from slopewise.comparison.losses import Losses, moments
from slopewise.comparison.rows import Rows
from slopewise.comparison.scoring import Judge
from slopewise.comparison.training import Units, fit_to, relearned
from slopewise.engine.summaries.base import Batch
from slopewise.engine.summaries.left_out import LeftOut
from slopewise.engine.threads import Threads
from slopewise.errors import InputError
from slopewise.figures import counted
from slopewise.formula.design import Design
from slopewise.formula.observations import Observations
from slopewise.models.neighbours.averaging import Neighbours
from slopewise.models.neighbours.model import (
    HIGHEST_K,
    axes_of,
    factors_of,
    ks_to_try,
    neighbours_of,
    points_of,
)
from slopewise.numeric.double_double import Flags, Floats, Integers
from slopewise.options import whole

KS = (1, 2, 3, 5, 9, 15, 25, 50, 100)
MOST_ROWS_LEFT_OUT_SINGLY = 300
_TUNING_SITES = 5_000


def most_rows(design: Design) -> int:
    """A search slows with each further axis."""
    return 100_000 if len(axes_of(design)) <= 3 and not factors_of(design) else 20_000


def ks_of(k: int | Sequence[int] | None, rows: int) -> list[int]:
    """`rows` is the size of the smallest training set."""
    given = [k] if np.ndim(k) == 0 and k is not None else list(() if k is None else k)  # type: ignore[arg-type]
    ks = sorted({whole(one, "--k", 1, HIGHEST_K // 10) for one in given})
    if ks and ks[-1] > rows:
        raise InputError(
            f"k is {ks[-1]:,}, but the smallest training set has only {counted(rows, 'row')}. "
            f"Give a --k of at most {rows:,}, or leave it out."
        )
    return ks or [one for one in KS if one < rows]


@dataclass(frozen=True, eq=False)
class Nearest:
    design: Design
    neighbours: Neighbours
    units: Units

    @staticmethod
    def of(design: Design, batch: Batch, units: Units) -> Nearest:
        design = relearned(design, lambda task: task(batch))
        rows = Observations(design, batch, LeftOut())
        found = neighbours_of(design, points_of(design, rows), rows.response.high, rows.weights)
        return Nearest(design, found, units)

    def predict(self, batch: Batch, ks: Sequence[int]) -> Floats:
        """(ks, rows); `ks` may be in any order."""
        points = points_of(self.design, Observations(self.design, batch, LeftOut()))
        ascending, places = np.unique(ks, return_inverse=True)
        fitted = self.neighbours.estimates(points, ascending.tolist())[0].T
        return self.units.of(self.design, fitted[places])

    def tuned(self) -> int:
        """The k that `fit` would choose from these rows."""
        return self.neighbours.trial(
            ks_to_try(None, None, len(self.neighbours)), _TUNING_SITES
        ).best


@dataclass(frozen=True, eq=False)
class NearestScores:
    """One entry for each of `ks` and then, if any were `tuned`, one for those."""

    ks: Sequence[int]
    tuned: Sequence[int]  # in each split and, last, in the whole
    rows: int  # that the whole was fitted to
    test: Sequence[Losses]
    training: Sequence[float]
    scaled_once: bool  # whether leave-one-out standardised by all the rows
    yardstick: float  # its test error when trained and tested on the same sample; else NaN


@dataclass(frozen=True, eq=False)
class _Trials:
    """Predictions are for each k, then for the tuned one, and last for the yardstick."""

    design: Design
    units: Units
    held: Batch
    ks: list[int]
    tunes: bool
    yardstick: Linear | None

    def __call__(self, sets: tuple[Integers, Integers]) -> tuple[Floats, list[int]]:
        training, test = (taken(self.held, rows) for rows in sets)
        nearest = Nearest.of(self.design, training, self.units)
        chosen = [nearest.tuned()] if self.tunes else []
        linear = np.full(len(test), np.nan)
        if self.yardstick is not None:
            linear = fit_to([self.yardstick], training)[0].predict(test, self.units)
        return np.vstack([nearest.predict(test, [*self.ks, *chosen]), linear]), chosen

    def leaving_one_out(self) -> Floats:
        predicted = np.full((len(self.ks) + 1, len(self.held)), np.nan)
        nearest = Nearest.of(self.design, self.held, self.units)
        for some, _, left_out in nearest.neighbours.own_estimates(self.ks, None):
            predicted[:-1, some] = self.units.of(nearest.design, left_out[0].T)
        if self.yardstick is not None:
            trained = fit_to([self.yardstick], self.held)[0]
            predicted[-1] = trained.leave_one_out(self.held, self.units)
        return predicted


def _scored(judge: Judge, held: Batch, blocks: Integers, all_of_them: bool) -> Flags:
    """The held rows that the linear models were scored on."""
    scored = np.zeros(len(held), dtype=bool)
    for block in filter(judge.is_tested, np.unique(blocks).tolist()):
        here = blocks == block
        scored[here] = all_of_them or judge.errors(block, held.filter(here))[1]
    return scored


def score_nearest(
    rows: Rows, judge: Judge, k: int | Sequence[int] | None, all_scored: bool, yardstick: Linear
) -> NearestScores | None:
    """None if the training sets are too small for any k.

    If the held rows are a sample, `yardstick` is put through the same trials.
    """
    scheme, held, main = judge.scheme, rows.held.batch, next(iter(judge.fits))
    dealt = blocks = scheme.blocks_of(rows.held)
    scored, splits = _scored(judge, held, blocks, all_scored), scheme.splits
    if not splits and len(held) <= MOST_ROWS_LEFT_OUT_SINGLY:
        dealt = np.arange(len(held))
        splits = tuple(Split(range(row, row + 1)) for row in range(len(held)))
    sets = [
        (np.flatnonzero(split.trains(dealt)), np.flatnonzero(split.tests(dealt) & scored))
        for split in splits
    ]
    smallest = min((len(training) for training, _ in sets), default=len(held) - 1)
    if not (ks := ks_of(k, smallest)) or scored.sum() < 2:
        return None
    tunes = bool(splits) and smallest > 1 and k is None
    trials = _Trials(
        main.design, judge.units, held, ks, tunes, yardstick if rows.is_sampled else None
    )
    trained = np.flatnonzero(scheme.whole.trains(blocks))
    *results, (fitted, last) = Threads()(trials, [*sets, (trained, trained)], "Nearest neighbours")
    predicted = np.full((len(fitted), len(held)), np.nan) if splits else trials.leaving_one_out()
    for (_, tested), (found, _) in zip(sets, results, strict=True):
        predicted[:, tested] = found
    observed, weights = judge.units.observed(main, held), main.rows(held).weights

    def summed(predictions: Floats, some: Flags | Integers) -> Floats:
        errors = (observed[some] - predictions) / judge.unit
        return moments(errors, None if weights is None else weights[some])

    in_blocks = (scored & (blocks == block) for block in range(scheme.blocks))
    sums = np.stack([summed(predicted[:-1, here], here) for here in in_blocks], axis=1)
    known = scored & np.isfinite(predicted[-1])
    return NearestScores(
        ks,
        [k for _, chosen in results for k in chosen] + last,
        len(trained),
        [Losses(one) for one in sums],
        [Losses(one[None]).mean for one in summed(fitted[:-1], trained)],
        not splits,
        Losses(summed(predicted[-1:, known], known)).mean if known.any() else np.nan,
    )
