"""Chooses the rows and columns of a model that the page draws, and says what it chose."""

from functools import partial

import numpy as np

from slopewise.engine.summaries.base import Several, Sums
from slopewise.engine.summaries.left_out import LeftOut
from slopewise.engine.summaries.sample import sample_of
from slopewise.engine.summaries.top_rows import TopRows
from slopewise.errors import InputError, printable, quoted
from slopewise.figures import counted, listed
from slopewise.fitting.frame import ModelFrame
from slopewise.fitting.least_squares import LARGEST, SMALLEST
from slopewise.fitting.words import left_out_sentences
from slopewise.formula.design import Design
from slopewise.formula.layout import Coefficient
from slopewise.formula.learning import no_rows_error
from slopewise.formula.observations import Observations, observe
from slopewise.formula.rounding import DOUBLE_ROUNDING, FLOAT32_ROUNDING
from slopewise.formula.variables import Variable
from slopewise.numeric.double_double import Floats
from slopewise.teaching.explorer.classes import (
    classes_of,
    count_amounts,
    drawn_classes,
    rare_classes_error,
)
from slopewise.teaching.explorer.page import Column, Drawn

MOST_ROWS = 500  # more would hide each other, and slow a drag on a phone
MOST_COLUMNS = 20
_DIGITS = 12  # the page works in doubles, and needs the last few digits to place its marks


def _summarise(seed: int, rows: Observations) -> Several[TopRows, Sums, Sums, LeftOut]:
    sample = sample_of(rows.batch, MOST_ROWS, seed=seed)
    return Several(sample, Sums(len(rows)), Sums(count_amounts(rows)), rows.left_out)


def choose_rows(frame: ModelFrame, seed: int) -> tuple[Drawn, str, list[str]]:
    """What to draw, a sentence that counts its rows, and a sentence for each other choice."""
    design = frame.design
    if not design.formula.terms:
        raise InputError("The explorer needs a predictor to draw against. Name one after the ~.")
    found = frame.fold(partial(_summarise, seed), "Choosing rows")
    sample, complete, amounts, left_out = found.parts
    if not complete.total:
        raise no_rows_error(left_out)
    if complete.total == 1:
        raise InputError("Only one row is complete, and a line needs two. Add rows, or fill gaps.")
    rows = observe(design, sample.batch)
    sampled = complete.total > len(rows)
    where = f"every row{' of the sample' if sampled else ''}, to {_DIGITS} digits"
    mend = f"{'Try another --seed, or c' if sampled else 'C'}hoose a column that varies."

    response, ys = design.formula.response, rows.response.high
    classes = classes_of(design, amounts.total)
    if design.is_factor(response) and not _varies(ys):
        raise rare_classes_error(_shown(response.title), classes[int(ys[0])], len(rows))
    if not _varies(ys):
        raise InputError(f"The response {_shown(response.label)} is the same in {where}. {mend}")
    pairs = zip(design.coefficients, rows.columns.dense().T, strict=True)
    columns = {coefficient: values for coefficient, values in pairs if coefficient.parts}
    flat = [each.name for each, values in columns.items() if not _varies(values)]
    alike = (
        f"{listed([*map(_shown, flat)])} {'is' if len(flat) == 1 else 'are'} the same in {where}"
    )
    if len(flat) == len(columns):
        raise InputError(f"There is no line to draw: {alike}. {mend}")
    # Numbers make a better first picture than the 0 and 1 of a category.
    varying = sorted((each for each in columns if _varies(columns[each])), key=_is_coded)
    shown = varying[:MOST_COLUMNS]

    notes = [*map(printable, left_out_sentences(left_out, frame.vanished, complete.total))]
    if sampled:
        notes.append(
            f"The page draws a random sample of {len(rows):,} of the {complete.total:,} complete "
            f"rows (seed {seed}), and its figures are the sample's. slopewise fit uses every row."
        )
    if flat:
        notes.append(f"Not drawn: {alike}.")
    if beyond := [_shown(each.name) for each in varying[MOST_COLUMNS:]]:
        notes.append(f"Not drawn, since the page holds {MOST_COLUMNS} columns: {listed(beyond)}.")
    names: list[str] = []
    if classes:
        names, ys, said = drawn_classes(design, classes, ys)
        notes += said
    up = _column(design, response.label, [response], ys)
    across = [_predictor(design, each, columns[each]) for each in shown]
    drawn = Drawn(up, across, rows.numbers.tolist(), design.formula.intercept, sampled, names)
    count = counted(complete.total, "row")
    summary = f"A sample of {len(rows):,} of {count}" if sampled else count
    summary += f"; {left_out.rows:,} more left out." if left_out.rows else "."
    summary += " Lines use one predictor at a time." if len(columns) > 1 and not classes else ""
    summary += " The maps use two predictors at a time." if len(columns) > 2 and classes else ""
    return drawn, summary, notes + _model_notes(design, shown, bool(classes))


