"""Checks of the groups: are their effects like draws from one bell, and does one sway the fit?"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from slopewise.checks.shapiro_wilk import MOST_ROWS, shapiro_wilk
from slopewise.engine.summaries.base import Batch, Several, Sums
from slopewise.engine.views import filtered
from slopewise.errors import InputError, quoted
from slopewise.figures import figure, p_phrase
from slopewise.fitting.finding import ALARM, Finding
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.residuals import Residuals
from slopewise.formula.groups import Groups
from slopewise.formula.layout import INTERCEPT
from slopewise.models.mixed.blocks import Block
from slopewise.models.mixed.effects import Effects
from slopewise.models.mixed.rows import Conditional
from slopewise.numeric.by_group import sums_by_group
from slopewise.numeric.distributions import t_p_value
from slopewise.numeric.double_double import Flags, Floats, Integers

FEWEST_GROUPS, FEWEST_TO_CLEAR = 5, 20
_BELL = 0.97  # Shapiro and Wilk's W, below which a departure matters
_WIDENING = 1.1  # of a standard deviation, by one group
_SWAY, _LARGE_SWAY = 0.5, 1.0  # Cook's distances, as for rows


@dataclass(frozen=True, eq=False)
class _Scores:
    """One random effect's values, each over its own standard deviation."""

    block: Block
    name: str
    codes: Integers
    values: Floats

    @property
    def what(self) -> str:
        label = self.block.groups.label
        return (
            f"effects of {label}" if self.name == INTERCEPT else f"slopes of {self.name} by {label}"
        )

    @property
    def outlying(self) -> Floats:
        """Each against the mean and spread of the others, as a t."""
        count, apart = len(self.values), self.values - self.values.mean()
        own = apart**2 * count / (count - 1)
        others = np.maximum(apart @ apart - own, 1e-12 * own.max())
        return np.asarray(np.sqrt(own * (count - 2) / others))

    def group(self, place: int) -> str:
        return f"{self.block.groups.label} {quoted(self.block.groups.names[self.codes[place]])}"


def _scores(blocks: Sequence[tuple[Block, Effects]]) -> Iterator[_Scores]:
    for block, effects in blocks:
        variances = np.sum((block.scaling @ effects.root) ** 2, axis=1)
        for at, (name, own) in enumerate(
            zip(block.names, block.scaling @ effects.values.T, strict=True)
        ):
            left = variances[at] - effects.variances[:, at]
            codes = np.flatnonzero(left > 1e-6 * variances[at])
            if len(codes) >= FEWEST_GROUPS and np.ptp(own[codes]):
                yield _Scores(block, name, codes, own[codes] / np.sqrt(left[codes]))


