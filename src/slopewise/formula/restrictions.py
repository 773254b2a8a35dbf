"""A closed grammar from text such as "a = 2*b, c = 0" to linear restrictions on coefficients."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from fractions import Fraction
from itertools import pairwise
from typing import TypeAlias

from slopewise.errors import InputError, quoted
from slopewise.figures import listed
from slopewise.formula.expressions import is_name_part, syntax_error
from slopewise.formula.grammar import DEEPEST, LONGEST, LOOKALIKES, NUMBER, NUMPY
from slopewise.formula.layout import Coefficient, Part
from slopewise.options import several

_CONSTANT = -1
_LONGEST_FRACTION = 4096  # bits
_BACKTICKED = re.compile(r"`((?:[^`\\]|\\.)*)`", re.DOTALL)
_WORD = re.compile(r"[^\s=,;+*/-]*")
_EXAMPLE = 'such as "a = b" or "a + 2*b = 1, c = 0"'

# The multiple of each coefficient, by its place, and of the constant 1. Zeros are left out.
_Sum: TypeAlias = dict[int, Fraction]


@dataclass(frozen=True)
class Restriction:
    """The sum of these multiples of the coefficients, by place, equals `target`."""

    text: str
    multiples: dict[int, Fraction]
    target: Fraction


def read_restrictions(
    hypothesis: str | Sequence[str], coefficients: Sequence[Coefficient]
) -> list[Restriction]:
    """Without those that follow from earlier ones."""
    texts = several(hypothesis)
    if not texts or not all(isinstance(text, str) for text in texts):
        raise InputError(f"A hypothesis is text, {_EXAMPLE}, or a list of such texts.")
    if (length := sum(map(len, texts))) > LONGEST:
        raise InputError(
            f"The hypothesis has {length:,} characters and the limit is {LONGEST:,}. "
            "To test many coefficients against zero, give the smaller model to --against."
        )
    names = _Names(coefficients)
    return _independent([each for text in texts for each in _Parser(text, names).restrictions()])


def _plus(left: _Sum, right: _Sum, times: Fraction | int = 1) -> _Sum:
    total = dict(left)
    for place, multiple in right.items():
        total[place] = total.get(place, Fraction(0)) + times * multiple
        if not total[place]:
            del total[place]
    return total


def _independent(restrictions: list[Restriction]) -> list[Restriction]:
    """By elimination in exact fractions, so that no tolerance decides."""
    reduced: dict[int, _Sum] = {}
    kept = []
    for restriction in restrictions:
        rest = _plus(restriction.multiples, {_CONSTANT: restriction.target})
        while (pivot := max(rest, default=_CONSTANT)) in reduced:
            rest = _plus(rest, reduced[pivot], -rest[pivot] / reduced[pivot][pivot])
        if pivot != _CONSTANT:
            reduced[pivot] = rest
            kept.append(restriction)
        elif rest:
            raise InputError(
                f"{quoted(restriction.text)} contradicts the restrictions before it, so they "
                "cannot all hold. Remove one."
            )
    return kept


def _plain(name: str) -> str:
    return "".join(NUMPY.sub("", name).split()).replace("`", "").casefold()


def _is_named(part: Part, name: str) -> bool:
    return _plain(name) in (_plain(part.name), _plain(part.label))


class _Names:
    """Coefficients by their printed names, or failing that without regard to spaces and case."""

    def __init__(self, coefficients: Sequence[Coefficient]) -> None:
        self.coefficients = coefficients
        self.exact: dict[str, list[int]] = {}
        self.loose: dict[str, list[int]] = {}
        for place, coefficient in enumerate(coefficients):
            self.exact.setdefault(coefficient.full_name, []).append(place)
            self.loose.setdefault(_plain(coefficient.full_name), []).append(place)
        labels: dict[str, list[int]] = {}
        for place, coefficient in enumerate(coefficients):
            labels.setdefault(coefficient.label, []).append(place)
        self.loose = {_plain(label): places for label, places in labels.items()} | self.loose
        self.exact = labels | self.exact
        self.reach = 2 * max(map(len, self.exact)) + 8

    def find(self, name: str) -> list[int]:
        return self.exact.get(name) or self.loose.get(_plain(name), [])

    def unknown(self, name: str) -> str:
        members = [c.full_name for c in self.coefficients if _plain(c.term) == _plain(name)]
        if members:
            return (
                f"{quoted(name)} is a term whose coefficients are {listed(members)}. Name those, "
                "or see the full summary for the term as a whole."
            )
        for part in (part for c in self.coefficients for part in c.parts):
            if part.reference is not None and _is_named(replace(part, level=part.reference), name):
                return (
                    f"{quoted(name)} is the reference level, from which the other levels are "
                    "measured. Write 0 in its place."
                )
        names = [coefficient.full_name for coefficient in self.coefficients]
        near = get_close_matches(name, names, 1)
        hint = f"Did you mean {near[0]}?" if near else f"They are {listed(names, 10)}."
        return f"{quoted(name)} is not one of the coefficients. {hint}"


class _Parser:
    """Names hold any signs, as poly(x, 2)1 does, so at each place the longest name is tried."""

    def __init__(self, text: str, names: _Names) -> None:
        self.text, self.names, self.at, self.depth = text, names, 0, 0

    @property
    def next(self) -> str:
        while self.text[self.at : self.at + 1].isspace():
            self.at += 1
        letter = self.text[self.at : self.at + 1]
        return LOOKALIKES.get(letter, letter)

    def takes(self, *signs: str) -> str:
        sign = self.next if self.next in signs else ""
        self.at += len(sign)
        return sign

    def error(self, cause: str, at: int | None = None) -> InputError:
        return syntax_error(self.text, self.at if at is None else at, cause)

    def restrictions(self) -> list[Restriction]:
        found = self.equation()
        while self.takes(",", ";") and self.next:
            found += self.equation()
        if self.next in ("<", ">", "≤", "≥", "≠", "!"):
            raise self.error("A hypothesis states equalities. Write =, and read the interval.")
        if self.next:
            raise self.error("Expected one of + - * / = or a comma here.")
        return found

    def equation(self) -> list[Restriction]:
        start, sides = self.at, [self.side()]
        while self.takes("="):
            self.takes("=")
            sides.append(self.side())
        if len(sides) == 1:
            sides.append(("0", {}))
        found = []
        for (left_text, left), (right_text, right) in pairwise(sides):
            multiples = _plus(left, right, -1)
            if not all(1e-100 < abs(value) < 1e100 for value in multiples.values()):
                raise self.error("The numbers must lie between 1e-100 and 1e100 in size.", start)
            target = -multiples.pop(_CONSTANT, Fraction(0))
            if not multiples:
                raise self.error("This says nothing about any coefficient.", start)
            if not left.keys() - {_CONSTANT}:
                multiples, target = _plus({}, multiples, -1), -target
            found.append(Restriction(f"{left_text} = {right_text}", multiples, target))
        return found

    def side(self) -> tuple[str, _Sum]:
        start, total = self.at, self.sum()
        return self.text[start : self.at].strip(), total

    def sum(self) -> _Sum:
        total = self.product()
        while sign := self.takes("+", "-"):
            total = _plus(total, self.product(), -1 if sign == "-" else 1)
        return total

    def product(self) -> _Sum:
        left = self.operand()
        while True:
            sign, at = self.takes("*", "/"), self.at
            is_number = not left.keys() - {_CONSTANT}
            # A number may stand straight before what it multiplies, as in 2a.
            if not sign and not (is_number and (self.next == "(" or self.name_ahead())):
                return left
            right = self.operand()
            if is_number and sign != "/":
                left, right = right, left
            if right.keys() - {_CONSTANT}:
                raise self.error(
                    "A hypothesis must be linear: coefficients can be multiplied or divided only "
                    "by numbers. For a ratio write a = 2*b, and for an interaction a:b.",
                    at,
                )
            number = right.get(_CONSTANT, Fraction(0))
            if sign == "/" and not number:
                raise self.error("This divides by zero.", at)
            left = _plus({}, left, 1 / number if sign == "/" else number)
            sizes = ((v.numerator * v.denominator).bit_length() for v in left.values())
            if max(sizes, default=0) > _LONGEST_FRACTION:
                raise self.error("This product is too long. Write its value as one number.", at)

    def operand(self) -> _Sum:
        if self.depth > DEEPEST:
            raise self.error(f"The hypothesis nests more than {DEEPEST} deep. Multiply it out.")
        self.depth += 1
        found = self.single()
        self.depth -= 1
        return found

    def single(self) -> _Sum:
        if sign := self.takes("+", "-"):
            return _plus({}, self.operand(), -1 if sign == "-" else 1)
        if number := NUMBER.match(self.text, self.at):
            if math.isinf(value := float(number[0])):
                raise self.error("This number is too large. Use a smaller one.")
            self.at = number.end()
            return _plus({}, {_CONSTANT: Fraction(repr(value))})
        if found := self.name_ahead():
            places, stop = found
            if len(places) > 1:
                name = quoted(self.text[self.at : stop])
                raise self.error(f"{name} could mean {len(places)} coefficients. Rename a column.")
            self.at = stop
            return {places[0]: Fraction(1)}
        if self.takes("("):
            inner = self.sum()
            if not self.takes(")"):
                raise self.error("Expected a closing bracket here.")
            return inner
        if name := self.word():
            raise self.error(self.names.unknown(name))
        raise self.error(f"Expected a coefficient or a number here, in a hypothesis {_EXAMPLE}.")

    def name_ahead(self) -> tuple[list[int], int] | None:
        """The places of the longest name that starts here, and where it stops."""
        if not self.next:
            return None
        text, start = self.text, self.at
        enclosed = _BACKTICKED.match(text, start)
        for stop in range(min(len(text), start + self.names.reach), start, -1):
            name, after = text[start:stop], text[stop : stop + 1]
            if (after and is_name_part(after)) or after in (":", "`"):
                continue
            if enclosed and stop <= enclosed.end():
                places = self.names.exact.get(name) or self.names.find(enclosed[1])
                return (places, enclosed.end()) if places else None
            # Else "ageA - B" would be read as the level "A-B", and `a`-`b` as the column `a-b`.
            signed = re.search(r"\s[-+=]|[-+=]\s|`[-+*/=,]`", name) and not name.endswith(")")
            if places := self.names.exact.get(name, []) if signed else self.names.find(name):
                return places, stop
        return None

    def word(self) -> str:
        """What the user most likely meant as a name here."""
        if quoted_name := _BACKTICKED.match(self.text, self.at):
            return quoted_name[1]
        rest = _plain(self.text[self.at : self.at + self.names.reach])
        terms = [c.term for c in self.names.coefficients if c.term.endswith(")")]
        word = _WORD.match(self.text, self.at)
        return next((t for t in terms if rest.startswith(_plain(t))), word[0] if word else "")
