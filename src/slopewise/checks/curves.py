"""Finds curves in the residuals, and takes them out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from slopewise.checks.axes import FITTED_HANDICAP, Axis, shortlist
from slopewise.checks.scatter import Scatter, inflation
from slopewise.fitting.estimates import decorrelated
from slopewise.fitting.finding import ALARM, HINT
from slopewise.numeric.bases import legendre, natural_bends, on_unit_range
from slopewise.numeric.distributions import f_p_value
from slopewise.numeric.double_double import Floats
from slopewise.numeric.projection import leverages, slack_of

SIZE = 0.2  # the curve's root mean square, in residual standard deviations
FEWEST_DF = 3
MOST_CURVES = 4
_ROUNDING = 1e10  # a curve this many times what it leaves has left only rounding
_LONG_STREAKS = 0.4  # from here the correlation that a spline leaves understates the true one badly
_PLAIN = 2.0  # the curve's sum of squares, beside what it leaves
_FEWEST_SUPPORTING_ROWS = 5
_SIMPLE_SHARE = 0.6  # of the risk of a false alarm, which goes to the next power alone
_WAVE_SHARE = 0.01  # and to a curve of many turns
_WAVE_BENDS = 20
_WAVE_LIKENESS = 0.25  # of residuals that are neighbours along an axis, from which one is sought


@dataclass(frozen=True, eq=False)
class Terms:
    """A polynomial in an axis, and a natural cubic spline if there are knots."""

    low: float
    high: float
    degree: int
    knots: Sequence[float] = ()

    def __call__(self, values: Floats) -> Floats:
        x, knots = (on_unit_range(np.asarray(v), self.low, self.high) for v in (values, self.knots))
        # Knots far smaller than the range can round to one place.
        return np.array([*legendre(x, self.degree), *natural_bends(x, np.unique(knots))]).T


@dataclass(frozen=True, eq=False)
class Curve:
    """The evidence for adding `terms` in one axis."""

    axis: Axis
    terms: Terms
    added: int
    df: int
    f: float  # the smaller of the classical F and the HC3 one
    ratio: float  # the classical F
    rows: int
    serial: float  # how alike the curve is in neighbouring rows
    axes: int  # that were tested
    share: float  # of the axis's risk of a false alarm
    gain: float = 1.0
    evened_p_value: float = 0.0  # once a fan is taken out
    differenced_p_value: float | None = None  # once streaks are

    def _inflation(self, rho: float) -> float:
        return max(1.0, inflation(rho, self.serial))

    def unbounded_p_value(self, rho: float = 0.0) -> float:
        alone = float(f_p_value(self.f / self._inflation(rho), self.added, self.df))
        return alone * self.axes / self.share

    def p_value(self, rho: float = 0.0) -> float:
        p_value = self.unbounded_p_value(rho)
        if self.differenced_p_value is not None:
            is_long = rho * self.serial > _LONG_STREAKS
            differenced = max(self.differenced_p_value, self.unbounded_p_value())
            p_value = differenced if is_long else min(p_value, differenced)
        return min(1.0, max(p_value, self.evened_p_value))

    def size(self, rho: float = 0.0) -> float:
        """Less what noise alone would give."""
        excess = max(self.ratio - self._inflation(rho), 0.0)
        return self.gain * math.sqrt(excess * self.added / self.rows)

    def is_problem(self, rho: float = 0.0) -> bool:
        return self.p_value(rho) < ALARM and self.size(rho) >= SIZE


def _terms(axis: Axis, bends: int, degree: int = 1) -> Terms:
    knots: list[float] = []
    if bends:
        count = bends + 2
        edge = 0.05 if count < 7 else 0.025
        knots = np.unique(np.quantile(axis.values, np.linspace(edge, 1 - edge, count))).tolist()
        if len(knots) < count:  # many ties
            knots = np.quantile(axis.distinct, np.linspace(0, 1, count)).tolist()
    return Terms(axis.distinct[0], axis.distinct[-1], degree, knots)


def _evidence(scatter: Scatter, axis: Axis, terms: Terms, axes: int, share: float) -> Curve | None:
    novel = scatter.novel(terms(axis.values))
    added = novel.shape[1]
    df = scatter.df - added
    if not added or df < max(FEWEST_DF - 1, added):
        return None
    effects = scatter.residual @ novel
    curve = novel @ effects
    left = scatter.residual - curve
    # An exact curve leaves only rounding, which the floors stand in for.
    floor = 1e-24 * scatter.sse / df
    ratio = float(effects @ effects / added / max(left @ left / df, floor, scatter.least))
    slack = slack_of(1 - scatter.slack + leverages(novel))
    # A row that a curve would fit exactly cannot vouch for it.
    errors = np.where(np.isnan(slack), scatter.residual / scatter.slack, left / slack)
    covariance = (novel.T * (errors**2 + floor)) @ novel
    robust = float(np.mean(decorrelated(effects, covariance, covariance.max()) ** 2))
    serial = 0.0 if axis.is_setting else float(scatter.serial(curve[:, None])[0])
    # HC3 guards against a few noisy rows that pass for a curve. Where a curve is plain in many
    # rows, it would only mistake what the terms miss of it for noise.
    support = (curve @ curve) ** 2 / max(np.sum((curve**2) ** 2), 1e-300)
    is_plain = curve @ curve > _PLAIN * (left @ left) and support >= _FEWEST_SUPPORTING_ROWS
    # Differencing gives the first row a leverage near 1, which HC3 cannot bear.
    f = ratio if is_plain or scatter.carry or math.isnan(robust) else min(ratio, robust)
    return Curve(axis, terms, added, df, f, ratio, len(scatter), serial, axes, share, scatter.gain)


def _tested(scatter: Scatter, axis: Axis, axes: int) -> Curve | None:
    """The next power finds a gentle curve in few rows; a spline finds any shape, in a skewed x."""
    simple = _terms(axis, 0, axis.degree + 1)
    flexible = _terms(
        axis, axis.degree + (1 if scatter.df < 150 else 3 if scatter.df < 1000 else 7)
    )
    tries = (simple, _SIMPLE_SHARE), (flexible, 1 - _SIMPLE_SHARE)
    best = _strongest([_evidence(scatter, axis, terms, axes, share) for terms, share in tries])
    return best and (_wave(scatter, best) or best)


def _wave(scatter: Scatter, smooth: Curve) -> Curve | None:
    """A curve with too many turns for the spline, if it is far larger than the `smooth` one."""
    axis, step = smooth.axis, 1 + len(scatter) // 2000
    if scatter.df < 40 or smooth.size() > 1:
        return None
    along = scatter.residual[::step][np.argsort(axis.values[::step], kind="stable")]
    if along[1:] @ along[:-1] <= _WAVE_LIKENESS * (along @ along):
        return None
    terms = _terms(axis, min(scatter.df // 6, _WAVE_BENDS))
    wave = _evidence(scatter, axis, terms, smooth.axes, _WAVE_SHARE)
    # In rows that run along the axis, a wave cannot be told from streaks, and is reported as such.
    if wave is None or wave.serial > _WAVE_LIKENESS or not wave.is_problem():
        return None
    return wave if wave.size() > max(2 * smooth.size(), 2 * SIZE) else None


def _strongest(curves: Sequence[Curve | None]) -> Curve | None:
    def strength(curve: Curve) -> tuple[bool, float]:
        if curve.p_value() >= ALARM:
            return False, -curve.unbounded_p_value()
        explained = 1 - 1 / (1 + curve.size() ** 2)
        return True, explained * (FITTED_HANDICAP if curve.axis.kind == "fitted" else 1)

    return max(filter(None, curves), key=strength, default=None)


def _quick_score(scatter: Scatter, axis: Axis) -> float:
    rank, x = 2 * axis.ranks - 1, (axis.values - axis.values.mean()) / np.ptp(axis.values)
    shapes = np.array([rank * rank, rank * (rank * rank - 0.6), x * x])
    shapes = (shapes - shapes.mean(axis=1, keepdims=True)) * scatter.scale
    return float(np.max((shapes @ scatter.residual) ** 2 / np.sum(shapes**2, axis=1).clip(1e-300)))


def _generous(scatter: Scatter, axis: Axis) -> Terms:
    """Enough to leave no trace of a curve that is known to be there."""
    bends = min(scatter.df // 12, 10)
    powers = 2 if scatter.df > 10 else 1
    return _terms(axis, bends + axis.degree - 1 if bends else 0, axis.degree + powers)


@dataclass(frozen=True, eq=False)
class Curves:
    found: Sequence[Curve]  # strongest first; the first may be mere noise
    removed: Sequence[tuple[Curve, Terms]]
    straightened: Scatter
    height: float  # of all that were removed, beside the scatter that is left

    @property
    def is_exact(self) -> bool:
        return self.height > _ROUNDING

    def problems(self, rho: float = 0.0) -> list[Curve]:
        return [curve for curve in self.found if curve.is_problem(rho)]


def find_curves(scatter: Scatter, rho: float, before: Sequence[Curve]) -> Curves:
    """One axis at a time, so that a curve in one is not blamed on another that goes with it.

    Curves found `before` on the same rows bring the results of their retests with them.
    """
    axes = [a for a in scatter.axes if a.kind in ("predictor", "fitted") and len(a.distinct) > 2]
    found: list[Curve] = []
    removed: list[tuple[Curve, Terms]] = []
    count, start = len(axes) * scatter.tests, scatter.sse
    while len(found) < MOST_CURVES and scatter.sse > start / _ROUNDING**2:
        likely = shortlist(axes, partial(_quick_score, scatter))
        if (curve := _strongest([_tested(scatter, axis, count) for axis in likely])) is None:
            break
        curve = next((old for old in before if old.axis is curve.axis), curve)
        found.append(curve)
        if curve.p_value(rho) >= HINT or curve.size(rho) < SIZE / 2:
            break
        is_smooth = curve.p_value(rho) < ALARM and curve.share != _WAVE_SHARE
        terms = _generous(scatter, curve.axis) if is_smooth else curve.terms
        removed.append((curve, terms))
        scatter = scatter.with_terms(terms(curve.axis.values))
        axes.remove(curve.axis)
    height = math.sqrt(max(start / max(scatter.sse, 1e-30 * start) - 1, 0.0))
    return Curves(found, removed, scatter, height)


def retested(curves: Curves, scatter: Scatter) -> Curves:
    """Fans and long streaks can both pass for a curve, which must still show once they are out."""

    def again(curve: Curve) -> Curve:
        if curve.unbounded_p_value() >= HINT or not (other := _tested(scatter, curve.axis, 1)):
            return curve
        if scatter.carry:
            return replace(curve, differenced_p_value=other.p_value() * curve.axes)
        return replace(curve, evened_p_value=other.p_value())

    found = [again(curve) for curve in curves.found]
    removed = [(curve, terms) for curve, (_, terms) in zip(found, curves.removed, strict=False)]
    return replace(curves, found=found, removed=removed)
