"""Parquet and Arrow IPC files, read a slice at a time."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

import polars as pl

from slopewise.numeric.double_double import Ends
from slopewise.tables import parts
from slopewise.tables.conversion import as_rows
from slopewise.tables.evidence import widest
from slopewise.tables.names import Names
from slopewise.tables.parts import Loaded, Mode, Part, Row, Slice, reading
from slopewise.tables.storage import File

LABELLING_COLUMNS = 40  # of a typed table, in which a row's label is looked for


def _scan(stream: IO[bytes], parquet: bool) -> pl.LazyFrame:
    # Otherwise an offset such as +05:30, in any column, makes polars panic.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    # From an open file, since polars would take a path for a pattern or an address.
    return pl.scan_parquet(stream) if parquet else pl.scan_ipc(stream)


@dataclass(frozen=True)
class _Slice:
    file: File
    parquet: bool
    types: Mapping[str, pl.DataType]  # where they differ from what polars finds
    start: int
    rows: int

    def __reduce_ex__(self, protocol: Any) -> Any:
        # Other machines cannot see our temporary files, so these rows travel.
        if self.file.scratch:
            return Slice, (self._read(None).to_dict(), self.rows)
        return super().__reduce_ex__(protocol)

    def _read(self, names: list[str] | None) -> pl.DataFrame:
        with self.file.open() as stream, reading(self.file.label):
            scan = _scan(stream, self.parquet).slice(self.start, self.rows)
            names = scan.collect_schema().names() if names is None else names
            # polars fails on the gaps in a dictionary that pandas wrote to an IPC file.
            coded = [n for n in names if not self.parquet and self.types.get(n) == pl.Enum]
            cells = (
                scan.select(by_name(scan, [n for n in names if n not in coded])).collect().to_dict()
            )
            for name in coded:
                cells[name] = pl.Series(
                    _ipc_column(stream, name)[name].slice(self.start, self.rows).cast("string")
                )
            return pl.DataFrame({n: c.cast(self.types.get(n, c.dtype)) for n, c in cells.items()})

    def load(self, columns: Mapping[str, Mode]) -> Loaded:
        return Loaded(self._read(list(columns)).to_dict(), self.rows)


def by_name(scan: pl.LazyFrame, names: Sequence[str]) -> pl.Expr:
    """Unlike pl.col, this does not take the name "*" or "^x$" for a pattern."""
    places = {name: place for place, name in enumerate(scan.collect_schema())}
    return pl.nth([places[name] for name in names])


def labelling(schema: pl.Schema) -> list[int]:
    """The places of the columns that show what a row is; empty if none could hold a label."""
    dtypes = schema.dtypes()[:LABELLING_COLUMNS]
    texts = [at for at, dtype in enumerate(dtypes) if dtype in (pl.String, pl.Categorical, pl.Enum)]
    return texts and texts + [at for at, dtype in enumerate(dtypes) if dtype.is_numeric()][:6]


class Columnar(Part):
    def __init__(self, file: File, parquet: bool) -> None:
        self._file, self._parquet, self.label = file, parquet, file.label
        with file.open() as stream, reading(file.label):
            scan = _scan(stream, parquet)
            self._schema = scan.collect_schema()
            self._rows: int = scan.select(pl.len()).collect().item()
        self._types: dict[str, pl.DataType] = {}
        self.names = Names(name for name in self._schema if not name.startswith("__index_level_"))

        # Small enough to keep, and so to outlast its file. It is one piece for any columns.
        self.costly = len(parts.cuts(self._rows, 2 * len(self._schema))) == 1

    def dtype(self, name: str) -> pl.DataType:
        dtype = self._schema[name]
        if dtype == pl.Categorical and name not in self._types:
            with self._file.open() as stream, reading(self.label):
                self._types[name] = _stored_order(stream, self._parquet, name)
        elif isinstance(dtype, pl.Datetime) and str(dtype.time_zone)[0] in "+-":
            self._types[name] = pl.Datetime(dtype.time_unit)
        return self._types.get(name, dtype)

    @cached_property
    def _groups(self) -> list[Any]:
        from pyarrow.parquet import read_metadata

        with self._file.open() as stream, reading(self.label):
            index = read_metadata(stream)
        self._leaves = {index.schema.column(at).path: at for at in range(index.num_columns)}
        return [index.row_group(at) for at in range(index.num_row_groups)]

    def ends(self, name: str) -> Ends | None:
        """From Parquet's index, which spares a large file a pass."""
        dtype = self._schema[name]
        if self.costly or not self._parquet or not (dtype.is_float() or dtype.is_integer()):
            return None
        found = [group.column(self._leaves[name]).statistics for group in self._groups]
        if dtype == pl.Float16 or not all(own and own.has_min_max for own in found):
            return None
        return widest((own.min, own.max) for own in found)

    def rows(self, start: int, stop: int, height: int) -> list[Row]:
        if not (places := labelling(self._schema)):
            return []
        with self._file.open() as stream, reading(self.label):
            scan = _scan(stream, self._parquet).slice(start, stop - start)
            return as_rows(scan.select(pl.nth(places)).collect())

    def pieces(self, names: Sequence[str]) -> Sequence[_Slice]:
        """polars decodes only the row groups, and the pages in them, that a slice touches."""
        # Decoding needs room of its own, so these are smaller than slices of a frame.
        cuts = parts.cuts(self._rows, 2 * len(names))
        return [_Slice(self._file, self._parquet, self._types, *cut) for cut in cuts]


def _ipc_column(stream: IO[bytes], name: str) -> Any:
    from pyarrow.feather import read_table

    return read_table(stream, [name])


def _stored_order(stream: IO[bytes], parquet: bool, name: str) -> pl.DataType:
    """polars drops the order of a dictionary, which pandas and R mean as that of the levels.

    Its own Categorical is stored as the values come, which means nothing.
    """
    from pyarrow.parquet import ParquetFile

    if parquet:
        file = ParquetFile(stream)
        schema = file.schema_arrow
        tables: Iterator[Any] = (
            file.read_row_group(at, [name]) for at in range(file.num_row_groups)
        )
    else:
        schema = (table := _ipc_column(stream, name)).schema
        tables = iter([table])
    if any(key.startswith(b"_PL_") for key in schema.field(name).metadata or ()):
        return pl.Categorical()
    arrays = (array for table in tables for array in table[name].chunks)
    levels = dict.fromkeys(level for array in arrays for level in array.dictionary.to_pylist())
    return pl.Enum([level for level in levels if level is not None])
