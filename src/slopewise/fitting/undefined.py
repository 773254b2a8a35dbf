"""Why some of the figures of a model with coefficients are undefined."""

from collections.abc import Sequence

import numpy as np

from slopewise.figures import listed
from slopewise.fitting.estimates import Estimates
from slopewise.fitting.solution import Solution
from slopewise.formula.layout import Coefficient


def _alias_partners(
    solution: Solution, coefficients: Sequence[Coefficient]
) -> dict[str, list[str]]:
    """For each aliased coefficient, the earlier ones whose columns add up to its own."""
    labels = [coefficient.label for coefficient in coefficients if coefficient.parts]
    taking = ([labels[at] for at in np.flatnonzero(row[1:])] for row in solution.relations)
    return {own: others for *others, own in taking}


def reasons(estimates: Estimates, response: str) -> list[str]:
    """A sentence for each cause."""
    aliases = alias_reasons(estimates.solution, estimates.coefficients)
    return aliases + _about_tests(estimates, response)


def alias_reasons(solution: Solution, coefficients: Sequence[Coefficient]) -> list[str]:
    partners, found = _alias_partners(solution, coefficients), []
    if constant := [name for name, others in partners.items() if not others]:
        one = len(constant) == 1
        found.append(
            f"{listed(constant)} {'is' if one else 'are'} aliased and undefined: "
            f"{'its column is' if one else 'each column is'} the same in every row used, to "
            "the digits that are stored, as happens when a predictor never varies or no row has "
            "that combination of levels."
        )
    combined = [(name, others) for name, others in partners.items() if others]
    if combined and not solution.df_residual:
        found.append(
            f"{listed([name for name, _ in combined])}: aliased and undefined, since "
            f"{solution.rows:,} rows cannot determine {len(solution.aliased):,} coefficients."
        )
    else:
        found += [
            f"{name} is aliased and undefined: it is a combination of {listed(others)}, so the "
            "data cannot tell them apart."
            for name, others in combined[:10]
        ]
        if combined[10:]:
            found.append(f"So too are {listed([name for name, _ in combined[10:]])}.")
    return found


def about_scatter(solution: Solution, response: str) -> str:
    """Why there is none to measure errors by, if so."""
    if not solution.df_residual:
        return (
            "There are no residual degrees of freedom: with as many coefficients as rows the fit "
            "passes through every point, so standard errors, tests and intervals are undefined. "
            "Add rows or drop terms."
        )
    if not solution.explained + solution.sse:
        return (
            f"{response} is constant, so there is nothing to explain: R², t, p, F, AIC and BIC "
            "are undefined."
        )
    if solution.is_exact:
        return (
            "The fit is exact: every residual is zero, so t, p, F, AIC and BIC are undefined. "
            f"Check whether {response} was computed from the predictors."
        )
    return ""


def _about_tests(estimates: Estimates, response: str) -> list[str]:
    solution = estimates.solution
    if cause := about_scatter(solution, response):
        return [cause]
    found = robust_reasons(estimates)
    if estimates.sandwich is not None and estimates.sandwich.reason:
        return found
    if not solution.df_model:
        found.append("F is undefined: no term but the intercept is estimated.")
    elif np.isnan(estimates.overall.f):
        found.insert(0, "F is undefined: the robust errors cannot test so many terms at once.")
    return found


def robust_reasons(estimates: Estimates) -> list[str]:
    if estimates.sandwich is not None and estimates.sandwich.reason:
        return [estimates.sandwich.reason]
    blind = np.flatnonzero(np.isnan(estimates.std_errors) & ~np.isnan(estimates.values))
    if names := [estimates.coefficients[place].label for place in blind.tolist()]:
        return [f"The robust errors of {listed(names)} are undefined: {why_no_error(estimates)}."]
    return []


def why_no_error(estimates: Estimates) -> str:
    """For an estimate that has none, although others may."""
    sandwich = estimates.sandwich
    if sandwich is None or sandwich.reason or not estimates.scale > 0:
        return "the fit's standard errors are undefined"
    return sandwich.why_blind or (
        "the residuals carry no information on that, as when a term is fitted to single clusters"
    )
