"""The mean and spread of one number, which several of a formula's functions learn."""

import math

import numpy as np

from slopewise.engine.summaries.cross_products import CrossProducts
from slopewise.errors import InputError
from slopewise.formula.expressions import Expression
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import DoubleDouble, Floats
from slopewise.numeric.kernels import Kernel


def sums_of(
    x: DoubleDouble, weights: Floats | None = None, kernel: Kernel = Kernel.PRECISE
) -> CrossProducts:
    constant = Columns(len(x.high), 1, True, np.zeros(0, dtype=np.intp), [])
    return CrossProducts.of(constant, x, weights, kernel)


def check_sums(sums: CrossProducts, argument: Expression) -> None:
    if not sums.rows or not np.isfinite(sums.matrix.high).all():
        raise InputError(
            f"{argument} is missing, undefined or too large in every row, so it has no mean. "
            "Check that column."
        )


def mean_and_sd(sums: CrossProducts) -> tuple[float, float]:
    mean = sums.matrix[0, 1] / sums.matrix[0, 0]
    squares = max(float((sums.matrix[1, 1] - mean * sums.matrix[0, 1]).high), 0.0)
    return float((mean + sums.shifts[1]).high), math.sqrt(squares / max(sums.rows - 1, 1))
