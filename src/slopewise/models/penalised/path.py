"""Fits every training set along a path of falling penalties, and chooses one by held-out error."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from operator import methodcaller
from typing import Any

import numpy as np

from slopewise.cores import sharing_cores
from slopewise.engine.threads import Threads
from slopewise.errors import InputError
from slopewise.formula.design import Design
from slopewise.inference.classification import Classification
from slopewise.models.penalised.gathering import Gathered, check_outcomes
from slopewise.models.penalised.kind import PenalisedKind
from slopewise.models.penalised.problems import (
    FAMILIES,
    Likelihood,
    Problem,
    Squares,
    scores_in_hand,
)
from slopewise.models.penalised.sheet import Sheet
from slopewise.numeric.double_double import Floats, Integers
from slopewise.validation.folds import SchemeKind, Split
from slopewise.validation.losses import (
    LOG_LOSS,
    POISSON_DEVIANCE,
    SQUARED_ERROR,
    Loss,
    between_blocks,
)

STEPS = 100  # over the usual span of penalties, as in glmnet
SPAN, SPAN_IF_WIDE = 1e-4, 1e-2
_LEAST_LASSO_SHARE = 1e-3  # no penalty makes ridge's slopes zero, so its path starts as this one's
_AT_ONCE = 5  # penalties
_PAST_THE_BEST = 10  # penalties, after which an error that has clearly risen ends the path
_WORTH_GOING_ON = 0.01  # the share of the error that those at once must remove, past the span
_TO_KEEP_ANY = 2  # standard errors, since the least of many losses flatters even noise
_WORTH_THREADS = 200_000  # cells


@dataclass(frozen=True, eq=False)
class Trial:
    """What the cross-validation found. Losses are means, in the response's units."""

    scheme: SchemeKind
    column: str | None  # of the groups, or of time
    folds: int
    rows: int  # that it used, which may be a sample
    penalties: Floats  # falling
    losses: Floats
    std_errors: Floats
    baseline: float  # the loss with no predictors
    lead_error: float  # the standard error of the chosen penalty's lead on that
    # The slopes along the path that are ever in use, each times its column's standard deviation.
    places: list[int]
    slopes: Floats  # (penalties, places)
    chosen: int
    adds: Floats  # for each term, the rise in the loss if it is held at its mean
    picked: Floats  # and the folds in which it is in use
    classified: Classification | None

    @property
    def best(self) -> int:
        return int(np.argmin(self.losses))


def loss_of(family: str | None) -> Loss:
    return {None: SQUARED_ERROR, "binomial": LOG_LOSS, "poisson": POISSON_DEVIANCE}[family]


def summed_losses(family: str | None, sheet: Sheet, linear: Floats) -> Floats:
    """For each row of `linear`."""
    if family is None:
        return np.asarray(SQUARED_ERROR(sheet.y, linear) @ sheet.weights)
    means = FAMILIES[family][1].means(linear)
    if family == "poisson":
        return np.asarray(POISSON_DEVIANCE(sheet.y, means.mean) @ sheet.weights)
    chances = np.stack([means.complement, means.mean], axis=-2)
    return np.asarray(LOG_LOSS(np.array([1 - sheet.y, sheet.y]), chances) @ sheet.weights)


def problem_of(kind: PenalisedKind, design: Design, sheet: Sheet) -> Problem:
    shared = sheet, design.formula.intercept, kind.lasso_share
    if kind.family is None:
        return Squares(*shared)
    return Likelihood(*shared, kind.family, partial(scores_in_hand, kind.family, sheet))


class Run:
    """One training set, part way along the path. That of all the rows has none to test."""

    def __init__(self, kind: PenalisedKind, design: Design, rows: Gathered, split: Split) -> None:
        training = rows.sheet.among(split.trains(rows.blocks))
        if split.tested.start < rows.scheme.blocks:
            _check_training(kind, design, training)
        self.family, self.problem = kind.family, problem_of(kind, design, training)
        self.test = rows.sheet.take(np.flatnonzero(split.tests(rows.blocks)))
        self.points: list[Floats] = []
        self.losses: list[float] = []

    @property
    def null_loss(self) -> float:
        return float(summed_losses(self.family, self.test, self.test.linear(self.problem.null)))

    def advance(self, penalties: Sequence[float]) -> None:
        for penalty in penalties:
            start = self.points[-1] if self.points else self.problem.null
            self.points.append(self.problem.solved(penalty, start))
        linear = self.test.linear(np.array(self.points[-len(penalties) :]))
        self.losses += summed_losses(self.family, self.test, linear).tolist()

    def rises(self, at: int, starts: Integers) -> Floats:
        """In the summed loss, with each term held at its mean. The terms begin at `starts`."""
        point, test = self.points[at], self.test
        shares = (test.x - np.outer(self.problem.means, test.one)) * point[1:, None]
        used = np.logical_or.reduceat(point[1:] != 0, starts)
        without = test.linear(point) - np.add.reduceat(shares, starts)[used]
        rises = np.zeros(len(starts))
        rises[used] = summed_losses(self.family, test, without) - self.losses[at]
        return rises


def _check_training(kind: PenalisedKind, design: Design, training: Sheet) -> None:
    try:
        if training.weight:
            return check_outcomes(kind, design, training)
    except InputError:
        pass
    raise InputError(
        "One of the training sets has too few outcomes of each kind to be fitted, so "
        "cross-validation cannot choose the penalty. Split the rows another way, or give --penalty."
    )


