"""Runs the six checks on a fit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from slopewise.analysis.checks import independence as serial
from slopewise.analysis.checks.classical import Classical, classical_tests
from slopewise.analysis.checks.collinearity import collinearity
from slopewise.analysis.checks.effects import of_streaks, of_uneven_scatter
from slopewise.analysis.checks.finding import Check, Finding, too_few
from slopewise.analysis.checks.influence import influence
from slopewise.analysis.checks.left_aside import Influential, among
from slopewise.analysis.checks.linearity import linearity
from slopewise.analysis.checks.normality import normality, two_valued
from slopewise.analysis.checks.patterns import Patterns, find_patterns
from slopewise.analysis.checks.scatter import Scatter
from slopewise.analysis.checks.survey import RESPONSE, Survey, figures_of, share_to_draw, survey
from slopewise.analysis.checks.suspects import find_suspects, to_blame
from slopewise.analysis.checks.variance import variance
from slopewise.models.linear import LinearModel
from slopewise.models.residuals import Residuals
from slopewise.summaries.neighbours import is_drawn

# What a spline leaves of a curve this many times the scatter can pass for any other defect.
OVERWHELMING_CURVE = 3.0
_OF_RESIDUALS: tuple[Check, ...] = ("linearity", "variance", "normality", "independence")


@dataclass(frozen=True, eq=False)
class Checks:
    findings: Sequence[Finding]
    influential: Influential  # the rows that the influence finding names, or else the top one
    set_aside: Sequence[int]  # influential rows that the checks of the residuals did without
    model: LinearModel
    survey: Survey
    held: Residuals  # all the rows, or the sample
    is_binary: bool

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __getitem__(self, check: Check) -> Finding:
        return {finding.check: finding for finding in self.findings}[check]

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == "problem"]

    @cached_property
    def classical(self) -> Classical:
        return classical_tests(self.model, self.survey, self.held)

    def to_dict(self) -> dict[str, Any]:
        findings = [finding.to_dict() for finding in self.findings]
        return {"findings": findings, "classical": self.classical.to_dict()}


def check_fit(model: LinearModel, drawn: float = 1.0) -> Checks:
    """`drawn` is below 1 if the model's rows are themselves pairs, drawn with that share."""
    surveyed = survey(model, share_to_draw(model) if drawn == 1 else 1.0)
    held, extremes = figures_of(surveyed.pairs.batch, model), figures_of(surveyed.extremes, model)
    numbers = held.observations.numbers
    linked = is_drawn(numbers, min(drawn, surveyed.pairs.share))
    linked[0] = False
    low, high = surveyed.ranges[RESPONSE]
    is_binary = (
        model.solution.df_residual >= 10
        and low < high
        and bool(np.isin(held.observations.response.high, (low, high)).all())
    )
    ordered = model.frame.order is not None or not serial.sorted_by_response(held, linked)

    def patterns(aside: Influential) -> Patterns | None:
        solution = (aside.without or model).solution
        if solution.is_exact or solution.df_residual < 2:
            return None
        rows = Residuals(held.observations, solution) if aside.rows else held
        scatter = Scatter.of(rows, linked, ~np.isin(numbers, aside.rows))
        return find_patterns(rows, scatter, ordered) if scatter.sse else None

    suspects = find_suspects(extremes, held, continuous=not is_binary)
    aside = Influential(model, among(extremes, suspects.rows))
    rest = patterns(aside)
    if rest is not None and (blamed := to_blame(suspects, rest, model)) != aside.rows:
        aside = Influential(model, among(extremes, blamed))
        rest = patterns(aside)
    pull, influential = influence(model, suspects, aside, surveyed.determining)

    sampled = surveyed.sampled or drawn < 1
    if rest is None:
        of_residuals = _without_scatter(model, aside)
    else:
        of_residuals = _of_residuals(model, rest, ordered, is_binary, sampled)
    used = int(np.sum(~np.isin(numbers, aside.rows)))
    findings = [
        *(replace(finding, rows_used=used, sampled=sampled) for finding in of_residuals),
        *(
            replace(finding, rows_used=model.solution.rows, sampled=drawn < 1)
            for finding in (pull, collinearity(model))
        ),
    ]
    return Checks(findings, influential, aside.rows, model, surveyed, held, is_binary)


def _without_scatter(model: LinearModel, aside: Influential) -> list[Finding]:
    solution = (aside.without or model).solution
    if solution.df_residual < 2 - solution.is_exact:
        return [too_few(check) for check in _OF_RESIDUALS]
    which = "The other rows' fit" if aside.rows else "The fit"
    reason = f"{which} is exact, so there is no scatter to check."
    return [Finding(check, "skipped", reason) for check in _OF_RESIDUALS]


def _of_residuals(
    model: LinearModel, rest: Patterns, ordered: bool, is_binary: bool, sampled: bool
) -> list[Finding]:
    curve = linearity(rest.scatter, rest.curves, rest.rho, model.solution.intercept)
    effect = partial(of_uneven_scatter, model, rest)
    fan = variance(rest.scatter, rest.fans, rest.rho, model.level, effect)
    fan = replace(fan, allowed_for=fan.status == "problem" and model.sandwich is not None)
    if is_binary:
        shape = two_valued(model.design.formula.response.label)
    else:
        shape = normality(rest.fans.evened, rest.shape, model.level, sampled)
    others = [fan, shape, _independence(model, rest) if ordered else serial.SORTED]
    if curve.status == "problem" and (curve.size or 0.0) > OVERWHELMING_CURVE and not is_binary:
        spent = rest.curves.is_exact
        others = [_behind_curve(f) if f.status == "problem" or spent else f for f in others]
    return [curve, *others]


def _behind_curve(finding: Finding) -> Finding:
    message = "This cannot be told apart from the curve. Mend that first."
    return replace(finding, status="unclear", message=message, rows=[], along=[])


def _independence(model: LinearModel, rest: Patterns) -> Finding:
    order, cluster, evened = model.frame.order, model.frame.cluster, rest.fans.evened
    finding = serial.independence(evened, rest.dependence, order, partial(of_streaks, model, rest))
    sorted_along_curve = any(curve.serial > 0.8 for curve in rest.curves.problems(rest.rho))
    if finding.status == "problem" and order is None and sorted_along_curve:
        return _behind_curve(finding)
    if model.sandwich is not None and model.sandwich.kind == "hac":
        return serial.under_hac(finding, model.solution.rows)
    if model.sandwich is not None and cluster is not None:
        batch = rest.rows.observations.batch
        labels = batch.frame[cluster].filter(np.isin(batch.numbers, evened.numbers))
        changes = labels.ne_missing(labels.shift()).to_numpy()
        return serial.under_clusters(finding, serial.dependence(evened, changes), cluster)
    return finding
