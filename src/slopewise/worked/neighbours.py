"""The nearest neighbours of one point. Distances are compared by their squares, so exactly."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from slopewise.errors import InputError
from slopewise.formula.layout import Part
from slopewise.worked.elimination import Vector
from slopewise.worked.exact import dot, total
from slopewise.worked.least_squares import spread
from slopewise.worked.sample import Sample, check_width

# Two rows differ by this much, on average, in the square of a standardised column.
OTHER_LEVEL = Fraction(2)


@dataclass(frozen=True)
class Measure:
    """A numeric predictor. `variance` is 1 if it is not standardised."""

    name: str
    values: Vector
    at: Fraction
    variance: Fraction

    def square(self, row: int) -> Fraction:
        return (self.values[row] - self.at) ** 2 / self.variance if self.variance else Fraction()


@dataclass(frozen=True)
class Category:
    name: str
    values: Sequence[str]
    at: str

    def square(self, row: int) -> Fraction:
        return OTHER_LEVEL * (self.values[row] != self.at)


@dataclass(frozen=True)
class Search:
    axes: Sequence[Measure | Category]
    k: int

    @cached_property
    def squares(self) -> Vector:
        rows = range(len(self.axes[0].values))
        return tuple(total(axis.square(row) for axis in self.axes) for row in rows)

    @cached_property
    def order(self) -> list[int]:
        """The rows, nearest first."""
        return sorted(range(len(self.squares)), key=self.squares.__getitem__)

    @cached_property
    def tied(self) -> list[int]:
        """The rows at the k-th distance."""
        last = self.squares[self.order[self.k - 1]]
        return [row for row in self.order if self.squares[row] == last]

    @cached_property
    def shares(self) -> dict[int, Fraction]:
        """How much of one place each neighbour takes, nearest first. They add up to k."""
        nearer = self.order[: self.order.index(self.tied[0])]
        share = Fraction(self.k - len(nearer), len(self.tied))
        return dict.fromkeys(nearer, Fraction(1)) | dict.fromkeys(self.tied, share)

    def average(self, y: Vector) -> Fraction:
        return dot(self.shares.values(), (y[row] for row in self.shares)) / self.k

    def probabilities(self, classes: Sequence[str], known: Sequence[str]) -> dict[str, Fraction]:
        found = dict.fromkeys(known, Fraction())
        for row, share in self.shares.items():
            found[classes[row]] += share / self.k
        return found


def search(sample: Sample, k: int) -> Search:
    """The sample's last row is the new point."""
    variables = sample.design.formula.variables
    parts = [Part(v, degree=degree + 1) for v in variables for degree in range(v.degree)]
    if not parts:
        raise InputError("Distances need a predictor. Name one after the ~.")
    check_width(len(parts), "predictors")

    def axis(part: Part) -> Measure | Category:
        if levels := sample.levels.get(part.variable.label):
            return Category(part.variable.columns[0], levels[:-1], levels[-1])
        column = sample.column(part)
        x = column[:-1]
        variance = spread(x, x) / max(len(x) - 1, 1) if len(parts) > 1 else Fraction(1)
        return Measure(part.name, x, column[-1], variance)

    return Search([*map(axis, parts)], k)
