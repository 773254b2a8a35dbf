"""Whether each coefficient keeps its sign and significance when the fit is done another way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import polars as pl

from slopewise.checks.independence import MOST_LAGS, lags_for
from slopewise.checks.left_aside import other_rows
from slopewise.checks.verdict import Checks
from slopewise.inference.sandwiches import hac, hc3_of_free_rows, with_errors
from slopewise.models.linear.model import LinearModel, Sandwich, Training
from slopewise.numeric.distributions import t_critical

Way = Literal["classical", "robust", "without"]
Change = Literal["sign", "loses", "gains", "undetermined"]

WAYS: tuple[Way, ...] = ("classical", "robust", "without")
LARGE = 100_000  # rows
MANY = 12  # coefficients, among which some always lie near the line of significance


@dataclass(frozen=True)
class Outcome:
    """`changes` are from the fit as it was reported; "loses" and "gains" are of significance."""

    estimate: float | None
    std_error: float | None
    p_value: float | None
    changes: tuple[Change, ...]
    matters: bool  # enough to be told in the terminal


@dataclass(frozen=True)
class Survival:
    level: float
    reported: Way
    sandwich: Sandwich
    rows: Sequence[int]  # the most influential
    names: Sequence[str]  # of the coefficients that are not aliased
    outcomes: dict[Way, Sequence[Outcome]]  # with no "without" if no row could be left out

    def to_dict(self) -> dict[str, Any]:
        def entry(way: Way, place: int) -> dict[str, Any] | None:
            if way not in self.outcomes:
                return None
            outcome = self.outcomes[way][place]
            return {**asdict(outcome), "changes": list(outcome.changes)}

        return {
            "reported": self.reported,
            "robust_errors": self.sandwich.kind,
            "without_rows": list(self.rows),
            "terms": [
                {"name": name, **{way: entry(way, place) for way in WAYS}}
                for place, name in enumerate(self.names)
            ],
        }


def may_change(model: LinearModel, checks: Checks) -> bool:
    """False for a large table on which the further pass could find nothing that matters."""
    if model.solution.rows <= LARGE or checks.problems or model.sandwich is not None:
        return True
    if model.solution.rank > MANY:
        return False
    # With an even spread and no influential row, no error changes by half.
    slopes = model.terms["t"][int(model.solution.intercept and model.df_model > 0) :]
    ratios = slopes.drop_nulls().abs() / t_critical(model.level, model.df)
    return bool(ratios.is_between(0.5, 2).any())


def survival(model: LinearModel, checks: Checks) -> Survival | None:
    """None if the fit has no scatter, and so no significance to lose."""
    if not model.mse > 0:
        return None
    sandwich, robust = _robust_terms(model, checks)
    classical = replace(model, sandwich=None).terms
    tables: dict[Way, pl.DataFrame] = {"classical": classical, "robust": robust}
    if (without := _without(model, checks)) is not None:
        tables["without"] = without.terms
    failed = {finding.check for finding in checks.problems}
    suspected = {
        "classical": False,
        "robust": bool(failed & {"variance", "independence"}),
        "without": "influence" in failed,
    }
    kept = np.flatnonzero(~model.solution.aliased)
    coefficients = [model.design.coefficients[place] for place in kept]
    reported, few = model.terms[kept].to_dicts(), len(kept) <= MANY

    def outcomes(way: Way) -> list[Outcome]:
        found = []
        for coefficient, old, new in zip(
            coefficients, reported, tables[way][kept].to_dicts(), strict=True
        ):
            changes = _changes(old, new, 1 - model.level)
            # An estimate that is as good as zero changes sign at a touch.
            trifling = changes == ("sign",) and not _significant(old, 1 - model.level)
            # That classical errors claim too much is why the user asked for robust ones.
            trifling |= way == "classical" and changes == ("gains",)
            slope = bool(coefficient.parts) or not model.df_model
            matters = bool(changes) and slope and (suspected[way] or (few and not trifling))
            found.append(
                Outcome(new["estimate"], new["std_error"], new["p_value"], changes, matters)
            )
        return found

    return Survival(
        model.level,
        "classical" if model.sandwich is None else "robust",
        sandwich,
        checks.influential.rows if "without" in tables else [],
        [coefficient.name for coefficient in coefficients],
        {way: outcomes(way) for way in tables},
    )


def _significant(term: dict[str, Any], size: float) -> bool:
    return term["p_value"] is not None and term["p_value"] < size


def _changes(old: dict[str, Any], new: dict[str, Any], size: float) -> tuple[Change, ...]:
    if new["estimate"] is None:
        return ("undetermined",)
    changes: list[Change] = []
    if np.sign(old["estimate"]) * np.sign(new["estimate"]) < 0:
        changes.append("sign")
    if None not in (old["p_value"], new["p_value"]):
        before, after = _significant(old, size), _significant(new, size)
        if before != after:
            changes.append("loses" if before else "gains")
    return tuple(changes)


def _robust_terms(model: LinearModel, checks: Checks) -> tuple[Sandwich, pl.DataFrame]:
    """Under the errors that were asked for, or else those that suit what the checks found."""
    if model.sandwich is not None:
        return model.sandwich, model.terms
    if (streaks := checks["independence"]).status == "problem":
        # As many lags as the remedy would advise or, where none would do, all that can be used.
        rows = model.solution.rows
        sandwich = hac(model, lags_for(rows, streaks.size or 0.0) or min(rows // 4, MOST_LAGS))
        return sandwich, replace(model, sandwich=sandwich).terms
    sandwich, pinned = hc3_of_free_rows(model)
    terms = replace(model, sandwich=sandwich).terms
    if not pinned.count:
        return sandwich, terms
    # A level with one row spoils only the coefficients that depend on that row.
    root = model.solution.root
    depends = np.sum(root @ pinned.directions * root, axis=1) > 1e-12 * np.sum(root**2, axis=1)
    terms = terms.with_columns(pl.when(pl.Series(~depends)).then(pl.col("std_error", "p_value")))
    reason = "HC3 errors are undefined for a coefficient that depends on a row of leverage 1."
    return replace(sandwich, reason=reason), terms


def _without(model: LinearModel, checks: Checks) -> LinearModel | None:
    """The fit to the other rows, with the kind of errors that was reported."""
    without, sandwich = checks.influential.without, model.sandwich
    if without is None or sandwich is None:
        return without
    frame = model.frame.where(partial(other_rows, checks.influential.rows))
    fit = replace(model.trained.fit, solution=without.solution)
    lags = sandwich.lags and min(sandwich.lags, without.solution.rows - 1)
    se = None if sandwich.kind == "cluster" else sandwich.kind
    return with_errors(replace(without, training=Training(frame, fit)), se, lags)
