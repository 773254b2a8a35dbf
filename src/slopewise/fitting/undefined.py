"""Why some of a linear model's figures are undefined."""

import numpy as np

from slopewise.figures import listed
from slopewise.models.linear.model import LinearModel

_NEGLIGIBLE_SHARE = 1e-6


def alias_partners(model: LinearModel) -> dict[str, list[str]]:
    """For each aliased coefficient, the earlier ones whose columns add up to its own."""
    solution, first = model.solution, int(not model.solution.intercept)
    names = [""] * first + [coefficient.name for coefficient in model.design.coefficients]
    partners = {}
    for place in np.flatnonzero(solution.aliased) + first:
        shares = np.abs(solution.combinations.high[place, :place]) * solution.norms[:place]
        varies = solution.norms[place] > solution.floors[place]
        taking = np.flatnonzero(varies & (shares > _NEGLIGIBLE_SHARE * solution.norms[place]))
        partners[names[place]] = [names[other] for other in taking if other]
    return partners


def reasons(model: LinearModel) -> list[str]:
    """A sentence for each cause."""
    solution, found = model.solution, []
    partners = alias_partners(model)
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
    return found + _about_scatter(model)


def _about_scatter(model: LinearModel) -> list[str]:
    solution, response = model.solution, model.design.formula.response.label
    if not solution.df_residual:
        return [
            "There are no residual degrees of freedom: with as many coefficients as rows the fit "
            "passes through every point, so standard errors, tests and intervals are undefined. "
            "Add rows or drop terms."
        ]
    if model.is_constant:
        return [
            f"{response} is constant, so there is nothing to explain: R², t, p, F, AIC and BIC "
            "are undefined."
        ]
    if solution.is_exact:
        return [
            "The fit is exact: every residual is zero, so t, p, F, AIC and BIC are undefined. "
            f"Check whether {response} was computed from the predictors."
        ]
    if model.sandwich is not None and model.sandwich.reason:
        return [model.sandwich.reason]
    found = []
    blind = np.flatnonzero(np.isnan(model.std_errors) & ~solution.aliased)
    if names := [model.design.coefficients[place].name for place in blind]:
        found.append(
            f"The robust errors of {listed(names)} are undefined: the residuals carry no "
            "information on them, as when a term is fitted to single clusters."
        )
    if not model.df_model:
        found.append("F is undefined: no term but the intercept is estimated.")
    elif np.isnan(model.f):
        found.append("F is undefined: the robust covariance has too low a rank to test every term.")
    return found
