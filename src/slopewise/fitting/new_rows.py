"""New rows under a frozen design, with the reason for each that cannot be predicted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from slopewise.engine.summaries.base import Batch
from slopewise.errors import InputError, quoted
from slopewise.fitting.frame import column_roles
from slopewise.formula.arithmetic import Values
from slopewise.formula.cells import gaps_of, kind_of, level_names
from slopewise.formula.design import Design, values_of
from slopewise.formula.observations import why_unusable
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import Flags, Floats, Integers
from slopewise.tables.base import Partition, Role, Run, Source, Table

_MOST_EXPLAINED = 100  # rows of a batch whose undefined values are traced one by one
_KIND_WORDS = {"date": "dates", "boolean": "true and false"}


@dataclass(frozen=True)
class _Renamed:
    partition: Partition
    names: Mapping[str, str]

    @property
    def rows(self) -> int:
        return self.partition.rows

    def read(self) -> pl.DataFrame:
        frame = self.partition.read()
        return pl.DataFrame([frame[theirs].alias(ours) for ours, theirs in self.names.items()])


def new_source(
    design: Design, table: Table, run: Run, also: Mapping[str, Role] | None = None
) -> Source:
    """The predictors, read as the fit read them and under its names; the weights if present."""
    variables = list(design.formula.variables)
    if design.weights and all(table.find(name) for name in design.weights.columns):
        variables.append(design.weights)
    roles = {**column_roles(variables), **(also or {})}
    for name in roles.keys() & design.kinds.keys():
        if design.kinds[name] == "text":
            roles[name] = Role.TEXT
        elif name in design.numeric_columns:
            roles[name] = Role.NUMBER
    names = {name: table.resolve(name) for name in roles}
    source = table.select({names[name]: role for name, role in roles.items()}, run)
    schema = {name: source.schema[names[name]] for name in roles}
    partitions = tuple(_Renamed(partition, names) for partition in source.partitions)
    return replace(source, schema=schema, partitions=partitions)


class Notes:
    """Why a figure is missing or doubtful, for each row."""

    def __init__(self, rows: int) -> None:
        self.texts = pl.repeat(None, rows, dtype=pl.String, eager=True).alias("note")

    def add(self, rows: Flags, text: str | list[str]) -> None:
        """One text for all the flagged rows, or one for each."""
        if rows.any():
            new = self.texts.clear(len(rows)).scatter(np.flatnonzero(rows), text)
            self.texts = (self.texts + "; " + new).fill_null(self.texts).fill_null(new)


@dataclass(frozen=True, eq=False)
class NewRows:
    usable: Flags  # over the whole batch; the other arrays run over the usable rows
    notes: Notes
    batch: Batch
    values: Values
    codes: Mapping[str, Integers]
    columns: Columns

    def spread(self, values: Floats) -> Floats:
        """Over the whole batch, with NaN for the rows that are not usable."""
        whole = np.full(len(self.usable), np.nan)
        whole[self.usable] = values
        return whole

    def note(self, rows: Flags, text: str | list[str]) -> None:
        self.notes.add(self.spread(rows.astype(np.float64)) == 1, text)


def new_rows(design: Design, batch: Batch) -> NewRows:
    frame, notes = batch.frame, Notes(len(batch))
    usable = np.ones(len(batch), dtype=bool)
    gaps = {name: gaps_of(frame[name]) for name in design.formula.predictors}
    for name, gap in gaps.items():
        if gap is not None:
            notes.add(gap, f"{quoted(name)} is missing")
            usable &= ~gap
    for name in design.numeric_columns:
        _check_kind(design, frame[name])
    codes = design.codes(frame)
    for factor in design.factors:
        name, unseen = factor.columns[0], codes[factor.label] < 0
        if (gap := gaps[name]) is not None:
            unseen &= ~gap
        notes.add(unseen, _unseen_notes(frame[name].filter(unseen), design.levels[factor.label]))
        usable &= ~unseen
    values = values_of(frame, design.numeric_columns)
    columns = design.columns(values, codes, len(batch))
    undefined = usable & ~columns.finite()
    reasons = [
        why_unusable(design, design.numeric, values, row)[0]
        for row in np.flatnonzero(undefined)[:_MOST_EXPLAINED]
    ]
    notes.add(undefined, reasons + ["a predictor is undefined"] * (undefined.sum() - len(reasons)))
    usable &= ~undefined
    if not usable.all():
        batch = batch.filter(usable)
        values = {name: column[usable] for name, column in values.items()}
        codes = {label: code[usable] for label, code in codes.items()}
        columns = design.columns(values, codes, len(batch))
    return NewRows(usable, notes, batch, values, codes, columns)


def _unseen_notes(cells: pl.Series, levels: Sequence[str]) -> list[str]:
    hints = {level.casefold(): f" (it saw {quoted(level)})" for level in levels}
    return [
        f"the fit saw no level {quoted(name)} of {quoted(cells.name)}"
        + hints.get(name.casefold(), "")
        for name in level_names(cells)
    ]


def _check_kind(design: Design, column: pl.Series) -> None:
    kinds = [design.kinds[column.name], kind_of(column.dtype)]
    if kinds.count("date") == 1 and column.null_count() < len(column):
        then, now = (_KIND_WORDS.get(kind, "numbers") for kind in kinds)
        raise InputError(
            f"{quoted(column.name)} held {then} in the fit but holds {now} here. Give it {then}."
        )


def outside_ranges(rows: NewRows, ranges: Mapping[str, tuple[float, float]]) -> Flags:
    """Flag and note the usable rows that lie beyond a predictor's range."""
    outside = np.zeros(len(rows.batch), dtype=bool)
    for name, column in rows.values.items():
        low, high = ranges[name]
        # The ends may have been stored in single precision.
        slack = 1e-6 * (high - low)
        beyond = (column.high < low - slack) | (column.high > high + slack)
        rows.note(beyond, f"{quoted(name)} is outside the range that was fitted")
        outside |= beyond
    return outside
