"""Runs the six checks on a fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from slopewise.checks import independence as serial
from slopewise.checks.collinearity import collinearity
from slopewise.checks.effects import of_streaks, of_uneven_scatter
from slopewise.checks.finding import Check, Finding, too_few
from slopewise.checks.influence import influence
from slopewise.checks.left_aside import Influential
from slopewise.checks.linearity import linearity
from slopewise.checks.normality import normality, two_valued
from slopewise.checks.patterns import Patterns, find_patterns
from slopewise.checks.scatter import Scatter
from slopewise.checks.survey import RESPONSE, Survey, survey_of
from slopewise.checks.suspects import find_suspects, to_blame
from slopewise.checks.variance import variance
from slopewise.engine.summaries.adjacent import leads_pair
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.residuals import Residuals

# What a spline leaves of a curve this many times the scatter can pass for any other defect.
OVERWHELMING_CURVE = 3.0
_OF_RESIDUALS: tuple[Check, ...] = ("linearity", "variance", "normality", "independence")


@dataclass(frozen=True, eq=False)
class Errors:
    """The standard errors in use, which decide whether a defect still spoils them."""

    kind: str | None = None
    lags: int | None = None
    clusters: pl.Series | None = None  # of the rows in hand, under the column's name


@dataclass(frozen=True, eq=False, repr=False)
class Checks:
    """The six findings, in order; also by name, as in `checks["variance"]`."""

    model: Parametric
    survey: Survey
    held: Residuals  # all the rows, or a sample
    sampled: bool
    is_binary: bool
    is_ordered: bool  # false if the rows are sorted by the response
    patterns: Patterns | None  # None if no scatter is left to look at
    aside: Influential  # the rows that the checks of the residuals did without
    influential: Influential  # the rows that the influence finding names, or else the top one
    of_rows: Sequence[Finding]  # influence and collinearity

    @cached_property
    def errors(self) -> Errors:
        sandwich, cluster = self.model.sandwich, self.model.frame.cluster
        if sandwich is None:
            return Errors()
        clusters = None if cluster is None else self.held.observations.batch.frame[cluster]
        return Errors(sandwich.kind, sandwich.lags, clusters)

    @cached_property
    def findings(self) -> list[Finding]:
        return self.under(self.errors)

    def __getitem__(self, check: Check) -> Finding:
        return next(finding for finding in self.findings if finding.check == check)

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
        if solution.df_residual < 2 - solution.is_exact:
            return [too_few(check) for check in _OF_RESIDUALS]
        which = "The other rows' fit" if self.aside.rows else "The fit"
        reason = f"{which} is exact, so there is no scatter to check."
        return [Finding(check, "skipped", reason) for check in _OF_RESIDUALS]

    def _of_residuals(self, rest: Patterns, errors: Errors) -> list[Finding]:
        model, robust = self.model, errors.kind is not None
        curve = linearity(rest.scatter, rest.curves, rest.rho, model.solution.intercept)
        effect = partial(of_uneven_scatter, model, rest, robust)
        fan = variance(rest.scatter, rest.fans, rest.rho, model.level, effect)
        fan = replace(fan, allowed_for=robust and fan.status == "problem")
        if not model.assumes_normal:
            shape = Finding("normality", "skipped", "This model does not assume normal errors.")
        elif self.is_binary:
            shape = two_valued(model.design.formula.response.label)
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
                    others[place] = _behind_curve(finding)
        return [curve, *others]

    def _independence(self, rest: Patterns, errors: Errors) -> Finding:
        if not self.is_ordered:
            return serial.sorted_rows()
        model, order, evened = self.model, self.model.frame.order, rest.fans.evened
        effect = partial(of_streaks, model, rest)
        finding = serial.independence(evened, rest.dependence, order, effect)
        if finding.status != "problem":
            return finding
        if errors.kind == "hac":
            return serial.under_hac(finding, model.n, errors.lags or 0)
        if errors.clusters is not None:
            labels = errors.clusters.filter(np.isin(self.held.numbers, evened.numbers))
            between = serial.dependence(evened, labels.ne_missing(labels.shift()).to_numpy())
            return serial.under_clusters(finding, between, labels.name)
        return finding


def _behind_curve(finding: Finding) -> Finding:
    message = "This cannot be told apart from the curve. Mend that first."
    cleared = replace(finding, rows=[], along=[], allowed_for=False)
    return replace(cleared, status="unclear", message=message, behind_curve=True)


def check_fit(model: Parametric, drawn: float = 1.0) -> Checks:
    """`drawn` is below 1 if the model's rows are themselves pairs, drawn with that share."""
    surveyed = survey_of(model, whole=drawn < 1)
    held, extremes = model.working_on(surveyed.pairs.batch), model.working_on(surveyed.extremes)
    numbers = held.numbers
    linked = leads_pair(numbers, min(drawn, surveyed.pairs.share))
    linked[0] = False
    low, high = surveyed.ranges[RESPONSE]
    at_the_ends = bool(np.isin(held.observations.response.high, (low, high)).all())
    is_binary = model.solution.df_residual >= 10 and low < high and at_the_ends
    ordered = model.frame.order is not None or not serial.sorted_by_response(held, linked)

    def patterns(aside: Influential) -> Patterns | None:
        solution = (aside.without or model).solution
        if solution.is_exact or solution.df_residual < 2:
            return None
        rows = aside.without.working(held.observations) if aside.without else held
        scatter = Scatter.of(rows, linked, ~np.isin(numbers, aside.rows))
        return find_patterns(rows, scatter, ordered) if scatter.sse else None

    suspects = find_suspects(extremes, held, continuous=not is_binary)
    aside = Influential(model, extremes.observations.batch.among(suspects.rows))
    rest = patterns(aside)
    if rest is not None and (blamed := to_blame(suspects, rest, model)) != aside.rows:
        aside = Influential(model, extremes.observations.batch.among(blamed))
        rest = patterns(aside)
    pull, influential = influence(model, suspects, aside, surveyed.determining)

    of_rows = [replace(f, rows_used=model.n) for f in (pull, collinearity(model))]
    sampled = surveyed.sampled or drawn < 1
    return Checks(
        model, surveyed, held, sampled, is_binary, ordered, rest, aside, influential, of_rows
    )
