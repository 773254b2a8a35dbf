"""CSV, TSV and text aligned with spaces."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, takewhile, zip_longest

from slopewise.errors import InputError
from slopewise.tables import text
from slopewise.tables.aligned import Aligned
from slopewise.tables.blocks import Lines
from slopewise.tables.comments import header_among, leading_comments
from slopewise.tables.dialect import separator_of
from slopewise.tables.footer import LAST_ROWS, MOST_FOOTER_ROWS, data_end, is_apart
from slopewise.tables.names import Names
from slopewise.tables.numerals import LONG, proven_marks
from slopewise.tables.options import Options
from slopewise.tables.parts import Flaw, Part, Row
from slopewise.tables.records import ALIGNED, SPACED, Layout, cells_of, split
from slopewise.tables.shape import (
    MOST_TITLE_ROWS,
    NO_HEADER,
    Shape,
    counts_rows,
    is_gap,
    is_value,
    modal,
)
from slopewise.tables.text import Text

_SAMPLE_ROWS = 200
_PLAIN = {
    mark: re.compile(rf"(?!(?:[-.]|{LONG})$)[-+]?\d*[{mark}]?\d*(?:[eE][-+]?\d+)?") for mark in ".,"
}
_COUNTER = re.compile(r"(?i)(?:\w*id|no?|nr|num\w*|row|index|obs|t|time|day|week|sample|run)\b")
_THOUSANDS = re.compile(r"0|-?[1-9]\d{0,2}(?:\.\d{3})?")


def _is_binary(sample: str) -> bool:
    return len(re.findall("[\0-\x08\x0e-\x19]", sample)) > 9 + len(sample) / 9


def _has_row_names(body: Sequence[Row], lines: Sequence[str], separator: str) -> bool:
    """R leaves them out of the header. Before a comma, only its own could not be a ragged table."""
    labels = [row[0] for row in body]
    if len({*labels}) < len(labels) or not all(len(r) == len(body[0]) and r[-1] for r in body):
        return False
    if separator in (SPACED, ALIGNED, "\t"):
        return (
            counts_rows(labels) or all(label[:1].isalpha() for label in labels) or '"' in lines[1]
        )
    unsplit = "." in lines[1] or not is_value(body[0][-1])  # so these are no decimal commas
    numbered = unsplit and labels == [str(row + 1) for row in range(len(labels))]
    return all(line[0] == '"' for line in lines) or (numbered and not _COUNTER.match(lines[0]))


def _has_thousands(rows: Sequence[Row]) -> bool:
    """Whether some column has only cells such as 2.652 and 339."""
    return any(
        all(_THOUSANDS.fullmatch(cell) or is_gap(cell) for cell in column)
        and (dotted := sum("." in cell for cell in column))
        and any(len(cell) in ((2, 3) if dotted > 2 else (3,)) and cell.isdigit() for cell in column)
        for column in zip_longest(*rows, fillvalue="")
    )


class Delimited(Part):
    typed = False
    costly = True
    _tail: list[Row]  # the last rows of data

    def __init__(self, source: Text, options: Options) -> None:
        self._text, self.label, self._options = source, source.file.label, options
        raw, stop = source.head((options.header_row or 0) + 2 * MOST_TITLE_ROWS), source.end()
        offsets = [at for at in accumulate(map(len, raw), initial=source.start) if at <= stop]
        lines = [
            source.decoded(*at).replace("\r", "") for at in zip(raw, offsets[:-1], strict=False)
        ]
        whole = offsets[-1] == stop
        if _is_binary("".join(lines)[:4000]):
            raise InputError(
                f"{self.label} is not text, nor a format that slopewise reads. Save it as CSV, "
                "xlsx or Parquet, or give its encoding with --encoding."
            )
        declared = re.match(r'(?i)"?sep=(.)"?[,;\t]*$', lines[0]) if lines else None
        if declared:
            lines[0] = "\n"
        given = options.separator or (declared[1] if declared and declared[1].isascii() else None)
        comments = leading_comments(lines)
        top = max(comments, default=0)
        lines = ["\n" if at in comments else line for at, line in enumerate(lines)]
        self._separator = separator_of(lines[top : top + 2 * _SAMPLE_ROWS], given, self.label)
        most = None if whole else max(top, options.header_row or 0) + 4 * _SAMPLE_ROWS
        records = list(split(lines[:most], self._separator))
        closed = all(row is not None for row, _ in records)
        rows: list[Row] = [[cell.strip() for cell in row] for row, _ in records if row is not None]
        firsts = [0, *(count for _, count in records)]  # the line on which each row starts
        if not closed and not any(map(any, rows)):
            raise InputError(f"The header of {self.label} opens a quote that is never closed.")
        header = options.header_row
        header = None if header is None else sum(first < header for first in firsts) - 1
        if named := header_among(comments, lines, rows, self._separator, options.header_row):
            rows[named[0]], lines[named[0]] = named[1], comments.pop(named[0])
        self._shape = shape = Shape(
            rows, self.label, header, len(comments), self._separator in (SPACED, ALIGNED)
        )
        self.rivals = [0 if at == NO_HEADER else firsts[at] + 1 for at in shape.rivals]
        self._start = offsets[firsts[shape.start]]
        if (whole and closed) or shape.is_cut:
            ends = [offsets[first] for first in firsts[shape.start : len(shape.rows) + 1]]
            self._end_with(shape.rows[shape.start :], ends)
        else:
            self._end_at(stop)
        last = shape.start + _SAMPLE_ROWS
        used = [at for at in shape.places if at < last and offsets[firsts[at]] < self._stop]
        self._lay_out(
            [rows[at] for at in used], [lines[firsts[at]] for at in (max(shape.header, 0), *used)]
        )
        self._recut, self._tail = False, self._tail[-LAST_ROWS:]
        shape.forget_rows(_SAMPLE_ROWS)

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        return [*self._text.notes, *self._shape.notes]

    def _end_at(self, stop: int) -> None:
        """Read from the end, a row can only be told by its line."""
        start = self._text.line_after(max(self._start, stop - text.SAMPLE_BYTES, 1))
        raw = self._text.file.read(start, stop - start).splitlines(keepends=True)
        raw = [*takewhile(lambda line: line.count(b'"') % 2 == 0, raw[::-1][:MOST_FOOTER_ROWS])]
        ends = [*accumulate((-len(line) for line in raw), initial=stop)][::-1]
        lines = map(self._text.decoded, raw[::-1], ends)
        self._end_with([cells_of(line, self._separator) for line in lines], ends)

    def _end_with(self, rows: Sequence[Row], offsets: Sequence[int]) -> None:
        """Given the last rows, where each starts, and where the last ends."""
        end = data_end(self._shape, rows)
        # In a single column, an empty cell that is quoted is a row.
        if self._shape.width == 1 and not any(map(any, rows[end:])):
            end = max([end, *(at + 1 for at, row in enumerate(rows) if row == [""])])
        self._stop, self.ends_apart = offsets[end], bool(end) and is_apart(rows, end - 1)
        self._tail = [row for row in rows[:end] if any(row)][-_SAMPLE_ROWS:]
        self._edges = self._text.edges(self._start, max(self._start, self._stop))

    def rows(self, start: int, stop: int, height: int) -> list[Row] | None:
        if start >= (first := height - len(self._tail)):
            return self._tail[start - first : stop - first]
        return self._shape.body[start:stop] if stop <= len(self._shape.body) else None

    def _lay_out(self, body: Sequence[Row], lines: Sequence[str]) -> None:
        """`lines` are the header's and the body's."""
        shape, separator, options, aligned = self._shape, self._separator, self._options, None
        header = shape.names
        if separator in (SPACED, ALIGNED) and shape.header != NO_HEADER:
            # One space may part two columns all the way down, as it does their names.
            words = " ".join(header).split()
            finer = words != header and Aligned.of(lines[0], words, lines[1:], strict=True)
            header, separator = (words, SPACED) if finer else (header, separator)
            aligned = finer or Aligned.of(lines[0], header, lines[1:])
        width, usual, shift = len(header), modal([len(row) for row in body])[0], 0
        if usual == width + 1 and _has_row_names(body, lines[:2], separator):
            shift, aligned = 1, None
            shape.notes.append("skipped the first column, which labels the rows")
        if aligned:
            header = [""] * (len(aligned.edges) + 1 - width) + header  # over row labels
            width = len(header)
            body = [aligned.cells(line, cells_of(line, separator)) for line in lines[1:]]
            usual = width
        columns = [(at + shift, name) for at, name in shape.columns(header, body)]
        least = max((place + 1 for place, _ in columns), default=1)
        if least <= usual < width + shift or (
            usual > width + shift and not any(any(row[width:]) for row in body if len(row) == usual)
        ):
            width, shift = usual, 0
        padded = all(row[width - 1 : width] != [""] for row in body)
        self._layout = Layout(
            separator, width + shift, least, padded, options.gap_rows, shape.heading, aligned
        )
        self._header = lines[0].strip().encode() if shape.header != NO_HEADER else b""
        self.names = Names(name for _, name in columns)
        self._places = {name: columns[at][0] for name, at in self.names.places.items()}
        self._sample, self._plain = list(zip_longest(*body, fillvalue="")), dict[int, bool]()
        self.semicolons = separator == ";"
        pointed = any("." in cell and is_value(cell) for row in body for cell in row)
        plain = separator == "," and pointed and not _has_thousands([*body, *self._tail])
        proven = {"."} if plain else self.marks()
        self.points = options.decimal == "." or (not options.decimal and "." in proven)
        commas = options.decimal == "," or (
            not options.decimal and proven == {","} and separator != ","
        )
        self.parsed_mark = "," if commas else "."

    @cached_property
    def _marks(self) -> set[str]:
        return proven_marks(self._sample)

    def marks(self) -> set[str]:
        return self._marks

    def _is_plain(self, place: int) -> bool:
        if place not in self._plain:
            cells = self._sample[place][:30] if place < len(self._sample) else ["-"]
            self._plain[place] = all(map(_PLAIN[self.parsed_mark].fullmatch, cells))
        return self._plain[place]

    def pieces(self, names: Sequence[str]) -> Sequence[Lines]:
        places = {name: self._places[name] for name in names}
        plain = frozenset(name for name, place in places.items() if self._is_plain(place))
        clash = self._layout.mark == self.parsed_mark or self._options.dates_like_numbers
        mark = "" if clash else self.parsed_mark
        shared = self._layout, self.label, places, plain, mark, self.points, self._header
        return [Lines(block, *shared) for block in self._text.blocks(self._edges)]

    def mend(self, flaw: Flaw, piece: int, rows_before: int) -> None:
        self.revision += 1
        start = self._edges[piece]
        if flaw.kind == "second table":
            line = self._text.lines_before(start) + flaw.line + flaw.row
            self._shape.pass_over(cells_of(flaw.detail, self._separator), line)
            above = self._text.file.read(start, self._edges[piece + 1] - start).splitlines(True)
            self._end_at(start + sum(map(len, above[: flaw.line - 1])))
        elif flaw.kind == "open quote" and not self._recut and piece < len(self._edges) - 2:
            self._recut, self._edges = True, self._edges_outside_quotes()
        else:
            line = self._text.lines_before(start) + flaw.line
            raise InputError(
                f"Row {rows_before + flaw.row:,} (line {line:,}) of {self.label} {flaw.detail}"
            )

    def _edges_outside_quotes(self) -> list[int]:
        """Only reading from the start can tell a line break inside a cell from one between rows."""
        mark = re.escape(self._layout.mark).encode()
        # Before 3.11.5, Python keeps part of a failed possessive repeat unless (?!) ends it.
        closed = re.compile(rb'(?:[^"]*+(?:(?<=[^%b\n ])"|"(?:[^"]++|"")*+")|(?!))*+[^"]*+' % mark)
        edges, stop = [self._start], self._stop
        while edges[-1] < stop:
            start, length = edges[-1], text.BLOCK_BYTES
            while True:
                edge = min(stop, self._text.line_after(min(stop, start + length)))
                data = self._text.file.read(start, edge - start)
                found = None if edge == stop else closed.match(data)
                if found is None or found.end() == len(data):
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
