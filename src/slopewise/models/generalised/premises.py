"""Whether the rows can carry such a model at all: separation, and too few events."""

from functools import partial

import numpy as np

from slopewise.engine.summaries.base import Several, Sums
from slopewise.figures import counted, figure, listed
from slopewise.fitting.finding import Finding, Status
from slopewise.formula.observations import Observations
from slopewise.models.generalised.likelihood import SEPARATED, Likelihood
from slopewise.models.generalised.model import Generalised, once
from slopewise.models.generalised.outcomes import Outcomes
from slopewise.models.generalised.reweighting import Plane

# Events for each slope, below which bias is common, and seldom (Vittinghoff and McCulloch, 2007).
TOO_FEW_EVENTS, ENOUGH_EVENTS = 5, 10


def takes_firth(model: Generalised) -> bool:
    return (
        not model.kind.firth
        and (model.family, model.link) != ("binomial", "log")
        and (model.family != "negative-binomial")
    )


def premises(model: Generalised) -> list[Finding]:
    if model.family == "gamma":
        return []
    return [_separation(model), *([_events(model)] if model.is_counted else [])]


def _terms_along(model: Generalised) -> list[str]:
    """Those that the separating direction uses."""
    assert model.direction is not None
    sizes = np.abs(model.direction.slopes * model.design_solution.spreads[:-1]).max(axis=0)[1:]
    slopes = [coefficient for coefficient in model.design.coefficients if coefficient.parts]
    used = np.flatnonzero(sizes > 1e-7 * sizes.max(initial=0))
    return list(dict.fromkeys(slopes[place].term for place in used))


def _separation(model: Generalised) -> Finding:
    if model.kind.firth:
        return Finding(
            "separation", "skipped", "Firth's estimates are finite even under separation."
        )
    if model.direction is None:
        return Finding("separation", "ok", "Every estimate is finite.")
    finite = "The other estimates stand." if model.estimates.slopes else ""
    message = f"{separation_sentence(model)} {finite}".strip()
    return Finding("separation", "problem", message, along=_terms_along(model))


def separation_sentence(model: Generalised) -> str:
    return (
        "" if model.direction is None else once(model.recorded.separation, partial(_cause, model))
    )


def _tally(
    likelihood: Likelihood, direction: Plane, rows: Observations
) -> Several[*tuple[Sums, ...]]:
    """The separated rows; then for each factor, by level and class, whether any row is so."""
    outcomes, design = Outcomes.of(rows), rows.design
    margins, y = direction.at(rows.columns), outcomes.y
    apart = [
        np.sum(side.multiples * margins, axis=0) >= SEPARATED for side in likelihood.sides(outcomes)
    ]
    seen = y == np.arange(likelihood.equations + 1)[:, None]
    if likelihood.equations == 1:
        seen = np.array([y != 1, y > 0])
    tables = [
        np.array([np.bincount(codes, own, len(design.levels[label])) for own in seen]).T
        for label, codes in rows.codes.items()
    ]
    counts = np.array([np.any(apart, axis=0).sum(), np.all(apart, axis=0).sum()])
    return Several(Sums(counts), *map(Sums, tables))


def _cause(model: Generalised) -> str:
    assert model.direction is not None
    design, name = model.design, model.design.formula.response.title
    task = partial(_tally, model.likelihood, model.direction)
    (some, whole), *tables = (
        part.total for part in model.frame.fold(task, "Naming the cause").parts
    )
    terms, said = _terms_along(model), []
    for factor, table in zip(design.factors, tables, strict=True):
        if (factor,) not in design.formula.terms:
            continue
        for at, empty in enumerate((table == 0).T):
            levels = [design.levels[factor.label][code] for code in np.flatnonzero(empty)]
            if not levels or (not at and model.family not in ("binomial", "multinomial")):
                continue
            where = f"where {factor.columns[0]} is {listed(levels, 4, 'or')}"
            if model.family == "multinomial":
                said.append(f"{name} is never {model.classes[at]} {where}")
            elif design.classes or at:
                said.append(f"{name} is always {(design.classes or '01')[1 - at]} {where}")
            else:
                said.append(f"{name} is always {design.trials or 1} {where}")
            terms = [term for term in terms if term != factor.label]
    if terms or not said:
        rows = "every row" if some == model.n else f"{some:,} of {counted(model.n, 'row')}"
        subject = f"{listed(terms, 4)} {'together ' if terms[1:] else ''}" if terms else "the fit "
        one = "" if terms[1:] else "s"
        does = (
            f"predict{one} {name} without fail"
            if whole == some
            else f"rule{one} out a class of {name}"
        )
        said.insert(0, f"{subject}{does} in {rows}")
    return f"{listed(said, 3)}, so the likelihood has no maximum and some estimates are infinite."


def _events(model: Generalised) -> Finding:
    totals, slopes = model.response.totals, model.design_solution.df_model
    if not slopes:
        return Finding("events", "skipped", "There is no slope to estimate.")
    rarest = int(totals.argmin()) if model.classes else 1
    events = totals[rarest]
    count = f"{events:,.0f}" if events >= 100 else figure(events, 3)
    noun = "event" if rarest else "failure"
    said = f"There is 1 {noun}" if events == 1 else f"There are {count} {noun}s"
    if model.classes and (model.family == "multinomial" or model.response.binary):
        name = model.design.formula.response.title
        said = f"{name} is {model.classes[rarest]} in {count} row{'' if events == 1 else 's'}"
    each = float(events / slopes)
    status: Status = (
        "ok" if each >= ENOUGH_EVENTS else "problem" if each < TOO_FEW_EVENTS else "unclear"
    )
    if slopes > 1:
        said += f", or {figure(each, 2)} for each of {slopes:,} slopes"
    if status == "ok":
        message = f"{said}, which is enough."
    elif model.is_separated:
        status, message = "skipped", f"{said}. Mend the separation first."
    elif model.kind.firth:
        status, message = "ok", f"{said}. Firth's method takes out most of the bias of so few."
    else:
        verb = "tend to" if status == "problem" else "may"
        message = (
            f"{said}, so the estimates {verb} be too far from zero, and the intervals are rough."
        )
    return Finding("events", status, message, size_name="events for each slope", size=each)
