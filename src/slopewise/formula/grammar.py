"""A closed grammar from text to an expression tree. Nothing is ever executed."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

from slopewise.errors import InputError, quoted
from slopewise.formula.expansions import EXPANSIONS
from slopewise.formula.expressions import (
    COMPARISONS,
    EXTREMES,
    Call,
    Chain,
    Column,
    Dot,
    Expression,
    Group,
    Negation,
    Number,
    Text,
    is_name_part,
    is_name_start,
    syntax_error,
)

LONGEST = 50_000  # characters
DEEPEST = 30  # brackets, calls, signs and powers inside one another

FACTORS = ("factor", "C", "as.factor")
FUNCTIONS = (
    *("I", *FACTORS, *EXPANSIONS, "log", "log2", "log10", "log1p", "exp", "sqrt", "abs"),
    *("sin", "cos", "tan", "atan", "tanh", *EXTREMES, "scale", "center", "mean", "sd", "offset"),
)
NUMPY = re.compile(r"(?<![\w.])(np|numpy|math)\.")
_OTHER_SPELLINGS = {"ln": "log", "centre": "center", "std": "sd", "arctan": "atan"}
_OTHER_SPELLINGS |= {"min": "pmin", "minimum": "pmin", "max": "pmax", "maximum": "pmax"}
_REFERENCE = 'To choose the reference level, write factor(column, ref="level").'
_COMPARISON = "For a step, write a comparison such as I(x > 10)."
_SURVIVAL = "Survival models need another program, such as lifelines or R's survival."
# What R and patsy allow, and what to do here.
_UNSUPPORTED = {
    **dict.fromkeys(("relevel", "Treatment"), _REFERENCE),
    **dict.fromkeys(("Surv", "strata"), _SURVIVAL),
    "Error": "For error strata, write random effects such as (1 | block/plot).",
    **dict.fromkeys(("s", "te", "bs", "cr", "lo", "rcs"), "For a spline, use ns(x, 4)."),
    **dict.fromkeys(("ifelse", "cut"), _COMPARISON),
    **dict.fromkeys(("np.power", "np.square", "pow"), "For a power, write I(x^2)."),
    "cbind": "Fit one response at a time. For successes out of a total, use --trials.",
    "%in%": 'To nest b in a, write a:b. For one of several values, write g == "a" | g == "b".',
    "&&": "Write & for and.",
}
_MISTAKEN = {"=": "To compare, write ==.", "and": "Write & for and.", "or": "Write | for or."}
_SIGNS = [sign for sign in _UNSUPPORTED if not sign[0].isalpha()]
BACKTICKS = "A column name with spaces or signs goes in backticks, as in `dose (mg)`."

NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_ENCLOSED = {mark: re.compile(rf"{mark}((?:[^{mark}\\]|\\.)*){mark}", re.DOTALL) for mark in "`'\""}
# Word processors and web pages swap these in.
LOOKALIKES = {"−": "-", "–": "-", "∼": "~", "˜": "~", "×": "*"}


class _Token(NamedTuple):
    kind: str  # name, backticked, text, number, end, or the sign itself
    text: str
    at: int


def _unsupported(text: str, at: int, word: str) -> InputError:
    cause = f"{word}()" if word[0].isalpha() else f"The sign {quoted(word)}"
    return syntax_error(text, at, f"{cause} is not supported. {_UNSUPPORTED[word]}")


def _tokens(text: str) -> Iterator[_Token]:
    at = 0
    while at < len(text):
        letter, stop = LOOKALIKES.get(text[at], text[at]), at + 1
        if letter.isspace():
            pass
        elif found := NUMBER.match(text, at):
            stop = found.end()
            yield _Token("number", found[0], at)
        elif letter in _ENCLOSED:
            if not (found := _ENCLOSED[letter].match(text, at)):
                raise syntax_error(text, at, f"This {letter} is never closed. Add another.")
            stop = found.end()
            content = re.sub(rf"\\([\\{letter}])", r"\1", found[1])
            yield _Token("backticked" if letter == "`" else "text", content, at)
        elif is_name_start(letter):
            while stop < len(text) and is_name_part(text[stop]):
                stop += 1
            # Before its arguments, whose signs would raise another error.
            if text[at:stop] in _UNSUPPORTED and text.startswith("(", stop):
                raise _unsupported(text, at, text[at:stop])
            yield _Token("name", text[at:stop], at)
        elif text.startswith("**", at):
            stop += 1
            yield _Token("^", "**", at)
        elif sign := next((s for s in _SIGNS if text.startswith(s, at)), None):
            raise _unsupported(text, at, sign)
        elif sign := next((s for s in (*COMPARISONS, "||") if text.startswith(s, at)), None):
            stop = at + len(sign)
            yield _Token(sign, sign, at)
        elif letter in "~+-*/:^(),=&|!":
            yield _Token(letter, letter, at)
        else:
            raise syntax_error(text, at, f"A formula cannot hold {quoted(letter)}. {BACKTICKS}")
        at = stop
    yield _Token("end", "", len(text))


def _as_text(formula: object) -> str:
    if not isinstance(formula, str):
        raise InputError(f'A formula is text, such as "y ~ x", not a {type(formula).__name__}.')
    return formula


class _Parser:
    """Ranks, loosest first, as in R: |, &, !, comparisons, + -, * /, :, a sign, and ^."""

    def __init__(self, text: str) -> None:
        if len(_as_text(text)) > LONGEST:
            raise InputError(
                f"The formula has {len(text):,} characters and the limit is {LONGEST:,}. "
                "Write . for all the other columns."
            )
        self.text, self.tokens, self.index, self.depth = text, list(_tokens(text)), 0, 0

    @property
    def next(self) -> _Token:
        return self.tokens[self.index]

    def take(self) -> _Token:
        self.index += 1
        return self.tokens[self.index - 1]

    def expect(self, kind: str, wanted: str) -> None:
        if self.next.kind != kind:
            raise self.unexpected(wanted)
        self.take()

    def unexpected(self, wanted: str) -> InputError:
        token = self.next
        found = "the formula ends" if token.kind == "end" else f"found {quoted(token.text)}"
        hint = f" {BACKTICKS}" if token.kind in ("name", "number", "text", "(") else ""
        if token.text in _MISTAKEN and token.kind != "text":
            hint = f" {_MISTAKEN[token.text]}"
        return syntax_error(self.text, token.at, f"Expected {wanted}, but {found}.{hint}")

    def chain(self, signs: tuple[str, ...], operand: Callable[[], Expression]) -> Expression:
        operands, operators = [operand()], []
        while self.next.kind in signs:
            operators.append(self.take().kind)
            operands.append(operand())
        if not operators:
            return operands[0]
        return Chain(tuple(operands), tuple(operators), at=operands[0].at)

    def either(self) -> Expression:
        return self.chain(("|", "||"), self.both)

    def both(self) -> Expression:
        return self.chain(("&",), self.denial)

    def denial(self) -> Expression:
        if self.next.kind != "!":
            return self.comparison()
        at = self.take().at
        with self.deeper():
            return Call("!", self.denial(), at=at)

    def comparison(self) -> Expression:
        node = self.chain(COMPARISONS, self.sum)
        if isinstance(node, Chain) and node.operators[0] in COMPARISONS and node.operators[1:]:
            cause = "Compare two things at a time, as in x > 1 & x < 3."
            raise syntax_error(self.text, node.operands[2].at, cause)
        return node

    def sum(self) -> Expression:
        return self.chain(("+", "-"), self.product)

    def product(self) -> Expression:
        return self.chain(("*", "/"), self.interaction)

    def interaction(self) -> Expression:
        return self.chain((":",), self.signed)

    @contextmanager
    def deeper(self) -> Iterator[None]:
        if self.depth > DEEPEST:
            cause = f"The formula nests more than {DEEPEST} deep. Compute this part as a column."
            raise syntax_error(self.text, self.next.at, cause)
        self.depth += 1
        yield
        self.depth -= 1

    def signed(self) -> Expression:
        with self.deeper():
            if self.next.kind in ("+", "-"):
                sign = self.take()
                return Negation(self.signed(), at=sign.at) if sign.kind == "-" else self.signed()
            node = self.operand()
            if self.next.kind != "^":
                return node
            self.take()
            return Chain((node, self.signed()), ("^",), at=node.at)

    def operand(self) -> Expression:
        if self.next.kind not in ("number", "text", "backticked", "name", "("):
            raise self.unexpected("a column, a number or a function")
        kind, text, at = self.take()
        if kind == "number":
            if math.isinf(float(text)):
                raise syntax_error(self.text, at, "This number is too large. Use a smaller one.")
            return Number(float(text), at=at)
        if kind == "(":
            inner = self.either()
            self.expect(")", "a closing bracket")
            return Group(inner, at=at)
        if kind == "text":
            return Text(text, at=at)
        if kind == "name" and self.next.kind == "(":
            return self.call(text, at)
        return Dot(at=at) if (kind, text) == ("name", ".") else Column(text, at=at)

    def call(self, function: str, at: int) -> Call:
        if (known := NUMPY.sub("", function)) not in FUNCTIONS:
            raise syntax_error(self.text, at, _not_allowed(function))
        self.take()
        inner, options = self.either(), []
        while self.next.kind == ",":
            self.take()
            keyword = ""
            if self.next.kind == "name" and self.tokens[self.index + 1].kind == "=":
                keyword = self.take().text
                self.take()
            options.append((keyword, self.either()))
        self.expect(")", "a closing bracket")
        return Call(known, inner, tuple(options), at=at)


def _not_allowed(function: str) -> str:
    word = function.lower().rpartition(".")[2]
    word = _OTHER_SPELLINGS.get(word, word)
    near = get_close_matches(word, [name.lower() for name in FUNCTIONS], 1, 0.75)
    hint = "" if "." in function else f" {BACKTICKS}"  # a dot marks a function of R or NumPy
    if near:
        hint = f" Did you mean {near[0] if len(near[0]) > 1 else near[0].upper()}()?"
    return (
        f"The function {quoted(function)} is not allowed.{hint}\n"
        f"The functions are {', '.join(FUNCTIONS)}."
    )


def parse_sides(text: str) -> tuple[Expression, Expression]:
    """The two sides of "response ~ predictors"."""
    return _sides(_as_text(text))


@lru_cache(maxsize=64)
def _sides(text: str) -> tuple[Expression, Expression]:
    parser = _Parser(text)
    if parser.next.kind in ("~", "end"):
        raise syntax_error(text, parser.next.at, 'Start with the response, as in "y ~ x".')
    if all(token.kind != "~" for token in parser.tokens):
        cause = 'A formula has a ~ after the response. It comes first, in quotes, as in "y ~ x".'
        raise syntax_error(text, next(t.at for t in parser.tokens if t.kind in ("=", "end")), cause)
    response = parser.either()
    parser.expect("~", 'a ~ after the response, as in "y ~ x"')
    predictors = parser.either()
    parser.expect("end", "an operator such as +")
    return response, predictors


def parse_expression(text: str) -> Expression:
    parser = _Parser(text)
    expression = parser.either()
    parser.expect("end", "an operator such as +")
    return expression
