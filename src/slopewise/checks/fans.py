"""Finds where the residuals' spread changes, and evens it out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy

from slopewise.checks.axes import FITTED_HANDICAP, Axis, shortlist
from slopewise.checks.scatter import Scatter, inflation
from slopewise.fitting.finding import ALARM, FEWEST_DF_TO_TEST, HINT
from slopewise.fitting.scales import log_scales
from slopewise.numeric.distributions import f_p_value
from slopewise.numeric.double_double import Floats
from slopewise.numeric.projection import orthonormal
from slopewise.numeric.ranks import mid_ranks

SIZE = 1.5  # the ratio of standard deviations, between the 10th and 90th percentile of an axis
MOST_FANS = 3
FEWEST_ROWS_A_LEVEL = 4
_STEADY_SHARE = 0.8  # of the risk of a false alarm, which goes to a spread that only grows or falls
_RANKED_SHARE = 0.005  # so small because skewed errors make the ranks too ready
_STEEP = 8.0  # the least size that the likelihood ratio may report
_STEEP_SHARE = 0.2  # on top of the others, as so steep a fan seldom comes by chance
_FEW_ROWS = 50
_NARROWEST = 1e-3  # a fitted spread, beside the typical one


@dataclass(frozen=True, eq=False)
class Fan:
    """The evidence that the spread changes along one axis."""

    axis: Axis
    added: int
    df: int
    f: float
    serial: float
    tests: float
    size: float  # less what chance gives the extremes of several levels
    ratio: float  # of the widest spread to the narrowest, as observed
    spread: Floats  # of each row, beside the typical one
    test: str = "F for the sizes of the residuals"

    def p_value(self, rho: float = 0.0) -> float:
        # The sizes of errors correlate about as the square of the errors' own correlation.
        f = self.f / max(1.0, inflation(rho * rho, self.serial))
        return min(1.0, float(f_p_value(f, self.added, self.df)) * self.tests)

    def is_problem(self, rho: float = 0.0) -> bool:
        return self.p_value(rho) < ALARM and self.size >= SIZE

    def spread_at(self, values: Floats) -> Floats:
        """For other rows. In the tails, where ranks flatten it, a fan is carried on straight."""
        distinct, places = np.unique(self.axis.values, return_index=True)
        at = partial(np.interp, xp=distinct, fp=self.spread[places])
        spread = np.interp(values, distinct, self.spread[places])
        if self.axis.kind == "factor":
            return spread
        low, middle, high = np.quantile(self.axis.values, [0.1, 0.5, 0.9])
        for end in {low, high} - {middle}:
            reach = (values - middle) / (end - middle)
            line = at(middle) + reach * (at(end) - at(middle))
            spread = np.where(reach > 1, np.maximum(spread, line), spread)
        return spread


@dataclass(frozen=True, eq=False)
class _Scores:
    """Two measures of each residual's size, each about its mean."""

    absolute: Floats  # Glejser's, with Im's correction, which skewed errors do not fool
    ranked: Floats  # Fligner and Killeen's, which one wild row does not drown

    @staticmethod
    def of(scatter: Scatter) -> _Scores:
        errors = scatter.standardised
        absolute = np.abs(errors) - np.sign(errors.round(9)).mean() * errors
        ranked = scipy.special.ndtri(
            (1 + mid_ranks(np.abs(errors - np.median(errors)).round(9))[1]) / 2
        )
        return _Scores(absolute - absolute.mean(), ranked - ranked.mean())


def _f(pattern: Floats, scores: Floats, added: int, df: int) -> float:
    explained = float(pattern @ pattern)
    return explained / added / max((float(scores @ scores) - explained) / df, 1e-12)


def _along(scatter: Scatter, sizes: _Scores, axis: Axis, axes: int) -> Fan:
    rank = axis.ranks - 0.5
    steady = rank / np.linalg.norm(rank)
    bowed = rank * rank - np.mean(rank * rank)
    both = orthonormal(np.array([steady, bowed]).T) if len(axis.distinct) > 2 else steady[:, None]
    tries = []
    for scores, basis, share in [
        (sizes.absolute, steady[:, None], _STEADY_SHARE),
        (sizes.absolute, both, 1 - _STEADY_SHARE - _RANKED_SHARE),
        (sizes.ranked, steady[:, None], _RANKED_SHARE),
    ]:
        pattern, added = basis @ (scores @ basis), basis.shape[1]
        df = scatter.df - added
        f = _f(pattern, scores, added, df)
        tries.append((float(f_p_value(f, added, df)) / share, added, df, f, share, pattern))
    _, added, df, f, share, pattern = min(tries, key=lambda found: found[0])
    shapes = 4 if scatter.df >= 100 else added
    spread = _smooth_spread(np.abs(scatter.standardised), axis.ranks, shapes)
    # With many ties, the rows at the 10th and 90th percentile may have ranks beyond them.
    low, high = np.quantile(axis.ranks, [0.1, 0.9], method="nearest")
    inner = spread[(low <= axis.ranks) & (axis.ranks <= high)] if len(axis.distinct) > 2 else spread
    serial = float(scatter.serial(pattern[:, None])[0])
    size = float(inner.max() / inner.min())
    return Fan(axis, added, df, f, serial, axes / share, size, size, spread)


