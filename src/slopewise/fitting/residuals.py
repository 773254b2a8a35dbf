"""Each observation's residual, leverage and influence, in closed form."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slopewise.fitting.solution import Solution
from slopewise.formula.observations import Observations
from slopewise.numeric.double_double import Floats

_LEVERAGE_ROUNDING = 1e-10


@dataclass(frozen=True, eq=False)
class Residuals:
    """A batch of the fitted rows. A figure is NaN where leverage is 1 or there is no scatter."""

    observations: Observations
    solution: Solution

    @cached_property
    def residual(self) -> Floats:
        if self.solution.is_exact:
            return np.zeros(len(self.observations))
        return self.solution.residuals(self.observations.columns, self.observations.response)

    @cached_property
    def fitted(self) -> Floats:
        return self.observations.response.high - self.residual

    @cached_property
    def weighted(self) -> Floats:
        """The residual times √weight, which the model says has one spread in all rows."""
        weights = self.observations.weights
        return self.residual if weights is None else self.residual * np.sqrt(weights)

    @cached_property
    def distance(self) -> Floats:
        return self.solution.distances(self.observations.columns)

    @cached_property
    def leverage(self) -> Floats:
        weights = self.observations.weights
        leverage = self.distance if weights is None else self.distance * weights
        return np.where(leverage > 1 - _LEVERAGE_ROUNDING, 1.0, leverage)

    @cached_property
    def standardised(self) -> Floats:
        spread = self.solution.sigma * np.sqrt(1 - self.leverage)
        return self.weighted / np.where(spread > 0, spread, np.nan)

    @cached_property
    def studentised(self) -> Floats:
        """Against the spread of the other rows; infinite if those lie exactly on their fit."""
        df = self.solution.df_residual
        if df < 2:
            return np.full(len(self.observations), np.nan)
        rest = df - self.standardised**2
        with np.errstate(divide="ignore"):
            return self.standardised * np.sqrt((df - 1) / np.where(rest < 1e-14 * df, 0.0, rest))

    @cached_property
    def cooks_distance(self) -> Floats:
        with np.errstate(all="ignore"):
            return self.standardised**2 * self.leverage / (1 - self.leverage) / self.solution.rank
