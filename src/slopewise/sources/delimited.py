"""CSV, TSV and text aligned with spaces."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, zip_longest

import polars as pl

from slopewise.errors import InputError
from slopewise.sources import text
from slopewise.sources.dialect import separator_of
from slopewise.sources.footer import footer_rows
from slopewise.sources.names import Names
from slopewise.sources.numerals import GAPS, proven_marks
from slopewise.sources.options import Options
from slopewise.sources.parts import Flaw, Loaded, Mode, Part, reading
from slopewise.sources.records import ALIGNED, SPACED, Layout, split
from slopewise.sources.shape import MOST_TITLE_ROWS, Row, Shape, counts_rows, modal
from slopewise.sources.text import Block, Text

SMALL_BYTES = 1 << 15  # tidying this much is quicker than importing NumPy to check it

_SAMPLE_ROWS = 200
_PLAIN = {mark: re.compile(rf"[-+]?\d*[{mark}]?\d*(?:[eE][-+]?\d+)?") for mark in ".,"}


@dataclass(frozen=True)
class _Rows:
    block: Block
    layout: Layout
    label: str
    places: Mapping[str, int]
    plain: frozenset[str]  # the columns whose first rows are plain numbers
    mark: str
    points: bool  # a point is known to be a decimal mark
    rows: None = None

    def load(self, columns: Mapping[str, Mode]) -> Loaded:
        data, skipped = self.block.read(), 0
        parse = bool(self.mark) and (self.points or b"." not in data)
        values = {name for name, mode in columns.items() if parse and mode == "value"}
        floats = values & self.plain
        # Reading every cell as a number, polars itself shows up any row of another length.
        hopeful = len(floats) == self.layout.width > 1 and self.layout.is_simple(data)
        frame = self._attempt(data, columns, floats) if hopeful else None
        if frame is None or frame[str(self.layout.width - 1)].has_nulls():
            if len(data) < SMALL_BYTES or not self.layout.is_regular(data):
                (data, skipped), frame, hopeful = self.layout.tidied(data), None, False
            if not data:
                return Loaded({name: pl.Series(dtype=pl.String) for name in columns}, 0, skipped)
            if floats and not hopeful:
                frame = self._attempt(data, columns, floats)
        if frame is None:
            with reading(self.label):
                frame = self._parse(data, columns, set())
        cells = {name: frame[str(self.places[name])] for name in columns}
        if self.mark == ".":
            cells |= {name: _numbers_if_plain(cells[name]) for name in values}
        return Loaded(cells, frame.height, skipped)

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
        scan = pl.scan_csv(
            b"\n" + data if lead else data,
            skip_lines=lead,
            has_header=False,
            separator=self.layout.mark,
            quote_char='"' if b'"' in data else None,
            schema=schema | {str(self.places[name]): pl.Float64 for name in floats},
            decimal_comma=self.mark == ",",
        )
        return scan.select([str(self.places[name]) for name in columns] or "0").collect()


def _numbers_if_plain(column: pl.Series) -> pl.Series:
    """Numbers, if all cells are numbers or gaps. Mostly that spares examining each of them."""
    if column.dtype != pl.String:
        return column
    for cells in (column.head(20), column):
        text = cells.str.strip_chars()
        values = text.cast(pl.Float64, strict=False)
        if not text.filter(values.is_null()).str.to_lowercase().is_in(["", *GAPS]).all():
            return column
    return values if values.is_not_nan().any() else column


def _is_binary(sample: str) -> bool:
    return len(re.findall("[\0-\x08\x0e-\x19\ufffd]", sample)) > 9 + len(sample) / 9


class Delimited(Part):
    typed = False
    costly = True

    def __init__(self, source: Text, options: Options) -> None:
        self._text, self.label = source, source.file.label
        raw, self._stop = source.head((options.header_row or 0) + 2 * MOST_TITLE_ROWS), source.end()
        offsets = [at for at in accumulate(map(len, raw), initial=source.start) if at <= self._stop]
        lines = [source.decoded(line).replace("\r", "") for line in raw[: len(offsets) - 1]]
        whole = offsets[-1] == self._stop
        if _is_binary("".join(lines)[:4000]):
            raise InputError(
                f"{self.label} is not text, nor a format that slopewise reads. Save it as CSV, "
                "xlsx or Parquet, or give its encoding with --encoding."
            )
        declared = re.match(r'(?i)"?sep=(.)"?[,;\t]*$', lines[0]) if lines else None
        if declared:
            lines[0] = "\n"
        given = options.separator or (declared[1] if declared and declared[1].isascii() else None)
        separator = separator_of(lines[: 2 * _SAMPLE_ROWS], given, self.label)
        most = None if whole else (options.header_row or 0) + 4 * _SAMPLE_ROWS
        records = list(split(lines[:most], separator))
        closed = all(row is not None for row, _ in records)
        rows: list[Row] = [[cell.strip() for cell in row] for row, _ in records if row is not None]
        firsts = [0, *(count for _, count in records)]  # the line on which each row starts
        if not closed and not any(map(any, rows)):
            raise InputError(f"The header of {self.label} opens a quote that is never closed.")
        header = options.header_row and sum(first < options.header_row for first in firsts) - 1
        shape = Shape(rows, self.label, header)
        self.rivals = [firsts[at] + 1 for at in shape.rivals]
        self._start = offsets[firsts[shape.start]]
        if whole and closed:
            end = len(rows) - footer_rows(shape)
            while end > shape.start and not lines[firsts[end - 1]].strip(" \t\n,;|"):
                end -= 1
            self._stop = offsets[firsts[end]]
            body = [row for row in rows[shape.start : end] if any(row)]
        else:
            self._stop = self._stop if whole else self._find_stop(shape, separator)
            body = shape.body
        self._lay_out(shape, body[:_SAMPLE_ROWS], separator, options)
        self._edges = source.edges(self._start, max(self._start, self._stop))
        self.notes, self._recut = [*source.notes, *shape.notes], False

    def _find_stop(self, shape: Shape, separator: str) -> int:
        """Where the data end. Read from the end, a row can only be told by its line."""
        size = self._stop
        start = self._text.line_after(max(self._start, size - text.SAMPLE_BYTES))
        raw = self._text.file.read(start, size - start).splitlines(keepends=True)
        rows: list[Row] = []
        for line in reversed(raw[-_SAMPLE_ROWS * 5 :]):
            if line.count(b'"') % 2:
                break
            cells = next(split([self._text.decoded(line)], separator))[0] or []
            rows.append([cell.strip() for cell in cells])
        end = len(raw) - footer_rows(shape, rows[::-1])
        while end and not raw[end - 1].strip(b" \t\r\n,;|"):
            end -= 1
        return start + sum(map(len, raw[:end]))

    def _lay_out(self, shape: Shape, body: Sequence[Row], separator: str, options: Options) -> None:
        header = shape.rows[shape.header]
        width, usual = len(header), modal([len(row) for row in body])[0]
        shift = -1 if separator == SPACED and header[0] == "#" and usual == width - 1 else 0
        if usual == width + 1 and separator in (SPACED, ALIGNED, "\t"):
            labels = [row[0] for row in body]
            worded = len({*labels}) == len(labels) and all(label[:1].isalpha() for label in labels)
            if all(len(row) == usual and row[-1] for row in body) and (
                counts_rows(labels) or worded
            ):
                shift = 1
                shape.notes.append("skipped the first column, which labels the rows")
        columns = [(at + shift, name) for at, name in shape.columns(body) if at + shift >= 0]
        least = max((place + 1 for place, _ in columns), default=1)
        if least <= usual < width + shift or (
            usual > width + shift and not any(any(row[width:]) for row in body if len(row) == usual)
        ):
            width, shift = usual, 0
        padded = all(row[width - 1 : width] != [""] for row in body)
        self._layout = Layout(separator, width + shift, least, padded, options.gap_rows)
        self.names = Names(name for _, name in columns)
        self._places = {name: columns[at][0] for name, at in self.names.places.items()}
        self._sample = list(zip_longest(*body, fillvalue=""))
        self._options, self.semicolons = options, separator == ";"
        proven = {"."} if separator == "," else self.marks()
        self.points = options.decimal == "." or (not options.decimal and "." in proven)
        commas = options.decimal == "," or (not options.decimal and proven == {","})
        self.parsed_mark = "," if commas else "."

    @cached_property
    def _marks(self) -> set[str]:
        return proven_marks(self._sample)

    def marks(self) -> set[str]:
        return self._marks

    def pieces(self, names: Sequence[str]) -> Sequence[_Rows]:
        places = {name: self._places[name] for name in names}
        pattern = _PLAIN[self.parsed_mark]
        plain = frozenset(
            name
            for name, place in places.items()
            if place < len(self._sample)
            and all(
                pattern.fullmatch(cell) and cell not in ("-", ".")
                for cell in self._sample[place][:30]
            )
        )
        clash = self._layout.mark == self.parsed_mark or self._options.dates_like_numbers
        mark = "" if clash else self.parsed_mark
        return [
            _Rows(block, self._layout, self.label, places, plain, mark, self.points)
            for block in self._text.blocks(self._edges)
        ]

    def mend(self, flaw: Flaw, piece: int, rows_before: int) -> None:
        self.revision += 1
        if flaw.kind == "encoding":
            self._text.encoding = self._text.declared = flaw.detail
            self.notes = [*self._text.notes, *self.notes]
        elif flaw.kind == "open quote" and not self._recut and piece < len(self._edges) - 2:
            self._recut, self._edges = True, self._edges_outside_quotes()
        else:
            line = self._text.lines_before(self._edges[piece]) + flaw.line
            raise InputError(
                f"Row {rows_before + flaw.row:,} (line {line:,}) of {self.label} {flaw.detail}"
            )

    def _edges_outside_quotes(self) -> list[int]:
        """Only reading from the start can tell a line break inside a cell from one between rows."""
        mark = re.escape(self._layout.mark).encode()
        closed = re.compile(rb'(?:[^"]*+(?:(?<=[^%b\n ])"|"(?:[^"]++|"")*+"))*+[^"]*+' % mark)
        edges, stop = [self._start], self._stop
        while edges[-1] < stop:
            start, length = edges[-1], text.BLOCK_BYTES
            while True:
                edge = min(stop, self._text.line_after(min(stop, start + length)))
                data = self._text.file.read(start, edge - start)
                if (
                    edge == stop
                    or (found := closed.match(data)) is None
                    or found.end() == len(data)
                ):
                    break
                if row_start := _row_start(closed, data, found.end()):
                    edge = start + row_start
                    break
                if length > text.MOST_ROW_BYTES:
                    break
                length *= 2
            edges.append(edge)
        return edges


def _row_start(closed: re.Pattern[bytes], data: bytes, offset: int) -> int:
    """The start of the row in which a quote is open at `offset`."""
    while start := data.rfind(b"\n", 0, offset) + 1:
        found = closed.match(data, 0, start)
        if found is None or found.end() == start:
            break
        offset = found.end()
    return start
