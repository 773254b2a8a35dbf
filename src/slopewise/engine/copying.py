"""Results written beside the rows that they are of."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import polars as pl

from slopewise.engine.fold import each_frame
from slopewise.files import PathLike
from slopewise.tables.base import Role, Run, Table
from slopewise.tables.writing import write_table


def write_beside(
    path: PathLike, table: Table, run: Run, results: Iterable[pl.DataFrame], inputs: Sequence[Path]
) -> None:
    """The table's own columns first, and never over it or the other `inputs`."""
    # Text keeps each cell's spelling, but a typed file needs numbers as numbers.
    typed = Path(path).suffix.lower() in (".xlsx", ".parquet")
    copied = table.select(dict.fromkeys(table.names, Role.AS_VALUES if typed else Role.AS_IS), run)
    write_table(path, _beside(each_frame(copied, run, "Copying"), results), [*inputs, *table.paths])


def _beside(
    inputs: Iterator[pl.DataFrame], results: Iterable[pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    held = next(inputs)
    for found in results:
        # The two may be cut into partitions at different rows.
        while held.height < found.height:
            held = pl.concat([held, next(inputs)])
        own, held = held[: found.height], held[found.height :]
        yield own.rename(_renamed(own.columns, found.columns)).hstack(found)


def _renamed(theirs: Sequence[str], ours: Sequence[str]) -> dict[str, str]:
    """A column that shares a result's name gains "_input"."""
    names = {}
    for name in theirs:
        if name in ours:
            names[name] = f"{name}_input"
            while names[name] in theirs:
                names[name] += "_input"
    return names
