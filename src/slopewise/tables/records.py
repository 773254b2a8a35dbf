"""Checking that a block of delimited text is regular, and making it so.

polars pads short rows, overlooks long ones when it skips columns, and loses rows after a stray
quote. So it is given only blocks in which every row has the same cells and every quote is in place.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from slopewise.errors import quoted
from slopewise.figures import counted
from slopewise.tables.aligned import Aligned
from slopewise.tables.parts import Flaw
from slopewise.tables.shape import around, is_value, next_table
from slopewise.tables.text import MOST_ROW_BYTES

SPACED, ALIGNED = " ", "  "  # cells apart by any run of spaces, or by two or more

_CELLS = {
    SPACED: r'"((?:[^"]|"")*)"(?!\S)|(\S+)',
    ALIGNED: r'"((?:[^"]|"")*)"(?!\S)|(\S+(?: \S+)*)',
}
_END = "\0end\0"
_STRIDE = 1 << 18  # bytes that stay in cache while they are compared several times


def split(lines: Iterable[str], separator: str) -> Iterator[tuple[list[str] | None, int]]:
    """Each record's cells and the lines read so far. None stands for a quote left open."""
    if separator in _CELLS:
        cells = re.compile(_CELLS[separator])
        for count, line in enumerate(lines, 1):
            yield [bare or inner.replace('""', '"') for inner, bare in cells.findall(line)], count
        return
    csv.field_size_limit(max(csv.field_size_limit(), 4 * MOST_ROW_BYTES))
    ended = (line for group in (lines, [_END]) for line in group)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True)
    for row in reader:
        if not (row and row[-1].endswith(_END)):
            yield row, reader.line_num
        elif row != [_END]:
            yield None, reader.line_num - 1


def cells_of(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(split([line], separator), ([], 0))[0] or ()]


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int  # the cells that a row should have
    least: int  # fewer are allowed where the last columns have no names
    padded: bool  # blank cells may follow, since a shifted row would show in its last cell
    gap_rows: bool = False
    heading: frozenset[str] = frozenset()  # the lines above the data, which may stand again
    aligned: Aligned | None = None

    @property
    def mark(self) -> str:
        return self.separator[0]

    def is_simple(self, data: bytes) -> bool:
        return self.mark != " " and data.endswith(b"\n") and b'"' not in data

    def is_regular(self, data: bytes) -> bool:
        if self.separator == ALIGNED or self.width == 1:
            return False
        if self.separator == SPACED and (
            data[:1] == b" " or any(run in data for run in (b"  ", b"\t", b"\n ", b" \n", b" \r"))
        ):
            return False
        return _is_regular(data if data.endswith(b"\n") else data + b"\n", self)

    def tidied(self, data: bytes) -> tuple[bytes, int]:
        """The block made regular, and how many rows were blank, comments or the header again."""
        out, lines = io.StringIO(), io.StringIO(data.decode(), newline="").readlines()
        write = csv.writer(out, delimiter=self.mark, lineterminator="\r\n").writerow
        rows = skipped = before = 0
        after_blank = False
        for row, line in split(lines, self.separator):
            if row is None:
                raise Flaw("open quote", _UNCLOSED, rows + 1, before + 1)
            if line > before + 1 and self._swallows_rows(row, lines[before:line]):
                raise Flaw("row", _STRAY, rows + 1, before + 1)
            filled = "".join(row).strip()
            if after_blank and filled and not any(is_value(cell.strip()) for cell in row):
                self._check_same_table(lines, before - 1)
            after_blank = not filled
            gaps = self.width == 1 or (self.gap_rows and len(row) >= max(2, self.least))
            comment = filled[:1] in ("#", "%") and (
                len(row) < self.least or (row[0] in "#%" and self.mark == " ")
            )
            if not (filled or gaps) or comment or filled.replace(" ", "") in self.heading:
                skipped += 1
            else:
                rows += 1
                if self.aligned and (self.aligned.always or len(row) != self.width):
                    row = self.aligned.cells(lines[before], row)
                if len(row) != self.width:
                    row = self._fitted(row, rows, before + 1, lines[before])
                write(row)
            before = line
        return out.getvalue().encode(), skipped

    def _check_same_table(self, lines: list[str], blank: int) -> None:
        start = around(blank).start
        near = [cells_of(line, self.separator) for line in lines[around(blank)]]
        if (header := next_table(near, blank - start, self.heading)) is not None:
            raise Flaw("second table", lines[start + header], start + header - blank, blank + 1)

    def _fitted(self, row: list[str], number: int, line: int, text: str) -> list[str]:
        extra = "".join(row[self.width :]).strip()
        if len(row) > self.width and (extra or not self.padded):
            mend = "Put quotes around a cell that holds the separator, or give --separator."
        elif 0 < len(row) < self.least:
            mend = "Give the row a cell for each column, with NA for a gap, or delete it."
        else:
            return (row + [""] * self.width)[: self.width]
        sizes = f"{counted(len(row), 'cell')}, and the table has {counted(self.width, 'column')}"
        cause = f"is ragged: it has {sizes}. It reads {quoted(text.strip())}. {mend}"
        raise Flaw("row", cause, number, line)

    def _swallows_rows(self, row: list[str], lines: list[str]) -> bool:
        """Whether two stray quotes, such as ditto marks, have made one row of several."""
        try:
            list(csv.reader(lines, delimiter=self.mark, skipinitialspace=True, strict=True))
        except csv.Error:
            return True
        ditto = any("\n" in cell and cell[0] in f"\r\n{self.mark}" for cell in row)
        return ditto and all(line.count(self.mark) == self.width - 1 for line in lines)


