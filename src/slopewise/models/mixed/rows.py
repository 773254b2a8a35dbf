"""What the groups' effects add to a row's fit, and take from its residual."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slopewise.fitting.residuals import Residuals
from slopewise.formula.design import Predictors
from slopewise.models.mixed.blocks import Block
from slopewise.models.mixed.effects import Effects
from slopewise.numeric.double_double import Floats, Integers


@dataclass(frozen=True, eq=False)
class Placed:
    """Some rows in the groups of one block. Variances are over σ²."""

    effects: Effects
    columns: Floats
    codes: Integers  # -1 for a new group

    @staticmethod
    def of(block: Block, effects: Effects, rows: Predictors) -> "Placed":
        return Placed(effects, block.columns(rows), block.groups.of(rows))

    def _times(self, table: Floats) -> Floats:
        known = np.where(self.codes[:, None] >= 0, self.columns, 0.0)
        return np.asarray(np.einsum("nk,nk...->n...", known, table[self.codes]))

    @property
    def value(self) -> Floats:
        return self._times(self.effects.values)

    @property
    def shares(self) -> Floats:
        return self._times(self.effects.shares)

    @cached_property
    def doubt(self) -> Floats:
        """A root of the variance of a known group's effect."""
        return self._times(self.effects.given_rest)

    @property
    def unknown(self) -> Floats:
        """The variance of a new group's effect."""
        return np.where(
            self.codes < 0, np.sum((self.columns @ self.effects.root) ** 2, axis=1), 0.0
        )


@dataclass(frozen=True, eq=False)
class Conditional(Residuals):
    """About each row's own groups."""

    blocks: Sequence[tuple[Block, Effects]]

    @cached_property
    def placed(self) -> list[Placed]:
        return [Placed.of(*pair, self.observations) for pair in self.blocks]

    @cached_property
    def residual(self) -> Floats:
        marginal = self.solution.residuals(self.columns, self.observations.response)
        return marginal - sum(each.value for each in self.placed)

    @cached_property
    def whitened(self) -> Floats:
        return self.solution.whiten(self.columns)

    @cached_property
    def basis(self) -> Floats:
        """What the groups' effects leave of the columns."""
        return (self.whitened - sum(each.shares for each in self.placed)) * self.root_weights[
            :, None
        ]

    @cached_property
    def distance(self) -> Floats:
        return np.asarray(np.sum(self.basis**2, axis=1) / self.root_weights**2)

    @property
    def remoteness(self) -> Floats:
        return np.asarray(np.sum(self.whitened**2, axis=1))

    @cached_property
    def taken(self) -> Floats:
        own = sum(np.sum(each.doubt**2, axis=1) for each in self.placed)
        return np.minimum(own * self.root_weights**2, 0.99)

    @property
    def overlap(self) -> Floats:
        shared = sum(
            np.sum(each.doubt * np.roll(each.doubt, 1, 0), axis=1)
            * (each.codes == np.roll(each.codes, 1))
            for each in self.placed
        )
        return shared * self.root_weights * np.roll(self.root_weights, 1)
