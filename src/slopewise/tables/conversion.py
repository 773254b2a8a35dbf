"""Turning a piece's cells into the type that was settled for the whole column."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl

from slopewise.tables import dates, numerals
from slopewise.tables.evidence import blanks, cleaned, needs_reading
from slopewise.tables.options import Options
from slopewise.tables.parts import MIXED, Row

_DAY = {"ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}


@dataclass(frozen=True)
class Conversion:
    kind: Literal["number", "date", "boolean", "text", "copy"]
    dtype: pl.DataType
    options: Options
    typed: bool = True
    untidy: bool = False  # some text has stray spaces, or stands for a gap
    mark: str = "."
    order: str = "ymd"
    merges: Mapping[str, str] = field(default_factory=dict)  # or a scale's codes, by label

    def leaves(self, column: pl.Series) -> bool:
        """Whether the column is already as it should be."""
        if column.dtype != self.dtype:
            return False
        if self.kind == "copy":
            return True
        return not (self.options.missing or (self.kind == "text" and (self.untidy or self.merges)))

    def __call__(self, column: pl.Series) -> pl.Series:
        if self.kind == "copy":
            is_text = self.dtype == pl.String
            return spelled(column) if is_text else column.cast(self.dtype, strict=False)
        if column.dtype == MIXED and self.kind == "number":
            values = column.struct["number"].fill_null(self._parsed(column.struct["text"]))
        elif needs_reading(column.dtype) or (self.kind == "number" and self.merges):
            values = self._parsed(spelled(column))
        else:
            values = self._stored(column)
        return self._without_codes(values.cast(self.dtype))

    def _stored(self, column: pl.Series) -> pl.Series:
        dtype = column.dtype
        if self.kind == "text":
            return self._parsed(spelled(self._without_codes(column)))
        if dtype in (pl.Duration, pl.Time):
            return column.to_physical() / _DAY[getattr(dtype, "time_unit", "ns")]
        return column if column.count() else pl.Series(dtype=self.dtype).clear(len(column))

    def _parsed(self, text: pl.Series) -> pl.Series:
        if self.untidy or self.options.missing or isinstance(self.dtype, pl.Enum):
            text = cleaned(text)
            text = text.set(text.is_in(blanks(self.options, self.typed)).fill_null(False), None)
        text = text.replace(self.merges) if self.merges else text
        if self.kind == "text":
            return text
        if self.kind == "number":
            return numerals.numbers(text, self.mark, self.dtype)
        if self.kind == "boolean":
            truths = {"true": True, "false": False}
            return text.str.to_lowercase().replace_strict(truths, default=None)
        if not self.options.date_format and (instants := dates.standard(text)) is not None:
            return instants
        distinct = text.drop_nulls().unique()
        instants = dates.readings(distinct, self.options)[self.order]
        return text.replace_strict(distinct, instants, default=None, return_dtype=dates.INSTANT)

    def _without_codes(self, values: pl.Series) -> pl.Series:
        if not (
            values.dtype.is_numeric() and (codes := self.options.numbers(self.options.missing))
        ):
            return values
        dtype = values.dtype if values.dtype.is_float() else pl.Float64
        coded = values.cast(dtype).is_in(pl.Series(codes).cast(dtype).implode())
        return values.set(coded.fill_null(False), None)


def spelled(column: pl.Series) -> pl.Series:
    """As text, in which 4.0 is "4" and NaN is a gap."""
    dtype = column.dtype
    if dtype == MIXED:
        return column.struct["text"]
    if dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object, pl.Duration):
        texts = [None if value is None else str(value) for value in column.to_list()]
        return pl.Series(column.name, texts, pl.String)
    if dtype == pl.Datetime:
        text = column.cast(pl.String).str.replace(r"\.0+$", "")
        return text.str.strip_suffix(" 00:00:00")
    return column.cast(pl.String)


def as_rows(columns: Iterable[Iterable[Any]]) -> list[Row]:
    """A few cells of any type, as a text file would have them."""
    texts = ([str(cell).strip() for cell in column] for column in columns)
    gaps = ("None", "nan", "NaT", "<NA>")
    return [["" if cell in gaps else cell for cell in row] for row in zip(*texts, strict=False)]
