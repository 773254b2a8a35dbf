"""What a fitted model can do, whatever its method: predict, and be saved."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any, Unpack

import polars as pl

from slopewise.document.shown import Shown
from slopewise.engine.choice import announce, run_on
from slopewise.engine.fold import each_frame, each_partition
from slopewise.engine.summaries.base import Batch
from slopewise.files import PathLike
from slopewise.fitting.frame import batch_rows
from slopewise.fitting.new_rows import new_source
from slopewise.fitting.storage import Stored, write_model
from slopewise.formula.design import Design
from slopewise.numeric.distributions import check_level
from slopewise.tables.base import ReadOptions, Role, Run, Source, Table
from slopewise.tables.opening import Data, open_new_rows
from slopewise.tables.options import lasting, renewed
from slopewise.tables.writing import write_table


class Fitted(Shown):
    """`inputs` are the files that it came from, which none of its outputs may overwrite."""

    design: Design
    inputs: Sequence[Path]
    reading: Mapping[str, Any] = MappingProxyType({})  # the flags that hold for new rows too

    @property
    def formula(self) -> str:
        return self.design.formula.text

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""

    @abstractmethod
    def report(self, path: PathLike) -> None:
        """Write one HTML page that works offline."""

    @abstractmethod
    def _stored(self) -> Stored:
        """The model as plain data, with its "method"."""

    @abstractmethod
    def _predicting(self, level: float | None) -> Callable[[Batch], pl.DataFrame]:
        """A picklable function that gives one row, with a "note", for each of a batch's."""

    @abstractmethod
    def prediction_guide(self, level: float | None = None) -> list[str]:
        """Sentences that explain the columns of `predict`."""

    def remember(self, reading: Mapping[str, Any]) -> None:
        """Keep the flags that the table was read with, for new rows."""
        self.reading = lasting(reading)

    def save(self, path: PathLike) -> None:
        write_model(path, {**self._stored(), "reading": dict(self.reading)}, self.inputs)

    def predict(self, data: Data, *, level: float | None = None, **options: Any) -> pl.DataFrame:
        """One row for each of the table's. A row that cannot be predicted is null, with a note."""
        return pl.concat(self.predictions(data, level=level, **options))

    def predictions(
        self,
        data: Data,
        *,
        level: float | None = None,
        client: Any = None,
        scheduler: str | None = None,
        **reading: Unpack[ReadOptions],
    ) -> "Predictions":
        """As `predict`, but a frame at a time, for a table larger than memory."""
        task = self._predicting(None if level is None else check_level(level))
        table = open_new_rows(data, **renewed(self.reading, reading))
        run = run_on(client, scheduler, data)
        source = new_source(self.design, table, run)
        announce(source.notes)
        return Predictions(
            table, source, run, partial(_in_pieces, task, batch_rows(self.design.layout.width))
        )


def _in_pieces(task: Callable[[Batch], pl.DataFrame], rows: int, batch: Batch) -> pl.DataFrame:
    return pl.concat(map(task, batch.pieces(rows)))


@dataclass(frozen=True)
class Predictions:
    """Iterating computes them, in row order."""

    table: Table
    source: Source
    run: Run
    task: Callable[[Batch], pl.DataFrame]

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return each_partition(self.source, self.task, self.run, "Predicting")

    def write(self, path: PathLike, inputs: Sequence[Path]) -> None:
        """Beside the table's own columns, and never over it or the other `inputs`."""
        write_table(path, self._beside_input(path), [*inputs, *self.table.paths])

    def _beside_input(self, path: PathLike) -> Iterator[pl.DataFrame]:
        """The table's own columns first. One that shares a result's name gains "_input"."""
        # Text keeps each cell's spelling, but a typed file needs numbers as numbers.
        typed = Path(path).suffix.lower() in (".xlsx", ".parquet")
        roles = dict.fromkeys(self.table.names, Role.AS_VALUES if typed else Role.AS_IS)
        copied = self.table.select(roles, self.run)
        inputs = each_frame(copied, self.run, "Copying")
        held = next(inputs)
        for results in self:
            # The two selections may be cut into partitions at different rows.
            while held.height < results.height:
                held = pl.concat([held, next(inputs)])
            own, held = held[: results.height], held[results.height :]
            yield own.rename(_renamed(own.columns, results.columns)).hstack(results)


def _renamed(theirs: Sequence[str], ours: Sequence[str]) -> dict[str, str]:
    names = {}
    for name in theirs:
        if name in ours:
            names[name] = f"{name}_input"
            while names[name] in theirs:
                names[name] += "_input"
    return names
