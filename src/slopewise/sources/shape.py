"""Where the table lies among titles, units, totals and footnotes, in a text file or a sheet."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import TypeAlias

from slopewise.errors import InputError, quoted
from slopewise.figures import counted
from slopewise.sources.numerals import GAPS

Row: TypeAlias = Sequence[str]  # of stripped cells

MOST_TITLE_ROWS = 100
_TYPED_ROWS = 30  # enough to tell columns of numbers from columns of words

_VALUE = re.compile(
    r"[-+−(]{0,2}[$€£¥]? ?[-−]?[.,]?\d[-+\d.,:/'’\seETZ]*(?:[%$€£)]|[AP]M)?"
    r"|\d\d?[-. ]+[^\W\d]{3,9}[-. ]+\d{2,4}|[^\W\d]{3,9}\.? \d\d?, \d{4}"
)
_NEAR_NUMBER = re.compile(r"[<>≤≥~]?=? ?[-+]?[.,]?\d")
_UNIT = (
    r"(?:[kMGcdmµμunp]?(?:m|g|s|[lL]|mol|M|N|Pa|J|W|Wh|V|A|Ah|Hz|Ω|S|B|bar|cal|eV|rad|IU|U|T|F)"
    r"|(?:sec|min|hr?|hour|d|day|week|wk|month|yr|year|inch|lb|ton|tonne|mile|unit|count)s?"
    r"|(?:kilo|centi|milli|micro)?(?:gram|metre|meter|litre|liter|second|volt|watt|ohm)s?"
    r"|minutes|dollars|euros|pounds|inches|feet|degrees|percent|ft|in|oz|mi|ha|t|gal|mph|mpg|rpm"
    r"|hp|psi|ppm|ppb|mmHg|bpm|cc|atm|deg ?[CF]?|[°º] ?[CF]?|℃|K|C|a\.?u\.?|AU|USD|EUR|GBP|CHF"
    r"|k?[$€£¥%‰])(?:\^?-?[1-3]|⁻?[¹²³])?"
)
_UNITS = rf"[(\[][^\d].*[)\]]|(?:in |1/)?{_UNIT}(?:(?: ?[/·*] ?| per | ){_UNIT}){{0,4}}"
_TOTAL = r"(?i)(?:grand |sub-? ?|column |overall )?(?:total(?:s|e|es|t)?|sum(?:me|ma|a)?|totaal)\b"
_TOTAL += r"|(?:ins)?gesamt|合计|合計|итого|Σ$"
_STATISTIC = (
    r"(?i)(?:mean|average|avg|median|sd|st\.? ?dev|std\.?(?: ?dev)?|standard deviation|variance"
    r"|min|max|minimum|maximum|count|n|all|overall|mittelwert|durchschnitt|moyenne)[.:]?$"
)
_NOTE = r"(?i)[*#†©]|```|\(\d+ rows?\)|(?:notes?|sources?|quelle|exported|generated)\b(?:.*:| )"
_RULE = re.compile(r"[-=:+ ]*[-=]{3}[-=:+ ]*")


def _is_gap(cell: str) -> bool:
    return not cell or cell.lower() in GAPS


def _is_value(cell: str) -> bool:
    return len(cell) < 60 and _VALUE.fullmatch(cell) is not None


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _at(row: Row, place: int) -> str:
    return row[place] if place < len(row) else ""


@dataclass
class Shape:
    """Found from the first rows, which must be all of them if `footer` is given no others."""

    rows: Sequence[Row]
    label: str
    header_row: int | None  # counting from 0
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._used = [at for at, row in enumerate(self.rows) if any(row)]
        if not self._used:
            raise InputError(f"{self.label} is empty. Give a table with a header and some rows.")
        later = self._used[min(len(self._used) // 2, MOST_TITLE_ROWS) :][: 2 * _TYPED_ROWS]
        counts = sorted(_filled(self.rows[at]) for at in later)
        self._width = counts[len(counts) * 3 // 4]
        body = [self.rows[at] for at in later if 2 * _filled(self.rows[at]) > self._width]
        self._numeric = [
            place
            for place, cells in enumerate(zip_longest(*body[-_TYPED_ROWS:], fillvalue=""))
            if (given := [cell for cell in cells if not _is_gap(cell)])
            and 2 * sum(map(_is_value, given)) >= len(given)
        ]
        self.header = self._find_header()
        self.start = self._find_start()

    def _find_header(self) -> int:
        if self.header_row is not None:
            if self.header_row not in self._used:
                raise InputError(f"--header-row points at no names in {self.label}. Count from 1.")
            return self.header_row
        header, rows_of_data = self._used[0], 0
        for at in self._used[1 : MOST_TITLE_ROWS + 1]:
            if self._outranks(at, header):
                header, rows_of_data = at, 0
            elif _filled(self.rows[at]) >= self._width and any(map(_is_value, self.rows[at])):
                rows_of_data += 1
                if rows_of_data > 5:
                    break
        names = [cell for cell in self.rows[header] if cell]
        if all(_is_value(name) and not re.fullmatch(r"[12]\d{3}", name) for name in names):
            raise InputError(
                f"{self.label} has no header: it starts with values such as {quoted(names[0])}. "
                "Add a line of column names, or give --header-row if that line is the names."
            )
        if above := self._used.index(header):
            self.notes.append(f"skipped {counted(above, 'line')} above the header")
        return header

    def _outranks(self, at: int, header: int) -> bool:
        """Whether a later row is a likelier header. A wrong choice shows as an unknown column."""
        new, old = self.rows[at], self.rows[header]
        names, old_names = (len({*row} - {""}) for row in (new, old))
        if 2 * names <= self._width and not (self._width == 2 and not _at(new, 0)):
            return False
        cells = [_at(new, place) for place in self._numeric]
        words = sum(not _is_gap(cell) and not _NEAR_NUMBER.match(cell) for cell in cells)
        wordy = 2 * words > len(cells) and not any(map(_is_value, new))
        commented = old[0].startswith(("#", "```"))
        if 2 * old_names <= self._width and names > old_names:
            # Over a column of row labels, the name is often left out.
            unnamed_first = self._width == 2 and not old[0] and _at(old, 1)
            below = [self.rows[at] for at in self._used if at > header][:_TYPED_ROWS]
            sparse = len(old) > 1 and all(_filled(row[1:]) <= _filled(old) for row in below)
            return wordy or not (unnamed_first or (sparse and not old[0]) or self._is_data(new))
        if not self._numeric:
            return commented or (names > old_names and not any(self.rows[header + 1]))
        if not wordy or new == old or names < old_names or (self._is_units(new) and not commented):
            return False
        described = commented or old[0].endswith(":") or any(map(_is_value, old))
        apart = not all(map(any, self.rows[header:at]))
        return names > old_names or described or apart or (len(cells) > 1 and at > header + 1)

    def _is_data(self, row: Row) -> bool:
        """Values where the body has them, other than a run of years or of 1, 2, 3 as names."""
        values = [cell for place in self._numeric if _is_value(cell := _at(row, place))]
        named = all(value.isdigit() for value in values) and len(values) > 1
        return bool(values) and not named and len(values) == len(self._numeric)

    def _is_units(self, row: Row) -> bool:
        cells = [cell for cell in row if cell]
        if any(map(_is_value, cells)) or not any(_at(row, place) for place in self._numeric):
            return False
        given = [cell for place in self._numeric if not _is_gap(cell := _at(row, place))]
        if not given:
            return len(cells) < _filled(self.rows[self._used[-1]]) and {*cells} == {"-"}
        known = sum(len(c) < 40 and re.fullmatch(_UNITS, c) is not None for c in given)
        # With few numbers, a row such as "B, m" could as well be a row of data with a typo.
        later = self.rows[self._used[-1]]
        levels = [c for at, c in enumerate(row) if at not in self._numeric and not _is_gap(c)]
        recurring = any(cell in other for cell in levels for other in (later,))
        return 2 * known >= len(given) and not recurring

    def _find_start(self) -> int:
        start = self.header + 1
        for at in [at for at in self._used if at > self.header][:3]:
            row = self.rows[at]
            if all(_RULE.fullmatch(cell) for cell in row if cell):
                start = at + 1
            elif self._is_units(row) and not any("units" in note for note in self.notes):
                self.notes.append("skipped a row of units")
                start = at + 1
            else:
                break
        return start

    @cached_property
    def body(self) -> list[Row]:
        return [self.rows[at] for at in self._used if at >= self.start]

    def columns(self, body: Sequence[Row]) -> list[tuple[int, str]]:
        """Each column's place and name. One with no name is kept only if it looks like data."""
        header = [*self.rows[self.header]]
        header[0] = header[0].removeprefix("# ")
        named = []
        for place, name in enumerate(header):
            name = " ".join(unicodedata.normalize("NFC", name).strip("\ufeff\u200b").split())
            if name:
                named.append((place, name))
            elif any(cells := [_at(row, place) for row in body]):
                if all(cells) and not counts_rows(cells):
                    named.append((place, f"column_{place + 1}"))
                else:
                    self.notes.append(f"skipped column {place + 1}, which has no name")
        return named

    def footer(self, tail: Sequence[Row] | None = None) -> int:
        """How many of the last rows are not data."""
        whole = tail is None
        rows = self.rows[self.start :] if tail is None else tail
        end, remarks = len(rows), 0
        for at in reversed(range(max(0, len(rows) - 10 * MOST_TITLE_ROWS), len(rows))):
            if not any(rows[at]):
                continue
            above = [row for row in rows[:at] if any(row)] or ([] if whole else self.body)
            if not above:
                break
            apart = not all(map(any, rows[max(0, at - 3) : at]))
            if self._is_footnote(rows[at], apart):
                remarks += 1
            elif label := self._totals(rows[at], above, whole):
                self.notes.append(f"skipped the last row, {label}, as totals")
            else:
                break
            end = at
        if remarks:
            self.notes.append(f"skipped {counted(remarks, 'line')} below the table")
        self._refuse_subtotals([row for row in rows[:end] if any(row)] if whole else self.body)
        return len(rows) - end

    def _is_footnote(self, row: Row, apart: bool) -> bool:
        if any(_is_value(_at(row, place)) for place in self._numeric) and row[0][:1] != "#":
            return len(row) < self._width and re.match(_NOTE, row[0]) is not None
        place, text = next((place, cell) for place, cell in enumerate(row) if cell)
        if _is_gap(text) or _is_value(text):
            return False
        if _RULE.fullmatch(text) or text in ("```", "\x1a"):
            return True
        usual = any(re.match(_NOTE, _at(other, place)) for other in self.body[:2] if other != row)
        if re.match(_NOTE, text) and not usual:
            return _filled(row) < self._width or bool(self._numeric) or apart
        alone = _filled(row) == 1 and self._width > 1 and not _NEAR_NUMBER.match(text)
        sentence = text.count(" ") > 2 or ": " in text
        recurs = sum(_at(other, place) == text for other in self.body) > 1
        return alone and not recurs and (sentence or apart or place in self._numeric)

    def _totals(self, row: Row, above: Sequence[Row], whole: bool) -> str | None:
        """How to name the row, if it sums up those above. A level may be called Total too."""
        words = [(at, c) for at, c in enumerate(row) if not _is_gap(c) and not _is_value(c)]
        places = [place for place in self._numeric if _number(_at(row, place)) is not None]
        place, word = words[0] if words else (0, "")
        total, statistic = (re.match(pattern, word) for pattern in (_TOTAL, _STATISTIC))
        if total or statistic:
            if place in self._numeric and len(self.rows[self.header]) > 1:
                return quoted(word)
            if not places:
                return quoted(word) if total and _filled(row) < self._width else None
        elif not places or len(above) < 3 or not _exceeds(row, above[-3:], places):
            return None
        recurs = bool(word) and any(_at(other, place) == word for other in above)
        above = [other for other in above if not _sums_up(other, place)] if not recurs else above
        sums = sum(_agrees(row, above, place, 1, whole) for place in places)
        if total and not recurs:
            if sums or not whole or any(_exceeds(row, above, [place]) for place in places):
                return quoted(word)
        elif statistic and not recurs:
            means = all(_agrees(row, above, place, len(above), whole) for place in places)
            if means or sums or _filled(row) < self._width or not whole:
                return quoted(word)
        elif sums == len(places) and not recurs:
            hollow = _filled(row) < min(map(_filled, above[-_TYPED_ROWS:]))
            if hollow or (sums > 1 and len(above) > 4) or (word and len(above) > 4):
                return quoted(word) if word else "which adds up the others"
        if (total or statistic) and not recurs:
            self.notes.append(f"kept the last row, {quoted(word)}, as data")
        return None

    def _refuse_subtotals(self, rows: Sequence[Row]) -> None:
        text = [place for place in range(len(self.rows[self.header])) if place not in self._numeric]
        for at, row in enumerate(rows[: 10 * MOST_TITLE_ROWS]):
            word = next(
                (_at(row, place) for place in text if "total" in _at(row, place).lower()), ""
            )
            if word and at > 1 and any(_agrees(row, rows[:at], p, 1, True) for p in self._numeric):
                raise InputError(
                    f"Row {at + 1:,} of {self.label}, {quoted(word)}, adds up the rows above it, "
                    "and more rows follow. Delete the subtotals, or save each table by itself."
                )


