"""Runs the checks on a fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from slopewise.checks import independence as serial
from slopewise.checks.collinearity import collinearity
from slopewise.checks.effects import of_streaks, of_uneven_scatter
from slopewise.checks.influence import influence
from slopewise.checks.left_aside import Influential
from slopewise.checks.linearity import linearity
from slopewise.checks.normality import normality
from slopewise.checks.patterns import Patterns, worst_patterns
from slopewise.checks.survey import Survey, one_by_one, survey_of
from slopewise.checks.suspects import Suspects, find_suspects, to_blame, unlikely_rows
from slopewise.checks.variance import variance
from slopewise.engine.summaries.adjacent import leads_pair
from slopewise.figures import listed
from slopewise.fitting.finding import Check, Finding, behind_curve, too_few
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.residuals import Residuals

# What a spline leaves of a curve this many times the scatter can pass for any other defect.
OVERWHELMING_CURVE = 3.0
_OF_RESIDUALS: tuple[Check, ...] = ("linearity", "variance", "normality", "independence")
_TALLY = "The weights count cases, so a row is a cell of a table and not one observation."
_NO_ESTIMATES = "There are no finite estimates to check."


@dataclass(frozen=True, eq=False)
class Errors:
    """The standard errors in use, which decide whether a defect still spoils them."""

    kind: str | None = None
    lags: int | None = None
    clusters: pl.DataFrame | None = None  # of the rows in hand


@dataclass(frozen=True, eq=False, repr=False)
class Checks:
    """The findings, in order; also by name, as in `checks["variance"]`."""

    model: Parametric
    survey: Survey
    held: Residuals  # all the rows, or a sample
    sampled: bool
    is_binary: bool
    is_ordered: bool  # false if the rows are sorted by the response
    patterns: Patterns | None  # None if no scatter is left to look at
    aside: Influential  # the rows that the checks of the residuals did without
    influential: Influential  # the rows that the influence finding names, or else the top one
    of_rows: Sequence[Finding]  # influence, collinearity and the model's premises

    @cached_property
    def errors(self) -> Errors:
        sandwich, cluster = self.model.sandwich, self.model.frame.cluster
        if sandwich is None:
            return Errors()
        clusters = self.held.observations.batch.frame[[*cluster]] if cluster else None
        return Errors(sandwich.kind, sandwich.lags, clusters)

    @cached_property
    def findings(self) -> list[Finding]:
        return self.under(self.errors)

    def __getitem__(self, check: Check) -> Finding:
        return {finding.check: finding for finding in self.findings}[check]

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == "problem"]

    @property
    def failed(self) -> set[str]:
        return {finding.check for finding in self.problems}

    def under(self, errors: Errors) -> list[Finding]:
        """The findings as they would stand with these standard errors."""
        used = int(np.sum(~np.isin(self.held.numbers, self.aside.rows)))
        rest = self.patterns
        found = self._without_scatter() if rest is None else self._of_residuals(rest, errors)
        return [*(replace(f, rows_used=used, sampled=self.sampled) for f in found), *self.of_rows]

    def _without_scatter(self) -> list[Finding]:
        solution = (self.aside.without or self.model).solution
        names = _OF_RESIDUALS if self.model.assumes_normal else _OF_RESIDUALS[::3]
        if not _has_estimates(self.aside.without or self.model):
            return [Finding(check, "skipped", _NO_ESTIMATES) for check in names]
        if solution.df_residual < 2 - solution.is_exact:
            return [too_few(check) for check in names]
        which = "The other rows' fit" if self.aside.rows else "The fit"
        reason = f"{which} is exact, so there is no scatter to check."
        return [Finding(check, "skipped", reason) for check in names]

    def _of_residuals(self, rest: Patterns, errors: Errors) -> list[Finding]:
        model, robust = self.model, errors.kind is not None
        curve = linearity(rest.scatter, rest.curves, rest.rho, model)
        if not model.assumes_normal:
            own = [
                replace(f, allowed_for=robust)
                if (f.check, f.status) == ("dispersion", "problem")
                else f
                for f in self._own
            ]
            streaks = self._independence(rest, errors)
            if (
                curve.status == streaks.status == "problem"
                and rest.curves.height > OVERWHELMING_CURVE
            ):
                streaks = behind_curve(streaks)
            return [curve, *own, streaks]
        effect = partial(of_uneven_scatter, model, rest, robust)
        fan = variance(rest.scatter, rest.fans, rest.rho, model.level, effect)
        fan = replace(fan, allowed_for=robust and fan.status == "problem")
        if self.is_binary:
            reason = "With a response of two values, this cannot hold."
            fan, shape = (Finding(check, "skipped", reason) for check in _OF_RESIDUALS[1:3])
        else:
            shape = normality(rest.fans.evened, rest.shape, model.level, self.sampled)
        others = [fan, shape, self._independence(rest, errors)]
        if curve.status == "problem" and not self.is_binary:
            # Streaks in a declared order are seldom a mere trace, so they need a far larger curve.
            bars = [OVERWHELMING_CURVE * times for times in (1, 1, 10 if model.frame.order else 1)]
            for place, (finding, bar) in enumerate(zip(others, bars, strict=True)):
                if rest.curves.is_exact or (
                    finding.status == "problem" and rest.curves.height > bar
                ):
                    others[place] = behind_curve(finding)
        return [curve, *others]

    @cached_property
    def _own(self) -> list[Finding]:
        assert self.patterns is not None
        rest, model = self.patterns, self.aside.without or self.model
        left = (
            rest.curves.straightened.sse / rest.scatter.sse if rest.curves.problems(rest.rho) else 1
        )
        if model is not self.model:
            model = replace(model, sandwich=self.model.sandwich)
        rows = model.working(self.held.observations)
        return model.own_findings(rows, ~np.isin(rows.numbers, self.aside.rows), left)

    def _independence(self, rest: Patterns, errors: Errors) -> Finding:
        if self.model.cases > self.model.n:
            return Finding("independence", "skipped", _TALLY)
        if not self.is_ordered:
            return serial.sorted_rows()
        model, order, evened = self.model, self.model.frame.order, rest.fans.evened
        effect = partial(of_streaks, model, rest)
        finding = serial.independence(evened, rest.dependence, order, effect)
        if finding.status != "problem":
            return finding
        if errors.kind == "hac":
            return serial.under_hac(finding, model.n, errors.lags)
        if errors.clusters is not None:
            labels = errors.clusters.filter(np.isin(self.held.numbers, evened.numbers))
            apart = np.all([way.ne_missing(way.shift()) for way in labels], axis=0)
            between = serial.dependence(evened, apart)
            return serial.under_clusters(finding, between, listed(labels.columns, word="or"))
        return finding


def check_fit(model: Parametric, drawn: float = 1.0) -> Checks:
    """`drawn` is below 1 if the model's rows are themselves pairs, drawn with that share."""
    surveyed = survey_of(model, whole=drawn < 1)
    held, extremes = model.working_on(surveyed.pairs.batch), model.working_on(surveyed.extremes)
    if is_tally := model.cases > model.n:
        held = model.working(one_by_one(held.observations))
    numbers = held.numbers
    linked = leads_pair(numbers, min(drawn, surveyed.pairs.share))
    linked[0] = False
    premises = model.premises()
    is_binary = any(finding.check == "response" for finding in premises)
    ordered = model.frame.order is not None or not serial.sorted_by_response(held, linked)
    ordered &= not is_tally

    def patterns(aside: Influential) -> Patterns | None:
        fit = aside.without or model
        if fit.solution.is_exact or fit.solution.df_residual < 2 or not _has_estimates(fit):
            return None
        equations = [held] if fit is model and fit.is_drawable else fit.equations(held.observations)
        kept = ~np.isin(numbers, aside.rows)
        return worst_patterns(equations, linked, kept, ordered, fit)

    if model.assumes_normal:
        suspects = find_suspects(extremes, held, continuous=not is_binary)
    elif is_tally:
        suspects = Suspects(extremes, [], [], [])
    else:
        suspects = unlikely_rows(model, extremes, held)
    aside = Influential(model, extremes.observations.batch.among(suspects.rows))
    rest = patterns(aside)
    if rest is not None and (blamed := to_blame(suspects, rest, model)) != aside.rows:
        aside = Influential(model, extremes.observations.batch.among(blamed))
        rest = patterns(aside)
    sampled, others = surveyed.sampled or drawn < 1, collinearity(model.geometry)

    def concluded(aside: Influential, rest: Patterns | None) -> Checks:
        if is_tally:
            pull, influential = Finding("influence", "skipped", _TALLY), aside
        elif _has_estimates(model):
            pull, influential = influence(model, suspects, aside, surveyed.determining)
        else:
            pull, influential = Finding("influence", "skipped", _NO_ESTIMATES), aside
        of_rows = [replace(f, rows_used=model.n) for f in (pull, others, *premises)]
        found = rest, aside, influential, of_rows
        return Checks(model, surveyed, held, sampled, is_binary, ordered, *found)

    checks = concluded(aside, rest)
    if model.assumes_normal or {*aside.rows} & {*suspects.pulling, *suspects.deciding}:
        return checks
    # If the other rows scatter wrongly too, that is the one cause.
    if aside.rows and checks.failed & {"dispersion", "distribution"}:
        nothing = Influential(model, aside.batch.slice(0, 0))
        return concluded(nothing, patterns(nothing))
    return checks


def _has_estimates(model: Parametric) -> bool:
    return model.assumes_normal or not np.isnan(model.estimates.values).all()
