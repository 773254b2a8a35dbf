"""The rows that `fit` would use, held in fractions."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from slopewise.engine.fold import merged
from slopewise.engine.summaries.left_out import LeftOut
from slopewise.errors import InputError, quoted
from slopewise.figures import listed
from slopewise.fitting.frame import ModelFrame
from slopewise.fitting.least_squares import least_squares
from slopewise.formula.back_transform import back_transform
from slopewise.formula.cells import codes_of
from slopewise.formula.design import Design
from slopewise.formula.layout import Part
from slopewise.formula.learning import no_rows_error
from slopewise.formula.variables import Variable
from slopewise.teaching.elimination import Matrix, Vector
from slopewise.teaching.steps.arithmetic import Cells, as_typed
from slopewise.teaching.steps.least_squares import Problem

MOST_ROWS = 10_000
MOST_COEFFICIENTS = 20
MOST_MEGABYTES = 100


@dataclass(frozen=True)
class Sample:
    rows: Sequence[int]  # their numbers in the table
    left_out: LeftOut
    cells: Cells
    levels: Mapping[str, Sequence[str]]  # each row's, by the factor's label

    @property
    def design(self) -> Design:
        return self.cells.design

    @cached_property
    def _evaluated(self) -> dict[str, tuple[Matrix, bool]]:
        response = self.design.formula.response
        variables = ([response] if response.label not in self.levels else []) + self.design.numeric
        return {variable.label: self.cells.evaluate(variable) for variable in variables}

    @property
    def rounded(self) -> list[str]:
        """The variables that could not be kept exact."""
        return [label for label, (_, exact) in self._evaluated.items() if not exact]

    def column(self, part: Part) -> Vector:
        if part.level is not None:
            return tuple(
                Fraction(level == part.level) for level in self.levels[part.variable.label]
            )
        return self._evaluated[part.variable.label][0][part.column - 1]

    @property
    def y(self) -> Vector:
        return self.column(Part(self.design.formula.response))

    def in_own_units(self, value: Fraction) -> tuple[str, float] | None:
        """The response's column and the value in its units, if it was transformed and can be."""
        response, columns = self.design.formula.response, self.cells.columns
        ranges = {n: (float(min(columns[n])), float(max(columns[n]))) for n in response.columns}
        back = back_transform(response.expression, self.design.constants, ranges)
        return (back.column, float(back(np.array(float(value))))) if back and back.steps else None


def read_sample(frame: ModelFrame) -> Sample:
    design = frame.design
    _check_size(frame.source.rows, MOST_ROWS, "The table", "rows")
    batches = list(frame.each(lambda observations: observations, "Reading"))
    left_out = merged(batch.left_out for batch in batches)
    if not (rows := [int(number) for batch in batches for number in batch.numbers]):
        raise no_rows_error(left_out)
    table = pl.concat(batch.batch.frame for batch in batches)
    if text := [name for name in batches[0].values if design.kinds[name] == "text"]:
        raise InputError(
            f"The working compares only numbers, and {quoted(text[0])} holds text. Write that "
            "column as a term of its own."
        )

    def levels(factor: Variable) -> list[str]:
        names = design.levels[factor.label]
        return [names[code] for code in codes_of(table[factor.columns[0]], names)]

    factors = filter(design.is_factor, [design.formula.response, *design.formula.variables])
    cells = Cells(design, {name: as_typed(table[name]) for name in batches[0].values}, len(rows))
    return Sample(rows, left_out, cells, {factor.label: levels(factor) for factor in factors})


def _check_size(size: int, most: int, what: str, things: str) -> None:
    if size > most:
        raise InputError(
            f"{what} has {size:,} {things}, and the working is shown for at most {most:,}. "
            f"Use slopewise fit, which takes the same formula and table, or give fewer {things}."
        )


def check_files(paths: Iterable[Path]) -> None:
    """Rows can be counted only by reading them, which is not worth the wait for a huge file."""
    size = sum(path.stat().st_size for path in paths) // 10**6
    _check_size(size, MOST_MEGABYTES, "The table", "megabytes")


def check_width(size: int, things: str) -> None:
    _check_size(size, MOST_COEFFICIENTS, "The formula", things)


def linear_problem(frame: ModelFrame, sample: Sample) -> Problem:
    """Without the aliased columns, since the normal equations would have no one solution."""
    coefficients = frame.design.coefficients
    check_width(len(coefficients), "coefficients")
    # Only `fit` can tell a column that repeats others to within the rounding of the table.
    aliased = least_squares(frame).solution.aliased
    kept = [found for found, out in zip(coefficients, aliased, strict=True) if not out]
    if not kept:
        names = listed([coefficient.name for coefficient in coefficients])
        raise InputError(f"There is nothing to fit, since {names} is 0 in every row.")
    ones = (Fraction(1),) * len(sample.rows)
    columns = tuple(
        tuple(math.prod(row[1:], start=row[0]) for row in zip(*factors, strict=True))
        for factors in ([*map(sample.column, found.parts)] or [ones] for found in kept)
    )
    names_kept = tuple(coefficient.name for coefficient in kept)
    return Problem(names_kept, columns, sample.y, frame.design.formula.intercept)
