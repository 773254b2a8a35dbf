"""JSON Lines: one object on each line."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import polars as pl

from slopewise.errors import quoted
from slopewise.tables.names import Names
from slopewise.tables.parts import Flaw, Loaded, Mode, Part, Row
from slopewise.tables.text import SAMPLE_BYTES, Block, Text


def _objects(data: bytes) -> list[dict[str, Any]]:
    """Slower than polars, but it takes Python's NaN and can say which row is wrong."""
    objects = []
    for row, line in enumerate(filter(bytes.strip, data.splitlines()), 1):
        try:
            objects.append(json.loads(line, parse_int=str, parse_float=str, parse_constant=str))
        except (ValueError, RecursionError):
            objects.append(None)
        if not isinstance(objects[-1], dict):
            shown = quoted(line.decode(errors="replace").strip())
            raise Flaw("row", f"is not a JSON object: {shown}. Put one object on each line.", row)
    return objects


def _spelled(value: Any) -> str | None:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    return None if value is None else json.dumps(value)


@dataclass(frozen=True)
class _Lines:
    block: Block
    rows: None = None

    def keys(self) -> list[str]:
        data = self.block.read()
        with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
            return pl.scan_ndjson(data, infer_schema_length=None).collect_schema().names()
        return [key for found in _objects(data) for key in found]

    def load(self, columns: Mapping[str, Mode]) -> Loaded:
        data = self.block.read()
        with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
            frame = pl.read_ndjson(data, schema=dict.fromkeys(columns or [""], pl.String))
            return Loaded(frame.to_dict(), frame.height)
        objects = _objects(data)
        cells = {name: [_spelled(found.get(name)) for found in objects] for name in columns}
        return Loaded(
            {name: pl.Series(cells[name], dtype=pl.String) for name in cells}, len(objects)
        )


class JsonLines(Part):
    typed = False
    costly = True
    points = True

    def __init__(self, source: Text) -> None:
        self.label = source.file.label
        blocks = source.blocks(source.edges(source.start, source.file.size))
        self._pieces = [_Lines(block) for block in blocks]
        keys: dict[str, None] = {}
        for at, piece in enumerate(self._pieces):
            try:
                keys |= dict.fromkeys(piece.keys())
            except Flaw as flaw:
                self.mend(flaw, at, sum(before.load({}).rows for before in self._pieces[:at]))
        self.names, self.notes, self._text = Names(keys), source.notes, source

    def rows(self, start: int, stop: int, height: int) -> list[Row] | None:
        """The last rows need no pass."""
        if stop < height:
            return None
        size = self._text.file.size
        first = self._text.line_after(size - SAMPLE_BYTES) if size > 2 * SAMPLE_BYTES else 0
        lines = Block(self._text, max(first, self._text.start), size).read().strip().splitlines()
        objects = _objects(b"\n".join(lines[start - stop :]))
        return [[_spelled(row.get(name)) or "" for name in self.names.places] for row in objects]

    def pieces(self, names: Sequence[str]) -> Sequence[_Lines]:
        return self._pieces
