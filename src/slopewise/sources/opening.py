"""From whatever the user has, a file or a frame, to a Table."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias, Unpack

import polars as pl

from slopewise.errors import InputError, quoted
from slopewise.examples import example_path
from slopewise.sources.base import ReadOptions, Role, Run, Source, Table

# Paths or globs, a dict of columns, a pandas, polars or Arrow frame, or a Table.
Data: TypeAlias = Any


@dataclass(frozen=True)
class _Slice:
    frame: pl.DataFrame
    rows: int

    def read(self) -> pl.DataFrame:
        return self.frame


@dataclass(frozen=True)
class _Loaded:
    frame: pl.DataFrame
    paths: tuple[Path, ...] = ()

    @property
    def names(self) -> Sequence[str]:
        return self.frame.columns

    def find(self, name: str) -> str | None:
        alike = [other for other in self.names if other.casefold() == name.casefold()]
        return name if name in alike else alike[0] if len(alike) == 1 else None

    def resolve(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise InputError(f"There is no column {quoted(name)}.")
        return found

    def numeric_names(self, run: Run) -> Sequence[str]:
        return [name for name, kind in self.frame.schema.items() if kind.is_numeric()]

    def select(self, columns: Mapping[str, Role], run: Run) -> Source:
        frame = pl.DataFrame(
            self.frame[name].cast(pl.String) if role is Role.TEXT else self.frame[name]
            for name, role in columns.items()
        )
        count = 1 << (self.frame.height * len(columns) >> 23).bit_length()
        cuts = [self.frame.height * part // count for part in range(count + 1)]
        slices = (_Slice(frame[a:b], b - a) for a, b in zip(cuts, cuts[1:], strict=False))  # noqa: RUF007
        return Source(frame.schema, tuple(slices), (), self.paths, not self.paths)


def open_table(data: Data, **reading: Unpack[ReadOptions]) -> Table:
    if unknown := reading.keys() - ReadOptions.__annotations__.keys():
        raise InputError(f"There is no option {quoted(min(unknown))}.")
    if isinstance(data, _Loaded):
        return data
    if isinstance(data, str | os.PathLike):
        data = [data]
    if isinstance(data, list | tuple):
        names = map(os.fspath, data)
        paths = tuple(example_path(n[8:]) if n.startswith("example:") else Path(n) for n in names)
        return _Loaded(pl.concat(map(_read, paths), how="vertical_relaxed"), paths)
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    frame = pl.DataFrame(data, strict=False)
    return _Loaded(frame.cast({pl.Categorical: pl.String}))


def _read(path: Path) -> pl.DataFrame:
    if not path.is_file():
        raise InputError(f"There is no file {quoted(path)}.")
    if path.suffix == ".parquet":
        return pl.read_parquet(path)
    return pl.read_csv(path, infer_schema_length=None, null_values="NA", try_parse_dates=True)
