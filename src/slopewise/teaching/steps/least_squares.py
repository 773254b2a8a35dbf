"""Least squares in fractions, keeping every quantity that the working shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from slopewise.numeric.distributions import t_critical, t_p_value
from slopewise.teaching.elimination import (
    Elimination,
    Matrix,
    Vector,
    eliminate,
    identity,
    transposed,
)
from slopewise.teaching.exact import Surd, dot, total


@dataclass(frozen=True)
class Problem:
    """The columns of X, of which the first is all ones if there is an intercept, and y."""

    names: tuple[str, ...]
    columns: Matrix
    y: Vector
    intercept: bool

    @property
    def n(self) -> int:
        return len(self.y)

    @property
    def is_line(self) -> bool:
        return self.intercept and len(self.columns) == 2

    @cached_property
    def xtx(self) -> Matrix:
        upper = [[dot(a, b) for b in self.columns[i:]] for i, a in enumerate(self.columns)]
        size = range(len(upper))
        return tuple(tuple(upper[min(i, j)][abs(i - j)] for j in size) for i in size)

    @cached_property
    def xty(self) -> Vector:
        return tuple(dot(column, self.y) for column in self.columns)

    @cached_property
    def yty(self) -> Fraction:
        return dot(self.y, self.y)


@dataclass(frozen=True)
class Trial:
    """Some coefficients, the best or not, and how far they miss."""

    problem: Problem
    coefficients: Vector

    def fitted(self, row: int) -> Fraction:
        return dot(self.coefficients, (column[row] for column in self.problem.columns))

    def residual(self, row: int) -> Fraction:
        return self.problem.y[row] - self.fitted(row)

    @cached_property
    def overlaps(self) -> Vector:
        """X′e, from the cross-products, so that its cost does not grow with the rows."""
        pairs = zip(self.problem.xty, self.problem.xtx, strict=True)
        return tuple(xy - dot(row, self.coefficients) for xy, row in pairs)

    @cached_property
    def sse(self) -> Fraction:
        b, problem = self.coefficients, self.problem
        return problem.yty - dot(b, problem.xty) - dot(b, self.overlaps)

    @property
    def cost(self) -> Fraction:
        return self.sse / self.problem.n

    @property
    def df(self) -> int:
        return self.problem.n - len(self.coefficients)

    @property
    def variance(self) -> Fraction | None:
        return self.sse / self.df if self.df > 0 else None

    @property
    def sigma(self) -> Surd | None:
        return None if self.variance is None else Surd(self.variance)


@dataclass(frozen=True)
class Test:
    """One coefficient's t test and interval."""

    estimate: Fraction
    error: Surd
    df: int
    level: float

    @property
    def t(self) -> Surd:
        return Surd(self.estimate**2 / self.error.square, -1 if self.estimate < 0 else 1)

    @property
    def p_value(self) -> float:
        return float(t_p_value(float(self.t), self.df))

    @property
    def critical(self) -> float:
        return t_critical(self.level, self.df)

    @property
    def interval(self) -> tuple[float, float]:
        centre, margin = float(self.estimate), self.critical * float(self.error)
        return centre - margin, centre + margin


@dataclass(frozen=True)
class Solution:
    """Of a problem whose columns are independent."""

    problem: Problem
    level: float = 0.95

    @cached_property
    def elimination(self) -> Elimination:
        return eliminate(self.problem.xtx, transposed([self.problem.xty]))

    @cached_property
    def best(self) -> Trial:
        return Trial(self.problem, self.elimination.recipe(-1))

    @cached_property
    def inverse(self) -> Matrix:
        size = len(self.problem.xtx)
        return tuple(row[size:] for row in eliminate(self.problem.xtx, identity(size)).reduced)

    @cached_property
    def sst(self) -> Fraction:
        """About the mean or, with no intercept, about zero, as R has it."""
        y = self.problem.y
        return spread(y, y) if self.problem.intercept else self.problem.yty

    @property
    def r_squared(self) -> Fraction | None:
        return 1 - self.best.sse / self.sst if self.sst else None

    @cached_property
    def tests(self) -> Sequence[Test]:
        """Empty if there is no scatter to judge the coefficients by."""
        if not (variance := self.best.variance):
            return []
        return [
            Test(estimate, Surd(variance * self.inverse[at][at]), self.best.df, self.level)
            for at, estimate in enumerate(self.best.coefficients)
        ]


def spread(first: Vector, second: Vector) -> Fraction:
    """The sum of products of deviations from the means."""
    return dot(first, second) - total(first) * total(second) / len(first)


@dataclass(frozen=True)
class Sums:
    """All that a straight line needs to know of its points."""

    n: int
    x: Fraction
    y: Fraction
    xx: Fraction
    yy: Fraction
    xy: Fraction

    @classmethod
    def of(cls, line: Problem) -> "Sums":
        return cls(line.n, line.xtx[0][1], line.xty[0], line.xtx[1][1], line.yty, line.xty[1])

    @property
    def mean_x(self) -> Fraction:
        return self.x / self.n

    @property
    def mean_y(self) -> Fraction:
        return self.y / self.n

    @property
    def ss_xx(self) -> Fraction:
        return self.xx - self.x * self.mean_x

    @property
    def ss_yy(self) -> Fraction:
        return self.yy - self.y * self.mean_y

    @property
    def ss_xy(self) -> Fraction:
        return self.xy - self.x * self.mean_y

    @property
    def covariance(self) -> Fraction:
        return self.ss_xy / (self.n - 1)

    @property
    def r(self) -> Surd | None:
        if not self.ss_yy:
            return None
        return Surd(self.ss_xy**2 / (self.ss_xx * self.ss_yy), -1 if self.ss_xy < 0 else 1)
