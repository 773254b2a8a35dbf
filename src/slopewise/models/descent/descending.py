"""A linear model fitted by gradient descent, and judged against the least-squares answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slopewise.errors import InputError, quoted
from slopewise.figures import counted, figure, listed
from slopewise.fitting.held import held_rows
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.solution import Solution
from slopewise.models.descent.cost import Cost
from slopewise.models.descent.kind import MOST_BATCH_STEPS, DescentKind
from slopewise.models.descent.steps import SINGLE_STEPS, Path, RowSteps, batch_steps
from slopewise.numeric.double_double import Floats, Integers

TOLERANCE = 1e-6  # the gap within which a descent has converged
AIM = 1e-10  # the gap at which it stops
STEPS_AT_A_GIVEN_RATE = 10_000
MOST_HELD_CELLS = 4_000_000
_ROW_VISITS = 4_000_000
_OWN_SHARE = 0.25  # of the largest stable rate
_BLOWN_UP = 1e8  # times the cost at the start


@dataclass(frozen=True, eq=False)
class Descent:
    """The way down. Early steps are all recorded, later ones more sparsely, the last always."""

    solution: Solution  # with the estimates that it reached
    steps: Integers
    losses: Floats
    estimates: Floats  # (steps, coefficients that are not aliased), in the columns' own units
    gap: float
    rate: float
    stable_rate: float
    own_rate: bool
    scaled: bool
    batch_size: int | None  # None for the whole table
    held: int | None  # the rows that small batches were drawn from

    @property
    def converged(self) -> bool:
        return self.gap <= TOLERANCE


def descend(model: Parametric, settings: DescentKind) -> Descent:
    if not model.solution.rank:
        raise InputError("Every column is zero, so there is nothing to descend. Add an intercept.")
    cost = Cost.of(model.sums.products, model.solution, settings.scale)
    start = cost.theta_of(_start(model, settings.start))
    small = _row_steps(model, cost, settings)
    stable = (small or cost).stable_rate
    own = settings.rate is None
    rate = _OWN_SHARE * stable if settings.rate is None else float(settings.rate)
    if rate >= cost.stable_rate * (1 - 1e-12):
        raise _diverges(rate, stable, small, settings)
    most = settings.max_steps or STEPS_AT_A_GIVEN_RATE
    if own and not settings.max_steps:
        most = MOST_BATCH_STEPS if small is None else max(2_000, _ROW_VISITS // small.size)
    path = batch_steps(cost, start, rate, most) if small is None else small(start, rate, most, own)
    steps, thetas = _followed(cost, start, path)
    losses = model.solution.sse / model.solution.weight + cost.excess(thetas)
    if not np.isfinite(losses).all() or (rate > stable and losses[1:].max() > 100 * losses[0]):
        raise _diverges(rate, stable, small, settings)
    last = thetas[-1]
    ending = cost.solution_at(last), steps, losses, cost.estimates_at(thetas), cost.gap(last)
    batches = (None, None) if small is None else (small.size, len(small.response))
    return Descent(*ending, rate, stable, own, bool(settings.scale), *batches)


def _followed(cost: Cost, start: Floats, path: Path) -> tuple[Integers, Floats]:
    record = {0: start}
    ceiling = _BLOWN_UP * (cost.excess(start) + cost.solution.sse / cost.solution.weight)
    kept, taken, theta = 0, 0, start
    for taken, theta in path:
        if taken <= SINGLE_STEPS or taken > 1.05 * kept:
            record[kept := taken] = theta
        if not cost.excess(theta) <= ceiling or cost.gap(theta) <= AIM:
            break
    record[taken] = theta
    return np.array(list(record)), np.array(list(record.values()))


def _start(model: Parametric, start: str | Sequence[float] | None) -> Floats:
    kept = ~model.solution.aliased
    if start is None:
        return np.zeros(kept.sum())
    names = [coefficient.name for coefficient in model.design.coefficients]
    try:
        values = np.array(start.split(",") if isinstance(start, str) else start, dtype=np.float64)
    except (TypeError, ValueError):
        values = np.zeros(0)
    if values.shape != (len(names),) or not (np.abs(values) < 1e100).all():
        raise InputError(
            f"--start takes {counted(len(names), 'number')} with commas between, for "
            f"{listed(names)}, not {quoted(start)}."
        )
    return values[kept]


def _row_steps(model: Parametric, cost: Cost, settings: DescentKind) -> RowSteps | None:
    """None if a batch is the whole table."""
    size, complete = settings.batch_size, model.n
    if size is None or size >= complete:
        return None
    most = MOST_HELD_CELLS // model.design.layout.width
    if size > most // 8:
        raise InputError(
            f"--batch-size {size:,} is past the limit of {most // 8:,} for this many columns. "
            "Leave it out: steps on the whole table cost less."
        )
    rows = held_rows(model.frame, most, settings.seed, complete).observations
    roots = (
        np.ones(len(rows)) if rows.weights is None else np.sqrt(rows.weights / rows.weights.mean())
    )
    columns = np.ascontiguousarray(cost.columns(rows.columns) * roots[:, None])
    return RowSteps(cost, columns, rows.response.high * roots, size, settings.seed)


def below(rate: float) -> str:
    """Rounded down, so that the figure is itself a stable rate."""
    unit = 10.0 ** (math.floor(math.log10(rate * (1 - 1e-9))) - 3)
    return figure(math.floor(rate * (1 - 1e-9) / unit) * unit)


def _diverges(
    rate: float, stable: float, small: RowSteps | None, settings: DescentKind
) -> InputError:
    sure = "" if small is None else f" that is sure with {counted(small.size, 'row')} a step"
    return InputError(
        f"Gradient descent diverges at rate {figure(rate, 6)}: each step overshoots by more than "
        f"the last. The largest stable rate{sure} is {below(stable)}, on the "
        f"{'scaled' if settings.scale else 'unscaled'} columns. Give a smaller --rate, or leave "
        "it out to have it chosen."
    )
