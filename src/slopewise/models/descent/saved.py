"""A descent as plain data: where it ended, and the way there."""

import numpy as np

from slopewise.fitting.solution import Solution
from slopewise.fitting.storage import Stored, restore_array, store_array
from slopewise.models.descent.descending import Descent
from slopewise.models.linear.saved import restore_solution, store_solution

_PLAIN = ("gap", "rate", "stable_rate", "own_rate", "scaled", "batch_size", "held")


def store_descent(descent: Descent) -> Stored:
    return {
        **{name: getattr(descent, name) for name in _PLAIN},
        "solution": store_solution(descent.solution),
        # As text, since a count past 2^53 would not survive every JSON tool.
        "steps": list(map(str, descent.steps)),
        "losses": store_array(descent.losses),
        "estimates": store_array(descent.estimates),
    }


def restore_descent(stored: Stored, exact: Solution) -> Descent:
    steps = np.array(list(map(int, stored["steps"])))
    return Descent(
        restore_solution(stored["solution"], len(exact.kept), exact.intercept),
        steps,
        restore_array(stored["losses"], len(steps)),
        restore_array(stored["estimates"], len(steps), exact.rank),
        **{name: stored[name] for name in _PLAIN},
    )
