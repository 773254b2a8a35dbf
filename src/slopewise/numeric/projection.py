"""Least squares in plain doubles, for rows in hand whose columns are already well scaled."""

import numpy as np

from slopewise.numeric.double_double import Floats

_NEGLIGIBLE = 1e-12  # of a column's sum of squares
LEVERAGE_ROUNDING = 1e-9


def orthonormaliser(columns: Floats, squares: Floats | None = None) -> Floats:
    """T such that `columns @ T` is an orthonormal basis of their span.

    `squares` are the columns' sums of squares before something was taken out of them, beside
    which a mere rounding is recognised.
    """
    products = columns.T @ columns
    squares = np.diag(products) if squares is None else squares
    lengths = np.sqrt(np.where(squares > 0, squares, 1.0))
    sizes, directions = np.linalg.eigh(products / np.outer(lengths, lengths))
    kept = sizes > _NEGLIGIBLE * max(1.0, sizes.max(initial=0.0))
    transform: Floats = directions[:, kept] / np.sqrt(sizes[kept]) / lengths[:, None]
    return transform


def combined(columns: Floats, multiples: Floats) -> Floats:
    """`columns @ multiples`, stored column by column: work on long runs is far quicker."""
    return (multiples.T @ columns.T).T


def orthonormal(columns: Floats) -> Floats:
    return combined(columns, orthonormaliser(columns))


def unexplained(basis: Floats, values: Floats) -> Floats:
    """The residuals of a vector, or of each column, on an orthonormal basis."""
    explained = combined(basis, basis.T @ values)
    return np.subtract(values, explained, out=explained)


def leverages(basis: Floats) -> Floats:
    squares: Floats = np.einsum("nk,nk->n", basis, basis)
    return squares


def slack_of(leverage: Floats) -> Floats:
    """1 less the leverage: a residual over it is the row's error when the fit leaves it out.

    NaN where the leverage is 1, as the other rows then do not determine the row.
    """
    return np.where(leverage < 1 - LEVERAGE_ROUNDING, 1 - leverage, np.nan)
