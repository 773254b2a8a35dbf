"""The sheets of xlsx, xlsb, xls and ods workbooks."""

import re
import zipfile
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property, partial
from typing import Any

import polars as pl

from slopewise.errors import InputError, quoted
from slopewise.figures import listed
from slopewise.sources.conversion import spelled
from slopewise.sources.footer import footer_rows
from slopewise.sources.frames import InMemory
from slopewise.sources.names import Names, folded
from slopewise.sources.numerals import proven_marks
from slopewise.sources.options import Options
from slopewise.sources.parts import Part, reading, with_rivals
from slopewise.sources.shape import Row, Shape
from slopewise.sources.storage import File

MOST_BYTES = 1 << 30  # when unpacked
MOST_CELLS = 30_000_000  # of a sheet, in the rectangle around its filled cells

_SAMPLE_CELLS = 50_000
_STORED_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?$"


def sheets(file: File, options: Options) -> Sequence[Part]:
    """The sheet that was asked for, or else every visible one that holds a table."""
    import fastexcel

    with reading(file.label, "If it is damaged or has a password, save it again without one."):
        _check_size(file)
        book = fastexcel.read_excel(file.read(0, file.size))
        titles = book.sheet_names
        if options.sheet is not None:
            return with_rivals(
                partial(_Sheet, book, _title(options.sheet, titles, file), file), options
            )
        found: list[Part] = []
        refusals = []
        for title in titles:
            try:
                readings = with_rivals(partial(_Sheet, book, title, file), options)
                found += [sheet for sheet in readings if sheet.visible]
            except InputError as refusal:
                refusals.append(refusal)
    if not found:
        hidden = InputError(f"{file.label} has no visible sheet. Choose one with --sheet.")
        raise min(refusals, key=lambda refusal: " is empty." in str(refusal), default=hidden)
    # A sheet that was refused may be the one that was meant, so another is not taken in silence.
    if len(found) == 1 and any(" is empty." not in str(refusal) for refusal in refusals):
        found[0].notes = [f"read sheet {quoted(found[0].sheet)}", *found[0].notes]
    return found


def _title(wanted: str, titles: Sequence[str], file: File) -> str:
    numbered = {str(number): title for number, title in enumerate(titles, 1)}
    found = (numbered | {folded(title): title for title in titles}).get(folded(wanted))
    if found is None:
        raise InputError(
            f"There is no sheet {quoted(wanted)} in {file.label}. "
            f"Give --sheet {listed([*map(quoted, titles)], 12, 'or')}."
        )
    return found


def _check_size(file: File) -> None:
    """A sheet is read into one dense array, so a stray cell far out could exhaust the memory."""
    if file.read(0, 2) != b"PK":
        return
    with zipfile.ZipFile(file.path) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > MOST_BYTES:
            raise _too_large(file, f"{MOST_BYTES >> 20:,} MB when unpacked")
        for member in members:
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member.filename):
                with archive.open(member) as stream:
                    head = stream.read(4096)
                    claimed = re.findall(rb'dimension ref="[A-Z\d]+:([A-Z]+)(\d+)"', head)
                    if claimed and _area(claimed) <= MOST_CELLS:
                        continue
                    filled = re.findall(rb'c r="([A-Z]+)(\d+)"[^>/]*>', head + stream.read())
                if _area(filled) > MOST_CELLS:
                    raise _too_large(file, f"{MOST_CELLS:,} cells from A1 to its last cell")


def _area(cells: Sequence[tuple[bytes, bytes]]) -> int:
    letters = max((column for column, _ in cells), key=lambda c: (len(c), c), default=b"")
    width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
    return int(width * max((int(row) for _, row in cells), default=0))


def _too_large(file: File, limit: str) -> InputError:
    return InputError(f"{file.label} has more than {limit}. Save the table as CSV.")


