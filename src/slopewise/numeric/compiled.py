"""The fast kernel, compiled by Numba. Importing this module costs half a second."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import carray, config, njit, types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from slopewise.numeric.double_double import DoubleDouble, Floats, Integers, two_sum

Function = TypeVar("Function", bound=Callable[..., Any])

# The processor that Numba compiles for, and files its cache under. It may not be this one.
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# With 16 vector registers rather than 32, a tile is summed in two halves.
_WIDE = "+avx512f" in _FEATURES
LANES, TILE_COLUMNS = (8, 4) if _WIDE else (4, 2)

# A block of every column stays in cache. The error bound rests on 32 terms to a lane's sum.
BLOCK = 32 * LANES
PITCH = BLOCK + 8  # keeps the block's columns out of each other's cache sets
PANEL = 128  # columns that stay in the second cache while the others pass by
FLUSH = 8  # blocks between compensated additions, which stop rounding from growing with size


def at_once(signature: str, **options: Any) -> Callable[[Function], Function]:
    """Compiled at once, so that a cache that is damaged or cannot be written costs only time."""

    def compile(function: Function) -> Function:
        try:
            return cast(Function, njit(signature, nogil=True, cache=True, **options)(function))
        except Exception:
            with suppress(Exception):
                FunctionCache(function).flush()  # so that the next run writes a sound one
            return cast(Function, njit(signature, nogil=True, **options)(function))

    return compile


def _pointer(kind: Any) -> Any:
    """Columns arrive as addresses, so that one compilation serves every number of them."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    def pointer(typing: Any, address: Any) -> Any:
        return types.CPointer(kind)(types.int64), emit

    return intrinsic(pointer)


def _extreme(order: str) -> Any:
    """min or max. Only one that may ignore NaN becomes vector code; a NaN shows in the sums."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = ["nnan", "nsz"]
        return builder.select(
            builder.fcmp_ordered(order, *arguments, flags=flags), *arguments, flags=flags
        )

    def extreme(typing: Any, a: Any, b: Any) -> Any:
        return types.float64(types.float64, types.float64), emit

    return intrinsic(extreme)


def _tile(diagonal: bool) -> Any:
    """Machine code that adds the 4 × 4 products of two groups of a block's columns to `sums`.

    The products stay in registers, and two columns of the next block are fetched meanwhile, so
    that reading and arithmetic overlap. Numba's own vectoriser does neither.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right, sums, *ahead = arguments
        double, word, offset = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
        vector, byte = ir.VectorType(double, LANES), ir.IntType(8)

        def call(name: str, result: Any, *given: Any) -> Any:
            kind = ir.FunctionType(result, [value.type for value in given])
            function = cgutils.get_or_insert_function(builder.module, kind, name)
            return builder.call(function, given)

        def at(base: Any, step: Any, kind: Any) -> Any:
            return builder.inttoptr(builder.add(base, step), kind.as_pointer())

        def load(group: Any, column: int, step: Any) -> Any:
            step = builder.add(step, offset(8 * PITCH * column))
            return builder.load(at(group, step, vector), align=8)

        def pair_sums(a: Any, b: Any) -> Any:
            """Neighbouring lanes added, a's then b's. Repeated, this sums many vectors at once."""
            masks = (ir.VectorType(word, LANES)([*range(k, 2 * LANES, 2)]) for k in (0, 1))
            return builder.fadd(*(builder.shuffle_vector(a, b, mask) for mask in masks))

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
            cells = [(i, j) for j in columns for i in range(4)]
            parts = [builder.load(totals[c]) if c in totals else vector(None) for c in cells]
            while len(parts) * LANES > len(cells):
                parts = list(map(pair_sums, parts[::2], parts[1::2]))
            for index, part in enumerate(parts):
                cell = at(sums, offset(8 * (4 * first + LANES * index)), vector)
                builder.store(builder.fadd(builder.load(cell, align=8), part), cell, align=8)
        return context.get_dummy_value()

    def tile(typing: Any, left: Any, right: Any, sums: Any, a: Any, b: Any) -> Any:
        return types.void(*[types.int64] * 5), emit

    return intrinsic(tile)


