"""A fitted linear model: a design, its solution, and the inference that follows from them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Literal

import numpy as np
import polars as pl

from slopewise.engine.fold import Merged
from slopewise.engine.summaries.base import Several, Sums
from slopewise.engine.summaries.left_out import LeftOut
from slopewise.errors import InputError
from slopewise.fitting.frame import ModelFrame, Result
from slopewise.fitting.least_squares import LeastSquares, least_squares
from slopewise.fitting.residuals import Residuals
from slopewise.fitting.solution import Solution
from slopewise.formula.design import Design
from slopewise.formula.observations import Observations
from slopewise.numeric.distributions import f_p_value, t_critical, t_p_value
from slopewise.numeric.double_double import Floats


@dataclass(frozen=True, eq=False)
class Sandwich:
    """A robust covariance of the estimates: root @ middle @ root.T, with the solution's root."""

    kind: Literal["hc3", "cluster", "hac"]
    description: str  # completes "Standard errors are ..."
    middle: Floats  # (rank, rank); NaN throughout if undefined
    df: int
    reason: str = ""  # why it is undefined, if it is
    lags: int | None = None


@dataclass(frozen=True, eq=False)
class Training:
    """The way back to the fitted rows, which a loaded model lacks."""

    frame: ModelFrame
    fit: LeastSquares


@dataclass(frozen=True, eq=False)
class LinearModel:
    """An undefined figure is NaN here, and `undefined` gives the reason."""

    design: Design
    solution: Solution
    level: float = 0.95
    left_out: LeftOut = field(default_factory=LeftOut)
    vanished: Mapping[str, Sequence[str]] = field(default_factory=dict)
    sandwich: Sandwich | None = None
    training: Training | None = None

    @property
    def trained(self) -> Training:
        if self.training is None:
            raise InputError("A saved model holds no rows. Fit it to the table again for this.")
        return self.training

    @property
    def frame(self) -> ModelFrame:
        return self.trained.frame

    def fold(self, task: Callable[[Residuals], Merged], label: str, rows: int = 0) -> Merged:
        """A further pass over the fitted rows, which notices if they have changed."""
        watched = partial(_watched, self.solution, task)
        summary, seen = self.frame.fold(watched, label, rows).parts
        self._confirm(*seen.total)
        return summary

    def rows(self) -> pl.DataFrame:
        """Each fitted row's figures, in the table's order."""
        tables, seen = [], np.zeros(2)
        watched = partial(_watched, self.solution, _row_figures)
        for result in self.frame.each(watched, "Measuring each row"):
            tables.append(result.parts[0])
            seen += result.parts[1].total
        self._confirm(*seen)
        table = pl.concat(tables)
        return table if self.frame.order is None else table.sort("row")

    def _confirm(self, rows: float, sse: float) -> None:
        slack = max(1e-6, 10 ** (2 - self.solution.digits))
        if rows != self.solution.rows or not math.isclose(sse, self.solution.sse, rel_tol=slack):
            raise InputError("The data has changed since the fit. Fit the model again.")

    @property
    def df(self) -> int:
        """The degrees of freedom of t tests and intervals."""
        return self.solution.df_residual if self.sandwich is None else self.sandwich.df

    def spread_of(self, whitened: Floats) -> Floats:
        """The standard error of each row of `whitened`, a row of `root` or of `whiten`."""
        lengths: Floats = np.linalg.norm(whitened, axis=1)
        if self.sandwich is None:
            return self.solution.sigma * lengths
        # Unit rows, since in extreme units a variance overflows where its root does not.
        units, middle = (
            whitened / np.where(lengths > 0, lengths, 1.0)[:, None],
            self.sandwich.middle,
        )
        variances: Floats = np.einsum("nk,nk->n", units @ middle, units)
        # A robust variance that is only rounding would give a p-value of zero.
        noise = 1e-14 * np.diag(middle).max(initial=0) * (lengths > 0)
        return lengths * np.sqrt(np.where(variances >= noise, variances, np.nan))

    @cached_property
    def std_errors(self) -> Floats:
        return np.where(self.solution.aliased, np.nan, self.spread_of(self.solution.root))

    @cached_property
    def terms(self) -> pl.DataFrame:
        estimates, errors = self.solution.estimates, self.std_errors
        t = estimates / np.where(errors > 0, errors, np.nan)
        margin = t_critical(self.level, self.df) * errors
        figures = {
            "estimate": estimates,
            "std_error": errors,
            "t": t,
            "p_value": t_p_value(t, self.df),
            "low": estimates - margin,
            "high": estimates + margin,
        }
        names = [coefficient.name for coefficient in self.design.coefficients]
        return pl.DataFrame({"name": names, **figures}, nan_to_null=True)

    @property
    def df_model(self) -> int:
        return self.solution.rank - self.solution.intercept

    @cached_property
    def explained(self) -> float:
        """The model's sum of squares: about the mean, or about zero with no intercept."""
        explained = math.fsum(self.solution.sequential_squares)
        rounding = self.solution.is_exact and math.sqrt(explained) <= self.solution.floors[-1]
        return 0.0 if rounding else explained

    @property
    def is_constant(self) -> bool:
        return self.explained + self.solution.sse == 0

    @property
    def mse(self) -> float:
        return self.solution.sigma**2

    @property
    def r_squared(self) -> float:
        return _ratio(self.explained, self.explained + self.solution.sse)

    @property
    def adj_r_squared(self) -> float:
        total = self.explained + self.solution.sse
        return 1 - _ratio(self.mse * (self.solution.rows - self.solution.intercept), total)

    @cached_property
    def f(self) -> float:
        """All coefficients but the intercept against zero; a Wald test under robust errors."""
        if self.sandwich is None:
            return _ratio(_ratio(self.explained, self.df_model), self.mse)
        # The whitened coordinates after the constant's span exactly those coefficients.
        first, solution = int(self.solution.intercept), self.solution
        effects = solution.effects[:-1][solution.kept[:-1]][first:]
        return _ratio(wald(effects, self.sandwich.middle[first:, first:]), self.df_model)

    @property
    def f_p_value(self) -> float:
        return float(f_p_value(self.f, self.df_model, self.df))

    @property
    def log_likelihood(self) -> float:
        rows, sse = self.solution.rows, self.solution.sse
        if not sse:
            return math.nan
        return (self.solution.log_weights - rows * (math.log(2 * math.pi * sse / rows) + 1)) / 2

    @property
    def aic(self) -> float:
        return 2 * (self.solution.rank + 1) - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return math.log(self.solution.rows) * (self.solution.rank + 1) - 2 * self.log_likelihood

    @cached_property
    def anova(self) -> pl.DataFrame:
        """Sequential sums of squares, as R's anova gives, with classical F tests."""
        solution = self.solution
        df: dict[str, int] = {}
        squares: dict[str, float] = {}
        shares = solution.sequential_squares * bool(self.explained)
        for coefficient, aliased, share in zip(
            self.design.coefficients, solution.aliased, shares, strict=True
        ):
            if coefficient.parts and not aliased:
                df[coefficient.term] = df.get(coefficient.term, 0) + 1
                squares[coefficient.term] = squares.get(coefficient.term, 0.0) + share
        means = [squares[term] / df[term] for term in df]
        f = np.array([*(_ratio(mean, self.mse) for mean in means), math.nan])
        dfs = [*df.values(), solution.df_residual]
        table = {
            "term": [*df, "Residuals"],
            "df": dfs,
            "sum_sq": np.array([*squares.values(), solution.sse]),
            "mean_sq": np.array([*means, self.mse]),
            "f": f,
            "p_value": f_p_value(f, dfs, solution.df_residual),
        }
        return pl.DataFrame(table, nan_to_null=True)


