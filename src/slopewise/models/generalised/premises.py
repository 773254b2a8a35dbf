"""Whether the rows can carry such a model at all: separation, and too few events."""

import math
from functools import partial

import numpy as np

from slopewise.engine.summaries.base import Several, Sums
from slopewise.figures import figure, listed
from slopewise.fitting.finding import Finding, Status
from slopewise.formula.design import Design
from slopewise.formula.observations import Observations
from slopewise.formula.terms import Term, term_label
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


def _crossings(design: Design) -> list[Term]:
    """The terms that are factors alone, and so have cells."""
    return [term for term in design.formula.terms if all(map(design.is_factor, term))]


def _shape(design: Design, term: Term) -> list[int]:
    return [len(design.levels[factor.label]) for factor in term]


def _tally(
    likelihood: Likelihood, direction: Plane, rows: Observations
) -> Several[*tuple[Sums, ...]]:
    """The separated rows; then for each crossing, the rows by outcome and cell."""
    outcomes, design = Outcomes.of(rows), rows.design
    margins, y = direction.at(rows.columns), outcomes.y
    sides = likelihood.sides(outcomes)
    apart = [np.sum(side.multiples * margins, axis=0) >= SEPARATED for side in sides]
    seen = y == np.arange(likelihood.equations + 1)[:, None]
    if likelihood.equations == 1:
        seen = np.array([y != 1, y > 0])
    tables = []
    for term in _crossings(design):
        shape = _shape(design, term)
        cells = np.ravel_multi_index([rows.codes[factor.label] for factor in term], shape)
        tables.append(np.array([np.bincount(cells, own, math.prod(shape)) for own in seen]))
    counts = np.array([np.any(apart, axis=0).sum(), np.all(apart, axis=0).sum()])
    return Several(Sums(counts), *map(Sums, tables))


def _never(model: Generalised, outcome: int) -> str:
    design, name = model.design, model.design.formula.response.title
    if model.family == "multinomial":
        return f"{name} is never {model.classes[outcome]}"
    return f"{name} is always {(design.classes or (0, design.trials or 1))[1 - outcome]}"


def _cause(model: Generalised) -> str:
    assert model.direction is not None
    design, task = model.design, partial(_tally, model.likelihood, model.direction)
    counts, *tables = (part.total for part in model.frame.fold(task, "Naming the cause").parts)
    said, explained, named = [], set[str](), list[tuple[int, set[tuple[str, str]]]]()
    for term, table in zip(_crossings(design), tables, strict=True):
        names = [factor.columns[0] for factor in term]
        # Only a count's zero is a limit.
        for outcome in range(model.family not in ("binomial", "multinomial"), len(table)):
            empty = np.flatnonzero((table[outcome] == 0) & table.any(axis=0))
            places = np.unravel_index(empty, _shape(design, term))
            levels = [
                np.array(design.levels[f.label])[at].tolist()
                for f, at in zip(term, places, strict=True)
            ]
            cells = [
                cell
                for cell in zip(*levels, strict=True)
                if not any(
                    was == outcome and part <= {*zip(names, cell, strict=True)}
                    for was, part in named
                )
            ]
            if cells:
                named += [(outcome, {*zip(names, cell, strict=True)}) for cell in cells]
                explained |= {term_label(t) for t in design.formula.terms if {*t} <= {*term}}
                where = listed([f"({', '.join(c)})" if c[1:] else c[0] for c in cells], 4, "or")
                subject = " and ".join(names) + (" are" if names[1:] else " is")
                said.append(f"{_never(model, outcome)} where {subject} {where}")
    if (terms := [term for term in _terms_along(model) if term not in explained]) or not said:
        said.insert(0, _predicting(model, terms, *counts))
    return f"{listed(said, 3)}, so the likelihood has no maximum and some estimates are infinite."


def _predicting(model: Generalised, terms: list[str], some: int, whole: int) -> str:
    """So many rows have some other outcome ruled out, and so many have all."""
    name, ending = model.design.formula.response.title, "" if terms[1:] else "s"
    subject = f"{listed(terms, 4)} together" if terms[1:] else listed(terms) or "the fit"
    does = (
        f"predict{ending} {name} without fail"
        if whole == some
        else f"rule{ending} out a class of {name}"
    )
    return (
        f"{subject} {does} in {'every row' if some == model.n else f'{some:,} of {model.n:,} rows'}"
    )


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
