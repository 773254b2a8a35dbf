"""The table of readings: what each row measured, how precisely, and which rows are replicates."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from slopewise.engine.summaries.base import Batch
from slopewise.errors import InputError, quoted
from slopewise.fitting.frame import column_roles
from slopewise.fitting.new_rows import Notes, new_rows
from slopewise.formula.cells import gaps_of, numbers_of
from slopewise.formula.design import Design, values_of
from slopewise.formula.expressions import spelled
from slopewise.numeric.double_double import DoubleDouble, Flags, Floats, Integers
from slopewise.tables.base import Role, Run, Source, Table

MOST_READINGS = 5_000_000


@dataclass(frozen=True, eq=False)
class Readings:
    """Arrays over all the rows of a table."""

    response: Floats  # on the model's scale; NaN in a row that cannot be used
    variances: Floats  # one over the weight, less its factor in x; NaN if it is not known
    codes: Mapping[str, Integers]
    known: Floats | None  # the true x, if the table has that column
    samples: pl.Series | None
    notes: Notes


def select_readings(
    design: Design, table: Table, run: Run, sample: str | None, known: bool
) -> tuple[Source, dict[str, str]]:
    """The columns that are needed, and the table's name for each of the model's."""
    x, weights = design.numeric_columns[0], design.weights
    roles = column_roles(design.factors)
    roles |= {name: Role.TEXT for name in roles if design.kinds[name] == "text"}
    numbers = [*design.formula.response.columns, *([x] if known else [])]
    numbers += [
        name for name in (weights.columns if weights else []) if name != x and table.find(name)
    ]
    roles |= dict.fromkeys(numbers, Role.NUMBER)
    names = {name: table.resolve(name) for name in roles}
    wanted = {names[name]: role for name, role in roles.items()}
    if sample is not None:
        wanted.setdefault(sample, Role.TEXT)
    source = table.select(wanted, run)
    if source.rows > MOST_READINGS:
        raise InputError(
            f"{source.rows:,} readings are more than the limit of {MOST_READINGS:,}. "
            "Calibrate the table in parts."
        )
    return source, names


def readings_of(
    design: Design, frame: pl.DataFrame, standards: tuple[float, float], samples: pl.Series | None
) -> Readings:
    """`frame` has the model's names for its columns."""
    x, response, rows = design.numeric_columns[0], design.formula.response, frame.height
    known = None
    if x in frame:
        known = numbers_of(frame[x])
        known = np.where(np.isfinite(known), known, np.nan)
    # With a standard's value standing in for x, a row can fail only by its factors.
    stand_in = frame.with_columns(pl.repeat(standards[1], rows, eager=True).alias(x))
    as_numbers = replace(design, kinds={**design.kinds, x: "number"})
    placed = new_rows(as_numbers, Batch(stand_in, range(1, rows + 1)))
    notes, missing = placed.notes, np.zeros(rows, dtype=bool)
    for name in response.columns:
        if (gaps := gaps_of(frame[name])) is not None:
            notes.add(gaps, f"{quoted(name)} is missing")
            missing |= gaps
    values = values_of(frame, response.columns)
    measured = design.evaluate(response, values, rows)[0].high
    undefined = ~np.isfinite(measured) & ~missing
    notes.add_undefined(undefined, design, [response], values, response.label)
    usable = placed.usable & ~missing & ~undefined
    variances = _variances(design, frame, standards, usable, notes)
    return Readings(
        np.where(usable, measured, np.nan), variances, design.codes(frame), known, samples, notes
    )


def _variances(
    design: Design, frame: pl.DataFrame, standards: tuple[float, float], usable: Flags, notes: Notes
) -> Floats:
    """What the row's own cells say of its variance. `Curve.scatter` gives the factor in x."""
    weights, x, rows = design.weights, design.numeric_columns[0], frame.height
    own = [] if weights is None else [name for name in weights.columns if name != x]
    if weights is None or not own:
        return np.ones(rows)
    if absent := [name for name in own if name not in frame]:
        notes.add(
            usable,
            f"an interval needs the reading's weight: add the column {quoted(absent[0])}, or fit "
            f'with the rule itself, such as the weights "1/{spelled(x)}^2"',
        )
        return np.full(rows, np.nan)
    cells, ones = values_of(frame, own), dict.fromkeys(own, DoubleDouble(np.ones(rows)))

    def variances_at(place: float) -> Floats:
        at = {x: DoubleDouble(np.full(rows, place))}
        weight, unit = (design.evaluate(weights, v | at, rows)[0].high for v in (cells, ones))
        with np.errstate(all="ignore"):
            return (unit if x in weights.columns else 1.0) / weight

    low, high = standards
    variances = variances_at(low + 0.7 * (high - low))
    positive = (variances > 0) & (variances < np.inf)
    notes.add(usable & ~positive, f"an interval needs a positive weight in {weights.label}")
    separable = np.isclose(variances, variances_at(low + 0.2 * (high - low)), rtol=1e-9, atol=0)
    notes.add(
        usable & positive & ~separable,
        f"an interval needs a weight that is a function of {x} times one of the other columns",
    )
    return np.where(positive & separable, variances, np.nan)


@dataclass(frozen=True, eq=False)
class Samples:
    """The usable readings, with replicates averaged. Arrays but `of_row` run over the samples."""

    of_row: Integers  # each row's sample; -1 if the row cannot be used
    first: Integers  # the first row of each
    count: Integers
    mean: Floats
    variances: Floats  # of the mean
    squares: Floats  # of the replicates about their weighted mean, each over its variance

    def over_rows(self, values: Floats) -> Floats:
        return np.append(values, np.nan)[self.of_row]


def samples_of(readings: Readings) -> Samples:
    """Rows are replicates if they share a name, any known value, and every factor's level."""
    rows = np.flatnonzero(np.isfinite(readings.response))
    keys = rows
    if readings.samples is not None:
        names = readings.samples.gather(rows)
        names = names.fill_nan(None) if names.dtype.is_float() else names
        named = names.rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
        codes = [np.where(named > 0, named, -rows), *(c[rows] for c in readings.codes.values())]
        if readings.known is not None:  # standards often share one name
            codes.append(np.unique(readings.known[rows], return_inverse=True)[1])
        keys = joint_codes(codes)
    _, first, members, count = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    response, variances = readings.response[rows], readings.variances[rows]
    departures = response - response[first][members]

    def total(values: Floats) -> Floats:
        return np.bincount(members, values, len(count)).astype(np.float64)

    centred = departures - (total(departures / variances) / total(1 / variances))[members]
    of_row = np.full(len(readings.response), -1)
    of_row[rows] = members
    mean = response[first] + total(departures) / count
    with np.errstate(over="ignore"):
        squares = total(centred**2 / variances)
    return Samples(of_row, rows[first], count, mean, total(variances) / count**2, squares)


def joint_codes(codes: list[Integers]) -> Integers:
    """One number for each distinct combination."""
    return np.unique(np.array(codes), axis=1, return_inverse=True)[1].ravel()
