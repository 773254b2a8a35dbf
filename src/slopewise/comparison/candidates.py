"""Scores every candidate on the same rows and folds, and picks the simplest that is good enough."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from statistics import median_low
from typing import Any

import numpy as np

from slopewise.comparison.choices import Rivals, Splitting
from slopewise.comparison.folds import Scheme, scheme_of
from slopewise.comparison.held import HeldSplits, Score
from slopewise.comparison.lineup import (
    Linear,
    Role,
    learns_nothing_that_matters,
    line_up,
    target_of,
)
from slopewise.comparison.nearest import NearestScores, most_rows, score_nearest
from slopewise.comparison.rows import Rows, count_rows
from slopewise.comparison.scoring import Scored, Scorer
from slopewise.comparison.training import Units, fit_all
from slopewise.errors import InputError
from slopewise.figures import listed
from slopewise.fitting.frame import ModelFrame
from slopewise.fitting.kind import Kind
from slopewise.fitting.registry import DEFAULT_METHOD
from slopewise.formula.back_transform import back_transform
from slopewise.formula.design import Design
from slopewise.numeric.double_double import Ends
from slopewise.tables.base import Source

_POLYNOMIAL_SAMPLE = 20_000


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    role: Role
    formula: str
    flexibility: float  # its coefficients or, for nearest neighbours, rows over k
    train_mse: float
    test_mse: float
    test_mse_se: float
    linear: Linear | None = None
    k: int | None = None
    kind: Kind | None = None  # if the formula was refitted by a method that the user named
    tuned: bool = False  # whether each training set chose its own k, of which `k` is the median

    @property
    def complexity(self) -> tuple[float, ...]:
        """Any formula is simpler than neighbours, which must keep all their rows."""
        ties = self.tuned, not self.linear, self.role != "mean"
        return self.role == "knn", self.flexibility, *ties

    @property
    def method(self) -> str:
        if self.kind is not None:
            return self.kind.name
        return self.role if self.role in ("mean", "knn") else DEFAULT_METHOD


@dataclass(frozen=True, eq=False)
class Contest:
    candidates: Sequence[Candidate]  # best first
    rows: Rows
    scheme: Scheme
    units: Units
    scored: Scored
    nearest: NearestScores | None
    set_aside: Mapping[str, str]  # the reason, by name
    seed: int

    @property
    def own(self) -> Candidate:
        return next(one for one in self.candidates if one.role == "formula")

    @property
    def ceiling(self) -> float:
        """One standard error above the best test error, and a little for rounding."""
        best, largest = self.candidates[0], max(one.train_mse for one in self.candidates)
        return (best.test_mse + best.test_mse_se) * (1 + 1e-9) + 1e-22 * largest

    @property
    def recommended(self) -> Candidate:
        good = [one for one in self.candidates if one.test_mse <= self.ceiling]
        return min(good, key=attrgetter("complexity"))


def units_of(designs: Sequence[Design], ranges: Mapping[str, Ends]) -> Units:
    def is_undone(design: Design) -> bool:
        response = design.formula.response
        known = set(response.columns) <= set(ranges)
        return known and back_transform(response.expression, design.constants, ranges) is not None

    return Units(target_of(designs, [*map(is_undone, designs)]), ranges)


def contest(
    frame: ModelFrame,
    designs: list[Design],
    test: Source | None,
    splitting: Splitting,
    rivals: Rivals,
) -> Contest:
    """The first of `designs` is the frame's own."""
    degree, knn, k, kinds = rivals
    knn = knn and bool(frame.design.formula.terms)
    most = most_rows(frame.design) if knn or kinds else _POLYNOMIAL_SAMPLE * (degree > 1)
    rows = count_rows(frame, designs, test, splitting, most)
    closed_form = not kinds and all(map(learns_nothing_that_matters, designs))
    scheme = scheme_of(rows, splitting, closed_form)
    units = units_of(designs, rows.ranges)
    training = rows.held.batch.filter(rows.held.positions < rows.count)
    fits = fit_all(
        line_up(designs, units.target, training, degree, _smallest(rows, scheme)), rows, scheme
    )
    scorer, set_aside = Scorer(fits, scheme, units), {}
    scored = scorer.score(rows)
    if hopeless := _hopeless(scored):
        set_aside = {linear.name: _why(scored, linear) for linear in hopeless}
        scorer = Scorer(
            {key: fit for key, fit in fits.items() if key not in hopeless}, scheme, units
        )
        scored = scorer.score(rows)
    main = next(iter(fits))
    if scored.test[main].rows < 2:
        raise InputError(
            "Only one test row can be scored, too few for a standard error. Give more."
        )
    linears = [_linear(linear, scorer, scored) for linear in scorer.fits]
    best = min(linears, key=lambda one: (math.isnan(one.test_mse), one.test_mse))
    nearest, refitted = None, []
    if (knn or kinds) and best.linear is not None:
        held = HeldSplits.of(frame, rows, scorer, not scored.unscored.rows)
        if held.scored.sum() >= 2:
            nearest = score_nearest(held, k) if knn else None
            refitted = _refitted(held, nearest, kinds, best if rows.is_sampled else None)
        if knn and nearest is None:
            set_aside["k-NN"] = "the rows that it would train or be tested on are too few"
    candidates = []
    for one in [*linears, *refitted]:
        if math.isfinite(one.train_mse + one.test_mse + one.test_mse_se):
            candidates.append(one)
        elif (
            one.linear is not None and one.role == "polynomial" and scored.undetermined[one.linear]
        ):
            set_aside[one.name] = "some training sets have too few distinct values for it"
        elif one.role == "formula":
            raise InputError(
                f"{one.name} cannot be scored: {_BOUNDLESS}. Try another response, such as its log."
            )
        else:
            set_aside[one.name] = "some rows have no finite prediction" if one.kind else _BOUNDLESS
    candidates.sort(key=lambda one: (one.test_mse, one.linear is None, one.flexibility))
    return Contest(candidates, rows, scheme, units, scored, nearest, set_aside, splitting.seed)


