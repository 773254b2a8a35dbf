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
_END = r"\.?(?: ?\(.*\)| ?%)?:?$"
_MEAN = (
    r"(?i)(?:grand |column |overall |sample )?"
    rf"(?:means?|averages?|avg|mittelwert|durchschnitt|moyenne|promedio|gemiddelde){_END}"
)
_STATISTIC = (
    r"(?i)(?:median|s\.?[de]|sem|st(?:d|andard)?\.? ?(?:dev(?:iation)?|err(?:or)?)|std"
    r"|var(?:iance)?|%? ?(?:cv|rsd)|min|max|minimum|maximum|range|count|n|all|overall"
    rf"|slope|intercept|r\^?[2²]|r[- ]squared?|correlation){_END}"
)
_LABELS = [re.compile(pattern) for pattern in (_TOTAL, _MEAN, _STATISTIC)]
_SUBTOTAL = r"(?i)total|summe\b|gesamt|\b(?:sum|suma|totaal|ergebnis)\b|[合小][计計]|итого"
_AVERAGE = r"(?i)\b(?:mean|average|avg|mittelwert|durchschnitt|moyenne)\b"
_NOTE = (
    r"(?i)[*#†©]|```|\(\d+ rows?\)|\d+ rows? in set|(?:end|eof)$|[(\[]?[a-z1-9][)\]] "
    r"|(?:notes?|sources?|quelle|exported|generated)\b(?:.*:| )"
)


def footer_rows(shape: Shape, tail: Sequence[Row] | None = None) -> int:
    """How many of the last rows are not data. With no `tail`, the shape has every row."""
    footer = _Footer(shape, whole=tail is None)
    rows = shape.rows[shape.start :] if tail is None else tail
    used = [at for at, row in enumerate(rows) if any(row)]
    above = [rows[at] for at in used]
    end, remarks, summed = len(rows), 0, False
    for at in reversed(used[1:][-MOST_FOOTER_ROWS:]):
        row, apart = above.pop(), not all(map(any, rows[max(0, at - 3) : at]))
        if footer.is_remark(row, apart):
            remarks += 1
        elif label := footer.summary(row, above, apart, summed):
            summed = True
            shape.notes.append(f"skipped {label} below the table")
        else:
            above.append(row)
            break
        end = at
    if remarks:
        shape.notes.append(f"skipped {counted(remarks, 'line')} below the table")
    body = above if tail is None else shape.body
    footer.refuse_subtotals(body)
    footer.refuse_leading_total(body)
    return len(rows) - end


