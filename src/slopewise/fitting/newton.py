"""The one iteration for every likelihood: Newton's steps, cut short wherever they overshoot."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

from slopewise.numeric.double_double import Floats

_MOST_SECANTS = 12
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


class Secants:
    """What the last few steps show of the true curvature, as limited-memory BFGS uses it."""

    def __init__(self) -> None:
        self._pairs: deque[tuple[Floats, Floats]] = deque(maxlen=_MOST_SECANTS)
        self._last: tuple[Floats, Floats] | None = None

    def change(
        self, point: Floats, gradient: Floats, roughly: Callable[[Floats], Floats]
    ) -> Floats:
        """The step from this point, where `roughly` is the one under a rough curvature."""
        if self._last is not None:
            moved, turned = point - self._last[0], self._last[1] - gradient
            if moved @ turned > 0:
                self._pairs.append((moved, turned))
        self._last, shares = (point, gradient), []
        for moved, turned in reversed(self._pairs):
            shares.append(moved @ gradient / (moved @ turned))
            gradient = gradient - shares[-1] * turned
        change = roughly(gradient)
        for moved, turned in self._pairs:
            change = change + (shares.pop() - turned @ change / (moved @ turned)) * moved
        return change
