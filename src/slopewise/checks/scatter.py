"""The residuals of the rows in hand, which each check cleans of its defect for the next."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from slopewise.checks.axes import Axis, axes_of
from slopewise.fitting.residuals import Residuals
from slopewise.numeric import projection
from slopewise.numeric.double_double import Flags, Floats, Integers


@dataclass(frozen=True, eq=False)
class Scatter:
    """Every row is multiplied by `scale`, so that a sound model's errors are all alike."""

    numbers: Integers
    axes: Sequence[Axis]
    linked: Flags  # whether the row came straight after the one before it here
    scale: Floats
    basis: Floats  # (rows, rank), orthonormal
    residual: Floats
    tied: Floats | None = None  # the correlation with the row before that groups' effects cause
    carry: float = 0.0  # the share of the row before that has been taken from each row
    normal: bool = True  # whether the model says so of its errors
    gain: float = 1.0  # the scatter on a link's scale, where that is more than 1
    least: float = 0.0  # the errors' variance is no lower, if the model gives it
    tests: int = 1  # the equations that share the risk of a false alarm

    @staticmethod
    def of(rows: Residuals, linked: Flags, keep: Flags) -> Scatter:
        """Refitted to the rows kept, less any that it fits exactly, which say nothing of errors."""
        weighted, tied = rows.weighted, None
        if rows.taken is not None and rows.overlap is not None:  # undo what groups' effects took
            keep, left = keep & (rows.taken < 1), np.sqrt(1 - rows.taken % 1)
            weighted, tied = weighted / left, -rows.overlap / left / np.roll(left, 1)
        basis, sigma = projection.orthonormal(rows.basis[keep]), rows.solution.sigma
        free = ~np.isnan(projection.slack_of(projection.leverages(basis)))
        if not free.all():
            keep = keep.copy()
            keep[keep] = free
            basis = projection.orthonormal(basis[free])
        return Scatter(
            rows.numbers[keep],
            [axis.where(keep) for axis in axes_of(rows)],
            (linked & np.append(False, keep[:-1]))[keep],
            rows.root_weights[keep] / sigma,  # so that fourth powers cannot overflow
            basis,
            projection.unexplained(basis, weighted[keep] / sigma),
            None if tied is None else tied[keep],
        )

    def __len__(self) -> int:
        return len(self.residual)

    @property
    def df(self) -> int:
        return len(self) - int(self.basis.shape[1])

    @cached_property
    def sse(self) -> float:
        return float(self.residual @ self.residual)

    @property
    def sigma(self) -> float:
        return float(np.sqrt(self.sse / max(self.df, 1)))

    @cached_property
    def slack(self) -> Floats:
        """1 less the leverage."""
        return np.nan_to_num(
            projection.slack_of(projection.leverages(self.basis)), nan=projection.LEVERAGE_ROUNDING
        )

    @cached_property
    def standardised(self) -> Floats:
        return self.residual / np.sqrt(self.slack) / (self.sigma or 1.0)

    def novel(self, terms: Floats) -> Floats:
        """An orthonormal basis of what the terms would add to the model."""
        terms = self._less_carried(terms * self.scale[:, None])
        left = projection.unexplained(self.basis, terms)
        squares = np.einsum("nk,nk->k", terms, terms)
        return projection.combined(left, projection.orthonormaliser(left, squares))

    def with_terms(self, terms: Floats) -> Scatter:
        # Made orthonormal twice, so that an exact curve leaves no more than rounding.
        novel = projection.orthonormal(projection.unexplained(self.basis, self.novel(terms)))
        residual = projection.unexplained(novel, self.residual)
        return replace(self, basis=np.hstack([self.basis, novel]), residual=residual)

    def evened(self, spread: Floats) -> Scatter:
        """Refitted with each row's error divided by its spread."""
        basis = projection.orthonormal(self.basis / spread[:, None])
        residual = projection.unexplained(basis, self.residual / spread)
        return replace(self, scale=self.scale / spread, basis=basis, residual=residual)

    def differenced(self, rho: float) -> Scatter:
        """Refitted as Prais and Winsten do, for errors that carry over by `rho`. A last step."""
        carried = replace(self, carry=rho)
        basis = projection.orthonormal(carried._less_carried(self.basis))
        residual = carried._less_carried(self.residual[:, None])[:, 0]
        return replace(carried, basis=basis, residual=projection.unexplained(basis, residual))

    def _less_carried(self, columns: Floats) -> Floats:
        if not self.carry:
            return columns
        new = columns - self.carry * np.roll(columns, 1, axis=0)
        return np.where(self.linked[:, None], new, columns * (1 - self.carry**2) ** 0.5)

    def serial(self, columns: Floats) -> Floats:
        """Each column's correlation with its value in the row before, about zero."""
        if not self.linked.any():
            return np.zeros(columns.shape[1])
        places = np.flatnonzero(self.linked)
        now, before = columns[places], columns[places - 1]
        squares = np.einsum("nk,nk->k", now, now) + np.einsum("nk,nk->k", before, before)
        serial: Floats = 2 * np.einsum("nk,nk->k", now, before) / np.where(squares > 0, squares, 1)
        return serial


def inflation(errors: float, term: float) -> float:
    """How much dependence multiplies a slope's variance, from the two lag-1 correlations."""
    both = min(errors * term, 0.9999)
    return (1 + both) / (1 - both)
