"""Whether the conclusion survives: a table for the report, and a line for the terminal."""

from slopewise.analysis.survival import Change, Outcome, Survival, Way
from slopewise.figures import figure, listed, p_figure, p_phrase, percent
from slopewise.present.document import Block, Paragraph, Table

MOST_ROWS = 30  # of the table; past this, the coefficients that change come first
MOST_TOLD = 3  # coefficients in one sentence

_ERRORS = {"hc3": "HC3", "hac": "Newey-West", "cluster": "clustered"}
_MARKS: dict[Change, str] = {
    "sign": "sign changes",
    "loses": "no longer significant",
    "gains": "now significant",
    "undetermined": "no estimate",
}
_VERBS: dict[Change, str] = {
    "sign": "changes sign",
    "loses": "is no longer significant",
    "gains": "becomes significant",
    "undetermined": "cannot be estimated",
}


def _way(survival: Survival, way: Way) -> str:
    if way == "without":
        return f"Without row{'s' * (len(survival.rows) > 1)} {listed(survival.rows, 4)}"
    return f"With {_ERRORS[survival.sandwich.kind] if way == 'robust' else way} errors"


def _clause(name: str, old: Outcome, new: Outcome) -> str:
    evidence = []
    if "sign" in new.changes:
        evidence.append(f"{figure(old.estimate, 3)} to {figure(new.estimate, 3)}")
    if {"loses", "gains"} & set(new.changes):
        # Enough digits that a p just either side of the line does not print alike.
        same = p_figure(old.p_value) == p_figure(new.p_value)
        was, now = (
            f"p = {figure(o.p_value, 4)}" if same else p_phrase(o.p_value) for o in (old, new)
        )
        evidence.append(f"{was} to {now}")
    verbs = " and ".join(_VERBS[change] for change in new.changes)
    return f"{name} {verbs}" + f" (from {', and '.join(evidence)})" * bool(evidence)


def survival_line(survival: Survival | None) -> str:
    """Empty unless a conclusion changes."""
    if survival is None:
        return ""
    sentences = []
    for way, outcomes in survival.outcomes.items():
        compared = zip(survival.names, survival.outcomes[survival.reported], outcomes, strict=True)
        if clauses := [_clause(name, old, new) for name, old, new in compared if new.matters]:
            more = len(clauses) - MOST_TOLD
            rest = f"; {more:,} more {'changes' if more == 1 else 'change'} too" * (more > 0)
            sentences.append(f"{_way(survival, way)}, {'; '.join(clauses[:MOST_TOLD])}{rest}.")
    return " ".join(sentences)


def _cell(outcome: Outcome) -> str:
    text = figure(outcome.estimate) if outcome.estimate is not None else ""
    if outcome.estimate is not None:
        p = "p undefined" if outcome.p_value is None else p_phrase(outcome.p_value)
        error = "" if outcome.std_error is None else f" ± {figure(outcome.std_error, 3)}"
        text += f"{error}, {p}"
    marks = ", ".join(_MARKS[change] for change in outcome.changes)
    return f"{text} ◆ {marks}".strip() if marks else text


def survival_blocks(survival: Survival | None) -> list[Block]:
    if survival is None:
        return []
    by_name = list(zip(*survival.outcomes.values(), strict=True))
    changed = [any(outcome.changes for outcome in outcomes) for outcomes in by_name]
    shown = sorted(sorted(range(len(changed)), key=lambda place: not changed[place])[:MOST_ROWS])
    header = [
        _way(survival, way) + " (as reported)" * (way == survival.reported)
        for way in survival.outcomes
    ]
    rows = [[survival.names[place], *map(_cell, by_name[place])] for place in shown]
    caption = (
        "Each estimate ± its standard error. ◆ marks a change of sign, or of significance at the "
        f"{percent(1 - survival.level, 6)} level."
    )
    if hidden := len(changed) - len(shown):
        unseen = max(0, sum(changed) - MOST_ROWS)
        caption += f" Of the {hidden:,} coefficients not shown, {unseen or 'none'} changed."
    notes = [f"The robust errors are {survival.sandwich.description}.", survival.sandwich.reason]
    if survival.rows:
        which = "rows that pull" if len(survival.rows) > 1 else "row that pulls"
        notes.append(f"The last column leaves out the {which} hardest on the fit, as a trial only.")
    return [
        Paragraph(survival_line(survival) or _reassurance(survival, sum(changed))),
        Table(["Term", *header], rows, "l" * (len(header) + 1), caption),
        Paragraph(" ".join(filter(None, notes))),
    ]


def _reassurance(survival: Survival, changed: int) -> str:
    if changed:
        return (
            f"Of {len(survival.names):,} coefficients, {changed:,} "
            f"{'changes' if changed == 1 else 'change'} sign or significance, as marked."
        )
    known = all(o.p_value is not None for each in survival.outcomes.values() for o in each)
    return "No coefficient changes its sign or significance" + (
        "." if known else ", where that can be told."
    )
