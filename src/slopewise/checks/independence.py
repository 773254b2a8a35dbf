"""Does a row's error carry over to the next?"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy

from slopewise.checks.scatter import Scatter, inflation
from slopewise.errors import spoken
from slopewise.figures import counted, figure, p_phrase
from slopewise.fitting.finding import ALARM, FEWEST_DF_TO_TEST, HINT, Finding, status_of, too_few
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.residuals import Residuals
from slopewise.inference.errors.cosines import MOST_COEFFICIENTS
from slopewise.numeric.double_double import Flags, Floats

SIZE = 0.2  # the lag-1 correlation
SORTED_SHARE = 0.9  # of the steps that go one way
FEWEST_EFFECTIVE_ROWS = 8  # with fewer, no standard error can be believed
LEAST_CAUGHT = 0.5  # the share of the long-run variance that Newey-West lags must take in
_WIDEST = 4.0  # standard deviations; two wild rows side by side must not decide


@dataclass(frozen=True)
class Dependence:
    rho: float  # the lag-1 correlation, less what fitting alone would give
    z: float
    p_value: float

    @property
    def is_problem(self) -> bool:
        return self.p_value < ALARM and abs(self.rho) >= SIZE

    @property
    def evident(self) -> float:
        """The correlation that the other tests must allow for."""
        return self.rho if self.p_value < HINT else 0.0


def dependence(scatter: Scatter, among: Flags | None = None) -> Dependence | None:
    """The ratio e′Ae / e′e, where A pairs neighbours, against its exact mean and variance."""
    linked = scatter.linked if among is None else scatter.linked & among
    places, basis, df = np.flatnonzero(linked), scatter.basis, scatter.df
    if min(df, len(places)) < FEWEST_DF_TO_TEST or not scatter.sse:
        return None
    paired, halves = np.zeros_like(basis), linked[1:, None] / 2
    paired[1:] = basis[:-1] * halves
    paired[:-1] += basis[1:] * halves
    inner = basis.T @ paired
    mean = -float(np.trace(inner)) / df
    squares = len(places) / 2 - 2 * float(np.sum(paired**2)) + float(np.sum(inner**2))
    variance = 2 * (squares / df - mean**2) / (df + 2)
    if variance < 1e-9 / df:
        return None
    errors = np.clip(scatter.residual / scatter.sigma, -_WIDEST, _WIDEST)
    ratio = float(errors[places] @ errors[places - 1] / (errors @ errors))
    ratio -= 0.0 if scatter.tied is None else float(scatter.tied[places].sum()) / len(scatter)
    # A beta distribution on (-1, 1) with those moments, as Durbin and Watson proposed.
    centre = (1 + mean) / 2
    total = 4 * centre * (1 - centre) / variance - 1
    a, b = centre * total, (1 - centre) * total
    tail = min(
        scipy.special.betainc(a, b, (1 + ratio) / 2), scipy.special.betainc(b, a, (1 - ratio) / 2)
    )
    rho = float(np.clip((ratio - mean) * len(scatter) / len(places), -0.9999, 0.9999))
    return Dependence(
        rho, (ratio - mean) / math.sqrt(variance), min(1.0, 2 * scatter.tests * float(tail))
    )


def sorted_rows() -> Finding:
    message = (
        "The rows are sorted by the response, which alone makes streaks. If they have an order in "
        "time, name its column with --order."
    )
    return Finding("independence", "skipped", spoken(message))


def sorted_by_response(rows: Residuals, linked: Flags) -> bool:
    """A steady trend sorts the response too, but then the rows are in order of a predictor."""
    steps = np.diff(rows.observations.response.high)
    # Classes may stand in blocks in any order, and again within each of a few groups.
    changes = np.count_nonzero(steps)
    in_blocks = changes < min(max(10, 2 * len(rows.observations.design.classes)), len(steps) / 20)
    is_sorted = in_blocks or _is_monotone(steps) or _one_way(steps[linked[1:]])
    if is_sorted and leading_predictor(rows) is None:
        return True
    # Or the response only breaks the ties of a sort by the predictors.
    fitted = rows.linear_predictor
    tied = np.abs(np.diff(fitted)) <= 1e-12 * np.ptp(fitted)
    return _one_way(steps[linked[1:] & tied]) and tied.mean() > 0.25


def _is_monotone(steps: Floats) -> bool:
    return bool((steps >= 0).all() or (steps <= 0).all())


def _one_way(steps: Floats) -> bool:
    """Nearly all, since a sort within groups leaves a few steps the other way."""
    signs = np.sign(steps[steps != 0])
    return len(signs) >= 10 and bool(abs(signs.mean()) >= 2 * SORTED_SHARE - 1)


def leading_predictor(rows: Residuals) -> str | None:
    """A numeric predictor that the rows are sorted by, as they would be by time."""
    for name in rows.observations.design.numeric_columns:
        steps = np.diff(rows.observations.values[name].high)
        if np.count_nonzero(steps) > len(steps) / 2 and _is_monotone(steps):
            return name
    return None


def independence(
    scatter: Scatter, found: Dependence | None, order: str | None, effect: Callable[[float], str]
) -> Finding:
    if found is None:
        return too_few("independence")
    matters = abs(found.rho) >= SIZE
    status = status_of(found.p_value, matters, scatter.df)
    where = "from row to row" if order is None else f"in order of {order}"
    figures = f"correlation {figure(found.rho, 2)}, {p_phrase(found.p_value)}"
    verb = "run in streaks" if found.rho > 0 else "alternate"
    if status == "problem":
        message = f"The residuals {verb} {where} ({figures}), so {effect(found.rho)}."
        if order is None and found.rho > 0:
            message += " Neighbouring rows share a time, place or group that the model leaves out."
    elif matters and found.p_value < HINT:
        message = f"There is a hint that the residuals {verb} {where} ({figures})."
    elif status == "unclear":
        message = f"No streaks show {where}, but {len(scatter)} rows could hide them."
    elif found.p_value < ALARM:
        message = f"The residuals {verb} {where} too weakly to matter ({figures})."
    else:
        message = f"No sign of streaks {where}."
    along = [order] if order is not None and status == "problem" else []
    evidence = "z for the lag-1 correlation", found.z
    size = "lag-1 correlation of the residuals", found.rho
    return Finding("independence", status, message, [], along).measured(
        evidence, found.p_value, size
    )


def takes_hac(model: Parametric, rho: float) -> bool:
    """Even where they allow for only part of the streaks, but not for a mere drift."""
    effective = model.n / inflation(rho, 1.0)
    return effective >= FEWEST_EFFECTIVE_ROWS / 2 and model.solution.rank <= MOST_COEFFICIENTS


def under_hac(finding: Finding, rows: int, lags: int | None) -> Finding:
    """The finding as it stands once the errors are HAC, and with `lags` Newey-West."""
    rho, name = finding.size or 0.0, "HAC" if lags is None else "Newey-West"
    streaks = f"Neighbouring residuals have a correlation of {figure(rho, 2)}"
    if rows / inflation(rho, 1.0) < FEWEST_EFFECTIVE_ROWS:
        message = f"{streaks}, too strong for {name} errors to allow for in {rows:,} rows."
        return replace(finding, message=message)
    if lags is not None:
        steps = np.arange(1, lags + 1)
        caught = (1 + 2 * np.sum((1 - steps / (lags + 1)) * rho**steps)) / inflation(rho, 1.0)
        if caught < LEAST_CAUGHT:
            message = (
                f"{streaks}. With {counted(lags, 'lag')}, Newey-West errors allow for only part of "
                f"that, and may need to be {figure(caught**-0.5, 2)} times as large."
            )
            return replace(finding, message=message)
    message = f"{streaks}, which the {name} standard errors allow for."
    return replace(finding, status="ok", message=message, allowed_for=True)


def under_clusters(finding: Finding, between: Dependence | None, cluster: str) -> Finding:
    """`between` is the dependence of neighbours that lie in different clusters."""
    if between is not None and between.is_problem and between.rho > 0:
        message = (
            f"Neighbouring residuals correlate ({figure(between.rho, 2)}) even where {cluster} "
            "changes, which the clustered standard errors do not allow for."
        )
        return replace(finding, message=message)
    message = (
        f"Neighbouring residuals correlate ({figure(finding.size, 2)}) within {cluster}, which "
        "the clustered standard errors allow for."
    )
    return replace(finding, status="ok", message=message, allowed_for=True)
