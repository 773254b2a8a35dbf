"""The largest of several t statistics, as Tukey and Dunnett need it. Any df, one for each.

Its chance is that of one t times a factor. For normal statistics that factor is smooth, so it is
found at a few points and interpolated, and then averaged over the estimate of the scale.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy
from numpy.polynomial import Chebyshev

from slopewise.numeric.distributions import t_beyond, t_p_value
from slopewise.numeric.double_double import Floats

_FARTHEST = 12.0  # past this z the factor no longer grows
_STEP, _NEARLY_ONE = 0.04, 1 - 1e-16
_MOST_SIMULATED, _DRAWS, _BINS = 100, 1 << 17, 1000
_FARTHEST_SIMULATED = 4.0  # past this z, too few draws matter
_LOG_SCALES = np.arange(-28, 8, 0.1)  # in their standard deviations, about the likeliest


@dataclass(frozen=True)
class LargestT:
    log_factor: Chebyshev

    @staticmethod
    def of_pairs(means: int) -> "LargestT":
        return LargestT._of(partial(_range_tail, means))

    @staticmethod
    def against_one(correlations: Floats) -> "LargestT":
        """Exact if the correlations are products, as for independent means.

        Otherwise the nearest such are taken, as Hsu does, and a seeded simulation mends the rest.
        """
        loadings = _loadings(correlations)
        nearest = np.outer(loadings, loadings) + np.diag(1 - loadings**2)
        tail = partial(_dunnett_tail, loadings)
        if np.allclose(correlations, nearest, rtol=0, atol=1e-7) or len(loadings) > _MOST_SIMULATED:
            return LargestT._of(tail)
        return LargestT._of(lambda size: tail(size) * _simulated_ratio(correlations, nearest, size))

    @staticmethod
    def _of(tail: Callable[[Floats], Floats]) -> "LargestT":
        def log_factor(z: Floats) -> Floats:
            return np.asarray(np.log(tail(z[:, None]) / 2) - scipy.special.log_ndtr(-z))

        return LargestT(Chebyshev.interpolate(log_factor, 96, [0, _FARTHEST]))

    def p_value(self, t: Floats, df: Floats) -> Floats:
        size, freedom = np.abs(t)[:, None], np.minimum(df, 1e12)[:, None]
        logs = _LOG_SCALES / np.sqrt(2 * freedom) - np.log1p(size**2 / freedom) / 2
        z = size * np.exp(logs)
        densities = freedom * (logs - np.expm1(2 * logs) / 2) + scipy.special.log_ndtr(-z)
        weights = np.exp(densities - densities.max(axis=1, keepdims=True))
        factors = np.exp(self.log_factor(np.minimum(z, _FARTHEST)))
        factor = np.sum(weights * factors, axis=1) / weights.sum(axis=1)
        return np.asarray(np.minimum(t_p_value(t, df) * factor, 1.0))

    def critical(self, level: float, df: Floats) -> Floats:
        """By secants on the log of the p-value that one t would have there."""
        distinct, places = np.unique(df, return_inverse=True)
        wanted = np.log1p(-level)
        raw, step, before = np.full(len(distinct), wanted), np.ones(len(distinct)), None
        for _ in range(30):
            t = t_beyond(np.exp(raw), distinct)
            gap = wanted - np.log(self.p_value(t, distinct))
            if not (np.abs(gap) > 1e-11).any():
                break
            with np.errstate(all="ignore"):
                slope = 1.0 if before is None else np.nan_to_num((before - gap) / step, nan=1.0)
            step, before = gap / np.clip(slope, 0.1, 1.0), gap
            raw += step
        return np.asarray(t[places])


def _integral(z: Floats, values: Floats) -> Floats:
    """Against the normal density."""
    return np.asarray(values @ np.exp(-(z**2) / 2) * _STEP / np.sqrt(2 * np.pi))


def _range_tail(means: int, size: Floats) -> Floats:
    top = np.arange(-8, 18, _STEP)
    below, far_below = scipy.special.ndtr(top), scipy.special.ndtr(top - np.sqrt(2) * size)
    some_far = -np.expm1((means - 1) * np.log1p(-np.minimum(far_below / below, _NEARLY_ONE)))
    return means * _integral(top, below ** (means - 1) * some_far)


def _dunnett_tail(loadings: Floats, size: Floats) -> Floats:
    shared = np.arange(_STEP / 2, 18, _STEP)  # the other half is its mirror image
    all_inside = np.zeros((len(size), len(shared)))
    for loading, count in zip(*np.unique(loadings.round(9), return_counts=True), strict=True):
        ends = (np.multiply.outer([loading, -loading], shared)[:, None] - size) / np.sqrt(
            1 - loading**2
        )
        outside = np.minimum(scipy.special.ndtr(ends).sum(axis=0), _NEARLY_ONE)
        all_inside += count * np.log1p(-outside)
    return 2 * _integral(shared, -np.expm1(all_inside))


def _loadings(correlations: Floats) -> Floats:
    """Those whose products best match the correlations off the diagonal."""
    others = correlations - np.diag(np.diag(correlations))
    loadings = np.full(len(others), np.sqrt(0.5))
    for _ in range(200):
        best = others @ loadings / np.maximum(loadings @ loadings - loadings**2, 1e-12)
        loadings = np.clip((loadings + best) / 2, -0.999, 0.999)
    return loadings


def _simulated_ratio(correlations: Floats, nearest: Floats, size: Floats) -> Floats:
    """Of the two tails. Directions are drawn, the same for both, and the radius is exact."""
    random, count = np.random.default_rng(0), len(nearest)
    roots = [
        vectors * np.sqrt(sizes.clip(0)) @ vectors.T
        for sizes, vectors in map(np.linalg.eigh, (correlations, nearest))
    ]
    reaches, counts = np.linspace(0, 1, _BINS + 1), np.zeros((2, _BINS))
    for _ in range(8):
        draws = random.normal(size=(_DRAWS // 8, count))
        draws /= np.linalg.norm(draws, axis=1, keepdims=True)
        counts += [np.histogram(np.abs(draws @ root).max(axis=1), reaches)[0] for root in roots]
    radii = np.minimum(size, _FARTHEST_SIMULATED) / (reaches[1:] - 0.5 / _BINS)
    tails = counts @ scipy.special.chdtrc(count, radii**2).T
    return np.asarray(tails[0] / tails[1])
