"""A formula with all that it learned, which turns rows into columns for fitting and predicting."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
import polars as pl

from slopewise.formula.arithmetic import Constants, Values, evaluate
from slopewise.formula.cells import ColumnKind, codes_of, precise_numbers_of
from slopewise.formula.expressions import Call, Column
from slopewise.formula.layout import Coefficient, Layout, Part, Strand, lay_out
from slopewise.formula.preparation import Preparation
from slopewise.formula.terms import Formula, Term
from slopewise.formula.variables import Variable
from slopewise.numeric.columns import Coded, Columns
from slopewise.numeric.double_double import DoubleDouble, Floats, Integers


@dataclass(frozen=True)
class Design:
    formula: Formula
    kinds: Mapping[str, ColumnKind]  # of every column that a row needs, to be an observation
    weights: Variable | None = None
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by label; reference first
    constants: Constants = field(default_factory=dict)
    exposure: str | None = None  # a column, whose log is one more offset
    trials: str | None = None  # the column that the response counts successes out of
    preparation: Preparation | None = None  # if given, the rest describes the prepared rows

    @cached_property
    def layout(self) -> Layout:
        return lay_out(self.formula, self.levels)

    @property
    def coefficients(self) -> tuple[Coefficient, ...]:
        return self.layout.coefficients

    def is_factor(self, variable: Variable) -> bool:
        if variable.kind != "column":
            return variable.kind == "factor"
        kind = self.kinds[variable.columns[0]]
        # A true/false response counts as 1 and 0.
        return kind == "text" or (kind == "boolean" and variable != self.formula.response)

    @cached_property
    def factors(self) -> list[Variable]:
        """A text column that is only compared counts as one, though it has no coefficients."""
        own = [variable for variable in self.formula.variables if self.is_factor(variable)]
        compared = [Column(n) for n in self.text_columns if all(f.columns != [n] for f in own)]
        return [*own, *(Variable(str(Call("factor", node)), "factor", node) for node in compared)]

    @cached_property
    def column_factors(self) -> dict[str, Variable]:
        """For each of the table's columns that some predictor takes as a factor, the last such."""
        return {factor.columns[0]: factor for factor in self.factors}

    @cached_property
    def column_levels(self) -> dict[str, tuple[str, ...]]:
        return {name: self.levels[factor.label] for name, factor in self.column_factors.items()}

    @cached_property
    def numeric(self) -> list[Variable]:
        return [variable for variable in self.formula.variables if not self.is_factor(variable)]

    @cached_property
    def numeric_columns(self) -> list[str]:
        """The table's columns that the predictors use as numbers."""
        return [name for name in self.arguments if self.kinds[name] != "text"]

    @cached_property
    def text_columns(self) -> list[str]:
        """Those that they compare, as in I(soil == "clay")."""
        return [name for name in self.arguments if self.kinds[name] == "text"]

    @cached_property
    def arguments(self) -> list[str]:
        """Both: the columns whose values the numeric variables are evaluated on."""
        return list(dict.fromkeys(name for part in self.numeric for name in part.columns))

    @property
    def has_dates(self) -> bool:
        return any(self.kinds[name] == "date" for name in self.numeric_columns)

    def partners(self, column: str) -> list[str]:
        """The other columns that share a term with this one, and so change its effect."""
        terms = ([name for part in term for name in part.columns] for term in self.formula.terms)
        shared = dict.fromkeys(name for names in terms if column in names for name in names)
        return [name for name in shared if name != column]

    @property
    def classes(self) -> tuple[str, ...]:
        """Of a response that can be taken for classes; none for a numeric one."""
        response = self.formula.response
        if response.kind == "column" and self.kinds[response.columns[0]] == "boolean":
            return ("FALSE", "TRUE")
        return self.levels[response.label] if self.is_factor(response) else ()

    @cached_property
    def offsets(self) -> tuple[Variable, ...]:
        if self.exposure is None:
            return self.formula.offsets
        log = Call("log", Column(self.exposure))
        return (*self.formula.offsets, Variable(str(log), "number", log))

    @cached_property
    def offset_columns(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.offsets for name in part.columns))

    @property
    def inputs(self) -> list[str]:
        """The table's columns that a prediction needs."""
        return list(dict.fromkeys([*self.formula.predictors, *self.offset_columns]))

    @property
    def indicators(self) -> Mapping[str, str]:
        """Columns that no table has, each with the one whose filled gaps it marks."""
        return {} if self.preparation is None else self.preparation.indicators

    def written(self, terms: Iterable[Term]) -> list[Term]:
        """Less those of the indicators, which a formula's text leaves out."""
        return [term for term in terms if not self.indicators.keys() & {*term[0].columns}]

    @cached_property
    def given_kinds(self) -> Mapping[str, ColumnKind]:
        """Of the columns as the table holds them."""
        return self.kinds if self.preparation is None else self.preparation.given_kinds(self.kinds)

    def offset(self, frame: pl.DataFrame) -> Floats | None:
        return self.offset_at(values_of(frame, self.offset_columns), frame.height)

    def offset_at(self, values: Values, rows: int) -> Floats | None:
        """The sum of the offsets, if there are any."""
        if not self.offsets:
            return None
        parts = [self.evaluate(part, values, rows)[0].high for part in self.offsets]
        with np.errstate(invalid="ignore"):
            return np.asarray(np.sum(parts, axis=0))

    @property
    def weights_label(self) -> str | None:
        return None if self.weights is None else self.weights.label

    def codes(self, frame: pl.DataFrame) -> dict[str, Integers]:
        """For each factor's label, each row's level; -1 if the fit did not see it."""
        return {f.label: codes_of(frame[f.columns[0]], self.levels[f.label]) for f in self.factors}

    def evaluate(self, variable: Variable, values: Values, rows: int) -> list[DoubleDouble]:
        """A numeric variable's columns: one, those of its expansion, or TRUE and FALSE."""
        x = evaluate(variable.expression, values, self.constants)
        if x.high.ndim == 0:
            x = DoubleDouble(np.full(rows, x.high), np.full(rows, x.rest))
        if variable.expansion is None:
            return [x, DoubleDouble(1 - x.high)] if variable.is_condition else [x]
        with np.errstate(all="ignore"):  # a value that is not finite is refused later, by its row
            return variable.expansion.evaluate(x, self.constants.get(variable.label, ()))

    def columns(self, values: Values, codes: Mapping[str, Integers], rows: int) -> Columns:
        evaluated = {part.label: self.evaluate(part, values, rows) for part in self.numeric}
        places, numeric, coded = [], [], []
        for strand in self.layout.strands:
            product = _product(strand.numbers, evaluated)
            if strand.factors:
                coded.append(Coded(strand.places, self._joint_codes(strand, codes), product))
            elif product is not None:
                places.append(strand.places[0])
                numeric.append(product)
        width, intercept = self.layout.width, self.formula.intercept
        return Columns(rows, width, intercept, np.array(places, dtype=np.intp), numeric, coded)

    def _joint_codes(self, strand: Strand, codes: Mapping[str, Integers]) -> Integers:
        if len(strand.factors) == 1:  # a level that the fit did not see, at -1, fills none
            ((label, omitted),) = strand.factors
            size = len(self.levels[label]) - omitted
            return np.array([*[size] * omitted, *range(size), size]).take(codes[label])
        joint, stride = np.zeros((), dtype=np.intp), 1
        filled = np.ones((), dtype=bool)
        for label, omitted in strand.factors:
            code = codes[label] - omitted
            joint, filled = joint + code * stride, filled & (code >= 0)
            stride *= len(self.levels[label]) - omitted
        return np.where(filled, joint, stride)


class Predictors(Protocol):
    """Rows as a model sees them."""

    def __len__(self) -> int: ...

    @property
    def values(self) -> Values: ...

    @property
    def codes(self) -> Mapping[str, Integers]: ...

    @property
    def columns(self) -> Columns: ...

    @property
    def offset(self) -> Floats | None: ...


def values_of(frame: pl.DataFrame, names: Iterable[str]) -> dict[str, DoubleDouble]:
    return {name: precise_numbers_of(frame.get_column(name)) for name in names}


def _product(
    parts: Iterable[Part], evaluated: Mapping[str, list[DoubleDouble]]
) -> DoubleDouble | None:
    product = None
    for part in parts:
        column = evaluated[part.variable.label][part.column - 1]
        if product is not None:
            with np.errstate(all="ignore"):
                column = product * column
        product = column
    return product
