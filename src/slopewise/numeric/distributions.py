"""The t and F distributions, which with infinite df are the normal and χ². SciPy loads late."""

import math
from typing import Any

import numpy as np
import scipy


def t_p_value(t: Any, df: Any) -> Any:
    """Two-sided."""
    return 2 * scipy.special.stdtr(df, -np.abs(t))


def t_critical(level: float, df: float) -> float:
    """The multiple of a standard error that gives a two-sided interval; NaN if df is 0."""
    return float(t_beyond(1 - level, df))


def t_beyond(p_value: Any, df: Any) -> Any:
    """The t that has this two-sided p-value."""
    if np.all(df == math.inf):
        return -scipy.special.ndtri(p_value / 2)
    return -scipy.special.stdtrit(df, p_value / 2)


def f_p_value(f: Any, df_effect: Any, df_residual: Any) -> Any:
    if np.all(df_residual == math.inf):
        return scipy.special.chdtrc(df_effect, f * df_effect)
    return scipy.special.fdtrc(df_effect, df_residual, f)
