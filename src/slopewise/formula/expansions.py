"""The functions that make several columns of one number. Each is one class, listed below."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

from slopewise.engine.summaries.cross_products import CrossProducts
from slopewise.errors import InputError
from slopewise.formula.expressions import Call, Expression, arguments_of, literal, syntax_error
from slopewise.formula.moments import check_sums, mean_and_sd, sums_of
from slopewise.numeric.bases import recurrence
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import DoubleDouble, Floats

State: TypeAlias = tuple[float, ...]  # what was learned from the data, frozen with the design

HIGHEST_DEGREE = 20
_TRUTHS = {"TRUE": True, "True": True, "T": True, "FALSE": False, "False": False, "F": False}


class Expansion(ABC):
    """It learns in passes over the rows, until `is_learned`."""

    width: int
    # Whether, beside a constant, its columns span the same curves whichever rows taught it.
    keeps_span: ClassVar[bool] = False

    @staticmethod
    @abstractmethod
    def read(node: Call, text: str) -> Expansion:
        """From its call in the formula `text`."""

    @abstractmethod
    def is_learned(self, state: State) -> bool: ...

    @abstractmethod
    def summarise(self, x: DoubleDouble, state: State) -> Any:
        """A mergeable summary of some finite values, for the next step."""

    @abstractmethod
    def learn(self, summary: Any, state: State, argument: Expression) -> State: ...

    @abstractmethod
    def evaluate(self, x: DoubleDouble, state: State) -> list[DoubleDouble]: ...

    @abstractmethod
    def widened(self, argument: Expression, width: int) -> str:
        """Its call, with more columns."""

    def power(self, column: int) -> int | None:
        """If that column, counted from 1, is a plain power of x."""
        return None


@dataclass(frozen=True)
class Polynomial(Expansion):
    """The state is the rows, their mean, and then two steps of the recurrence for each degree."""

    width: int
    raw: bool
    keeps_span = True

    @staticmethod
    def read(node: Call, text: str) -> Polynomial:
        usage = "poly(x, 2) or poly(x, 2, raw=TRUE)"
        options = arguments_of(node, ("degree", "raw"), usage, text)
        degree = literal(options["degree"]) if "degree" in options else 1.0
        if degree is None or not degree.is_integer() or not 1 <= degree <= HIGHEST_DEGREE:
            cause = f"The degree must be a whole number from 1 to {HIGHEST_DEGREE}, as in {usage}."
            raise syntax_error(text, options["degree"].at, cause)
        raw = _TRUTHS.get(str(options.get("raw", "FALSE")))
        if raw is None:
            raise syntax_error(text, options["raw"].at, "Write raw=TRUE or raw=FALSE.")
        return Polynomial(int(degree), raw)

    def is_learned(self, state: State) -> bool:
        return self.raw or len(state) == 2 + 2 * self.width

    def summarise(self, x: DoubleDouble, state: State) -> CrossProducts:
        if not state:
            return sums_of(x)
        *_, last, raised = _orthogonal(x, (*state, 0.0, 1.0))
        return CrossProducts.of(Columns.of([last]), DoubleDouble(raised))

    def learn(self, summary: CrossProducts, state: State, argument: Expression) -> State:
        check_sums(summary, argument)
        if not state:
            return summary.rows, mean_and_sd(summary)[0]
        sums, degree = summary.about(np.zeros(3)).matrix, len(state) // 2
        middle = sums[1, 2] / sums[1, 1]
        norm = math.sqrt(max(float((sums[2, 2] - middle * sums[1, 2]).high), 0.0))
        if norm <= 1e-10 * math.hypot(math.sqrt(sums.high[2, 2]), state[-1] if degree > 1 else 0):
            raise InputError(
                f"{self.widened(argument, self.width)} needs more than {self.width} distinct "
                f"values of {argument}, and there are only {degree}. Lower the degree."
            )
        return *state, float(middle.high), norm

    def evaluate(self, x: DoubleDouble, state: State) -> list[DoubleDouble]:
        if not self.raw:
            return [*map(DoubleDouble, _orthogonal(x, state)[1:])]
        with np.errstate(all="ignore"):
            return [x**degree for degree in range(1, self.width + 1)]

    def widened(self, argument: Expression, width: int) -> str:
        return f"poly({argument}, {width}{', raw = TRUE' if self.raw else ''})"

    def power(self, column: int) -> int | None:
        return column if self.raw else None


def _orthogonal(x: DoubleDouble, state: State) -> list[Floats]:
    rows, mean, *steps = state
    with np.errstate(all="ignore"):
        return recurrence((x - mean).high, rows**-0.5, steps)


EXPANSIONS: dict[str, type[Expansion]] = {"poly": Polynomial}
