"""How closely columns move together."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from slopewise.correlation.figures import MOST_COLUMNS, Correlations, NumericTable, correlations
from slopewise.correlation.pairs import pairs_of
from slopewise.correlation.words import correlation_document, line_facts, with_sentences
from slopewise.document.blocks import Document
from slopewise.document.shown import Reported, reported
from slopewise.engine.choice import run_on
from slopewise.errors import InputError, announce, quoted
from slopewise.figures import listed
from slopewise.files import PathLike, check_page
from slopewise.options import check_level
from slopewise.tables.base import ReadOptions, Role, Run, Source, Table
from slopewise.tables.opening import Data, open_table


@dataclass(frozen=True, eq=False, repr=False)
class Correlation(Reported):
    """`pairs` has one row for each pair of columns; `skipped` names those that hold no numbers."""

    pairs: pl.DataFrame
    level: float
    skipped: Sequence[str]
    _found: Correlations
    inputs: Sequence[Path]

    @property
    def columns(self) -> list[str]:
        """Those that were correlated."""
        return list(self._found.names)

    @property
    def lines(self) -> list[dict[str, Any]]:
        """For a lone pair, the regressions of y on x and of x on y."""
        return line_facts(self._found)

    def matrix(self, figure: str = "r") -> pl.DataFrame:
        """The `figure` "r", "spearman", "covariance" or "n", as a square table over `columns`."""
        found = self._found
        squares = {"r": found.r, "spearman": found.ranked[0], "covariance": found.covariance}
        squares["n"] = found.moments.rows.astype(int)
        if figure not in squares:
            raise InputError(
                f"There is no matrix {quoted(figure)}. Use {listed([*squares], word='or')}."
            )
        return pl.DataFrame(dict(zip(found.names, squares[figure], strict=True)), nan_to_null=True)

    def document(self) -> Document:
        return correlation_document(self._found, self.pairs, self.level, self.skipped)

    def page(self) -> Document:
        from slopewise.correlation.charts import correlation_charts

        charts = correlation_charts(self._found, self.pairs)
        return correlation_document(self._found, self.pairs, self.level, self.skipped, *charts)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "columns": self.columns,
            "skipped": list(self.skipped),
            "rows": self._found.rows,
            "level": self.level,
            "spearman_sampled": self._found.is_sampled,
            "pairs": self.pairs.to_dicts(),
            "lines": self.lines,
        }


def correlate(
    data: Data,
    columns: str | Sequence[str] | None = None,
    *,
    level: float = 0.95,
    report: PathLike | None = None,
    client: Any = None,
    scheduler: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Correlation:
    """Covariance, Pearson's r and Spearman's correlation for every pair of `columns` in `data`.

    `columns` is a list or "a,b"; by default, every numeric column. Each pair uses the rows that
    have both of its values. `level`, `report`, `client`, `scheduler` and `reading` are as in `fit`.
    """
    level = check_level(level)
    table = open_table(data, **reading)
    check_page(report, table.paths)
    run = run_on(client, scheduler, data)
    names = _numeric_names(table, run) if columns is None else _chosen_names(table, columns)
    if len(names) > MOST_COLUMNS:
        raise InputError(
            f"{len(names):,} columns are more than the limit of {MOST_COLUMNS}. "
            "Choose some with --columns."
        )
    skipped = [name for name in table.names if name not in names] if columns is None else []
    numbers = NumericTable(names, table.select(dict.fromkeys(names, Role.NUMBER), run), run)
    announce(numbers.source.notes)
    _check_rows(numbers.source)
    found = correlations(numbers)
    pairs = with_sentences(pairs_of(numbers, found, level), level)
    return reported(Correlation(pairs, level, skipped, found, table.paths), report)


def _check_rows(source: Source) -> None:
    if not source.rows:
        raise InputError("The table has column names but no rows. Check the file.")


def _numeric_names(table: Table, run: Run) -> list[str]:
    names = list(table.numeric_names(run))
    if len(names) < 2:
        _check_rows(table.select({table.names[0]: Role.AS_IS}, run))
        has = f"only {quoted(names[0])} holds" if names else "none holds"
        raise InputError(
            f"A correlation needs two numeric columns, but {has} numbers among "
            f"{listed([*map(quoted, table.names)])}. Name two with --columns to see which cell is "
            "in the way, or to use dates or true and false."
        )
    return names


def _chosen_names(table: Table, columns: str | Sequence[str]) -> list[str]:
    items = [columns] if isinstance(columns, str) else list(map(str, columns))
    names = []
    for item in items:
        whole = table.find(item) if len(items) > 1 else None
        names += _split(table, item) if whole is None else [whole]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{quoted(twice[0])} is named twice. Name each column once.")
    if len(names) < 2:
        raise InputError("A correlation needs at least two columns, as in --columns height,weight.")
    return names


def _split(table: Table, text: str) -> list[str]:
    """Cut at commas, except those in backticks or in a name of the table's."""
    pieces = text.split(",")
    longest = 1 + max((name.count(",") for name in table.names), default=0)
    # From each piece on, a reading of the rest; shorter names are tried first.
    readings: dict[int, list[str]] = {len(pieces): []}
    explained: set[int] = set()
    for start in reversed(range(len(pieces))):
        if not pieces[start].strip() and start + 1 in readings:
            readings[start] = readings[start + 1]
        for stop in range(start + 1, min(start + longest, len(pieces)) + 1):
            name = ",".join(pieces[start:stop])
            if (found := table.find(name) or table.find(_bare(name))) is not None:
                explained.update(range(start, stop))
                if stop in readings:
                    readings.setdefault(start, [found, *readings[stop]])
    if 0 in readings:
        return readings[0]
    unknown = [piece for at, piece in enumerate(pieces) if at not in explained and piece.strip()]
    return [table.resolve(_bare(unknown[0]) if unknown else text)]


def _bare(name: str) -> str:
    name = name.strip()
    return name[1:-1] if len(name) > 1 and name[0] == name[-1] and name[0] in "`\"'" else name
