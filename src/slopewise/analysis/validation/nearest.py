"""Nearest neighbours over a range of k, with scaling and k learned inside each training set."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from slopewise.analysis.validation.folds import Split, taken
from slopewise.analysis.validation.losses import MOMENTS, Losses, moments
from slopewise.analysis.validation.rows import Rows
from slopewise.analysis.validation.scoring import Judge
from slopewise.analysis.validation.training import Units, relearned
from slopewise.engine.threads import Threads
from slopewise.errors import InputError
from slopewise.figures import counted
from slopewise.formula.design import Design
from slopewise.formula.observations import Observations
from slopewise.models.neighbours import Neighbours
from slopewise.models.neighbours_model import (
    HIGHEST_K,
    axes_of,
    factors_of,
    ks_to_try,
    neighbours_of,
    points_of,
)
from slopewise.models.settings import whole
from slopewise.numeric.double_double import Floats, Integers
from slopewise.summaries.base import Batch
from slopewise.summaries.left_out import LeftOut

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
    linear: Floats  # (models,) their mean squared errors on the same sample, if it is one


def score_nearest(
    rows: Rows, judge: Judge, k: int | Sequence[int] | None, all_scored: bool
) -> NearestScores | None:
    """None if the training sets are too small for any k."""
    scheme, held, main = judge.scheme, rows.held.batch, next(iter(judge.fits))
    blocks = scheme.blocks_of(rows.held)
    scored, linear = np.ones(len(held), dtype=bool), np.zeros((len(judge.fits), MOMENTS))
    observed, weights = judge.units.observed(main, held), main.rows(held).weights
    weights = np.ones(len(held)) if weights is None else weights
    if rows.is_sampled or not all_scored:
        for block in filter(judge.is_tested, np.unique(blocks).tolist()):
            here = blocks == block
            errors, scored[here] = judge.errors(block, held.filter(here))
            linear += moments(errors[:, scored[here]], weights[here & scored])
    splits, units = scheme.splits, blocks
    if not splits and len(held) <= MOST_ROWS_LEFT_OUT_SINGLY:
        units = np.arange(len(held))
        splits = tuple(Split(range(row, row + 1)) for row in range(len(held)))
    smallest = min((int(split.trains(units).sum()) for split in splits), default=len(held) - 1)
    if not (ks := ks_of(k, smallest)):
        return None
    tunes = bool(splits) and smallest > 1 and np.size(k if k is not None else ()) == 0
    predicted, tuned = np.full((len(ks) + tunes, len(held)), np.nan), []
    trained = np.flatnonzero(scheme.whole.trains(blocks))
    sets = [
        (np.flatnonzero(s.trains(units)), np.flatnonzero(s.tests(units) & scored)) for s in splits
    ]
    task = partial(_predicted, main.design, judge.units, ks, tunes, held)
    *results, (fitted, last) = Threads()(task, [*sets, (trained, trained)], "Nearest neighbours")
    for (_, tested), (found, chosen) in zip(sets, results, strict=True):
        predicted[:, tested] = found
        tuned += chosen
    if not splits:
        nearest = Nearest.of(main.design, held, judge.units)
        for some, _, left_out in nearest.neighbours.own_estimates(ks, None):
            predicted[:, some] = judge.units.of(nearest.design, left_out[0].T)
    sums = np.zeros((len(predicted), scheme.blocks, MOMENTS))
    for block in filter(judge.is_tested, np.unique(blocks).tolist()):
        here = (blocks == block) & scored
        sums[:, block] = moments((observed[here] - predicted[:, here]) / judge.unit, weights[here])
    own = moments((observed[trained] - fitted) / judge.unit, weights[trained])
    if Losses(sums[0]).rows < 2:
        return None
    return NearestScores(
        ks,
        tuned + last,
        len(trained),
        [Losses(one) for one in sums],
        [Losses(one[None]).mean for one in own],
        not splits,
        np.array([Losses(one[None]).mean for one in linear] if rows.is_sampled else []),
    )


def _predicted(
    design: Design,
    units: Units,
    ks: list[int],
    tunes: bool,
    held: Batch,
    sets: tuple[Integers, Integers],
) -> tuple[Floats, list[int]]:
    nearest = Nearest.of(design, taken(held, sets[0]), units)
    chosen = [nearest.tuned()] if tunes else []
    return nearest.predict(taken(held, sets[1]), [*ks, *chosen]), chosen
