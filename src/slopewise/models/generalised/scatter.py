"""Do the rows scatter about the fit as much as the family says, and in its way?"""

import math
from dataclasses import replace

import numpy as np
import scipy

from slopewise.checks import fans
from slopewise.checks.normality import shape_of
from slopewise.checks.scatter import Scatter
from slopewise.checks.variance import ends_of
from slopewise.figures import figure, p_phrase, percent
from slopewise.fitting.finding import (
    ALARM,
    FEWEST_DF_TO_TEST,
    HINT,
    Finding,
    behind_curve,
    status_of,
    too_few,
)
from slopewise.models.generalised.working import SingleRows
from slopewise.numeric.double_double import Flags, Floats

# The dispersions that matter: standard errors are then 15% too small, or too large.
OVER, UNDER = 4 / 3, 3 / 4
ZEROS = 1.2, 0.02  # excess zeros matter from this ratio, if they are also this share of the rows
_CURVE_LEAVES = 0.25  # if a curve leaves no more than this of the excess, it is the one cause


def scatter_findings(rows: SingleRows, kept: Flags, left: float) -> list[Finding]:
    model, kept = rows.model, kept & ~np.isnan(rows.slack) & ~rows.separated
    if model.response.binary:
        return []
    if not model.is_counted and model.family != "gamma":
        reason = "The response is not a count, so its scatter is measured and not assumed."
        return [Finding("dispersion", "skipped", reason)]
    first = _fan(rows, kept) if model.theta or model.family == "gamma" else _dispersion(rows, kept)
    if model.theta and (zeros := _zeros(rows, kept, model.theta)):
        first = zeros
    if first.status == "problem" and left < 1:
        excess = first.size if first.check == "dispersion" and not model.theta else None
        if (
            excess
            and excess > 1
            and excess * left - 1 < max(OVER - 1, _CURVE_LEAVES * (excess - 1))
        ):
            first = behind_curve(first)
    if first.status == "problem" or first.behind_curve:
        return [first]
    shape = _shape(rows, kept)
    return [first, behind_curve(shape) if shape.status == "problem" and left < 1 else shape]


def _dispersion(rows: SingleRows, kept: Flags) -> Finding:
    """Farrington's form of Pearson's χ², with little say for rows that expect under one event."""
    model, family, means = rows.model, rows.family, rows.means
    sizes = np.broadcast_to(rows.sizes, len(rows))[kept]
    variance, slack, repeats = family.variance(means)[kept], rows.slack[kept], rows.repeats[kept]
    gaps = family.gaps(rows.outcomes.y, means)[kept]
    skew = np.broadcast_to(family.variance_slope(means), len(rows))[kept] * gaps / variance
    room = 1 - 1 / sizes if model.family == "binomial" else np.ones(len(sizes))
    says = np.minimum(1, sizes * variance) * repeats
    total, squares = says @ (room * slack), says**2 @ (room * slack)
    if slack.sum() < 1 or total**2 < squares or not total:
        return too_few("dispersion")
    df = total**2 / squares
    ratio = 1 + float(says @ (gaps**2 * sizes / variance - slack - skew)) / total
    tails = (
        scipy.special.chdtrc(df, max(ratio, 0) * df),
        scipy.special.chdtr(df, max(ratio, 0) * df),
    )
    p_value = float(min(1, 2 * min(tails)))
    pearson = float(repeats @ (gaps**2 * sizes / variance) / (repeats @ slack))
    matters = min(ratio, pearson) >= OVER or max(ratio, pearson) <= UNDER
    status = status_of(p_value, matters, round(slack.sum()))
    name = "Poisson counts" if model.family != "binomial" else "independent trials"
    figures = f"{figure(pearson, 3)} times as much as {name} would ({p_phrase(p_value)})"
    if status == "problem":
        effect = f"the standard errors should be about {figure(pearson**0.5, 2)} times as large"
        if model.sandwich is not None:
            effect = "the robust standard errors are needed, and allow for it"
        message = f"The rows vary {figures}, so {effect}."
    elif matters and p_value < HINT:
        message = f"There is a hint that the rows vary {figures}."
    elif status == "unclear":
        message = f"No overdispersion shows, but {kept.sum()} rows could hide it."
    else:
        message = f"The rows vary about as much as {name} would ({figure(pearson, 2)} times)."
    finding = Finding("dispersion", status, message)
    size = "Pearson's χ² over its degrees of freedom", pearson
    finding = finding.measured(("adjusted Pearson χ²", ratio * df), p_value, size)
    if model.family == "binomial":
        return finding
    # The zeros are the cause only if there are more than the scatter itself would bring.
    mean = means.mean[kept] * sizes
    excess = float(repeats @ ((gaps * sizes) ** 2 - mean))
    theta = float(repeats @ mean**2) / excess if status == "problem" and excess > 0 else math.inf
    zeros = _zeros(rows, kept, theta)
    if zeros is not None and status == "problem" and pearson > 1:
        return replace(finding, message=f"{zeros.message} {message}")
    return zeros or finding


