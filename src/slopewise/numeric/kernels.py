"""Weighted cross-products of shifted columns: precisely, or fast and with an error bound."""

from collections.abc import Sequence
from enum import Enum
from functools import reduce
from operator import add, mul

import numpy as np

from slopewise.numeric.double_double import (
    SLICE_ROWS,
    DoubleDouble,
    Floats,
    Integers,
    slices,
    summable,
)

_WIDE = 64  # columns, past which 16 products for each pair take too much memory


class Kernel(Enum):
    PRECISE = "precise"
    FAST = "fast"  # through BLAS, which needs no start-up
    COMPILED = "compiled"  # the same sums as FAST, through Numba

    @property
    def error(self) -> float:
        """The error in a cross-product, relative to the norms of its two shifted columns.

        Where values repeat, roundings all lean one way; the fast bounds allow for that.
        """
        return {"precise": 2.0**-102, "fast": 2.0**-45, "compiled": 2.0**-49}[self.value]


def cross_products(
    columns: Sequence[DoubleDouble], shifts: Floats, weights: Floats | None, kernel: Kernel
) -> tuple[DoubleDouble, Floats | None]:
    """Z′WZ for Z = [1, columns − shifts], and the columns' ends if the kernel sees them."""
    if kernel is Kernel.PRECISE:
        return _precise(columns, shifts, weights), None
    # A power or product is shifted before it is rounded, so that its offset costs no digits.
    plain = [
        shifted(c, s) if c.low is not None else c.high for c, s in zip(columns, shifts, strict=True)
    ]
    shifts = np.where([column.low is None for column in columns], shifts, 0.0)
    if kernel is Kernel.FAST:
        return _fast(plain, shifts, weights), None
    from slopewise.numeric import compiled

    return compiled.cross_products(plain, shifts, weights)


def shifted(column: DoubleDouble, shift: float) -> Floats:
    return column.high - shift if column.low is None else (column.high - shift) + column.low


def _precise(
    columns: Sequence[DoubleDouble], shifts: Floats, weights: Floats | None
) -> DoubleDouble:
    width, rows = len(columns) + 1, len(columns[0].high)

    def of_slice(start: int) -> DoubleDouble:
        window = slice(start, start + SLICE_ROWS)
        block = DoubleDouble.zeros(width, min(SLICE_ROWS, rows - start))
        block[0] = 1.0
        for k, column in enumerate(columns, 1):
            block[k] = column[window]
        block = block - np.append(0.0, shifts)[:, None]
        if weights is not None:
            block = block * DoubleDouble(weights[window]).sqrt()
        if width > _WIDE:
            return block @ block.T
        cut = slices(block).reshape(4 * width, -1)
        pairs = (cut @ cut.T).reshape(4, width, 4, width).transpose(1, 3, 0, 2)
        return DoubleDouble(pairs.reshape(width, width, 16)).sum()

    return reduce(add, map(of_slice, range(0, max(rows, 1), SLICE_ROWS)))


def _fast(columns: Sequence[Floats], shifts: Floats, weights: Floats | None) -> DoubleDouble:
    width, rows = len(columns) + 1, len(columns[0])
    buffer = np.ones((width, SLICE_ROWS))
    sums = np.empty((-(-rows // SLICE_ROWS), width, width))
    for index, start in enumerate(range(0, rows, SLICE_ROWS)):
        window = slice(start, start + SLICE_ROWS)
        block = buffer[:, : rows - start]
        for k, column in enumerate(columns, 1):
            np.subtract(column[window], shifts[k - 1], out=block[k])
        if weights is not None:
            block[1:] *= np.sqrt(weights[window], out=block[0])
        np.matmul(block, block.T, out=sums[index])
    return DoubleDouble(sums.transpose(1, 2, 0)).sum()


def grouped_products(
    groups: Integers, size: int, factors: Sequence[DoubleDouble], kernel: Kernel
) -> DoubleDouble:
    """For each of `size` groups, the sum over its rows of the product of `factors`."""
    if not factors:
        return DoubleDouble(np.bincount(groups, minlength=size).astype(np.float64))
    if kernel is Kernel.COMPILED:
        from slopewise.numeric import compiled_sums

        first, *others = (factor.high for factor in factors)
        pair = [first, reduce(mul, others)] if others else [first]
        return compiled_sums.grouped_products(groups, size, pair)
    precise = kernel is Kernel.PRECISE
    product = factors[0]
    for factor in factors[1:]:
        product = product * factor if precise else DoubleDouble(product.high * factor.high)
    parts = [*summable(product.high, 1 + precise), *([] if product.low is None else [product.low])]
    return reduce(add, (DoubleDouble.of(np.bincount(groups, part, size)) for part in parts))
