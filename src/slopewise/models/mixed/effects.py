"""Each group's predicted effects, and how sure they are."""

from dataclasses import dataclass

import numpy as np
import scipy

from slopewise.models.mixed.likelihood import Factored, Schur, diagonal, factor_of, inverse_root
from slopewise.numeric.double_double import Floats

_CELLS_AT_ONCE = 1 << 22


@dataclass(frozen=True, eq=False)
class Effects:
    """Of one block, on its scaled columns. Variances are over σ². A saved file holds it."""

    root: Floats  # Λ
    values: Floats  # (groups, effects)
    shares: (
        Floats  # (groups, effects, rank): what they would be if a whitened column were the response
    )
    given_rest: Floats  # (groups, effects, effects): a root of their variance, given all else
    variances: Floats  # (groups, effects): given the coefficients, and in the columns' own units
    mean_square: float  # what they add to the variance of an average row


def effects_of(fit: Factored, unit: float) -> tuple[list[Effects], float]:
    """With the sum of squares that they are penalised by. `unit` is that of the response."""
    sums, lower, schur = fit.sums, fit.generalised, fit.schur
    # From the columns of the sums to the whitened ones of this fit, and to its residual.
    mixing = np.linalg.inv(lower).T
    mixing[:, -1] *= unit * lower[-1, -1]
    given = [
        inverse_root(root, factor_of(root, own))
        for root, own in zip(fit.roots, sums.own, strict=True)
    ]
    first, others, inverse = fit.by_effect @ mixing, np.zeros((0, len(lower))), None
    if schur is not None:
        inverse = np.linalg.inv(schur.lower).transpose(0, 2, 1).astype(np.float64)
        others = (inverse @ (schur.whitened @ mixing))[schur.rest.bins, schur.rest.slots]
        first = first - schur.links.T @ others
    first = first.reshape(len(given[0]), -1, len(lower))
    spherical = inverse_root(np.eye(first.shape[1]), fit.lower) @ first[..., -1:]
    penalty = float(np.sum(spherical**2) + np.sum(others[:, -1] ** 2))
    tables = [given[0] @ first]
    scaled = [block.scaling @ own for block, own in zip(sums.blocks, given, strict=True)]
    variances = [np.sum(scaled[0] ** 2, axis=-1)]
    if schur is not None and inverse is not None:
        ends = np.cumsum([block.size for block in sums.blocks[1:]])[:-1]
        pairs = zip(np.split(schur.root @ others, ends), given[1:], strict=True)
        tables += [table.reshape(*own.shape[:2], -1) for table, own in pairs]
        variances = _variances(fit, schur, inverse, scaled[0], variances[0])
    return [
        Effects(
            root,
            table[..., -1],
            table[..., :-1],
            own,
            variance,
            float(np.sum(root @ root.T * squares.sum(axis=-1))) / sums.rows,
        )
        for root, table, own, variance, squares in zip(
            fit.roots, tables, given, variances, sums.own, strict=True
        )
    ], penalty


def _variances(
    fit: Factored, schur: Schur, inverse: Floats, scaled: Floats, own: Floats
) -> list[Floats]:
    """The first block's also take in the doubt about the others'."""
    blocks, rest = fit.sums.blocks[1:], schur.rest
    scalings = [
        diagonal(np.broadcast_to(b.scaling, (len(b.groups), *b.scaling.shape))) for b in blocks
    ]
    rows = scipy.sparse.vstack(
        [diagonal(scaled) @ schur.links.T, scipy.sparse.block_diag(scalings) @ schur.root]
    ).tocsr()
    # A row of either kind stays within one bin, so the bins' inverses can share their columns.
    stacked = inverse[rest.bins, rest.slots]
    step = max(1, _CELLS_AT_ONCE // stacked.shape[1])
    found = np.concatenate(
        [
            np.sum((rows[at : at + step] @ stacked) ** 2, axis=1)
            for at in range(0, rows.shape[0], step)
        ]
    )
    first, *others = np.split(found, np.cumsum([block.size for block in fit.sums.blocks])[:-1])
    return [
        own + first.reshape(own.shape),
        *(v.reshape(len(b.groups), -1) for v, b in zip(others, blocks, strict=True)),
    ]