@dataclass(frozen=True)
class _Footer:
    shape: Shape
    whole: bool  # all rows are at hand, so sums can be checked

    def is_remark(self, row: Row, apart: bool) -> bool:
        shape = self.shape
        place, text = next((place, cell) for place, cell in enumerate(row) if cell)
        usual = any(re.match(_NOTE, cell_at(top, place)) for top in shape.body[:2] if top != row)
        if any(is_value(cell_at(row, place)) for place in shape.numeric):
            # A comma cuts "Source: ONS, 2026" into a word and a number.
            worded = place in shape.numeric and re.search(r"[^\W\d]{3}.* ", text) is not None
            if re.match(_NOTE, row[0]) and not usual:
                return worded or len(row) != len(shape.body[0])
            return worded and apart and text.count(" ") > 1 and not is_value(text)
        if is_gap(text) or is_value(text):
            return False
        if is_rule(row) or text in ("```", "\x1a"):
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

    def summary(self, row: Row, above: Sequence[Row], apart: bool, summed: bool) -> str | None:
        """How to name the row, if it sums up those above. A level may be called Total too.

        `summed` says that a row below this one did.
        """
        shape = self.shape
        place, word = _label(row)
        if word and any(cell_at(other, place) == word for other in above):
            return None
        places = self._places(row)
        digits = _digits(row, places)
        data = [other for other in above if not _is_label(cell_at(other, place))] if word else above
        hollow = filled(row) < min(map(filled, data[-TYPED_ROWS:]), default=0)
        adds_up = (self._agrees(row, data, at, sum) for at in places)
        if not _is_label(word):
            # With no label to go by, one sum that happens to agree is not enough.
            several = self.whole and len(places) > 1 and (apart or digits > (1 if word else 5))
            if places and len(data) > 2 and (hollow or several) and all(adds_up):
                return f"the totals {quoted(word)}" if word else "a row of totals"
            if hollow and not word and digits > 5 and self._all_agree(row, data, _mean):
                return "a row of means"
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
                or (
                    (summed or digits > 4) and any(self._all_agree(row, data, of) for of in _OTHERS)
                )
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

    def _places(self, row: Row) -> list[int]:
        return [place for place in self.shape.numeric if is_value(cell_at(row, place))]

    def _all_agree(self, row: Row, rows: Sequence[Row], of: Callable[[list[float]], float]) -> bool:
        exact, places = _Footer(self.shape, whole=True), self._places(row)
        return bool(places) and all(exact._agrees(row, rows, place, of) for place in places)

    def refuse_subtotals(self, rows: Sequence[Row]) -> None:
        """Only the first row with each kind of label can sum up all the rows above it."""
        kinds: dict[str, Callable[[list[float]], float]] = {_SUBTOTAL: sum, _AVERAGE: _mean}
        for at, row in enumerate(rows[:MOST_FOOTER_ROWS]):
            for pattern in [pattern for pattern in kinds if re.search(pattern, " ".join(row))]:
                of = kinds.pop(pattern)
                # A level called Average can well lie at the mean, to a digit or two.
                telling = of is sum or _digits(row, self._places(row)) > 4
                if telling and self._all_agree(row, rows[:at], of):
                    word = next(cell for cell in row if re.search(pattern, cell))
                    verb, what = ("adds up", "subtotals") if of is sum else ("averages", "means")
                    raise InputError(
                        f"Row {at + 1:,} of {self.shape.label}, {quoted(word)}, {verb} the rows "
                        f"above it. Delete the {what}, or save each table by itself."
                    )

    def refuse_leading_total(self, rows: Sequence[Row]) -> None:
        """Official statistics often put the whole above its parts."""
        if len(rows) < 4:
            return
        first, rest = rows[0], rows[1:]
        (place, word), places = _label(first), self._places(first)
        if not word or any(cell_at(other, place) == word for other in rest):
            return
        adds_up = (self._agrees(first, rest, at, sum) for at in places)
        if re.fullmatch(_TOTAL, word):
            is_total = any(adds_up)
        else:
            is_total = (
                self.whole and len(places) > 1 and _digits(first, places) > 5 and all(adds_up)
            )
        if is_total:
            raise InputError(
                f"Row 1 of {self.shape.label}, {quoted(word)}, adds up the rows below it. "
                "Delete it, or it would be fitted as one more row."
            )


def _label(row: Row) -> tuple[int, str]:
    words = ((at, cell) for at, cell in enumerate(row) if not (is_gap(cell) or is_value(cell)))
    return next(words, (0, ""))


def _digits(row: Row, places: Sequence[int]) -> int:
    return sum(len(re.sub(r"\D", "", row[at]).strip("0")) for at in places)


def _is_label(word: str) -> bool:
    return any(pattern.match(word) for pattern in _LABELS)


def _mean(values: list[float]) -> float:
    return sum(values) / len(values)


def _median(values: list[float]) -> float:
    ordered = sorted(values)
    return (ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2


def _deviation(values: list[float]) -> float:
    mean = _mean(values)
    return math.hypot(*(value - mean for value in values)) / math.sqrt(len(values) - 1)


_OTHERS: tuple[Callable[[list[float]], float], ...] = (_median, _deviation, min, max)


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
