"""Where the table ends, as far as the look of its last rows can tell."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

from slopewise.errors import quoted
from slopewise.figures import counted
from slopewise.tables.parts import Row
from slopewise.tables.shape import NEAR_NUMBER, Shape, cell_at, filled, is_gap, is_rule, is_value

MOST_FOOTER_ROWS = 1000
LAST_ROWS = 16  # enough to show a block of statistics, and the data above it

_END = r"\.?(?: ?\(.*\)| ?%)?:?$"
_TOTALS = r"total(?:s|e|es|t)?|sum(?:me|ma|a)?|totaal|(?:ins)?gesamt\w*|[合小][计計]|итого|Σ"
_MEANS = "means?|averages?|avg|mittelwert|durchschnitt|moyenne|promedio|gemiddelde"
TOTAL = re.compile(rf"(?i)(?:grand |sub-? ?|column |overall )?(?:{_TOTALS})\b[.:]?")
MEAN = re.compile(rf"(?i)(?:grand |column |overall |sample )?(?:{_MEANS}){_END}")
# Anywhere in a label, as in "East total" or "Zwischensumme".
TOTAL_WORD = re.compile(rf"(?i)(?:\b(?:{_TOTALS}|ergebnis)|total|summe|^all$)(?![^\W_])")
MEAN_WORD = re.compile(rf"(?i)\b(?:{_MEANS})\b")
STATISTIC = re.compile(
    r"(?i)(?:median|s\.?[de]|sem|st(?:d|andard)?\.? ?(?:dev(?:iation)?|err(?:or)?)|std"
    r"|var(?:iance)?|%? ?(?:cv|rsd)|min|max|minimum|maximum|range|count|n|all|overall"
    rf"|slope|intercept|r\^?[2²]|r[- ]squared?|correlation){_END}"
)
_NOTE = (
    r"(?i)[*#†©]|```|\(\d+ rows?\)|\d+ rows? in set|(?:end|eof)$|[(\[]?[a-z1-9][)\]] "
    r"|(?:notes?|sources?|quelle|exported|generated)\b(?:.*:| )"
)


def data_end(shape: Shape, rows: Sequence[Row]) -> int:
    """How many of the table's last `rows` stand above its footnotes and labelled statistics."""
    used = [at for at, row in enumerate(rows) if any(row)]
    remarks, least = 0, max(1, len(used) - MOST_FOOTER_ROWS)
    while len(used) > least:
        apart, last = is_apart(rows, used[-1]), [rows[at] for at in used[-LAST_ROWS:]]
        if _is_remark(shape, last[-1], apart or remarks > 0):
            remarks += 1
            used.pop()
        elif (shape.width > 1 or (apart and shape.numeric)) and (
            labels := statistics_below(last, apart, shape.numeric)
        ):
            shape.notes += map(skipped, labels)
            del used[-len(labels) :]
        else:
            break
    if remarks:
        shape.notes.append(f"skipped {counted(remarks, 'line')} below the table")
    return used[-1] + 1 if used else 0


def is_apart(rows: Sequence[Row], at: int) -> bool:
    return not all(map(any, rows[max(0, at - 3) : at]))


def skipped(label: str) -> str:
    return f"skipped the row {quoted(label)} below the table"


def label_of(rows: Sequence[Row]) -> tuple[int, str]:
    """The last row's first word, and its place. A level that recurs is no label."""
    *above, row = rows
    words = ((at, cell) for at, cell in enumerate(row) if not (is_gap(cell) or is_value(cell)))
    fresh = (word for word in words if all(cell_at(other, word[0]) != word[1] for other in above))
    return next(fresh, (0, ""))


def is_hollow(rows: Sequence[Row]) -> bool:
    """Whether the last row leaves blank what the others fill."""
    return filled(rows[-1]) < min(map(filled, rows[:-1]), default=0)


def is_statistic(label: str) -> bool:
    return bool(TOTAL.fullmatch(label) or MEAN.match(label) or STATISTIC.match(label))


def statistics_below(rows: Sequence[Row], apart: bool, numeric: Sequence[int] = ()) -> list[str]:
    """The labels of the last rows, from the end, if their layout bears them out.

    A lone row that looks like data may be a level called Total or Max. Its figures must decide.
    """
    labels: list[tuple[int, str]] = []
    while (end := len(rows) - len(labels)) > 1 and is_statistic((found := label_of(rows[:end]))[1]):
        labels.append(found)
    if not labels:
        return []
    place = labels[0][0]
    block = [label for at, label in takewhile(lambda found: found[0] == place, labels)]
    borne_out = apart or len(block) > 1 or is_hollow(rows) or is_evident_total(rows)
    return block if place in numeric or (borne_out and not all(map(is_doubtful, block))) else []


def is_doubtful(label: str) -> bool:
    """N, SE, All or Max may be a compass point, a level or a name, whatever the layout."""
    return len(label) < 4 and label.isalpha() and not (TOTAL.match(label) or MEAN.match(label))


def is_evident_total(rows: Sequence[Row]) -> bool:
    """Whether the last row is called Total and adds up a column, used or not, of a few rows."""
    if len(rows) < 3 or not TOTAL.fullmatch(label_of(rows)[1]):
        return False
    for *parts, total in zip(*rows, strict=False):
        with suppress(ValueError):
            *figures, stated = (float(cell.replace(",", ".") or 0) for cell in (*parts, total))
            more = len(rows) == LAST_ROWS and stated > sum(figures)
            if max(figures) < stated > 0 and (more or math.isclose(stated, sum(figures))):
                return True
    return False


def _is_remark(shape: Shape, row: Row, apart: bool) -> bool:
    place, text = next((place, cell) for place, cell in enumerate(row) if cell)
    usual = any(re.match(_NOTE, cell_at(top, place)) for top in shape.body[:2] if top != row)
    if any(is_value(cell_at(row, place)) for place in shape.numeric):
        # A comma cuts "Source: ONS, 2026" into a word and a number.
        worded = place in shape.numeric and re.search(r"[^\W\d]{3}.* ", text) is not None
        if re.match(_NOTE, row[0]) and not usual:
            return worded or len(row) != len(shape.body[0])
        return worded and apart and text.count(" ") > 1 and not is_value(text)
    if is_gap(text) or is_value(text) or shape.hides_numbers(row):
        return False
    if is_rule(row) or text in ("```", "\x1a") or shape.holds_words(row):
        return True
    prose = text.count(" ") > 1 or ": " in text
    if prose and (apart or place in shape.numeric) and shape.numeric and shape.width > 1:
        return True
    if re.match(_NOTE, text) and not usual:
        return filled(row) < shape.width or bool(shape.numeric) or apart
    alone = filled(row) == 1 and shape.width > 1 and not NEAR_NUMBER.match(text)
    sentence = text.count(" ") > 2 or ": " in text
    recurs = sum(cell_at(other, place) == text for other in shape.body) > 1
    return alone and not recurs and (sentence or apart or place in shape.numeric)
