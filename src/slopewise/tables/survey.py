"""The first pass over a table: count each piece's rows and gather evidence on its cells."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import polars as pl

from slopewise.errors import InputError
from slopewise.tables.base import Run
from slopewise.tables.conversion import Conversion, as_rows
from slopewise.tables.evidence import Evidence, examine, examine_copy, needs_reading, of_type
from slopewise.tables.options import Options
from slopewise.tables.parts import Flaw, Loaded, Mode, Part, Piece, Row
from slopewise.tables.storage import Store

_NOWHERE = Store(active=False)


class Want(NamedTuple):
    """How a column is to be loaded."""

    name: str  # in the part
    mode: Mode
    numbers_too: bool = False  # of a copy


@dataclass(frozen=True)
class _Task:
    piece: Piece
    wants: Sequence[Want]
    options: Options
    typed: bool
    parsed_mark: str
    store: Store
    key: Hashable


def _look(task: _Task) -> tuple[Loaded, list[Evidence]] | Flaw:
    try:
        loaded = task.piece.load({want.name: want.mode for want in task.wants})
    except Flaw as flaw:
        return flaw.with_traceback(None)
    columns = [loaded.columns[want.name] for want in task.wants]
    pairs = list(zip(task.wants, columns, strict=True))
    task.store.put({(task.key, want): column for want, column in pairs})
    found = [
        examine_copy(column, want.numbers_too)
        if want.mode == "copy"
        else examine(column, task.options, task.typed, task.parsed_mark)
        for want, column in pairs
    ]
    return replace(loaded, columns={}), found


def _some_rows(names: Sequence[str], task: tuple[Piece, int, int]) -> list[Row]:
    piece, start, stop = task
    loaded = piece.load(dict.fromkeys(names, "copy")).columns
    return as_rows(loaded[name][start:stop] for name in names)


@dataclass(frozen=True)
class Rows:
    """A Partition: a piece's first `rows`, converted."""

    piece: Piece
    rows: int
    columns: Mapping[str, tuple[Want | None, Conversion]]  # no Want if this part lacks the column
    store: Store
    key: Hashable
    beyond: int = 0  # further rows of the piece, which are not data

    def read(self) -> pl.DataFrame:
        cells = {
            want: self.store.get((self.key, want)) for want, _ in self.columns.values() if want
        }
        if absent := [want for want, column in cells.items() if column is None]:
            loaded = self.piece.load({want.name: want.mode for want in absent})
            if loaded.rows != self.rows + self.beyond:
                raise InputError("The data changed between two passes. Run again on fixed data.")
            cells |= {want: loaded.columns[want.name] for want in absent}
            self.store.put({(self.key, want): loaded.columns[want.name] for want in absent})
        columns = [
            self._converted(cells[want] if want else None, want, conversion).alias(name)
            for name, (want, conversion) in self.columns.items()
        ]
        columns = [column.head(self.rows) for column in columns] if self.beyond else columns
        return pl.DataFrame(columns) if columns else pl.DataFrame(height=self.rows)

    def only(self, names: Sequence[str]) -> "Rows":
        return replace(self, columns={name: self.columns[name] for name in names})

    def _converted(
        self, cells: pl.Series | None, want: Want | None, conversion: Conversion
    ) -> pl.Series:
        if cells is None:
            return pl.Series(dtype=conversion.dtype).clear(self.rows)
        if conversion.leaves(cells):
            return cells
        key = (self.key, want, repr(conversion))
        if (column := self.store.get(key)) is None:
            column = conversion(cells)
            self.store.put({key: column})
        return column


@dataclass
class Survey:
    """What is known so far of one part."""

    part: Part
    options: Options
    store: Store
    found: dict[Want, Evidence] = field(default_factory=dict)
    rows: list[int] | None = None  # of each piece, if they had to be counted
    skipped: int = 0
    notes: Sequence[str] = ()  # of its pieces

    @property
    def _store(self) -> Store:
        return self.store if self.part.costly else _NOWHERE

    def _key(self, piece: int) -> Hashable:
        return id(self), self.part.revision, piece

    def plan(self, wants: Sequence[Want]) -> tuple[list[Want], list[_Task]]:
        part, unknown = self.part, []
        for want in wants:
            if want in self.found:
                continue
            dtype = part.dtype(want.name)
            if dtype is not None and want.mode == "copy":
                self.found[want] = Evidence(dtypes=[dtype])
            elif dtype is not None and not needs_reading(dtype):
                self.found[want] = replace(of_type(dtype), ends=part.ends(want.name))
            else:
                unknown.append(want)
        pieces = part.pieces([want.name for want in wants])
        if not unknown and (self.rows is not None or all(p.rows is not None for p in pieces)):
            return [], []
        self.found.update({want: Evidence() for want in unknown if not pieces})
        shared = unknown, self.options, part.typed, part.parsed_mark, self._store
        return unknown, [_Task(piece, *shared, self._key(at)) for at, piece in enumerate(pieces)]

    def text(self, start: int, stop: int, height: int, run: Run) -> list[Row]:
        """Up to a few rows before `stop`, in every column."""
        with suppress(InputError):  # from a column that is not used
            if (rows := self.part.rows(start, stop, height)) is not None:
                return rows
            names = list(self.part.names.places)
            tasks = []
            for piece, count in zip(self.part.pieces(names), self.rows or (), strict=False):
                tasks += [(piece, max(start, 0), stop)] if start < count and stop > 0 else []
                start, stop = start - count, stop - count
            return [
                row for rows in run(partial(_some_rows, names), tasks, "Reading") for row in rows
            ]
        return []

    def partitions(self, columns: Mapping[str, tuple[Want | None, Conversion]]) -> list[Rows]:
        pieces = self.part.pieces([want.name for want, _ in columns.values() if want])

        counts = [
            (self.rows or [])[at] if p.rows is None else p.rows for at, p in enumerate(pieces)
        ]
        counted = enumerate(zip(pieces, counts, strict=True))
        return [Rows(one, n, columns, self._store, self._key(at)) for at, (one, n) in counted if n]


def survey(asked: Sequence[tuple[Survey, Sequence[Want]]], run: Run, several: bool) -> None:
    """Fill in the evidence for these columns, in one pass over whatever is not yet known."""
    for known, _ in asked:
        known.part.run_on(run)
    while not _attempt(asked, run, several):
        pass


def _attempt(asked: Sequence[tuple[Survey, Sequence[Want]]], run: Run, several: bool) -> bool:
    """False if a part had to revise its pieces, which each does only a few times."""
    plans = [(known, *known.plan(wants)) for known, wants in asked]
    tasks = [task for _, _, own in plans for task in own]
    results = iter(run(_look, tasks, "Reading") if tasks else ())
    try:
        for known, wants, own in plans:
            merged, before, loads = [Evidence() for _ in wants], 0, list[Loaded]()
            where = f" of {known.part.label}" if several else ""
            for piece, result in enumerate(islice(results, len(own))):
                if isinstance(result, Flaw):
                    known.part.mend(result, piece, before)
                    known.found, known.rows = {}, None
                    return False
                for whole, later in zip(merged, result[1], strict=True):
                    whole.add(later, before, where)
                loads.append(result[0])
                before += result[0].rows
            if own:
                known.found.update(zip(wants, merged, strict=True))
                known.rows = [load.rows for load in loads]
                known.skipped = sum(load.skipped for load in loads)
                known.notes = [note for load in loads for note in load.notes]
        return True
    finally:
        # Stop the threads now, lest they write to a scratch folder that is being removed.
        getattr(results, "close", lambda: None)()
