"""The things that terms are made of: a number, a factor or an expansion such as poly()."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from slopewise.errors import InputError
from slopewise.formula import expressions
from slopewise.formula.arithmetic import LEARNED
from slopewise.formula.cells import number_of
from slopewise.formula.expansions import EXPANSIONS, Expansion
from slopewise.formula.grammar import FACTORS

_WHOLE_TERMS = (*FACTORS, *EXPANSIONS, "offset")


@dataclass(frozen=True)
class Variable:
    """A "column" is a number or a factor according to what the table holds."""

    label: str
    kind: Literal["column", "number", "factor", "expansion"]
    expression: expressions.Expression  # for a factor or an expansion, its argument
    expansion: Expansion | None = None
    reference: str | None = None

    @property
    def title(self) -> str:
        """Without factor(), I() or backticks."""
        node = expressions.bare(self.expression)
        if self.expansion is not None:
            return self.label
        if isinstance(node, expressions.Chain) and node.operators[0] in "+-":
            return f"({node})"
        return node.name if isinstance(node, expressions.Column) else str(node)

    @property
    def width(self) -> int:
        """The columns that it makes, if it is numeric."""
        return 1 if self.expansion is None else self.expansion.width

    @property
    def is_condition(self) -> bool:
        """As in R, it then counts as a factor of FALSE and TRUE."""
        return self.kind == "number" and expressions.is_condition(self.expression)

    @cached_property
    def columns(self) -> list[str]:
        return expressions.columns_of(self.expression)


def variable(node: expressions.Expression, text: str) -> Variable:
    """Check one variable of the formula `text`."""
    if isinstance(node, expressions.Column):
        return Variable(str(node), "column", node)
    if isinstance(node, expressions.Call) and node.function in FACTORS:
        return _factor(node, text)
    if isinstance(node, expressions.Call) and node.function in EXPANSIONS:
        expansion = EXPANSIONS[node.function].read(node, text)
        return Variable(str(node), "expansion", arithmetic(node.inner, text), expansion)
    return Variable(str(node), "number", arithmetic(node, text))


def arithmetic(node: expressions.Expression, text: str) -> expressions.Expression:
    """`node`, if it is arithmetic on columns and numbers throughout."""
    compared = {
        id(side)
        for side, _, other in expressions.comparisons(node)
        if isinstance(other, expressions.Column)
    }
    for part in expressions.walk(node):
        cause = ""
        if isinstance(part, expressions.Text) and not (
            id(part) in compared or _is_date(part.value)
        ):
            cause = "Quotes make text. A column name goes in backticks, as in `dose (mg)`."
        elif isinstance(part, expressions.Dot):
            cause = "A dot means all other columns, so it cannot stand here. Name a column."
        elif isinstance(part, expressions.Chain) and ":" in part.operators:
            cause = "A colon joins terms and is not arithmetic. Write * to multiply."
        elif isinstance(part, expressions.Chain) and "||" in part.operators:
            cause = "Write | for or."
        elif isinstance(part, expressions.Call) and part.function in _WHOLE_TERMS:
            cause = f"{part.function}() makes a whole term, so it cannot stand inside arithmetic."
        elif isinstance(part, expressions.Call) and part.function in expressions.EXTREMES:
            if not part.options or any(keyword for keyword, _ in part.options):
                cause = f"{part.function}() takes two numbers or more, as in {part.function}(x, 0)."
        elif isinstance(part, expressions.Call) and part.options:
            other = (
                " For other bases there are log2() and log10()." if part.function == "log" else ""
            )
            cause = f"{part.function}() takes one argument.{other}"
        if cause:
            raise expressions.syntax_error(text, part.at, cause)
    return node


def _is_date(text: str) -> bool:
    return bool(re.match(r"\d{4}-\d\d-\d\d", text)) and math.isfinite(number_of(text))


def plain_arithmetic(node: expressions.Expression, text: str, what: str) -> expressions.Expression:
    """As `arithmetic`, but with nothing to learn from the rows."""
    for part in expressions.walk(node):
        if isinstance(part, expressions.Call) and part.function in LEARNED:
            raise InputError(f"{what} cannot use {', '.join(LEARNED)}. Write the number itself.")
    return arithmetic(node, text)


def _factor(node: expressions.Call, text: str) -> Variable:
    usage = f'{node.function}(column) or {node.function}(column, ref="level")'
    if not isinstance(node.inner, expressions.Column):
        raise expressions.syntax_error(
            text, node.inner.at, f"A factor is made from one column. Write {usage}."
        )
    match given := expressions.arguments_of(node, ("ref",), usage, text).get("ref"):
        case None:
            reference = None
        case expressions.Text(level) | expressions.Column(level):
            reference = level
        case _:
            if (value := expressions.literal(given)) is None:
                raise expressions.syntax_error(
                    text, given.at, f"The reference is one level. Write {usage}."
                )
            reference = expressions.number_text(value)
    return Variable(str(node), "factor", node.inner, reference=reference)
