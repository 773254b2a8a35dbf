"""Where the table starts, below titles and units, in a text file or a sheet."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, takewhile, zip_longest

from slopewise.errors import InputError
from slopewise.figures import counted
from slopewise.tables.numerals import GAPS, UNITS
from slopewise.tables.parts import Row

MOST_TITLE_ROWS = 100
TYPED_ROWS = 30  # enough to tell columns of numbers from columns of words

_VALUE = re.compile(
    r"""'?[-+−(]{0,2}[$€£¥]? ?[-−]?[.,]?\d[-+\d.,:/'’\seETZ]*"""
    r"""(?:[%$€£)]|[AP]M|[dD][-+]\d+)?"""
    r'|="[-+]?[.,]?\d[-+\d.,eE]*"'
    r"|\d\d?[-. ]+[^\W\d]{3,9}[-. ]+\d{2,4}|[^\W\d]{3,9}\.? \d\d?, \d{4}"
)
NEAR_NUMBER = re.compile(r"[<>≤≥~]?=? ?[-+]?[.,]?\d")
_UNITS = rf"[(\[][^\d].*[)\]]|(?:in |1/)?{UNITS}"
# What is written for a number that could not be had. 14n and 5s are the formats of a gauge's file.
_READING = re.compile(
    rf"(?i)(?!\d+[dns]$)(?:{NEAR_NUMBER.pattern}\S* ?\S*|[<>≤≥].*|n\.? ?[dr]\.?|b[dq]l|[bu]?lo[dq]"
    r"|tr(?:ace)?|missing|none|nil|unknown|absent|refused|err(?:or)?|tb[acd]|[?*]+)$"
)
_TYPE = re.compile(r"(?i)\d+[dns]$|<?(?:float|doub|dbl|num|int|real|dec|cont|scale)")
NO_HEADER = -1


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


def spelling(row: Row) -> str:
    return "".join(row).replace(" ", "").strip()


def around(blank: int) -> slice:
    """The rows that `next_table` looks at."""
    return slice(max(0, blank - 8), blank + 12)


def next_table(rows: Sequence[Row], blank: int, heading: Set[str] = frozenset()) -> int | None:
    """The header of a table that starts below this blank row, unless it repeats the `heading`."""
    if blank + 1 == len(rows) or any(rows[blank]) or not any(rows[blank + 1]):
        return None
    window = around(blank)
    below = [at for at in range(blank + 1, min(window.stop, len(rows))) if any(rows[at])]
    words = list(takewhile(lambda at: not any(map(is_value, rows[at])), below))
    if len(words) == len(below) or all(spelling(rows[at]) in heading for at in words):
        return None
    if not any(is_value(cell) for row in rows[window.start : blank] for cell in row):
        return None
    first = rows[below[len(words)]]
    near = [row for row in rows[window] if any(map(is_value, row))]
    for at in sorted(words, key=lambda at: abs(filled(rows[at]) - filled(first))):
        names = {place: cell for place, cell in enumerate(rows[at]) if cell}
        covers = all(place in names for place, cell in enumerate(first) if place and is_value(cell))
        recurs = any(cell_at(row, place) == names[place] for row in near for place in names)
        distinct = len({*names.values()}) == len(names) > 1
        if covers and distinct and not (recurs or any(map(_is_reading, names.values()))):
            return at
    return None


def _is_reading(cell: str) -> bool:
    return is_gap(cell) or _READING.match(cell) is not None


def _is_numeric(cells: Sequence[str]) -> bool:
    """Whether values are at least half of the cells that are no gaps."""
    values = 0
    for cell in cells:
        if 2 * (values := values + is_value(cell)) >= len(cells):
            return True
    return 0 < sum(not is_gap(cell) for cell in cells) <= 2 * values


@dataclass
class Shape:
    """Found from the first rows. `width` counts the cells that a row of data usually fills."""

    rows: Sequence[Row]  # cut short where a second table follows
    label: str
    header_row: int | None  # counting from 0, or NO_HEADER
    comments: int = 0  # lines above the header that were blanked
    spaced: bool = False
    notes: list[str] = field(default_factory=list)
    rivals: list[int] = field(default_factory=list)  # other rows that could be the header

    def __post_init__(self) -> None:
        used = [at for at, row in enumerate(self.rows) if any(row)]
        if not used:
            raise InputError(f"{self.label} is empty. Give a table with a header and some rows.")
        if self.header_row not in (None, NO_HEADER, *used):
            raise InputError(f"--header-row points at no names in {self.label}. Count from 1.")
        top, end, others = self._section()
        self._used = [at for at in used if top <= at < end]
        self._measure()
        self.header = self._likeliest() if self.header_row is None else self.header_row
        self.start = self._find_start()
        self.rivals = [at for at in dict.fromkeys([*self.rivals, *others]) if at != self.header]
        above = sum(at < (self.start if self.header == NO_HEADER else self.header) for at in used)
        if above := above + self.comments:
            self.notes.insert(0, f"skipped {counted(above, 'line')} above the header")
        lines = [self.rows[at] for at in self._used if at < self.start and self.width > 1]
        # These may stand again further down, as on each page of a printout.
        self.heading = frozenset(
            spelling(r) for r in lines if not all(map(is_value, filter(None, r)))
        )
        self.is_cut = end < len(self.rows)
        for other in others:
            self.pass_over(self.rows[other], other + 1, other > self.header)
        self.rows = self.rows[:end]

    def _section(self) -> tuple[int, int, list[int]]:
        """Where the table starts and ends, and the headers of the other tables."""
        rows, edges = self.rows, [0]
        headers = [next(at for at, row in enumerate(rows) if any(row))]
        for blank in (at for at, row in enumerate(rows) if not any(row) and at > headers[-1]):
            top = takewhile(
                lambda row: not any(map(is_value, row)), rows[edges[-1] : edges[-1] + 200]
            )
            if (header := next_table(rows, blank, {*map(spelling, top)})) is not None:
                edges.append(blank)
                headers.append(header)
        spans = list(pairwise([*edges, len(rows)]))
        if len(spans) == 1:
            return 0, len(rows), []
        headers[0] = Shape(rows[: edges[1]], self.label, None).header
        if self.header_row is None:
            # Settings above a table look like a table too, but have fewer numbers in a row.
            sizes = [
                max(sum(map(is_value, row)) for row in rows[a:b][-TYPED_ROWS:]) for a, b in spans
            ]
            chosen = next(at for at, size in enumerate(sizes) if size > 1 or size == max(sizes))
        else:
            chosen = sum(edge < self.header_row for edge in edges[1:])
        return *spans[chosen], [at for at in headers[:6] if at not in (headers[chosen], NO_HEADER)]

    def pass_over(self, header: Row, line: int, is_below: bool = True) -> None:
        """Another table is left unread, unless it could be more of this one."""
        shared = {cell.casefold() for cell in header if cell} & {*map(str.casefold, self.names)}
        if self.header_row is None and len(shared) > 1:
            raise InputError(
                f"{self.label} holds several tables with the same columns, one from line {line:,}. "
                "Choose one with --header-row, or delete the titles between them."
            )
        if is_below and not any("second table" in note for note in self.notes):
            self.notes.append(f"stopped above a second table, whose header is on line {line:,}")

    def _measure(self) -> None:
        # Rows that are most likely data: well below any titles, and not footnotes.
        first = self._used[: MOST_TITLE_ROWS + 2 * TYPED_ROWS]
        valued = [at for at in first if any(map(is_value, self.rows[at]))]
        likely = valued if 3 * len(valued) >= len(first) else first
        later = likely[len(likely) // 2 :][-2 * TYPED_ROWS :]
        counts = sorted(filled(self.rows[at]) for at in later)
        self.width = counts[len(counts) * 3 // 4]
        body = [self.rows[at] for at in later if 2 * filled(self.rows[at]) > self.width]
        columns = zip_longest(*body[-TYPED_ROWS:], fillvalue="")
        self.numeric = [place for place, cells in enumerate(columns) if _is_numeric(cells)]
        self._length, self._valued = max(map(len, body)), {at: self.rows[at] for at in valued}

    def _likeliest(self) -> int:
        """A wrong choice cannot pass unseen: the columns that are asked for will be absent."""
        header = self._used[0]
        for index, at in enumerate(self._used[1 : MOST_TITLE_ROWS + 1], 1):
            is_data = self.numeric and at in self._valued
            if is_data and 2 * len({*self.rows[header]} - {""}) > self.width:
                continue
            below = (self.rows[later] for later in self._used[index + 1 : index + 6])
            if self.numeric and not any(is_value(cell) for row in below for cell in row):
                continue
            if self._outranks(at, header):
                header, at = at, header
            if self._is_wordy(self.rows[at]) and filled(self.rows[at]) >= self.width - 1 > 0:
                self.rivals = [*self.rivals[-3:], at]
        self.rivals = [at for at in self.rivals if self.rows[at] != self.rows[header]]
        row = self.rows[header]
        if self._is_data(row) or (
            not all(re.fullmatch(r"[12]\d{3}", c) for c in row if c) and self._is_bare(row)
        ):
            self.rivals.append(header)
            return NO_HEADER
        if self._is_full(row) or (self.numeric and 2 * filled(row) <= self.width):
            self.rivals.append(NO_HEADER)
        return header

    def forget_rows(self, kept: int) -> None:
        """A thousand open files must not each hold their first 128 kB."""
        self.body, self.rows = self.body[:kept], self.rows[: self.start + 1]

    def _is_bare(self, row: Row) -> bool:
        return all(is_value(cell) or is_gap(cell) for cell in row) and any(map(is_value, row))

    def _is_full(self, row: Row) -> bool:
        """Whether a row has values where the body has them."""
        cells = [cell for place in self.numeric if not is_gap(cell := cell_at(row, place))]
        return len(cells) >= min(2, len(self.numeric)) > 0 and all(map(is_value, cells))

    def hides_numbers(self, row: Row) -> bool:
        """Whether it is a row of aligned text whose numbers were not parted from its words."""
        if not self.spaced:
            return False
        rows = row, *[*self._valued.values()][-9:]
        own, *usual = ([*map(is_value, " ".join(r).split())] for r in rows)
        return any(own[0] == like[0] and sum(own) >= sum(like) > 1 for like in usual)

    def holds_words(self, row: Row) -> bool:
        """Whether a row holds no number, nor anything that a row of data could have for one."""
        cells = [cell for place in self.numeric if not is_gap(cell := cell_at(row, place))]
        if not cells or any(map(is_value, row)) or any(map(_is_reading, cells)):
            return False
        if self.hides_numbers(row) or (
            len(cells) > 1 == len({*cells}) and not _TYPE.match(cells[0])
        ):
            return False  # such as OVRFLW throughout
        words = [(place, cell) for place, cell in enumerate(row) if cell]
        others = self._valued.values()
        recurs = any(cell_at(other, at) == cell for other in others for at, cell in words)
        return not recurs and self.width > 1 and (len(cells) > 1 or " " in cells[0])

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
        too_few = 2 * names <= self.width - (self.width == 2 and not new[0]) or names < old_names
        if too_few or new == old:
            return False
        commented = old[0].startswith(("#", "```"))
        if 2 * old_names <= self.width and names > old_names:
            # Over a column of row labels, the name is often left out.
            labelled = self.width == 2 and not old[0] and cell_at(old, 1)
            return self._is_wordy(new) or not (labelled or self._is_data(new))
        if not self.numeric:
            return commented or (names > old_names and not any(self.rows[header + 1]))
        if not self._is_wordy(new) or (self._is_units(new) and not commented):
            return False
        between = self.rows[header:at]
        # Settings, such as "Operator, Ann", have words where the data below have values.
        settings = self.numeric[0] == 0 and not any(row and is_value(row[0]) for row in between)
        if any(is_value(cell) for row in between for cell in row):
            return settings or names > old_names
        return names > old_names or commented or old[0].endswith(":") or not all(map(any, between))

    def _is_data(self, row: Row) -> bool:
        """Values where the body has them, other than a run of years or of 1, 2, 3 as names."""
        values = [cell for place in self.numeric if is_value(cell := cell_at(row, place))]
        named = all(value.isdigit() for value in values)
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
        unit = rf"(?i:units?|text|name|code|id|[-ymd/.]+)|{_UNITS}"
        named = not all(re.fullmatch(unit, label[:40]) for label in labels)
        return 2 * known >= len(given) and (not named or known > 1 or given[0][0] in "([")

    def _find_start(self) -> int:
        if self.header == NO_HEADER:
            self.notes.append("found no header, so the columns are column_1, column_2 and so on")
            wide = (at for at in self._used if len(self.rows[at]) >= self.width)
            return next((at for at in wide if self._is_full(self.rows[at])), self._used[0])
        start, labels = self.header + 1, []
        for at in (at for at in self._used if at > self.header):
            row = self.rows[at]
            if not is_rule(row):
                units = self._is_units(row)
                if not (units or self.holds_words(row)):
                    break
                labels.append(units)
            start = at + 1
        if labels:
            what = "a row of units" if labels == [True] else counted(len(labels), "row")
            self.notes.append(f"skipped {what}{'' if labels == [True] else ' of labels'}")
        return start

    @cached_property
    def places(self) -> list[int]:
        """Of the body's rows."""
        below = (at for at in self._used if at >= self.start)
        return [at for at in below if spelling(self.rows[at]) not in self.heading]

    @cached_property
    def body(self) -> list[Row]:
        return [self.rows[at] for at in self.places]

    @property
    def names(self) -> list[str]:
        if self.header == NO_HEADER:
            return [f"column_{place}" for place in range(1, len(self.rows[self.start]) + 1)]
        first, *others = self.rows[self.header]
        return [first.removeprefix("# "), *others]

    def columns(self, header: Row, body: Sequence[Row]) -> list[tuple[int, str]]:
        """Each column's place and name. One with no name is kept only if it looks like data."""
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