def group_effects(blocks: Sequence[tuple[Block, Effects]]) -> Finding:
    if not (found := [*_scores(blocks)]):
        return Finding("group_effects", "skipped", "Too few groups differ for this to be judged.")
    for scores in found:
        count, t = len(scores.values), scores.outlying
        p_value = min(1.0, 2 * len(found) * count * float(t_p_value(t.max(), count - 2)))
        widening = ((count - 2 + t.max() ** 2) / (count - 1)) ** 0.5
        if p_value < ALARM and widening > _WIDENING:
            message = (
                f"Among the {scores.what}, {scores.group(int(t.argmax()))} lies far from the "
                f"others ({p_phrase(p_value)}), and makes their spread about {figure(widening, 2)} "
                "times as large. Check its rows."
            )
            return Finding("group_effects", "problem", message, along=[scores.block.groups.label])
        w, p_value = shapiro_wilk(scores.values[:: 1 + count // MOST_ROWS])
        if (p_value := min(1.0, 2 * len(found) * p_value)) < ALARM and w < _BELL:
            message = (
                f"The {scores.what} are not bell-shaped ({p_phrase(p_value)}). The coefficients "
                "bear that well, but a predictor of the groups may be missing."
            )
            return Finding("group_effects", "problem", message, along=[scores.block.groups.label])
    if (most := max(len(scores.values) for scores in found)) < FEWEST_TO_CLEAR:
        return Finding("group_effects", "unclear", f"No group stands out, but {most} are few.")
    return Finding(
        "group_effects", "ok", "The groups' effects look like draws from one bell curve."
    )


def pulls_look(model: Parametric) -> Callable[[Residuals], Any]:
    return _pulls


def _pulls(rows: Residuals) -> Any:
    """For each group, its score and then the trace of its information."""
    assert isinstance(rows, Conditional)
    pairs, sums = [*zip((b.groups for b, _ in rows.blocks), rows.placed, strict=True)], []
    for groups, placed in pairs:
        # Groups that outlast this one take up their share of what it pulls.
        lasting = (own.shares for other, own in pairs if not {*groups.levels} <= {*other.levels})
        own = (rows.whitened - sum(lasting)) * rows.root_weights[:, None]
        figures = np.column_stack([own * rows.weighted[:, None], np.sum(own * rows.basis, axis=1)])
        sums.append(Sums(sums_by_group(placed.codes, len(groups), figures)))
    return Several(*sums)


def _outside(groups: Groups, code: int, batch: Batch) -> Flags:
    return np.asarray(groups.codes(batch.frame) != code)


def _refitted_move(model: Parametric, groups: Groups, code: int) -> Floats | None:
    """Of the whitened coefficients. None if the model cannot be fitted without the group."""
    frame, kept = model.frame, ~model.solution.aliased
    others = filtered(frame.source, partial(_outside, groups, code), frame.run)
    try:
        without = type(model).fit(model.kind, replace(frame, source=others))
    except InputError:
        return None
    if without.solution.rank < model.solution.rank:
        return None
    changes = model.estimates.values - without.estimates.values
    return np.asarray(np.linalg.solve(model.solution.root[kept], changes[kept]))


def group_influence(model: Parametric, blocks: Sequence[tuple[Block, Effects]]) -> Finding:
    """One step towards the fit without each group picks the one that may be worth a refit."""
    solution, worst = model.solution, []
    for (block, _), sums in zip(blocks, model.seen(pulls_look).parts, strict=True):
        if len(block.groups) >= FEWEST_GROUPS and solution.rank:
            scores, traces = sums.total[:, :-1], sums.total[:, -1:]
            moves = scores / np.maximum(1 - traces / solution.rank, 0.05)
            code = int(np.sum(moves**2, axis=1).argmax())
            worst.append((moves[code], scores[code] / max(1 - traces[code, 0], 0.05), block, code))
    if not worst:
        return Finding("group_influence", "skipped", f"It takes {FEWEST_GROUPS} groups.")
    move, at_most, block, code = max(worst, key=lambda each: each[0] @ each[0])
    unit = solution.rank * solution.sigma**2
    if at_most @ at_most > _SWAY * unit:
        move = move if (exact := _refitted_move(model, block.groups, code)) is None else exact
    cooks = move @ move / unit
    group = f"{block.groups.label} {quoted(block.groups.names[code])}"
    distance = f"Cook's distance {figure(cooks, 2)}"
    if cooks < _SWAY:
        return Finding(
            "group_influence",
            "ok",
            f"No group sways the fit much ({group} does most, with {distance}).",
        )
    changes, estimates = solution.root @ move, model.estimates
    place = int(np.nanargmax(np.abs(changes) / estimates.std_errors))
    now, then = estimates.values[place], estimates.values[place] - changes[place]
    message = (
        f"The fit leans on {group} ({distance}). The estimate for "
        f"{estimates.coefficients[place].label} is {figure(now, 3)} with it and about "
        f"{figure(then, 3)} without."
    )
    # Among a few groups, one always counts for much.
    is_problem = cooks > _LARGE_SWAY and cooks * len(block.groups) > 12
    return Finding(
        "group_influence",
        "problem" if is_problem else "unclear",
        message,
        along=[block.groups.label],
    )
