"""Is the scatter wider in some rows than in others?"""

from collections.abc import Callable

import numpy as np

from slopewise.checks.fans import SIZE, Fan, Fans
from slopewise.checks.scatter import Scatter
from slopewise.errors import quoted
from slopewise.figures import figure, listed, p_phrase, percent
from slopewise.fitting.finding import ALARM, FEWEST_DF_TO_TEST, HINT, Finding, status_of, too_few
from slopewise.numeric.distributions import t_critical
from slopewise.numeric.double_double import Flags


def ends_of(fan: Fan) -> tuple[str, str, Flags]:
    """Where the scatter is widest and narrowest, in words, and the widest rows."""
    axis, spread = fan.axis, fan.spread
    if axis.kind == "factor":
        wide, narrow = (axis.values[pick(spread)] for pick in (np.argmax, np.argmin))
        names = [quoted(axis.levels[int(code)], 30) for code in (wide, narrow)]
        return f"where {axis.label} is {names[0]}", f"where it is {names[1]}", axis.values == wide
    low, middle, high = fan.spread_at(np.quantile(axis.values, [0.1, 0.5, 0.9]))
    name, widest = axis.label.removeprefix("the "), spread >= np.quantile(spread, 0.8)
    if middle > 1.2 * max(low, high):
        return f"at middling {name}", "at the ends", widest
    if middle * 1.2 < min(low, high):
        return f"at extreme {name}", "in the middle", widest
    if low == high:
        low, high = fan.spread_at(axis.distinct[[0, -1]])
    wider, narrower = ("high", "low") if high > low else ("low", "high")
    return f"at {wider} {name}", f"at {narrower}", widest


def variance(
    scatter: Scatter, fans: Fans, rho: float, level: float, effect: Callable[[], str]
) -> Finding:
    """`effect` says what becomes of the standard errors."""
    if not fans.found:
        if fans.evened.df < FEWEST_DF_TO_TEST or any(len(a.distinct) > 1 for a in scatter.axes):
            return too_few("variance")
        return Finding("variance", "skipped", "There is no predictor for the scatter to vary with.")
    problems = sorted(fans.problems(rho), key=lambda fan: -round(fan.size, 6))
    fan = (problems or fans.found)[0]
    p_value = fan.p_value(rho)
    status = status_of(p_value, fan.size >= SIZE, scatter.df)
    along = [problem.axis.label for problem in problems]
    wide, narrow, widest = ends_of(fan)
    times = f"{figure(fan.ratio, 2)} times" if fan.ratio < 100 else "over 100 times"
    contrast = f"{times} as wide {wide} as {narrow}"
    if status == "problem":
        more = [ends_of(f)[0] if f.axis.kind == "factor" else "" for f in problems[1:]]
        others = f", and also varies with {listed(along[1:])}" if more else ""
        others += f" (most {listed([*filter(None, more)])})" if any(more) else ""
        inside = np.abs(scatter.standardised[widest]) < t_critical(level, scatter.df)
        band = "Prediction intervals are too wide in some rows and too narrow in others"
        if round(covered := float(inside.mean()), 2) < level and len(inside) >= 10:
            band = (
                f"Where it is widest, a {percent(level, 6)} prediction interval holds "
                f"{percent(covered, 2)} of rows"
            )
        message = f"The scatter is {contrast} ({p_phrase(p_value)}){others}. {band}{effect()}."
    elif fan.size >= SIZE and p_value < HINT:
        along = [fan.axis.label]
        message = f"There is a hint that the scatter is wider {wide} ({p_phrase(p_value)})."
    elif status == "unclear":
        message = f"No change in the scatter shows, but {len(scatter)} rows could hide one."
    elif p_value < ALARM:
        message = f"The scatter varies with {fan.axis.label}, but too little to matter."
    else:
        message = "No sign that the scatter changes."
    size = "ratio of the wide residual standard deviation to the narrow", fan.ratio
    return Finding("variance", status, message, [], along).measured(
        (fan.test, fan.f), p_value, size
    )
