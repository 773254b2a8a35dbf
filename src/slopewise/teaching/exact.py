"""Numbers as they were typed, and square roots of them, held without rounding."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Context, Decimal
from fractions import Fraction
from numbers import Rational
from typing import Any

from slopewise.errors import InputError, quoted

LONGEST = 40
LARGEST_EXPONENT = 99

_DECIMAL = r"(?:\d+\.?\d*|\.\d+)(?:e([-+]?\d+))?"
_NUMBER = re.compile(rf"(?P<top>[-+]?{_DECIMAL})(?:\s*/\s*(?P<bottom>[-+]?{_DECIMAL}))?", re.I)
_ROUNDING = Context(prec=30)


def normalised(text: str) -> str:
    """Text pasted from a book, with its dashes and signs such as ½ made plain."""
    # Folding a power or a mixed number would run its digits together: 2² is not 22.
    unusual = r"(?<![\d.])[¼-¾⅐-⅞](?![\d.])|[\uff01-\uff5e]"
    text = re.sub(unusual, lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return re.sub("[−–—]", "-", text).replace("\u2044", "/").strip()


def exact(value: object, what: str) -> Fraction:
    """A number as it was typed: 0.1 is 1/10. `what` names it in an error."""
    if isinstance(value, Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    text = normalised(str(value))
    found = _NUMBER.fullmatch(text)
    if not found:
        raise InputError(
            f"{what} is {quoted(value)}, which is not a number. Write it like 3, -0.25 or 1/40."
        )
    if len(text) > LONGEST or any(abs(int(found[at] or 0)) > LARGEST_EXPONENT for at in (2, 4)):
        raise InputError(
            f"{what} is {quoted(value)}, which is too long to work with by hand. "
            f"Use at most {LONGEST} characters and an exponent within ±{LARGEST_EXPONENT}."
        )
    if not (bottom := Fraction(found["bottom"] or 1)):
        raise InputError(f"{what} is {quoted(value)}, which divides by zero. Correct it.")
    return Fraction(found["top"]) / bottom


def total(values: Iterable[Fraction]) -> Fraction:
    return sum(values, Fraction())


def mean(values: Sequence[Fraction]) -> Fraction:
    return total(values) / len(values)


def dot(first: Iterable[Fraction], second: Iterable[Fraction]) -> Fraction:
    # Decimals have few denominators among them, so nearly all the adding is of whole numbers.
    tops: defaultdict[int, int] = defaultdict(int)
    for a, b in zip(first, second, strict=True):
        tops[a.denominator * b.denominator] += a.numerator * b.numerator
    return total(Fraction(top, bottom) for bottom, top in tops.items())


@dataclass(frozen=True)
class Surd:
    """A square root, known exactly by its square and its sign."""

    square: Fraction
    sign: int = 1

    @property
    def rational(self) -> Fraction | None:
        root = Fraction(math.isqrt(self.square.numerator), math.isqrt(self.square.denominator))
        return self.sign * root if root * root == self.square else None

    def __float__(self) -> float:
        return float(decimal(self))


def decimal(value: Fraction | Surd) -> Decimal:
    """To 30 digits. Unlike a float, it cannot overflow."""
    if isinstance(value, Surd):
        return _ROUNDING.multiply(value.sign, _ROUNDING.sqrt(decimal(value.square)))
    return _ROUNDING.divide(value.numerator, value.denominator)


def for_json(value: Any) -> Any:
    """Fractions as strings and roots as floats, at any depth."""
    if isinstance(value, Fraction):
        # str() refuses an integer of thousands of digits; a Decimal has no such limit.
        return f"{Decimal(value.numerator)}/{Decimal(value.denominator)}".removesuffix("/1")
    if isinstance(value, Surd):
        return float(value)
    if isinstance(value, dict):
        return {key: for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [for_json(item) for item in value]
    return value
