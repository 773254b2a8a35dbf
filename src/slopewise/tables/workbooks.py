"""The sheets of xlsx, xlsb, xls and ods workbooks."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import polars as pl

from slopewise.errors import InputError, quoted
from slopewise.figures import counted, listed
from slopewise.numeric.double_double import Ends
from slopewise.tables.book_files import ANY_SHEET, Unseen, unpacked
from slopewise.tables.conversion import spelled
from slopewise.tables.evidence import ends_of
from slopewise.tables.footer import data_end, is_apart
from slopewise.tables.frames import InMemory
from slopewise.tables.names import Names, folded
from slopewise.tables.numerals import proven_marks
from slopewise.tables.options import Options
from slopewise.tables.parts import Part, Row, reading, skipped_note, with_rivals
from slopewise.tables.shape import Shape, around, next_table
from slopewise.tables.storage import File

_SAMPLE_CELLS = 50_000
_MOST_BLANKS = 10_000  # rows, below each of which a second table is looked for
_STORED_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?$"


def sheets(file: File, options: Options) -> Sequence[Part]:
    """The sheet that was asked for, or else every visible one that holds a table."""
    import fastexcel

    with reading(file.label, "If it is damaged or has a password, save it again without one."):
        data, unseen = unpacked(file)
        book = fastexcel.read_excel(data)
        titles, sheet_of = book.sheet_names, partial(_Sheet, book, file, unseen)
        if options.sheet is not None:
            return with_rivals(partial(sheet_of, _title(options.sheet, titles, file)), options)
        found: list[Part] = []
        refusals = []
        for title in titles:
            try:
                readings = with_rivals(partial(sheet_of, title), options)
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


class _Sheet(InMemory):
    typed = False
    in_memory = False

    def __init__(
        self, book: Any, file: File, unseen: Mapping[str, Unseen], title: str, options: Options
    ) -> None:
        super().__init__()
        self._book, self.sheet, self.book = book, title, file.label
        several = len(book.sheet_names) > 1
        self.label = f"sheet {quoted(title)} of {file.label}" if several else file.label
        sheet = self._load("string")
        self.visible = sheet.visible == "visible"
        self._text = pl.DataFrame(sheet) if sheet.width else pl.DataFrame()
        own = unseen.get(title, Unseen())
        left = sheet.selected_columns[0].absolute_index if sheet.width else 0
        pending: dict[int, list[int]] = {}
        for column, row in own.uncalculated:
            if 0 <= column - left < sheet.width and row < self._text.height:
                pending.setdefault(column - left, []).append(row)
        text = self._text.select(pl.all().str.strip_chars().fill_null(""))
        for place, rows in pending.items():
            text.replace_column(place, text.to_series(place).scatter(rows, ""))
        self._tidy = text
        most = max((options.header_row or 0) + 300, _SAMPLE_CELLS // max(text.width, 1))
        header = None if options.header_row is None else options.header_row - 1
        shape = Shape(_rows(text.head(most)), self.label, header)
        self.rivals = [at + 1 for at in shape.rivals]
        stop = len(shape.rows) if shape.is_cut else _table_end(text, shape)
        first = max(shape.start, stop - most)
        last = _rows(text[first:stop])
        end = first + data_end(shape, last)
        self.ends_apart = end > first and is_apart(last, end - first - 1)
        joined = text[shape.start : end].select(pl.concat_str(pl.all())).to_series()
        filled = ~joined.str.replace_all(" ", "", literal=True).is_in(["", *shape.heading])
        self._kept = filled.arg_true() + shape.start
        columns = shape.columns(shape.names, _rows(text[self._kept.head(200)]))
        if len(columns) == 1 or options.gap_rows:
            self._kept = (filled | (joined == "")).arg_true() + shape.start
        self.names = Names(name for _, name in columns)
        self._places = [place for place, _ in columns]
        self.height, self._notes = len(self._kept), shape.notes
        self.notes = self._notes
        if blank := end - shape.start - self.height:
            self._notes.append(skipped_note(blank))
        if hidden := self._kept.is_in(list(own.hidden)).sum():
            self._notes.append(f"read {counted(int(hidden), 'hidden row')} like any other")
        elif ANY_SHEET in unseen:
            self._notes.append("the workbook has hidden rows, which are read like any other")
        self.refusals = {
            name: f"has a formula in the sheet's row {row + 1:,} that was never calculated. Open "
            "the workbook in a spreadsheet program, recalculate it and save it."
            for name, at in self.names.places.items()
            for row in pending.get(self._places[at], [])[::-1]
            if shape.start <= row < (end if filled.any() else stop)
        }

    def _load(self, dtype: str | None, skip_rows: int = 0, n_rows: int | None = None) -> Any:
        return self._book.load_sheet(
            self.sheet, header_row=None, skip_rows=skip_rows, dtypes=dtype, n_rows=n_rows
        )

    def ends(self, name: str) -> Ends | None:
        return ends_of(column) if (column := self.column(name)).dtype.is_numeric() else None

    def rows(self, start: int, stop: int, height: int) -> list[Row]:
        return _rows(self._tidy[self._kept[start:stop]])

    @cached_property
    def _numbers(self) -> pl.DataFrame:
        """Read apart, since as text they would be rounded to nine decimals."""
        return pl.DataFrame(self._load("float"))

    @cached_property
    def _stored(self) -> pl.DataFrame:
        """Null for a cell of text, which is how the text 1.234 is told from the number."""
        return pl.DataFrame(self._load("boolean"))

    @cached_property
    def _durations(self) -> pl.DataFrame:
        return pl.DataFrame(self._load("duration"))

    def marks(self) -> set[str]:
        rows = self._kept.head(200)
        pairs = zip(self._text[rows], self._numbers[rows], strict=True)
        return proven_marks(text.filter(number.is_null()).drop_nulls() for text, number in pairs)

    def _days(self, place: int, instants: pl.Series) -> pl.Series | None:
        """Times and durations are stored as dates, counted from the eve of the book's calendar."""
        if not (instants.dt.year() < 1950).any():
            return None
        stored = self._durations.to_series(place).gather(self._kept)
        days = stored.dt.total_milliseconds() / 86_400_000
        row = self._kept[instants.is_not_null().arg_true()[0]]
        is_duration = pl.DataFrame(self._load(None, row, n_rows=1)).dtypes[place] == pl.Duration
        is_time = (days.is_between(0, 1, "left").any() or (days % 1 > 0).any()) and (
            days < 367
        ).all()
        return days if is_duration or is_time else None

    def convert(self, place: int) -> pl.Series:
        name, place = list(self.names.places)[place], self._places[place]
        with reading(self.label):
            text = self._text.to_series(place).gather(self._kept)
            instants = text.str.extract(_STORED_DATE, 0).str.to_datetime(
                "%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False
            )
            days = self._days(place, instants) if instants.count() else None
            if days is None and 0 < instants.count() == text.count():
                timed = (instants != instants.dt.truncate("1d")).any()
                return instants if timed else instants.cast(pl.Date)
            numbers = self._numbers.to_series(place).gather(self._kept)
            textual = text.is_in(["true", "false"]) | numbers.is_nan()
            if text.filter(numbers.is_not_null()).str.contains(_MAYBE_TEXT).any():
                textual |= self._stored.to_series(place).gather(self._kept).is_null()
        numbers = numbers.set(textual.fill_null(False), None)
        if days is not None:
            numbers = numbers.fill_null(days)
            self._notes.append(f"counted {quoted(name)} in days")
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


def _table_end(text: pl.DataFrame, shape: Shape) -> int:
    """Above a second table that starts past the first rows, or else with the sheet."""
    blank = text.select(pl.all_horizontal(pl.all() == "")).to_series()
    for at in (blank & ~blank.shift(-1)).arg_true().head(_MOST_BLANKS):
        start = around(at).start
        near = _rows(text[around(at)]) if at > shape.start else []
        if near and (header := next_table(near, at - start, shape.heading)) is not None:
            shape.pass_over(near[header], start + header + 1)
            return int(at)
    return text.height


def _rows(text: pl.DataFrame) -> list[Row]:
    return list(text.rows())