def wald(values: Floats, covariance: Floats) -> float:
    """values′ covariance⁻¹ values; NaN if the covariance is singular or undefined."""
    spreads = np.sqrt(np.maximum(np.diag(covariance), 0.0))
    if not len(values) or not (spreads > 0).all():
        return math.nan
    sizes, directions = np.linalg.eigh(covariance / np.outer(spreads, spreads))
    if sizes[0] <= 1e-11 * sizes[-1]:
        return math.nan
    return float(np.sum((values / spreads @ directions) ** 2 / sizes))


def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom > 0 else math.nan


def _row_figures(rows: Residuals) -> pl.DataFrame:
    names = ("fitted", "residual", "leverage", "studentised", "cooks_distance")
    figures = {name: getattr(rows, name) for name in names}
    return pl.DataFrame({"row": rows.observations.numbers, **figures}, nan_to_null=True)


def _watched(
    solution: Solution, task: Callable[[Residuals], Result], observations: Observations
) -> Several[Result, Sums]:
    rows = Residuals(observations, solution)
    return Several(task(rows), Sums(np.array([len(observations), rows.weighted @ rows.weighted])))


def fit_linear(frame: ModelFrame, level: float = 0.95) -> LinearModel:
    fit = least_squares(frame)
    training = Training(frame, fit)
    return LinearModel(
        frame.design, fit.solution, level, fit.left_out, frame.vanished, None, training
    )
