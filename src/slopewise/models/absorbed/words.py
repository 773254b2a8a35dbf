"""A fit with absorbed effects in words."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from slopewise.figures import counted, figure, listed, p_phrase, percent
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.undefined import about_scatter, robust_reasons
from slopewise.inference.words import phrase_of_test
from slopewise.models.absorbed.census import Census


def aim(absorbed: pl.DataFrame) -> str:
    return "absorbing " + listed(
        [f"{name} ({count:,} groups)" for name, count, _ in absorbed.rows()]
    )


def _never_varies(groups: Sequence[str]) -> str:
    sums = ", or is a sum of such parts" if groups[1:] else ""
    return f"never varies within a group of {listed(groups, word='or')}{sums}"


def nothing_left(labels: Sequence[str], groups: Sequence[str]) -> str:
    subject = f"each of {listed(labels)}" if labels[1:] else labels[0]
    return (
        f"Nothing is left to estimate: {subject} {_never_varies(groups)}, so the absorbed effects "
        "include it. Add a predictor that varies within groups, or drop the bar and use --cluster."
    )


def undefined(model: Parametric, groups: Sequence[str]) -> list[str]:
    solution, labels, said = model.solution, [c.label for c in model.design.coefficients], []
    for relation in solution.relations[:10]:
        *others, own = (labels[at] for at in np.flatnonzero(relation[1:]))
        cause = (
            f"within groups it is a combination of {listed(others)}"
            if others
            else f"it {_never_varies(groups)}"
        )
        said.append(f"{own} is aliased and undefined: {cause}, so the absorbed effects include it.")
    if (more := int(solution.aliased.sum()) - len(said)) > 0:
        said.append(f"So too are {more:,} more.")
    if model.assumes_normal and (
        cause := about_scatter(solution, model.design.formula.response.label)
    ):
        return [*said, cause]
    return said + robust_reasons(model.estimates)


def quality(model: Parametric, within: float | None, full: bool) -> list[str]:
    figures, df = model.statistics(), f"on {model.solution.df_residual:,} df"
    said = [f"Deviance {figure(figures.deviance, 5)} {df}, AIC {figure(figures.aic, 5)}."]
    if model.assumes_normal:
        shares = f"R² {figure(figures.r_squared)}, within R² {figure(within)}"
        said = [f"{shares}; residual standard error {figure(figures.sigma)} {df}."]
    if full and model.assumes_normal:
        sums = {"SSE": figures.sse, "AIC": figures.aic, "BIC": figures.bic}
        said.append(", ".join(f"{name} {figure(value, 6)}" for name, value in sums.items()) + ".")
    if full and model.solution.rank > 1 and not math.isnan((test := model.estimates.overall).f):
        said.append(f"All the coefficients together: {phrase_of_test(model, test)}.")
    return said


def costs(absorbed: pl.DataFrame, census: Census) -> list[str]:
    said = []
    if lone := [
        f"{counted(count, 'group')} of {name}" for name, _, count in absorbed.rows() if count
    ]:
        verb = "has" if absorbed["singletons"].sum() == 1 else "have"
        said.append(
            f"{listed(lone)} {verb} one row (singletons). Such a row says nothing about the "
            "coefficients."
        )
    if census.sets > 1:
        said.append(
            f"The groups fall into {census.sets:,} sets that no row links, which the df allow for."
        )
    if not census.is_exact:
        said.append(
            "The df count the effects that pairs of factors repeat, so they may be a few too low."
        )
    return said


def strength(model: Parametric, within: float | None) -> str:
    if within is None:
        return ""
    return (
        f"Of the variation in {model.scale_name} that the absorbed effects leave, the predictors "
        f"account for {percent(within, 2)}."
    )


def overdispersed(ratio: float, p_value: float) -> str:
    return (
        f"The counts vary {figure(ratio, 2)} times as much as the Poisson allows "
        f"({p_phrase(p_value)}). The estimates stand, but classical errors are too small."
    )
