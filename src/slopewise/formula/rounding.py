"""How the rounding of the input reaches each column, which is what decides aliasing.

Each column is a product of powers of atoms: table columns, or expressions such as log(x). One
rounding of x moves x, x² and x:z together, so it cannot make them look dependent.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from slopewise.formula.arithmetic import HIGHEST_EXACT_POWER
from slopewise.formula.design import Design
from slopewise.formula.expressions import (
    Chain,
    Column,
    Expression,
    Negation,
    Number,
    bare,
    has_steps,
    literal,
)
from slopewise.formula.layout import Part
from slopewise.formula.observations import Observations
from slopewise.formula.variables import Variable
from slopewise.numeric.double_double import Floats

# Spreadsheets and R save 15 digits, so a double from a file may be 16 times coarser than 2^-52.
DOUBLE_ROUNDING = 2.0**-48
FLOAT32_ROUNDING = 2.0**-23
_SAMPLE = 128

Atom: TypeAlias = str | Part  # a table column, or something computed from some


@dataclass(frozen=True, eq=False)
class Rounding:
    """For each atom, its relative rounding times its power in each column of [1 X y]."""

    effects: Floats

    @staticmethod
    def of_doubles(size: int) -> "Rounding":
        """For columns that were each rounded on their own."""
        return Rounding(DOUBLE_ROUNDING * np.eye(size)[1:])

    def select(self, places: list[int]) -> "Rounding":
        return Rounding(self.effects[:, places])


def _powers(node: Expression, power: float) -> Iterator[tuple[Atom, float]]:
    match node := bare(node):
        case Number():
            pass
        case Column(name):
            yield name, power
        case Negation(inner):
            yield from _powers(inner, power)
        case Chain(operands, operators) if operators[0] in "*/":
            for sign, operand in zip(("*", *operators), operands, strict=True):
                yield from _powers(operand, power if sign == "*" else -power)
        case Chain((base, exponent), ("^",)) if (
            (times := literal(exponent)) is not None
            and times.is_integer()
            and abs(times) <= HIGHEST_EXACT_POWER
        ):
            yield from _powers(base, power * times)
        case _:
            yield Part(Variable(str(node), "number", node)), power


def atoms(design: Design) -> dict[Atom, Floats]:
    """Each atom's power in each column of [1 X y]."""
    width = design.layout.width
    owners = [(part, strand.places) for strand in design.layout.strands for part in strand.numbers]
    found: dict[Atom, Floats] = {}
    for part, places in [*owners, (Part(design.formula.response), np.array([width]))]:
        own = _powers(part.variable.expression, part.power) if part.power else [(part, 1.0)]
        for atom, power in own:
            found.setdefault(atom, np.zeros(width + 1))[places] += power
    return found


def _own_rounding(design: Design, name: str) -> float:
    """Whole numbers are held exactly, even past 2^53."""
    return {"float32": FLOAT32_ROUNDING, "whole": 0.0}.get(design.kinds[name], DOUBLE_ROUNDING)


def sensitivities(atoms: Iterable[Atom], observations: Observations) -> Floats:
    """(atoms, 2): sums of squares of each computed atom, and of its change under rounding."""
    computed = [atom for atom in atoms if isinstance(atom, Part)]
    sums = np.zeros((len(computed), 2))
    design, step = observations.design, len(observations) // _SAMPLE + 1
    rows = len(range(0, len(observations), step))
    for total, part in zip(sums, computed, strict=True):
        if has_steps(part.variable.expression):  # a nudge at the threshold is no rounding
            continue
        values = {name: observations.values[name][::step] for name in part.variable.columns}
        with np.errstate(all="ignore"):
            value = design.evaluate(part.variable, values, rows)[part.column - 1]
            total[0] = np.sum(value.high**2)
            for name, column in values.items():
                nudged = {**values, name: column * (1 + _own_rounding(design, name))}
                change = design.evaluate(part.variable, nudged, rows)[part.column - 1] - value
                total[1] += np.nansum(change.high**2)
    return sums


def rounding_of(design: Design, powers: dict[Atom, Floats], sums: Floats) -> Rounding:
    """`sums` are the sensitivities of the computed atoms among `powers`, in order."""
    effects, measured = np.zeros((len(powers), design.layout.width + 1)), iter(sums)
    for effect, (atom, power) in zip(effects, powers.items(), strict=True):
        if isinstance(atom, str):
            effect[:] = power * _own_rounding(design, atom)
        else:
            size, change = next(measured)
            relative = np.sqrt(change / size) if 0 < size < np.inf else 0.0
            effect[:] = power * max(relative, DOUBLE_ROUNDING)
    return Rounding(effects)
