"""Learns the spread of a fit's errors, from each row's error when the fit leaves it out."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy

from slopewise.engine.summaries.sample import sample_of
from slopewise.engine.summaries.top_rows import TopRows
from slopewise.fitting.frame import batch_rows
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.residuals import Residuals
from slopewise.fitting.scales import log_scales
from slopewise.formula.design import Design
from slopewise.formula.observations import Observations
from slopewise.models.linear.spread import FITTED, Driver, Effect, Shape, Sites, Spread, sites_of
from slopewise.numeric.double_double import Flags, Floats, Integers
from slopewise.numeric.ranks import bands_of

MOST_ROWS = 60_000
FEWEST_ROWS = 8
_MOST_CELLS = 3_000_000
_MOST_EFFECTS = 6
_MOST_BANDS, _ROWS_A_BAND = 12, 1000
_ROWS_FOR_TAILS = 100
_SCORES = 41
_LARGEST_RATIO = 6.0  # of an error to its scale, past which an outlier pulls no harder
# These were set by the simulations of coverage in benchmarks/intervals.py.
_ALARM, _LEAST_EVIDENCE = 0.01, 0.002  # p, and χ² beyond its df for each row, that an effect needs
_FITTED_ADVANTAGE = 1.25  # the fitted value stands for all the predictors, so it wins a near tie
_MOST_SHRINKING = 20.0  # in rows: how hard a factor's levels may be drawn together
_FEW_ROWS_WIDENING = 1.2  # over its rows + 1: a level's doubtful scale widens as t widens z
_LEAST_RESCALING, _MOST_LEVERAGE = 0.4, 0.9  # bound what leaving one row out does to its scale
_FARTHEST_SCORE = 3.3  # the normal score up to which the errors' own quantiles are used


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Rows with their errors under a fit to all the other rows. Leverage 1 leaves none."""

    numbers: Integers
    sites: Sites
    errors: Floats
    studentised: Floats

    def __getitem__(self, keep: Flags) -> HeldOut:
        return HeldOut(
            self.numbers[keep], self.sites[keep], self.errors[keep], self.studentised[keep]
        )


def _sample(size: int, rows: Residuals) -> TopRows:
    return sample_of(rows.observations.batch, size, rows.solution.rows)


def held_out_look(model: Parametric) -> Callable[[Residuals], TopRows]:
    return partial(_sample, sample_size(model))


