"""A model's coefficients and their covariance, from which every interval and Wald test follows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from slopewise.fitting.solution import Solution
from slopewise.formula.layout import Coefficient
from slopewise.numeric.distributions import f_p_value, t_critical, t_p_value
from slopewise.numeric.double_double import Floats

FIGURES = ("estimate", "std_error", "t", "p_value", "low", "high")
_MOST_CANCELLATION = 1e3
_ROUNDING = 1e-13  # of the largest robust variance


@dataclass(frozen=True, eq=False)
class Sandwich:
    """A robust covariance of the estimates: root @ middle @ root.T, with the solution's root."""

    kind: Literal["hc3", "cluster", "hac"]
    description: str  # completes "Standard errors are ..."
    middle: Floats  # (rank, rank); NaN throughout if undefined
    df: int
    reason: str = ""  # why it is undefined, if it is
    lags: int | None = None


class Wald(NamedTuple):
    """NaN where undefined."""

    df: int
    sum_sq: float
    f: float
    p_value: float


def terms_frame(names: Sequence[str], figures: Mapping[str, Floats]) -> pl.DataFrame:
    """Null where a figure is NaN or is not given."""
    columns = {name: figures.get(name, np.full(len(names), np.nan)) for name in FIGURES}
    return pl.DataFrame({"name": pl.Series(names, dtype=pl.String), **columns}, nan_to_null=True)


def decorrelated(values: Floats, covariance: Floats, largest: float) -> Floats:
    """In turn, so that their squares are sequential χ². NaN if the covariance is singular.

    `largest` is the variance beside which a mere rounding is recognised.
    """
    if not np.isfinite(largest) or np.linalg.eigvalsh(covariance)[0] <= _ROUNDING * largest:
        return np.nan * values
    return np.asarray(np.linalg.solve(np.linalg.cholesky(covariance), values))


@dataclass(frozen=True, eq=False)
class Estimates:
    """The classical covariance is scale² × root @ root.T, with the root of `solution`."""

    coefficients: Sequence[Coefficient]
    values: Floats  # NaN for a coefficient that is aliased or infinite
    solution: Solution
    scale: float
    level: float
    sandwich: Sandwich | None
    known_scale: bool = False  # it was not estimated, so t is z and F is χ² over its df

    @property
    def df(self) -> float:
        """The degrees of freedom of t tests and intervals."""
        if self.known_scale and (self.sandwich is None or self.sandwich.kind != "cluster"):
            return math.inf
        return self.solution.df_residual if self.sandwich is None else self.sandwich.df

    @property
    def slopes(self) -> list[int]:
        """The places of those that are estimated, other than the intercept."""
        kept: list[int] = np.flatnonzero(~np.isnan(self.values)).tolist()
        return [place for place in kept if self.coefficients[place].parts]

    def std_errors_of(self, whitened: Floats) -> Floats:
        """Of each row of `whitened`, which is a row of the solution's `root` or of its `whiten`."""
        lengths: Floats = np.linalg.norm(whitened, axis=1)
        if self.sandwich is None:
            return self.scale * lengths
        # Unit rows, since in extreme units a variance overflows where its root does not.
        units = whitened / np.where(lengths > 0, lengths, 1.0)[:, None]
        variances: Floats = np.einsum("nk,nk->n", units @ self.sandwich.middle, units)
        # A robust variance that is only rounding would give a p-value of zero.
        noise = 1e-14 * np.diag(self.sandwich.middle).max(initial=0) * (lengths > 0)
        return lengths * np.sqrt(np.where(variances >= noise, variances, np.nan))

    @cached_property
    def std_errors(self) -> Floats:
        return np.where(np.isnan(self.values), np.nan, self.std_errors_of(self.solution.root))

    @property
    def covariance(self) -> Floats:
        """NaN in the row and column of a coefficient that has no standard error."""
        root = np.where(np.isnan(self.std_errors)[:, None], np.nan, self.solution.root)
        if self.sandwich is None:
            return (self.scale * root) @ (self.scale * root).T
        return root @ self.sandwich.middle @ root.T

    def t_tests(self, values: Floats, errors: Floats, targets: Any = 0.0) -> dict[str, Floats]:
        t = (values - targets) / np.where(errors > 0, errors, np.nan)
        margin = t_critical(self.level, self.df) * errors
        figures = values, errors, t, t_p_value(t, self.df), values - margin, values + margin
        return dict(zip(FIGURES, figures, strict=True))

    @cached_property
    def terms(self) -> pl.DataFrame:
        names = [coefficient.name for coefficient in self.coefficients]
        terms = terms_frame(names, self.t_tests(self.values, self.std_errors))
        outcomes = [coefficient.outcome for coefficient in self.coefficients]
        return terms.with_columns(outcome=pl.Series(outcomes)) if any(outcomes) else terms

    def contrasts(self, matrix: Floats) -> tuple[Floats, Floats]:
        """`matrix @ values` and `matrix @ root`, without cancellation. Aliased ones count 0."""
        values, roots = self.solution.contrasts(matrix)
        return values + matrix @ np.nan_to_num(self.values - self.solution.estimates), roots

    def wald(self, matrix: Floats, targets: Floats | None = None, given: int = 0) -> Wald:
        """Of `matrix @ values = targets`, or 0, once the first `given` of its rows hold.

        The rows must be independent.
        """
        if targets is None:  # with nothing to subtract, plain products keep enough digits
            known = np.where(np.isnan(self.values), self.solution.estimates, self.values)
            values, roots = matrix @ np.nan_to_num(known), matrix @ self.solution.root
            targets = np.zeros(len(matrix))
        else:
            values, roots = self.contrasts(matrix)
        for _ in range(3):
            lengths = np.linalg.norm(roots, axis=1)
            directions, triangle = np.linalg.qr(roots.T / lengths)
            inverse = np.linalg.inv(triangle).T
            mixing = inverse / lengths
            departures = mixing @ (values - targets)
            if np.abs(inverse).max() < _MOST_CANCELLATION:
                break
            # The rows were nearly parallel. Their mixture is not, and says the same.
            matrix, targets = mixing @ matrix, mixing @ targets
            values, roots = self.contrasts(matrix)
        return self.wald_along(directions.T, departures, given)

    def wald_of_zero(self, places: Sequence[int]) -> Wald:
        return self.wald(np.equal.outer(places, range(len(self.values))).astype(np.float64))

    def wald_along(self, directions: Floats, departures: Floats, given: int = 0) -> Wald:
        """Of the fit's departures from a hypothesis, along orthonormal whitened directions."""
        df, squares, f = len(departures) - given, float(np.sum(departures[given:] ** 2)), math.nan
        if df and self.scale > 0:
            f = squares / df / self.scale**2
            if self.sandwich is not None:
                middle = self.sandwich.middle
                apart = decorrelated(departures, directions @ middle @ directions.T, middle.max())
                f = float(np.sum(apart[given:] ** 2)) / df
        return Wald(df, squares, f, float(f_p_value(f, df, self.df)))

    @cached_property
    def overall(self) -> Wald:
        """All coefficients but the intercept against zero."""
        # The whitened coordinates after the constant's span exactly those coefficients.
        first, solution = int(self.solution.intercept), self.solution
        effects = solution.effects[:-1][solution.kept[:-1]]
        return self.wald_along(np.eye(solution.rank)[first:], effects[first:])
