"""The one pass that reduces the rows to sums by group. The likelihood never reads a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy

from slopewise.engine.summaries.base import Several, Sums
from slopewise.errors import InputError, quoted
from slopewise.fitting.frame import batch_rows
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.residuals import Residuals
from slopewise.models.mixed.blocks import Block
from slopewise.numeric.double_double import Floats, Integers

MOST_CELLS = 50_000_000  # random effects times coefficients
MOST_LINKED = 4_000  # effects of the smaller groupings that crossing ties together
_SMALLEST_BIN = 16


@dataclass(frozen=True, eq=False)
class Rest:
    """The effects of all groupings but the first, sorted into bins that share no row."""

    cross: Any  # sparse: with the first grouping's effects
    own: Any  # sparse: with themselves
    sums: Floats  # (effects, columns)
    bins: Integers
    slots: Integers


@dataclass(frozen=True, eq=False)
class GroupSums:
    """The columns are those of least squares, made orthonormal, and then its residual over σ."""

    blocks: Sequence[Block]
    rows: int
    total: Floats  # (columns, columns)
    own: Sequence[Floats]  # of each block: (effects, effects, groups)
    first: Floats  # (effects, columns, groups)
    rest: Rest | None


def group_sums(plain: Parametric, blocks: Sequence[Block]) -> GroupSums:
    width, effects = plain.solution.rank + 1, sum(block.size for block in blocks)
    if effects * width > MOST_CELLS:
        raise InputError(
            f"{effects:,} random effects and {width - 1:,} coefficients need {effects * width:,} "
            f"sums, past the limit of {MOST_CELLS:,}. Use fewer terms, or absorb the groups."
        )
    rows = max(batch_rows(width + 1), min(blocks[0].size, 1 << 20))
    total, *parts = (
        own.total for own in plain.fold(partial(_summarise, blocks), "Summing groups", rows).parts
    )
    tables = [
        part.reshape(len(b.groups), len(b.names), -1)
        for b, part in zip(blocks, parts, strict=False)
    ]
    own, rest = [table[..., width:].transpose(1, 2, 0).copy() for table in tables], None
    if blocks[1:]:
        cross, among = (
            parts[-1][:, : blocks[0].size].tocsr(),
            parts[-1][:, blocks[0].size :].tocsr(),
        )
        sums = np.vstack([part[:, :width] for part in parts[1:-1]])
        rest = Rest(cross, among, sums, *_binned(blocks, cross, among, width))
    return GroupSums(
        blocks, plain.n, total, own, tables[0][..., :width].transpose(1, 2, 0).copy(), rest
    )


def _summarise(blocks: Sequence[Block], rows: Residuals) -> Any:
    columns = np.column_stack([rows.basis, rows.weighted / rows.scale])
    scaled = [block.columns(rows.observations) for block in blocks]
    if rows.weights is not None:
        scaled = [own * rows.root_weights[:, None] for own in scaled]
    spread = [
        b.spread(z, b.groups.of(rows.observations)) for b, z in zip(blocks, scaled, strict=True)
    ]
    parts = [z.T @ np.hstack([columns, own]) for z, own in zip(spread, scaled, strict=True)]
    if blocks[1:]:
        parts.append(
            scipy.sparse.hstack(spread[1:]).T.tocsr() @ scipy.sparse.hstack(spread).tocsr()
        )
    return Several(Sums(columns.T @ columns), *map(Sums, parts))


def _binned(blocks: Sequence[Block], cross: Any, own: Any, width: int) -> tuple[Integers, Integers]:
    """Nested groups fall apart into many small problems, and crossed ones stay one."""
    sparse, counts = scipy.sparse, [len(block.names) for block in blocks]
    links = sparse.bmat([[None, cross.T], [cross, own]]) != 0
    # The effects of one group are linked by their correlation, whatever the rows hold.
    links = links + sparse.block_diag(
        [
            sparse.kron(sparse.eye(len(b.groups)), np.ones((k, k)))
            for b, k in zip(blocks, counts, strict=True)
        ]
    )
    parts = sparse.csgraph.connected_components(links, directed=False)[1][blocks[0].size :]
    sizes = np.bincount(parts)
    if sizes.max() > MOST_LINKED or sizes.max() * len(parts) > MOST_CELLS / 2:
        names = " and ".join(quoted(block.groups.label) for block in blocks[1:])
        raise InputError(
            f"{names} has {sizes.max():,} random effects that crossing ties together, past the "
            f"limit of {MOST_LINKED:,} for all groupings but the largest. Absorb the groups "
            "instead."
        )
    bins = np.unique(
        (np.cumsum(sizes) - sizes)[parts] // max(sizes.max(), width, _SMALLEST_BIN),
        return_inverse=True,
    )[1]
    order, filled = np.argsort(bins, kind="stable"), np.bincount(bins)
    slots = np.empty_like(order)
    slots[order] = np.arange(len(order)) - np.repeat(np.cumsum(filled) - filled, filled)
    return bins, slots
