"""Where the table starts, below titles and units, in a text file or a sheet."""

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
TYPED_ROWS = 30  # enough to tell columns of numbers from columns of words

_VALUE = re.compile(
    r"[-+−(]{0,2}[$€£¥]? ?[-−]?[.,]?\d[-+\d.,:/'’\seETZ]*(?:[%$€£)]|[AP]M)?"
    r"|\d\d?[-. ]+[^\W\d]{3,9}[-. ]+\d{2,4}|[^\W\d]{3,9}\.? \d\d?, \d{4}"
)
NEAR_NUMBER = re.compile(r"[<>≤≥~]?=? ?[-+]?[.,]?\d")
_UNIT = (
    r"(?:[kMGcdmµμunp]?(?:m|g|s|[lL]|mol|M|N|Pa|J|W|Wh|V|A|Ah|Hz|Ω|S|B|bar|cal|eV|rad|IU|U|T|F)"
    r"|(?:sec|min|hr?|hour|d|day|week|wk|month|yr|year|inch|lb|ton|tonne|mile|unit|count)s?"
    r"|(?:kilo|centi|milli|micro)?(?:gram|metre|meter|litre|liter|second|volt|watt|ohm)s?"
    r"|minutes|dollars|euros|pounds|inches|feet|degrees|percent|ft|in|oz|mi|ha|t|gal|mph|mpg|rpm"
    r"|hp|psi|ppm|ppb|mmHg|bpm|cc|atm|deg ?[CF]?|[°º] ?[CF]?|℃|K|C|a\.?u\.?|AU|USD|EUR|GBP|CHF"
    r"|k?[$€£¥%‰])(?:\^?-?[1-3]|⁻?[¹²³])?"
)
_UNITS = rf"[(\[][^\d].*[)\]]|(?:in |1/)?{_UNIT}(?:(?: ?[/·*] ?| per | ){_UNIT}){{0,4}}"


def is_gap(cell: str) -> bool:
    return not cell or cell.lower() in GAPS


def is_value(cell: str) -> bool:
    return len(cell) < 60 and _VALUE.fullmatch(cell) is not None


def is_rule(row: Row) -> bool:
    line = " ".join(row).replace("=", "-")
    return "---" in line and not line.strip("-:+ ")


def filled(row: Row) -> int:
    return len(row) - row.count("")


def cell_at(row: Row, place: int) -> str:
    return row[place] if place < len(row) else ""


@dataclass
class Shape:
    """Found from the first rows. `width` counts the cells that a row of data usually fills."""

    rows: Sequence[Row]
    label: str
    header_row: int | None  # counting from 0
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._used = [at for at, row in enumerate(self.rows) if any(row)]
        if not self._used:
            raise InputError(f"{self.label} is empty. Give a table with a header and some rows.")
        later = self._used[min(len(self._used) // 2, MOST_TITLE_ROWS) :][: 2 * TYPED_ROWS]
        counts = sorted(filled(self.rows[at]) for at in later)
        self.width = counts[len(counts) * 3 // 4]
        body = [self.rows[at] for at in later if 2 * filled(self.rows[at]) > self.width]
        self.numeric = [
            place
            for place, cells in enumerate(zip_longest(*body[-TYPED_ROWS:], fillvalue=""))
            if (given := [cell for cell in cells if not is_gap(cell)])
            and 2 * sum(map(is_value, given)) >= len(given)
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
            elif filled(self.rows[at]) >= self.width and any(map(is_value, self.rows[at])):
                rows_of_data += 1
                if rows_of_data > 5:
                    break
        names = [cell for cell in self.rows[header] if cell]
        if all(is_value(name) and not re.fullmatch(r"[12]\d{3}", name) for name in names):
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
        if 2 * names <= self.width and not (self.width == 2 and not cell_at(new, 0)):
            return False
        cells = [cell_at(new, place) for place in self.numeric]
        words = sum(not is_gap(cell) and not NEAR_NUMBER.match(cell) for cell in cells)
        wordy = 2 * words > len(cells) and not any(map(is_value, new))
        commented = old[0].startswith(("#", "```"))
        if 2 * old_names <= self.width and names > old_names:
            # Over a column of row labels, the name is often left out.
            unnamed_first = self.width == 2 and not old[0] and cell_at(old, 1)
            below = [self.rows[at] for at in self._used if at > header][:TYPED_ROWS]
            sparse = len(old) > 1 and all(filled(row[1:]) <= filled(old) for row in below)
            return wordy or not (unnamed_first or (sparse and not old[0]) or self._is_data(new))
        if not self.numeric:
            return commented or (names > old_names and not any(self.rows[header + 1]))
        if not wordy or new == old or names < old_names or (self._is_units(new) and not commented):
            return False
        described = commented or old[0].endswith(":") or any(map(is_value, old))
        apart = not all(map(any, self.rows[header:at]))
        return names > old_names or described or apart or (len(cells) > 1 and at > header + 1)

    def _is_data(self, row: Row) -> bool:
        """Values where the body has them, other than a run of years or of 1, 2, 3 as names."""
        values = [cell for place in self.numeric if is_value(cell := cell_at(row, place))]
        named = all(value.isdigit() for value in values) and len(values) > 1
        return bool(values) and not named and len(values) == len(self.numeric)

    def _is_units(self, row: Row) -> bool:
        cells = [cell for cell in row if cell]
        if any(map(is_value, cells)) or not any(cell_at(row, place) for place in self.numeric):
            return False
        given = [cell for place in self.numeric if not is_gap(cell := cell_at(row, place))]
        if not given:
            return len(cells) < filled(self.rows[self._used[-1]]) and {*cells} == {"-"}
        known = sum(len(c) < 40 and re.fullmatch(_UNITS, c) is not None for c in given)
        # With few numbers, a row such as "B, m" could as well be a row of data with a typo.
        labels = [c for at, c in enumerate(row) if at not in self.numeric and not is_gap(c)]
        named = any(
            not re.fullmatch(rf"(?i:units?|text|name|code|id|[-ymd/.]+)|{_UNITS}", c[:40])
            for c in labels
        )
        return 2 * known >= len(given) and (not named or known > 1 or given[0][0] in "([")

    def _find_start(self) -> int:
        start = self.header + 1
        for at in [at for at in self._used if at > self.header][:3]:
            row = self.rows[at]
            if is_rule(row):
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
            elif any(cells := [cell_at(row, place) for row in body]):
                if all(cells) and not counts_rows(cells):
                    named.append((place, f"column_{place + 1}"))
                else:
                    self.notes.append(f"skipped column {place + 1}, which has no name")
        return named


def counts_rows(cells: Sequence[str]) -> bool:
    """Whether these are the row numbers that pandas and R write."""
    return cells[0] in ("0", "1") and all(map(str.isdigit, cells)) and len({*cells}) == len(cells)


def modal(counts: Sequence[int]) -> tuple[int, int]:
    """The commonest count, and how often it occurs."""
    return Counter(counts).most_common(1)[0] if counts else (0, 0)
