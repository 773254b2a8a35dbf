"""Which coefficients the terms give rise to, in R's order and with R's names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np

from slopewise.errors import InputError
from slopewise.formula.terms import WIDEST, Formula, Term, term_label
from slopewise.formula.variables import Variable
from slopewise.numeric.double_double import Integers

INTERCEPT = "(Intercept)"


@dataclass(frozen=True)
class Part:
    """One variable's share in a coefficient: a level, an expansion's column, or just itself."""

    variable: Variable
    level: str | None = None
    reference: str | None = None  # the level that it is measured from, if there is one
    column: int = 1  # of a condition, the first is TRUE and the second FALSE

    @property
    def name(self) -> str:
        """As R has it."""
        if self.variable.is_condition:
            return self.variable.label + ("TRUE" if self.column == 1 else "FALSE")
        own = str(self.column) if self.variable.width > 1 else self.level or ""
        return self.variable.label + own

    @property
    def label(self) -> str:
        """As a paper has it."""
        if self.level is not None:
            return f"{self.variable.columns[0]}: {self.level}"
        label = self.variable.title
        if self.variable.is_condition and self.column == 2:
            return f"not ({label})"
        return f"{label}: {self.column}" if self.variable.width > 1 else label

    @property
    def symbol(self) -> str:
        """As an equation has it: [zone = north] is 1 in that level's rows and 0 in others."""
        if self.variable.is_condition:
            return f"[{self.label}]"
        return self.name if self.level is None else f"[{self.variable.columns[0]} = {self.level}]"

    @property
    def power(self) -> int | None:
        """Of the variable's expression; None for a column of an expansion that is no one power."""
        expansion = self.variable.expansion
        if expansion is None:
            return 1 if self.column == 1 else None
        return expansion.power(self.column)


@dataclass(frozen=True)
class Coefficient:
    name: str
    term: str
    parts: tuple[Part, ...]  # none for the intercept, or for an equation's parameter
    outcome: str | None = None  # whose equation it is in, if the model has several

    @property
    def bare_label(self) -> str:
        """Of one that has no parts."""
        return "Intercept" if self.name == INTERCEPT else self.name

    @property
    def full_name(self) -> str:
        return self.name if self.outcome is None else f"{self.name} [{self.outcome}]"

    @property
    def label(self) -> str:
        own = " × ".join(part.label for part in self.parts) or self.bare_label
        return own if self.outcome is None else f"{own} [{self.outcome}]"


@dataclass(frozen=True, eq=False)
class Strand:
    """A term's columns that share one product of numbers, and so one stored value a row."""

    numbers: tuple[Part, ...]
    factors: tuple[tuple[str, int], ...]  # each factor's label, and 1 if its first level is omitted
    places: Integers  # in [1 X], for each joint level with the first factor varying fastest


@dataclass(frozen=True)
class Layout:
    coefficients: tuple[Coefficient, ...]
    strands: tuple[Strand, ...]
    width: int  # of [1 X]


def lay_out(formula: Formula, levels: Mapping[str, Sequence[str]]) -> Layout:
    coefficients: list[Coefficient] = []
    strands: list[Strand] = []
    for term, omitted in zip(formula.terms, _omitted_levels(formula, levels), strict=True):
        choices = [_choices(part, levels.get(part.label), part.label in omitted) for part in term]
        if (count := len(coefficients) + prod(map(len, choices))) > WIDEST:
            raise InputError(
                f"With {term_label(term)} the model has {count:,} coefficients, past the limit of "
                f"{WIDEST:,}. Drop that term, or merge some levels."
            )
        places: dict[tuple[Part, ...], list[int]] = {}
        for backwards in product(*reversed(choices)):
            parts = backwards[::-1]
            coefficients.append(
                Coefficient(":".join(p.name for p in parts), term_label(term), parts)
            )
            places.setdefault(tuple(p for p in parts if p.level is None), []).append(
                len(coefficients)
            )
        factors = tuple((v.label, int(v.label in omitted)) for v in term if v.label in levels)
        strands += [Strand(numbers, factors, np.array(at)) for numbers, at in places.items()]
    first = [Coefficient(INTERCEPT, INTERCEPT, ())] if formula.intercept else []
    return Layout((*first, *coefficients), tuple(strands), len(coefficients) + 1)


def _choices(variable: Variable, levels: Sequence[str] | None, omit: bool) -> list[Part]:
    if variable.is_condition:
        return [Part(variable, column=2), Part(variable)][omit:]
    if levels is None:
        return [Part(variable, column=column) for column in range(1, variable.width + 1)]
    return [Part(variable, level, levels[0] if omit else None) for level in levels[omit:]]


def _omitted_levels(formula: Formula, levels: Mapping[str, Sequence[str]]) -> list[set[str]]:
    """For each term, the factors that omit their first level, since an earlier term covers it."""
    earlier: list[frozenset[str]] = [frozenset()]
    found, needs_constant = [], not formula.has_constant
    for term in formula.terms:
        labels = _labels(term)
        factors = [part.label for part in term if part.label in levels or part.is_condition]
        omitted = [f for f in factors if any(labels - {f} <= other for other in earlier)]
        if needs_constant and omitted:
            omitted, needs_constant = omitted[1:], False
        found.append(set(omitted))
        earlier.append(labels)
    return found


def _labels(term: Term) -> frozenset[str]:
    return frozenset(part.label for part in term)
