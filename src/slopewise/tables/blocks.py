"""Parsing one block of delimited text, with plain numbers read as numbers at once."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from slopewise.tables.numerals import GAPS, LONG
from slopewise.tables.parts import Loaded, Mode, reading
from slopewise.tables.records import Layout
from slopewise.tables.text import Block

SMALL_BYTES = 1 << 15  # tidying this much is quicker than importing NumPy to check it


@dataclass(frozen=True)
class Lines:
    block: Block
    layout: Layout
    label: str
    places: Mapping[str, int]
    plain: frozenset[str]  # the columns whose first rows are plain numbers
    mark: str
    points: bool  # a point is known to be a decimal mark
    header: bytes
    rows: None = None

    def load(self, columns: Mapping[str, Mode]) -> Loaded:
        data, skipped = self.block.read(), 0
        parse = self.mark == "." or (self.mark == "," and b"." not in data)
        values = {name for name, mode in columns.items() if parse and mode == "value"}
        floats = values & self.plain
        # Reading every cell as a number, polars itself shows up any row of another length.
        hopeful = len(floats) == self.layout.width > 1 and self.layout.is_simple(data)
        frame = self._attempt(data, columns, floats) if hopeful else None
        if frame is None or frame[str(self.layout.width - 1)].has_nulls():
            regular = len(data) >= SMALL_BYTES and self.layout.is_regular(data)
            if not regular:
                frame = None
            elif floats and not hopeful:
                frame = self._attempt(data, columns, floats)
            # A repeated header is regular, but would not have parsed as numbers.
            if frame is None and not (regular and not self._repeats_header(data)):
                data, skipped = self.layout.tidied(data)
                frame = self._attempt(data, columns, floats) if data and floats else None
        if not data:
            return Loaded({name: pl.Series(dtype=pl.String) for name in columns}, 0, skipped)
        if frame is None:
            with reading(self.label):
                frame = self._parse(data, columns, set())
        cells = {name: frame[str(self.places[name])] for name in columns}
        if self.mark == ".":
            cells |= {name: _numbers_if_plain(cells[name], self.points) for name in values}
        return Loaded(cells, frame.height, skipped, self.block.notes)

    def _repeats_header(self, data: bytes) -> bool:
        return bool(self.header) and (data.startswith(self.header) or b"\n" + self.header in data)

    def _attempt(
        self, data: bytes, columns: Mapping[str, Mode], floats: set[str]
    ) -> pl.DataFrame | None:
        try:
            return self._parse(data, columns, floats)
        except pl.exceptions.PolarsError:
            return None

    def _parse(self, data: bytes, columns: Mapping[str, Mode], floats: set[str]) -> pl.DataFrame:
        schema = {str(place): pl.String for place in range(self.layout.width)}
        # polars takes a block that starts with "x^" for compressed data.
        lead = int(data[0] in b"x(\x1f")
        # Until a point is known to be a decimal mark, only whole numbers are plain.
        number = pl.Float64 if self.points or self.mark == "," else pl.Int64
        scan = pl.scan_csv(
            b"\n" + data if lead else data,
            skip_lines=lead,
            has_header=False,
            separator=self.layout.mark,
            quote_char='"' if b'"' in data else None,
            schema=schema | {str(self.places[name]): number for name in floats},
            decimal_comma=self.mark == ",",
        )
        places = [str(self.places[name]) for name in columns]
        scan = scan if places == [*schema] else scan.select(places or "0")
        return (scan.cast({pl.Int64: pl.Float64}) if number == pl.Int64 else scan).collect()


def _numbers_if_plain(column: pl.Series, points: bool) -> pl.Series:
    """Numbers, if all cells are numbers or gaps. Mostly that spares examining each of them."""
    if column.dtype != pl.String or (not points and column.str.contains(r"\.[0-9]").any()):
        return column
    for cells in (column.head(20), column):
        text = cells.str.strip_chars()
        values = text.cast(pl.Float64, strict=False)
        if not text.filter(values.is_null()).str.to_lowercase().is_in(["", *GAPS]).all():
            return column
    if not values.is_not_nan().any():
        return column
    if (values.abs() >= 1e14).any() and text.str.contains(f"^{LONG}$").any():
        exact = text.cast(pl.Int64, strict=False)
        return exact if exact.count() == values.is_not_nan().sum() else column
    return values
