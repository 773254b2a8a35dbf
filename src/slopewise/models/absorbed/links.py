"""The groups' effects that best fit some columns, with no dummy variable.

The largest factor is eliminated. What that leaves of the others is solved by conjugate gradients,
which take few steps if the groups are well linked. If they are not, the links are few, and a sparse
factorisation is cheap.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import scipy

from slopewise.cores import cores
from slopewise.engine.threads import Threads
from slopewise.errors import InputError
from slopewise.numeric.double_double import Floats, Integers

TOLERANCE = 1e-8  # of the effects' size. The error in a coefficient is of its square's order
PATIENCE, MOST_STEPS = 200, 20_000
MOST_EXACT_LEVELS = 2_000  # of the smaller factors, for the exact rank of three or more
_MOST_PAIRS, _MOST_FILL = 1e8, 3e10  # products, to write out the reduced system and to factor it
# Of each group's weight. Effects can move without changing the fit, and with no such penalty the
# steps would chase rounding along those directions.
_RIDGE = 1e-13
_THREADED = 1 << 18  # rows


@dataclass(frozen=True, eq=False)
class Links:
    codes: Sequence[Integers]  # of every row, with the largest factor first
    weights: Floats
    totals: Sequence[Floats]  # each group's weight

    @cached_property
    def _sizes(self) -> list[int]:
        return [*map(len, self.totals)]

    def _table(self, one: int, other: int, rows: slice = slice(None)) -> Any:
        """Sparse: the weight of each pair of groups, which may stand in several entries."""
        shape, codes = (
            (self._sizes[one], self._sizes[other]),
            (self.codes[one][rows], self.codes[other][rows]),
        )
        table = scipy.sparse.coo_array((self.weights[rows], codes), shape)
        # Adding up repeats takes a sort, which repays only if they are likely.
        table.has_canonical_format = 16 * shape[0] < table.nnz < shape[0] * shape[1] / 8
        return table.tocsr()

    @cached_property
    def _cross(self) -> Any:
        tables = [self._table(0, other) for other in range(1, len(self.codes))]
        return scipy.sparse.hstack(tables, "csr") if tables[1:] else tables[0]

    @cached_property
    def _own(self) -> Any:
        rest = range(1, len(self.codes))
        tables = [
            [
                scipy.sparse.diags_array(self.totals[a]) if a == b else self._table(a, b)
                for b in rest
            ]
            for a in rest
        ]
        return scipy.sparse.block_array(tables, format="csr")

    @cached_property
    def _pairs(self) -> float:
        return float(np.sum(np.diff(self._cross.indptr).astype(np.float64) ** 2))

    @cached_property
    def _reduced(self) -> Any:
        cross = self._cross
        return (
            self._own - cross.T.tocsr() @ (scipy.sparse.diags_array(1 / self.totals[0]) @ cross)
        ).tocsr()

    @cached_property
    def _times(self) -> Callable[[Floats], Floats]:
        if self._pairs <= min(_MOST_PAIRS, 12 * self._cross.nnz + 1e6):
            return lambda effects: np.asarray(self._reduced @ effects)
        cross, count = self._cross, cores() if len(self.weights) > _THREADED else 1
        cuts = np.linspace(0, cross.shape[0], count + 1).astype(np.intp)
        parts = [(_rows(cross, a, b), self.totals[0][a:b, None]) for a, b in pairwise(cuts)]

        def times(effects: Floats) -> Floats:
            each = Threads()(
                lambda part: part[0].T @ (part[0] @ effects / part[1]), parts, "Absorbing"
            )
            return np.asarray(self._own @ effects - sum(each))

        return times

    def solve(self, sums: Sequence[Floats], sizes: Floats) -> tuple[list[Floats], Floats]:
        """From each factor's (groups, columns) of weighted sums, to its effects on those columns.

        With them come the cross-products of the columns that the effects account for.
        `sizes` are the columns' sums of squares.
        """
        first, totals = (
            sums[0] / self.totals[0][:, None],
            np.concatenate([[], *self.totals[1:]])[:, None],
        )
        if not sums[1:]:
            return [first], first.T @ sums[0]
        right = np.vstack(sums[1:]) - self._cross.T @ first
        # What cancelled in that is rounding, which no effects could fit.
        floors = 1e-28 * sizes

        def times(effects: Floats) -> Floats:
            return np.asarray(self._times(effects) + _RIDGE * totals * effects)

        effects, left, is_done = _conjugate(times, lambda r: r / totals, right, floors, PATIENCE)
        if not is_done:
            goal = TOLERANCE**2 / 1e4 * np.sum(right**2 / totals, axis=0) + floors
            more, left, is_done = _conjugate(
                times, self._inverse(totals), left, goal, MOST_STEPS, totals
            )
            effects += more
        if not is_done:
            raise InputError(
                f"Absorbing did not converge in {MOST_STEPS:,} steps, as the groups are linked by "
                "very few rows. Keep only the well-linked groups, or absorb one factor fewer."
            )
        left += _RIDGE * totals * effects
        # In this form, what the steps have left undone enters only by its square.
        taken = first.T @ sums[0] + effects.T @ right + left.T @ effects
        first -= self._cross @ effects / self.totals[0][:, None]
        return [first, *np.split(effects, np.cumsum(self._sizes[1:-1]))], (taken + taken.T) / 2

    def _inverse(self, totals: Floats) -> Callable[[Floats], Floats]:
        """As near as can be afforded. The band of a reordering bounds the fill."""
        if self._pairs > _MOST_PAIRS:
            return lambda residual: residual / totals
        matrix = self._reduced + scipy.sparse.diags_array(_RIDGE * totals[:, 0])
        order = scipy.sparse.csgraph.reverse_cuthill_mckee(matrix, True)
        banded = matrix[order][:, order]
        widths = np.arange(len(order)) - np.minimum.reduceat(banded.indices, banded.indptr[:-1])
        is_near_a_tree = matrix.nnz < 3.2 * len(order)
        if np.sum(widths.astype(np.float64) ** 2) > _MOST_FILL and not is_near_a_tree:
            diagonal = matrix.diagonal()[:, None] + 1e-6 * totals
            return lambda residual: residual / diagonal
        factors = scipy.sparse.linalg.splu(
            matrix.tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True}
        )
        return lambda residual: np.asarray(factors.solve(residual))

    def free_move(self) -> list[Floats]:
        """A random change to each factor's effects that changes no fitted row.

        It is what the solver does not recover of effects that are drawn at random.
        """
        random = np.random.default_rng(0)
        drawn = [random.normal(size=size) for size in self._sizes]
        column = sum(own[codes] for own, codes in zip(drawn, self.codes, strict=True))
        weighted = self.weights * column
        sums: list[Any] = [np.bincount(codes, weighted)[:, None] for codes in self.codes]
        found, _ = self.solve(sums, np.array([weighted @ column]))
        return [own - each[:, 0] for own, each in zip(drawn, found, strict=True)]

    def components(self, one: int, other: int) -> tuple[Integers, Integers]:
        """For the groups of each factor, the number of the set that rows link it into."""
        first, second = self._sizes[one], self._sizes[other]

        def found(table: Any) -> Integers:
            graph = scipy.sparse.csr_array(
                (table.data, table.indices + first, np.pad(table.indptr, (0, second), "edge")),
                (first + second,) * 2,
            )
            return np.asarray(scipy.sparse.csgraph.connected_components(graph, directed=False)[1])

        table = self._cross if (one, len(self.codes)) == (0, 2) else self._table(one, other)
        if (enough := int(np.searchsorted(table.indptr, 30 * second))) < first / 4:
            some = table[:enough]
            some.resize(table.shape)
            if not np.ptp(found(some)[first:]):  # a few groups already link all the others
                return np.zeros(first, np.intp), np.zeros(second, np.intp)
        parts = found(table)
        return parts[:first], parts[first:]

    def rank(self, components: Sequence[Integers]) -> tuple[int, bool]:
        """The effects that can be told apart, and whether that is exact or may be too many.

        `components` are those of each smaller factor with the first.
        """
        sizes, lost = self._sizes, [int(own.max()) + 1 for own in components]
        if len(sizes) > 2 and sum(sizes[1:]) <= MOST_EXACT_LEVELS and self._pairs <= _MOST_PAIRS:
            roots = np.sqrt(np.concatenate(self.totals[1:]))
            values = np.linalg.eigvalsh(self._reduced.toarray() / roots / roots[:, None])
            return sizes[0] + int(np.sum(values > 1e-10)), True
        for other in range(2, len(sizes)):
            lost[other - 1] = max(
                lost[other - 1],
                *(int(self.components(one, other)[1].max()) + 1 for one in range(1, other)),
            )
        return sum(sizes) - sum(lost), len(sizes) <= 2


def _rows(table: Any, start: int, stop: int) -> Any:
    """With no copy."""
    part, own = (
        scipy.sparse.csr_array((stop - start, table.shape[1])),
        slice(table.indptr[start], table.indptr[stop]),
    )
    part.data, part.indices, part.indptr = (
        table.data[own],
        table.indices[own],
        table.indptr[start : stop + 1] - own.start,
    )
    return part


def _conjugate(
    times: Callable[[Floats], Floats],
    inverse: Callable[[Floats], Floats],
    right: Floats,
    floors: Floats,
    steps: int,
    totals: Floats | None = None,
) -> tuple[Floats, Floats, bool]:
    """For every column at once. With the residual, and whether that is small enough.

    Given `totals`, the residual is measured by those and must reach the `floors`.
    """
    effects, residual = np.zeros_like(right), right.copy()
    heading = inverse(residual)
    size = np.einsum("gk,gk->k", residual, heading)
    goal = floors + (TOLERANCE**2 * size if totals is None else 0.0)
    for _ in range(steps):
        if not (
            live := (size if totals is None else np.sum(residual**2 / totals, axis=0)) > goal
        ).any():
            return effects, residual, True
        moved = times(heading)
        bend = np.einsum("gk,gk->k", heading, moved)
        length = np.divide(size, bend, out=np.zeros_like(size), where=live & (bend > 0))
        effects += length * heading
        residual -= length * moved
        scaled, before = inverse(residual), size
        size = np.einsum("gk,gk->k", residual, scaled)
        heading = scaled + heading * np.divide(
            size, before, out=np.zeros_like(size), where=before > 0
        )
    return effects, residual, False
