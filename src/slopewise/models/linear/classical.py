"""The textbook tests, on the model's own residuals, for those who must quote them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from slopewise.checks.collinearity import Inflation, term_inflations
from slopewise.checks.shapiro_wilk import MOST_ROWS, shapiro_wilk
from slopewise.checks.survey import Survey
from slopewise.engine.summaries.sample import draws
from slopewise.figures import defined
from slopewise.fitting.residuals import Residuals
from slopewise.fitting.solution import solve
from slopewise.formula.rounding import Rounding
from slopewise.models.linear.durbin_watson import lower_tail
from slopewise.models.linear.model import LinearModel
from slopewise.models.linear.pure_error import MOST_SETTINGS, settings_of
from slopewise.numeric.distributions import f_p_value


@dataclass(frozen=True)
class Classic:
    """A figure that is undefined is None, and `note` then gives the reason."""

    statistic: float | None = None
    p_value: float | None = None
    df: tuple[int, ...] = ()
    note: str = ""

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "df": list(self.df), "note": self.note or None}


@dataclass(frozen=True)
class Classical:
    durbin_watson: Classic  # p is for positive autocorrelation
    breusch_pagan: Classic  # Koenker's studentised form, on the model's columns
    shapiro_wilk: Classic
    reset: Classic  # with the square and cube of the fitted values
    lack_of_fit: Classic  # against the pure error of rows with the same predictors
    vif: Sequence[Inflation]

    def to_dict(self) -> dict[str, Any]:
        tests = {k: test.to_dict() for k, test in vars(self).items() if isinstance(test, Classic)}
        factors = [
            {"term": i.term, "df": i.df, "vif": defined(i.vif), "vif_per_df": i.per_df}
            for i in self.vif
        ]
        return {**tests, "vif": factors}


def classical_tests(model: LinearModel, survey: Survey, held: Residuals) -> Classical:
    if model.solution.is_exact or model.solution.df_residual < 2:
        none = Classic(note="the fit is exact" if model.solution.is_exact else "too few rows")
        return Classical(none, none, none, none, none, term_inflations(model))
    return Classical(
        _durbin_watson(model, survey, held),
        _breusch_pagan(model, survey),
        _shapiro_wilk(held),
        _reset(model, survey),
        _lack_of_fit(model, held),
        term_inflations(model),
    )


def _durbin_watson(model: LinearModel, survey: Survey, held: Residuals) -> Classic:
    statistic = float(survey.steps.squares / model.solution.sse)
    if survey.sampled:
        return Classic(statistic, note="no p-value for so large a table")
    basis, weights = model.solution.whiten(held.observations.columns), held.observations.weights
    basis = basis if weights is None else basis * np.sqrt(weights)[:, None]
    return Classic(statistic, lower_tail(statistic, basis))


def _breusch_pagan(model: LinearModel, survey: Survey) -> Classic:
    from scipy.special import chdtrc

    solution = solve(survey.squares, True, model.trained.fit.rounding)
    explained, df = math.fsum(solution.sequential_squares), solution.rank - 1
    if not df:
        return Classic(note="no predictors")
    if explained + solution.sse < 1e-20 * solution.rows:
        return Classic(note="the residuals are all of one size")
    statistic = solution.rows * explained / (explained + solution.sse)
    return Classic(statistic, float(chdtrc(df, statistic)), (df,))


def _shapiro_wilk(held: Residuals) -> Classic:
    residuals, note = held.weighted, ""
    if len(residuals) > MOST_ROWS:
        residuals = residuals[np.argsort(draws(held.observations.numbers))[:MOST_ROWS]]
    if len(residuals) < held.solution.rows:
        note = f"on a sample of {len(residuals):,} rows"
    if len(residuals) < 3:
        return Classic(note="too few rows")
    if np.ptp(residuals) <= 1e-12 * np.abs(residuals).max():
        return Classic(note="the residuals are all equal")
    return Classic(*shapiro_wilk(residuals), note=note)


def _reset(model: LinearModel, survey: Survey) -> Classic:
    own = model.trained.fit.rounding.effects[:, :-1]
    # The fitted values carry the rounding of the response, offset and all.
    offset = abs(model.solution.centre[-1]) * model.solution.weight**0.5 / model.solution.norms[-1]
    effects = np.zeros((len(own) + 3, own.shape[1] + 3))
    effects[:-3, :-3], effects[-3:, -3:] = own, np.diag([1e-13 * (1 + offset)] * 2 + [0.0])
    solution = solve(survey.powers, model.solution.intercept, Rounding(effects))
    added, df = int(solution.kept[-3:-1].sum()), solution.df_residual
    if not added or not model.df_model:
        return Classic(note="the fitted values are too few to curve")
    if solution.is_exact:
        return Classic(note="the added powers fit exactly")
    f = float(solution.sequential_squares[-2:].sum() / added / solution.sigma**2)
    return Classic(f, float(f_p_value(f, added, df)), (added, df))


def _lack_of_fit(model: LinearModel, held: Residuals) -> Classic:
    solution = model.solution
    if (settings := settings_of(model, held)) is None:
        return Classic(note=f"the predictors have over {MOST_SETTINGS:,} settings")
    count, lack = settings
    df_lack, df_pure, pure = count - solution.rank, solution.rows - count, solution.sse - lack
    if not df_pure:
        return Classic(note="no two rows have the same predictors")
    if not df_lack:
        return Classic(note="the model has a coefficient for each setting")
    if pure <= 1e-12 * solution.sse:
        return Classic(note="repeated rows agree exactly")
    f = lack / df_lack / (pure / df_pure)
    return Classic(f, float(f_p_value(f, df_lack, df_pure)), (df_lack, df_pure))
