"""The scales that a response can be put on, and the Box-Cox profile over them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy

from slopewise.checks.survey import RESPONSE
from slopewise.checks.verdict import Checks
from slopewise.formula.expressions import Call, Column, bare
from slopewise.formula.observations import Observations
from slopewise.numeric.double_double import Floats
from slopewise.numeric.projection import orthonormal, unexplained

LEAST_RATIO = 1.2  # of the largest value to the smallest; over less, every power is nearly straight
_POWERS = np.linspace(-2, 2, 41)


@dataclass(frozen=True)
class Scale:
    """(y + shift) to a power, where 0 is the logarithm."""

    text: str
    power: float
    shift: float = 0.0

    def __call__(self, y: Floats) -> Floats:
        """Scaled so that its slope is (y + shift)^(power − 1). The fit is blind to a factor."""
        y = y + self.shift
        return y**self.power / self.power if self.power else np.log(y)

    def log_slopes(self, y: Floats) -> Floats:
        """These turn a density on this scale into one in the units of y."""
        if self.power == 1:
            return np.zeros(len(y))
        y = y + self.shift
        # A root is infinitely steep at zero, so there it takes its slope up to a small value.
        small = np.quantile(y[y > 0], 0.1) / 8 if (y > 0).any() else 1.0
        return (self.power - 1) * np.log(np.where(y > 0, y, small))


def _ladder(name: str, bracketed: str) -> list[Scale]:
    powers = {f"log({name})": 0, f"sqrt({name})": 0.5}
    powers |= {f"I(1/{bracketed})": -1, f"I({bracketed}^2)": 2}
    return [*(Scale(*pair) for pair in powers.items()), Scale(f"log1p({name})", 0, 1)]


@dataclass(frozen=True)
class Scales:
    column: str | None  # the response's own units, unless it is other arithmetic
    own: Scale  # the one that the user chose
    others: Sequence[Scale]
    is_positive: bool

    def values(self, rows: Observations) -> Floats:
        return (rows.response if self.column is None else rows.values[self.column]).high


def scales_of(checks: Checks) -> Scales:
    """Those that every row of the table allows."""
    design, response = checks.model.design, checks.model.design.formula.response
    node, column = bare(response.expression), None
    ladder = [Scale(response.label, 1), *_ladder(str(node), f"({node})")]
    own = ladder[0]
    if len(response.columns) == 1:
        name = str(Column(response.columns[0]))
        plain = [Scale(name, 1), *_ladder(name, name)]
        is_log = isinstance(node, Call) and node.function in ("log2", "log10")
        text = str(Call("log", node.inner)) if isinstance(node, Call) and is_log else str(node)
        if known := [scale for scale in plain if scale.text in (text, f"I({text})")]:
            ladder, own, column = plain, known[0], response.columns[0]
    low, high = checks.survey.ranges[column or RESPONSE]
    is_date = any(design.kinds[name] == "date" for name in response.columns)
    usable = low >= 0 and high >= LEAST_RATIO * low and not (checks.is_binary or is_date)
    # Far from 1, squares and reciprocals could leave the range of sizes that a fit accepts.
    usable = usable and (low or high) > 1e-40 and high < 1e40
    scales = Scales(column, Scale(response.label, own.power, own.shift), [], usable and low > 0)
    values = scales.values(checks.held.observations)
    if not usable or values.max() <= 0:
        return scales
    # Adding 1 means something only where 1 is the smallest step, or small beside the values.
    adds_one = low == 0 and ((values % 1 == 0).all() or np.median(values[values > 0]) > 10)
    possible = [one for one in ladder if (adds_one if one.shift else low > 0 or one.power > 0)]
    others = [scale for scale in possible if scale != own]
    return Scales(column, scales.own, others, scales.is_positive)


@dataclass(frozen=True, eq=False)
class BoxCox:
    """The profile log-likelihood of the response's power, with the predictors as they stand."""

    powers: Floats
    log_likelihoods: Floats  # in the response's own units
    best: float
    low: float | None  # the ends of the interval; None beyond the powers tried
    high: float | None
    level: float
    cutoff: float  # the log-likelihood at those ends
    rows_used: int

    def to_dict(self) -> dict[str, Any]:
        return {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in vars(self).items()}


def _profile(logs: Floats, roots: Floats, basis: Floats, power: float) -> float:
    middle, rows = logs.mean(), len(logs)
    # About the geometric mean, the Jacobian is the same for every power.
    y = np.expm1(power * (logs - middle)) / power if abs(power) > 1e-9 else logs - middle
    residual = unexplained(basis, y * roots)
    mean_square = max(float(residual @ residual) / rows, 1e-30 * float(np.mean((y * roots) ** 2)))
    return float(
        np.log(roots).sum() - rows * (middle + (math.log(2 * math.pi * mean_square) + 1) / 2)
    )


def box_cox(checks: Checks, scales: Scales) -> BoxCox | None:
    """None unless the response is positive and the model has an intercept."""
    rows, solution = checks.held.observations, checks.model.solution
    logs = np.log(scales.values(rows)) if scales.is_positive else np.zeros(1)
    if not (solution.intercept and solution.df_residual > 2 and 0 < np.ptp(logs) < 100):
        return None
    profile = partial(_profile, logs, checks.held.root_weights, orthonormal(checks.held.basis))
    known = {float(power): profile(power) for power in _POWERS.round(9)}
    for step in 0.1 / 2.0 ** np.arange(1, 10):
        best = max(known, key=known.__getitem__)
        known |= {p: profile(p) for p in (best - step, best + step) if abs(p) < _POWERS[-1]}
    best = max(known, key=known.__getitem__)
    level = checks.model.level
    cutoff = known[best] - float(scipy.special.chdtri(1, 1 - level)) / 2

    def end(outer: float) -> float | None:
        if known[outer] >= cutoff:
            return None
        inner = best
        for _ in range(13):
            middle = (inner + outer) / 2
            inner, outer = (middle, outer) if profile(middle) >= cutoff else (inner, middle)
        return (inner + outer) / 2

    powers = np.array(sorted(known))
    heights = np.array([known[power] for power in powers])
    return BoxCox(powers, heights, best, end(powers[0]), end(powers[-1]), level, cutoff, len(rows))
