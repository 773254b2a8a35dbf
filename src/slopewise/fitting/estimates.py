"""A model's coefficients and their covariance, from which every interval and Wald test follows."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from slopewise.fitting.solution import Solution
from slopewise.formula.layout import INTERCEPT, Coefficient
from slopewise.numeric.distributions import f_p_value, t_beyond, t_p_value
from slopewise.numeric.double_double import Flags, Floats, Integers

FIGURES = ("estimate", "std_error", "t", "p_value", "low", "high")
_MOST_CANCELLATION = 1e3
_ROUNDING = 1e-13  # of the largest robust variance
_BLIND_SHARE = 1e-6


@dataclass(frozen=True, eq=False)
class Sandwich:
    """A robust covariance of the estimates: root @ middle @ root.T, with the solution's root."""

    kind: str  # "hc1", "hc3", "cluster", "hac", or a kind of model's own
    description: str  # completes "Standard errors are ..."
    middle: Floats  # (rank, rank); NaN throughout if undefined
    df: int
    reason: str = ""  # why it is undefined, if it is
    lags: int | None = None
    own_df: Floats | None = None  # of each coefficient that is not aliased, if each has its own
    axis_df: Floats | None = None  # likewise of each whitened axis
    joint_gains: Floats | None = None  # by which those grow when a whole term is tested
    floors: Floats | None = None  # other middles: no variance is less than they give
    # Orthonormal rows: the whitened directions on which the residuals say nothing, and why.
    blind: Floats | None = None
    why_blind: str = ""

    @property
    def middles(self) -> list[Floats]:
        return [self.middle, *(() if self.floors is None else self.floors)]

    def through(self, bread: Floats) -> "Sandwich":
        """For estimates that move by this symmetric matrix times what least squares' would."""
        floors = None if self.floors is None else bread @ self.floors @ bread
        return replace(self, middle=bread @ self.middle @ bread, floors=floors)

    def is_blind_to(self, units: Floats) -> Flags:
        """For whitened rows of length 1."""
        if self.blind is None:
            return np.zeros(len(units), dtype=bool)
        return np.asarray(np.sum((units @ self.blind.T) ** 2, axis=1) > _BLIND_SHARE)


class Wald(NamedTuple):
    """NaN where undefined."""

    df: int
    sum_sq: float
    f: float
    p_value: float
    denominator: float = math.nan  # the second degrees of freedom of F


def unit_rows(rows: Floats) -> Floats:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.where(lengths > 0, lengths, 1.0))


