"""The rows of a batch that a fit can use, and a count of the others."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from slopewise.engine.summaries.base import Batch
from slopewise.engine.summaries.left_out import NAMED_ROWS, LeftOut
from slopewise.errors import InputError, quoted
from slopewise.formula.arithmetic import Values, why_undefined
from slopewise.formula.cells import codes_of, gaps_of, numbers_of
from slopewise.formula.design import Design, values_of
from slopewise.formula.variables import Variable
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import DoubleDouble, Flags, Floats, Integers


@dataclass(frozen=True, eq=False)
class Observations:
    """Complete rows of positive weight. Each array is computed when it is first wanted."""

    design: Design
    batch: Batch
    left_out: LeftOut = field(default_factory=LeftOut)

    def __len__(self) -> int:
        return len(self.batch)

    @property
    def numbers(self) -> Integers:
        return self.batch.numbers

    @cached_property
    def values(self) -> Values:
        """The table's columns that the formula uses as numbers, the response's among them."""
        design, response = self.design, self.design.formula.response
        names = design.arguments + ([] if design.is_factor(response) else response.columns)
        return values_of(self.batch.frame, names)

    @cached_property
    def codes(self) -> dict[str, Integers]:
        return self.design.codes(self.batch.frame)

    @cached_property
    def columns(self) -> Columns:
        return self.design.columns(self.values, self.codes, len(self))

    @cached_property
    def response(self) -> DoubleDouble:
        """On the model's scale. For a categorical response, the codes of its levels."""
        design, response = self.design, self.design.formula.response
        if design.is_factor(response):
            column = self.batch.frame[response.columns[0]]
            return DoubleDouble.of(codes_of(column, design.levels[response.label]))
        return design.evaluate(response, self.values, len(self))[0]

    @cached_property
    def weights(self) -> Floats | None:
        return None if self.design.weights is None else weights_of(self.design, self.batch)

    @cached_property
    def offset(self) -> Floats | None:
        return self.design.offset(self.batch.frame)

    @property
    def weights_or_ones(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def check(self) -> None:
        """Refuse the first row in which the response or a predictor is not a finite number."""
        design, response = self.design, self.design.formula.response
        finite = self.columns.finite() & np.isfinite(self.response.high)
        if finite.all():
            return
        row = int(np.argmin(finite))
        variables = design.numeric if design.is_factor(response) else [response, *design.numeric]
        cause, mend = why_unusable(design, variables, self.values, row)
        raise InputError(f"Row {self.numbers[row]}: {cause}. {mend}")


def why_unusable(
    design: Design, variables: Iterable[Variable], values: Values, row: int
) -> tuple[str, str]:
    """The cause and the mend, for a row whose columns are not all finite."""
    cells = {name: column[row] for name, column in values.items()}
    for variable in variables:
        if not np.isfinite(design.evaluate(variable, cells, 1)[0].high).all():
            return why_undefined(variable.expression, cells, design.constants)
    return "a power or product of the predictors is too large", "Use larger units."


def weights_of(design: Design, batch: Batch) -> Floats:
    assert design.weights is not None
    values = values_of(batch.frame, design.weights.columns)
    return design.evaluate(design.weights, values, len(batch))[0].high


def observe(design: Design, batch: Batch) -> Observations:
    """Leave out rows with a gap or no weight. Values are not checked: see `Observations.check`."""
    gaps = {name: gap for name in design.kinds if (gap := gaps_of(batch.frame[name])) is not None}
    size = design.exposure or design.trials
    if not gaps and design.weights is None and size is None:
        return Observations(design, batch)
    unusable = np.zeros(len(batch), dtype=bool)
    for gap in gaps.values():
        unusable |= gap
    weightless = _weightless(design, batch, ~unusable)
    unusable |= weightless
    empty = {}
    if size is not None and (nothing := _nothing_of_none(design, batch, size) & ~unusable).any():
        empty, unusable = {size: int(nothing.sum())}, unusable | nothing
    if not unusable.any():
        return Observations(design, batch)
    counts = {name: int(gap.sum()) for name, gap in gaps.items()}
    first = tuple(batch.numbers[unusable][:NAMED_ROWS].tolist())
    left_out = LeftOut(int(unusable.sum()), counts, int(weightless.sum()), first, empty)
    return Observations(design, batch.filter(~unusable), left_out)


def _nothing_of_none(design: Design, batch: Batch, size: str) -> Flags:
    """No event in no exposure, or in no trials, says nothing about the rate."""
    none: Flags = numbers_of(batch.frame[size]) == 0
    return none & (Observations(design, batch).response.high == 0) if none.any() else none


def _weightless(design: Design, batch: Batch, complete: Flags) -> Flags:
    if design.weights is None:
        return np.zeros(len(batch), dtype=bool)
    weights = weights_of(design, batch)
    if (wrong := complete & ~((weights >= 0) & (weights < np.inf))).any():
        row = int(np.argmax(wrong))
        if np.isfinite(weights[row]):
            name = quoted(design.weights.label.strip("`"))
            cause = f"the weight {name} is negative ({weights[row]:.15g})"
            mend = "Correct it, or give the row weight 0 to leave it out."
        else:
            values = values_of(batch.frame, design.weights.columns)
            cause, mend = why_unusable(design, [design.weights], values, row)
            cause = f"the weight {cause}"
        raise InputError(f"Row {batch.numbers[row]}: {cause}. {mend}")
    return complete & ~(weights > 0)
