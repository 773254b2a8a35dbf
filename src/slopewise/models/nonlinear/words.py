"""A nonlinear fit in words: what its parameters mean, and which of them can be believed."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from slopewise.document.blocks import Equation, Verdict
from slopewise.document.charts.scale import Scale, written as on_scale
from slopewise.errors import spoken
from slopewise.figures import (
    defined,
    digits_to_tell_apart,
    figure,
    listed,
    p_phrase,
    percent,
    prose,
)
from slopewise.fitting.finding import Finding
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.undefined import about_scatter, robust_reasons
from slopewise.formula.design import Design
from slopewise.formula.expressions import with_columns
from slopewise.inference.words import with_interval
from slopewise.models.linear import words as linear
from slopewise.models.nonlinear.found import Found
from slopewise.models.nonlinear.kind import NonlinearKind
from slopewise.models.nonlinear.posing import X, curve_of, predictor, written
from slopewise.numeric.distributions import t_critical

UNDEFINED_START = 1e300  # stands for an infinite ratio, which a saved file cannot hold
_LOPSIDED = 0.1  # of Wald's margin, by which a profile's end must differ to be remarked on
_TITLES = {
    "ec50": "EC50",
    "km": "Km",
    "fwhm": "full width at half height",
    "half_life": "half-life",
    "doubling_time": "doubling time",
}
_FULL_WIDTH = math.sqrt(8 * math.log(2))


def aim(kind: NonlinearKind) -> str:
    curve = curve_of(kind)
    held = listed([f"{name} held at {figure(value, 10)}" for name, value in kind.held.items()])
    return prose(f"by the {curve.title} curve" if curve else "", held and f"with {held}")


def _named(model: Parametric, flags: Any) -> list[str]:
    return [c.name for c in compress(model.estimates.coefficients, flags)]


def equation_text(kind: NonlinearKind, design: Design, found: Found) -> str:
    node = written(kind, design, found.form)
    return str(with_columns(node, lambda c: predictor(design) if c.name == X else c))


def equation(kind: NonlinearKind, design: Design, found: Found) -> Equation | None:
    """The user's own is the title already."""
    pieces = re.split(r" (?=[-+] )", equation_text(kind, design, found).replace(" * ", " × "))
    return Equation([f"{design.formula.response.label} =", *pieces]) if kind.curve else None


def start_note(found: Found) -> str:
    if found.start_ratio is None:
        return ""
    if found.start_ratio >= UNDEFINED_START:
        return spoken(
            "The equation is undefined at the --start values, so this is the search's own fit."
        )
    times = figure(found.start_ratio, digits_to_tell_apart(1.0, found.start_ratio, 2))
    return spoken(
        f"The search found a better minimum than the one that --start leads to, whose sum of "
        f"squares is {times} times as large. This is the better one; --bounds can rule it out."
    )


def verdicts(model: Parametric, kind: NonlinearKind, found: Found) -> list[Verdict]:
    limits = {**(curve.limits if (curve := curve_of(kind)) else {}), **kind.limits}
    pairs = zip(model.estimates.coefficients, found.values, strict=True)
    said = [start_note(found)]
    if pressed := [c.name for c, value in pairs if value in limits.get(c.name, ())]:
        said.append(
            f"{listed(pressed)} stopped at a bound, and the data would go further. Standard errors "
            "and p-values take no account of that."
        )
    return [Verdict("unclear", "", text) for text in said if text]


def _unbounded(model: Parametric, kind: NonlinearKind, found: Found) -> dict[str, str]:
    """By name, the sides on which only the curve's own range stops a parameter."""
    curve, sides = curve_of(kind), {}
    for coefficient, ends in zip(
        model.estimates.coefficients, [] if found.ends is None else found.ends.T, strict=False
    ):
        name = coefficient.name
        own = (0.0, *curve.limits.get(name, ())) if curve and name not in kind.limits else ()
        if loose := [
            side
            for side, end in zip(("lower", "upper"), ends, strict=True)
            if np.isnan(end) or end in own
        ]:
            sides[name] = listed(loose, word="or")
    return sides


def pinned_down(model: Parametric, kind: NonlinearKind, found: Found) -> Finding:
    if found.ends is None:
        return Finding("parameters", "skipped", "There is no scatter to judge them by.")
    curve, (low, _, high), loose = curve_of(kind), found.extent, _unbounded(model, kind, found)
    values = dict(zip((c.name for c in model.estimates.coefficients), found.values, strict=True))
    middles = [n for n in values if curve and curve.parameters[n].role in ("dose", "place")]
    outside = [name for name in middles if not low <= values[name] <= high]
    if loose:
        sides = {side: [name for name in loose if loose[name] == side] for side in loose.values()}
        what = listed([f"no {side} bound on {listed(names)}" for side, names in sides.items()])
        roles = {(curve.parameters[n].role, "upper" in loose[n]) for n in loose} if curve else set()
        is_short = (
            roles & {("level", True), ("level", False), ("dose", True)} and kind.curve != "gaussian"
        )
        cause = "No plateau is reached: the" if is_short else "The"
        message = (
            f"{cause} rows set {what}, so do not quote {'them' if len(loose) > 1 else 'it'}. "
            "Predictions among the rows hold. Measure over a wider range, or fix a parameter that "
            "you know with --hold."
        )
        return Finding("parameters", "problem", spoken(message), along=[*loose])
    if outside:
        message = (
            f"{outside[0]} lies outside the range of the rows, which cover less than half of the "
            f"curve{'' if kind.curve == 'gaussian' else ' and reach no plateau'}. The parameters "
            "then rest on the curve's exact form."
        )
        return Finding("parameters", "problem", message, along=outside)
    if kind.curve == "asymptotic" and values.get("rate", 0) < 0:
        message = "No plateau is reached: rate is negative, so the curve bends ever further away."
        return Finding("parameters", "problem", message, along=["plateau"])
    return Finding("parameters", "ok", "The rows bound each parameter on both sides.")


