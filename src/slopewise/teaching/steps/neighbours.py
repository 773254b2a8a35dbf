"""The nearest neighbours of one point. Distances are compared by their squares, so exactly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

from slopewise.errors import InputError
from slopewise.formula.expressions import bare
from slopewise.formula.layout import Part
from slopewise.formula.variables import Variable
from slopewise.models.neighbours.search import MISMATCH
from slopewise.teaching.elimination import Vector
from slopewise.teaching.exact import Surd, decimal, dot, total
from slopewise.teaching.steps.least_squares import spread
from slopewise.teaching.steps.sample import Sample, check_width

OTHER_LEVEL = Fraction(MISMATCH)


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
    by_distance: bool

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

    @property
    def is_hit(self) -> bool:
        """Whether some row lies at the new point itself."""
        return not self.squares[self.order[0]]

    @cached_property
    def weights(self) -> dict[int, Fraction]:
        """Each share or, by distance, share/d. A root that is no fraction keeps 30 digits."""
        if not self.by_distance:
            return self.shares
        if self.is_hit:
            return {row: share * (not self.squares[row]) for row, share in self.shares.items()}
        nearness = {row: Surd(1 / self.squares[row]) for row in self.shares}
        return {
            row: self.shares[row] * (root.rational or Fraction(decimal(root)))
            for row, root in nearness.items()
        }

    @property
    def is_exact(self) -> bool:
        if not self.by_distance or self.is_hit:
            return True
        return all(Surd(self.squares[row]).rational for row in self.shares)

    @cached_property
    def weight(self) -> Fraction:
        return total(self.weights.values())

    def average(self, y: Vector) -> Fraction:
        return dot(self.weights.values(), (y[row] for row in self.weights)) / self.weight

    def probabilities(self, classes: Sequence[str], known: Sequence[str]) -> dict[str, Fraction]:
        return {
            name: total(w for row, w in self.weights.items() if classes[row] == name) / self.weight
            for name in known
        }


def for_neighbours(sample: Sample) -> Sample:
    """As in `fit`: each predictor once, with no products or poly(), and true/false as classes."""
    design, levels = sample.design, dict(sample.levels)
    axes: dict[object, Variable] = {}
    for variable in design.formula.variables:
        if design.is_factor(variable):
            axes[variable.columns[0]] = variable
        else:
            number = bare(variable.expression)
            axes[number] = Variable(str(number), "number", number)
    if not axes:
        raise InputError("Distances need a predictor. Name one after the ~.")
    check_width(len(axes), "predictors")
    response, classes = design.formula.response.label, design.classes
    if classes and response not in levels:
        levels[response] = [classes[int(value)] for value in sample.y]
    formula = replace(design.formula, terms=tuple((axis,) for axis in axes.values()))
    design = replace(design, formula=formula, levels={**design.levels, response: classes})
    return replace(sample, cells=replace(sample.cells, design=design), levels=levels)


def search(sample: Sample, k: int, by_distance: bool) -> Search:
    """The sample is one `for_neighbours`, and its last row is the new point."""
    variables = sample.design.formula.variables

    def axis(variable: Variable) -> Measure | Category:
        if sample.design.is_factor(variable):
            levels = sample.levels[variable.label]
            return Category(variable.columns[0], levels[:-1], levels[-1])
        column = sample.column(Part(variable))
        x = column[:-1]
        variance = spread(x, x) / max(len(x) - 1, 1) if len(variables) > 1 else Fraction(1)
        return Measure(variable.label, x, column[-1], variance)

    return Search([*map(axis, variables)], k, by_distance)
