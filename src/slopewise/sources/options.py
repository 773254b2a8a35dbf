"""The reading flags, checked once."""

import codecs
import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral

import polars as pl

from slopewise.errors import InputError, quoted
from slopewise.forking import check_not_forked
from slopewise.sources.base import ReadOptions

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DECIMALS = {".": ".", ",": ",", "point": ".", "comma": ","}


@dataclass(frozen=True)
class Options:
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    header_row: int | None = None
    missing: tuple[str, ...] = ()
    similar_levels: str | None = None
    gap_rows: bool = False  # a row of empty cells between others is a row, as predict needs

    @property
    def missing_numbers(self) -> list[float]:
        numbers = []
        for code in self.missing:
            with suppress(ValueError):
                numbers.append(float(code.replace(self.decimal or ".", ".")))
        return [number for number in numbers if not math.isnan(number)]

    @property
    def dates_like_numbers(self) -> bool:
        """True of a format such as %Y%m%d, whose dates would otherwise pass for numbers."""
        return bool(self.date_format) and not str(self.date_format).strip("%YymdjHMS.")


def checked(reading: ReadOptions) -> Options:
    check_not_forked()
    if unknown := reading.keys() - ReadOptions.__annotations__.keys():
        raise InputError(f"There is no option {quoted(min(unknown))}.")
    sheet, encoding, separator, decimal, date_format, similar = (
        None if (value := reading.get(name)) is None else str(value)
        for name in ("sheet", "encoding", "separator", "decimal", "date_format", "similar_levels")
    )
    if encoding is not None:
        try:
            b"a".decode(encoding, "replace")
            encoding = codecs.lookup(encoding).name
        except (LookupError, ValueError):
            raise _unusable("--encoding", encoding, "a name such as utf-8 or cp1250") from None
    if separator is not None:
        separator = _SEPARATORS.get(separator.lower(), separator)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
            raise _unusable("--separator", separator, "one ASCII mark, 'tab' or 'space'")
    if decimal is not None and decimal not in _DECIMALS:
        raise _unusable("--decimal", decimal, "'.' or ','")
    if date_format is not None and not _parses_dates(date_format):
        raise _unusable("--date-format", date_format, "a format such as %d/%m/%Y")
    row = reading.get("header_row")
    if row is not None and (not isinstance(row, Integral) or int(row) < 1):
        raise _unusable("--header-row", row, "the number of a line, counting from 1")
    if similar not in (None, "merge", "keep"):
        raise _unusable("--similar-levels", similar, "'merge' or 'keep'")
    codes = reading.get("missing")
    listed = codes if isinstance(codes, Iterable) and not isinstance(codes, str) else [codes]
    missing = tuple(str(code).strip() for code in listed if code is not None)
    decimal = _DECIMALS.get(decimal or "")
    return Options(sheet, encoding, separator, decimal, date_format, row, missing, similar)


def _parses_dates(date_format: str) -> bool:
    try:
        pl.Series(["1"]).str.to_datetime(date_format, strict=False)
    except pl.exceptions.PolarsError:
        return False
    return "%" in date_format


def _unusable(flag: str, value: object, wanted: str) -> InputError:
    return InputError(f"{flag} cannot be {quoted(value)}. Give {wanted}.")
