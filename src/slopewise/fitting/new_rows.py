"""New rows under a frozen design, with the reason for each that cannot be predicted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import polars as pl

from slopewise.engine.summaries.base import Batch
from slopewise.engine.views import changed
from slopewise.errors import InputError, quoted
from slopewise.fitting.frame import column_roles
from slopewise.formula.arithmetic import Values
from slopewise.formula.cells import gaps_of, kind_of, level_names, numbers_of
from slopewise.formula.design import Design, values_of
from slopewise.formula.observations import weights_of, why_unusable
from slopewise.formula.variables import Variable
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import Flags, Floats, Integers
from slopewise.tables.base import Role, Run, Source, Table

_MOST_EXPLAINED = 100  # rows of a batch whose undefined values are traced one by one
_KIND_WORDS = {"date": "dates", "boolean": "true and false"}


def _renamed(names: Mapping[str, str], frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([frame[theirs].alias(ours) for ours, theirs in names.items()])


def new_source(
    design: Design, table: Table, run: Run, also: Mapping[str, Role] | None = None
) -> Source:
    """The predictors, read as the fit read them and under its names; any weights and groups."""
    variables = [*design.formula.variables, *design.offsets]
    if design.weights and all(table.find(name) for name in design.weights.columns):
        variables.append(design.weights)
    grouped = design.formula.grouped
    optional = dict.fromkeys(grouped.columns, Role.CATEGORY) | dict.fromkeys(
        grouped.slopes, Role.ANY
    )
    roles = {name: role for name, role in optional.items() if grouped.absorbed or table.find(name)}
    roles |= {**column_roles(variables), **(also or {})}
    roles = {name: role for name, role in roles.items() if name not in design.indicators}
    kinds, numbers = design.given_kinds, {*design.numeric_columns, *design.offset_columns}
    for name in roles.keys() & kinds.keys():
        if kinds[name] == "text":
            roles[name] = Role.TEXT
        elif name in numbers:
            roles[name] = Role.NUMBER
    names = {name: table.resolve(name) for name in roles}
    source = table.select({names[name]: role for name, role in roles.items()}, run)
    return changed(source, partial(_renamed, names))


class Notes:
    """Why a figure is missing or doubtful, for each row."""

    def __init__(self, rows: int) -> None:
        self.texts = pl.Series("note", dtype=pl.String).clear(rows)

    def add_undefined(
        self, rows: Flags, design: Design, variables: Sequence[Variable], values: Values, what: str
    ) -> None:
        """Why the variables are undefined in the flagged rows: in detail for the first of them."""
        places = np.flatnonzero(rows)
        causes = [why_unusable(design, variables, values, at)[0] for at in places[:_MOST_EXPLAINED]]
        self.add(rows, causes + [f"{what} is undefined"] * (len(places) - len(causes)))

    def add(self, rows: Flags, text: str | list[str]) -> None:
        """One text for all the flagged rows, or one for each."""
        if rows.any():
            new = self.texts.clear(len(rows)).scatter(np.flatnonzero(rows), text)
            self.texts = (self.texts + "; " + new).fill_null(self.texts).fill_null(new)


@dataclass(frozen=True, eq=False)
class NewRows:
    design: Design
    usable: Flags  # over the whole batch; the other arrays run over the usable rows
    notes: Notes
    batch: Batch
    values: Values
    codes: Mapping[str, Integers]
    columns: Columns
    offset: Floats | None = None

    def __len__(self) -> int:
        return len(self.batch)

    @cached_property
    def weights(self) -> Floats:
        """NaN, with a note, where a row has none."""
        weighting, weights = self.design.weights, np.ones(len(self.batch))
        if weighting is None:
            return weights
        known = all(name in self.batch.frame for name in weighting.columns)
        weights = weights_of(self.design, self.batch) if known else np.nan * weights
        usable = (weights > 0) & (weights < np.inf)
        needs = f"an interval for a new observation needs a positive weight in {weighting.label}"
        self.note(~usable, needs)
        return np.where(usable, weights, np.nan)

    def spread(self, values: Floats) -> Floats:
        """Over the whole batch, with NaN for the rows that are not usable."""
        whole = np.full(len(self.usable), np.nan)
        whole[self.usable] = values
        return whole

    def note(self, rows: Flags | bool, text: str) -> None:
        flagged = self.usable.copy()
        flagged[self.usable] = rows
        self.notes.add(flagged, text)


@dataclass(frozen=True, eq=False)
class Predicted:
    """What a model says of the usable rows, with NaN for what it cannot say."""

    fitted: Floats
    # The ends on the model's scale, by the prefix of their columns' names.
    intervals: Mapping[str, tuple[Floats, Floats]] = field(default_factory=dict)
    more: Mapping[str, Floats] = field(default_factory=dict)  # further columns, as they stand
    unusual: Flags | bool = False  # the fitted rows hold no such combination of values
    likelier: Floats | None = None  # beside a probability, the place of the likelier class


def new_rows(design: Design, batch: Batch) -> NewRows:
    frame, notes = batch.frame, Notes(len(batch))
    if design.preparation is not None:
        for rows, text in design.preparation.notes(frame):
            notes.add(rows, text)
        batch = Batch(frame := design.preparation.applied(frame, is_new=True), batch.labels)
    usable = np.ones(len(batch), dtype=bool)
    gaps = {name: gaps_of(frame[name]) for name in design.inputs}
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
        if unseen.any():
            levels = design.levels[factor.label]
            notes.add(unseen, _unseen_notes(frame[name].filter(unseen), levels))
        usable &= ~unseen
    values = values_of(frame, design.arguments)
    columns = design.columns(values, codes, len(batch))
    undefined = usable & ~columns.finite()
    notes.add_undefined(undefined, design, design.numeric, values, "a predictor")
    usable &= ~undefined
    if (offset := design.offset(frame)) is not None:
        # No exposure is no fault: it has no events.
        none = design.exposure is not None and numbers_of(frame[design.exposure]) == 0
        undefined = usable & ~(np.isfinite(offset) | (none & (offset < 0)))
        cells = values_of(frame, design.offset_columns)
        notes.add_undefined(undefined, design, design.offsets, cells, "the offset")
        usable &= ~undefined
        offset = offset[usable]
    if not usable.all():
        batch = batch.filter(usable)
        values = {name: column[usable] for name, column in values.items()}
        codes = {label: code[usable] for label, code in codes.items()}
        columns = design.columns(values, codes, len(batch))
    return NewRows(design, usable, notes, batch, values, codes, columns, offset)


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
