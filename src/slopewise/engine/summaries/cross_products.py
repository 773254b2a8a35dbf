"""The main summary: weighted cross-products of [1 X y], in double-double."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import DoubleDouble, Flags, Floats
from slopewise.numeric.kernels import Kernel, cross_products, grouped_products, shifted

_FEW_PRODUCTS = 1 << 16  # up to here a factor is quicker as plain columns than group by group


@dataclass(frozen=True, eq=False)
class CrossProducts:
    """Cross-products of the columns less their shifts, which keep offsets from costing digits."""

    rows: int
    matrix: DoubleDouble
    shifts: Floats
    numeric: Flags  # the columns that may be shifted: all but the constant and a factor's
    errors: Floats  # entry (i, j) is wrong by about sqrt(errors[i] * errors[j]) at most
    relative_error: float
    log_weights: float
    ends: Floats | None = None  # (numeric columns, 2): the least and greatest value, if known

    @staticmethod
    def of(
        columns: Columns,
        response: DoubleDouble,
        weights: Floats | None = None,
        kernel: Kernel = Kernel.PRECISE,
        logs: bool = True,
    ) -> CrossProducts:
        """A NaN or infinity in a column shows on the diagonal.

        Weights must be positive, or may be 0 if their `logs` are not wanted.
        """
        size = columns.width + 1
        matrix, shifts = DoubleDouble.zeros(size, size), np.zeros(size)
        places = np.append(columns.places, columns.width)
        numeric = np.zeros(size, dtype=bool)
        numeric[places] = True
        ends = None
        if columns.rows:
            values = [*columns.numeric, response]
            # A value from the middle of the data: whole numbers stay whole, and constants vanish.
            sample = np.sort([column.high[:: columns.rows // 32 + 1] for column in values])
            shifts[places] = sample[:, sample.shape[1] // 2]
            is_small = kernel is Kernel.PRECISE and columns.rows * size**2 <= _FEW_PRODUCTS
            with np.errstate(all="ignore"):
                for coded in columns.coded if is_small else ():
                    values, places = values + coded.spelled_out(), np.append(places, coded.places)
                block, ends = cross_products(values, shifts[places], weights, kernel)
                matrix[np.ix_([0, *places], [0, *places])] = block
                if columns.coded and not is_small:
                    _add_factors(matrix, columns, response, shifts, weights, kernel)
        relative = np.full(size, kernel.error)
        if indicators := [coded.places for coded in columns.coded if coded.values is None]:
            # Sums within groups are exact but for 2^-51, the rounding of each row's own product.
            relative[np.concatenate([[0], *indicators])] = min(kernel.error, 2**-102 / kernel.error)
        errors = relative * np.diag(matrix.high)
        log_weights = float(np.log(weights).sum()) if logs and weights is not None else 0.0
        return CrossProducts(
            columns.rows, matrix, shifts, numeric, errors, kernel.error, log_weights, ends
        )

    @property
    def weight(self) -> float:
        return float(self.matrix.high[0, 0])

    @property
    def means(self) -> Floats:
        return self.shifts + self.matrix[0].high / self.weight

    def about(self, shifts: Floats) -> CrossProducts:
        """The same rows under other shifts."""
        moved = np.flatnonzero(shifts != self.shifts)
        if not len(moved):
            return self
        with np.errstate(all="ignore"):
            step = DoubleDouble(self.shifts[moved]) - shifts[moved]
            matrix = self.matrix.copy()
            matrix[moved] = matrix[moved] + step[:, None] * matrix[0]
            matrix[:, moved] = matrix[:, moved] + matrix[:, :1] * step
            errors = self.errors.copy()
            errors[moved] = np.maximum(errors, self.relative_error * np.diag(matrix.high))[moved]
        return replace(self, matrix=matrix, shifts=shifts, errors=errors)

    def merge(self, other: CrossProducts) -> CrossProducts:
        both = self._combined(other, 1) if self.rows else other
        if self.ends is None or other.ends is None:
            return both
        ends = np.sort(np.hstack([self.ends, other.ends]))
        return replace(both, ends=ends[:, [0, -1]])

    def without(self, part: CrossProducts) -> CrossProducts:
        """These rows less some of them, as for a training fold."""
        return self._combined(part, -1)

    def _combined(self, other: CrossProducts, sign: int) -> CrossProducts:
        if not other.rows:
            return self
        # The heavier side's shifts are nearer the mean of the whole.
        shifts = self.shifts if self.weight >= other.weight else other.shifts
        left, right = self.about(shifts), other.about(shifts)
        with np.errstate(all="ignore"):
            matrix = left.matrix + right.matrix.scaled(sign)
        return CrossProducts(
            self.rows + sign * other.rows,
            matrix,
            shifts,
            self.numeric,
            left.errors + right.errors,
            max(self.relative_error, other.relative_error),
            self.log_weights + sign * other.log_weights,
        )

    def plus(self, multiples: Floats, centre: Floats) -> CrossProducts:
        """With (columns − centre) @ multiples added to the response. Both run over [1 X]."""
        matrix, shifts = self.matrix.copy(), self.shifts.copy()
        shifts[-1] += multiples[0] + multiples[1:] @ (shifts[1:-1] - centre[1:])
        recipe = np.array([0.0, *multiples[1:], 1.0])
        matrix[:, -1] = (matrix * recipe).sum()
        matrix[-1] = (matrix.T * recipe).sum()
        return replace(self, matrix=matrix, shifts=shifts, ends=None)

    def select(self, places: list[int]) -> CrossProducts:
        """Another model on the same rows: `places` starts with 0 and ends with its response."""
        kept = {name: getattr(self, name)[places] for name in ("shifts", "numeric", "errors")}
        return replace(self, matrix=self.matrix[np.ix_(places, places)], ends=None, **kept)


def _add_factors(
    matrix: DoubleDouble,
    columns: Columns,
    response: DoubleDouble,
    shifts: Floats,
    weights: Floats | None,
    kernel: Kernel,
) -> None:
    """Fill in the products of indicator columns, which are sums within groups of rows."""
    partners: dict[int, list[DoubleDouble]] = {0: []}
    places = [*columns.places, columns.width]
    for place, column in zip(places, [*columns.numeric, response], strict=True):
        shift = shifts[place]
        exact = kernel is Kernel.PRECISE
        partners[place] = [column - shift if exact else DoubleDouble(shifted(column, shift))]
    counting = next((coded for coded in reversed(columns.coded) if coded.values is None), None)
    for index, coded in enumerate(columns.coded):
        size = len(coded.places) + 1
        values = [] if coded.values is None else [coded.values]
        own = values if weights is None else [*values, DoubleDouble(weights)]
        for place, partner in partners.items():
            sums = grouped_products(coded.codes, size, own + partner, kernel)
            matrix[coded.places, place] = matrix[place, coded.places] = sums[:-1]
            if coded is counting:  # the constant's sums are then as exact as the groups'
                matrix[0, place] = matrix[place, 0] = sums.sum()
        squares = grouped_products(coded.codes, size, own + values, kernel)
        matrix[coded.places, coded.places] = squares[:-1]
        for other in columns.coded[:index]:
            span = len(other.places) + 1
            factors = own if other.values is None else [*own, other.values]
            sums = grouped_products(coded.codes * span + other.codes, size * span, factors, kernel)
            table = sums[np.arange(size * span).reshape(size, span)[:-1, :-1]]
            matrix[np.ix_(coded.places, other.places)] = table
            matrix[np.ix_(other.places, coded.places)] = table.T
