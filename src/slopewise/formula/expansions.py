"""The functions that make several columns of one number. Each is one class, listed below."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
import scipy

from slopewise.engine.summaries.base import Several
from slopewise.engine.summaries.cross_products import CrossProducts
from slopewise.engine.summaries.tally import Tally
from slopewise.errors import InputError
from slopewise.formula.expressions import (
    TRUTHS,
    Call,
    Chain,
    Column,
    Expression,
    arguments_of,
    bare,
    literal,
    number_text,
    syntax_error,
)
from slopewise.formula.moments import check_sums, mean_and_sd, sums_of
from slopewise.numeric.bases import natural_spline, recurrence
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import DoubleDouble, Floats

State: TypeAlias = tuple[float, ...]  # what was learned from the data, frozen with the design

HIGHEST_DEGREE = 20
MOST_SPLINE_COLUMNS = MOST_PAIRS = 100
_TRUTHS = {**TRUTHS, "T": True, "F": False}


class Expansion(ABC):
    """It learns in passes over the rows, until `is_learned`."""

    width: int
    # Whether, beside a constant, its columns span the same curves whichever rows taught it.
    keeps_span: ClassVar[bool] = False
    # Whether its coefficients mean so little that a summary describes its shape in their place.
    is_shape: ClassVar[bool] = False

    @staticmethod
    @abstractmethod
    def read(node: Call, text: str) -> Expansion:
        """From its call in the formula `text`."""

    def is_learned(self, state: State) -> bool:
        return True

    def summarise(self, x: DoubleDouble, state: State) -> Any:
        """A mergeable summary of some finite values, for the next step."""
        raise NotImplementedError

    def learn(self, summary: Any, state: State, argument: Expression) -> State:
        raise NotImplementedError

    @abstractmethod
    def evaluate(self, x: DoubleDouble, state: State) -> list[DoubleDouble]: ...

    @abstractmethod
    def widened(self, argument: Expression, width: int) -> str:
        """Its call, with more columns."""

    def power(self, column: int) -> int | None:
        """If that column, counted from 1, is a plain power of x."""
        return None

    @property
    def cycle(self) -> float | None:
        """The period after which its columns repeat, if they do."""
        return None


def _count(node: Expression | None, what: str, most: int, usage: str, text: str) -> int:
    """1 if it is not given."""
    if node is None:
        return 1
    if (count := literal(node)) is None or not count.is_integer() or not 1 <= count <= most:
        cause = f"{what} must be a whole number from 1 to {most}, as in {usage}."
        raise syntax_error(text, node.at, cause)
    return int(count)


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
        degree = _count(options.get("degree"), "The degree", HIGHEST_DEGREE, usage, text)
        raw = _TRUTHS.get(str(options.get("raw", "FALSE")))
        if raw is None:
            raise syntax_error(text, options["raw"].at, "Write raw=TRUE or raw=FALSE.")
        return Polynomial(degree, raw)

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


@dataclass(frozen=True)
class Spline(Expansion):
    """The state is the knots, ends included, which lie at evenly spaced quantiles.

    Until those are exact it is the rows, and then for each value on either side of a quantile, the
    range that holds it and its rank there.
    """

    width: int
    is_shape = True

    @staticmethod
    def read(node: Call, text: str) -> Spline:
        usage = "ns(x, 4)"
        if (df := arguments_of(node, ("df",), usage, text).get("df")) is None:
            raise syntax_error(text, node.at, f"Say how many columns it makes, as in {usage}.")
        return Spline(_count(df, "The df", MOST_SPLINE_COLUMNS, usage, text))

    def is_learned(self, state: State) -> bool:
        return len(state) == self.width + 1

    def summarise(self, x: DoubleDouble, state: State) -> Several[*tuple[Tally, ...]]:
        ranges = [*zip(state[1::3], state[2::3], strict=True)] or [(-math.inf, math.inf)]
        return Several(*(Tally.of(x.high[(x.high >= a) & (x.high <= b)]) for a, b in ranges))

    def learn(
        self, summary: Several[*tuple[Tally, ...]], state: State, argument: Expression
    ) -> State:
        tallies, rows = summary.parts, state[0] if state else summary.parts[0].rows
        places = np.arange(self.width + 1) * (rows - 1) / self.width
        if state:
            found = [tally.holding(rank) for tally, rank in zip(tallies, state[3::3], strict=True)]
        elif (count := len(tallies[0].cells)) <= self.width and not tallies[0].dropped:
            raise self._too_few(argument, f"there are only {count}")
        else:
            found = [tallies[0].holding(rank) for rank in (*np.floor(places), *np.ceil(places))]
        if any(low < high for low, high, _ in found):
            return rows, *(figure for each in found for figure in each)
        below, above = np.reshape([low for low, _, _ in found], (2, -1))
        return self._apart(below + places % 1 * (above - below), argument)

    def _apart(self, knots: Floats, argument: Expression) -> State:
        """As in R 4.3, a knot that ties with an end moves an eighth of the way to the next."""
        inner, (first, last) = knots[1:-1], knots[[0, -1]]
        inner[inner == first] += (knots[knots > first].min() - first) / 8
        inner[inner == last] -= (last - knots[knots < last].max()) / 8
        if np.unique(knots, return_counts=True)[1].max() > 3:
            raise self._too_few(argument, "so many rows share one that its knots coincide")
        return tuple(knots.tolist())

    def _too_few(self, argument: Expression, cause: str) -> InputError:
        return InputError(
            f"{self.widened(argument, self.width)} needs more than {self.width} distinct values "
            f"of {argument}, and {cause}. Lower the df."
        )

    def evaluate(self, x: DoubleDouble, state: State) -> list[DoubleDouble]:
        return [
            *map(DoubleDouble, natural_spline((x - state[0]).high, np.subtract(state, state[0])))
        ]

    def widened(self, argument: Expression, width: int) -> str:
        return f"ns({argument}, {width})"


@dataclass(frozen=True)
class Season(Expansion):
    """A sine and a cosine of the period, then of half of it, and so on."""

    width: int
    period: float
    is_shape = True

    @staticmethod
    def read(node: Call, text: str) -> Season:
        usage = "season(t, 12), or season(t, 12, 3) for three pairs"
        options = arguments_of(node, ("period", "pairs"), usage, text)
        given = options.get("period", node)
        if not 0 < (period := _constant(given)) < math.inf:
            raise syntax_error(text, given.at, f"The period is a positive number, as in {usage}.")
        return Season(
            2 * _count(options.get("pairs"), "The pairs", MOST_PAIRS, usage, text), period
        )

    def evaluate(self, x: DoubleDouble, state: State) -> list[DoubleDouble]:
        # In degrees, so that the sine of half a turn is exactly zero, and is aliased.
        with np.errstate(invalid="ignore"):
            phase = np.fmod(x.high, self.period) + x.rest
        angles = [360 * k * phase / self.period for k in range(1, self.width // 2 + 1)]
        waves = scipy.special.sindg, scipy.special.cosdg
        return [DoubleDouble(wave(angle)) for angle in angles for wave in waves]

    def widened(self, argument: Expression, width: int) -> str:
        return f"season({argument}, {number_text(self.period)}, {math.ceil(width / 2)})"

    @property
    def cycle(self) -> float:
        return self.period


def _constant(node: Expression) -> float:
    """Of a number, or a product or ratio such as 365.25/7 or 2*pi. NaN for anything else."""
    match node := bare(node):
        case Column("pi"):
            return math.pi
        case Chain(operands, operators) if operators[0] in "*/":
            first, *rest = map(_constant, operands)
            for sign, value in zip(operators, rest, strict=True):
                first = first * value if sign == "*" else first / (value or math.nan)
            return first
    return math.nan if (number := literal(node)) is None else number


EXPANSIONS: dict[str, type[Expansion]] = {"poly": Polynomial, "ns": Spline, "season": Season}
