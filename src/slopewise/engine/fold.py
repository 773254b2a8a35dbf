"""The fold: reduce each partition to a small summary, and merge these in partition order."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from operator import attrgetter
from typing import TypeVar

import numpy as np
import polars as pl

from slopewise.cores import sharing_cores
from slopewise.engine.summaries.base import Batch, Summary
from slopewise.tables.base import Partition, Run, Source, numbered

Merged = TypeVar("Merged", bound=Summary)
Result = TypeVar("Result")

# A sorted or filtered source carries its rows' numbers in this column, which no table can name.
ROW_NUMBER = "\0row"


def merged(summaries: Iterable[Merged]) -> Merged:
    return reduce(lambda left, right: left.merge(right), summaries)


def fold(source: Source, summarise: Callable[[Batch], Merged], run: Run, label: str) -> Merged:
    """`summarise` must be picklable, and must accept a batch with no rows."""
    with sharing_cores(len(source.partitions)):
        return merged(each_partition(source, summarise, run, label))


def each_partition(
    source: Source, task: Callable[[Batch], Result], run: Run, label: str
) -> Iterator[Result]:
    if not source.partitions:
        return iter([task(Batch(pl.DataFrame(schema=source.schema), range(1, 1)))])
    return iter(run(partial(_on_partition, task), numbered(source.partitions), label))


def each_frame(source: Source, run: Run, label: str) -> Iterator[pl.DataFrame]:
    return each_partition(source, attrgetter("frame"), run, label)


def read_batch(partition: Partition, first: int) -> Batch:
    frame = partition.read()
    if ROW_NUMBER in frame:
        return Batch(frame.drop(ROW_NUMBER), frame[ROW_NUMBER].to_numpy().astype(np.intp))
    return Batch(frame, range(first, first + partition.rows))


def _on_partition(task: Callable[[Batch], Result], item: tuple[Partition, int]) -> Result:
    return task(read_batch(*item))


def read_whole(source: Source, run: Run, label: str = "Reading") -> pl.DataFrame:
    return pl.concat(each_frame(source, run, label))
