"""The table's cells and notes."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from slopewise.document.blocks import Table
from slopewise.errors import InputError, quoted
from slopewise.figures import UNDEFINED, capitalised, figure, listed, percent, prose
from slopewise.fitting.model import Model
from slopewise.fitting.parametric import parametric_part
from slopewise.fitting.registry import DEFAULT_METHOD
from slopewise.fitting.undefined import why_no_error
from slopewise.formula.layout import Coefficient, Part
from slopewise.formula.variables import Variable
from slopewise.report.side_by_side.columns import ModelColumn, have_the_same_rows

_STARS = (0.05, 0.01, 0.001)
_LARGEST_LOG = 700.0
_LAST = ("Weights", "Std. errors", "Clusters")  # of the facts


@dataclass(frozen=True, eq=False)
class Layout:
    columns: Sequence[ModelColumn]
    renamed: Mapping[str, str] | Sequence[str]  # or texts such as "wt=Weight"
    dropped: Sequence[str]
    intervals: bool
    stars: bool
    digits: int | None
    level: float

    @cached_property
    def _coefficients(self) -> list[Coefficient]:
        """Each once, with those of a term together."""
        terms: dict[frozenset[str], dict[Any, Coefficient]] = {}
        for coefficient in (each for column in self.columns for each, _ in column.terms):
            own = terms.setdefault(_variables(coefficient), {})
            own.setdefault(_identity(coefficient), coefficient)
        return [each for term in sorted(terms, key=bool) for each in terms[term].values()]

    @cached_property
    def _spellings(self) -> dict[frozenset[Any], list[Coefficient]]:
        """By identity, since one model may write a:b and another b:a."""
        found: dict[frozenset[Any], list[Coefficient]] = {}
        for each in (each for column in self.columns for each, _ in column.terms):
            found.setdefault(_identity(each), []).append(each)
        return found

    @cached_property
    def _known(self) -> set[str]:
        return {name for c in self.columns for each, _ in c.terms for name in _names(each)}

    def _refuse(self, flag: str, name: str) -> InputError:
        labels = dict.fromkeys(
            _term(each) if each.parts else each.bare_label for each in self._coefficients
        )
        return InputError(
            f"{flag} names {quoted(name)}, which is in none of the models. "
            f"Choose from {listed([*map(quoted, labels)], 12)}."
        )

    @cached_property
    def _labels(self) -> dict[str, str]:
        formulas = [column.model.design.formula for column in self.columns]
        known = self._known.union(
            *([f.response.title, *f.response.columns, *f.predictors] for f in formulas)
        )
        if isinstance(self.renamed, Mapping):
            pairs = [(str(old), str(new)) for old, new in self.renamed.items()]
        else:
            pairs = [_split(text, known) for text in self.renamed]
        if unknown := [old for old, _ in pairs if old not in known]:
            raise self._refuse("--label", unknown[0])
        if twice := [old for old, count in Counter(old for old, _ in pairs).items() if count > 1]:
            raise InputError(f"--label renames {quoted(twice[0])} twice. Give it one name.")
        return dict(pairs)

    def _is_dropped(self, coefficient: Coefficient) -> bool:
        """A column's name drops its own terms, but not the interactions that hold it."""
        for each in self._spellings[_identity(coefficient)]:
            whole = {each.name, _label(each), each.term, _term(each)}
            if (_names(each) if len(each.parts) == 1 else whole).intersection(self.dropped):
                return True
        return False

    def _row_label(self, coefficient: Coefficient) -> str:
        for each in self._spellings[_identity(coefficient)]:
            for whole in (each.name, _label(each)):
                if whole in self._labels:
                    return self._labels[whole]
        return " × ".join(map(self._part_label, coefficient.parts)) or coefficient.bare_label

    def _part_label(self, part: Part) -> str:
        variable, labels = part.variable, self._labels
        title = labels.get(variable.label) or self._renamed(variable)
        if variable.is_condition and part.column > 1:
            return f"not ({title})"
        if part.level is None:
            return f"{title}: {part.column}" if variable.width > 1 else title
        is_mixed = len(self._references[variable.title]) > 1 and part.reference is not None
        own = labels.get(part.name) or labels.get(part.label, f"{title}: {part.level}")
        return f"{own} (vs {part.reference})" if is_mixed else own

    def _renamed(self, variable: Variable) -> str:
        """A column's new name holds inside its square or log too."""
        names = "|".join(re.escape(name) for name in variable.columns if name in self._labels)
        if variable.title in self._labels or not names:
            return self._labels.get(variable.title, variable.title)
        return re.sub(
            rf"(?<![\w.])`?({names})`?(?![\w.(])", lambda m: self._labels[m[1]], variable.title
        )

    @cached_property
    def _references(self) -> dict[str, set[str | None]]:
        found: dict[str, set[str | None]] = {}
        for each in self._coefficients:
            for part in each.parts if not self._is_dropped(each) else ():
                if part.level is not None:
                    found.setdefault(part.variable.title, set()).add(part.reference)
        return found

    @cached_property
    def table(self) -> Table:
        if unknown := [name for name in self.dropped if name not in self._known]:
            raise self._refuse("--drop", unknown[0])
        top, body, foot = [*self._top()], [*self._body()], [*self._foot()]
        header, rules = ["", *(column.name for column in self.columns)], {len(top), len(top + body)}
        return Table(header, top + body + foot, "l" + "c" * len(self.columns), rules=sorted(rules))

    def _top(self) -> Iterator[list[str]]:
        columns, models = self.columns, [column.model for column in self.columns]
        yield ["Response", *(self._renamed(model.design.formula.response) for model in models)]
        if any(outcomes := [_outcome(column) for column in columns]):
            yield ["Outcome", *outcomes]
        if any(model.kind.name != DEFAULT_METHOD for model in models):
            yield ["Model", *(model.kind.title.replace(" regression", "") for model in models)]
        if any(column.ratio_name for column in columns):
            yield ["Estimate", *(capitalised(c.ratio_name or "coefficient") for c in columns)]

    def _body(self) -> Iterator[list[str]]:
        rows = [{_identity(each): row for each, row in column.terms} for column in self.columns]
        for coefficient in self._coefficients:
            if self._is_dropped(coefficient):
                continue
            key = _identity(coefficient)
            cells = [
                self._cells(c, own.get(key)) for c, own in zip(self.columns, rows, strict=True)
            ]
            first, second = zip(*cells, strict=True)
            yield [self._row_label(coefficient), *first]
            if any(second):
                yield ["", *second]

    def _cells(self, column: ModelColumn, row: Mapping[str, Any] | None) -> tuple[str, str]:
        if row is None or row["estimate"] is None:
            return "" if row is None else UNDEFINED, ""
        value, error, p, low, high = (
            row[k] for k in ("estimate", "std_error", "p_value", "low", "high")
        )
        if column.ratio_name:
            value, low, high = (v if v is None else _exp(v) for v in (value, low, high))
        places = _places(error or value) if self.digits is None else self.digits
        if column.ratio_name and self.digits is None:
            places = max(places, 3)
        write = partial(_ratio if column.ratio_name else _fixed, places=places)
        stars = "*" * sum(self.stars and p is not None and p < bar for bar in _STARS)
        below = f"({UNDEFINED})" if column.model.parametric else ""
        if error is not None:
            is_interval = self.intervals or column.ratio_name
            below = f"[{write(low)}, {write(high)}]" if is_interval else f"({write(error)})"
        return write(value) + stars, below

    def _foot(self) -> Iterator[list[str]]:
        for term, label in self._hidden_terms.items():
            has = (any(_variables(each) == term for each, _ in c.terms) for c in self.columns)
            yield [label, *("Yes" if own else "No" for own in has)]
        names = dict.fromkeys(name for column in self.columns for name in column.facts)
        for name in sorted(names, key=lambda name: (name in _LAST) and 1 + _LAST.index(name)):
            facts = (column.facts.get(name, "") for column in self.columns)
            yield [name, *(f if isinstance(f, str) else _fixed(f, _places(f / 10)) for f in facts)]

    @property
    def _hidden_terms(self) -> dict[frozenset[str], str]:
        """A reader must know what else was allowed for."""
        shown = {_variables(each) for each in self._coefficients if not self._is_dropped(each)}
        return {
            _variables(each): self._labels.get(_term(each), _term(each))
            for each in self._coefficients
            if each.parts and _variables(each) not in shown
        }

    @property
    def notes(self) -> list[str]:
        models = {id(column.model): column for column in self.columns}.values()
        cells = [
            cell
            for row in self.table.rows[self.table.rules[0] : self.table.rules[-1]]
            for cell in row[1:]
        ]
        notes = []
        if not have_the_same_rows([column.model for column in models]):
            notes.append(
                "The models were fitted to different rows, so their estimates and fit may differ "
                "for that reason alone."
            )
        if any(cell.startswith("(") for cell in cells):
            notes.append("Standard errors are in parentheses.")
        if any(cell.startswith("[") for cell in cells):
            notes.append(f"{percent(self.level, 6)} intervals are in brackets.")
        if any(cell.endswith("*") for cell in cells):
            notes.append(", ".join(f"{'*' * n} p < {bar}" for n, bar in enumerate(_STARS, 1)) + ".")
        references = [
            f"{self._labels.get(title, title)} = {next(iter(own))}"
            for title, own in self._references.items()
            if len(own) == 1 and None not in own
        ]
        if references:
            notes.append(f"Levels are compared with {listed(references, 12)}.")
        reasons = {c.name: reason for c in models if (reason := self._why_undefined(c.model))}
        for reason in dict.fromkeys(reasons.values()):
            notes.append(f"In {listed([n for n in reasons if reasons[n] == reason], 12)}, {reason}")
        return notes

    def _why_undefined(self, model: Model) -> str:
        """For what the table shows of it."""
        places = [at for at, column in enumerate(self.columns, 1) if column.model is model]
        rows, last_rule = self.table.rows, self.table.rules[-1]
        body, foot = (
            {row[at] for row in some for at in places}
            for some in (rows[:last_rule], rows[last_rule:])
        )
        part, reasons = parametric_part(model), []
        if UNDEFINED in body:
            infinite = " or infinite" if part and part.is_separated else ""
            reasons.append(f"an undefined estimate is aliased with other terms{infinite}")
        if part and f"({UNDEFINED})" in body:
            reasons.append(
                f"an error is undefined as {why_no_error(part.estimates).split('. ')[0]}"
            )
        last = model.undefined()[-1:] if UNDEFINED in foot else []
        if last and not reasons:
            reasons.append("the fit is undefined")
        return prose("; ".join(reasons) + "." if reasons else "", *last)


