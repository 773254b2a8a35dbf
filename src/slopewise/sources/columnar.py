"""Parquet and Arrow IPC files, read a slice at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

import polars as pl

from slopewise.sources import parts
from slopewise.sources.names import Names
from slopewise.sources.parts import Loaded, Mode, Part, reading
from slopewise.sources.storage import File


def _scan(stream: IO[bytes], parquet: bool) -> pl.LazyFrame:
    # From an open file, since polars would take a path for a pattern or an address.
    return pl.scan_parquet(stream) if parquet else pl.scan_ipc(stream)


@dataclass(frozen=True)
class _Slice:
    file: File
    parquet: bool
    start: int
    rows: int

    def __reduce_ex__(self, protocol: Any) -> Any:
        # Other machines cannot see our temporary files, so these rows travel.
        if self.file.scratch:
            from slopewise.sources.frames import Slice

            return Slice, (self._read(None).to_dict(), self.rows)
        return super().__reduce_ex__(protocol)

    def _read(self, names: list[str] | None) -> pl.DataFrame:
        with self.file.open() as stream, reading(self.file.label):
            scan = _scan(stream, self.parquet).slice(self.start, self.rows)
            return (scan if names is None else scan.select(by_name(scan, names))).collect()

    def load(self, columns: Mapping[str, Mode]) -> Loaded:
        return Loaded(self._read(list(columns)).to_dict(), self.rows)


def by_name(scan: pl.LazyFrame, names: Sequence[str]) -> pl.Expr:
    """Unlike pl.col, this does not take the name "*" or "^x$" for a pattern."""
    places = {name: place for place, name in enumerate(scan.collect_schema())}
    return pl.nth([places[name] for name in names])


class Columnar(Part):
    def __init__(self, file: File, parquet: bool) -> None:
        self._file, self._parquet, self.label = file, parquet, file.label
        with file.open() as stream, reading(file.label):
            scan = _scan(stream, parquet)
            self._schema = scan.collect_schema()
            self._rows: int = scan.select(pl.len()).collect().item()
        self.names = Names(name for name in self._schema if not name.startswith("__index_level_"))

        # Small enough to keep, and so to outlast its file. It is one piece for any columns.
        self.costly = len(parts.cuts(self._rows, 2 * len(self._schema))) == 1

    def dtype(self, name: str) -> pl.DataType:
        return self._schema[name]

    def pieces(self, names: Sequence[str]) -> Sequence[_Slice]:
        """polars decodes only the row groups, and the pages in them, that a slice touches."""
        # Decoding needs room of its own, so these are smaller than slices of a frame.
        cuts = parts.cuts(self._rows, 2 * len(names))
        return [_Slice(self._file, self._parquet, *cut) for cut in cuts]
