"""A table's typed columns as numbers, gaps and level codes."""

import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from slopewise.formula.expressions import TRUTHS
from slopewise.formula.grammar import NUMBER
from slopewise.numeric.double_double import DoubleDouble, Flags, Floats, Integers

ColumnKind: TypeAlias = Literal["number", "whole", "float32", "date", "boolean", "text"]

_TICKS_A_DAY = {"ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}


@dataclass(frozen=True, eq=False)
class Words(DoubleDouble):
    """A text column, which can only be compared. As numbers it is 0, or NaN for a gap."""

    cells: pl.Series = field(default_factory=pl.Series)

    @staticmethod
    def holding(cells: pl.Series) -> "Words":
        return Words(np.where(cells.is_null().to_numpy(), np.nan, 0.0), None, cells.cast(pl.String))

    def __getitem__(self, index: Any) -> "Words":
        return Words.holding(self.cells.gather(np.atleast_1d(np.arange(len(self.cells))[index])))


def number_of(text: str) -> float:
    """Of a number, TRUE or FALSE, or an ISO date, as `numbers_of` gives them. Otherwise NaN."""
    with suppress(ValueError):
        return float(TRUTHS.get(text, text))
    with suppress(ValueError):
        moment = datetime.fromisoformat(text).replace(tzinfo=None)
        return (moment - datetime(1970, 1, 1)) / timedelta(days=1)
    return math.nan


def kind_of(dtype: pl.DataType) -> ColumnKind:
    if dtype == pl.Float32:
        return "float32"
    if dtype.is_numeric():
        return "whole" if dtype in (pl.Int64, pl.UInt64) else "number"
    if dtype.is_temporal():
        return "date"
    return "boolean" if dtype == pl.Boolean else "text"


def numbers_of(column: pl.Series) -> Floats:
    """NaN for a gap, and days since 1970-01-01 for a date. Doubles with no gap are not copied."""
    dtype = column.dtype
    if dtype == pl.Float64:
        return column.to_numpy()
    values: Floats = column.to_physical().cast(pl.Float64, strict=False).to_numpy()
    return values / _TICKS_A_DAY[dtype.time_unit] if isinstance(dtype, pl.Datetime) else values


def precise_numbers_of(column: pl.Series) -> DoubleDouble:
    """With what a double drops: in days, it holds a time to only a third of a microsecond."""
    if kind_of(column.dtype) == "text" and column.dtype != pl.Null:
        return Words.holding(column)
    high, dtype = numbers_of(column), column.dtype
    if isinstance(dtype, pl.Datetime):
        day = int(_TICKS_A_DAY[dtype.time_unit])
        days, ticks = np.divmod(column.to_physical().fill_null(0).to_numpy(), day)
        return DoubleDouble(high, (days - high) + ticks / day if ticks.any() else None)
    if (
        dtype in (pl.Int64, pl.UInt64)
        and not -(2**53) < np.nanmin(high, initial=0) <= np.nanmax(high, initial=0) < 2**53
    ):
        upper, lower = np.divmod(column.fill_null(0).to_numpy(), 2**32)
        return DoubleDouble(high, (upper * 2.0**32 - high) + lower)
    return DoubleDouble(high)


def gaps_of(column: pl.Series) -> Flags | None:
    """None if there are none."""
    if column.dtype.is_float():
        gaps: Flags = np.isnan(column.to_numpy())
        return gaps if gaps.any() else None
    return column.is_null().to_numpy() if column.null_count() else None


def level_names(values: pl.Series) -> list[str]:
    """A name for each value, the same whichever type a file or frame gave it."""
    if values.dtype == pl.Boolean:
        return ["TRUE" if value else "FALSE" for value in values]
    if values.dtype.is_float():
        return [_number_name(v, 7 if values.dtype == pl.Float32 else 15) for v in values]
    midnight = " 00:00:00" if values.dtype.is_temporal() else ""
    return [str(value).removesuffix(midnight) for value in values]


def _number_name(value: float, digits: int = 15) -> str:
    return str(int(value)) if value.is_integer() and abs(value) < 1e19 else f"{value:.{digits}g}"


def distinct(column: pl.Series) -> pl.Series:
    values = column.unique()
    values = values.drop_nulls() if values.has_nulls() else values
    return values.drop_nans() if values.dtype.is_float() else values


def in_level_order(values: pl.Series) -> list[str]:
    """Numbers and dates ascend, a declared order holds, and text is alphabetical in any case."""
    if kind_of(values.dtype) == "text" and not isinstance(values.dtype, pl.Enum):
        return sorted(level_names(values), key=_alphabetical)
    return list(dict.fromkeys(level_names(values.sort())))


def _alphabetical(name: str) -> tuple[str, str, str]:
    """É sorts with E, and where only case differs the small letter is first, as in R."""
    letters = unicodedata.normalize("NFD", name.casefold())
    return "".join(c for c in letters if not unicodedata.combining(c)), name.swapcase(), name


def codes_of(column: pl.Series, levels: Sequence[str]) -> Integers:
    """Each row's place among `levels`, or -1 for a gap or another value."""
    if isinstance(column.dtype, pl.Enum) and len(column.dtype.categories) < len(column):
        places = np.array([*_places(column.dtype.categories.to_list(), levels), -1])
        own = (
            column.to_physical().cast(pl.Int64).fill_null(-1)
            if column.has_nulls()
            else column.to_physical()
        )
        return places.take(own.to_numpy())
    if column.dtype == pl.String:
        codes = column.cast(_enum(tuple(levels)), strict=False).to_physical()
    if column.dtype != pl.String or codes.null_count() > column.null_count():
        values = distinct(column)
        if values.is_empty():
            return np.full(len(column), -1)
        found = _places(level_names(values), levels)
        codes = column.replace_strict(values, found, default=-1, return_dtype=pl.Int64)
    if codes.has_nulls():
        codes = codes.cast(pl.Int64).fill_null(-1)
    return codes.to_numpy().astype(np.intp, copy=False)


@lru_cache(maxsize=256)
def _enum(levels: tuple[str, ...]) -> pl.Enum:
    return pl.Enum(levels)


def _places(names: Sequence[str], levels: Sequence[str]) -> list[int]:
    """Another file or frame may spell a level otherwise, as 2.0 for 2 or true for TRUE."""
    exact = {level: place for place, level in enumerate(levels)}
    if all(name in exact for name in names):
        return [exact[name] for name in names]
    spell = _tidy
    if {level.upper() for level in levels} == {"TRUE", "FALSE"}:
        spell = _as_truth
    elif all(NUMBER.fullmatch(v.removeprefix("-")) and _as_number(v) == v for v in levels):
        spell = _as_number
    uses = Counter(map(spell, levels))
    alike = {spell(level): place for level, place in exact.items() if uses[spell(level)] == 1}
    return [exact.get(name, alike.get(spell(name), -1)) for name in names]


def _tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip())


def _as_truth(name: str) -> str:
    return {"1": "TRUE", "0": "FALSE"}.get(_as_number(name), name.strip().upper())


def _as_number(name: str) -> str:
    name = name.strip()
    # A long run of digits is a code, whose last ones a float would lose.
    is_number = len(name) < 16 and NUMBER.fullmatch(name.removeprefix("-"))
    return _number_name(float(name)) if is_number else name
