"""Whether each coefficient keeps its sign and significance when the fit is done another way."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from slopewise.checks.verdict import Checks
from slopewise.fitting.estimates import Sandwich
from slopewise.fitting.parametric import Parametric
from slopewise.formula.layout import Coefficient, Part
from slopewise.inference.errors.choice import under_errors
from slopewise.inference.errors.cosines import MOST_COEFFICIENTS
from slopewise.inference.errors.uneven import hc3_of_free_rows
from slopewise.inference.shapes import is_told_by_shape
from slopewise.numeric.distributions import t_critical

Way = Literal["classical", "robust", "without"]
Change = Literal["sign", "loses", "gains", "undetermined"]

WAYS: tuple[Way, ...] = ("classical", "robust", "without")
LARGE = 100_000  # rows
WIDE = 300  # coefficients, from which a refit is as slow as a large table
MANY = 12  # coefficients, among which some always lie near the line of significance
MOST_LEVELS = 5
_ERRORS_MOVE = 2  # with an even spread and no influential row, no error changes by this factor


@dataclass(frozen=True)
class Outcome:
    """`changes` are from the fit as it was reported; "loses" and "gains" are of significance."""

    estimate: float | None
    std_error: float | None
    p_value: float | None
    changes: tuple[Change, ...]
    matters: bool  # enough to be told in the terminal


@dataclass(frozen=True)
class Sensitivity:
    level: float
    reported: Way
    sandwich: Sandwich
    rows: Sequence[int]  # the most influential
    coefficients: Sequence[Coefficient]  # that are not aliased
    outcomes: dict[Way, Sequence[Outcome]]  # with no "without" if no row could be left out

    def to_dict(self) -> dict[str, Any]:
        def entry(way: Way, place: int) -> dict[str, Any] | None:
            if way not in self.outcomes:
                return None
            outcome = self.outcomes[way][place]
            return {**asdict(outcome), "changes": list(outcome.changes)}

        terms = [
            {"name": coefficient.name, **{way: entry(way, place) for way in WAYS}}
            for place, coefficient in enumerate(self.coefficients)
        ]
        ways = {"reported": self.reported, "robust_errors": self.sandwich.kind}
        return {**ways, "without_rows": list(self.rows), "terms": terms}


def may_change(model: Parametric, checks: Checks) -> bool:
    """False for a large table on which the further pass could find nothing that matters."""
    is_small = model.n <= LARGE and model.solution.rank <= WIDE
    if is_small or checks.problems or model.sandwich is not None:
        return True
    if model.solution.rank > MANY:
        return False
    slopes = model.terms["t"][int(model.solution.intercept and model.solution.df_model > 0) :]
    ratios = slopes.drop_nulls().abs() / t_critical(model.level, model.estimates.df)
    return bool(ratios.is_between(1 / _ERRORS_MOVE, _ERRORS_MOVE).any())


def sensitivity(model: Parametric, checks: Checks) -> Sensitivity | None:
    """None if the fit has no scatter, or no sandwich suits it, as when its rows are cells."""
    if (
        not model.estimates.scale > 0
        or (checks.patterns is None and not model.assumes_normal)
        or model.cases > model.n
        or not (model.takes_robust_errors and model.has_classical_errors)
    ):
        return None
    robust = _robust(model, checks)
    assert robust.sandwich is not None
    classical = replace(model, sandwich=None).terms
    tables: dict[Way, pl.DataFrame] = {"classical": classical, "robust": robust.terms}
    if (without := _without(model, checks)) is not None:
        tables["without"] = without.terms
    uneven = bool(checks.failed & {"variance", "independence", "dispersion"})
    suspected = {"classical": False, "robust": uneven, "without": "influence" in checks.failed}
    kept = np.flatnonzero(~np.isnan(model.estimates.values)).tolist()
    coefficients = [model.estimates.coefficients[place] for place in kept]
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
            slope = bool(coefficient.parts) or not model.solution.df_model
            slope &= not any(
                is_told_by_shape(part) or _is_nuisance(model, part) for part in coefficient.parts
            )
            matters = bool(changes) and slope and (suspected[way] or (few and not trifling))
            found.append(
                Outcome(new["estimate"], new["std_error"], new["p_value"], changes, matters)
            )
        return found

    way: Way = "classical" if model.sandwich is None else "robust"
    rows = checks.influential.rows if without else []
    return Sensitivity(
        model.level, way, robust.sandwich, rows, coefficients, {w: outcomes(w) for w in tables}
    )


def _is_nuisance(model: Parametric, part: Part) -> bool:
    """One of so many levels, such as a state or a year, that none is a conclusion."""
    design = model.design
    is_many = part.level is not None and len(design.levels[part.variable.label]) > MOST_LEVELS
    return is_many and len(design.formula.terms) > 1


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


def _robust(model: Parametric, checks: Checks) -> Parametric:
    """With the errors that were asked for, or else those that suit what the checks found."""
    if model.sandwich is not None:
        return model
    if (unit := model.design.formula.grouped.unit) is not None:
        return under_errors(model, replace(model.frame, cluster=(unit,)), se=None, cluster=unit)
    if checks.clustered is not None:
        return checks.clustered
    is_serial = "independence" in checks.failed and checks.is_in_time
    if is_serial and model.solution.rank <= MOST_COEFFICIENTS:
        return under_errors(model, model.frame, se="hac")
    # A level with one row spoils only the coefficients that depend on that row.
    return replace(model, sandwich=hc3_of_free_rows(model))


def _without(model: Parametric, checks: Checks) -> Parametric | None:
    """The fit to the other rows, with the kind of errors that was reported."""
    is_slow = model.is_separated or (model.n > LARGE and not model.assumes_normal)
    if is_slow and checks["influence"].status == "ok":
        return None  # it would take a whole refit to learn nothing
    without, sandwich = checks.influential.without, model.sandwich
    if without is None or sandwich is None:
        return without
    lags = sandwich.lags and min(sandwich.lags, without.n - 1)
    frame = model.frame.without(checks.influential.batch.numbers)
    return under_errors(replace(without, kind=model.kind), frame, lags=lags)
