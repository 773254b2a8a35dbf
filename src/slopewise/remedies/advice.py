"""From failed checks to the commands that would mend them, and words where none would."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from slopewise.checks import independence as serial
from slopewise.checks.collinearity import droppable_terms
from slopewise.checks.groups import FEWEST_GROUPS
from slopewise.checks.names import names_a_cycle
from slopewise.checks.response import CENSORED
from slopewise.checks.verdict import Checks, Errors
from slopewise.errors import InputError, in_shell, quoted, spoken
from slopewise.figures import figure, listed, named_rows
from slopewise.fitting.finding import DEFECTS, Finding
from slopewise.fitting.parametric import Parametric
from slopewise.formula.expressions import spelled
from slopewise.remedies.refitting import Change, Refitter
from slopewise.remedies.remedy import Remedy
from slopewise.remedies.scales import BoxCox
from slopewise.remedies.search import OF_FORM
from slopewise.remedies.shaping import UNCHECKED, forms_from
from slopewise.remedies.structure import for_groups, next_change

MOST_CHANGES = 2
_NO_LOGISTIC = (
    "slopewise has no logistic model with effects for groups. Take them out and give --family "
    "binomial, with factor({0}) if the groups are few, or --cluster {1} if they are many."
)
_OF_ERRORS = ("se", "lags", "cluster")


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
    """What the rows are comes first. Only forms that mean as much are ranked by their fit."""
    if not (checks.problems or checks.swaying or checks.get("interaction")):
        return Remedies()
    if checks.nature is not None and checks.nature.family is None:
        return Remedies(advice=[CENSORED])
    if checks.is_binary and (units := model.design.formula.grouped.columns):
        return Remedies(advice=[spoken(_NO_LOGISTIC.format(spelled(units[0]), quoted(units[0])))])
    bench = Refitter(model, checks)
    start = change = Change(model.design.formula.text, {}, checks)
    while _room(change) > 0 and (further := next_change(bench, change)) is not None:
        change = further
    changes, searched = forms_from(bench, change, _room(change))
    first, *others = changes or [change]
    groups = change.checks.grouping or first.checks.grouping
    groups = None if checks.season and groups and names_a_cycle(groups.column) else groups
    grouped = for_groups(bench, first, groups) if first.count < MOST_CHANGES else []
    changes = grouped or [first, *([] if change.count else others)]
    best = [_remedy(bench, one) for one in changes if one.count]
    errors_alone = _remedy(bench, replace(start, score=searched.score, gain=0.0))
    if errors_alone.options and not change.count:
        best.insert(0 if first.is_odd and not grouped else len(best), errors_alone)
    return Remedies(best, list(_advice(checks, best, searched.tried)), *searched)


def _room(change: Change) -> int:
    """For more changes, with one kept for any groups, or for errors that run on in time."""
    checks = change.checks
    is_seasonal = checks.season or any(
        v.expansion and v.expansion.cycle for v in checks.model.design.numeric
    )
    is_dependent = "independence" in checks.failed and (checks.grouping or checks.is_in_time)
    return MOST_CHANGES - change.count - bool(is_dependent and not is_seasonal)


def _errors_for(asked_of: Parametric, change: Change) -> dict[str, Any]:
    """The standard errors that fit what is left, if they differ from the user's."""
    after, model = change.checks, change.checks.model
    own, streaks = asked_of.sandwich, after["independence"]
    if not model.takes_robust_errors or (own is not None and own.kind == "cluster"):
        return {}
    asked = asked_of.kind.errors != "classical"
    if streaks.status == "problem" and streaks.size is not None and after.season is None:
        column, count = model.design.formula.grouped.unit, 0
        if column:
            count = after.held.observations.batch.frame[column].n_unique()
        elif after.grouping:
            column, count = after.grouping.column, after.grouping.count
        if count >= FEWEST_GROUPS:
            return {"cluster": column, **({"se": None, "lags": None} if asked else {})}
        if after.is_in_time and serial.takes_hac(model, streaks.size):
            if own is None or own.kind != "hac":
                return {"se": "hac"}
            return {} if own.lags is None else {"se": "hac", "lags": None}
    # HC3 is undefined where a row has leverage 1.
    defined = not after.survey.determining and model.cases == model.n
    uneven = after.failed & {"variance", "dispersion"}
    return {"se": "hc3"} if uneven and not (own or model.sandwich) and defined else {}