def counts_rows(cells: Sequence[str]) -> bool:
    """Whether these are the row numbers that pandas and R write."""
    return cells[0] in ("0", "1") and all(map(str.isdigit, cells)) and len({*cells}) == len(cells)


def modal(counts: Sequence[int]) -> tuple[int, int]:
    """The commonest count, and how often it occurs."""
    return Counter(counts).most_common(1)[0] if counts else (0, 0)


def _sums_up(row: Row, place: int) -> bool:
    return any(re.match(pattern, _at(row, place)) for pattern in (_TOTAL, _STATISTIC))


def _number(cell: str, mark: str = ".") -> float | None:
    if not _is_value(cell):
        return None
    digits = re.sub(rf"[^-\d{mark}eE/:]", "", cell.replace("−", "-").replace("(", "-"))
    try:
        return float(digits.replace(",", "."))
    except ValueError:
        return _number(cell, ",") if mark == "." else None


def _exceeds(row: Row, above: Sequence[Row], places: Sequence[int]) -> bool:
    """Whether, read with either decimal mark, the row is beyond the others in some place."""
    return any(
        all(
            abs(_number(_at(other, place), mark) or 0) < abs(_number(row[place], mark) or 0)
            for other in above
        )
        for place in places
        for mark in ".,"
    )


def _agrees(row: Row, above: Sequence[Row], place: int, divisor: int, whole: bool) -> bool:
    """Whether a cell is the sum over `divisor`, to its last digit. Of a sample: at least that."""
    for mark in ".,":
        if not (stated := _number(_at(row, place), mark)):
            continue
        values = [v for other in above if (v := _number(_at(other, place), mark)) is not None]
        if len(values) < 2 or not all(map(math.isfinite, values)):
            continue
        total = sum(values) / (len(values) if divisor > 1 else 1)
        decimals = len(re.sub(r"\D", "", row[place].partition(mark)[2]))
        if abs(stated - total) <= 0.5001 * 10.0**-decimals + 1e-9 * abs(total):
            return True
        if not whole and len(values) > 50 and abs(stated) > sum(map(abs, values)):
            return True
    return False