_BOUNDLESS = "some of its predictions are infinite in the response's own units"


def _smallest(rows: Rows, scheme: Scheme) -> int:
    """The size of the smallest training set, or an estimate where it is large."""
    if not scheme.splits or not len(rows.held):
        return rows.count - 1
    sizes = np.bincount(scheme.blocks_of(rows.held), minlength=scheme.blocks)
    return min(int(sizes[split.trains(np.arange(scheme.blocks))].sum()) for split in scheme.splits)


def _hopeless(scored: Scored) -> list[Linear]:
    """Formulas that would leave most of the test rows unscored."""
    main = next(iter(scored.test))
    tested = scored.test[main].rows + scored.unscored.rows
    if 2 * scored.undetermined[main] > tested:
        raise _unscorable(scored, main)
    rivals = [one for one in scored.undetermined if one.role == "rival"]
    return [one for one in rivals if 2 * scored.undetermined[one] > tested]


def _why(scored: Scored, linear: Linear) -> str:
    tested = scored.test[linear].rows + scored.unscored.rows
    endings = tuple(f" of {factor.label}" for factor in linear.design.factors)
    cause = f"they are too few for its {linear.width:,} coefficients"
    if own := [said for said in scored.lonely if said.endswith(endings)]:
        cause = f"they lack {listed(own, 3)}"
    return (
        f"the training rows cannot determine {scored.undetermined[linear]:,} of its {tested:,} "
        f"test predictions, since {cause}"
    )


def _unscorable(scored: Scored, main: Linear) -> InputError:
    return InputError(
        f"{main.name} cannot be scored: {_why(scored, main)}. Take a term out of the formula, "
        "or split the rows another way."
    )


def _linear(linear: Linear, scorer: Scorer, scored: Scored) -> Candidate:
    losses, square, whole = scored.test[linear], scorer.unit**2, scorer.fits[linear].whole.solution
    figures = (scored.training[linear], losses.mean, losses.std_error)
    # An exact fit leaves only rounding, in the rows that it was fitted to and so in each fold's.
    exact = [whole.is_exact] + [
        whole.is_exact and scorer.scheme.whole not in scorer.scheme.splits
    ] * 2
    train, test, error = (
        0.0 if zero and math.isfinite(v) else float(v) * square
        for v, zero in zip(figures, exact, strict=True)
    )
    return Candidate(
        linear.name, linear.role, linear.formula, whole.rank, train, test, error, linear
    )


def _refitted(
    held: HeldSplits,
    nearest: NearestScores | None,
    kinds: Sequence[Kind],
    reference: Candidate | None,
) -> list[Candidate]:
    """A sample may happen to be easy or hard. The `reference`, scored on both, tells how much."""
    formula, unit = held.scorer.main.formula, held.scorer.unit**2
    if reference and reference.linear and 0 < reference.test_mse < math.inf:
        on_sample = held.score_linear(reference.linear).test.mean
        unit = reference.test_mse / on_sample if on_sample > 0 else unit

    def candidate(name: str, role: Role, score: Score, flexibility: float, **own: Any) -> Candidate:
        errors = unit * score.training, unit * score.test.mean, unit * score.test.std_error
        return Candidate(name, role, formula, flexibility, *errors, **own)

    found = [
        candidate(f"{formula} by {k.name}", "method", *held.score_kind(k), kind=k) for k in kinds
    ]
    for at, score in enumerate(nearest.scores if nearest else ()):
        assert nearest is not None
        tuned = at == len(nearest.ks)
        k = median_low(nearest.tuned) if tuned else nearest.ks[at]
        name = "k-NN, k chosen in each fold" if tuned else f"k-NN, k = {k}"
        found.append(candidate(name, "knn", score, len(held.whole) / k, k=k, tuned=tuned))
    return found