_UNCLOSED = "opens a quote that is never closed. Close it or delete it."
_STRAY = "has a stray quote, which runs it together with the next rows. Close it or delete it."


def _is_regular(data: bytes, layout: Layout) -> bool:
    """Works on one bit for each byte, 64 at a time, which costs a fraction of the parse."""
    import numpy as np

    codes = np.frombuffer(data, np.uint8)
    marks = [mark for mark in (layout.mark, "\n", '"', "\r") if mark.encode() in data]
    size = -(-len(data) // 64) * 8
    bits = {mark: np.zeros(size, np.uint8) for mark in (layout.mark, "\n", *marks)}
    ends = []
    for start in range(0, len(data), _STRIDE):
        for mark in marks:
            found = codes[start : start + _STRIDE] == ord(mark)
            packed = np.packbits(found, bitorder="little")
            bits[mark][start // 8 : start // 8 + len(packed)] = packed
            if mark == "\n":
                ends.append(np.flatnonzero(found) + start)
    words: dict[str, Any] = {mark: flags.view("<u8") for mark, flags in bits.items()}
    separators, newlines, stops = words[layout.mark], words["\n"], np.concatenate(ends)

    def after(flags: Any) -> Any:
        moved = flags << 1
        moved[1:] |= flags[:-1] >> 63
        return moved

    def from_stops(flags: Any) -> Any:
        return flags[stops >> 6] >> (stops & 63).astype(np.uint64)

    if "\r" in words and (after(words["\r"]) & ~newlines).any():
        return False
    if '"' in words:
        quotes = words['"']
        inside = quotes.copy()  # the parity of the quotes up to each byte
        for shift in (1, 2, 4, 8, 16, 32):
            inside ^= inside << shift
        inside[1:] ^= -np.bitwise_xor.accumulate(inside[:-1] >> 63)
        edges = separators | newlines | quotes
        may_open = after(edges)
        may_open[0] |= 1
        misplaced = (quotes & inside & ~may_open) | (
            after(quotes & ~inside) & ~(edges | words.get("\r", edges))
        )
        if misplaced.any() or inside[-1] >> 63:
            return False
        separators = separators & ~inside
        stops = stops[from_stops(inside) & 1 == 0]
    before = np.cumsum(np.bitwise_count(separators), dtype=np.int64)[stops >> 6]
    counts = np.diff(before - np.bitwise_count(from_stops(separators)), prepend=0)
    lengths = np.diff(stops, prepend=-1) - (codes[stops - 1] == ord("\r"))
    return bool((counts == layout.width - 1).all() and (lengths > layout.width).all())