def _steep(scatter: Scatter, axis: Axis, axes: int) -> Fan | None:
    """A likelihood ratio for a spread that grows manyfold, as over a series of dilutions.

    In few rows the errors of the fit itself swamp the narrow end's residuals, and hide it from the
    other tests. This one trusts normality, so only a very steep fan counts.
    """
    rates = np.linspace(-8, 8, 33)
    spreads = np.exp(np.outer(rates, axis.ranks - 0.5))
    both = np.column_stack([scatter.basis, scatter.residual]) / spreads[:, :, None]
    lengths = np.abs(np.diagonal(np.linalg.qr(both, mode="r"), axis1=1, axis2=2))
    logs = np.log(np.maximum(lengths, 1e-12))
    # The restricted likelihood. The spreads' own logarithms sum to zero.
    likelihoods = -logs[:, :-1].sum(axis=1) - scatter.df * logs[:, -1]
    best = int(np.argmax(likelihoods))
    low, high = np.quantile(axis.ranks, [0.1, 0.9])
    if (size := math.exp(abs(rates[best]) * (high - low))) < _STEEP:
        return None
    ratio = 2 * float(likelihoods[best] - likelihoods[len(rates) // 2])
    serial = float(scatter.serial(axis.ranks[:, None] - 0.5)[0])
    tests, test = axes / _STEEP_SHARE, "likelihood ratio for a steep fan"
    return Fan(axis, 1, 4 * scatter.df, ratio, serial, tests, size, size, spreads[best], test)


def _smooth_spread(sizes: Floats, ranks: Floats, shapes: int) -> Floats:
    """Along the ranks and their normal scores."""
    z = scipy.special.ndtri(ranks)
    basis = orthonormal(
        np.array([np.ones(len(z)), z, (ranks - 0.5) ** 2, ranks, z * z][: shapes + 1]).T
    )
    sizes = np.maximum(sizes / sizes.mean(), _NARROWEST)
    start = np.log(sizes + 0.1) @ basis
    estimates = log_scales(sizes, basis.dot, lambda scores, _: scores @ basis, start, 0.01)
    spread: Floats = np.maximum(np.exp(basis @ estimates), _NARROWEST)
    return spread


def _across(scatter: Scatter, measures: _Scores, axis: Axis, axes: int) -> Fan | None:
    codes = axis.values.astype(np.intp)
    counts = np.bincount(codes)
    full = counts >= FEWEST_ROWS_A_LEVEL
    used, levels = full[codes], int(full.sum())
    df = min(int(used.sum()) - levels, scatter.df)
    if levels < 2:
        return None
    scores = np.where(used, measures.absolute - measures.absolute[used].mean(), 0.0)
    means = np.bincount(codes, scores) / np.maximum(counts, 1)
    f = _f(means[codes], scores, levels - 1, df)
    sizes = np.abs(scatter.standardised) / np.abs(scatter.standardised).mean()
    typical = np.maximum(np.bincount(codes, sizes) / np.maximum(counts, 1), _NARROWEST)
    # The extremes of many levels stray by chance, so each is drawn in by that much.
    doubt = np.std(sizes / typical[codes]) / np.sqrt(np.maximum(counts, 1))
    logs, chance = np.log(typical), math.sqrt(2 * math.log(levels / 2)) * doubt
    logs = np.sign(logs) * np.maximum(np.abs(logs) - chance, 0.0) * full
    low, high = np.quantile(logs[full], [0.1, 0.9]) if levels > 10 else (logs.min(), logs.max())
    size = math.exp(max(high - low, logs.max()))
    serial = float(scatter.serial(means[codes, None])[0])
    # The pull towards the typical spread leaves ties, which the spreads as observed then break.
    spread = np.exp(logs + 1e-6 * np.log(typical) * full)
    ratio = float(typical[full][np.argmax(spread[full])] / typical[full][np.argmin(spread[full])])
    return Fan(axis, levels - 1, df, f, serial, axes, size, ratio, spread[codes])


def _strength(fan: Fan) -> tuple[int, float]:
    if fan.p_value() >= ALARM:
        return 0, -float(f_p_value(fan.f, fan.added, fan.df)) * fan.tests
    handicap = FITTED_HANDICAP if fan.axis.kind in ("fitted", "weights") else 1
    return 1 + fan.is_problem(), (fan.f - 1) * fan.added * handicap


def _quick_score(scores: Floats, axis: Axis) -> float:
    rank = axis.ranks - 0.5
    return float(12 * (scores @ rank) ** 2 + 180 * (scores @ (rank * rank)) ** 2)


@dataclass(frozen=True, eq=False)
class Fans:
    found: Sequence[Fan]  # strongest first; the first may be mere noise
    evened: Scatter

    def problems(self, rho: float = 0.0) -> list[Fan]:
        return [fan for fan in self.found if fan.is_problem(rho)]


def find_fans(scatter: Scatter) -> Fans:
    axes = [axis for axis in scatter.axes if len(axis.distinct) > 1]
    found: list[Fan] = []
    count = len(axes)
    while len(found) < MOST_FANS and scatter.df >= FEWEST_DF_TO_TEST:
        scores = _Scores.of(scatter)
        likely = shortlist(axes, partial(_quick_score, scores.absolute))
        tried = [
            (_across if a.kind == "factor" else _along)(scatter, scores, a, count) for a in likely
        ]
        if len(scatter) < _FEW_ROWS:
            tried += [_steep(scatter, axis, count) for axis in likely if axis.kind != "factor"]
        if (fan := max(filter(None, tried), key=_strength, default=None)) is None:
            break
        found.append(fan)
        if fan.p_value() >= HINT or fan.size < SIZE**0.5:
            break
        scatter = scatter.evened(fan.spread_at(fan.axis.values))
        axes.remove(fan.axis)
    return Fans(found, scatter)
