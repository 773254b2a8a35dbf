"""Input files that must not change, and room for what has been read from them."""

import io
import os
import weakref
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from threading import Lock
from typing import Any, BinaryIO

import polars as pl

from slopewise.errors import InputError

MEMORY_BYTES = 200 << 20


class Scratch:
    """A private folder, made when first needed and removed with this object or at exit."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._lock = Lock()
        self._numbers = count()

    def write(self, chunks: Iterable[Any]) -> Path:
        import shutil
        import tempfile

        try:
            with self._lock:
                if self._folder is None:
                    self._folder = Path(tempfile.mkdtemp(prefix="slopewise-"))
                    weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
                path = self._folder / str(next(self._numbers))
            with path.open("wb") as file:
                file.writelines(chunks)
        except OSError as error:
            raise InputError(
                f"Cannot write a temporary file: {error.strerror or error}. "
                "Free some space, or set TMPDIR to a folder that has room."
            ) from error
        return path


@dataclass(frozen=True)
class File:
    path: Path  # absolute, since a worker has another current folder
    label: str
    size: int
    modified: int
    scratch: Scratch | None = None  # set for our own copy of a stream, and keeps it alive

    @classmethod
    def at(cls, path: Path, label: str, scratch: Scratch | None = None) -> "File":
        status = path.stat()
        return cls(path.absolute(), label, status.st_size, status.st_mtime_ns, scratch)

    @classmethod
    def of(cls, chunks: Iterable[bytes], label: str) -> "File":
        scratch = Scratch()
        return cls.at(scratch.write(chunks), label, scratch)

    def check(self) -> None:
        """A file that is gone is left for whatever has to open it to report."""
        try:
            status = os.stat(self.path)
        except OSError:
            return
        # Some network file systems give other machines the time in whole seconds.
        coarse = status.st_mtime_ns == self.modified // 10**9 * 10**9
        if status.st_size != self.size or not (status.st_mtime_ns == self.modified or coarse):
            raise InputError(
                f"{self.label} has changed since it was first read. "
                "Wait until it is complete, then run again."
            )

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        try:
            with self.path.open("rb") as stream:
                yield stream
        except OSError as error:
            raise InputError(f"Cannot read {self.label}: {error.strerror or error}.") from error
        finally:
            self.check()

    def read(self, start: int, length: int) -> bytes:
        with self.open() as stream:
            stream.seek(start)
            return stream.read(max(0, min(length, self.size - start)))


class Store:
    """Parsed columns: in memory up to a budget, then on disk. A pickled copy keeps nothing."""

    def __init__(self, active: bool = True) -> None:
        self._active = active
        self._kept: dict[Hashable, pl.Series | tuple[File, int, int, bool]] = {}
        self._used = 0.0
        self._lock = Lock()
        self._scratch = Scratch()

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (False,)

    def put(self, columns: Mapping[Hashable, pl.Series]) -> None:
        if not self._active or not columns:
            return
        size = sum(map(_size, columns.values()))
        with self._lock:
            fits = self._used + size <= MEMORY_BYTES
            self._used += size * fits
        if fits or any(column.dtype == pl.Object for column in columns.values()):
            self._kept.update({key: column.rechunk() for key, column in columns.items()})
            return
        packed = [_packed(column) for column in columns.values()]
        path = self._scratch.write(chunk for chunks in packed for chunk in chunks)
        file, start = File.at(path, "a temporary file"), 0
        for (key, column), chunks in zip(columns.items(), packed, strict=True):
            length = sum(chunk.nbytes for chunk in chunks)
            self._kept[key] = (file, start, length, column.dtype == pl.Float64)
            start += length

    def get(self, key: Hashable) -> pl.Series | None:
        kept = self._kept.get(key)
        if not isinstance(kept, tuple):
            return kept
        import numpy as np

        file, start, length, doubles = kept
        # Read, not mapped: mapped pages would count as the process's memory.
        data = file.read(start, length)
        return pl.Series(np.frombuffer(data)) if doubles else pl.read_ipc(data).to_series()


def _size(column: pl.Series) -> float:
    # The estimate leaves out the 16 bytes that every string takes besides its letters.
    return column.estimated_size() + (16 * len(column) if column.dtype == pl.String else 0)


def _packed(column: pl.Series) -> list[Any]:
    if column.dtype == pl.Float64:
        return [chunk.to_numpy() for chunk in column.get_chunks()]
    buffer = io.BytesIO()
    column.to_frame().write_ipc(buffer, compat_level=pl.CompatLevel.newest())
    return [buffer.getbuffer()]
