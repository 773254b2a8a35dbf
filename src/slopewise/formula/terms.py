"""Expands a formula's operators into an ordered list of terms, by R's rules."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

from slopewise.errors import InputError, printable, quoted
from slopewise.formula.arithmetic import LEARNED
from slopewise.formula.expressions import (
    TRUTHS,
    Call,
    Chain,
    Column,
    Dot,
    Expression,
    Group,
    Negation,
    Number,
    bare,
    columns_of,
    comparisons,
    is_condition,
    literal,
    spelled,
    syntax_error,
    walk,
    with_columns,
)
from slopewise.formula.grammar import BACKTICKS, parse_expression, parse_sides
from slopewise.formula.grouped import Grouped, Random, split
from slopewise.formula.variables import Variable, arithmetic, plain_arithmetic, variable
from slopewise.tables.base import Table

WIDEST = 2_000  # terms, and also coefficients
CONSTANTS = ("pi", *TRUTHS)
_MOST_PAIRINGS = 500_000  # keeps the refusal of a runaway expansion quick

Term = tuple[Variable, ...]
_Terms = list[frozenset[int]]


@dataclass(frozen=True)
class Formula:
    text: str
    response: Variable
    terms: tuple[Term, ...]
    intercept: bool
    offsets: tuple[Variable, ...] = ()  # each adds itself to the fit, with no coefficient
    grouped: Grouped = field(default_factory=Grouped)

    @property
    def has_constant(self) -> bool:
        """An intercept, or absorbed effects in its place."""
        return self.intercept or bool(self.grouped.absorbed)

    @cached_property
    def variables(self) -> list[Variable]:
        """Those of the predictors."""
        return list({part.label: part for term in self.terms for part in term}.values())

    @cached_property
    def predictors(self) -> list[str]:
        """The table's columns that the terms use."""
        return list(dict.fromkeys(name for part in self.variables for name in part.columns))


def term_label(term: Term) -> str:
    return ":".join(part.label for part in term)


def bound(
    node: Expression, find: Callable[[str], str | None], resolve: Callable[[str], str]
) -> Expression:
    """With each name as the table spells it. `pi` and `TRUE` are numbers, unless columns."""

    def change(column: Column) -> Expression:
        if column.name == "pi" and find("pi") != "pi":
            return Number(math.pi, "pi", at=column.at)
        if column.name in TRUTHS and find(column.name) != column.name:
            return Number(float(TRUTHS[column.name]), column.name.upper(), at=column.at)
        return Column(resolve(column.name), at=column.at)

    return with_columns(node, change)


def _resolve(text: str, table: Table, name: str) -> str:
    """Without backticks, a name such as wt-kg falls apart into names that the table lacks."""
    if table.find(name) is None:
        for whole in table.names:
            if name in whole and whole in text and spelled(whole) not in text:
                cause = f"{quoted(whole)} has signs in its name, so write {spelled(whole)}."
                raise syntax_error(text, text.index(whole), cause)
    return table.resolve(name)


def on_table(node: Expression, text: str, table: Table, free: Collection[str] = ()) -> Expression:
    """`bound` to the table's columns. `text` is its source, and `free` names stay as they are."""
    for side, sign, other in comparisons(node):
        match side, sign, other:
            case Column(name), "==" | "!=", Column(known) if (
                table.find(known) and not table.find(name) and name not in (*CONSTANTS, *free)
            ):
                cause = f'There is no column {quoted(name)}. If it is a value, write "{name}".'
                raise syntax_error(text, side.at, printable(cause))
    resolve = partial(_resolve, text, table)
    return with_columns(node, lambda c: c if c.name in free else bound(c, table.find, resolve))


def read_formula(text: str, table: Table, spoken_for: Sequence[str] = ()) -> Formula:
    """A dot leaves out the columns that are `spoken_for`."""
    left, right = parse_sides(text)
    if is_condition(fixed := split(right, text)[0]) and not isinstance(fixed, Group | Call):
        cause = f"A comparison goes inside a function, as in I(x > 10). {BACKTICKS}"
        raise syntax_error(text, fixed.at, cause)
    response = read_response(left, text, table)
    try:
        right = on_table(right, text, table)
    except InputError as error:
        if "\n" in str(error) or not _looks_like_an_equation(right, table):
            raise
        raise InputError(f"{error} If it is a parameter, add --method nonlinear.") from error
    fixed, grouped = split(right, text)
    if both := [name for name in (*grouped.columns, *grouped.slopes) if name in response.columns]:
        raise InputError(f"{quoted(both[0])} is on both sides of the ~. Remove it from the right.")
    taken = {*response.columns, *spoken_for, *grouped.columns}
    listing = _TermList(text, [name for name in table.names if name not in taken])
    found = sorted(listing.terms(fixed), key=len)
    terms = tuple(tuple(listing.variables[index] for index in sorted(term)) for term in found)
    if any(
        bare(part.expression) == bare(response.expression) and len(term) == 1
        for term in terms
        for part in term
    ):
        raise InputError(f"{response.label} is on both sides of the ~. Remove it from the right.")
    if not terms and grouped.absorbed:
        raise InputError(
            "Nothing is left to estimate beside the absorbed effects. Add a predictor before the "
            "bar or, to measure the groups themselves, write (1 | g)."
        )
    if not terms and not listing.intercept:
        raise InputError("The formula has no terms and no intercept. Add a predictor.")
    text, intercept = f"{response.label} ~ {right}", listing.intercept and not grouped.absorbed
    return Formula(text, response, terms, intercept, (*listing.offsets,), grouped)


