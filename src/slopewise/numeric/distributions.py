"""The t and F distributions. SciPy is imported on first use."""

from typing import Any

import numpy as np
import scipy


def t_p_value(t: Any, df: float) -> Any:
    """Two-sided."""
    return 2 * scipy.special.stdtr(df, -np.abs(t))


def t_critical(level: float, df: float) -> float:
    """The multiple of a standard error that gives a two-sided interval; NaN if df is 0."""
    return -float(scipy.special.stdtrit(df, (1 - level) / 2))


def f_p_value(f: Any, df_effect: Any, df_residual: float) -> Any:
    return scipy.special.fdtrc(df_effect, df_residual, f)
