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
    r"""'?[-+−(]{0,2}[$€£¥]? ?[-−]?[.,]?\d[-+\d.,:/'’\seETZ]*"""
    r"""(?:[%$€£)]|[AP]M|[dD][-+]\d+)?"""
    r'|="[-+]?[.,]?\d[-+\d.,eE]*"'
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
    rivals: list[int] = field(default_factory=list)  # later rows that could be the header too

    def __post_init__(self) -> None:
        self._used = [at for at, row in enumerate(self.rows) if any(row)]
        if not self._used:
            raise InputError(f"{self.label} is empty. Give a table with a header and some rows.")
        # Rows that are most likely data: well below any titles, and not footnotes.
        first = self._used[: MOST_TITLE_ROWS + 2 * TYPED_ROWS]
        valued = [at for at in first if any(map(is_value, self.rows[at]))]
        likely = valued if 3 * len(valued) >= len(first) else first
        later = likely[len(likely) // 2 :][-2 * TYPED_ROWS :]
        counts = sorted(filled(self.rows[at]) for at in later)
        self.width = counts[len(counts) * 3 // 4]
        body = [self.rows[at] for at in later if 2 * filled(self.rows[at]) > self.width]
        self.numeric = [
            place
            for place, cells in enumerate(zip_longest(*body[-TYPED_ROWS:], fillvalue=""))
            if (given := [cell for cell in cells if not is_gap(cell)])
            and 2 * sum(map(is_value, given)) >= len(given)
        ]
        self._length = max(map(len, body))
        self.header = self._find_header()
        self.start = self._find_start()

    def _find_header(self) -> int:
        if self.header_row is not None and self.header_row not in self._used:
            raise InputError(f"--header-row points at no names in {self.label}. Count from 1.")
        header = self._likeliest() if self.header_row is None else self.header_row
        if above := self._used.index(header):
            self.notes.append(f"skipped {counted(above, 'line')} above the header")
        return header

    def _likeliest(self) -> int:
        """A wrong choice cannot pass unseen: the columns that are asked for will be absent."""
        header = self._used[0]
        for index, at in enumerate(self._used[1 : MOST_TITLE_ROWS + 1], 1):
            below = (self.rows[later] for later in self._used[index + 1 : index + 4])
            if self.numeric and not any(is_value(cell) for row in below for cell in row):
                continue
            if self._outranks(at, header):
                header = at
            elif self._is_wordy(self.rows[at]) and self.rows[at] != self.rows[header]:
                self.rivals = [*self.rivals[-2:], at]
        self.rivals = [at for at in self.rivals if at > header]
        names = [cell for cell in self.rows[header] if cell]
        if all(is_value(name) and not re.fullmatch(r"[12]\d{3}", name) for name in names):
            raise InputError(
                f"{self.label} has no header: it starts with values such as {quoted(names[0])}. "
                "Add a line of column names, or give --header-row if that line is the names."
            )
        return header

    def _is_wordy(self, row: Row) -> bool:
        """Whether a row has words where the body has values."""
        if any(map(is_value, row)):
            return False
        cells = [cell_at(row, place) for place in self.numeric]
        return 2 * sum(not (is_gap(cell) or NEAR_NUMBER.match(cell)) for cell in cells) > len(cells)

    def _outranks(self, at: int, header: int) -> bool:
        new, old = self.rows[at], self.rows[header]
        names, old_names = (len({*row} - {""}) for row in (new, old))
        if filled(old) > self._length == len(new) and self._is_wordy(new):
            return True  # a title with separators in it
        if (
            2 * names <= self.width - (self.width == 2 and not new[0])
            or names < old_names
            or new == old
        ):
            return False
        commented = old[0].startswith(("#", "```"))
        if 2 * old_names <= self.width and names > old_names:
            # Over a column of row labels, the name is often left out.
            labelled = self.width == 2 and not old[0] and cell_at(old, 1)
            return self._is_wordy(new) or not (labelled or self._is_data(new))
        if not self.numeric:
            return commented or (names > old_names and not any(self.rows[header + 1]))
        if not self._is_wordy(new) or (self._is_units(new, listed=True) and not commented):
            return False
        between = self.rows[header:at]
        # Settings, such as "Operator, Ann", have words where the data below have values.
        settings = self.numeric[0] == 0 and not any(row and is_value(row[0]) for row in between)
        if any(is_value(cell) for row in between for cell in row):
            return settings or names > old_names
        return names > old_names or commented or old[0].endswith(":") or len(between) > 1

    def _is_data(self, row: Row) -> bool:
        """Values where the body has them, other than a run of years or of 1, 2, 3 as names."""
        values = [cell for place in self.numeric if is_value(cell := cell_at(row, place))]
        named = all(value.isdigit() for value in values) and len(values) > 1
        return bool(values) and not named and len(values) == len(self.numeric)

    def _is_units(self, row: Row, listed: bool = False) -> bool:
        """Unless only `listed` units will do, different words over all numbers are enough."""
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
        if not (listed or named) and 1 < len({*given}) == len(self.numeric):
            return 2 * known >= len(given) or self._is_wordy(row)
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
