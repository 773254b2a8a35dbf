"""Checks of the groups: are their effects like draws from one bell, and does one sway the fit?"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy

from slopewise.checks.shapiro_wilk import MOST_ROWS, shapiro_wilk
from slopewise.engine.summaries.base import Several, Sums
from slopewise.errors import quoted
from slopewise.figures import figure, p_phrase
from slopewise.fitting.finding import ALARM, Finding
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.residuals import Residuals
from slopewise.formula.layout import INTERCEPT
from slopewise.models.mixed.blocks import Block
from slopewise.models.mixed.effects import Effects
from slopewise.models.mixed.rows import Conditional
from slopewise.numeric.by_group import sums_by_group
from slopewise.numeric.distributions import t_p_value
from slopewise.numeric.double_double import Floats, Integers

FEWEST_GROUPS, FEWEST_TO_CLEAR = 5, 20
_BELL = 0.97  # Shapiro and Wilk's W, below which a departure matters
_WIDENING = 1.1  # of a standard deviation, by one group
_SLIGHT = 0.01  # a share of the information that is not worth a pass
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


def _pulling(rows: Conditional, at: int) -> Floats:
    """The columns, less what is taken up by the groups that outlast one of this block's."""
    own = {*rows.blocks[at][0].groups.levels}
    pairs = zip(rows.blocks, rows.placed, strict=True)
    lasting = (placed.shares for (b, _), placed in pairs if not own <= {*b.groups.levels})
    return (rows.whitened - sum(lasting)) * rows.root_weights[:, None]


def _pulls(rows: Residuals) -> Any:
    """For each group, its score and then the trace of its information."""
    assert isinstance(rows, Conditional)
    sums = []
    for at, (block, _) in enumerate(rows.blocks):
        own = _pulling(rows, at)
        figures = np.column_stack([own * rows.weighted[:, None], np.sum(own * rows.basis, axis=1)])
        sums.append(Sums(sums_by_group(rows.placed[at].codes, len(block.groups), figures)))
    return Several(*sums)


def _information(at: int, code: int, rows: Residuals) -> Sums:
    assert isinstance(rows, Conditional)
    inside = rows.placed[at].codes == code
    return Sums(_pulling(rows, at)[inside].T @ rows.basis[inside])


def group_influence(model: Parametric, blocks: Sequence[tuple[Block, Effects]]) -> Finding:
    """From the fit without a group, at the same variances. Traces pick the group to leave out."""
    solution, worst = model.solution, []
    for at, sums in enumerate(model.seen(pulls_look).parts):
        if len(sums.total) >= FEWEST_GROUPS:
            scores, traces = sums.total[:, :-1], sums.total[:, -1:]
            sizes = np.sum((scores / np.maximum(1 - traces / solution.rank, 0.05)) ** 2, axis=1)
            code = int(sizes.argmax())
            worst.append((sizes[code], at, code, scores[code], traces[code, 0]))
    if not worst:
        return Finding("group_influence", "skipped", f"It takes {FEWEST_GROUPS} groups.")
    _, at, code, move, trace = max(worst, key=lambda each: each[0])
    if trace > _SLIGHT:
        own = model.fold(partial(_information, at, code), "Leaving a group out").total
        move = scipy.linalg.pinv(np.eye(len(own)) - own, atol=1e-6) @ move
    block, cooks = blocks[at][0], move @ move / solution.rank / solution.sigma**2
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
