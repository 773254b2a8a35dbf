"""Each observation's residual, leverage and influence, in closed form."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from slopewise.figures import attributes
from slopewise.fitting.solution import Solution
from slopewise.formula.observations import Observations
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import Flags, Floats, Integers
from slopewise.numeric.projection import slack_of


class Weighted(NamedTuple):
    """Rows of the least-squares problem. Over all of them, their squares are the information."""

    columns: Columns
    multiples: Floats  # of the columns
    residual: Floats  # times the multiplied columns, it is the score
    shift: Floats  # what an effect that a cluster's rows share adds to the residual


@dataclass(frozen=True, eq=False)
class Residuals:
    """A batch of the fitted rows. A figure is NaN where leverage is 1 or there is no scatter.

    A model that is not linear overrides the first four with its working versions.
    """

    name: ClassVar[str] = "Standardised residual"  # of `judged`

    observations: Observations
    solution: Solution

    @property
    def columns(self) -> Columns:
        return self.observations.columns

    @property
    def weights(self) -> Floats | None:
        return self.observations.weights

    @cached_property
    def residual(self) -> Floats:
        if self.solution.is_exact:
            return np.zeros(len(self))
        return self.solution.residuals(self.columns, self.observations.response)

    @cached_property
    def fitted(self) -> Floats:
        return self.observations.response.high - self.residual

    def __len__(self) -> int:
        return len(self.observations)

    def among(self, keep: Flags) -> Self:
        if keep.all():
            return self
        whole = self.observations
        return replace(self, observations=Observations(whole.design, whole.batch.filter(keep)))

    @property
    def numbers(self) -> Integers:
        return self.observations.numbers

    @property
    def linear_predictor(self) -> Floats:
        """The fitted values from the columns alone, so that like rows get the very same one."""
        return self.solution.fitted(self.columns)

    @cached_property
    def root_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else np.sqrt(self.weights)

    @property
    def basis(self) -> Floats:
        """(rows, rank), orthonormal over all the fitted rows."""
        return self.solution.whiten(self.columns) * self.root_weights[:, None]

    @cached_property
    def weighted(self) -> Floats:
        """The residual times √weight, which the model says has one spread in all rows."""
        return self.residual if self.weights is None else self.residual * self.root_weights

    def as_weighted(self) -> list[Weighted]:
        """One for each of the responses that a row has."""
        return [Weighted(self.columns, self.root_weights, self.weighted, self.root_weights)]

    @cached_property
    def distance(self) -> Floats:
        return self.solution.distances(self.columns)

    @property
    def remoteness(self) -> Floats:
        """The distance by which a new row is judged to lie outside the fitted ones."""
        return self.distance

    @property
    def taken(self) -> Floats | None:
        """The further leverage of any groups' effects. It is 1 for a row that is alone in one."""
        return None

    @property
    def overlap(self) -> Floats | None:
        """Likewise, what they make each row's fit take of the response before it."""
        return None

    @cached_property
    def slack(self) -> Floats:
        own = self.distance if self.weights is None else self.distance * self.weights
        return slack_of(
            own if self.taken is None else np.minimum(own + self.taken % 1, np.maximum(own, 0.99))
        )

    @cached_property
    def leverage(self) -> Floats:
        """On the coefficients."""
        leverage = self.distance if self.weights is None else self.distance * self.weights
        return np.where(np.isnan(self.slack), 1.0, leverage)

    @property
    def scale(self) -> float:
        """The spread of `weighted`."""
        return self.solution.sigma

    @cached_property
    def standardised(self) -> Floats:
        spread = self.scale * np.sqrt(self.slack)
        spread = spread if self.taken is None else spread * (self.taken < 1)
        return self.weighted / np.where(spread > 0, spread, np.nan)

    @property
    def judged(self) -> Floats:
        """The residuals that a sound model makes standard normal."""
        return self.standardised

    @property
    def plotted(self) -> Floats:
        return self.weighted

    @property
    def observed(self) -> Floats:
        """The response, in the units of `fitted`."""
        return self.observations.response.high

    @property
    def departure(self) -> Floats:
        """Of the response from the fit, on the model's scale."""
        return self.residual

    def figures(self) -> dict[str, Floats]:
        """For `Fit.rows`."""
        found = attributes(self, "fitted", "residual", "leverage", "studentised", "cooks_distance")
        if self.taken is not None:
            found["leverage"] = np.minimum(self.leverage + self.taken, 1.0)
        return found

    @cached_property
    def studentised(self) -> Floats:
        """Against the spread of the other rows; infinite if those lie exactly on their fit."""
        df = self.solution.df_residual
        if df < 2:
            return np.full(len(self), np.nan)
        rest = df - self.standardised**2
        with np.errstate(divide="ignore"):
            return self.standardised * np.sqrt((df - 1) / np.where(rest < 1e-14 * df, 0.0, rest))

    @cached_property
    def cooks_distance(self) -> Floats:
        return self.standardised**2 * self.leverage / self.slack / (self.solution.rank or np.nan)
