"""Sums of rows within groups."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from slopewise.numeric.double_double import Floats, Integers


def indicators(codes: NDArray[np.signedinteger], size: int, values: Floats | None = None) -> Any:
    """Sparse (groups, rows): each row's value, or 1, at its group."""
    values = np.ones(len(codes)) if values is None else values
    return scipy.sparse.csc_array(
        (values, codes, np.arange(len(codes) + 1, dtype=codes.dtype)), (size, len(codes))
    )


def sums_by_group(codes: Integers, size: int, rows: Floats) -> Floats:
    """(groups, columns), from (rows, columns)."""
    if rows.ndim == 2 and rows.size and rows.flags.f_contiguous:  # which SciPy would copy
        return np.column_stack([np.bincount(codes, column, size) for column in rows.T])
    return np.asarray(indicators(codes, size) @ rows)
