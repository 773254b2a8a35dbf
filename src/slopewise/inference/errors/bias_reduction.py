"""CR2: Bell and McCaffrey's residuals, and Imbens and Kolesár's degrees of freedom.

With Q a cluster's whitened rows, its residuals are multiplied by (I − QQ′)^(−1/2). The degrees of
freedom are Satterthwaite's, if errors have one spread and share an effect within each cluster.
Everything follows from each cluster's cross-products, so no matrix is as large as a cluster.
"""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from slopewise.inference.basis import Basis
from slopewise.inference.errors.grouping import Stack
from slopewise.numeric.double_double import Flags, Floats, Integers

_PINNED = 1e-6  # a leverage this near 1 is the cluster's alone
_LIGHT = 1e-3  # below this leverage a short series is exact
_SERIES = (1 / 2, 3 / 4, 5 / 6, 7 / 8)  # the ratios of the terms of (1 − x)^(−1/2)
MOST_HEAVY = 256
_HEAVY_CELLS, _MOST_WORK, _CELLS_AT_ONCE = 1 << 22, 1 << 32, 1 << 20


class _Heavy(NamedTuple):
    """A cluster's rows, turned to be orthogonal, without those that it alone determines."""

    rank: tuple[float, int]  # its leverage and its key
    rows: Floats  # whitened
    leverages: Floats
    shift: Floats


