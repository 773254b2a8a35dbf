"""A mixed model's variances in words and tables."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl

from slopewise.document.blocks import Block as Part, Paragraph, Table
from slopewise.figures import counted, figure, listed, percent
from slopewise.formula.layout import INTERCEPT
from slopewise.models.mixed.blocks import Block
from slopewise.models.mixed.effects import Effects

FEW_GROUPS = 5

Blocks = Sequence[tuple[Block, Effects]]


def aim(blocks: Blocks) -> str:
    return "in " + listed(
        [f"{counted(len(b.groups), 'group')} of {b.groups.label}" for b, _ in blocks]
    )


def shares(blocks: Blocks) -> list[float]:
    """Of the variance that the fixed terms leave, for an average row."""
    total = 1 + sum(effects.mean_square for _, effects in blocks)
    return [effects.mean_square / total for _, effects in blocks]


def _covariance(block: Block, effects: Effects) -> np.ndarray:
    root = block.scaling @ effects.root
    return np.asarray(root @ root.T)


def variances(blocks: Blocks, sigma: float) -> pl.DataFrame:
    rows = [
        (block.groups.label, name, sigma * own**0.5, sigma**2 * own, len(block.groups), share)
        for (block, effects), share in zip(blocks, shares(blocks), strict=True)
        for name, own in zip(
            block.names, np.diag(_covariance(block, effects)).tolist(), strict=True
        )
    ]
    return pl.DataFrame(rows, ["group", "name", "sd", "variance", "groups", "share"], orient="row")


def correlations(blocks: Blocks) -> list[dict[str, str | float | None]]:
    found: list[dict[str, str | float | None]] = []
    for block, effects in blocks:
        covariance = _covariance(block, effects)
        for first, second in combinations(range(len(block.names)), 2):
            if block.free[second, first]:
                size = float(covariance[first, first] * covariance[second, second]) ** 0.5
                value = float(np.clip(covariance[first, second] / size, -1, 1)) if size else None
                names = {"first": block.names[first], "second": block.names[second]}
                found.append({"group": block.groups.label, **names, "correlation": value})
    return found


def label_of(name: object) -> str:
    return "Intercept" if name == INTERCEPT else str(name)


def variance_blocks(blocks: Blocks, sigma: float) -> list[Part]:
    rows, seen, ties = [], set(), correlations(blocks)
    for group, name, sd, _, count, share in variances(blocks, sigma).rows():
        own = [t["correlation"] for t in ties if (t["group"], t["second"]) == (group, name)]
        once = ["", ""] if group in seen else [f"{count:,}", percent(share)]
        tied = " ".join(f"{value:z.2f}" if isinstance(value, float) else "none" for value in own)
        rows.append(["" if group in seen else group, label_of(name), figure(sd), tied, *once])
        seen.add(group)
    rows.append(["Residual", "", figure(sigma), "", "", percent(1 - sum(shares(blocks)))])
    header = ["Random effect of", "On", "Std. deviation", "Correlation", "Groups", "Share"]
    table = Table(header, rows, "llrrrr").without([] if ties else [3])
    return [table, *map(Paragraph, edges(blocks))]


def between(blocks: Blocks) -> str:
    parts = [
        f"{percent(share, 2)} lies between groups of {b.groups.label}"
        for (b, _), share in zip(blocks, shares(blocks), strict=True)
    ]
    return f"Of the variance that the terms leave, {listed(parts)}."


def edges(blocks: Blocks) -> list[str]:
    """What it means that an estimate lies at the edge of what is possible, or rests on little."""
    said, singular = [], []
    for block, effects in blocks:
        label, own = block.groups.label, np.diag(_covariance(block, effects))
        if zero := [name for name, variance in zip(block.names, own, strict=True) if not variance]:
            what = (
                "groups"
                if zero == [INTERCEPT]
                else f"groups' {listed([*map(label_of, zero)])} effects"
            )
            said.append(
                f"The variance is zero: the {what} of {label} differ no more than chance would "
                "make them. That is a result, and the fit is the same as without that effect."
            )
        elif not np.diag(effects.root).all():
            singular.append(label)
        if len(block.groups) < FEW_GROUPS:
            said.append(
                f"{label} has only {len(block.groups)} groups, so its variance is poorly known."
            )
    if singular:
        said.append(
            f"In {listed(singular)}, one effect is wholly fixed by the rest (a singular fit). With "
            "few groups the intervals can then be too narrow. Try ||, or one slope fewer."
        )
    return said
