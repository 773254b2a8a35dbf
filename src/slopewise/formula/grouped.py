"""The parts of a formula that name groups: random effects, and absorbed effects after a bar."""

from dataclasses import dataclass
from itertools import accumulate

from slopewise.formula.expressions import (
    Call,
    Chain,
    Column,
    Expression,
    Group,
    Number,
    columns_of,
    is_condition,
    syntax_error,
)
from slopewise.formula.grammar import FACTORS

Grouping = tuple[str, ...]  # the columns whose values, taken together, name a group


@dataclass(frozen=True)
class Random:
    grouping: Grouping
    side: Expression  # the terms that vary from group to group
    is_correlated: bool


@dataclass(frozen=True)
class Grouped:
    random: tuple[Random, ...] = ()
    absorbed: tuple[Grouping, ...] = ()
    suffix: str = ""  # as it would follow the other terms

    def __bool__(self) -> bool:
        return bool(self.random or self.absorbed)

    @property
    def columns(self) -> list[str]:
        """Those that name groups."""
        groupings = (*self.absorbed, *(each.grouping for each in self.random))
        return [*dict.fromkeys(name for grouping in groupings for name in grouping)]

    @property
    def unit(self) -> str | None:
        """The first absorbed column: mostly a panel's unit, and so the one to cluster by."""
        return next((columns[0] for columns in self.absorbed if len(columns) == 1), None)

    def series(self, order: str) -> Grouping:
        """The groups that each run through time. Of nested ones, the finest."""
        groupings = (*self.absorbed, *(each.grouping for each in self.random))
        lasting = [own for own in groupings if order not in own]
        return max((own for own in lasting if {*lasting[0]} <= {*own}), key=len, default=())

    @property
    def slopes(self) -> list[str]:
        return [*dict.fromkeys(name for each in self.random for name in columns_of(each.side))]


def _is_bar(node: Expression) -> bool:
    """Between conditions it means or."""
    is_barred = isinstance(node, Chain) and node.operators[0] in ("|", "||")
    return isinstance(node, Chain) and is_barred and not is_condition(node.operands[-1])


def split(right: Expression, text: str) -> tuple[Expression, Grouped]:
    """The plain terms of a right side, and the rest."""
    if isinstance(right, Chain) and _is_bar(right):
        fixed, factors, *more = right.operands
        if more or right.operators[0] == "||":
            cause = (
                "Absorbed effects follow one bar, as in y ~ x | firm + year. Instruments are not "
                "offered."
            )
            raise syntax_error(text, right.operands[-1].at, cause)
        if split(fixed, text)[1]:
            cause = (
                "A model has random effects or absorbed ones, not both. Write this as (1 | g) too, "
                "or as factor(g)."
            )
            raise syntax_error(text, factors.at, cause)
        parts = (
            factors.operands
            if isinstance(factors, Chain) and {*factors.operators} == {"+"}
            else (factors,)
        )
        absorbed = {frozenset(own): own for part in parts for own in _groupings(part, text)}
        return fixed, Grouped((), (*absorbed.values(),), f" | {factors}")
    is_sum = isinstance(right, Chain) and right.operators[0] in "+-"
    signed = (
        [*zip(("+", *right.operators), right.operands, strict=True)]
        if isinstance(right, Chain) and is_sum
        else [("+", right)]
    )
    bars = [
        n.inner for sign, n in signed if sign == "+" and isinstance(n, Group) and _is_bar(n.inner)
    ]
    if not bars:
        return right, Grouped()
    rest = [
        (sign, n)
        for sign, n in signed
        if not (sign == "+" and isinstance(n, Group) and _is_bar(n.inner))
    ]
    signs, operands = zip(
        *([] if rest and rest[0][0] == "+" else [("+", Number(1.0))]), *rest, strict=True
    )
    random = dict.fromkeys(each for bar in bars for each in _random(bar, text))
    fixed = Chain(operands, signs[1:], at=right.at) if signs[1:] else operands[0]
    return fixed, Grouped((*random,), (), "".join(f" + ({bar})" for bar in bars))


def _random(bar: Expression, text: str) -> list[Random]:
    assert isinstance(bar, Chain)
    if bar.operators[1:]:
        raise syntax_error(text, bar.operands[2].at, "A random effect has one bar, as in (x | g).")
    side, groups = bar.operands
    return [Random(own, side, bar.operators[0] == "|") for own in _groupings(groups, text)]


def _groupings(node: Expression, text: str) -> list[Grouping]:
    """a/b is a, and b within it."""
    match node:
        case Column(name):
            return [(name,)]
        case Call(function, Column(name)) if function in FACTORS:
            return [(name,)]
        case Group(inner):
            return _groupings(inner, text)
        case Chain(operands, signs) if {*signs} in ({":"}, {"^"}, {"/"}):
            each = [_groupings(operand, text)[-1] for operand in operands]
            if signs[0] == "/":
                return [*accumulate(each, lambda outer, own: (*dict.fromkeys((*own, *outer)),))]
            return [(*dict.fromkeys(name for own in each for name in own),)]
    cause = "A group is a column, a combination a:b, or b within a, as a/b."
    raise syntax_error(
        text, node.at, f"{cause} For two kinds of random effect, write (1 | a) + (1 | b)."
    )
