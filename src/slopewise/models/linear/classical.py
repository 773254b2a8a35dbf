"""The textbook tests, on the model's own residuals, for those who must quote them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy

from slopewise.checks.collinearity import Inflation, term_inflations
from slopewise.checks.shapiro_wilk import MOST_ROWS, shapiro_wilk
from slopewise.checks.survey import survey_of
from slopewise.engine.summaries.adjacent import Steps
from slopewise.engine.summaries.base import Several
from slopewise.engine.summaries.cross_products import CrossProducts
from slopewise.engine.summaries.sample import places_drawn
from slopewise.figures import defined
from slopewise.fitting.finding import Classic
from slopewise.fitting.least_squares import quickest_kernel
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.residuals import Residuals
from slopewise.fitting.solution import solve
from slopewise.formula.rounding import Rounding
from slopewise.models.linear.durbin_watson import lower_tail
from slopewise.models.linear.pure_error import lack_of_fit
from slopewise.numeric.distributions import f_p_value
from slopewise.numeric.double_double import DoubleDouble
from slopewise.numeric.kernels import Kernel

_MOST_CANCELLATION = 300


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


def auxiliary_look(model: Parametric) -> Callable[[Residuals], Any]:
    """These tests need fewer digits than the fit, so a large table's kernel may be quicker."""
    kernel = model.sums.kernel
    if kernel is Kernel.PRECISE and model.solution.cancellation[:-1].max() < _MOST_CANCELLATION:
        kernel = quickest_kernel(model.frame)
    return partial(_auxiliary, kernel)


def _auxiliary(kernel: Kernel, rows: Residuals) -> Any:
    """The steps behind Durbin-Watson, and the sums behind RESET and Breusch-Pagan.

    Those are of [1 X fitted² fitted³ residual], weighted, and of [1 X weighted residual²],
    unweighted. With no weights they share one product.
    """
    solution, steps = rows.solution, Steps.of(rows.weighted)
    unit = solution.spreads[-1] or 1.0
    fitted = (rows.fitted - solution.centre[-1]) / unit
    powers, residual = [fitted * fitted, fitted * fitted * fitted], rows.residual / unit
    scatter = DoubleDouble(rows.weighted**2 / (solution.sse / solution.rows or 1.0))
    if rows.weights is None:
        wider = rows.columns.beside([*powers, residual])
        return Several(steps, CrossProducts.of(wider, scatter, None, kernel))
    return Several(
        steps,
        CrossProducts.of(rows.columns.beside(powers), DoubleDouble(residual), rows.weights, kernel),
        CrossProducts.of(rows.columns, scatter, None, kernel),
    )


def classical_tests(model: Parametric) -> Classical:
    if model.solution.is_exact or model.solution.df_residual < 2:
        none = Classic(note="the fit is exact" if model.solution.is_exact else "too few rows")
        return Classical(none, none, none, none, none, term_inflations(model))
    (steps, *sums), width = model.seen(auxiliary_look).parts, len(model.solution.kept) - 1
    held = model.working_on(survey_of(model).pairs.batch)
    return Classical(
        _durbin_watson(steps, held),
        _breusch_pagan(model, sums[-1].select([*range(width), -1])),
        _shapiro_wilk(held),
        _reset(model, sums[0].select([*range(width + 3)])),
        lack_of_fit(model, held),
        term_inflations(model),
    )


def _durbin_watson(steps: Steps, held: Residuals) -> Classic:
    statistic = float(steps.squares / held.solution.sse)
    if len(held) < held.solution.rows:
        return Classic(statistic, note="no p-value for so large a table")
    return Classic(statistic, lower_tail(statistic, held.basis))


def _breusch_pagan(model: Parametric, squares: CrossProducts) -> Classic:
    solution = solve(squares, True, model.sums.rounding)
    explained, df = math.fsum(solution.sequential_squares), solution.rank - 1
    if not df:
        return Classic(note="no predictors")
    if explained + solution.sse < 1e-20 * solution.rows:
        return Classic(note="the residuals are all of one size")
    statistic = solution.rows * explained / (explained + solution.sse)
    return Classic(statistic, float(scipy.special.chdtrc(df, statistic)), (df,))


def _shapiro_wilk(held: Residuals) -> Classic:
    residuals, note = held.weighted, ""
    if len(residuals) > MOST_ROWS:
        residuals = residuals[places_drawn(held.observations.numbers, MOST_ROWS)]
    if len(residuals) < held.solution.rows:
        note = f"on a sample of {len(residuals):,} rows"
    if len(residuals) < 3:
        return Classic(note="too few rows")
    if np.ptp(residuals) <= 1e-12 * np.abs(residuals).max():
        return Classic(note="the residuals are all equal")
    return Classic(*shapiro_wilk(residuals), note=note)


def _reset(model: Parametric, powers: CrossProducts) -> Classic:
    own = model.sums.rounding.effects[:, :-1]
    # The fitted values carry the rounding of the response, offset and all.
    offset = abs(model.solution.centre[-1]) * model.solution.weight**0.5 / model.solution.norms[-1]
    effects = np.zeros((len(own) + 3, own.shape[1] + 3))
    effects[:-3, :-3], effects[-3:, -3:] = own, np.diag([1e-13 * (1 + offset)] * 2 + [0.0])
    solution = solve(powers, model.solution.intercept, Rounding(effects))
    added, df = int(solution.kept[-3:-1].sum()), solution.df_residual
    if not added or not model.solution.df_model:
        return Classic(note="the fitted values are too few to curve")
    if solution.is_exact:
        return Classic(note="the added powers fit exactly")
    f = float(solution.sequential_squares[-2:].sum() / added / solution.sigma**2)
    return Classic(f, float(f_p_value(f, added, df)), (added, df))