def _looks_like_an_equation(node: Expression, table: Table) -> bool:
    is_curved = any(sign in str(node) for sign in ("/(", "exp(", "^"))
    return is_curved and any(map(table.find, columns_of(node)))


def slopes_text(formula: Formula, random: Random) -> str:
    """A formula whose columns are those that vary from group to group."""
    return f"{formula.response.label} ~ {random.side}"


def read_response(node: Expression, text: str, table: Table) -> Variable:
    response = variable(on_table(node, text, table), text)
    if response.expansion or not response.columns:
        cause = "The response must be a column, or arithmetic on columns."
        raise syntax_error(text, node.at, cause)
    return response


def read_weights(text: str, table: Table) -> Variable:
    """A column's name as it stands, or else arithmetic such as 1/x^2."""
    if not isinstance(text, str):
        raise InputError('Put the weights in the table and name their column: weights="w".')
    if (name := table.find(text)) or not any(sign in text for sign in "/^*(`<>="):
        node: Expression = Column(name or table.resolve(text))
    else:
        node = plain_arithmetic(on_table(parse_expression(text), text, table), text, "Weights")
    return Variable(str(node), "number", node)


class _TermList:
    def __init__(self, text: str, others: Sequence[str]) -> None:
        self.text, self.others = text, others
        self.variables: list[Variable] = []
        self.offsets: list[Variable] = []
        self.indices: dict[str, int] = {}
        self.intercept, self.removing, self.pairings = True, False, 0

    def terms(self, node: Expression) -> _Terms:
        match node:
            case Group(inner):
                return self.terms(inner)
            case Dot():
                return self.distinct(self.single(Column(name)) for name in self.others)
            case Number(0 | 1 as value):
                self.intercept = bool(value) != self.removing
                return []
            case Number(_, "pi"):
                cause = "pi is the number unless a column is spelled just so, and is not a term."
                raise syntax_error(self.text, node.at, cause)
            case Number():
                raise self.not_a_term(node)
            case Call("offset"):
                self.offsets.append(self.offset(node))
                return []
            case Negation(inner):
                self.removed(inner)
                return []
            case Chain(operands, ("|" | "||", *_)) if not is_condition(operands[-1]):
                cause = "A random effect is added on its own, as in y ~ x + (1 | g)."
                raise syntax_error(self.text, node.at, cause)
            case Chain() if is_condition(node):  # in brackets
                return [self.single(Call("I", node, at=node.at))]
            case Chain((base, exponent), ("^",)):
                return self.power(node, base, exponent)
            case Chain(operands, operators):
                return self.chain(node, operands, operators)
        return [self.single(node)]

    def offset(self, node: Call) -> Variable:
        calls = [part.function for part in walk(node.inner) if isinstance(part, Call)]
        if self.removing or node.options or not LEARNED.keys().isdisjoint(calls):
            cause = "An offset is added, and is plain arithmetic, as in + offset(log(n))."
            raise syntax_error(self.text, node.at, cause)
        return Variable(str(node.inner), "number", arithmetic(node.inner, self.text))

    def single(self, node: Expression) -> frozenset[int]:
        found = variable(node, self.text)
        if found.label not in self.indices:
            self.indices[found.label] = len(self.variables)
            self.variables.append(found)
        return frozenset([self.indices[found.label]])

    def removed(self, node: Expression) -> _Terms:
        self.removing = not self.removing
        terms = self.terms(node)
        self.removing = not self.removing
        return terms

    def chain(self, node: Chain, operands: Sequence[Expression], signs: Sequence[str]) -> _Terms:
        left = self.terms(operands[0])
        for sign, operand in zip(signs, operands[1:], strict=True):
            if sign == "-":
                unwanted = set(self.removed(operand))
                left = [term for term in left if term not in unwanted]
                continue
            right = self.terms(operand)
            if sign != "+" and not (left and right):
                raise self.not_a_term(node)
            if sign == "/":
                right = self.crossed([frozenset().union(*left)], right)
            elif sign != "+":
                right = (right if sign == "*" else []) + self.crossed(left, right)
            left = self.distinct(right if sign == ":" else left + right)
        return left

    def power(self, node: Chain, base: Expression, exponent: Expression) -> _Terms:
        inner = base
        while isinstance(inner, Group):
            inner = inner.inner
        if isinstance(inner, Column | Call):
            return [self.single(Call("I", node, at=node.at))]
        terms, order = self.terms(inner), literal(exponent)
        # R reads (x - 1)^2 as x without an intercept, which nobody means.
        if len(terms) < 2 and not isinstance(inner, Dot):
            raise self.not_a_term(node)
        if order is None or order < 1 or not order.is_integer():
            raise self.not_a_term(node)
        result = terms
        for _ in range(min(int(order), len(terms)) - 1):
            result = self.crossed(terms, result)
        return result

    def crossed(self, left: _Terms, right: _Terms) -> _Terms:
        self.pairings += len(left) * len(right)
        if self.pairings > _MOST_PAIRINGS:
            raise self.too_wide()
        return self.distinct(a | b for a in left for b in right)

    def distinct(self, terms: Iterable[frozenset[int]]) -> _Terms:
        found = list(dict.fromkeys(terms))
        if len(found) > WIDEST:
            raise self.too_wide()
        return found

    def too_wide(self) -> InputError:
        return InputError(
            f"The formula expands past the limit of {WIDEST:,} terms. "
            "Use fewer columns or lower orders of interaction."
        )

    def not_a_term(self, node: Expression) -> InputError:
        cause = "Outside a function, signs combine terms. For arithmetic use I(), as in I(x/2)."
        return syntax_error(self.text, node.at, cause)
