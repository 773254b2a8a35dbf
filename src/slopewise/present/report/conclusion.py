"""The report's opening: what the fit says, whether to believe it, and what to do next."""

import math
from typing import Any

from slopewise.analysis.checks import Checks
from slopewise.analysis.picture.curves import curve_at, positions
from slopewise.analysis.picture.survey import Survey
from slopewise.figures import counted, digits_to_tell_apart, figure, listed, p_phrase, percent
from slopewise.formula.back_transform import BackTransform
from slopewise.models.linear import LinearModel
from slopewise.present.course import course, written
from slopewise.present.document import Block, Bullets, Heading, Paragraph, Verdict
from slopewise.present.findings import TITLES, finding_block
from slopewise.present.meaning import meanings
from slopewise.present.request import Request
from slopewise.present.summary import cautions, method_sentence

MOST_STATEMENTS = 3


def conclusion_section(
    survey: Survey, checks: Checks | None, remedies: Any, request: Request
) -> list[Block]:
    model, statements = survey.model, _statements(survey)
    dropped = model.left_out.rows
    lost = f" {counted(dropped, 'more row')} {'was' if dropped == 1 else 'were'} left out."
    return [
        Paragraph(method_sentence(model) + lost * bool(dropped)),
        Heading("Conclusion"),
        _headline(model, checks),
        Paragraph(" ".join([_strength(survey), *statements[: len(statements) == 1]])),
        *([Bullets(statements)] if statements[1:] else []),
        *map(finding_block, checks.problems if checks else ()),
    ]


def _headline(model: LinearModel, checks: Checks | None) -> Verdict:
    if model.solution.is_exact:
        title = "The fit passes through every row."
        return Verdict("unclear", title, cautions(model)[-1])
    if checks is None:
        title = "The fit was not checked."
        return Verdict("skipped", title, "Judge it from the plots, or run it with the checks.")

    def named(status: str) -> list[str]:
        return [TITLES[f.check].lower() for f in checks.findings if f.status == status]

    problems, unclear, clear = map(named, ("problem", "unclear", "ok"))
    if problems:
        count = "a problem" if len(problems) == 1 else f"{len(problems)} problems"
        text = f"The checks found {count}: {listed(problems)}."
        return Verdict("problem", "Do not take this fit at face value.", text)
    if unclear:
        rows = counted(model.solution.rows, "row")
        text = f"The {rows} cannot settle {listed(unclear)}, so look at the plots as well."
        return Verdict("unclear", "The checks found no problem, but cannot rule one out.", text)
    text = f"They looked at {listed(clear)}. No check can show that a model is right."
    return Verdict("ok", "The checks found no problem.", text)


def _strength(survey: Survey) -> str:
    model = survey.model
    response = model.design.formula.response
    name = response.columns[0] if response.kind == "column" else response.label
    if model.solution.is_exact:
        return "" if model.df_model else f"{name} does not vary."
    miss = _typical_miss(model, survey.predictor.back, name)
    if not model.df_model:
        return f"The model has no predictor{miss and ', and '}{miss}."
    share = percent(model.r_squared, digits_to_tell_apart(model.r_squared, 1.0, 2))
    about = "" if model.solution.intercept else " about zero"
    text = (
        f"The fit accounts for {share} of the variation in {name}{about}{miss and ', and '}{miss}."
    )
    if model.f_p_value > 1 - model.level:
        text += (
            f" Chance alone could account for as much ({p_phrase(model.f_p_value)}), so these rows "
            "show no clear relation of this form."
        )
    return text


def _typical_miss(model: LinearModel, back: BackTransform | None, name: str) -> str:
    sigma = model.solution.sigma
    if model.design.weights is not None:  # each row then has its own
        return ""
    if back is None or not back.rate or len(back.steps) > 1 or back.rate * sigma > 100:
        return f"a row typically lies about {figure(sigma, 3)} from it"
    factor = math.exp(back.rate * sigma)
    by = percent(factor - 1, 2) if factor < 1.5 else f"a factor of {figure(factor, 2)}"
    return f"a row's {back.column} typically differs from it by about {by}"


def _statements(survey: Survey) -> list[str]:
    """One for each of the predictors that matter most."""
    model, names = survey.model, survey.ranked[:MOST_STATEMENTS]
    if not names:
        return meanings(model, [0]) if model.solution.intercept else []
    found = [_statement(survey, name) for name in names]
    if len(survey.ranked) > 1:
        found = [f"{name}: {text}" for name, text in zip(names, found, strict=True)]
    return found


def _statement(survey: Survey, name: str) -> str:
    model, places = survey.model, survey.places[name]
    parts = model.design.coefficients[places[0]].parts
    if len(places) == len(parts) == 1 and parts[0].variable.kind != "poly":
        estimate = model.terms.row(places[0], named=True)
        doubt = (estimate["p_value"] or 0.0) > 1 - model.level and len(survey.ranked) > 1
        return meanings(model, places)[0] + " Chance could explain that." * doubt
    x = positions(survey, name)
    text = course(survey, name, x, curve_at(survey, {name: x}).fit)
    others = [other for other in survey.leading(len(survey.ranked)) if other != name]
    if not others:
        return text
    return f"{text[:-1]}, with {held_at(survey, others)}."


def held_at(survey: Survey, names: list[str]) -> str:
    if len(names) > 2:
        return "the other predictors at typical values"
    return listed([f"{n} at {written(survey.scale(n), survey.typical[n])}" for n in names])
