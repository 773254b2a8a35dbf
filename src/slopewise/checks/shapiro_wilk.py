"""The Shapiro-Wilk test, by the approximations in Royston (1992, 1995).

SciPy has it too, but `scipy.stats` takes longer to import than a small fit takes to run.
"""

import math

import numpy as np
import scipy
from numpy.polynomial.polynomial import polyval

from slopewise.numeric.double_double import Floats

MOST_ROWS = 5_000  # Royston's approximations were fitted up to here

# Corrections to the two outermost weights, in powers of 1/√n.
_OUTERMOST = (
    (0.0, 0.221157, -0.147981, -2.071190, 4.434685, -2.706056),
    (0.0, 0.042981, -0.293762, -1.752461, 5.682633, -3.582633),
)


def _weights(n: int) -> Floats:
    if n == 3:
        return np.array([-math.sqrt(0.5), 0.0, math.sqrt(0.5)])
    scores: Floats = scipy.special.ndtri((np.arange(1, n + 1) - 0.375) / (n + 0.25))
    scores /= np.linalg.norm(scores)
    ends = 2 if n > 5 else 1
    outer = np.array([scores[-1 - k] + polyval(n**-0.5, _OUTERMOST[k]) for k in range(ends)])
    inner = scores[ends:-ends]
    return np.concatenate(
        [-outer, inner * math.sqrt((1 - 2 * outer @ outer) / (inner @ inner)), outer[::-1]]
    )


def shapiro_wilk(values: Floats) -> tuple[float, float]:
    """W and its p-value, for 3 to 5,000 values that are not all equal."""
    n, ordered = len(values), np.sort(values - values.mean())
    ordered /= np.abs(ordered).max()
    w = min(float((_weights(n) @ ordered) ** 2 / (ordered @ ordered)), 1.0)
    if n == 3:
        return w, max(0.0, 6 / math.pi * math.asin(math.sqrt(w)) - 2)
    gap = math.log(max(1 - w, 1e-300))
    if n <= 11:
        gap = -math.log(max(0.459 * n - 2.273 - gap, 1e-300))
        mean = polyval(n, (0.544, -0.39978, 0.025054, -0.0006714))
        log_sd = polyval(n, (1.3822, -0.77857, 0.062767, -0.0020322))
    else:
        mean = polyval(math.log(n), (-1.5861, -0.31082, -0.083751, 0.0038915))
        log_sd = polyval(math.log(n), (-0.4803, -0.082676, 0.0030302))
    return w, float(scipy.special.ndtr((mean - gap) / math.exp(log_sd)))