class Reduction:
    """Sums over the clusters. Those with the most leverage are kept, to be treated exactly.

    Each of the others counts towards the degrees of freedom by its share of the variance alone.
    """

    def __init__(self, basis: Basis, directions: Floats, terms: Sequence[Integers]) -> None:
        """`terms` are sets of the directions, which may be tested together."""
        rank = basis.solution.rank
        self.basis, self.directions, self.clusters = basis, directions, 0
        self.middle, self.pinned, self._shifts = np.zeros((3, rank, rank))
        self._moments = np.zeros((5, len(directions)))
        self._within, self._alone = np.zeros(2), np.zeros(4)
        self._heavy: list[_Heavy] = []
        whitener = basis.solution.whitener.high
        self._inverse = whitener @ whitener.T if basis.sparse else None
        spans = (np.linalg.qr(directions[term].T)[0] for term in terms)
        self._towards = np.hstack([directions.T, *spans])
        self._towards = whitener @ self._towards if basis.sparse else self._towards
        self._terms, self._together = terms, np.zeros(len(terms))

    def add(self, stacks: Iterable[Stack], alone: Floats) -> None:
        """`alone` has Σ(z′z)² and Σ(z′e)² by row, Σz² and Σe², for shifts z and residuals e."""
        self._alone += alone
        for stack in stacks:
            self.clusters += len(stack.keys)
            rows, ends = stack.rows[:, :, :-2], stack.rows[:, :, -2:]
            self._within += np.sum((ends[:, :, :1].mT @ ends)[:, 0] ** 2, axis=0)
            self._add_moments(stack)
            both = np.stack([ends[:, :, 0], self._adjusted(stack)], axis=1) @ rows
            self._shifts += self.basis.squares(stack.spread(both[:, 0]))
            self.middle += self.basis.squares(stack.spread(both[:, 1]))

    def _add_moments(self, stack: Stack) -> None:
        step = max(1, _CELLS_AT_ONCE // (stack.rows.shape[2] * self._towards.shape[1] + 1))
        ends = np.cumsum([len(self.directions), *map(len, self._terms)])[:-1]
        for start in range(0, len(stack.keys), step):
            rows, towards = stack.rows[start : start + step], self._towards
            if stack.places is not None:
                towards = towards[stack.places[start : start + step, :-2]]
            pulls, *spans = np.split(rows[:, :, :-2] @ towards, ends, axis=2)
            own = np.einsum("grq,grq->gq", pulls, pulls)
            self._moments += _moments(own, (rows[:, :, -2:-1].mT @ pulls)[:, 0] ** 2)
            for at, span in enumerate(spans):
                hat = span @ span.mT
                self._together[at] += np.sum(np.trace(hat, axis1=1, axis2=2) ** 2) + np.sum(hat**2)

    def joint_gains(self) -> Floats:
        """For each direction, its term's df in Pustejovsky and Tipton's test over its members' own.

        Both are by leverage alone. It is above 1 as the members rest on different clusters.
        """
        gains = np.ones(len(self.directions))
        for term, together in zip(self._terms, self._together, strict=True):
            gain = len(term) * (len(term) + 1) / together * np.mean(self._moments[2, term])
            gains[term] = np.clip(gain, 1, (len(term) + 1) / 2)
        return gains

    def _adjusted(self, stack: Stack) -> Floats:
        rows, shift, residual = stack.rows[:, :, :-2], stack.rows[:, :, -2], stack.rows[:, :, -1]
        weighed = rows
        if stack.places is not None and self._inverse is not None:
            places = stack.places[:, :-2]
            weighed = rows @ self._inverse[places[:, :, None], places[:, None, :]]
        hat = weighed @ rows.mT
        adjusted, term = residual.copy(), residual
        for ratio in _SERIES:
            adjusted += (term := ratio * np.einsum("grs,gs->gr", hat, term))
        if len(heavy := np.flatnonzero(np.trace(hat, axis1=1, axis2=2) > _LIGHT)):
            leverages, turns = np.linalg.eigh(hat[heavy])
            pinned, rows = leverages > 1 - _PINNED, turns.mT @ rows[heavy]
            factors = np.where(pinned, np.inf, 1 - leverages) ** -0.5
            turned = np.einsum("grs,gr->gs", turns, residual[heavy])
            adjusted[heavy] = np.einsum("grs,gs->gr", turns, factors * turned)
            self.pinned += self.basis.squares(
                stack.spread(rows[pinned], heavy[pinned.nonzero()[0]])
            )
            shift = np.einsum("grs,gr->gs", turns, shift[heavy])
            self._keep(stack, heavy, rows, np.where(pinned, 0.0, leverages), shift)
        return np.asarray(adjusted)

    def _keep(
        self, stack: Stack, owners: Integers, rows: Floats, leverages: Floats, shift: Floats
    ) -> None:
        """Ties go by the clusters' keys, so that the order of the rows changes nothing."""
        totals, keys = leverages.sum(axis=1).round(9), stack.keys[owners]
        least = self._heavy[-1].rank if len(self._heavy) == MOST_HEAVY else (0.0, 0)
        for at in np.lexsort((keys, totals))[-MOST_HEAVY:]:
            if totals[at] and (rank := (totals[at], keys[at])) > least:
                free = leverages[at] > 1e-14
                own = self.basis.whitened(
                    stack.spread(rows[at, free], np.full(free.sum(), owners[at]))
                )
                self._heavy.append(_Heavy(rank, own, leverages[at, free], shift[at, free]))
        self._heavy.sort(key=attrgetter("rank"), reverse=True)
        cells = np.cumsum([cluster.rows.size for cluster in self._heavy])
        del self._heavy[min(MOST_HEAVY, 1 + int(np.sum(cells <= _HEAVY_CELLS))) :]

    def _variances(self) -> tuple[float, float]:
        """Of a row's own error and of its cluster's effect, from the products of residuals."""
        pairs, products = self._within - self._alone[:2]
        shared = max(products / pairs, 0.0) if pairs > 1e-9 * self._alone[0] else 0.0
        own = max(self._alone[3] - shared * self._alone[2], 0.0) / self.basis.solution.rows
        return (own, shared) if own or shared else (1.0, 0.0)

    def df(self, chosen: Flags) -> Floats:
        """Of the chosen directions, which must not be pinned."""
        (own, shared), directions = self._variances(), self.directions[chosen]
        heavy = self._heavy[: max(8, _MOST_WORK // (directions.size * len(self.middle) + 1))]
        light, exact = self._moments[:, chosen], np.zeros((2, len(directions)))
        step = max(1, _CELLS_AT_ONCE // (len(heavy) * (len(heavy) + len(self.middle)) + 1))
        for start in range(0, len(directions) if heavy else 0, step):
            some = slice(start, start + step)
            exact[:, some], counted = self._exact(heavy, directions[some], own, shared)
            light[:, some] -= counted
        mean = exact[0] + np.array([own, shared]) @ light[:2]
        squares = exact[1] + np.array([own**2, 2 * own * shared, shared**2]) @ light[2:]
        return np.asarray(np.fmax(mean**2 / np.where(squares > 0, squares, np.nan), 1.0))

    def _exact(
        self, heavy: list[_Heavy], directions: Floats, own: float, shared: float
    ) -> tuple[Floats, Floats]:
        """The traces of C and C², where C is the covariance of these clusters' adjusted scores.

        And the moments that they gave as light clusters.
        """
        sums, leaks = [], []
        for _, rows, leverages, shift in heavy:
            pulls = directions @ rows.T
            adjusted = pulls / np.sqrt(1 - leverages)
            squares = np.sum(np.array([pulls, adjusted]) ** 2, axis=2)
            sums.append([*squares, pulls @ shift, adjusted @ shift])
            leaks.append(adjusted @ rows)  # how the fit's own error enters the score
        plain, lengths, plain_shift, shifted = np.transpose(sums, (1, 0, 2))
        leak, shifts = np.stack(leaks, axis=1), np.array([c.shift @ c.rows for c in heavy])
        across = shared * (leak @ shifts.T) * shifted.T[:, None, :]
        covariance = (shared * leak @ self._shifts - own * leak) @ leak.mT - across - across.mT
        np.einsum("qgg->qg", covariance)[:] += (own * lengths + shared * shifted**2).T
        traces = [np.einsum("qgg->q", covariance), np.einsum("qgh,qgh->q", covariance, covariance)]
        return np.array(traces), _moments(plain, plain_shift**2)


def _moments(own: Floats, shared: Floats) -> Floats:
    """Over the clusters, of the two parts of what each adds to the variance."""
    return np.array([part.sum(axis=0) for part in (own, shared, own**2, own * shared, shared**2)])
