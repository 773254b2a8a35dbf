"""Whether the conclusion survives: a table for the report, and a line for the terminal."""

from collections.abc import Callable

from slopewise.checks.sensitivity import Change, Outcome, Sensitivity, Way
from slopewise.document.blocks import Block, Heading, Paragraph, Table
from slopewise.figures import capitalised, figure, named_rows, p_figure, p_phrase, percent, prose

MOST_ROWS = 30  # of the table; past this, the coefficients that change come first
MOST_TOLD = 3  # coefficients in one sentence

_ERRORS = {"hc1": "HC1", "hc3": "HC3", "hac": "HAC", "cluster": "clustered"}
_VERBS: dict[Change, str] = {
    "sign": "changes sign",
    "loses": "is no longer significant",
    "gains": "becomes significant",
    "undetermined": "cannot be estimated",
}


def _way(sensitivity: Sensitivity, way: Way) -> str:
    if way == "without":
        return f"Without {named_rows(sensitivity.rows, 4)}"
    return f"With {_ERRORS[sensitivity.sandwich.kind] if way == 'robust' else way} errors"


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
    return f"{name} {verbs}" + (f" (from {', and '.join(evidence)})" if evidence else "")


def _sentences(
    sensitivity: Sensitivity, told: Callable[[Outcome], bool], most: int = MOST_TOLD
) -> str:
    sentences = []
    for way, outcomes in sensitivity.outcomes.items():
        olds = sensitivity.outcomes[sensitivity.reported]
        compared = zip(sensitivity.coefficients, olds, outcomes, strict=True)
        if clauses := [_clause(c.label, old, new) for c, old, new in compared if told(new)]:
            more = len(clauses) - most
            rest = f"; {more:,} more {'changes' if more == 1 else 'change'} too" if more > 0 else ""
            sentences.append(f"{_way(sensitivity, way)}, {'; '.join(clauses[:most])}{rest}.")
    return " ".join(sentences)


def sensitivity_line(sensitivity: Sensitivity | None, most: int = MOST_TOLD) -> str:
    """Empty unless a conclusion changes."""
    return "" if sensitivity is None else _sentences(sensitivity, lambda each: each.matters, most)


def _cells(way: Way, outcome: Outcome) -> list[str]:
    moved = bool({"sign", "undetermined"} & set(outcome.changes))
    crossed = bool({"loses", "gains"} & set(outcome.changes))
    first = figure(outcome.estimate) if way == "without" else figure(outcome.std_error, 3)
    return [("◆ " if moved else "") + first, ("◆ " if crossed else "") + p_figure(outcome.p_value)]


def _table(sensitivity: Sensitivity) -> Table:
    outcomes, errors = sensitivity.outcomes, _ERRORS[sensitivity.sandwich.kind]
    changed = [any(o.changes for o in each) for each in zip(*outcomes.values(), strict=True)]
    shown = sorted(sorted(range(len(changed)), key=lambda place: not changed[place])[:MOST_ROWS])
    header = ["Term", "Estimate", "Classical error", "p", f"{capitalised(errors)} error", "p"]
    if "without" in outcomes:
        header += [_way(sensitivity, "without"), "p"]
    rows = []
    for at in shown:
        cells = [cell for way, each in outcomes.items() for cell in _cells(way, each[at])]
        estimate = figure(outcomes["classical"][at].estimate)
        rows.append([sensitivity.coefficients[at].label, estimate, *cells])
    reported = errors if sensitivity.reported == "robust" else "classical"
    caption = (
        f"◆ marks a change of sign, or of significance at the {percent(1 - sensitivity.level, 6)} "
        f"level, from the fit with {reported} errors."
    )
    if hidden := len(changed) - len(shown):
        unseen = max(0, sum(changed) - MOST_ROWS)
        caption += f" Of the {hidden:,} coefficients not shown, {unseen or 'none'} changed."
    return Table(header, rows, caption=caption)


def sensitivity_blocks(sensitivity: Sensitivity | None) -> list[Block]:
    if sensitivity is None:
        return []
    known = all(o.p_value is not None for each in sensitivity.outcomes.values() for o in each)
    unchanged = "No coefficient changes its sign or significance"
    unchanged += "." if known else ", where that can be told."
    sandwich = sensitivity.sandwich
    notes = [f"The second errors are {sandwich.description}.", sandwich.reason]
    if sandwich.blind is not None and not sandwich.reason:
        notes.append(f"Where one is undefined, {sandwich.why_blind}.")
    if sensitivity.rows:
        which = "rows that pull" if len(sensitivity.rows) > 1 else "row that pulls"
        notes.append(f"The last estimate leaves out the {which} hardest, as a trial only.")
    changes = _sentences(sensitivity, lambda outcome: bool(outcome.changes))
    others = [outcome for each in sensitivity.outcomes.values() for outcome in each[1:]]
    only_first = known and others and not any(outcome.changes for outcome in others)
    if changes and only_first and not sensitivity.coefficients[0].parts:
        changes = f"Every slope keeps its sign and significance. {changes}"
    said = Paragraph(changes or unchanged), _table(sensitivity), Paragraph(prose(*notes))
    return [Heading("Does the conclusion survive?"), *said]
