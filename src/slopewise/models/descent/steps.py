"""The steps of gradient descent: on the whole table, or on a few rows at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from slopewise.models.descent.cost import Cost
from slopewise.numeric.double_double import Floats, Integers

SINGLE_STEPS = 200  # that are recorded one by one
_ROWS_A_SOLVE = 64

# Numbers of steps taken, each with θ after so many.
Path: TypeAlias = Iterator[tuple[int, Floats]]


def batch_steps(cost: Cost, theta: Floats, rate: float, most: int) -> Path:
    """θ ← θ − rate × ∇J(θ). Later steps are taken many at a time, which gives the same θ.

    Along a direction of curvature c, each step multiplies the gradient by 1 − rate × c, so a run
    of steps is a geometric series. Correlated columns may need billions of them.
    """
    curvatures, directions = cost.spectrum
    shrinks, taken = rate * curvatures, 0
    while taken < most:
        steps = 1 if taken < SINGLE_STEPS else min(taken // 4, most - taken)
        gradient = cost.gradient(theta)
        if steps == 1:
            theta = theta - rate * gradient
        else:
            # Powers of a number that is nearly 1 lose its digits.
            gentle = -np.expm1(steps * np.log1p(-np.minimum(shrinks, 0.5)))
            covered = np.where(shrinks < 0.5, gentle, 1 - (1 - shrinks) ** float(steps))
            theta = theta - directions @ (covered / curvatures * (gradient @ directions))
        taken += steps
        yield taken, theta


@dataclass(frozen=True, eq=False)
class RowSteps:
    """Steps on `size` rows at a time, drawn without replacement and shuffled again each pass."""

    cost: Cost
    columns: Floats  # scaled, and times the root of each row's weight over the mean weight
    response: Floats
    size: int
    seed: int

    @property
    def stable_rate(self) -> float:
        """Below this, no choice of rows makes the error grow in mean square."""
        longest = float(np.einsum("nk,nk->n", self.columns, self.columns).max())
        return 1 / ((1 - 1 / self.size) / self.cost.stable_rate + longest / self.size)

    def __call__(self, theta: Floats, rate: float, most: int, corrected: bool) -> Path:
        """Plain steps hover about the least cost for ever, since each few rows pull their own way.

        `corrected` ones (SVRG) swap those rows' gradient at the start of each round for the whole
        table's, which the cross-products give at no cost. The noise then fades near the answer.
        """
        order, taken = self._shuffled(), 0
        spare = next(order)
        while taken < most:
            steps = min(most - taken, SINGLE_STEPS if not taken else max(8, 8192 // self.size))
            while len(spare) < steps * self.size:
                spare = np.concatenate([spare, next(order)])
            rows, spare = spare[: steps * self.size], spare[steps * self.size :]
            columns = self.columns[rows]
            with np.errstate(all="ignore"):
                if corrected:
                    offsets, drift = np.zeros(len(rows)), self.cost.gradient(theta)
                else:
                    offsets, drift = columns @ theta - self.response[rows], np.zeros(len(theta))
                path = theta + self._moves(columns, offsets, rate * drift, 2 * rate / self.size)
            yield from enumerate(path, 1) if not taken else [(taken + steps, path[-1])]
            theta, taken = path[-1], taken + steps

    def _shuffled(self) -> Iterator[Integers]:
        """Whole passes. Rows left over by the last full batch wait for another shuffle."""
        rows, random = len(self.response), np.random.default_rng(self.seed)
        passes = np.tile(np.arange(rows), (math.ceil(8192 / rows), 1))
        while True:
            yield random.permuted(passes, axis=1)[:, : rows - rows % self.size].ravel()

    def _moves(self, columns: Floats, offsets: Floats, drift: Floats, pull: float) -> Floats:
        """After each step of move ← move − pull × Z′(Z move + offsets) − drift, from zero.

        A row's residual depends only on those of earlier steps, so one triangular solve gives the
        residuals of many steps, and spares a Python loop over them.
        """
        from scipy.linalg.blas import dtrsv

        size, width = self.size, columns.shape[1]
        together = max(1, _ROWS_A_SOLVE // size)
        step = np.arange(together * size) // size
        earlier = pull * (step[:, None] > step) if together > 1 else None
        moves = np.zeros((len(columns) // size + 1, width))
        for done in range(0, len(moves) - 1, together):
            window = slice(done * size, (done + together) * size)
            block = columns[window]
            rows = len(block)
            residuals = block @ moves[done] + offsets[window] - step[:rows] * (block @ drift)
            if earlier is not None:
                links = block @ block.T * earlier[:rows, :rows]
                residuals = dtrsv(links, residuals, lower=1, diag=1)
            pulls = (block * residuals[:, None]).reshape(-1, size, width).sum(axis=1)
            changes = np.cumsum(pull * pulls + drift, axis=0)
            moves[done + 1 : done + 1 + len(changes)] = moves[done] - changes
        return moves[1:]