def _remedy(bench: Refitter, change: Change) -> Remedy:
    model, formula, after = bench.model, change.formula, change.checks
    more = _errors_for(model, change) if change.count < MOST_CHANGES else {}
    is_refused = "cluster" in more and not bench.can_read(model.design.formula.text, more)
    options = {**change.options, **({} if is_refused else more)}
    errors = {name: options.get(name, getattr(model.kind, name)) for name in _OF_ERRORS}
    rows, clusters, context = after.held.observations.batch, None, bench.checks.context
    if (column := options.get("cluster")) is not None:
        assert column in rows.frame or context is not None
        clusters = (
            rows.frame if context is None or column in rows.frame else context.at(rows.numbers)
        )[[column]]
    elif model.frame.cluster:
        clusters = rows.frame[[*model.frame.cluster]]
    refit = cache(partial(bench.refit, formula, options))
    groups = bench.checks.grouping
    if (
        not change.count
        and groups
        and column == groups.column
        and (known := bench.checks.clustered)
    ):
        refit = cache(lambda: known)
    kind = replace(model.kind, **errors)
    named = None if kind.errors == "classical" else kind.errors
    findings = after.under(Errors(named, kind.lags, clusters))
    already = {finding.check for finding in bench.checks.findings if finding.allowed_for}
    before = {finding.check for finding in bench.checks.problems}
    allowed = [f.check for f in findings if f.allowed_for]
    leaves = [f.check for f in findings if f.status == "problem" and not f.allowed_for]
    unknown = [f.check for f in findings if f.behind_curve or f is UNCHECKED]
    untouched = [f.check for f in bench.checks.problems if _is_untouched(f, change)]
    gone = before - {*allowed, *leaves, *unknown, *untouched}
    mends = [finding.check for finding in bench.checks.findings if finding.check in gone]
    allowed = [check for check in allowed if check in before or check not in already]
    is_new, does = change.count > 0, change.does
    if column is not None and "independence" not in allowed:
        does = *does, f"clusters the errors by {column}"
    widens = "" if is_new or not options else _widening(model, refit)
    return Remedy(
        formula,
        options,
        mends,
        allowed,
        leaves,
        findings,
        change.score,
        change.gain,
        is_new,
        refit,
        does,
        widens,
    )


def _is_untouched(problem: Finding, change: Change) -> bool:
    """Some findings are silent for other models, so only the change itself shows them mended."""
    design = change.checks.model.design
    used = {*design.formula.predictors, *design.formula.grouped.columns}
    if problem.check == "coding":
        return problem.along[0] not in design.column_factors
    if problem.check == "omitted":
        return problem.along[0] not in used
    return problem.check == "response" and "family" not in change.options


def _widening(model: Parametric, refit: Callable[[], Parametric]) -> str:
    """What other errors really do to the slope that they change most."""
    try:
        ratios = refit().estimates.std_errors / model.estimates.std_errors
    except InputError:
        return ""
    known = [at for at in model.estimates.slopes or [0] if 0 < ratios[at] < math.inf]
    if not known:
        return ""
    at = max(known, key=lambda place: round(abs(math.log(ratios[place])), 9))
    label = model.estimates.coefficients[at].label
    return f"The standard error of {label} becomes {figure(ratios[at], 2)} times as large."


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
    if "influence" in checks.failed and (
        "influence" in left or any(r.options.get("method") for r in best)
    ):
        rows = checks["influence"].rows
        yield (
            f"Check {named_rows(rows)} against the source. If the "
            "values are right, report the fit both ways, or collect more rows like "
            f"{'them' if rows[1:] else 'it'}."
        )
    streaks = checks["independence"]
    if "independence" in left and not (
        checks.grouping or checks.season or checks.is_in_time or checks.model.design.formula.grouped
    ):
        yield spoken(
            "If the rows are in order of time, name its column with --order. If they come in "
            "groups, name theirs with --cluster. A sorted table can make streaks by itself."
        )
    is_series = checks.is_in_time and not (
        checks.grouping or checks.season or checks.model.frame.cluster
    )
    if "independence" in left and (streaks.size or 0.0) > 0.7 and is_series:
        yield "With streaks this long, fit the changes from row to row instead of the levels."
    if "separation" in left or "events" in left:
        yield "Merge the rare levels or classes, drop some terms, or collect more rows."
    if "dispersion" in checks.failed and "excess zeros" in checks["dispersion"].message:
        yield (
            "If some rows could never have had a count, model whether it is zero with a binomial "
            "fit, and leave those rows out of this one."
        )
    if "collinearity" in left:
        # To drop a predictor for a factor's sake, or the reverse, would answer another question.
        droppable = listed(droppable_terms(checks.model, checks["collinearity"]), 4, "or")
        mend = f"To tell the effects apart, drop {droppable}, or combine those that go together."
        keep = "The overlap is with a factor's levels, which is no reason to drop a term."
        yield f"{mend if droppable else keep} For prediction alone, nothing needs to change."
