"""Where the table ends, above totals and footnotes."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from slopewise.errors import InputError, quoted
from slopewise.figures import counted
from slopewise.sources.shape import (
    NEAR_NUMBER,
    TYPED_ROWS,
    Row,
    Shape,
    cell_at,
    filled,
    is_gap,
    is_rule,
    is_value,
)

MOST_FOOTER_ROWS = 1000

_TOTAL = (
    r"(?i)(?:grand |sub-? ?|column |overall )?"
    r"(?:total(?:s|e|es|t)?|sum(?:me|ma|a)?|totaal|(?:ins)?gesamt\w*|合计|合計|итого|Σ)\b[.:]?"
)
_MEAN = r"(?i)(?:mean|average|avg|mittelwert|durchschnitt|moyenne)[.:]?$"
_STATISTIC = (
    r"(?i)(?:median|sd|se|sem|st\.? ?dev|std\.?(?: ?dev)?|standard deviation|variance"
    r"|min|max|minimum|maximum|count|n|all|overall)[.:]?$"
)
_LABELS = [re.compile(pattern) for pattern in (_TOTAL, _MEAN, _STATISTIC)]
_NOTE = (
    r"(?i)[*#†©]|```|\(\d+ rows?\)|(?:end|eof)$"
    r"|(?:notes?|sources?|quelle|exported|generated)\b(?:.*:| )"
)


def footer_rows(shape: Shape, tail: Sequence[Row] | None = None) -> int:
    """How many of the last rows are not data. With no `tail`, the shape has every row."""
    footer = _Footer(shape, whole=tail is None)
    rows = shape.rows[shape.start :] if tail is None else tail
    used = [at for at, row in enumerate(rows) if any(row)]
    above = [rows[at] for at in used]
    end, remarks = len(rows), 0
    for at in reversed(used[1:][-MOST_FOOTER_ROWS:]):
        row, apart = above.pop(), not all(map(any, rows[max(0, at - 3) : at]))
        if footer.is_remark(row, apart):
            remarks += 1
        elif label := footer.summary(row, above, apart):
            shape.notes.append(f"skipped {label} below the table")
        else:
            above.append(row)
            break
        end = at
    if remarks:
        shape.notes.append(f"skipped {counted(remarks, 'line')} below the table")
    footer.refuse_subtotals(above if tail is None else shape.body)
    return len(rows) - end


@dataclass(frozen=True)
class _Footer:
    shape: Shape
    whole: bool  # all rows are at hand, so sums can be checked

    def is_remark(self, row: Row, apart: bool) -> bool:
        shape = self.shape
        if any(is_value(cell_at(row, place)) for place in shape.numeric):
            return len(row) != len(shape.body[0]) and re.match(_NOTE, row[0]) is not None
        place, text = next((place, cell) for place, cell in enumerate(row) if cell)
        if is_gap(text) or is_value(text):
            return False
        if is_rule(row) or text in ("```", "\x1a"):
            return True
        usual = any(re.match(_NOTE, cell_at(top, place)) for top in shape.body[:2] if top != row)
        prose = text.count(" ") > 1 or ": " in text
        if prose and (apart or place in shape.numeric) and shape.numeric and shape.width > 1:
            return True
        if re.match(_NOTE, text) and not usual:
            return filled(row) < shape.width or bool(shape.numeric) or apart
        alone = filled(row) == 1 and shape.width > 1 and not NEAR_NUMBER.match(text)
        sentence = text.count(" ") > 2 or ": " in text
        recurs = sum(cell_at(other, place) == text for other in shape.body) > 1
        return alone and not recurs and (sentence or apart or place in shape.numeric)

    def summary(self, row: Row, above: Sequence[Row], apart: bool) -> str | None:
        """How to name the row, if it sums up those above. A level may be called Total too."""
        shape = self.shape
        words = ((at, cell) for at, cell in enumerate(row) if not (is_gap(cell) or is_value(cell)))
        place, word = next(words, (0, ""))
        if word and any(cell_at(other, place) == word for other in above):
            return None
        places = [at for at in shape.numeric if is_value(cell_at(row, at))]
        data = [other for other in above if not _is_label(cell_at(other, place))] if word else above
        hollow = filled(row) < min(map(filled, data[-TYPED_ROWS:]), default=0)
        adds_up = (self._agrees(row, data, at, sum) for at in places)
        if not _is_label(word):
            # With no label to go by, one sum that happens to agree is not enough.
            digits = sum(len(re.sub(r"\D", "", row[at]).strip("0")) for at in places)
            several = self.whole and len(places) > 1 and (apart or digits > (1 if word else 5))
            if places and len(data) > 2 and (hollow or several) and all(adds_up):
                return f"the totals {quoted(word)}" if word else "a row of totals"
            return None
        if shape.width == 1 and not (place in shape.numeric and apart):
            return None
        once = sum(cell_at(other, place) == cell_at(above[-1], place) for other in above) == 1
        means = (self._agrees(row, data, at, _mean) for at in places)
        if re.match(_TOTAL, word) and not re.fullmatch(_TOTAL, word):
            summing = any(adds_up)
        else:
            summing = (
                hollow
                or apart
                or (_is_label(cell_at(above[-1], place)) and once)
                or (not self.whole and not re.match(_STATISTIC, word))
                or any(adds_up)
                or (bool(places) and all(means))
                or (bool(re.match(_TOTAL, word)) and _exceeds(row, data, places))
            )
        if summing or place in shape.numeric:
            return f"the row {quoted(word)}"
        if not re.match(_STATISTIC, word):
            shape.notes.append(f"kept the last row, {quoted(word)}, as data")
        return None

    def _agrees(
        self, row: Row, above: Sequence[Row], place: int, of: Callable[[list[float]], float]
    ) -> bool:
        """Whether a cell is this figure, to its last digit. Of a sample: more than its sum."""
        for mark in ".,":
            if not (stated := _number(row[place], mark)):
                continue
            values = [v for o in above if (v := _number(cell_at(o, place), mark)) is not None]
            if len(values) < 2 or not math.isfinite(figure := of(values)):
                continue
            decimals = len(re.sub(r"\D", "", row[place].partition(mark)[2]))
            if abs(stated - figure) <= 0.5001 * 10.0**-decimals + 1e-9 * abs(figure):
                return True
            if not self.whole and len(values) > 50 and abs(stated) > sum(map(abs, values)):
                return True
            if not any("," in cell_at(other, place) for other in (row, *above)):
                break
        return False

    def refuse_subtotals(self, rows: Sequence[Row]) -> None:
        exact, numeric = _Footer(self.shape, whole=True), self.shape.numeric
        for at, row in enumerate(rows[:MOST_FOOTER_ROWS]):
            if "total" in "".join(row).lower():
                word = next((cell for cell in row if "total" in cell.lower()), "")
                places = [place for place in numeric if is_value(cell_at(row, place))]
                if places and all(exact._agrees(row, rows[:at], p, sum) for p in places):
                    raise InputError(
                        f"Row {at + 1:,} of {self.shape.label}, {quoted(word)}, adds up the rows "
                        "above it. Delete the subtotals, or save each table by itself."
                    )
                return


def _is_label(word: str) -> bool:
    return any(pattern.match(word) for pattern in _LABELS)


def _mean(values: list[float]) -> float:
    return sum(values) / len(values)


def _number(cell: str, mark: str) -> float | None:
    with suppress(ValueError):
        if mark == "." and cell[-1:].isdigit() and "," not in cell:
            return float(cell)
    if not is_value(cell):
        return None
    digits = re.sub(rf"[^-\d{mark}eE/:]", "", cell.replace("−", "-").replace("(", "-"))
    try:
        return float(digits.replace(",", "."))
    except ValueError:
        return None


def _exceeds(row: Row, above: Sequence[Row], places: Sequence[int]) -> bool:
    """Whether every figure of the row is beyond those above it, with one decimal mark or other."""
    return bool(places) and any(
        all(
            abs(_number(cell_at(other, place), mark) or 0) < abs(_number(row[place], mark) or 0)
            for place in places
            for other in above
        )
        for mark in ".,"
    )
