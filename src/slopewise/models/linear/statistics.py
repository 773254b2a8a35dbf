"""R², F, AIC and the sequential sums of squares of a least-squares fit, as R gives them."""

import math

import numpy as np
import polars as pl

from slopewise.fitting.estimates import Estimates
from slopewise.fitting.model import Statistics
from slopewise.numeric.distributions import f_p_value


def linear_statistics(estimates: Estimates) -> Statistics:
    solution = estimates.solution
    rows, sse, mse = solution.rows, solution.sse, solution.sigma**2
    total, deviance = solution.explained + sse, math.nan
    if sse:
        deviance = rows * (math.log(2 * math.pi * sse / rows) + 1) - solution.log_weights
    return Statistics(
        df_residual=solution.df_residual,
        sigma=solution.sigma,
        r_squared=_ratio(solution.explained, total),
        adj_r_squared=1 - _ratio(mse * (rows - solution.intercept), total),
        f=estimates.overall.f,
        f_p_value=estimates.overall.p_value,
        aic=deviance + 2 * (solution.rank + 1),
        bic=deviance + math.log(rows) * (solution.rank + 1),
        sse=sse,
        mse=mse,
    )


def sequential_tests(estimates: Estimates) -> pl.DataFrame:
    """With classical F tests, whatever the standard errors."""
    solution, mse = estimates.solution, estimates.solution.sigma**2
    squares: dict[str, list[float]] = {}
    for place in estimates.slopes:
        share = float(solution.sequential_squares[place]) if solution.explained else 0.0
        squares.setdefault(estimates.coefficients[place].term, []).append(share)
    df = [*map(len, squares.values()), solution.df_residual]
    means = [sum(each) / len(each) for each in squares.values()]
    f = np.array([*(_ratio(mean, mse) for mean in means), math.nan])
    table = {
        "term": [*squares, "Residuals"],
        "df": df,
        "sum_sq": np.array([*map(sum, squares.values()), solution.sse]),
        "mean_sq": np.array([*means, mse]),
        "f": f,
        "p_value": f_p_value(f, df, solution.df_residual),
    }
    return pl.DataFrame(table, nan_to_null=True)


def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom > 0 else math.nan
