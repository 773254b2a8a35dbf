"""Least squares in many groups at once, in doubles, with a bound that says where that is enough."""

from dataclasses import dataclass

import numpy as np

from slopewise.fitting.least_squares import FEWEST_DIGITS, LARGEST, SMALLEST
from slopewise.models.linear.group_sums import GroupSums, slope_columns
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import Flags, Floats, Integers

# What is left of a column must so far exceed its rounding, or the one solver might alias it.
_ROUNDING_MARGIN = 64


@dataclass(frozen=True, eq=False)
class GroupSolution:
    """As a `Solution`, but over [X y], and with the groups along the last axis."""

    sums: GroupSums
    intercept: bool
    combinations: Floats  # row j gives what is left of column j after those before it
    remainders: Floats
    explained: Floats
    settled: Flags  # no column is aliased, the fit is not exact, and the figures have their digits

    @property
    def rank(self) -> int:
        return len(self.remainders) - 1 + self.intercept

    @property
    def df_residual(self) -> Floats:
        return self.sums.rows - self.rank

    @property
    def sigma(self) -> Floats:
        return np.asarray(np.sqrt(self.remainders[-1] / self.df_residual))

    def estimates(self) -> Floats:
        slopes, means = -self.combinations[-1, :-1], self.sums.means
        constant = means[-1] - np.einsum("jg,jg->g", slopes, means[:-1])
        return np.vstack([constant, slopes]) if self.intercept else slopes

    def std_errors(self) -> Floats:
        root = self.combinations[:-1, :-1] / np.sqrt(self.remainders[:-1, None])
        variances = np.einsum("ijg,ijg->jg", root, root)
        if self.intercept:
            origin = np.einsum("ijg,jg->ig", root, self.sums.means[:-1])
            variances = np.vstack([1 / self.sums.weight + np.sum(origin**2, axis=0), variances])
        return np.asarray(self.sigma * np.sqrt(variances))

    def _centred(self, columns: Columns, groups: Integers) -> list[Floats]:
        if not self.intercept:
            return [x.high for x in slope_columns(columns)]
        centres = zip(slope_columns(columns), self.sums.shifts, self.sums.offsets, strict=False)
        return [x.high - shift[groups] + x.rest - offset[groups] for x, shift, offset in centres]

    def fitted(self, columns: Columns, groups: Integers) -> Floats:
        fitted = self.intercept * self.sums.means[-1][groups]
        for x, multiple in zip(self._centred(columns, groups), self.combinations[-1], strict=False):
            fitted -= multiple[groups] * x
        return np.asarray(fitted)

    def distances(self, columns: Columns, groups: Integers) -> Floats:
        """Each row's x′(X′WX)⁻¹x, in its own group."""
        centred = self._centred(columns, groups)
        distances: Floats = self.intercept / self.sums.weight[groups]
        for i, x in enumerate(centred):
            left = x + sum(self.combinations[i, j][groups] * centred[j] for j in range(i))
            distances += left**2 / self.remainders[i][groups]
        return distances


@np.errstate(all="ignore")
def solve_groups(sums: GroupSums, intercept: bool, rounding: float) -> GroupSolution:
    """`rounding` is the relative error of a cell, as it was stored."""
    matrix, errors, means, width = sums.matrix(), sums.errors, sums.means, len(sums.shifts)
    diagonal, about_zero = (np.arange(width),) * 2, sums.weight * means**2
    norms = np.sqrt(matrix[diagonal] + about_zero)
    if not intercept:
        matrix += sums.weight * means[:, None] * means
        errors = errors + 2.0**-51 * about_zero
    combinations, explained = np.zeros_like(matrix), np.zeros(len(sums.rows))
    combinations[diagonal] = 1.0
    for j in range(width - 1):
        for i in range(j + 1, width):
            multiple = matrix[i, j] / matrix[j, j]
            matrix[i, j + 1 : i + 1] -= multiple * matrix[j + 1 : i + 1, j]
            combinations[i, : j + 1] -= multiple * combinations[j, : j + 1]
        explained += matrix[-1, j] ** 2 / matrix[j, j]
    remainders = matrix[diagonal]
    doubts = np.einsum("ijg,ijg,jg->ig", combinations, combinations, errors)
    floors = _ROUNDING_MARGIN * rounding * np.einsum("ijg,jg->ig", np.abs(combinations), norms)
    sizes = np.vstack([norms, np.sqrt(sums.weight)]) / np.sqrt(sums.rows)
    settled = (
        (remainders > np.maximum(doubts * 10.0**FEWEST_DIGITS, floors**2)).all(axis=0)
        & ((sizes > SMALLEST) & (sizes < LARGEST)).all(axis=0)
        & (sums.rows > width - 1 + intercept)
    )
    return GroupSolution(sums, intercept, combinations, remainders, explained, settled)
