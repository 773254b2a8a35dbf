"""The remedies, as a person reads them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from slopewise.document.blocks import Block, Code, Heading, Paragraph
from slopewise.document.request import Request
from slopewise.figures import figure, listed, percent, prose
from slopewise.fitting.finding import DEFECTS, Check

if TYPE_CHECKING:
    from slopewise.remedies.advice import Remedies
    from slopewise.remedies.remedy import Remedy
    from slopewise.remedies.scales import BoxCox


def remedies_blocks(remedies: Remedies, request: Request) -> list[Block]:
    """Empty if no check failed."""
    blocks: list[Block] = []
    for number, remedy in enumerate(remedies.best, 1):
        said = remedy_sentence(remedy, f"{number}. This" if remedies.best[1:] else "This")
        gain = f"Gain {figure(remedy.gain, 2)}." if remedy.changes_model and remedies.tried else ""
        command = request.command(remedy.formula, **remedy.options)
        blocks += [Paragraph(prose(said, gain)), Code(command)]
    notes = [*remedies.advice, ranking_sentence(remedies), box_cox_sentence(remedies.box_cox)]
    blocks += map(Paragraph, filter(None, notes))
    return [Heading("What would help"), *blocks] if blocks else []


def remedy_sentence(remedy: Remedy, subject: str) -> str:
    def names(checks: Sequence[Check]) -> str:
        return listed([DEFECTS[check] for check in checks])

    parts = []
    if not remedy.changes_model:
        parts.append("keeps the model")
    elif remedy.mends:
        parts.append(f"mends {names(remedy.mends)}")
    elif not remedy.allows_for:
        parts.append("fits better, but mends nothing outright")
    if remedy.allows_for:
        parts.append(f"makes the standard errors allow for {names(remedy.allows_for)}")
    left = f"The checks then flag {names(remedy.leaves)}." if remedy.leaves else ""
    return prose(f"{subject} {', and '.join(parts)}.", left)


def ranking_sentence(remedies: Remedies) -> str:
    if not (remedies.tried and any(remedy.changes_model for remedy in remedies.best)):
        return ""
    rows = f", on a sample of {remedies.rows_scored:,} rows" if remedies.sampled else ""
    return (
        f"Gain is the rise in log-likelihood per held-out row, in the response's own units{rows}; "
        f"0.1 is like intervals 10% narrower. Of {remedies.tried} models tried, the simpler "
        "comes first where gains are within noise."
    )


def box_cox_sentence(profile: BoxCox | None) -> str:
    if profile is None:
        return ""
    apart = min(abs(profile.best - (end or 9.0)) for end in (profile.low, profile.high))
    places = 2 if apart > 0.01 else 3
    best = f"{profile.best:z.{places}f}"
    low = "under -2" if profile.low is None else f"{profile.low:z.{places}f}"
    high = "over 2" if profile.high is None else f"{profile.high:z.{places}f}"
    return (
        f"With the predictors as they are, Box-Cox favours the response to the power {best} "
        f"({percent(profile.level, 6)} interval {low} to {high}; 0 is the log, 1 no change)."
    )


def next_step(remedies: Remedies, request: Request) -> list[Block]:
    """The best remedy alone."""
    if not remedies.best:
        return [*map(Paragraph, remedies.advice)]
    best = remedies.best[0]
    text = remedy_sentence(best, "Try this instead. It")
    return [Paragraph(text), Code(request.command(best.formula, **best.options))]