class _Sheet(InMemory):
    typed = False
    in_memory = False

    def __init__(self, book: Any, title: str, file: File, options: Options) -> None:
        super().__init__()
        self._book, self.sheet, self.book = book, title, file.label
        several = len(book.sheet_names) > 1
        self.label = f"sheet {quoted(title)} of {file.label}" if several else file.label
        sheet = self._load("string")
        self.visible = sheet.visible == "visible"
        self._text = text = pl.DataFrame(sheet) if sheet.width else pl.DataFrame()
        text = text.select(pl.all().str.strip_chars().fill_null(""))
        most = max((options.header_row or 0) + 300, _SAMPLE_CELLS // max(text.width, 1))
        shape = Shape(
            _rows(text.head(most)), self.label, options.header_row and options.header_row - 1
        )
        self.rivals = [at + 1 for at in shape.rivals]
        tail = None if text.height <= most else _rows(text.slice(shape.start).tail(most))
        body = text.head(text.height - footer_rows(shape, tail)).slice(shape.start)
        filled = body.select(pl.any_horizontal(pl.all() != "")).to_series()
        columns = shape.columns(_rows(body.filter(filled).head(200)))
        self._kept = filled.arg_true() + shape.start
        if (len(columns) == 1 or options.gap_rows) and filled.any():
            self._kept = pl.int_range(shape.start, self._kept[-1] + 1, eager=True)
        self.names = Names(name for _, name in columns)
        self._places = [place for place, _ in columns]
        self.height, self.notes = len(self._kept), shape.notes
        if self.height and (blank := self._kept[-1] + 1 - shape.start - self.height):
            self.notes = [*self.notes, f"skipped {blank:,} blank row{'s' * (blank > 1)}"]

    def _load(self, dtype: str) -> Any:
        return self._book.load_sheet(self.sheet, header_row=None, skip_rows=0, dtypes=dtype)

    @cached_property
    def _numbers(self) -> pl.DataFrame:
        """Read apart, since as text they would be rounded to nine decimals."""
        return pl.DataFrame(self._load("float"))

    @cached_property
    def _stored(self) -> pl.DataFrame:
        """Null for a cell of text, which is how the text 1.234 is told from the number."""
        return pl.DataFrame(self._load("boolean"))

    def marks(self) -> set[str]:
        rows = self._kept.head(200)
        pairs = zip(self._text[rows], self._numbers[rows], strict=True)
        return proven_marks(text.filter(number.is_null()).drop_nulls() for text, number in pairs)

    def convert(self, place: int) -> pl.Series:
        place = self._places[place]
        with reading(self.label):
            text = self._text.to_series(place).gather(self._kept)
            if text.str.contains(_STORED_DATE).all(ignore_nulls=True) and text.count():
                instants = text.str.to_datetime(
                    "%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False
                )
                if instants.count() == text.count():
                    # Times and durations are stored as dates, counted from the calendar's eve.
                    timed = (instants != instants.dt.truncate("1d")).any()
                    if timed and (instants.dt.year() <= 1900).all():
                        return _elapsed(instants)
                    return instants if timed else instants.cast(pl.Date)
            numbers = self._numbers.to_series(place).gather(self._kept)
            textual = text.is_in(["true", "false"]) | numbers.is_nan()
            if text.filter(numbers.is_not_null()).str.contains(_MAYBE_TEXT).any():
                textual |= self._stored.to_series(place).gather(self._kept).is_null()
        numbers = numbers.set(textual.fill_null(False), None)
        if not numbers.count():
            return text
        if numbers.count() == text.count():
            whole = ((numbers == numbers.floor()) & (numbers.abs() < 2**53)).all()
            return numbers.cast(pl.Int64) if whole else numbers
        return pl.DataFrame(
            {"number": numbers, "text": spelled(numbers).fill_null(text)}
        ).to_struct()


# Text that would lose its meaning as a number: 1.234, 007, +1, a long identifier.
_MAYBE_TEXT = r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$|^0[0-9]|^\+|[0-9]{16}|[a-zA-Z]|\.[0-9]*0$"


def _elapsed(instants: pl.Series) -> pl.Series:
    """The spreadsheets' calendar has a 29 February 1900, so later dates are a day further on."""
    late = (instants >= datetime(1900, 3, 1)).cast(pl.Int64)
    return instants - datetime(1899, 12, 31) + (late * 86_400_000_000).cast(pl.Duration("us"))


def _rows(text: pl.DataFrame) -> list[Row]:
    return list(text.rows())
