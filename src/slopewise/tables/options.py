"""The reading flags, checked once."""

import codecs
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import polars as pl

from slopewise.errors import InputError, quoted
from slopewise.forking import check_not_forked
from slopewise.tables.base import ReadOptions

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DECIMALS = {".": ".", ",": ",", "point": ".", "comma": ","}
# These say what cells mean, so they hold for new rows too. The others describe one file.
_LASTING = ("missing", "not_missing", "decimal", "date_format", "last_year")


@dataclass(frozen=True)
class Options:
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    header_row: int | None = None  # 0 if there is no header
    missing: tuple[str, ...] = ()
    similar_levels: str | None = None
    not_missing: tuple[str, ...] = ()
    last_year: int | None = None  # the latest that two digits can mean
    gap_rows: bool = False  # a row of empty cells between others is a row, as predict needs
    verbatim: bool = False  # every row and number is data: none is taken for a total or a code

    def numbers(self, codes: Iterable[str]) -> list[float]:
        numbers = []
        for code in codes:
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
    row, year = reading.get("header_row"), reading.get("last_year")
    if row is not None and (not isinstance(row, Integral) or int(row) < 1):
        raise _unusable("--header-row", row, "the number of a line, counting from 1")
    if year is not None and (not isinstance(year, Integral) or not 1100 <= int(year) <= 2999):
        raise _unusable("--last-year", year, "a year of four digits")
    if similar not in (None, "merge", "keep"):
        raise _unusable("--similar-levels", similar, "'merge' or 'keep'")
    missing, real = _codes(reading.get("missing")), _codes(reading.get("not_missing"))
    if both := {*missing} & {*real}:
        raise InputError(f"{quoted(min(both))} is both --missing and --not-missing. Give it once.")
    decimal, year = _DECIMALS.get(decimal or ""), year and int(year)
    return Options(
        sheet, encoding, separator, decimal, date_format, row, missing, similar, real, year
    )


def _codes(given: object) -> tuple[str, ...]:
    codes = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(str(code).strip() for code in codes if code is not None)


def lasting(reading: Any) -> dict[str, Any]:
    """The flags that a model remembers, as plain data."""
    options = vars(checked(reading))
    return {name: options[name] for name in _LASTING if options[name]}


def renewed(remembered: Mapping[str, Any], reading: Mapping[str, Any]) -> Any:
    """The flags for new rows: a model's own, unless they are given anew."""
    given = {name: v for name, v in reading.items() if not (v is None or _is_unset(v))}
    kept = dict(remembered)
    for name, opposite in (("missing", "not_missing"), ("not_missing", "missing")):
        kept[name] = [c for c in kept.get(name, ()) if c not in _codes(given.get(opposite))]
    return kept | given


def _is_unset(value: object) -> bool:
    """How the command line passes a repeatable flag that was not given."""
    return isinstance(value, tuple) and not value


def _parses_dates(date_format: str) -> bool:
    try:
        pl.Series(["1"]).str.to_datetime(date_format, strict=False)
    except pl.exceptions.PolarsError:
        return False
    return "%" in date_format


def _unusable(flag: str, value: object, wanted: str) -> InputError:
    return InputError(f"{flag} cannot be {quoted(value)}. Give {wanted}.")