def undefined(model: Parametric, found: Found) -> list[str]:
    if cause := about_scatter(model.solution, model.design.formula.response.label):
        return [cause]
    is_profiled = found.ends is not None and model.sandwich is None
    names = (
        _named(model, model.terms["low"].is_null() | model.terms["high"].is_null())
        if is_profiled
        else []
    )
    said = f"The data cannot pin down {listed(names)}, so an interval has no end there."
    return [*([said] if names else []), *robust_reasons(model.estimates)]


def quality(model: Parametric, found: Found, full: bool) -> list[str]:
    said, test = [], found.lack_of_fit
    if found.ends is not None and model.sandwich is None:
        margins = t_critical(model.level, model.solution.df_residual) * model.estimates.std_errors
        apart = ~(np.abs(np.abs(found.ends - found.values) - margins) <= _LOPSIDED * margins).all(
            axis=0
        )
        if names := _named(model, apart):
            source = (
                "approximate: from a sample's profile" if found.is_sampled else "from the profile"
            )
            said.append(f"Intervals are {source}, which is lopsided for {listed(names)}.")
    if found.twins:
        said.append(
            spoken(
                f"{listed(found.twins)} can trade values and fit as well; --start chooses "
                "which is which."
            )
        )
    if test.p_value is not None and not full:
        f, df = figure(test.statistic, 3), " and ".join(f"{each:,}" for each in test.df)
        said.append(
            f"Lack of fit, against replicates: F = {f} on {df} df, {p_phrase(test.p_value)}."
        )
    return [*linear.quality(model, full), *said]


def derived(model: Parametric, kind: NonlinearKind) -> dict[str, dict[str, float | None]]:
    """Each follows from one parameter, so it takes that one's interval."""
    rows = {
        name: np.array(ends, float)
        for name, *ends in model.terms["name", "estimate", "low", "high"].rows()
    }
    if kind.curve == "gaussian" and "sd" in rows:
        name, figures = "fwhm", _FULL_WIDTH * rows["sd"]
    elif kind.curve in ("exponential", "asymptotic") and "rate" in rows and rows["rate"][0]:
        is_rising = rows["rate"][0] > 0
        name = "doubling_time" if is_rising == (kind.curve == "exponential") else "half_life"
        rates = rows["rate"][[0, 2, 1]] if is_rising else -rows["rate"]
        figures = math.log(2) / np.where(rates > 0, rates, np.nan)
    else:
        return {}
    return {name: dict(zip(("estimate", "low", "high"), map(defined, figures), strict=True))}


def _stated(model: Parametric, what: str, figures: Iterable[float | None]) -> str:
    value, low, high = figures
    estimate, interval = with_interval(value, low, high)
    ends = (
        "" if low is None and high is None else f", {percent(model.level, 6)} interval {interval}"
    )
    return f"The {what} is {estimate}{ends}."


def _derived_sentence(model: Parametric, kind: NonlinearKind) -> str:
    is_date = model.design.has_dates
    stated = (
        _stated(model, _TITLES[name] + (" in days" if is_date else ""), figures.values())
        for name, figures in derived(model, kind).items()
    )
    return prose(*stated)


def headline(model: Parametric, kind: NonlinearKind) -> str:
    """The figure that such a curve is fitted for."""
    rows = model.terms["name", "estimate", "low", "high"].rows() if kind.curve else []
    stated = [_stated(model, _TITLES[name], figures) for name, *figures in rows if name in _TITLES]
    return prose(*stated, _derived_sentence(model, kind))


def meanings(
    model: Parametric, kind: NonlinearKind, found: Found, places: Sequence[int]
) -> list[str]:
    if (curve := curve_of(kind)) is None:
        return [""] * len(places)
    design, said = model.design, []
    x = design.numeric[0]
    is_date = x.kind == "column" and design.has_dates
    scale = Scale(x.title, "date" if is_date else "plain")
    names = {
        "x": x.title,
        "y": design.formula.response.title,
        "origin": on_scale(scale, found.form.origin, 10),
    }
    values = kind.held | {
        c.name: v for c, v in zip(model.estimates.coefficients, found.values, strict=True)
    }
    for name in (model.estimates.coefficients[place].name for place in places):
        role, meaning = curve.parameters[name]
        meaning = meaning.format(**names)
        if role == "level" and values.get("top", 0) < values.get("bottom", -math.inf):
            meaning = curve.parameters["top" if name == "bottom" else "bottom"].meaning.format(
                **names
            )
        elif name == "ec50":
            is_falling = values["hill"] * (values["top"] - values["bottom"]) < 0
            meaning += " (IC50, as the curve falls)" if is_falling else " (EC50)"
        elif role == "place" and is_date:
            meaning += f", which is {on_scale(scale, round(values[name]))}"
        more = _derived_sentence(model, kind) if role in ("rate", "width") else ""
        said.append(prose(f"{name} is {meaning}.", more))
    return said
