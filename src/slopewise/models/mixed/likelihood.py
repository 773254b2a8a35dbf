"""The likelihood at given variances, from the sums (Bates and others, 2015).

Each block's covariance is σ² ΛΛ′. The first block is eliminated group by group, and what that
leaves of the others is dense within each bin.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from slopewise.models.mixed.sums import GroupSums, Rest
from slopewise.numeric.double_double import Floats

_FEW_ROWS = 5


def cholesky(matrices: Floats) -> Floats:
    """Of (k, k, many). For so small a k, whole-array steps beat a call for each."""
    lower = np.zeros_like(matrices)
    for row in range(len(matrices)):
        for at in range(row + 1):
            left = matrices[row, at] - sum(lower[row, k] * lower[at, k] for k in range(at))
            lower[row, at] = np.sqrt(left) if at == row else left / lower[at, at]
    return lower


def forward(lower: Floats, right: Floats) -> Floats:
    """lower⁻¹ right, for (k, k, many) and (k, columns, many). It writes over `right`."""
    for row in range(len(lower)):
        for at in range(row):
            right[row] -= lower[row, at] * right[at]
        right[row] /= lower[row, row]
    return right


def factor_of(root: Floats, own: Floats) -> Floats:
    """The Cholesky factor of Λ′Z′ZΛ + I, for each group."""
    count = len(root)
    inner = np.kron(root.T, root.T) @ own.reshape(count * count, -1)
    inner[:: count + 1] += 1
    return cholesky(inner.reshape(own.shape))


def inverse_root(root: Floats, lower: Floats) -> Floats:
    """(groups, k, k): Λ L⁻ᵀ, whose square is an effect's variance given all else, over σ²."""
    return forward(lower, np.repeat(root.T[..., None], lower.shape[-1], -1)).transpose(2, 1, 0)


def _squares(rows: Floats) -> Floats:
    """rows @ rows.T. For a few long rows, BLAS spends most of its time waking its threads."""
    if len(rows) > _FEW_ROWS:
        return rows @ rows.T
    return np.asarray(np.einsum("ig,jg->ij", rows, rows))


def diagonal(blocks: Floats) -> Any:
    """A sparse matrix with these (many, k, k) down its diagonal."""
    count = np.arange(len(blocks) + 1)
    return scipy.sparse.bsr_array((np.ascontiguousarray(blocks), count[:-1], count)).tocsr()


@dataclass(frozen=True, eq=False)
class Schur:
    """The other blocks, once the first is eliminated."""

    rest: Rest
    root: Any  # sparse: their Λ
    links: Any  # sparse: with the first block's whitened effects
    lower: Floats  # (bins, slots, slots)
    whitened: Floats  # (bins, slots, columns)


@dataclass(frozen=True, eq=False)
class Factored:
    sums: GroupSums
    roots: Sequence[Floats]  # each block's Λ

    @cached_property
    def lower(self) -> Floats:
        return factor_of(self.roots[0], self.sums.own[0])

    @cached_property
    def whitened(self) -> Floats:
        first, root = self.sums.first, self.roots[0]
        return forward(self.lower, (root.T @ first.reshape(len(root), -1)).reshape(first.shape))

    @property
    def by_effect(self) -> Floats:
        return self.whitened.transpose(2, 0, 1).reshape(-1, self.whitened.shape[1])

    @cached_property
    def schur(self) -> Schur | None:
        if (rest := self.sums.rest) is None:
            return None
        pairs = zip(self.sums.blocks[1:], self.roots[1:], strict=True)
        each = [diagonal(np.broadcast_to(own, (len(b.groups), *own.shape))) for b, own in pairs]
        root = scipy.sparse.block_diag(each, "csr") if each[1:] else each[0]
        links = root.T @ (rest.cross @ diagonal(inverse_root(self.roots[0], self.lower)))
        inner = (root.T @ rest.own @ root - links @ links.T).tocoo()
        size, width = int(rest.slots.max()) + 1, rest.sums.shape[1]
        # With the right side as further rows, one factorisation also solves for it.
        whole = np.zeros((int(rest.bins.max()) + 1, size + width, size + width))
        whole[rest.bins[inner.row], rest.slots[inner.row], rest.slots[inner.col]] = inner.data
        whole[rest.bins, size:, rest.slots] = root.T @ rest.sums - links @ self.by_effect
        steps = np.arange(size + width)
        whole[:, steps, steps] += np.where(steps < size, 1.0, 2 * np.trace(self.sums.total))
        lower = np.linalg.cholesky(whole)
        return Schur(
            rest, root, links, lower[:, :size, :size], lower[:, size:, :size].transpose(0, 2, 1)
        )

    @cached_property
    def generalised(self) -> Floats:
        """The Cholesky factor of the columns' cross-products under V⁻¹."""
        left = self.sums.total - sum(map(_squares, self.whitened))
        if self.schur is not None:
            flat = self.schur.whitened.reshape(-1, len(left))
            left = left - flat.T @ flat
        return np.asarray(np.linalg.cholesky(left))

    def df(self, restricted: bool) -> int:
        return self.sums.rows - restricted * (len(self.sums.total) - 1)

    def deviance(self, restricted: bool) -> float:
        """−2 log-likelihood at the best σ and coefficients, in the units of the sums."""
        try:
            *own, last = np.log(np.diag(self.generalised))
        except np.linalg.LinAlgError:  # nothing is left to rounding
            return math.inf
        logs = sum(np.log(self.lower[k, k]).sum() for k in range(len(self.lower)))
        logs += 0.0 if self.schur is None else np.log(np.einsum("bkk->bk", self.schur.lower)).sum()
        df = self.df(restricted)
        total = 2 * (logs + restricted * sum(own)) + df * (
            1 + math.log(2 * math.pi / df) + 2 * last
        )
        return float(total) if math.isfinite(total) else math.inf

    @property
    def covariance(self) -> Floats:
        """Of the coefficients of the orthonormal columns."""
        inverse = np.linalg.inv(self.generalised[:-1, :-1])
        return np.asarray(inverse.T @ inverse * self.generalised[-1, -1] ** 2 / self.df(True))
