"""How often the prediction intervals hold for rows that they were not computed from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from slopewise.engine.summaries.sample import draws
from slopewise.fitting.finding import HINT
from slopewise.fitting.parametric import Parametric
from slopewise.models.linear.spread import FITTED
from slopewise.models.linear.spread_fitting import HeldOut, held_out, learn_spread, sample_size
from slopewise.numeric.distributions import t_critical
from slopewise.numeric.double_double import Flags, Floats
from slopewise.numeric.ranks import bands_of

FOLDS = 5
ROWS_FOR_HALVES = 20_000  # half of so many teach the spread as well as all
FEWEST_ROWS = 20
MOST_FACTORS = 3
MOST_LEVELS = 12  # of a factor; past this, those whose coverage is furthest off
_MOST_MISS, _MOST_MISS_OF_TAILS = 0.03, 0.6  # the smaller matters: at 95% they allow 92% to 98%


@dataclass(frozen=True)
class Share:
    """`off` is true where the share differs from the level beyond chance, and enough to matter."""

    covered: float
    off: bool


@dataclass(frozen=True)
class Group:
    level: str | None  # of the factor; None for a band of fitted values
    fitted: tuple[float, float]  # the least and the greatest
    rows: int
    classical: Share
    spread: Share | None


@dataclass(frozen=True)
class Coverage:
    level: float
    response: str
    dependent: bool  # the rows are clustered or autocorrelated, so a held-out row is not quite new
    rows: int  # of the fit
    sampled: bool
    overall: Group
    by_fitted: Sequence[Group]
    by_factor: Mapping[str, Sequence[Group]]
    levels_hidden: Mapping[str, int]
    factors_hidden: Sequence[str]


def _covered_by_spread(model: Parametric, rows: HeldOut) -> Flags | None:
    count = FOLDS if len(rows.numbers) < ROWS_FOR_HALVES else 2
    folds = np.argsort(np.argsort(draws(rows.numbers, seed=1))) % count
    covered = np.zeros(len(folds), dtype=bool)
    for fold in range(count):
        if (spread := learn_spread(rows[folds != fold], model.design)) is None:
            return None
        tried = rows[folds == fold]
        low, high = spread.ends(tried.sites, model.level)
        covered[folds == fold] = (low <= tried.errors) & (tried.errors <= high)
    return covered


def _surprise(hits: int, rows: int, level: float) -> float:
    """The two-sided binomial p of so many hits."""
    tails = scipy.special.bdtr([hits, rows - hits], rows, [level, 1 - level])
    return 2 * float(tails.min())


def coverage(model: Parametric, failed: Collection[str]) -> Coverage | None:
    """None if there are too few rows or no scatter. `failed` names checks."""
    solution, level = model.solution, model.level
    dependent = model.kind.errors in ("cr1", "cr2", "hac") or "independence" in failed
    if solution.is_exact or solution.df_residual < 2:
        return None
    rows = held_out(model)
    if len(rows.errors) < FEWEST_ROWS:
        return None
    # A row lies in the interval from all the other rows just when this holds.
    classical = np.abs(rows.studentised) <= t_critical(level, solution.df_residual - 1)
    spread = _covered_by_spread(model, rows) if "variance" in failed else None
    fitted, factors = rows.sites.drivers[FITTED], model.design.factors
    tries = 5 + sum(len(model.design.levels[factor.label]) for factor in factors)

    def share(covered: Flags) -> Share:
        found = float(covered.mean())
        chance = _surprise(int(covered.sum()), len(covered), level) * tries
        allowed = min(_MOST_MISS, _MOST_MISS_OF_TAILS * (1 - level))
        return Share(found, chance < HINT and abs(found - level) > allowed)

    def group(member: Flags, name: str | None = None) -> Group:
        ends = float(fitted[member].min()), float(fitted[member].max())
        following = None if spread is None else share(spread[member])
        return Group(name, ends, int(member.sum()), share(classical[member]), following)

    def by_level(label: str, codes: Floats) -> list[Group]:
        names = model.design.levels[label]
        return [group(codes == code, names[int(code)]) for code in np.unique(codes)]

    def concern(one: Group) -> tuple[bool, bool, float]:
        """Least for the groups that most need showing."""
        spread_holds = one.spread is None or not one.spread.off
        gap = abs(one.classical.covered - level) * one.rows**0.5
        return spread_holds, not one.classical.off, -gap

    bands = bands_of(fitted, 5)
    every = {f.label: by_level(f.label, rows.sites.drivers["factor", f.label]) for f in factors}
    ranked = sorted(every, key=lambda label: min(map(concern, every[label])))
    shown = {
        label: sorted(every[label], key=concern)[:MOST_LEVELS] for label in ranked[:MOST_FACTORS]
    }
    return Coverage(
        level,
        model.design.formula.response.label,
        dependent,
        solution.rows,
        solution.rows > sample_size(model),
        group(np.ones(len(fitted), dtype=bool)),
        [group(bands == band) for band in np.unique(bands)],
        {label: [one for one in every[label] if one in kept] for label, kept in shown.items()},
        {label: len(every[label]) - len(kept) for label, kept in shown.items()},
        ranked[MOST_FACTORS:],
    )
