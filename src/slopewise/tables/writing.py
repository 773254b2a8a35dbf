"""Writing a table as CSV, TSV, Parquet or a workbook, a frame at a time."""

import itertools
import math
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import date, datetime, time
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from slopewise.errors import InputError, quoted
from slopewise.figures import listed
from slopewise.files import PathLike, check_output, replacing

SHEET_ROWS = 1_048_575  # below the header
SHEET_COLUMNS = 16_384
CELL_LENGTH = 32_767

# A spreadsheet runs a cell that starts like this, unless the whole cell is a plain number.
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_HARMLESS = r"^\s*[+-]?[\d.,]*(?:[eE][+-]?\d+)?%?\s*$"


def check_writable(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work is done, a path that `write_table` would refuse."""
    if Path(path).suffix.lower() not in _WRITERS:
        raise InputError(
            f"Cannot tell how to write {quoted(os.fspath(path), 200)}. "
            f"End its name with {listed(list(_WRITERS), word='or')}."
        )
    check_output(path, inputs)


def write_table(
    path: PathLike, frames: Iterable[pl.DataFrame], inputs: Iterable[PathLike] = ()
) -> None:
    """Write frames of one schema as one table, in the format that the extension names."""
    inputs = tuple(inputs)
    check_writable(path, inputs)
    remaining = iter(frames)
    first = next(remaining, pl.DataFrame())
    with replacing(path, inputs) as scratch:
        _WRITERS[Path(path).suffix.lower()](scratch, itertools.chain([first], remaining))


def _flat(column: pl.Series) -> pl.Series:
    """Types that a cell cannot hold become text, and NaN becomes a gap."""
    kind = column.dtype
    if kind.is_float():
        return column.fill_nan(None)
    if kind.is_nested() or kind in (pl.Binary, pl.Object, pl.Duration):
        texts = [None if value is None else str(value) for value in column.to_list()]
        return pl.Series(column.name, texts, pl.String)
    return column.cast(pl.String) if kind in (pl.Categorical, pl.Enum) else column


def _inert(column: pl.Series) -> pl.Series:
    """An apostrophe is how a spreadsheet is told that what follows is text."""
    if column.dtype != pl.String:
        return column
    live = column.str.contains(_FORMULA) & ~column.str.contains(_HARMLESS)
    return ("'" + column).zip_with(live.fill_null(False), column).alias(column.name)


def _write_text(path: Path, frames: Iterator[pl.DataFrame], separator: str) -> None:
    with path.open("wb") as file:
        for index, frame in enumerate(frames):
            if index == 0:
                names = _inert(pl.Series(frame.columns, dtype=pl.String))
                names.to_frame().transpose().write_csv(
                    file, include_header=False, separator=separator
                )
            cells = pl.DataFrame([_inert(_flat(column)) for column in frame])
            cells.write_csv(file, include_header=False, separator=separator)


def _write_parquet(path: Path, frames: Iterator[pl.DataFrame]) -> None:
    from polars.io.plugins import register_io_source

    first = next(frames)
    failures: list[BaseException] = []

    def batches(*_: Any) -> Iterator[pl.DataFrame]:
        # Raised inside polars, an error would come back as one of polars' own.
        try:
            yield first
            yield from frames
        except BaseException as error:
            failures.append(error)

    with path.open("wb") as file:
        try:
            register_io_source(batches, schema=first.schema).sink_parquet(file)
        except pl.exceptions.ComputeError as error:
            raise OSError(str(error)) from error
    if failures:
        raise failures[0]


@contextmanager
def workbook(path: Path) -> Iterator[Any]:
    """Rows must be written in order."""
    import xlsxwriter

    with tempfile.TemporaryDirectory(prefix="slopewise-") as folder:
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        book = xlsxwriter.Workbook(path, options | {"remove_timezone": True})
        try:
            yield book
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from error
        finally:
            for sheet in book.worksheets():
                sheet.row_data_fh.close()


def _write_workbook(path: Path, frames: Iterator[pl.DataFrame]) -> None:
    with workbook(path) as book:
        fill_sheet(book, book.add_worksheet(), frames)


def write_text_cell(sheet: Any, row: int, column: int, text: str, *style: Any) -> None:
    if len(text) > CELL_LENGTH:
        raise _too_large(f"{CELL_LENGTH:,} characters in a cell, and row {row:,} has more")
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for markup of its own and leave it unescaped.
        sheet.write_rich_string(row, column, text[0], text[1:-1], text[-1], *style)
    else:
        sheet.write_string(row, column, text, *style)


def fill_sheet(book: Any, sheet: Any, frames: Iterable[pl.DataFrame]) -> None:
    spellings = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss"}
    styles = {kind: book.add_format({"num_format": text}) for kind, text in spellings.items()}

    def write(row: int, column: int, value: Any) -> None:
        if isinstance(value, bool):
            sheet.write_boolean(row, column, value)
        elif type(value) in styles and getattr(value, "year", 1900) >= 1900:
            sheet.write_datetime(row, column, value, styles[type(value)])
        elif _fits_a_cell(value):
            sheet.write_number(row, column, float(value))
        else:
            write_text_cell(sheet, row, column, str(value))

    written = 0
    for index, frame in enumerate(frames):
        if written + frame.height > SHEET_ROWS or frame.width > SHEET_COLUMNS:
            raise _too_large(f"{SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns")
        if index == 0:
            sheet.freeze_panes(1, 0)
            for column, name in enumerate(frame.columns):
                least = 19 if frame[name].dtype == pl.Datetime else 12
                sheet.set_column(column, column, min(40, max(least, len(name) + 2)))
                write(0, column, name)
        for cells in pl.DataFrame([_flat(column) for column in frame]).iter_rows():
            written += 1
            for column, value in enumerate(cells):
                if value is not None:
                    write(written, column, value)


def _fits_a_cell(value: Any) -> bool:
    """Whether this is a number that a spreadsheet can hold: it keeps 15 digits of a whole one."""
    if isinstance(value, int):
        return abs(value) < 10**15
    return hasattr(value, "__float__") and math.isfinite(value)


def _too_large(limit: str) -> InputError:
    return InputError(f"A workbook holds at most {limit}. Write a .csv or .parquet file instead.")


_WRITERS: dict[str, Callable[[Path, Iterator[pl.DataFrame]], None]] = {
    ".csv": partial(_write_text, separator=","),
    ".tsv": partial(_write_text, separator="\t"),
    ".parquet": _write_parquet,
    ".xlsx": _write_workbook,
}
