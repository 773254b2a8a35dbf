"""Runs the checks on a fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from slopewise.checks import independence as serial
from slopewise.checks.block import FEWEST_ROWS, Apart, rows_apart
from slopewise.checks.coding import coding
from slopewise.checks.collinearity import collinearity
from slopewise.checks.context import Context, context_of
from slopewise.checks.effects import of_streaks, of_uneven_scatter
from slopewise.checks.groups import Grouping, find_groups
from slopewise.checks.influence import influence, swayed
from slopewise.checks.interaction import interaction
from slopewise.checks.left_aside import Influential
from slopewise.checks.linearity import linearity
from slopewise.checks.normality import normality
from slopewise.checks.omitted import Reversal, omitted, reversal
from slopewise.checks.patterns import Patterns, worst_patterns
from slopewise.checks.response import Nature, nature_of
from slopewise.checks.seasons import Season, find_season
from slopewise.checks.survey import Survey, one_by_one, survey_of
from slopewise.checks.suspects import Suspects, find_suspects, to_blame, unlikely_rows
from slopewise.checks.variance import variance
from slopewise.engine.summaries.adjacent import leads_pair
from slopewise.errors import InputError
from slopewise.figures import listed
from slopewise.fitting.finding import Check, Finding, behind_curve, too_few
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.residuals import Residuals
from slopewise.formula.cells import kind_of, numbers_of
from slopewise.inference.errors.choice import under_errors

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
    has_block: bool = False  # the rows aside were found from a robust fit
    swaying: Sequence[int] = ()  # rows whose discounting by a robust fit moves a slope
    context: Context | None = None  # None where the table's other columns are not looked at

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
    def is_in_time(self) -> bool:
        """By --order, or by a column that is plainly time."""
        return bool(self.model.frame.order or (self.context and self.context.time))

    def get(self, check: Check) -> Finding | None:
        """Some checks are only told when they find something."""
        return next((finding for finding in self.findings if finding.check == check), None)

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == "problem"]

    @property
    def failed(self) -> set[str]:
        return {finding.check for finding in self.problems}

    def under(self, errors: Errors) -> list[Finding]:
        """The findings as they would stand with these standard errors."""
        return [*self.of_residuals(errors), *self.of_rows, *self._of_structure]

    def of_residuals(self, errors: Errors) -> list[Finding]:
        used = int(np.sum(~np.isin(self.held.numbers, self.aside.rows)))
        rest = self.patterns
        found = self._without_scatter() if rest is None else self._of_residuals(rest, errors)
        return [replace(f, rows_used=used, sampled=self.sampled) for f in found]

    @cached_property
    def _plain(self) -> Patterns | None:
        """The patterns, if they are of one equation in terms, with a row for each case."""
        model, rest = self.model, self.patterns
        is_plain = model.has_terms and model.cases == model.n and not model.design.formula.grouped
        return (
            rest
            if rest and is_plain and rest.scatter.tests == 1 and not model.is_separated
            else None
        )

    @cached_property
    def nature(self) -> Nature | None:
        """Of a response that least squares does not suit, though it has over two values."""
        if self._plain is None or self.is_binary or not self.model.assumes_normal:
            return None
        failed = [f.check for f in self.of_residuals(Errors()) if f.status == "problem"]
        return nature_of(self.held, [*failed, *["normality"] * bool(self.aside.rows)])

    @cached_property
    def grouping(self) -> Grouping | None:
        if (rest := self._plain) is None or self.context is None or rest.curves.is_exact:
            return None
        y = self.held.observed[np.isin(self.held.numbers, rest.scatter.numbers)]
        return find_groups(self.context, rest, y)

    @cached_property
    def clustered(self) -> Parametric | None:
        """The model with errors clustered by its `grouping`, unless that column is refused."""
        if self.grouping is None:
            return None
        model, column = self.model, self.grouping.column
        try:
            frame = model.frame.reread(cluster=column)
            return under_errors(model, frame, se=None, lags=None, cluster=column)
        except InputError:
            return None

    @cached_property
    def season(self) -> Season | None:
        rest, context = self._plain, self.context
        if rest is None or context is None or not context.time or not context.is_series:
            return None
        if any(part.expansion and part.expansion.cycle for part in self.model.design.numeric):
            return None
        numbers, own = rest.scatter.numbers, self.held.observations.batch
        column = (
            own.filter(np.isin(own.numbers, numbers)).frame
            if context.time in own.frame
            else context.at(numbers)
        )[context.time]
        if kind_of(column.dtype) == "text" or rest.curves.is_exact:
            return None
        return find_season(context.time, numbers_of(column), rest.curves.straightened)

    @cached_property
    def reversal(self) -> Reversal | None:
        if self._plain is None or self.context is None:
            return None
        return reversal(self.aside.without or self.model, self._plain, self.context)

    @cached_property
    def _of_structure(self) -> list[Finding]:
        """Those that are only told when they find something."""
        if (rest := self._plain) is None:
            return []
        model, design = self.model, self.model.design
        found = [
            self.nature.finding if self.nature else None,
            coding(design, rest),
            omitted(model, self.reversal) if self.reversal else None,
            interaction(design, rest) if model.assumes_normal and not self.is_binary else None,
        ]
        return [replace(f, rows_used=len(rest.scatter), sampled=self.sampled) for f in found if f]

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
                is_named = finding.check == "independence" and (self.grouping or self.season)
                if rest.curves.is_exact or (
                    finding.status == "problem" and rest.curves.height > bar and not is_named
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
        if self.season is not None:
            return self.season.finding
        if (groups := self.grouping) is not None:
            kept = np.isin(self.held.numbers, rest.scatter.numbers)
            ways = () if errors.clusters is None else errors.clusters.filter(kept)
            if not any(map(groups.lies_within, ways)):
                return groups.finding
            message = f"Errors are alike within {groups.column}, which the clusters allow for."
            return replace(groups.finding, status="ok", message=message, allowed_for=True)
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


def check_fit(model: Parametric, drawn: float = 1.0, is_rival: bool = False) -> Checks:
    """`drawn` is below 1 if the model's rows are themselves pairs, drawn with that share.

    A model that `is_rival` to the user's gets no robust fit, and reads no other columns.
    """
    surveyed = survey_of(model, whole=drawn < 1)
    held, far = model.working_on(surveyed.pairs.batch), surveyed.extremes
    is_plain = model.assumes_normal and model.has_terms and not model.design.formula.grouped
    is_searched = is_plain and not (is_rival or surveyed.sampled or model.solution.is_exact)
    block, swaying = rows_apart(model, held) if is_searched else Apart()
    far = held.observations.batch.among([*block, *far.numbers]) if block else far
    extremes = model.working_on(far.take(np.argsort(far.numbers)))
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
        suspects = find_suspects(extremes, held, not is_binary, block)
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

    context = None if is_rival or is_tally else context_of(model.frame, held.observations.batch)

    def concluded(aside: Influential, rest: Patterns | None) -> Checks:
        if is_tally:
            pull, influential = Finding("influence", "skipped", _TALLY), aside
        elif _has_estimates(model):
            pull, influential = influence(model, suspects, aside, surveyed.determining)
        else:
            pull, influential = Finding("influence", "skipped", _NO_ESTIMATES), aside
        pull = swayed(pull, swaying) if swaying and pull.status == "ok" else pull
        of_rows = [replace(f, rows_used=model.n) for f in (pull, others, *premises)]
        found = rest, aside, influential, of_rows, len({*block} & {*aside.rows}) >= FEWEST_ROWS
        return Checks(model, surveyed, held, sampled, is_binary, ordered, *found, swaying, context)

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
