"""Compiled cross-products within groups."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray, types
from numba.core import cgutils
from numba.extending import intrinsic

from slopewise.numeric.compiled import Addressed, at_once, doubles_at, integers_at
from slopewise.numeric.double_double import Floats, Integers

_AHEAD = 12  # rows


def _prefetch(typing: Any, address: Any) -> Any:
    """Rows in no order would otherwise each wait on memory for their group's cells."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(32)
        given = builder.inttoptr(arguments[0], ir.IntType(8).as_pointer()), *map(word, (1, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in given])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, given)
        return context.get_dummy_value()

    return types.void(types.int64), emit


prefetch = intrinsic(_prefetch)


@at_once("void(i8, i8[::1], i8, i8, f8[:, ::1])", fastmath={"contract"})
def _accumulate(groups: int, addresses: Any, weights: int, rows: int, cells: Floats) -> None:
    codes, width = carray(integers_at(groups), rows), len(addresses)
    shifted, base, pitch = np.empty(width), np.int64(cells.ctypes.data), 8 * cells.shape[1]
    for row in range(rows):
        coming = base + pitch * codes[min(row + _AHEAD, rows - 1)]
        for step in range(0, pitch + 56, 64):
            prefetch(coming + step)
        own = cells[np.uint64(codes[row])]
        weight = carray(doubles_at(weights), rows)[row] if weights else 1.0
        is_first = own[0] == 0
        own[0] += 1
        own[1] += weight
        at = np.uint64(2 + 2 * width)
        for i in range(width):
            value = carray(doubles_at(addresses[i]), rows)[row]
            if is_first:
                own[np.uint64(2 + i)] = value
            shifted[i] = value - own[np.uint64(2 + i)]
            weighted = weight * shifted[i]
            own[np.uint64(2 + width + i)] += weighted
            for j in range(np.uint64(i + 1)):
                own[at + j] += weighted * shifted[j]
            at += np.uint64(i + 1)


def products_within(
    groups: Integers, size: int, columns: Sequence[Floats], weights: Floats | None
) -> Floats:
    """A column for each group: its rows, weight, first row, and the sums and products less that.

    The products are a lower triangle, by rows. Each group must be below `size`.
    """
    codes, given = np.ascontiguousarray(groups, dtype=np.int64), Addressed(columns)
    weights = None if weights is None else np.ascontiguousarray(weights, dtype=np.float64)
    width = len(columns)
    # A group's cells lie side by side, so that a row costs one trip to memory.
    cells = np.zeros((size, 2 + 2 * width + width * (width + 1) // 2))
    at = 0 if weights is None else weights.ctypes.data
    _accumulate(codes.ctypes.data, given.addresses, at, len(codes), cells)
    turned = np.empty(cells.shape[::-1])
    for start in range(0, size, 512):  # in blocks that stay in cache
        turned[:, start : start + 512] = cells[start : start + 512].T
    return turned
