"""The one iteration for every likelihood: Newton's steps, cut short wherever they overshoot."""

import sys
from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

from slopewise.numeric.double_double import Floats

_MOST_CUTS = 12  # each is twice as hard as the last, so these reach 2^-78


class Step(Protocol):
    @property
    def loss(self) -> float:
        """A deviance at the point; NaN outside the range of the model."""
        ...

    @property
    def change(self) -> Floats: ...


Taken = TypeVar("Taken", bound=Step)


def descend(
    step_from: Callable[[Floats], Taken], start: Floats, safe: Floats
) -> Iterator[tuple[Floats, Taken]]:
    """Points of falling loss, each with its step, until the caller is content or none is found.

    A `start` that has no loss is drawn towards `safe`.
    """
    point, last, ceiling = start, safe, sys.float_info.max
    while True:
        for cut in range(1, _MOST_CUTS + 2):
            if (step := step_from(point)).loss <= ceiling:
                break
            point = last + (point - last) / 2**cut
        else:
            return
        yield point, step
        # Near the end the loss changes by less than its own rounding.
        last, ceiling = point, step.loss + 1e-4 + 1e-10 * abs(step.loss)
        point = point + step.change