def terms_frame(names: Sequence[str] | pl.Series, figures: Mapping[str, Floats]) -> pl.DataFrame:
    """Null where a figure is NaN or is not given."""
    unknown = np.full(len(names), np.nan)
    columns = (pl.Series(name, figures.get(name, unknown), nan_to_null=True) for name in FIGURES)
    return pl.DataFrame([pl.Series("name", names, dtype=pl.String), *columns])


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
    exact_df: Callable[[Floats], Floats] | None = None  # as `df_of`, from a pass over the rows
    # How the whitened covariance moves with each of some independent doubts about the variances.
    doubts: Floats | None = None
    # From a level to lows and highs that take the place of Wald's, if it has them.
    profile: Callable[[float], Floats | None] | None = None

    @property
    def df(self) -> float:
        """The degrees of freedom of t tests and intervals, unless `own_df` has each one's."""
        sandwich = self.sandwich
        if sandwich is not None and (sandwich.kind == "cluster" or self.has_own_df):
            return sandwich.df
        return math.inf if self.known_scale else self.solution.df_residual

    @property
    def has_own_df(self) -> bool:
        return self.doubts is not None or (
            self.sandwich is not None and self.sandwich.own_df is not None
        )

    @cached_property
    def _unwhitener(self) -> Floats:
        return np.asarray(np.linalg.inv(unit_rows(self.solution.root[~self.solution.aliased])))

    def df_of(self, whitened: Floats) -> Any:
        """Of each combination, as in `std_errors_of`, or one figure for all.

        Short of `exact_df`, it is the harmonic mean of its parts', by their variances. The parts
        are coefficients or, since those may cancel, the axes, whichever gives more.
        """
        if self.doubts is not None:  # Satterthwaite's
            units = np.nan_to_num(unit_rows(whitened))
            moves = np.einsum("dnk,nk->dn", units @ self.doubts, units)
            return 1 / (np.sum(moves**2, axis=0) + 1 / self.df)
        if (sandwich := self.sandwich) is None or sandwich.own_df is None:
            return self.df
        units = np.nan_to_num(unit_rows(whitened))
        if self.exact_df is not None:
            return self.exact_df(units)
        shares = (units @ self._unwhitener) ** 2 + 1e-300
        df = shares.sum(axis=1) / (shares @ (1 / sandwich.own_df))
        if sandwich.axis_df is None:
            return df
        is_one = shares.max(axis=1, initial=0) > (1 - 1e-9) * shares.sum(axis=1)
        by_axes = 1 / np.maximum(units**2 @ (1 / sandwich.axis_df), 1 / sandwich.axis_df.max())
        return np.where(is_one, df, np.maximum(df, by_axes))

    @cached_property
    def owners(self) -> Integers:
        """The number of its term, for each coefficient that is not aliased."""
        terms = np.array([coefficient.term for coefficient in self.coefficients])
        return np.unique(terms[~self.solution.aliased], return_inverse=True)[1]

    def _joint_df(self, directions: Floats) -> float:
        """Of the covariance of these orthonormal whitened rows, taken as a Wishart matrix."""
        sandwich = self.sandwich
        assert sandwich is not None and sandwich.own_df is not None
        if len(directions) == 1:
            return float(self.df_of(directions)[0])
        shares, df = np.sum((directions @ self._unwhitener) ** 2, axis=0), sandwich.own_df
        if sandwich.joint_gains is not None:
            others = np.maximum(np.bincount(self.owners)[self.owners] - 1, 1)
            tested = np.minimum((len(directions) - 1) / others, 1)  # at most so much of its term
            df = df * (1 + (sandwich.joint_gains - 1) * tested)
        return float(shares.sum() / (shares @ (1 / df)))

    def _pooled_df(self, doubts: Floats, directions: Floats) -> float:
        """Fai and Cornelius's: the F whose mean is that of the mean of independent t²."""
        moves = directions @ doubts @ directions.T
        df = self.df_of(np.linalg.eigh(np.sum(moves @ moves, axis=0))[1].T @ directions)
        if len(df) == 1 or df.min() <= 2:
            return float(df.min() if len(df) == 1 else min(2.0, df.mean()))
        total = float(np.sum(df / (df - 2)))
        return 2 * total / (total - len(df))

    @property
    def slopes(self) -> list[int]:
        """The places of those that are estimated, other than the intercept."""
        kept: list[int] = np.flatnonzero(~np.isnan(self.values)).tolist()
        return [place for place in kept if self.coefficients[place].name != INTERCEPT]

    def std_errors_of(self, whitened: Floats) -> Floats:
        """Of each row of `whitened`, which is a row of the solution's `root` or of its `whiten`."""
        lengths: Floats = np.linalg.norm(whitened, axis=1)
        if self.sandwich is None:
            return self.scale * lengths
        # Unit rows, since in extreme units a variance overflows where its root does not.
        units = unit_rows(whitened)
        each = [np.einsum("nk,nk->n", units @ middle, units) for middle in self.sandwich.middles]
        variances: Floats = np.max(each, axis=0)
        # A robust variance that is only rounding would give a p-value of zero.
        noise = 1e-14 * np.diag(self.sandwich.middle).max(initial=0) * (lengths > 0)
        known = (variances >= noise) & ~self.sandwich.is_blind_to(units)
        return lengths * np.sqrt(np.where(known, variances, np.nan))

    def correlations_of(self, whitened: Floats) -> Floats:
        units = unit_rows(whitened)
        # Two ways' floors add up to a covariance, which their combination need not be.
        weighed = units if self.sandwich is None else units @ sum(self.sandwich.middles[-2:])
        covariance = weighed @ units.T
        errors = np.sqrt(np.diag(covariance))
        return np.asarray(covariance / errors / errors[:, None])

    @cached_property
    def std_errors(self) -> Floats:
        return np.where(np.isnan(self.values), np.nan, self.std_errors_of(self.solution.root))

    @property
    def covariance(self) -> Floats:
        """NaN in the row and column of a coefficient that has no standard error."""
        root = np.where(np.isnan(self.std_errors)[:, None], np.nan, self.solution.root)
        if self.sandwich is None:
            return (self.scale * root) @ (self.scale * root).T
        covariance = root @ self.sandwich.middle @ root.T
        np.fill_diagonal(covariance, self.std_errors**2)  # which a floor may have raised
        return covariance

    def t_tests(self, values: Floats, whitened: Floats, targets: Any = 0.0) -> dict[str, Floats]:
        """Of combinations, as in `std_errors_of`: the `FIGURES`, and then df."""
        errors = np.where(np.isnan(values), np.nan, self.std_errors_of(whitened))
        t, df = (values - targets) / np.where(errors > 0, errors, np.nan), self.df_of(whitened)
        margin = t_beyond(1 - self.level, df) * errors
        figures = values, errors, t, t_p_value(t, df), values - margin, values + margin
        return dict(zip(FIGURES, figures, strict=True), df=np.where(np.isnan(errors), np.nan, df))

    @cached_property
    def tests(self) -> dict[str, Floats]:
        """Of each coefficient against zero."""
        tests = self.t_tests(self.values, self.solution.root)
        if self.profile and not self.sandwich and (ends := self.profile(self.level)) is not None:
            tests["low"], tests["high"] = ends
        return tests

    @cached_property
    def terms(self) -> pl.DataFrame:
        terms = terms_frame([coefficient.name for coefficient in self.coefficients], self.tests)
        if self.has_own_df:
            terms = terms.with_columns(df=pl.Series(self.tests["df"], nan_to_null=True))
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
        denominator = self.df
        if df and self.scale > 0:
            f = squares / df / self.scale**2
            if self.sandwich is not None:
                f = self._robust_squares(self.sandwich, directions, departures, given) / df
            if self.doubts is not None:
                denominator = self._pooled_df(self.doubts, directions[given:])
            elif self.has_own_df:  # Hotelling's T², which allows for the noise in the covariance
                each = self._joint_df(directions[given:])
                denominator = each - df + 1 if each > df - 1e-9 else math.nan
                f *= denominator / each
        return Wald(df, squares, f, float(f_p_value(f, df, denominator)), denominator)

    @staticmethod
    def _robust_squares(
        sandwich: Sandwich, directions: Floats, departures: Floats, given: int
    ) -> float:
        if sandwich.is_blind_to(directions).any():
            return math.nan
        apart = (
            decorrelated(departures, directions @ middle @ directions.T, middle.max())
            for middle in sandwich.middles
        )
        return float(np.fmin.reduce([np.sum(each[given:] ** 2) for each in apart]))

    @cached_property
    def overall(self) -> Wald:
        """All coefficients but the intercept against zero."""
        # The whitened coordinates after the constant's span exactly those coefficients.
        first, solution = int(self.solution.intercept), self.solution
        effects = solution.effects[:-1][solution.kept[:-1]]
        return self.wald_along(np.eye(solution.rank)[first:], effects[first:])
