"""The model matrix of a batch of rows, with the indicator columns of factors left implicit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from slopewise.numeric.double_double import DoubleDouble, Flags, Floats, Integers
from slopewise.numeric.projection import combined

if TYPE_CHECKING:
    from slopewise.numeric.compiled import Addressed


@dataclass(frozen=True, eq=False)
class Coded:
    """Columns of which each row fills at most one: a factor, perhaps times a number."""

    places: Integers  # the column of each code
    codes: Integers  # per row; len(places) for a row that fills none
    values: DoubleDouble | None  # per row; None for ones

    def pick(self, table: Floats) -> Floats:
        """Each row's entry of `table`, whose first axis runs over all columns; zero for none."""
        padded = np.concatenate([table[self.places], np.zeros_like(table[:1])])
        return padded.take(self.codes, axis=0)

    def spelled_out(self) -> list[DoubleDouble]:
        marks = np.equal.outer(range(len(self.places)), self.codes).astype(np.float64)
        return [self.values.scaled(own) if self.values else DoubleDouble(own) for own in marks]

    def weigh(self, per_row: Floats) -> Floats:
        if self.values is None:
            return per_row
        return (per_row.T * self.values.high).T


@dataclass(frozen=True, eq=False)
class Columns:
    """The columns [1 X]. Place 0 is the constant, whether or not the model has an intercept."""

    rows: int
    width: int
    intercept: bool
    places: Integers  # of the numeric columns
    numeric: Sequence[DoubleDouble]
    coded: Sequence[Coded] = ()
    _blocks: dict[bytes, Floats] = field(default_factory=dict, init=False, repr=False)
    _products: list[tuple[Floats, ...]] = field(default_factory=list, init=False, repr=False)

    @staticmethod
    def of(numeric: Sequence[Floats], intercept: bool = True) -> "Columns":
        """At least one plain column, in order."""
        width = len(numeric) + 1
        held = [DoubleDouble(column) for column in numeric]
        return Columns(len(numeric[0]), width, intercept, np.arange(1, width), held)

    def beside(self, extra: Sequence[Floats]) -> "Columns":
        """These columns with more numeric ones after them."""
        width = self.width + len(extra)
        places = np.concatenate([self.places, np.arange(self.width, width)])
        numeric = [*self.numeric, *map(DoubleDouble, extra)]
        return Columns(self.rows, width, self.intercept, places, numeric, self.coded)

    def take(self, rows: Integers | slice) -> "Columns":
        count = len(range(self.rows)[rows] if isinstance(rows, slice) else rows)
        coded = [Coded(c.places, c.codes[rows], c.values and c.values[rows]) for c in self.coded]
        return replace(self, rows=count, numeric=[x[rows] for x in self.numeric], coded=coded)

    @staticmethod
    def joined(parts: Sequence["Columns"]) -> "Columns":
        """The rows of each in turn, rounded to doubles."""

        def whole(pieces: Iterable[DoubleDouble | None]) -> DoubleDouble:
            return DoubleDouble(np.concatenate([piece.high for piece in pieces if piece]))

        numeric = [*map(whole, zip(*(part.numeric for part in parts), strict=True))]
        coded = [
            Coded(
                same[0].places,
                np.concatenate([each.codes for each in same]),
                same[0].values and whole(each.values for each in same),
            )
            for same in zip(*(part.coded for part in parts), strict=True)
        ]
        rows = sum(part.rows for part in parts)
        return replace(parts[0], rows=rows, numeric=numeric, coded=coded)

    def side_by_side(self, multiples: Floats) -> "Columns":
        """The model's columns once for each row of `multiples`, times it. None is an intercept."""
        count, first = self.width - 1 + self.intercept, int(not self.intercept)
        places, numeric, coded = [], [], []
        for at, multiple in enumerate(map(DoubleDouble, multiples)):
            start = 1 + at * count - first
            places += [start] * self.intercept + [*(start + self.places)]
            numeric += [multiple] * self.intercept + [x * multiple for x in self.numeric]
            coded += [
                Coded(start + c.places, c.codes, c.values * multiple if c.values else multiple)
                for c in self.coded
            ]
        width = 1 + len(multiples) * count
        return Columns(self.rows, width, False, np.array(places, np.intp), numeric, coded)

    def finite(self) -> Flags:
        """Whether each row holds only finite numbers."""
        finite = np.ones(self.rows, dtype=bool)
        for column in [*self.numeric, *(coded.values for coded in self.coded)]:
            if column is not None:
                finite &= np.isfinite(column.high)
        return finite

    def dense(self) -> Floats:
        """(rows, coefficients): the model matrix, with no column for an absent intercept."""
        matrix = np.zeros((self.width + 1, self.rows))
        matrix[0] = 1.0
        for place, column in zip(self.places, self.numeric, strict=True):
            matrix[place] = column.high
        for coded in self.coded:
            places = np.append(coded.places, self.width)[coded.codes]
            matrix[places, np.arange(self.rows)] = coded.weigh(np.ones(self.rows))
        return matrix[0 if self.intercept else 1 : self.width].T

    def _centred(self, centre: Floats) -> Floats:
        """Kept, since a batch's residuals and leverages both start from it."""
        if (key := centre.tobytes()) not in self._blocks:
            block = np.empty((len(self.numeric) + 1, self.rows))
            block[0] = 1.0
            for row, place, column in zip(block[1:], self.places, self.numeric, strict=True):
                np.subtract(column.high, centre[place], out=row)
                if column.low is not None:
                    row += column.low
            self._blocks.clear()
            self._blocks[key] = block
        return self._blocks[key]

    def times_once(self, centre: Floats, matrix: Floats) -> Floats:
        """As `times`, but kept and so read-only: a batch's leverages and scores both need it."""
        if not any(own is matrix and about is centre for about, own, _ in self._products):
            self._products[:] = [(centre, matrix, self.times(centre, matrix))]
            self._products[0][2].flags.writeable = False
        return self._products[0][2]

    def times(self, centre: Floats, matrix: Floats) -> Floats:
        """(columns − centre) @ matrix. Only numeric columns have a centre."""
        block, own = self._centred(centre), matrix[[0, *self.places]]
        # A factor adds whole rows; otherwise long runs down each column are quicker.
        product: Floats = block.T @ own if self.coded else combined(block.T, own)
        for coded in self.coded:
            product += coded.weigh(coded.pick(matrix))
        return product

    @cached_property
    def _addressed(self) -> "Addressed":
        from slopewise.numeric.compiled import Addressed

        return Addressed([column.high for column in self.numeric])

    def times_compiled(self, centre: Floats, vector: Floats) -> Floats:
        """As `times`, reading the columns where they lie."""
        from slopewise.numeric.compiled_sums import add_levels, add_multiples

        product, places = np.full(self.rows, vector[0]), self.places
        add_multiples(product, self._addressed.addresses, centre[places], vector[places])
        for coded in self.coded:
            if coded.values is None:
                add_levels(
                    product,
                    np.ascontiguousarray(coded.codes, np.int64),
                    np.append(vector[coded.places], 0.0),
                )
            else:
                product += coded.weigh(coded.pick(vector))
        return product

    def sums(self, centre: Floats, weights: Floats) -> Floats:
        """weights @ (columns − centre), in plain doubles."""
        totals = np.zeros(self.width)
        totals[[0, *self.places]] = self._centred(centre) @ weights
        for coded in self.coded:
            sums = np.bincount(coded.codes, coded.weigh(weights), len(coded.places) + 1)
            totals[coded.places] = sums[:-1]
        return totals

    def sums_compiled(self, centre: Floats, weights: Floats) -> Floats:
        from slopewise.numeric.compiled_sums import grouped_products, weighted_sums

        totals, own = np.zeros(self.width), np.zeros(len(self.places))
        weighted_sums(own, self._addressed.addresses, centre[self.places], weights)
        totals[0], totals[self.places] = weights.sum(), own
        for coded in self.coded:
            sums = grouped_products(coded.codes, len(coded.places) + 1, [coded.weigh(weights)])
            totals[coded.places] = sums.high[:-1]
        return totals

    def times_precisely(self, centre: Floats, matrix: DoubleDouble, norms: Floats) -> DoubleDouble:
        """As `times`, for a product that cancels. `norms` are powers of two near the columns'."""
        places = [0, *self.places]
        block = DoubleDouble.zeros(len(places), self.rows)
        block[0] = 1.0
        for k, column in enumerate(self.numeric, 1):
            block[k] = column - centre[places[k]]
        balance = norms[places, None]
        product = block.scaled(1 / balance).T @ matrix[places].scaled(balance)
        for coded in self.coded:
            part = DoubleDouble(coded.pick(matrix.high), coded.pick(matrix.rest))
            product = product + (part if coded.values is None else part * coded.values[:, None])
        return product

    def quadratic(self, centre: Floats, matrix: Floats) -> Floats:
        """Each centred row's z′ matrix z, at a cost that does not grow with a factor's levels."""
        places = [0, *self.places]
        block = self._centred(centre)
        total: Floats = np.einsum("kn,kn->n", matrix[np.ix_(places, places)] @ block, block)
        for index, coded in enumerate(self.coded):
            inner = 2 * np.einsum("nk,kn->n", coded.pick(matrix[:, places]), block)
            inner += coded.weigh(coded.pick(np.diag(matrix)))
            for other in self.coded[:index]:
                pairs = np.pad(matrix[np.ix_(coded.places, other.places)], (0, 1))
                inner += 2 * other.weigh(pairs[coded.codes, other.codes])
            total += coded.weigh(inner)
        return total