doubles_at, integers_at = _pointer(types.float64), _pointer(types.int64)
diagonal_tile, full_tile = _tile(True), _tile(False)
least, greatest = _extreme("<"), _extreme(">")


@at_once("void(i8[::1], f8[::1], i8, i8, intp[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1])")
def _accumulate(
    addresses: Any,
    shifts: Floats,
    weights: int,
    rows: int,
    tiles: Any,
    block: Floats,
    totals: Floats,
    ends: Floats,
) -> None:
    width = len(addresses) + 1
    high, low, sums = totals[0], totals[1], totals[2]
    base, corner = np.int64(block.ctypes.data), np.int64(sums.ctypes.data)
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
            low_end, high_end = ends[k - 1, 0], ends[k - 1, 1]
            for row in range(count):
                value = column[row]
                shifted[row] = (value - shift) * root[row]
                low_end, high_end = least(low_end, value), greatest(high_end, value)
            ends[k - 1, 0], ends[k - 1, 1] = low_end, high_end
        ahead = 8 * (start + BLOCK)
        for tile in range(len(tiles)):
            i, j = tiles[tile]
            # Spread over all the tiles, so that a wide table's reading never stalls them.
            fetched = min(2 * tile, tile * (width - 1) // len(tiles))
            a, b = addresses[fetched] + ahead, addresses[min(fetched + 1, width - 2)] + ahead
            left, right = base + 32 * PITCH * i, base + 32 * PITCH * j
            if i == j:
                diagonal_tile(left, left, corner + 128 * tile, a, b)
            else:
                full_tile(left, right, corner + 128 * tile, a, b)
        if start // BLOCK % FLUSH == FLUSH - 1 or start + BLOCK >= rows:
            for k in range(len(sums)):
                total = high[k] + sums[k]
                share = total - high[k]
                low[k] += (high[k] - (total - share)) + (sums[k] - share)
                high[k], sums[k] = total, 0.0


@lru_cache(maxsize=4)
def _tiling(width: int) -> tuple[Integers, Integers]:
    """The pairs of groups of four columns, a panel at a time, and each product's place in them."""
    i, j = np.triu_indices(-(-width // 4))
    order = np.argsort(j // (PANEL // 4), kind="stable")
    numbers = np.zeros((j[-1] + 1,) * 2, dtype=np.intp)
    numbers[i[order], j[order]] = np.arange(len(order))
    row, column = np.sort(np.indices((width, width)), axis=0)
    places = 16 * numbers[row // 4, column // 4] + 4 * (column % 4) + row % 4
    return np.column_stack([i[order], j[order]]), places


class Addressed:
    """Columns as the kernels take them. It keeps them alive."""

    def __init__(self, columns: Sequence[Floats]) -> None:
        self.held = [np.ascontiguousarray(column, dtype=np.float64) for column in columns]
        self.addresses = np.array([column.ctypes.data for column in self.held], dtype=np.int64)


def cross_products(
    columns: Sequence[Floats], shifts: Floats, weights: Floats | None
) -> tuple[DoubleDouble, Floats]:
    """Also each column's least and greatest value, which cost little while it is in cache."""
    given = Addressed(columns)
    held, addresses = given.held, given.addresses
    weights = None if weights is None else np.ascontiguousarray(weights, dtype=np.float64)
    width = len(held) + 1
    padded = -(-width // 4) * 4
    spare = np.zeros(padded * PITCH + 8)
    aligned = -spare.ctypes.data % 64 // 8
    block = spare[aligned : aligned + padded * PITCH].reshape(padded, PITCH)
    tiles, places = _tiling(width)
    totals = np.zeros((3, 16 * len(tiles)))
    at = 0 if weights is None else weights.ctypes.data
    ends = np.array([(column[0], column[0]) for column in held])
    _accumulate(addresses, shifts, at, len(held[0]), tiles, block, totals, ends)
    return DoubleDouble(*two_sum(totals[0], totals[1]))[places], ends
