"""The things that terms are made of: a number, a factor or a polynomial."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from slopewise.formula.expressions import (
    Call,
    Chain,
    Column,
    Dot,
    Expression,
    Text,
    columns_of,
    literal,
    number_text,
    walk,
)
from slopewise.formula.grammar import syntax_error

HIGHEST_DEGREE = 20
_TRUTHS = {"TRUE": True, "True": True, "T": True, "FALSE": False, "False": False, "F": False}


@dataclass(frozen=True)
class Variable:
    """A "column" is a number or a factor according to what the table holds."""

    label: str
    kind: Literal["column", "number", "factor", "poly"]
    expression: Expression  # for a factor or polynomial, its argument
    degree: int = 1
    raw: bool = False
    reference: str | None = None

    @cached_property
    def columns(self) -> list[str]:
        return columns_of(self.expression)


def variable(node: Expression, text: str) -> Variable:
    """Check one variable of the formula `text`."""
    if isinstance(node, Column):
        return Variable(str(node), "column", node)
    if isinstance(node, Call) and node.function in ("factor", "C"):
        return _factor(node, text)
    if isinstance(node, Call) and node.function == "poly":
        return _polynomial(node, text)
    return Variable(str(node), "number", arithmetic(node, text))


def arithmetic(node: Expression, text: str) -> Expression:
    """`node`, if it is arithmetic on columns and numbers throughout."""
    for part in walk(node):
        cause = ""
        if isinstance(part, Text):
            cause = "Quotes make text. A column name goes in backticks, as in `dose (mg)`."
        elif isinstance(part, Dot):
            cause = "A dot means all other columns, so it cannot stand here. Name a column."
        elif isinstance(part, Chain) and ":" in part.operators:
            cause = "A colon joins terms and is not arithmetic. Write * to multiply."
        elif isinstance(part, Call) and part.function in ("factor", "C", "poly"):
            cause = f"{part.function}() makes a whole term, so it cannot stand inside arithmetic."
        elif isinstance(part, Call) and part.options:
            other = (
                " For other bases there are log2() and log10()." if part.function == "log" else ""
            )
            cause = f"{part.function}() takes one argument.{other}"
        if cause:
            raise syntax_error(text, part.at, cause)
    return node


def _options(node: Call, names: tuple[str, ...], usage: str, text: str) -> dict[str, Expression]:
    given: dict[str, Expression] = {}
    for keyword, value in node.options:
        name = keyword or names[0]
        if name not in names or name in given:
            raise syntax_error(text, value.at, f"This argument is not known. Write {usage}.")
        given[name] = value
    return given


def _factor(node: Call, text: str) -> Variable:
    usage = f'{node.function}(column) or {node.function}(column, ref="level")'
    if not isinstance(node.inner, Column):
        raise syntax_error(text, node.inner.at, f"A factor is made from one column. Write {usage}.")
    match given := _options(node, ("ref",), usage, text).get("ref"):
        case None:
            reference = None
        case Text(level) | Column(level):
            reference = level
        case _:
            if (value := literal(given)) is None:
                raise syntax_error(text, given.at, f"The reference is one level. Write {usage}.")
            reference = number_text(value)
    return Variable(str(node), "factor", node.inner, reference=reference)


def _polynomial(node: Call, text: str) -> Variable:
    usage = "poly(x, 2) or poly(x, 2, raw=TRUE)"
    options = _options(node, ("degree", "raw"), usage, text)
    degree = literal(options["degree"]) if "degree" in options else 1.0
    if degree is None or not degree.is_integer() or not 1 <= degree <= HIGHEST_DEGREE:
        cause = f"The degree must be a whole number from 1 to {HIGHEST_DEGREE}, as in {usage}."
        raise syntax_error(text, options["degree"].at, cause)
    raw = _TRUTHS.get(str(options.get("raw", "FALSE")))
    if raw is None:
        raise syntax_error(text, options["raw"].at, "Write raw=TRUE or raw=FALSE.")
    return Variable(str(node), "poly", arithmetic(node.inner, text), int(degree), raw)
