"""The tree that a formula is parsed into, and how it is written back as text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from slopewise.errors import InputError, printable


@dataclass(frozen=True)
class _Node:
    at: int = field(default=0, compare=False, kw_only=True)  # where it starts in the formula

    def __str__(self) -> str:
        return _written(self)


@dataclass(frozen=True)
class Number(_Node):
    value: float
    name: str = ""  # for pi, TRUE and FALSE


@dataclass(frozen=True)
class Column(_Node):
    name: str


@dataclass(frozen=True)
class Text(_Node):
    value: str


@dataclass(frozen=True)
class Dot(_Node):
    pass


@dataclass(frozen=True)
class Group(_Node):
    inner: Expression


@dataclass(frozen=True)
class Negation(_Node):
    inner: Expression


@dataclass(frozen=True)
class Chain(_Node):
    """Operands joined from the left by operators of one rank. Flat, so long sums stay shallow."""

    operands: tuple[Expression, ...]
    operators: tuple[str, ...]


@dataclass(frozen=True)
class Call(_Node):
    """`options` are the arguments after the first, each with its keyword or "". Not is "!"."""

    function: str
    inner: Expression
    options: tuple[tuple[str, Expression], ...] = ()


Expression: TypeAlias = Number | Column | Text | Dot | Group | Negation | Chain | Call

COMPARISONS = ("<=", ">=", "==", "!=", "<", ">")
EXTREMES = ("pmin", "pmax")  # all of whose arguments are arithmetic
TRUTHS = {"TRUE": True, "True": True, "true": True, "FALSE": False, "False": False, "false": False}


def is_name_start(letter: str) -> bool:
    return letter == "." or letter.isidentifier()


def is_name_part(letter: str) -> bool:
    return letter == "." or f"a{letter}".isidentifier()


def spelled(name: str) -> str:
    """A column's name as a formula needs it, in backticks unless it is a plain word."""
    if name.replace(".", "_").isidentifier() and not re.match(r"\.(\d|$)", name):
        return name
    return _enclosed(name, "`")


def _enclosed(text: str, mark: str) -> str:
    return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark) + mark


def number_text(value: float) -> str:
    return repr(value).removesuffix(".0")


def _written(node: _Node) -> str:
    """Spaced as R prints it, since term names are compared with R's."""
    match node:
        case Number(value, name):
            return name or number_text(value)
        case Column(name):
            return spelled(name)
        case Text(value):
            return _enclosed(value, '"')
        case Group(inner):
            return f"({inner})"
        case Negation(inner):
            return f"-{inner}"
        case Chain(operands, operators):
            signs = [sign if sign in "/^:" else f" {sign} " for sign in operators]
            return "".join(f"{s}{o}" for s, o in zip(["", *signs], operands, strict=True))
        case Call("!", inner):
            return f"!{inner}"
        case Call(function, inner, options):
            rest = "".join(f", {key} = {value}" if key else f", {value}" for key, value in options)
            return f"{function}({inner}{rest})"
    return "."


def children(node: Expression) -> tuple[Expression, ...]:
    if isinstance(node, Chain):
        return node.operands
    if isinstance(node, Call) and node.function in EXTREMES:
        return (node.inner, *(value for _, value in node.options))
    return (node.inner,) if isinstance(node, Group | Negation | Call) else ()


def walk(node: Expression) -> Iterator[Expression]:
    """Every part of the expression, inner ones first."""
    for child in children(node):
        yield from walk(child)
    yield node


def columns_of(node: Expression) -> list[str]:
    return list(dict.fromkeys(part.name for part in walk(node) if isinstance(part, Column)))


def with_columns(node: Expression, change: Callable[[Column], Expression]) -> Expression:
    if isinstance(node, Column):
        return change(node)
    if isinstance(node, Chain):
        return replace(node, operands=tuple(with_columns(o, change) for o in node.operands))
    if isinstance(node, Call) and node.function in EXTREMES:
        node = replace(node, options=tuple((k, with_columns(v, change)) for k, v in node.options))
    if isinstance(node, Group | Negation | Call):
        return replace(node, inner=with_columns(node.inner, change))
    return node


def bare(node: Expression) -> Expression:
    """Without the brackets or I() around it."""
    while isinstance(node, Group) or (isinstance(node, Call) and node.function == "I"):
        node = node.inner
    return node


def is_condition(node: Expression) -> bool:
    """Whether it is true or false."""
    if isinstance(node := bare(node), Chain):
        return node.operators[0] in (*COMPARISONS, "&", "|")
    return isinstance(node, Call) and node.function == "!"


def comparisons(node: Expression) -> Iterator[tuple[Expression, str, Expression]]:
    """Each one that it holds, both ways round: a side, the sign, and the other side."""
    for part in walk(node):
        if isinstance(part, Chain) and part.operators[0] in COMPARISONS:
            left, right = map(bare, part.operands)
            yield from ((left, part.operators[0], right), (right, part.operators[0], left))


def has_steps(node: Expression) -> bool:
    return any(map(is_condition, walk(node)))


def literal(node: Expression) -> float | None:
    """The value of a number that is written out, with or without a sign."""
    node = bare(node)
    if isinstance(node, Negation):
        value = literal(node.inner)
        return None if value is None else -value
    return node.value if isinstance(node, Number) else None


def base_and_power(node: Expression) -> tuple[Expression, float]:
    """x and 3 for I(x^3). Without an exponent that is written out, it is its own base."""
    match node := bare(node):
        case Chain((base, exponent), ("^",)) if (power := literal(exponent)) is not None:
            return bare(base), power
    return node, 1.0


def syntax_error(text: str, at: int, cause: str) -> InputError:
    """An error that shows the formula with a mark under the place."""
    start = max(0, at - 50)
    before = ("..." if start else "") + printable(text[start:at])
    after = printable(text[at : start + 72]) + ("..." if len(text) > start + 72 else "")
    return InputError(f"{cause}\n  {before}{after}\n  {' ' * len(before)}^")


def arguments_of(
    node: Call, names: tuple[str, ...], usage: str, text: str
) -> dict[str, Expression]:
    given: dict[str, Expression] = {}
    for keyword, value in node.options:
        name = keyword or next((name for name in names if name not in given), "")
        if name not in names or name in given:
            raise syntax_error(text, value.at, f"This argument is not known. Write {usage}.")
        given[name] = value
    return given
