"""The size of a fit's errors, by a gamma regression with a log link on rows that are in hand."""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np

from slopewise.fitting.families import Gamma
from slopewise.fitting.links import LINKS
from slopewise.fitting.newton import descend
from slopewise.numeric.double_double import Floats

_MOST_STEPS = 40


class _Step(NamedTuple):
    loss: float
    change: Floats


def log_scales(
    sizes: Floats,
    linear: Callable[[Floats], Floats],
    solved: Callable[[Floats, Floats], Floats],
    start: Floats,
    tolerance: float,
    largest: float = np.inf,
) -> Floats:
    """The estimates, from `linear(estimates)` and the step `solved(scores, estimates)`.

    Every row has the same information, so the caller factors its least squares once, with any
    penalty. A size over `largest` times its scale pulls no harder than that.
    """
    link, family = LINKS["log"], Gamma()

    def step_from(estimates: Floats) -> _Step:
        means = link.means(logs := linear(estimates))
        scores = family.derivatives(link, sizes, logs, means)[0]
        change = solved(np.minimum(scores, largest - 1), estimates)
        # So short a step cannot overshoot, and needs no deviance to judge it by.
        return _Step(0.0, change / max(1.0, np.abs(linear(change)).max()))

    for estimates, step in islice(descend(step_from, start, start), _MOST_STEPS):
        start = estimates + step.change
        if np.abs(linear(step.change)).max() < tolerance:
            break
    return start
