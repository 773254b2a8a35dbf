"""A generalised fit in words."""

import math

import numpy as np

from slopewise.figures import figure, listed, p_phrase, percent, prose
from slopewise.fitting.undefined import alias_reasons, robust_reasons
from slopewise.fitting.words import family_aim
from slopewise.formula.expressions import Call, Column, bare
from slopewise.inference.words import phrase_of_test
from slopewise.models.generalised.model import Generalised

AT_LIMIT = "such rows are separated, so a figure is a limit and has no interval"
BETWEEN = "separation leaves this row's prediction undetermined"
_SCALES = {"logit": "log odds", "sqrt": "square root", "identity": "mean"}


def event(model: Generalised) -> str:
    """What a binomial fit gives the chance of."""
    name, classes = model.design.formula.response.title, model.design.classes
    return f"{name} = {classes[1]}" if classes else name


def per(model: Generalised) -> str:
    design = model.design
    if not design.offsets:
        return ""
    match [bare(offset.expression) for offset in design.offsets]:
        case [Call("log", inner)] if model.link == "log":
            return f" per unit of {inner.name if isinstance(inner, Column) else inner}"
    return " at an offset of 0"


def subject(model: Generalised) -> str:
    """What is fitted, in the response's own units and with no offset."""
    own = f"chance of {event(model)}" if model.classes else event(model)
    return own + per(model)


def aim(model: Generalised) -> str:
    if model.family == "multinomial":
        return (
            f"for the odds of each {model.design.formula.response.title} against {model.classes[0]}"
        )
    return family_aim(model.design)


def scale_name(model: Generalised, outcome: str | None = None) -> str:
    name = model.design.formula.response.title
    if model.family == "multinomial":
        return f"log odds of {outcome or 'each class'} against {model.classes[0]}"
    own = f"{_SCALES.get(model.link, model.link)} of {event(model)}"
    return (name if model.link == "identity" else own) + (
        per(model) if model.design.exposure else ""
    )


def left_side(model: Generalised) -> str:
    inner = f"P({event(model)})" if model.classes else f"mean {event(model)}"
    return {"identity": inner, "inverse": f"1 / {inner}"}.get(model.link, f"{model.link}({inner})")


def quality(model: Generalised, full: bool) -> list[str]:
    figures, (test, by_ratio) = model.statistics(), model.overall
    said = f"Deviance {figure(model.deviance, 5)} on {model.df_residual:,} df"
    if model.theta is not None:
        said += f", theta {figure(model.theta)}"
    elif not model.is_counted:
        said += f", dispersion {figure(model.dispersion)}"
    criteria = {"AIC": figures.aic, "BIC": figures.bic} if full else {"AIC": figures.aic}
    said += "".join(
        f", {name} {figure(v, 6 if full else 5)}"
        for name, v in criteria.items()
        if not math.isnan(v)
    )
    found = [f"{said}."]
    if (full or test.df > 1) and not math.isnan(test.f):
        phrase = phrase_of_test(model, test, by_ratio)
        found.append(f"Against no predictors, {phrase}.")
    if full and model.theta is not None:
        found.append("A count's variance is its mean plus the mean squared over theta.")
    return found


def strength(model: Generalised) -> str:
    if not model.design_solution.df_model:
        return "The model has no predictor."
    text, p_value = "", model.overall[0].p_value
    if model.auc is not None:
        text = (
            f"Of two held-out rows, one with {event(model)} and one without, the fit gives the "
            f"first the higher chance {percent(model.auc, 2)} of the time (AUC)."
        )
    elif model.null and model.null[1] and model.family != "negative-binomial":
        share = percent(1 - model.deviance / model.null[1], 2)
        text = f"The fit accounts for {share} of the deviance of {event(model)}."
    if p_value > 1 - model.level:
        doubt = f"Chance alone could account for the fit ({p_phrase(p_value)}), so these rows show"
        return prose(text, f"{doubt} no clear relation of this form.")
    return text


def undefined(model: Generalised, separation: str) -> list[str]:
    """The gravest comes last."""
    found = alias_reasons(model.design_solution, model.design.coefficients)
    if model.family == "negative-binomial" and model.theta is None:
        found.append("Theta is infinite: the counts scatter no more than Poisson's, which this is.")
    if not model.is_counted and model.family != "gamma":
        what = "a share with no trials" if model.family == "binomial" else "not whole counts"
        found.append(f"AIC is undefined: the response is {what}, so only its mean is modelled.")
    if model.link == "log" and model.classes and not model.is_separated and not model.held_out:
        found.append("Held-out figures are undefined: some row's chance passes 1 without it.")
    if not model.estimates.scale > 0:
        found.append(
            "The fit passes through every row, which leaves no scatter to measure, so tests, "
            "intervals and AIC are undefined. Add rows or drop terms."
        )
    else:
        found += robust_reasons(model.estimates)
    if separation:
        names = [
            model.coefficients[place].label for place in np.flatnonzero(model.infinite).tolist()
        ]
        verb = "have" if names[1:] else "has"
        lost = ", and no held-out figures can be had" if model.classes else ""
        found.append(f"{listed(names)} {verb} no finite estimate, because of separation{lost}.")
    return found


def prediction_guide(model: Generalised, level: float) -> list[str]:
    share, name = percent(level, 6), model.design.formula.response.title
    if model.family == "multinomial":
        return [
            f"prediction is the likeliest {name}. Each p_ column is that class's chance, and low_ "
            f"to high_ its {share} interval."
        ]
    what = f"the chance of {event(model)}" if model.classes else f"the expected {name}"
    what += f" for the row's {model.design.exposure}" if model.design.exposure else ""
    guide = [f"prediction is {what}, and mean_low to mean_high its {share} interval."]
    if model.classes and model.response.binary:
        guide.append("class is the likelier outcome.")
    elif model.family == "gamma" or (model.family != "binomial" and model.response.whole):
        guide.append("low to high is the interval for a new observation.")
    return guide
