"""Arrays of numbers held as the unrounded sum of two doubles: about 32 digits."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]
Ends: TypeAlias = tuple[float, float]  # the least and the greatest

# A product of two 20-bit slices, summed over 4,096 rows, still fits the 53 bits of a double.
SLICE_BITS = 20
SLICE_ROWS = 4096
_CACHED = 1 << 14  # cells
_SLICED = 1 << 20  # cells of a matrix that are cut into slices at once
_Operation: TypeAlias = Callable[["DoubleDouble", "Operand"], "DoubleDouble"]


def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded sum and its exact rounding error."""
    total = a + b
    share = total - a
    return total, (a - (total - share)) + (b - share)


def _halves(a: Any) -> tuple[Any, Any]:
    stretched = a * 134217729.0  # 2^27 + 1
    top = stretched - (stretched - a)
    return top, a - top


def two_product(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded product and its exact rounding error."""
    product = a * b
    (a_top, a_rest), (b_top, b_rest) = _halves(a), _halves(b)
    return product, ((a_top * b_top - product) + a_top * b_rest + a_rest * b_top) + a_rest * b_rest


def _normalised(high: Any, low: Any) -> DoubleDouble:
    total = high + low
    return DoubleDouble(total, low - (total - high))


def _in_blocks(operation: _Operation) -> _Operation:
    """A matrix is taken a few rows at a time, so that the many temporaries stay in the cache."""

    def blockwise(left: DoubleDouble, right: Operand) -> DoubleDouble:
        right = DoubleDouble.of(right)
        if getattr(left.high, "size", 1) * getattr(right.high, "size", 1) < _CACHED:
            return operation(left, right)
        shape = np.broadcast_shapes(np.shape(left.high), np.shape(right.high))
        if (step := max(1, _CACHED // max(1, math.prod(shape[1:])))) * 2 > shape[0]:
            return operation(left, right)
        result = DoubleDouble(np.empty(shape), np.empty(shape))
        for start in range(0, shape[0], step):
            rows = slice(start, start + step)
            a, b = (
                x[rows] if np.shape(x.high)[:1] == shape[:1] and x.high.ndim == len(shape) else x
                for x in (left, right)
            )
            result[rows] = operation(a, b)
        return result

    return blockwise


@dataclass(frozen=True, eq=False)
class DoubleDouble:
    """`high` is the nearest double and `low` the rest; None says that there is no rest."""

    high: Floats
    low: Floats | None = None

    # Makes `array * DoubleDouble` use our operators.
    __array_ufunc__ = None

    @staticmethod
    def of(value: DoubleDouble | ArrayLike) -> DoubleDouble:
        if isinstance(value, DoubleDouble):
            return value
        return DoubleDouble(np.asarray(value, dtype=np.float64))

    @staticmethod
    def zeros(*shape: int) -> DoubleDouble:
        return DoubleDouble(np.zeros(shape), np.zeros(shape))

    @property
    def rest(self) -> Floats:
        return np.zeros_like(self.high) if self.low is None else self.low

    @property
    def T(self) -> DoubleDouble:
        return DoubleDouble(self.high.T, None if self.low is None else self.low.T)

    def copy(self) -> DoubleDouble:
        """A copy that can be assigned to."""
        return DoubleDouble(self.high.copy(), self.rest.copy())

    def __getitem__(self, index: Any) -> DoubleDouble:
        return DoubleDouble(self.high[index], None if self.low is None else self.low[index])

    def __setitem__(self, index: Any, value: Operand) -> None:
        assert self.low is not None
        value = DoubleDouble.of(value)
        self.high[index] = value.high
        self.low[index] = 0.0 if value.low is None else value.low

    def __neg__(self) -> DoubleDouble:
        return DoubleDouble(-self.high, None if self.low is None else -self.low)

    @_in_blocks
    def __add__(self, other: Operand) -> DoubleDouble:
        other = DoubleDouble.of(other)
        total, error = two_sum(self.high, other.high)
        if self.low is None and other.low is None:
            return DoubleDouble(total, error)
        for low in (self.low, other.low):
            if low is not None:
                error = error + low
        return DoubleDouble(*two_sum(total, error))

    def __sub__(self, other: Operand) -> DoubleDouble:
        return self + -DoubleDouble.of(other)

    @_in_blocks
    def __mul__(self, other: Operand) -> DoubleDouble:
        other = DoubleDouble.of(other)
        product, error = two_product(self.high, other.high)
        if self.low is None and other.low is None:
            return DoubleDouble(product, error)
        if other.low is not None:
            error = error + self.high * other.low
        if self.low is not None:
            error = error + self.low * other.high
        return _normalised(product, error)

    @_in_blocks
    def __truediv__(self, other: Operand) -> DoubleDouble:
        other = DoubleDouble.of(other)
        first = self.high / other.high
        product, error = two_product(other.high, first)
        left = (self.high - product) - error
        left = left if self.low is None else left + self.low
        left = left if other.low is None else left - other.low * first
        return _normalised(first, left / other.high)

    def __pow__(self, exponent: int) -> DoubleDouble:
        if exponent < 1:
            one = DoubleDouble(np.ones_like(self.high))
            return one / self**-exponent if exponent else one
        if exponent == 1:
            return self
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half

    def __matmul__(self, other: DoubleDouble) -> DoubleDouble:
        """The matrix product, to 32 digits of the largest entries of each row and column."""
        (height, inner), width = self.high.shape, other.high.shape[1]
        total = DoubleDouble.zeros(height, width)
        step = min(max(_SLICED // max(width, 1), 1), SLICE_ROWS)
        for start in range(0, inner, step):
            block = slice(start, start + step)
            right = slices(other[block].T)[::-1]
            falling, sums = np.hstack(list(right)), np.hstack(list(np.cumsum(right, axis=0)))
            size, down = right.shape[2], max(_SLICED // 2 // max(width, right.shape[2]), 1)
            for top in range(0, height, down):
                rows = slice(top, top + down)
                left = np.hstack(list(slices(self[rows, block])))
                # Slices whose orders add up alike lie on one grid, so one call sums them exactly.
                first, second, third = (
                    DoubleDouble(left[:, : count * size] @ falling[:, (4 - count) * size :].T)
                    for count in (1, 2, 3)
                )
                # What is left, below 2^-60 of the whole, needs no exact sum.
                part = (first + second) + (third + left @ sums.T)
                total[rows] = total[rows] + part if start else part
        return total

    def scaled(self, power_of_two: Any) -> DoubleDouble:
        """An exact product, for a factor that is a power of two, zero or their negative."""
        low = None if self.low is None else self.low * power_of_two
        return DoubleDouble(self.high * power_of_two, low)

    def sqrt(self) -> DoubleDouble:
        root = DoubleDouble(np.sqrt(self.high))
        error = (self - root * root).high / np.where(root.high > 0, 2 * root.high, 1.0)
        return _normalised(root.high, error)

    def sum(self) -> DoubleDouble:
        """Along the last axis, for terms below 1e300."""
        if self.high.shape[-1] == 1:
            return self[..., 0].copy()
        if self.high.ndim > 1 and len(self.high) > 1 and self.high.size > 4 * _CACHED:
            total, half = DoubleDouble.zeros(*self.high.shape[:-1]), len(self.high) // 2
            for rows in (slice(half), slice(half, None)):  # until the temporaries fit the cache
                total[rows] = self[rows].sum()
            return total
        terms = self.high if self.low is None else np.concatenate([self.high, self.low], axis=-1)
        first, second, rest = (part.sum(axis=-1) for part in summable(terms, 2))
        total, error = two_sum(first, second)
        return DoubleDouble(*two_sum(total, error + rest))


Operand: TypeAlias = DoubleDouble | Floats | float


def power_of_two_above(magnitude: Any) -> Any:
    return np.ldexp(1.0, np.frexp(magnitude)[1])


def summable(terms: Floats, count: int) -> Iterator[Floats]:
    """So many parts that add up along the last axis with no rounding, and then the tiny rest.

    Each is rounded to a grid that is coarse enough for the number of terms.
    """
    bits = 52 - terms.shape[-1].bit_length()
    largest = np.abs(terms).max(axis=-1, keepdims=True, initial=0.0)
    rounder = power_of_two_above(largest) * (1.5 * 2.0 ** (52 - bits))
    for _ in range(count):
        yield (part := (terms + rounder) - rounder)
        terms, rounder = terms - part, rounder * 2.0**-bits
    yield terms


def slices(matrix: DoubleDouble) -> Floats:
    """Cut (k, n) into (4, k, n) that add up to it.

    In each row the first three lie on grids 20 bits apart, so BLAS sums their products with no
    rounding. The fourth holds what is left, below 2^-60 of the row's largest entry.
    """
    cut = np.empty((4, *matrix.high.shape))
    rest = cut[3]
    rest[...] = matrix.high
    largest = np.maximum(rest.max(axis=1, initial=0.0), -rest.min(axis=1, initial=0.0))
    # Adding and removing this rounds to the slice's grid.
    rounder = power_of_two_above(largest)[:, None] * 1.5 * 2.0 ** (52 - SLICE_BITS)
    for order in range(3):
        piece = cut[order]
        np.add(rest, rounder, out=piece)
        if order == 2 and matrix.low is not None:
            piece += matrix.low
        piece -= rounder
        rest -= piece
        rounder *= 2.0**-SLICE_BITS
    if matrix.low is not None:
        rest += matrix.low
    return cut
