"""A table's typed columns as numbers, gaps and level codes."""

import unicodedata
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from slopewise.numeric.double_double import Flags, Floats, Integers

Kind: TypeAlias = Literal["number", "float32", "date", "boolean", "text"]

_TICKS_A_DAY = {"ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}


def kind_of(dtype: pl.DataType) -> Kind:
    if dtype == pl.Float32:
        return "float32"
    if dtype.is_numeric():
        return "number"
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
        digits = 7 if values.dtype == pl.Float32 else 15
        return [
            str(int(v)) if v.is_integer() and abs(v) < 1e19 else f"{v:.{digits}g}" for v in values
        ]
    return [
        str(value).removesuffix(" 00:00:00") if values.dtype.is_temporal() else str(value)
        for value in values
    ]


def distinct(column: pl.Series) -> pl.Series:
    values = column.unique().drop_nulls()
    return values.drop_nans() if values.dtype.is_float() else values


def in_level_order(values: pl.Series) -> list[str]:
    """Numbers and dates ascend, a declared order holds, and text is alphabetical in any case."""
    if kind_of(values.dtype) == "text" and not isinstance(values.dtype, pl.Enum):
        return sorted(level_names(values), key=_alphabetical)
    return list(dict.fromkeys(level_names(values.sort())))


def _alphabetical(name: str) -> tuple[str, str]:
    """É sorts with E, and where only case differs the small letter is first, as in R."""
    letters = unicodedata.normalize("NFD", name.casefold())
    return "".join(c for c in letters if not unicodedata.combining(c)), name.swapcase()


def codes_of(column: pl.Series, levels: Sequence[str]) -> Integers:
    """Each row's place among `levels`, or -1 for a gap or another value."""
    if column.dtype == pl.String:
        codes = column.cast(pl.Enum(levels), strict=False).to_physical().cast(pl.Int64)
    else:
        values = distinct(column)
        place = {level: index for index, level in enumerate(levels)}
        found = [place.get(name, -1) for name in level_names(values)]
        if not found:
            return np.full(len(column), -1)
        codes = column.replace_strict(values, found, default=-1, return_dtype=pl.Int64)
    return codes.fill_null(-1).to_numpy().astype(np.intp, copy=False)