def _penalties(kind: PenalisedKind, runs: Sequence[Run], is_wide: bool) -> Iterator[float]:
    """From where every run's slopes are zero, with any that was given in its place. Endless."""
    share, whole = kind.lasso_share, runs[-1].problem
    pull = float(np.abs([run.problem.pull for run in runs]).max(initial=0)) * (1 + 1e-9)
    first = (pull / share if share else whole.stiffness / _LEAST_LASSO_SHARE) or 1.0
    # The ridge part has no units, so it may outlast the lasso's by any amount.
    last = min(first, whole.stiffness / (1 - share)) if share < 1 else first
    last *= SPAN_IF_WIDE if is_wide else SPAN
    ratio, above = (last / first) ** (1 / (STEPS - 1)), math.inf
    for step in count():
        penalty = first * ratio**step
        if kind.penalty is not None and penalty < kind.penalty < above:
            yield float(kind.penalty)
        yield (above := penalty)


def _scored(runs: Sequence[Run], against: int | None = None) -> tuple[Floats, Floats]:
    """The mean loss at each penalty so far, or its lead on that of one, and the standard error."""
    totals, weights = (
        np.transpose([r.losses for r in runs]),
        np.array([r.test.weight for r in runs]),
    )
    totals = totals if against is None else totals - totals[against]
    return totals.sum(axis=1) / weights.sum(), between_blocks(totals, weights)


def _chosen(runs: Sequence[Run]) -> int:
    """The largest penalty whose loss is within one standard error of the least.

    That is the error of the difference, fold by fold. A few wild rows make a fold's loss large at
    every penalty, and by its own error they would excuse a fit that is worse in every fold.
    """
    behind, doubts = _scored(runs, int(np.argmin(_scored(runs)[0])))
    return 0 if behind[0] <= _TO_KEEP_ANY * doubts[0] else int(np.argmax(behind <= doubts))


def _is_over(losses: Floats, errors: Floats) -> bool:
    best = int(np.argmin(losses))
    if len(losses) > best + _PAST_THE_BEST and losses[-1] > losses[best] + errors[best]:
        return True
    is_falling = losses[-1] < (1 - _WORTH_GOING_ON) * losses[-1 - _AT_ONCE :][0]
    return len(losses) >= (2 * STEPS if is_falling else STEPS)


def cross_validated(kind: PenalisedKind, design: Design, rows: Gathered) -> tuple[Trial, Run]:
    """With the run of all the rows."""
    scheme = rows.scheme
    splits = [split for split in scheme.splits if rows.counts[split.tested].sum()]
    each = partial(_mapped, rows.sheet.x.size > _WORTH_THREADS)
    with sharing_cores(len(splits) + 1):
        *runs, whole = each(partial(Run, kind, design, rows), [*splits, scheme.whole])
        is_wide = rows.counts.sum() < design.layout.width
        coming, penalties = _penalties(kind, [*runs, whole], is_wide), list[float]()
        while True:
            penalties += (more := [*islice(coming, _AT_ONCE)])
            each(methodcaller("advance", more), [*runs, whole])
            losses, errors = _scored(runs)
            if _is_over(losses, errors):
                break
        if kind.penalty is not None and kind.penalty < penalties[-1]:
            penalties.append(float(kind.penalty))
            each(methodcaller("advance", penalties[-1:]), [*runs, whole])
            losses, errors = _scored(runs)
    chosen = _chosen(runs) if kind.penalty is None else penalties.index(kind.penalty)
    slopes = np.array([*map(whole.problem.standardised, whole.points)])
    places, starts = np.flatnonzero(slopes.any(axis=0)), term_starts(design)
    rises = sum(run.rises(chosen, starts) for run in runs)
    weight = sum(run.test.weight for run in runs)
    in_use = [np.logical_or.reduceat(run.points[chosen][1:] != 0, starts) for run in runs]
    leads = [run.null_loss - run.losses[chosen] for run in runs]
    trial = Trial(
        scheme=scheme.kind,
        column=scheme.column,
        folds=len(runs),
        rows=int(rows.counts.sum()),
        penalties=np.array(penalties),
        losses=losses,
        std_errors=errors,
        baseline=float(sum(run.null_loss for run in runs) / weight),
        lead_error=float(between_blocks(np.array(leads), np.array([r.test.weight for r in runs]))),
        places=places.tolist(),
        slopes=slopes[:, places],
        chosen=chosen,
        adds=np.asarray(rises / weight),
        picked=np.sum(in_use, axis=0, dtype=np.float64),
        classified=_classified(kind, design, runs, chosen),
    )
    return trial, whole


def _mapped(is_large: bool, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return [*(Threads()(work, items, "Cross-validating") if is_large else map(work, items))]


def term_starts(design: Design) -> Integers:
    """The place of each term's first slope."""
    terms = [each.term for each in design.coefficients if each.parts]
    return np.flatnonzero([at == 0 or term != terms[at - 1] for at, term in enumerate(terms)])


def classes_of(family: str | None, design: Design) -> list[str]:
    return ([*design.classes] or ["0", "1"]) if family == "binomial" else []


def _classified(
    kind: PenalisedKind, design: Design, runs: Sequence[Run], at: int
) -> Classification | None:
    if not (classes := classes_of(kind.family, design)):
        return None
    y, weights = np.hstack([(run.test.y, run.test.weights) for run in runs])
    linear = np.concatenate([run.test.linear(run.points[at]) for run in runs])
    chance = FAMILIES["binomial"][1].inverse(linear)
    # A row of several trials is one for its failures and one for its successes.
    truth, row = np.nonzero(sizes := np.array([1 - y, y]) * weights)
    return Classification.of(
        classes, truth, np.array([1 - chance, chance])[:, row], sizes[truth, row]
    )