def _identity(coefficient: Coefficient) -> frozenset[Any]:
    """The same however the formula spelt it."""
    parts = [(p.variable.title, p.level, p.reference, p.column) for p in coefficient.parts]
    return frozenset(parts) or frozenset([coefficient.name])


def _variables(coefficient: Coefficient) -> frozenset[str]:
    """Its term, likewise."""
    return frozenset(part.variable.title for part in coefficient.parts)


def _label(coefficient: Coefficient) -> str:
    return replace(coefficient, outcome=None).label


def _term(coefficient: Coefficient) -> str:
    return " × ".join(part.variable.title for part in coefficient.parts)


def _names(coefficient: Coefficient) -> set[str]:
    """All that a user might call it, or a part of it."""
    parts = coefficient.parts
    own = {name for p in parts for name in (p.name, p.label, p.variable.label, p.variable.title)}
    return own | {coefficient.name, _label(coefficient), coefficient.term, _term(coefficient)}


def _split(text: str, known: set[str]) -> tuple[str, str]:
    """At the equals sign that follows a name, since either side may hold others."""
    splits = [
        (text[:at].strip(), text[at + 1 :].strip()) for at, mark in enumerate(text) if mark == "="
    ]
    if not splits:
        raise InputError(
            f"--label needs the old name and the new, as in 'wt=Weight', not {quoted(text)}."
        )
    return next((pair for pair in reversed(splits) if pair[0] in known), splits[0])


def _outcome(column: ModelColumn) -> str:
    classes = column.model.design.classes if column.model.classes else ()
    return f"{column.outcome or classes[1]} vs {classes[0]}" if classes else ""


def _exp(value: float) -> float:
    return math.exp(value) if value < _LARGEST_LOG else math.inf


def _places(error: float) -> int:
    """Three decimals, or as many as show the error to between two and four digits."""
    if not 0 < abs(error) < math.inf:
        return 3
    first = -math.floor(math.log10(abs(error)))
    return max(0, min(max(3, first + 1), first + 3))


def _fixed(value: float, places: int) -> str:
    return f"{value:z,.{places}f}" if abs(value) < 1e12 and places < 10 else figure(value, 3)


def _ratio(value: float, places: int) -> str:
    """A ratio must not read as zero, nor a vast one as precise."""
    if value < 5 * 10.0**-places or math.isinf(value):
        return figure(value, 2)
    if value >= 1e6:
        return re.sub(r"\+0?", "", f"{value:.1e}")
    return _fixed(value, places if value < 1000 else 0)
