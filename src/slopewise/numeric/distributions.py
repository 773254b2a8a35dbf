"""The t and F distributions, which with infinite df are the normal and χ². SciPy loads late."""

import math
from typing import Any

import numpy as np
import scipy


def t_p_value(t: Any, df: float) -> Any:
    """Two-sided."""
    return 2 * scipy.special.stdtr(df, -np.abs(t))


def t_critical(level: float, df: float) -> float:
    """The multiple of a standard error that gives a two-sided interval; NaN if df is 0."""
    tail = (1 - level) / 2
    return -float(scipy.special.stdtrit(df, tail) if df < math.inf else scipy.special.ndtri(tail))


def f_p_value(f: Any, df_effect: Any, df_residual: float) -> Any:
    if np.all(df_residual == math.inf):
        return scipy.special.chdtrc(df_effect, f * df_effect)
    return scipy.special.fdtrc(df_effect, df_residual, f)