def _varies(values: Floats) -> bool:
    half = values / 2  # the range of two huge values would overflow
    return bool(np.ptp(half) > 10.0**-_DIGITS * np.abs(half).max())


def _is_coded(coefficient: Coefficient) -> bool:
    return any(part.level is not None for part in coefficient.parts)


def _is_date(design: Design, variable: Variable) -> bool:
    return variable.kind == "column" and design.kinds[variable.columns[0]] == "date"


def _shown(label: str) -> str:
    return quoted(label.replace("`", ""))


def _predictor(design: Design, coefficient: Coefficient, values: Floats) -> Column:
    parts = coefficient.parts
    names = [part.symbol for part in parts]
    return _column(design, " × ".join(names), [part.variable for part in parts], values)


def _column(design: Design, label: str, variables: list[Variable], values: Floats) -> Column:
    size = np.abs(values).max()
    if not SMALLEST <= size <= LARGEST:
        raise InputError(
            f"{_shown(label)} is too {'small' if size < 1 else 'large'} to draw: its size must lie "
            f"between {SMALLEST:g} and {LARGEST:g}. Change its units, or correct an extreme cell."
        )
    kinds = {design.kinds[name] for variable in variables for name in variable.columns}
    rounding = FLOAT32_ROUNDING if "float32" in kinds else DOUBLE_ROUNDING
    date = len(variables) == 1 and _is_date(design, variables[0])
    return Column(printable(label.replace("`", "")), values.tolist(), rounding, date)


def _model_notes(design: Design, shown: list[Coefficient], has_classes: bool) -> list[str]:
    """Where the page's lines, planes and maps are not the formula's own model."""
    notes = []
    width = len(design.coefficients) - design.formula.intercept
    if has_classes and width > 2:
        notes.append(
            f"The maps are fitted to two of the {width:,} predictor columns, ignoring the others. "
            "slopewise fit takes them together."
        )
    if not has_classes and width > 1:
        notes.append(
            "Each line is fitted to one predictor, ignoring the other. The plane has both."
            if width == len(shown) == 2
            else f"Each line is fitted to one of the {width:,} predictor columns, and each plane "
            "to two, ignoring the others. slopewise fit takes them together."
        )
    if coded := [part for each in shown for part in each.parts if part.level is not None]:
        example = printable(coded[0].symbol)
        notes.append(f"A category is drawn as a number: {example} is 1 where that holds, else 0.")
    if not design.formula.intercept:
        notes.append(
            "The formula has no intercept, but the logistic map fits one."
            if has_classes
            else "The formula has no intercept, so the first view starts with it held at zero. "
            "The other views fit one."
        )
    variables = [design.formula.response, *design.formula.variables]
    if any(_is_date(design, variable) for variable in variables):
        notes.append("Dates count in days since 1970-01-01, so a slope along one is per day.")
    return notes
