"""Dask DataFrames, whose partitions are computed wherever they are read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import polars as pl

from slopewise.tables.base import Run
from slopewise.tables.frames import series
from slopewise.tables.names import Names
from slopewise.tables.parts import Loaded, Mode, Part, reading

_Tasks: TypeAlias = tuple[Mapping[Any, Any], Mapping[Any, Any], Any]  # as a recipe starts


@dataclass(frozen=True)
class _Recipe:
    graph: Mapping[Any, Any]  # only the tasks that this partition needs
    held: Mapping[Any, Any]  # persisted parts that they use: futures or, on a worker, their results
    key: Any
    labels: Mapping[str, Any]
    unordered: frozenset[str]  # categories that differ from one partition to the next
    rows: None = None

    def load(self, columns: Mapping[str, Mode]) -> Loaded:
        import dask

        with reading("the Dask DataFrame", "Check that its compute() works."):
            held = {key: v.result() if _is_future(v) else v for key, v in self.held.items()}
            frame = dask.get({**self.graph, **held}, self.key)
            cells = {name: series(frame[self.labels[name]]) for name in columns}
        for name in self.unordered & cells.keys():
            cells[name] = cells[name].cast(pl.String).cast(pl.Categorical)
        return Loaded(cells, len(frame))


def _is_future(value: Any) -> bool:
    return hasattr(type(value), "result")


def _tasks_of(frame: Any) -> list[_Tasks]:
    from dask.optimization import cull

    delayed = frame.to_delayed()
    graph = dict(delayed[0].__dask_graph__())
    futures = {key: value for key, value in graph.items() if _is_future(value)}
    graph |= dict.fromkeys(futures)
    own = {part.key: cull(graph, [part.key])[0] for part in delayed}
    return [(own[key], {k: futures[k] for k in own[key] if k in futures}, key) for key in own]


class DaskFrame(Part):
    costly = True

    def __init__(self, frame: Any) -> None:
        self._frame, self.names = frame, Names(map(str, frame.columns))
        self._labels = dict(zip(self.names.places, frame.columns, strict=True))
        self._tasks: list[_Tasks] = []

    def run_on(self, run: Run) -> None:
        """Once, since Dask cuts the partitions anew for each choice of columns."""
        if self._tasks:
            return
        self._tasks = _tasks_of(self._frame)
        # After a merge or a sort each partition needs all the others, so it is computed once.
        uses = Counter(key for own, held, _ in self._tasks for key in own.keys() - held.keys())
        if sum(count > 1 for count in uses.values()) >= len(self._tasks) > 1:
            client = getattr(run, "client", None)
            with reading("the Dask DataFrame", "Check that its compute() works."):
                self._frame = client.persist(self._frame) if client else self._frame.persist()
            self._tasks = _tasks_of(self._frame)

    def pieces(self, names: Sequence[str]) -> Sequence[_Recipe]:
        labels = {name: self._labels[name] for name in names}
        unordered = frozenset(
            name
            for name, label in labels.items()
            if (column := self._frame[label]).dtype == "category" and not column.cat.known
        )
        return [_Recipe(*task, labels, unordered) for task in self._tasks]
