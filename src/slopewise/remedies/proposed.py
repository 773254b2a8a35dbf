"""Remedies where there is no closed form: refit with a change, check again, and build on it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from slopewise.checks.axes import polynomials
from slopewise.checks.verdict import Checks, check_fit
from slopewise.checks.words import gravest_first
from slopewise.errors import InputError
from slopewise.fitting.finding import Finding
from slopewise.fitting.parametric import Parametric, parametric_for
from slopewise.fitting.registry import fitted_by, kind_with
from slopewise.remedies.bench import reformulated
from slopewise.remedies.forms import forms_for, right_side

MOST_CELLS_TO_REFIT = 3_000_000  # beyond this, remedies are rechecked on a sample
MOST_CHANGES = 3
MOST_FORMS = 6


@dataclass(frozen=True, eq=False)
class Change:
    formula: str
    options: Mapping[str, Any]  # all that differ from the user's
    checks: Checks
    score_before: float  # of the user's model on the same rows, as `score_of` gives it


def score_of(model: Parametric) -> float:
    """Akaike's estimate of the mean log density of a held-out row."""
    return -model.statistics().aic / 2 / model.n


def best_change(model: Parametric, checks: Checks) -> Change | None:
    """The gravest problem is mended first. None if nothing helps."""
    frame, share = model.frame, 1.0
    if checks.sampled and model.n * model.design.layout.width > MOST_CELLS_TO_REFIT:
        frame, share = frame.holding(checks.survey.pairs.batch), checks.survey.pairs.share
    own = {name: getattr(model.kind, name) for name in model.kind.options()}

    def refitted(formula: str, options: Mapping[str, Any]) -> Parametric | None:
        try:
            kind = kind_with(model.kind.name, model.level, own | dict(options))[0]
            changed = reformulated(
                replace(frame, needs=kind.needs), formula, model.design.weights_label
            )
            return parametric_for("A remedy", fitted_by(kind, changed))
        except InputError:  # a change that this table does not allow is not offered
            return None

    def checked(fit: Parametric) -> Checks:
        """A sample cannot speak for the rare rows and levels of the whole."""
        after = check_fit(fit, share)
        if share == 1:
            return after
        known = {finding.check: finding for finding in checks.of_rows}
        kept = [known.get(f.check, f) if f.status == "problem" else f for f in after.of_rows]
        return replace(
            after, of_rows=[f for f in kept if f.status != "problem" or f in checks.of_rows]
        )

    text = model.design.formula.text
    before = model if share == 1 else refitted(text, {})
    start = best = Change(text, {}, checks, math.nan if before is None else score_of(before))
    tried = set()
    for _ in range(MOST_CHANGES):
        for problem in gravest_first(best.checks):
            if (problem.check, best.formula, *best.options) in tried or problem.allowed_for:
                continue
            tried.add((problem.check, best.formula, *best.options))
            fits = [(refitted(*each), *each) for each in _changes(best, problem)]
            ranked = sorted((each for each in fits if each[0]), key=lambda each: _cost(each[0]))
            found = (
                replace(best, formula=f, options=o, checks=checked(fit))
                for fit, f, o in ranked[:2]
                if fit
            )
            if better := next(
                (one for one in found if _helps(one.checks, best.checks, problem)), None
            ):
                best = better
                break
    return None if best is start else best


def _changes(change: Change, problem: Finding) -> Iterator[tuple[str, Mapping[str, Any]]]:
    model, design = change.checks.model, change.checks.model.design
    response = design.formula.response.label
    for options, other in model.proposals(problem):
        yield f"{other or response} ~ {right_side(design)}", {**change.options, **options}
    if problem.check == "linearity" and not model.assumes_normal:
        highest = 2 + max((degree for _, degree in polynomials(design).values()), default=1)
        left = design.formula.text.rpartition(f" ~ {right_side(design)}")[0]
        for form in forms_for(change.checks, change.checks.survey.ranges, highest)[1:][
            -MOST_FORMS:
        ]:
            yield f"{left} ~ {form.text}", change.options


def _cost(model: Parametric | None) -> float:
    """Schwarz's criterion or, with no likelihood, its like in the model's own scatter."""
    assert model is not None
    figures, rank = model.statistics(), model.solution.rank
    if math.isfinite(figures.bic):
        return figures.bic
    return model.n * math.log(figures.deviance + 1e-300) + rank * math.log(model.n)


def _helps(after: Checks, before: Checks, problem: Finding) -> bool:
    if "separation" in after.failed - before.failed and problem.check != "response":
        return False
    if problem.check not in after.failed:
        return True
    if problem.check == "dispersion":  # its size is measured otherwise in the new family
        return _cost(after.model) < _cost(before.model)
    return (after[problem.check].size or math.inf) < (problem.size or 0.0) / 2
