"""The remedies, as a person reads them."""

from collections.abc import Sequence

from slopewise.checks.finding import DEFECTS, Check
from slopewise.document.blocks import Block, Code, Heading, Paragraph
from slopewise.document.request import Request
from slopewise.figures import figure, listed, percent
from slopewise.remedies.advice import Remedies
from slopewise.remedies.remedy import Remedy
from slopewise.remedies.scales import BoxCox


def remedies_blocks(remedies: Remedies, request: Request) -> list[Block]:
    """Empty if no check failed."""
    blocks: list[Block] = []
    for number, remedy in enumerate(remedies.best, 1):
        label = f"{number}. " if len(remedies.best) > 1 else ""
        blocks += [
            Paragraph(label + remedy_sentence(remedy)),
            Code(request.command(remedy.formula, **remedy.options)),
        ]
    notes = [*remedies.advice, ranking_sentence(remedies), box_cox_sentence(remedies.box_cox)]
    blocks += map(Paragraph, filter(None, notes))
    return [Heading("What would help"), *blocks] if blocks else []


def remedy_sentence(remedy: Remedy) -> str:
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
    text = f"This {', and '.join(parts)}."
    if remedy.leaves:
        text += f" The checks then flag {names(remedy.leaves)}."
    return f"{text} Gain {figure(remedy.gain, 2)}." if remedy.changes_model else text


def ranking_sentence(remedies: Remedies) -> str:
    if not any(remedy.changes_model for remedy in remedies.best):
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
    mends, allows, leaves = (
        [DEFECTS[check] for check in checks]
        for checks in (best.mends, best.allows_for, best.leaves)
    )
    does = [f"mends {listed(mends)}" if mends else "fits better"] if best.changes_model else []
    does += [f"allows for {listed(allows)}"] if allows else []
    text = f"Try this instead. It {', and '.join(does) or 'keeps the model'}"
    text += f", but leaves {listed(leaves)}." if leaves else "."
    return [Paragraph(text), Code(request.command(best.formula, **best.options))]
