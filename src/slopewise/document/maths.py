"""Mathematics as a small tree, which each format typesets in its own way.

A `str` is our own notation, as one would type it: "SS_xy = Σ(x − x̄)(y − ȳ)", "b₁x²". Users' text
goes in `Words`, never in a `str`.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias


@dataclass(frozen=True)
class Words:
    text: str


@dataclass(frozen=True)
class Over:
    top: "Math"
    bottom: "Math"


@dataclass(frozen=True)
class Root:
    body: "Math"


@dataclass(frozen=True)
class Bracketed:
    """Round brackets as tall as what they hold."""

    body: "Math"


@dataclass(frozen=True)
class Grid:
    """A matrix of numbers; `bar` is how many columns stand before the rule of an augmented one."""

    rows: Sequence[Sequence[str]]
    bar: int = 0


Math: TypeAlias = "str | Words | Over | Root | Bracketed | Grid | Sequence[Math]"


@dataclass(frozen=True)
class Symbol:
    kind: Literal["number", "letter", "name", "sign"]
    text: str
    accent: str = ""


@dataclass(frozen=True)
class Atom:
    """One thing on the line, with its subscript and superscript."""

    base: Symbol | Words | Over | Root | Bracketed | Grid
    below: str = ""
    above: str = ""


BAR, HAT = "\u0304", "\u0302"
SUBSCRIPTS = dict(zip("₀₁₂₃₄₅₆₇₈₉₊₋ᵢⱼₖₙₓ", "0123456789+−ijknx", strict=True))
SUPERSCRIPTS = dict(zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ᵀ′", "0123456789+−T′", strict=True))

_TOKEN = re.compile(
    rf"(?P<number>\d+(?:\.\d+)?(?:e-?\d+)?)|(?P<name>SS[A-Z]?|[A-Z]{{3,}}|SE|[a-z]{{3,}})"
    rf"|_(?P<index>[a-z]+|\d+,\d+)|(?P<below>[{''.join(SUBSCRIPTS)}]+)"
    rf"|(?P<above>[{''.join(SUPERSCRIPTS)}]+)|(?P<letter>[A-Za-zα-ω][{BAR}{HAT}]?)|(?P<sign>\S)"
)


def subscript(number: int) -> str:
    return "".join("₀₁₂₃₄₅₆₇₈₉"[int(digit)] for digit in str(number))


def flattened(math: Math) -> Iterator[str | Words | Over | Root | Bracketed | Grid]:
    if isinstance(math, str | Words | Over | Root | Bracketed | Grid):
        yield math
    else:
        for part in math:
            yield from flattened(part)


def atoms(math: Math) -> list[Atom]:
    """Split notation into symbols. SS, SE and any three letters of one case make a name."""
    found: list[Atom] = []
    for part in flattened(math):
        if not isinstance(part, str):
            found.append(Atom(part))
            continue
        for token in _TOKEN.finditer(part.replace("ȳ", "y" + BAR).replace("ŷ", "y" + HAT)):
            text = token[0]
            if token["index"] or token["below"]:
                below = token["index"] or "".join(SUBSCRIPTS[mark] for mark in text)
                found[-1] = replace(found[-1], below=below)
            elif token["above"]:
                found[-1] = replace(found[-1], above="".join(SUPERSCRIPTS[mark] for mark in text))
            elif token["letter"]:
                found.append(Atom(Symbol("letter", text[0], text[1:])))
            else:
                kind: Literal["number", "name", "sign"] = (
                    "number" if token["number"] else "name" if token["name"] else "sign"
                )
                found.append(Atom(Symbol(kind, text)))
    return found


def is_compound(math: Math) -> bool:
    """Whether `math` needs brackets once it is written on one line after a "/" or a root sign."""
    parts = list(flattened(math))
    depth = 0
    for part in parts:
        if isinstance(part, Over):
            return True
        for mark in part if isinstance(part, str) else "":
            depth += (mark == "(") - (mark == ")")
            if not depth and (mark.isspace() or mark == "·"):
                return True
    return False