def sample_size(model: Parametric) -> int:
    return min(MOST_ROWS, _MOST_CELLS // len(model.design.kinds))


def held_out(model: Parametric) -> HeldOut:
    """All the rows, or a sample of a large table. The fit must have some scatter."""
    design, solution = model.design, model.solution
    rows = Observations(design, model.seen(held_out_look).batch)
    pieces = [*map(model.working_on, rows.batch.pieces(batch_rows(design.layout.width)))]
    residual, distance, slack, studentised, fitted = (
        np.concatenate([getattr(piece, name) for piece in pieces])
        for name in ("residual", "distance", "slack", "studentised", "linear_predictor")
    )
    # Rows that are alike must share a fitted value, whatever rounding the solver met.
    step = 2.0 ** math.floor(math.log2(solution.spreads[-1]) - 30)
    fitted = np.asarray(np.rint(fitted / step) * step)
    sites = sites_of(design, rows, fitted, distance / slack, rows.weights_or_ones)
    return HeldOut(rows.numbers, sites, residual / slack, studentised)[~np.isnan(slack)]


@dataclass(frozen=True, eq=False)
class _Term:
    """A driver's knots, and each row's share of the knot below it and the one above."""

    driver: Driver
    knots: Floats
    below: Integers
    share: Floats  # of the knot above

    @staticmethod
    def of(driver: Driver, values: Floats, levels: int = 0) -> _Term | None:
        """None if the driver never varies."""
        knots = np.arange(levels, dtype=np.float64)
        if not levels:
            pieces = int(np.clip(len(values) ** 0.4 / 3, 2, 14 if driver == FITTED else 6))
            # Closer together at the ends, where the rows are sparse and the spread changes most.
            shares = (1 - np.cos(np.linspace(0, np.pi, pieces + 1))) / 2
            knots = np.unique(np.sort(values)[np.rint(shares * (len(values) - 1)).astype(np.intp)])
        if len(knots) < 2:
            return None
        below = np.clip(np.searchsorted(knots, values) - 1, 0, len(knots) - 2)
        return _Term(driver, knots, below, (values - knots[below]) / np.diff(knots)[below])

    @property
    def is_factor(self) -> bool:
        return self.driver[0] == "factor"

    def rows_at_knots(self) -> Floats:
        size = len(self.knots)
        above = np.bincount(self.below + 1, self.share, size)
        return np.asarray(above + np.bincount(self.below, 1 - self.share, size), dtype=np.float64)

    def evidence(self, departures: Floats) -> tuple[float, int]:
        """χ² and its degrees of freedom, for `departures` of mean 0 and variance 1."""
        nearest = self.below + (self.share > 0.5)
        counts, sums = np.bincount(nearest), np.bincount(nearest, departures)
        return float(np.sum(sums**2 / np.maximum(counts, 1))), int(np.count_nonzero(counts)) - 1

    def penalty(self, strength: float) -> Floats:
        """Draws a factor's levels together, and a curve towards a line."""
        identity = np.eye(len(self.knots))
        if self.is_factor:
            return strength * identity
        bends = np.diff(identity, 2, axis=0)
        return strength * bends.T @ bends + 1e-3 * identity


class _Smoother:
    """Penalised least squares on a constant and some terms, factored once for many responses."""

    def __init__(self, terms: Sequence[tuple[_Term, float]], weights: Floats) -> None:
        rows = len(weights)
        self.starts = np.cumsum([1, *(len(term.knots) for term, _ in terms)])
        places, shares = [np.zeros(rows, dtype=np.intp)], [np.ones(rows)]
        for (term, _), start in zip(terms, self.starts, strict=False):
            places += [start + term.below, start + term.below + 1]
            shares += [1 - term.share, term.share]
        self.places, self.shares, self.weights = np.array(places), np.array(shares), weights
        cells = self.shares.T.ravel(), self.places.T.ravel(), np.arange(rows + 1) * len(places)
        self.matrix = scipy.sparse.csr_array(cells, (rows, self.starts[-1]))
        self.penalty = scipy.linalg.block_diag(
            np.zeros((1, 1)), *(term.penalty(by) for term, by in terms)
        )
        products = self.matrix.T @ (self.matrix * weights[:, None])
        self.inverse = np.linalg.inv(products.toarray() + self.penalty)

    def step(self, residuals: Floats, estimates: Floats) -> Floats:
        pull = self.matrix.T @ (residuals * self.weights) - self.penalty @ estimates
        return np.asarray(self.inverse @ pull)

    def leverages(self) -> Floats:
        total = np.zeros(len(self.weights))
        for places, shares in zip(self.places, self.shares, strict=True):
            total += shares * np.einsum("kn,kn->n", self.inverse[places, self.places], self.shares)
        return np.minimum(total * self.weights, _MOST_LEVERAGE)


def _is_evident(chi_square: float, df: int, rows: int, tries: int = 1) -> bool:
    """Beyond chance, and large enough to matter."""
    beyond_chance = df and scipy.special.chdtrc(df, chi_square) * tries < _ALARM
    return bool(beyond_chance and chi_square - df > _LEAST_EVIDENCE * rows)


def _standardised(values: Floats) -> Floats:
    return (values - float(values.mean())) / max(float(values.std()), 1e-6)


class _Scale:
    """The log of the errors' size, on terms chosen one at a time."""

    def __init__(self, sizes: Floats, candidates: Sequence[_Term], most: int) -> None:
        self.sizes = np.maximum(sizes, 1e-6 * sizes.mean())
        self.terms: list[tuple[_Term, float]] = []
        self.estimates = np.log([self.sizes.mean()])
        self._fit()
        waiting = list(candidates)
        while waiting and len(self.terms) < most:
            departures = _standardised(np.minimum(self.ratios, _LARGEST_RATIO))
            found = [term.evidence(departures) for term in waiting]
            merits = [
                chi_square * (_FITTED_ADVANTAGE if term.driver == FITTED else 1) - 2 * df
                for term, (chi_square, df) in zip(waiting, found, strict=True)
            ]
            best = int(np.argmax(merits))
            chi_square, df = found[best]
            if self.terms and not _is_evident(chi_square, df, len(sizes), len(waiting)):
                break
            term = waiting.pop(best)
            # The more a factor's levels differ beyond chance, the less they are drawn together.
            shrinking = min(_MOST_SHRINKING, len(sizes) / max(chi_square - df, 1.0) / 4)
            self.terms.append((term, shrinking if term.is_factor else 1.0))
            self.estimates = np.append(self.estimates, np.zeros(len(term.knots)))
            self._fit()

    def _fit(self) -> None:
        self.smoother = smoother = _Smoother(self.terms, np.ones(len(self.sizes)))
        self.estimates = log_scales(
            self.sizes, smoother.matrix.dot, smoother.step, self.estimates, 2e-3, _LARGEST_RATIO
        )
        self.ratios = self.sizes * np.exp(-(smoother.matrix @ self.estimates))

    def effects(self) -> list[Effect]:
        pieces = np.split(self.estimates, self.smoother.starts[:-1])[1:]
        effects = []
        for (term, _), values in zip(self.terms, pieces, strict=True):
            if term.is_factor:
                values = values + np.log1p(_FEW_ROWS_WIDENING / (term.rows_at_knots() + 1))
            effects.append(Effect(term.driver, np.array([term.knots, values])))
        return effects

    def without_each(self) -> Floats:
        """Each row's scale, had it been left out, as a multiple of its scale now."""
        leverages, ratios = self.smoother.leverages(), np.minimum(self.ratios, _LARGEST_RATIO)
        return np.asarray(np.maximum((1 - leverages * ratios) / (1 - leverages), _LEAST_RESCALING))


def _drift(term: _Term, errors: Floats, scales: Floats) -> tuple[Effect, Floats] | None:
    """The errors' mean along the fitted values, and each row's error from it when left out."""
    if not _is_evident(*term.evidence(_standardised(errors / scales)), len(errors)):
        return None
    weights = (np.median(scales) / scales) ** 2
    smoother = _Smoother([(term, 0.01)], weights)
    estimates = smoother.step(errors, np.zeros(len(term.knots) + 1))
    rest = (errors - smoother.matrix @ estimates) / (1 - smoother.leverages())
    return Effect(FITTED, np.array([term.knots, estimates[0] + estimates[1:]])), rest


def _shape(fitted: Floats, scaled: Floats) -> Shape:
    count = int(np.clip(len(fitted) // _ROWS_A_BAND, 1, _MOST_BANDS))
    bands = bands_of(fitted, count)
    sizes = np.bincount(bands)
    members = [bands == band for band in np.flatnonzero(sizes >= min(sizes.max(), 200))]
    samples = [scaled[member] for member in members]
    # With no sign of skew each tail also informs the other, which steadies a small sample.
    if count == 1 and abs(np.mean(_standardised(scaled) ** 3)) < 2 * math.sqrt(6 / len(scaled)):
        samples = [np.concatenate([scaled, -scaled])]
    reach = min(_FARTHEST_SCORE, -float(scipy.special.ndtri(1 / (min(map(len, samples)) + 1))))
    shares = scipy.special.ndtr(np.linspace(-reach, reach, _SCORES))
    # A new value falls below the kth of n with chance k / (n + 1), whatever the distribution.
    quantiles = [np.quantile(sample, shares, method="weibull") for sample in samples]
    places = [np.median(fitted[member]) for member in members]
    return Shape(np.array(places), reach, np.array(quantiles))


def _tail_stretch(
    shape: Shape, fitted: Floats, scaled: Floats, codes: Integers, levels: int
) -> Floats:
    """Levels of one typical size may differ in their tails, which a large level can show."""
    low, high = (shape.quantile(share, fitted) for share in (0.025, 0.975))
    stretch, counts = np.ones(levels), np.bincount(codes)
    if (low < 0).all() and (high > 0).all():
        needed = np.maximum(scaled / low, scaled / high)
        for code in np.flatnonzero(counts >= _ROWS_FOR_TAILS):
            trust = counts[code] / (counts[code] + _ROWS_FOR_TAILS)
            stretch[code] = np.clip(np.quantile(needed[codes == code], 0.95), 0.5, 2) ** trust
    return stretch


def learn_spread(rows: HeldOut, design: Design) -> Spread | None:
    """None with too few rows, or no scatter."""
    sites, errors = rows.sites, rows.errors
    if len(errors) < FEWEST_ROWS or not errors.any():
        return None
    levels = {("factor", label): len(names) for label, names in design.levels.items()}
    terms = {by: _Term.of(by, values, levels.get(by, 0)) for by, values in sites.drivers.items()}
    candidates = [term for term in terms.values() if term is not None]
    pilot, drift = _Scale(np.abs(errors) / sites.widths, candidates, most=2), None
    scales = sites.widths * pilot.sizes / pilot.ratios
    if (along := terms[FITTED]) and (found := _drift(along, errors, scales)):
        drift, errors = found
    scale = _Scale(np.abs(errors) / sites.widths, candidates, _MOST_EFFECTS)
    base, effects, fitted = float(scale.estimates[0]), scale.effects(), sites.drivers[FITTED]
    scales = sites.widths * np.exp(base + sum(effect.at(sites) for effect in effects))
    scaled = errors / (scales * scale.without_each())
    shape = _shape(fitted, scaled)
    for place, effect in enumerate(effects):
        if effect.driver[0] == "factor":
            codes = sites.drivers[effect.driver].astype(np.intp)
            stretch = _tail_stretch(shape, fitted, scaled, codes, effect.curve.shape[1])
            effects[place] = replace(effect, curve=effect.curve + np.outer([0, 1], np.log(stretch)))
            scaled = scaled / stretch[codes]
            shape = _shape(fitted, scaled)
    return Spread(**vars(shape), drift=drift, base=base, effects=effects)