def _zero_chances(mean: Floats, theta: float) -> Floats:
    return np.exp(-mean if theta == math.inf else -theta * np.log1p(mean / theta))


def _zeros(rows: SingleRows, kept: Flags, theta: float) -> Finding | None:
    """A problem if zeros are commoner than under a negative binomial with this theta."""
    mean, repeats = (rows.means.mean * rows.sizes)[kept], rows.repeats[kept]
    chances, seen = _zero_chances(mean, theta), float(repeats @ (rows.outcomes.y[kept] == 0))
    expected, variance = float(repeats @ chances), float(repeats**2 @ (chances * (1 - chances)))
    z = (seen - expected - repeats.mean()) / math.sqrt(variance + repeats.mean() ** 2)
    p_value = float(2 * scipy.special.ndtr(-z))
    if p_value >= ALARM or seen < max(ZEROS[0] * expected, expected + ZEROS[1] * repeats.sum()):
        return None
    fitted = float(repeats @ _zero_chances(mean, rows.model.theta or math.inf))
    shares = (percent(count / repeats.sum(), 2) for count in (seen, max(fitted, 0)))
    message = (
        f"There are excess zeros: {next(shares)} of the counts, where the fit expects "
        f"{next(shares)} ({p_phrase(p_value)})."
    )
    size = "zeros over those expected", seen / max(expected, 1e-300)
    return Finding("dispersion", "problem", message).measured(("z for the zeros", z), p_value, size)


def _of_quantiles(rows: SingleRows, kept: Flags) -> Scatter:
    scatter = Scatter.of(rows, np.zeros(len(rows), dtype=bool), kept)
    return replace(scatter, residual=rows.judged[np.isin(rows.numbers, scatter.numbers)])


def _fan(rows: SingleRows, kept: Flags) -> Finding:
    scatter = _of_quantiles(rows, kept)
    if not (found := fans.find_fans(scatter)).found:
        if scatter.df < FEWEST_DF_TO_TEST or scatter.axes:
            return too_few("dispersion")
        return Finding("dispersion", "skipped", "There is no predictor for it to vary with.")
    fan = (found.problems() or found.found)[0]
    p_value, (wide, narrow, _) = fan.p_value(), ends_of(fan)
    status = status_of(p_value, fan.size >= fans.SIZE, scatter.df)
    if status == "problem":
        effect = "allow for it" if rows.model.sandwich else "assume otherwise"
        message = (
            f"The quantile residuals are {figure(fan.ratio, 2)} times as wide {wide} as {narrow} "
            f"({p_phrase(p_value)}). The standard errors {effect}."
        )
    elif status == "unclear":
        message = f"{len(scatter)} rows cannot show whether one dispersion suits them all."
    else:
        message = "One dispersion suits all the rows."
    finding = Finding("dispersion", status, message, along=[fan.axis.label] * (status == "problem"))
    size = "ratio of the wide quantile residuals' standard deviation to the narrow", fan.ratio
    return finding.measured((fan.test, fan.f), p_value, size)


def _shape(rows: SingleRows, kept: Flags) -> Finding:
    scatter = _of_quantiles(rows, kept)
    if (shape := shape_of(scatter)) is None:
        return too_few("distribution")
    status = status_of(shape.p_value, shape.matters, scatter.df)
    figures = f"skew {figure(shape.skew, 2)}, excess kurtosis {figure(shape.kurtosis, 2)}"
    if status == "problem":
        message = (
            f"The quantile residuals are far from normal ({figures}, {p_phrase(shape.p_value)}), "
            "so the rows do not follow this family, and intervals for new rows mislead."
        )
    elif status == "unclear":
        message = f"{len(scatter)} rows cannot show whether the family has the right shape."
    else:
        message = f"The quantile residuals are near enough to normal ({figures})."
    finding = Finding("distribution", status, message)
    return finding.measured((shape.test, shape.statistic), shape.p_value, ("skew", shape.skew))
