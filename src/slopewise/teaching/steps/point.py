"""The new point for which neighbours are sought, as people type it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from datetime import date, datetime, timedelta
from fractions import Fraction
from typing import Any

import polars as pl

from slopewise.errors import InputError, quoted
from slopewise.figures import counted, listed
from slopewise.fitting.points import example_point, named_values
from slopewise.formula.cells import level_names
from slopewise.formula.variables import Variable
from slopewise.teaching.exact import exact, mean
from slopewise.teaching.operands import listed_values
from slopewise.teaching.steps.sample import Sample


def read_point(at: Any, predictors: list[str]) -> dict[str, Any]:
    """From "x=3, zone=B", a mapping, or one value for each predictor in the formula's order."""
    if isinstance(at, Mapping) or (isinstance(at, str) and "=" in at):
        return named_values(at, predictors)
    values = listed_values(at, r"[,;]")
    if len(values) != len(predictors):
        raise InputError(
            f"--at has {counted(len(values), 'value')}, but the formula has "
            f"{counted(len(predictors), 'predictor')}. {example_point(predictors)}"
        )
    return dict(zip(predictors, values, strict=True))


def with_point(sample: Sample, point: Mapping[str, Any] | None) -> Sample:
    """The sample and one more row, by default at the means and the commonest levels."""
    design, columns, levels = sample.design, dict(sample.cells.columns), dict(sample.levels)
    for name, column in columns.items():
        if name not in design.numeric_columns:
            # Any response will do, so long as the formula is defined for it.
            value = column[0]
        elif point is None:
            value = mean(column)
        else:
            value = _number(point[name], name, design.kinds[name])
        columns[name] = (*column, value)
    for factor in design.factors:
        known, counts = design.levels[factor.label], Counter(levels[factor.label])
        level = max(known, key=counts.__getitem__)
        if point is not None:
            level = _level(point[factor.columns[0]], factor, known)
        levels[factor.label] = (*levels[factor.label], level)
    return replace(sample, cells=replace(sample.cells, columns=columns), levels=levels)


def _number(value: Any, name: str, kind: str) -> Fraction:
    what = f"In --at, {quoted(name)}"
    if kind != "date":
        return exact(value, what)
    try:
        moment = datetime.fromisoformat(str(value).strip())
    except ValueError:
        raise InputError(
            f"{what} is {quoted(value)}, which is not a date. Write it like 2024-03-31."
        ) from None
    since = moment.replace(tzinfo=None) - (moment.utcoffset() or timedelta()) - datetime(1970, 1, 1)
    return Fraction(repr(since / timedelta(days=1)))


def _level(value: Any, factor: Variable, known: tuple[str, ...]) -> str:
    typed = isinstance(value, bool | float | date)
    text = level_names(pl.Series([value]))[0] if typed else str(value).strip()
    alike = [level for level in known if level.casefold() == text.casefold()]
    if text in known or len(alike) == 1:
        return text if text in known else alike[0]
    raise InputError(
        f"In --at, {quoted(factor.columns[0])} is {quoted(text)}, which no row has. "
        f"Choose {listed([quoted(level) for level in known], 10, 'or')}."
    )
