"""The report's opening: what the fit says, whether to believe it, and what to do next."""

import math

from slopewise.checks.finding import DEFECTS
from slopewise.checks.sensitivity import Survival
from slopewise.checks.sensitivity_words import survival_line
from slopewise.checks.verdict import Checks
from slopewise.checks.words import TITLES
from slopewise.document.blocks import Block, Bullets, Code, Heading, Paragraph, Verdict
from slopewise.document.request import Request
from slopewise.figures import counted, digits_to_tell_apart, figure, listed, p_phrase, percent
from slopewise.fitting.undefined import reasons
from slopewise.formula.back_transform import BackTransform
from slopewise.models.linear.meaning import meanings
from slopewise.models.linear.model import LinearModel, wald
from slopewise.numeric.distributions import f_p_value
from slopewise.remedies.advice import Remedies
from slopewise.report.course import course, roughly, written
from slopewise.report.picture.curves import curve_at, positions
from slopewise.report.picture.overview import Survey
from slopewise.report.summary import method_sentence

MOST_STATEMENTS = 3


def conclusion_section(
    survey: Survey,
    checks: Checks | None,
    remedies: Remedies | None,
    survival: Survival | None,
    request: Request,
) -> list[Block]:
    model, dropped = survey.model, survey.model.left_out.rows
    lost = f" {counted(dropped, 'more row')} {'was' if dropped == 1 else 'were'} left out."
    problems = [f"{TITLES[f.check]}. {f.message}" for f in (checks.problems if checks else ())]
    problems += filter(None, [survival_line(survival)])
    return [
        Paragraph(method_sentence(model) + lost * bool(dropped)),
        Heading("Conclusion"),
        *_findings(survey),
        _headline(model, checks),
        *([Bullets(problems)] if problems else []),
        *([] if remedies is None else _next_step(remedies, request)),
    ]


def _next_step(remedies: Remedies, request: Request) -> list[Block]:
    if not remedies.best:
        return [*map(Paragraph, remedies.advice)]
    best = remedies.best[0]
    mends, allows, leaves = (
        [DEFECTS[check] for check in checks]
        for checks in (best.mends, best.allows_for, best.leaves)
    )
    does = [f"mends {listed(mends)}" if mends else "fits better"] if best.changes_model else []
    does += [f"allows for {listed(allows)}"] if allows else []
    text = f"Try this instead. It {', and '.join(does) or 'keeps the model'}"
    text += f", but leaves {listed(leaves)}." if leaves else "."
    return [Paragraph(text), Code(request.command(best.formula, **best.options))]


def _headline(model: LinearModel, checks: Checks | None) -> Verdict:
    if model.solution.is_exact:
        title = "The fit passes through every row."
        return Verdict("unclear", title, reasons(model)[-1])
    if checks is None:
        title = "The fit was not checked."
        return Verdict("skipped", title, "Judge it from the plots, or run it with the checks.")

    def named(status: str) -> list[str]:
        return [TITLES[f.check].lower() for f in checks.findings if f.status == status]

    problems, unclear, clear = map(named, ("problem", "unclear", "ok"))
    if problems:
        count = "a problem" if len(problems) == 1 else f"{len(problems)} problems"
        text = f"The checks found {count}: {listed(problems)}."
        return Verdict("problem", _consequence(checks), text)
    if unclear:
        rows = counted(model.solution.rows, "row")
        text = f"The {rows} cannot settle {listed(unclear)}, so look at the plots as well."
        return Verdict("unclear", "The checks found no problem, but cannot rule one out.", text)
    text = f"They looked at {listed(clear)}. No check can show that a model is right."
    return Verdict("ok", "The checks found no problem.", text)


def _consequence(checks: Checks) -> str:
    """Of the gravest problem."""
    found = {finding.check for finding in checks.problems}
    unmet = {finding.check for finding in checks.problems if not finding.allowed_for}
    if "linearity" in found:
        return "Do not rely on these figures: the model has the wrong shape."
    if "influence" in found:
        rows = "One row sways" if len(checks["influence"].rows) == 1 else "A few rows sway"
        return f"{rows} these figures."
    if unmet & {"variance", "independence"}:
        return "Do not rely on the intervals and p-values."
    if found & {"variance", "normality"}:
        return "Do not rely on the intervals for new rows."
    if "collinearity" in found:
        return "Some predictors' effects cannot be told apart."
    return "The rows depend on one another, which the standard errors allow for."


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
        return f"a row typically lies about {figure(roughly(sigma))} from it"
    factor = math.exp(back.rate * sigma)
    by = percent(factor - 1, 2) if factor < 1.5 else f"a factor of {figure(factor, 2)}"
    return f"a row's {back.column} typically differs from it by about {by}"


def _findings(survey: Survey) -> list[Block]:
    """What the fit says of the predictors that matter most."""
    model, count = survey.model, len(survey.ranked)
    statements = [_statement(survey, name) for name in survey.ranked[:MOST_STATEMENTS]]
    if not count:
        statements = meanings(model, [0]) if model.solution.intercept else []
    if count <= 1:
        return [Paragraph(" ".join(filter(None, [*statements, _strength(survey)])))]
    lead = "Comparing rows that are otherwise alike"
    if count > MOST_STATEMENTS:
        lead += f", for the {MOST_STATEMENTS} of {count:,} predictors that matter most"
    return [Paragraph(f"{_strength(survey)} {lead}:".lstrip()), Bullets(statements)]


def _statement(survey: Survey, name: str) -> str:
    model, places = survey.model, survey.places[name]
    parts = model.design.coefficients[places[0]].parts
    plain = len(places) == len(parts) == 1 and parts[0].variable.kind != "poly"
    text = meanings(model, places)[0] if plain else _course(survey, name)
    # With one predictor, the F test has said this already.
    doubtful = len(survey.ranked) > 1 and _p_value(model, places) > 1 - model.level
    return text + " Chance could explain that." * doubtful


def _p_value(model: LinearModel, places: list[int]) -> float:
    """Of all these coefficients being zero."""
    root, sandwich = model.solution.root[places], model.sandwich
    covariance = model.mse * root @ root.T if sandwich is None else root @ sandwich.middle @ root.T
    f = wald(model.solution.estimates[places], covariance) / len(places)
    return float(f_p_value(f, len(places), model.df))


def _course(survey: Survey, name: str) -> str:
    x, partners = positions(survey, name), survey.partners(name)
    if len(partners) == 1 and partners[0] in survey.factors and name not in survey.factors:
        # Each level has a line of its own, which says nothing beyond that level's rows.
        rows, by = survey.sample.observations, partners[0]
        own = rows.values[name].high[rows.codes[survey.factors[by].label] == survey.typical[by]]
        x = positions(survey, name, own.min(), own.max()) if len(own) else x
    text = course(survey, name, x, curve_at(survey, {name: x}).fit)
    others = [other for other in survey.ranked if other != name]
    if len(others) > 2:
        text = f"{text[:-1]}, at typical values of the others."
    elif others:
        held = [f"{n} at {written(survey.scale(n), survey.typical[n])}" for n in others]
        text = f"{text[:-1]}, with {listed(held)}."
    return text + f" This can differ with {listed(partners, 3)}." * bool(partners)
