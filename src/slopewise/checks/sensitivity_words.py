"""Whether the conclusion survives: a table for the report, and a line for the terminal."""

from collections.abc import Callable

from slopewise.checks.sensitivity import Change, Outcome, Survival, Way
from slopewise.document.blocks import Block, Paragraph, Table
from slopewise.figures import figure, listed, p_figure, p_phrase, percent
from slopewise.formula.layout import INTERCEPT

MOST_ROWS = 30  # of the table; past this, the coefficients that change come first
MOST_TOLD = 3  # coefficients in one sentence

_ERRORS = {"hc3": "HC3", "hac": "Newey-West", "cluster": "clustered"}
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


def _sentences(survival: Survival, told: Callable[[Outcome], bool]) -> str:
    sentences = []
    for way, outcomes in survival.outcomes.items():
        compared = zip(survival.names, survival.outcomes[survival.reported], outcomes, strict=True)
        if clauses := [_clause(name, old, new) for name, old, new in compared if told(new)]:
            more = len(clauses) - MOST_TOLD
            rest = f"; {more:,} more {'changes' if more == 1 else 'change'} too" * (more > 0)
            sentences.append(f"{_way(survival, way)}, {'; '.join(clauses[:MOST_TOLD])}{rest}.")
    return " ".join(sentences)


def survival_line(survival: Survival | None) -> str:
    """Empty unless a conclusion changes."""
    return "" if survival is None else _sentences(survival, lambda outcome: outcome.matters)


def _cells(way: Way, outcome: Outcome) -> list[str]:
    moved = bool({"sign", "undetermined"} & set(outcome.changes))
    crossed = bool({"loses", "gains"} & set(outcome.changes))
    first = figure(outcome.estimate) if way == "without" else figure(outcome.std_error, 3)
    return ["◆ " * moved + first, "◆ " * crossed + p_figure(outcome.p_value)]


def _table(survival: Survival) -> Table:
    outcomes, errors = survival.outcomes, _ERRORS[survival.sandwich.kind]
    changed = [any(o.changes for o in each) for each in zip(*outcomes.values(), strict=True)]
    shown = sorted(sorted(range(len(changed)), key=lambda place: not changed[place])[:MOST_ROWS])
    header = [
        "Term",
        "Estimate",
        "Classical error",
        "p",
        f"{errors[0].upper()}{errors[1:]} error",
        "p",
    ]
    if "without" in outcomes:
        header += [_way(survival, "without"), "p"]
    rows = [
        [
            survival.names[place],
            figure(outcomes["classical"][place].estimate),
            *(cell for way, each in outcomes.items() for cell in _cells(way, each[place])),
        ]
        for place in shown
    ]
    reported = errors if survival.reported == "robust" else "classical"
    caption = (
        f"◆ marks a change of sign, or of significance at the {percent(1 - survival.level, 6)} "
        f"level, from the fit with {reported} errors."
    )
    if hidden := len(changed) - len(shown):
        unseen = max(0, sum(changed) - MOST_ROWS)
        caption += f" Of the {hidden:,} coefficients not shown, {unseen or 'none'} changed."
    return Table(header, rows, caption=caption)


def survival_blocks(survival: Survival | None) -> list[Block]:
    if survival is None:
        return []
    known = all(o.p_value is not None for each in survival.outcomes.values() for o in each)
    unchanged = "No coefficient changes its sign or significance"
    unchanged += "." if known else ", where that can be told."
    notes = [f"The second errors are {survival.sandwich.description}.", survival.sandwich.reason]
    if survival.rows:
        which = "rows that pull" if len(survival.rows) > 1 else "row that pulls"
        notes.append(f"The last estimate leaves out the {which} hardest, as a trial only.")
    changes = _sentences(survival, lambda outcome: bool(outcome.changes))
    others = [outcome for each in survival.outcomes.values() for outcome in each[1:]]
    only_first = known and others and not any(outcome.changes for outcome in others)
    if changes and only_first and survival.names[0] == INTERCEPT:
        changes = f"Every slope keeps its sign and significance. {changes}"
    return [
        Paragraph(changes or unchanged),
        _table(survival),
        Paragraph(" ".join(filter(None, notes))),
    ]
