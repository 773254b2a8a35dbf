"""Rows as a fit with absorbed effects sees them: less what their groups account for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slopewise.fitting.residuals import Residuals
from slopewise.formula.design import Predictors
from slopewise.models.absorbed.sweeping import Factor, left_of, plain_columns
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import Floats, Integers


def shares(factors: Sequence[Factor], codes: Sequence[Integers]) -> list[Floats]:
    """Each factor's part of a row's leverage, over its weight. It is exact for a balanced table."""
    whole = 1 / factors[0].totals.sum()
    return [
        1 / f.totals[own] - whole * (f is not factors[0])
        for f, own in zip(factors, codes, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class Within(Residuals):
    factors: Sequence[Factor]
    means: Floats

    @cached_property
    def codes(self) -> list[Integers]:
        return [factor.groups.of(self.observations) for factor in self.factors]

    @cached_property
    def columns(self) -> Columns:
        return Columns.of(
            left_of(plain_columns(self.observations), self.factors, self.codes), False
        )

    @cached_property
    def in_groups(self) -> Floats:
        """The fit on the model's scale, with each row's own groups."""
        effects = sum(
            f.effects[-1].take(own) for f, own in zip(self.factors, self.codes, strict=True)
        )
        return self.solution.fitted(self.columns) + effects

    @cached_property
    def residual(self) -> Floats:
        if self.solution.is_exact:
            return np.zeros(len(self))
        return self.observations.response.high - self.in_groups

    @property
    def linear_predictor(self) -> Floats:
        """For an average group."""
        return self.solution.fitted(centred(self.observations, self.means)) + float(self.means[-1])

    @cached_property
    def taken(self) -> Floats:
        weights, pairs = self.root_weights**2, zip(self.factors, self.codes, strict=True)
        largest = np.max([weights / factor.totals[own] for factor, own in pairs], axis=0)
        own = np.clip(weights * sum(shares(self.factors, self.codes)), 0.0, 0.95)
        return np.where(largest > 1 - 1e-6, 1.0, own)

    @property
    def overlap(self) -> Floats:
        pairs = zip(shares(self.factors, self.codes), self.codes, strict=True)
        shared = sum(share * (own == np.roll(own, 1)) for share, own in pairs)
        return shared * self.root_weights * np.roll(self.root_weights, 1)


def centred(rows: Predictors, means: Floats) -> Columns:
    return Columns.of(
        [x - mean for x, mean in zip(plain_columns(rows), means, strict=False)], False
    )
