"""Scores every candidate on the same rows and folds, and picks the simplest that is good enough."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from slopewise.comparison.folds import Scheme, scheme_of
from slopewise.comparison.lineup import (
    Linear,
    Role,
    learns_nothing_that_matters,
    line_up,
    target_of,
)
from slopewise.comparison.nearest import NearestScores, most_rows, score_nearest
from slopewise.comparison.rows import Rows, count_rows
from slopewise.comparison.scoring import Judge, Scored
from slopewise.comparison.training import Units, fit_all
from slopewise.errors import InputError
from slopewise.figures import listed
from slopewise.fitting.frame import ModelFrame
from slopewise.formula.back_transform import back_transform
from slopewise.formula.design import Design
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
    tuned: bool = False  # whether each training set chose its own k, of which `k` is the median

    @property
    def method(self) -> str:
        return self.role if self.role in ("mean", "knn") else "least-squares"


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
        """Any formula is simpler than neighbours, which must keep all their rows."""
        good = [one for one in self.candidates if one.test_mse <= self.ceiling]
        return min(
            good,
            key=lambda one: (one.role == "knn", one.flexibility, one.tuned, one.role != "mean"),
        )


def units_of(designs: Sequence[Design], ranges: Mapping[str, tuple[float, float]]) -> Units:
    undone = [
        set(response.columns) <= set(ranges)
        and back_transform(response.expression, design.constants, ranges) is not None
        for design in designs
        for response in [design.formula.response]
    ]
    return Units(target_of(designs, undone), ranges)


def contest(
    frame: ModelFrame,
    designs: list[Design],
    test: Source | None,
    *,
    folds: int | str | None,
    holdout: float | None,
    group: str | None,
    degree: int,
    knn: bool,
    k: int | Sequence[int] | None,
    seed: int,
) -> Contest:
    """The first of `designs` is the frame's own."""
    knn = knn and bool(frame.design.formula.terms)
    held = most_rows(frame.design) if knn else _POLYNOMIAL_SAMPLE * (degree > 1)
    rows = count_rows(frame, designs, test, group, held, seed)
    closed_form = all(map(learns_nothing_that_matters, designs))
    scheme = scheme_of(
        rows,
        folds=folds,
        holdout=holdout,
        group=group,
        order=frame.order,
        seed=seed,
        closed_form=closed_form,
    )
    units = units_of(designs, rows.ranges)
    training = rows.held.batch.filter(rows.held.positions < rows.count)
    fits = fit_all(
        line_up(designs, units.target, training, degree, _smallest(rows, scheme)), rows, scheme
    )
    judge, set_aside = Judge(fits, scheme, units), {}
    scored = judge.score(rows)
    if hopeless := _hopeless(scored):
        set_aside = {linear.name: _why(scored, linear) for linear in hopeless}
        judge = Judge({key: fit for key, fit in fits.items() if key not in hopeless}, scheme, units)
        scored = judge.score(rows)
    main = next(iter(fits))
    if scored.test[main].rows < 2:
        raise InputError(
            "Only one test row can be scored, and a standard error needs at least 2. Test on "
            "more rows."
        )
    linears = [_linear(linear, judge, scored) for linear in judge.fits]
    best = min(linears, key=lambda one: (math.isnan(one.test_mse), one.test_mse))
    nearest = None
    if knn and best.linear is not None:
        nearest = score_nearest(rows, judge, k, not scored.unscored.rows, best.linear)
        if nearest is None:
            set_aside["k-NN"] = "the rows that it would train or be tested on are too few"
    candidates = []
    for one in [*linears, *(_neighbours(nearest, best, judge) if nearest else ())]:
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
            set_aside[one.name] = _BOUNDLESS
    candidates.sort(key=lambda one: (one.test_mse, one.role == "knn", one.flexibility))
    return Contest(candidates, rows, scheme, units, scored, nearest, set_aside, seed)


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
    return [
        one
        for one, rows in scored.undetermined.items()
        if one.role == "rival" and 2 * rows > tested
    ]


def _why(scored: Scored, linear: Linear) -> str:
    tested = scored.test[linear].rows + scored.unscored.rows
    own = [
        said
        for said in scored.lonely
        if any(said.endswith(f" of {f.label}") for f in linear.design.factors)
    ]
    cause = (
        f"they lack {listed(own, 3)}"
        if own
        else f"they are too few for its {linear.width:,} coefficients"
    )
    return (
        f"the training rows cannot determine {scored.undetermined[linear]:,} of its {tested:,} "
        f"test predictions, since {cause}"
    )


def _unscorable(scored: Scored, main: Linear) -> InputError:
    return InputError(
        f"{main.name} cannot be scored: {_why(scored, main)}. Take a term out of the formula, "
        "or split the rows another way."
    )


def _linear(linear: Linear, judge: Judge, scored: Scored) -> Candidate:
    losses, square, whole = scored.test[linear], judge.unit**2, judge.fits[linear].whole.solution
    figures = (scored.training[linear], losses.mean, losses.std_error)
    # An exact fit leaves only rounding, in the rows that it was fitted to and so in each fold's.
    exact = [whole.is_exact] + [
        whole.is_exact and judge.scheme.whole not in judge.scheme.splits
    ] * 2
    train, test, error = (
        0.0 if zero and math.isfinite(v) else float(v) * square
        for v, zero in zip(figures, exact, strict=True)
    )
    return Candidate(
        linear.name, linear.role, linear.formula, whole.rank, train, test, error, linear
    )


def _neighbours(nearest: NearestScores, yardstick: Candidate, judge: Judge) -> list[Candidate]:
    """A sample may happen to be easy or hard. The best formula, scored on both, tells how much."""
    square, luck = judge.unit**2, 1.0
    if nearest.yardstick > 0 and 0 < yardstick.test_mse < math.inf:
        luck = yardstick.test_mse / (nearest.yardstick * square)
    ks = [*nearest.ks, *([median_low(nearest.tuned)] if nearest.tuned else [])]
    return [
        Candidate(
            f"k-NN, k = {k}" if at < len(nearest.ks) else "k-NN, k chosen in each fold",
            "knn",
            next(iter(judge.fits)).formula,
            nearest.rows / k,
            training * square * luck,
            losses.mean * square * luck,
            losses.std_error * square * luck,
            k=k,
            tuned=at == len(nearest.ks),
        )
        for at, (k, training, losses) in enumerate(
            zip(ks, nearest.training, nearest.test, strict=True)
        )
    ]
