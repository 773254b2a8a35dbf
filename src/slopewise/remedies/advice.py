"""From failed checks to the commands that would mend them, and words where none would."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import polars as pl

from slopewise.checks import independence as serial
from slopewise.checks.survey import share_to_draw
from slopewise.checks.verdict import Checks, Errors, check_fit
from slopewise.engine.summaries.adjacent import Pairs
from slopewise.errors import in_shell, spoken
from slopewise.figures import listed, named_rows
from slopewise.fitting.finding import DEFECTS, Finding
from slopewise.fitting.frame import ModelFrame
from slopewise.fitting.parametric import Parametric
from slopewise.remedies.bench import Bench, Plan, reformulated
from slopewise.remedies.clusters import find_clusters
from slopewise.remedies.proposed import (
    MOST_CELLS_TO_REFIT,
    SEARCH_CELLS,
    SEARCH_ROWS,
    best_change,
    score_of,
)
from slopewise.remedies.remedy import Remedy
from slopewise.remedies.scales import BoxCox, box_cox, scales_of
from slopewise.remedies.search import OF_FORM, Search, Trial, faults

_OF_ERRORS = ("se", "lags", "cluster")
_UNCHECKED = Finding("influence", "unclear", "A sample cannot show this. Run the command to see.")


@dataclass(frozen=True, eq=False)
class Remedies:
    best: Sequence[Remedy] = ()
    advice: Sequence[str] = ()  # for what no command mends
    box_cox: BoxCox | None = None
    tried: int = 0  # models that were scored
    score: float = math.nan  # of the user's model
    rows_scored: int = 0
    sampled: bool = False

    def to_dict(self) -> dict[str, Any]:
        search = {"tried": self.tried, "rows_scored": self.rows_scored, "sampled": self.sampled}
        return {
            "remedies": [remedy.to_dict() for remedy in self.best],
            "advice": list(self.advice),
            "box_cox": None if self.box_cox is None else self.box_cox.to_dict(),
            "remedy_search": search if self.tried else None,
        }


def find_remedies(model: Parametric, checks: Checks) -> Remedies:
    if not checks.problems:
        return Remedies()
    refits, remedies = _Refits(model, checks), Remedies()
    best: list[Remedy] = []
    is_plain = model.assumes_normal and model.has_terms and not model.design.formula.grouped
    if checks.is_binary or not is_plain:
        best = refits.proposed()
    elif faults(checks) and not model.solution.is_exact:
        scales = scales_of(checks)
        pairs = Pairs.of(checks.survey.pairs.batch, share_to_draw(model, SEARCH_ROWS, SEARCH_CELLS))
        profile = box_cox(checks, scales)
        search = Search(Bench(model, pairs, scales), checks, profile)
        trials = search.run()
        if search.start is not None:
            best = [refits.of_trial(trial, search, trial is trials[0]) for trial in trials]
            profile = profile if faults(checks) - {"influence"} or best else None
            tried, score = len(search.trials) - 1, search.start.score.mean
            remedies = Remedies((), (), profile, tried, score, len(pairs.batch), pairs.share < 1)
    errors_alone = refits.remedy(None, checks, remedies.score, 0.0)
    if errors_alone.options:
        best.append(errors_alone)
    return replace(remedies, best=best, advice=list(_advice(checks, best, remedies.tried)))


@dataclass(frozen=True, eq=False)
class _Refits:
    model: Parametric
    checks: Checks

    @cached_property
    def _clusters(self) -> tuple[ModelFrame, pl.Series] | None:
        in_streaks = self.checks["independence"].status == "problem"
        return find_clusters(self.checks) if in_streaks and not self.model.frame.cluster else None

    @property
    def _absorbed_cluster(self) -> str | None:
        return self.model.design.formula.grouped.unit

    @cached_property
    def _allowed(self) -> set[str]:
        return {finding.check for finding in self.checks.findings if finding.allowed_for}

    def of_trial(self, trial: Trial, search: Search, is_best: bool) -> Remedy:
        """Rechecked as the command itself would be, or on as many rows as its checks would use."""
        model, plan, after = self.model, trial.plan, search.checked[trial.plan]
        if search.bench.pairs.share < 1:
            is_quick = model.n * model.design.layout.width <= MOST_CELLS_TO_REFIT
            if is_quick or (is_best and self.checks["influence"].status == "problem"):
                frame = reformulated(model.frame, plan.formula, plan.weights)
                after = check_fit(model.refit(frame))
            else:
                if not search.is_wide:
                    after = search.bench.on(self.checks.survey.pairs).check(plan)
                after = replace(after, of_rows=[_UNCHECKED, self._collinearity(after)])
        return self.remedy(plan, after, trial.score.mean, trial.gain)

    def proposed(self) -> list[Remedy]:
        """What the model itself offers, and forms for a curve, all in one command."""
        if (change := best_change(self.model, self.checks)) is None:
            return []
        after = change.checks
        score = score_of(after.model)
        gain = score - (math.nan if self.checks.is_binary else change.score_before)
        return [self._remedy(change.formula, change.options, after, True, score, gain)]

    def _collinearity(self, after: Checks) -> Finding:
        """A sample that lacks a level aliases its coefficient, which the table would not."""
        is_short = after.model.solution.aliased.sum() > self.model.solution.aliased.sum()
        return (self.checks if is_short else after)["collinearity"]

    def _errors_for(self, after: Checks, alone: bool) -> dict[str, Any]:
        """The standard errors that fit what is left, if they differ from the user's."""
        model, streaks = self.model, after["independence"]
        own = model.sandwich
        if not model.takes_robust_errors or (own is not None and own.kind == "cluster"):
            return {}
        if streaks.status == "problem" and streaks.size is not None:
            if (column := self._absorbed_cluster) is not None:
                return {"cluster": column, **({"se": None, "lags": None} if own else {})}
            if self._clusters is not None:
                given = {"se": None, "lags": None} if own else {}
                return {"cluster": self._clusters[1].name, **given}
            in_time = model.frame.order or serial.leading_predictor(self.checks.held)
            if (in_time or alone) and serial.takes_hac(model, streaks.size):
                if own is None or own.kind != "hac":
                    return {"se": "hac"}
                return {} if own.lags is None else {"se": "hac", "lags": None}
        # HC3 is undefined where a row has leverage 1.
        defined = not self.checks.survey.determining and model.cases == model.n
        uneven = after.failed & {"variance", "dispersion"}
        return {"se": "hc3"} if uneven and not own and defined else {}

    def remedy(self, plan: Plan | None, after: Checks, score: float, gain: float) -> Remedy:
        """With no plan, the user's own model."""
        design = self.model.design
        options = (
            {}
            if plan is None or plan.weights == design.weights_label
            else {"weights": plan.weights}
        )
        formula = design.formula.text if plan is None else plan.formula
        return self._remedy(formula, options, after, plan is not None, score, gain)

    def _remedy(
        self, formula: str, changes: Mapping[str, Any], after: Checks, is_new: bool, *scores: float
    ) -> Remedy:
        model, frame = self.model, self.model.frame
        options = {**changes, **self._errors_for(after, not is_new)}
        errors = {name: options.get(name, getattr(model.kind, name)) for name in _OF_ERRORS}
        rows, clusters = after.held.observations.batch, None
        if "cluster" in options and self._absorbed_cluster:
            frame = replace(frame, cluster=(self._absorbed_cluster,))
            clusters = rows.frame[[*frame.cluster]]
        elif "cluster" in options and self._clusters is not None:
            frame, clusters = self._clusters[0], self._clusters[1][rows.numbers - 1].to_frame()
        elif frame.cluster:
            clusters = rows.frame[[*frame.cluster]]

        @cache
        def refit() -> Parametric:
            needing = replace(frame, needs=after.model.kind.needs)
            changed = reformulated(
                needing, formula, options.get("weights", model.design.weights_label)
            )
            return type(after.model).fit(replace(after.model.kind, **errors), changed)

        kind = replace(model.kind, **errors)
        named = None if kind.errors == "classical" else kind.errors
        findings = after.under(Errors(named, kind.lags, clusters))
        before = {finding.check for finding in self.checks.problems}
        allowed = [f.check for f in findings if f.allowed_for]
        leaves = [f.check for f in findings if f.status == "problem" and not f.allowed_for]
        unknown = [f.check for f in findings if f.behind_curve or f is _UNCHECKED]
        gone = before - {*allowed, *leaves, *unknown}
        mends = [finding.check for finding in self.checks.findings if finding.check in gone]
        allowed = [check for check in allowed if check in before or check not in self._allowed]
        score, gain = scores
        return Remedy(
            formula, options, mends, allowed, leaves, findings, score, gain, is_new, refit
        )


