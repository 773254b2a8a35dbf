"""The fast kernel, compiled by Numba. Importing this module costs half a second."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import carray, config, njit, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from slopewise.numeric.double_double import DoubleDouble, Floats, two_sum

Function = TypeVar("Function", bound=Callable[..., Any])

# With 16 vector registers rather than 32, a tile is summed in two halves.
_WIDE = "+avx512f" in (config.CPU_FEATURES or get_host_cpu_features())
LANES, TILE_COLUMNS = (8, 4) if _WIDE else (4, 2)

# A block of every column stays in cache. The error bound rests on 32 terms to a lane's sum.
BLOCK = 32 * LANES
PITCH = BLOCK + 8  # keeps the block's columns out of each other's cache sets
FLUSH = 8  # blocks between compensated additions, which stop rounding from growing with size


def _compiled(**options: Any) -> Callable[[Function], Function]:
    def compile_(function: Function) -> Function:
        try:
            return cast(Function, njit(nogil=True, cache=True, **options)(function))
        except RuntimeError:  # nowhere to keep the cache, as in a read-only container
            return cast(Function, njit(nogil=True, **options)(function))

    return compile_


def _doubles_at(typing: Any, address: Any) -> Any:
    """Columns arrive as addresses, so that one compilation serves every number of them."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.float64)(types.int64), emit


def _tile(diagonal: bool) -> Any:
    """Machine code that adds the 4 × 4 products of two groups of a block's columns to `sums`.

    The products stay in registers, and two columns of the next block are fetched meanwhile, so
    that reading and arithmetic overlap. Numba's own vectoriser does neither.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right, sums, pitch, *ahead = arguments
        double, word, offset = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
        vector, byte = ir.VectorType(double, LANES), ir.IntType(8)

        def call(name: str, result: Any, *given: Any, **flags: Any) -> Any:
            kind = ir.FunctionType(result, [value.type for value in given])
            function = cgutils.get_or_insert_function(builder.module, kind, name)
            return builder.call(function, given, **flags)

        def at(base: Any, step: Any, kind: Any) -> Any:
            return builder.inttoptr(builder.add(base, step), kind.as_pointer())

        def load(group: Any, column: int, step: Any) -> Any:
            step = builder.add(step, offset(8 * PITCH * column))
            return builder.load(at(group, step, vector), align=8)

        for first in range(0, 4, TILE_COLUMNS):
            columns = range(first, first + TILE_COLUMNS)
            totals = {
                (i, j): cgutils.alloca_once_value(builder, vector(None))
                for j in columns
                for i in range(j + 1 if diagonal else 4)
            }
            with cgutils.for_range(builder, offset(BLOCK // LANES)) as loop:
                step = builder.mul(loop.index, offset(8 * LANES))
                for base in ahead:
                    hint = at(base, step, byte), word(0), word(2), word(1)
                    call("llvm.prefetch.p0", ir.VoidType(), *hint)
                for (i, j), total in totals.items():
                    terms = load(left, i, step), load(right, j, step), builder.load(total)
                    builder.store(call(f"llvm.fmuladd.v{LANES}f64", vector, *terms), total)
            for (i, j), total in totals.items():
                cell = at(sums, builder.add(builder.mul(pitch, offset(i)), offset(8 * j)), double)
                name = f"llvm.vector.reduce.fadd.v{LANES}f64"
                terms_ = builder.load(cell), builder.load(total)
                builder.store(call(name, double, *terms_, fastmath=("reassoc",)), cell)
        return context.get_dummy_value()

    def tile(typing: Any, left: Any, right: Any, sums: Any, pitch: Any, a: Any, b: Any) -> Any:
        return types.void(*[types.int64] * 6), emit

    return intrinsic(tile)


doubles_at, diagonal_tile, full_tile = intrinsic(_doubles_at), _tile(True), _tile(False)


@_compiled()
def _accumulate(
    addresses: Any, shifts: Floats, weights: int, rows: int, block: Floats, totals: Floats
) -> None:
    width = len(addresses) + 1
    high, low, sums = totals[0], totals[1], totals[2]
    base, corner, pitch = np.int64(block.ctypes.data), np.int64(sums.ctypes.data), 8 * len(sums)
    root = block[0]
    root[:BLOCK] = 1.0
    for start in range(0, rows, BLOCK):
        count = min(BLOCK, rows - start)
        if count < BLOCK:
            block[:, count:] = 0.0
        if weights:
            column = carray(doubles_at(weights + 8 * start), count)
            for row in range(count):
                root[row] = np.sqrt(column[row])
        for k in range(1, width):
            column = carray(doubles_at(addresses[k - 1] + 8 * start), count)
            shifted, shift = block[k], shifts[k - 1]
            for row in range(count):
                shifted[row] = (column[row] - shift) * root[row]
        fetched, ahead = 0, 8 * (start + BLOCK)
        for i in range(0, width, 4):
            for j in range(i, width, 4):
                a = addresses[min(fetched, width - 2)] + ahead
                b = addresses[min(fetched + 1, width - 2)] + ahead
                fetched += 2
                left, right = base + 8 * PITCH * i, base + 8 * PITCH * j
                cell = corner + pitch * i + 8 * j
                if i == j:
                    diagonal_tile(left, left, cell, pitch, a, b)
                else:
                    full_tile(left, right, cell, pitch, a, b)
        if start // BLOCK % FLUSH == FLUSH - 1 or start + BLOCK >= rows:
            for i in range(width):
                for j in range(i, width):
                    total = high[i, j] + sums[i, j]
                    share = total - high[i, j]
                    low[i, j] += (high[i, j] - (total - share)) + (sums[i, j] - share)
                    high[i, j], sums[i, j] = total, 0.0


def cross_products(
    columns: Sequence[Floats], shifts: Floats, weights: Floats | None
) -> DoubleDouble:
    held = [np.ascontiguousarray(column, dtype=np.float64) for column in columns]
    addresses = np.array([column.ctypes.data for column in held], dtype=np.int64)
    weights = None if weights is None else np.ascontiguousarray(weights, dtype=np.float64)
    width = len(held) + 1
    padded = -(-width // 4) * 4
    spare = np.zeros(padded * PITCH + 8)
    aligned = -spare.ctypes.data % 64 // 8
    block = spare[aligned : aligned + padded * PITCH].reshape(padded, PITCH)
    totals = np.zeros((3, padded, padded))
    at = 0 if weights is None else weights.ctypes.data
    _accumulate(addresses, shifts, at, len(held[0]), block, totals)
    high, low = (upper + np.triu(upper, 1).T for upper in totals[:2, :width, :width])
    return DoubleDouble(*two_sum(high, low))