def _advice(checks: Checks, best: Sequence[Remedy], tried: int) -> Iterator[str]:
    met = {check for remedy in best for check in (*remedy.mends, *remedy.allows_for)}
    left = [f.check for f in checks.problems if not f.allowed_for and f.check not in met]
    unmended = [DEFECTS[check] for check in left if check in OF_FORM]
    if unmended:
        none = "No refit that was tried" if checks.model.design.formula.grouped else "No refit"
        attempts = f"None of the {tried} other models tried" if tried > 1 else none
        yield f"{attempts} mends {listed(unmended, word='or')}."
    if "linearity" in left:
        yield (
            "A predictor may be missing, or the curve may need a form from the subject itself. "
            "To predict without a form, see how nearest neighbours do in "
            + ("slopewise compare." if in_shell() else "sw.compare().")
        )
    if "influence" in left:
        rows = checks["influence"].rows
        yield (
            f"Check {named_rows(rows)} against the source. If the "
            "values are right, report the fit both ways, or collect more rows like "
            f"{'them' if rows[1:] else 'it'}."
        )
    streaks = checks["independence"]
    if not checks.model.frame.order and any(r.options.get("se") == "hac" for r in best):
        yield spoken(
            "HAC errors suit rows that are in order of time. If the rows come in groups, "
            "name the groups' column with --cluster instead."
        )
    clusters = {remedy.options["cluster"] for remedy in best if "cluster" in remedy.options}
    for cluster in clusters - {*checks.model.design.formula.grouped.columns}:
        yield f"The streaks lie within rows of one {cluster}, which may also belong in the model."
    if "independence" in left and (streaks.size or 0.0) > 0.7 and not checks.model.frame.cluster:
        yield "With streaks this long, fit the changes from row to row instead of the levels."
    if "separation" in left or "events" in left:
        yield "Merge the rare levels or classes, drop some terms, or collect more rows."
    if "dispersion" in checks.failed and "excess zeros" in checks["dispersion"].message:
        yield (
            "If some rows could never have had a count, model whether it is zero with a binomial "
            "fit, and leave those rows out of this one."
        )
    if "collinearity" in left:
        names = listed(checks["collinearity"].along, 4, "or")
        yield (
            f"To tell the effects apart, drop {names}, or combine the predictors that go together. "
            "For prediction alone, nothing needs to change."
        )
