"""The summary on one screen: the verdict first, then one table and the sentences that matter."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from slopewise.document.blocks import Block, Bullets, Document, Paragraph
from slopewise.document.render import render
from slopewise.errors import in_shell, quoted, spoken
from slopewise.figures import prose, shortened
from slopewise.fitting.model import Model
from slopewise.fitting.parametric import Parametric, parametric_part
from slopewise.inference.effects_words import effect_sentences
from slopewise.inference.shapes import is_told_by_shape, shape_sentences
from slopewise.report.abridging import abridged
from slopewise.report.summary import opening, places_told, terms_table

if TYPE_CHECKING:
    from slopewise.report.diagnosis import Diagnosis

MOST_LINES, MOST_LINES_OF_ONE_PREDICTOR = 80, 30
MOST_LINES_OF_A_CURVE = 50  # whose parameters each need a row and a meaning
_LONGEST_EQUATION = 140  # characters, in the brief summary
_LONGEST_LABEL_BESIDE_T = 18
_COLUMN_WIDTH = 9
_MOST_LEVELS_TO_HINT = 20


class _Detail(NamedTuple):
    told: int  # as `brief_verdict` takes it
    sentences: int
    rows: int


_BAREST, _FULLEST = _Detail(-2, 0, 2), _Detail(6, 5, MOST_LINES)
# What is added to the barest summary, in turn, wherever there is still room.
_ADDITIONS = (
    *(("rows", 5), ("told", -1), ("sentences", 1), ("rows", MOST_LINES), ("told", 0)),
    *(("rows", 12), ("told", 1), ("sentences", 3), ("rows", 24), ("told", 6), ("sentences", 5)),
)


def brief_summary(model: Model, diagnosis: "Diagnosis | None", compared: str | None) -> Document:
    """`compared` is a factor whose means are given, so that its coefficients need no words."""
    one = len(model.design.formula.predictors) + len(model.design.formula.grouped.columns) <= 1
    most = MOST_LINES_OF_ONE_PREDICTOR if one else MOST_LINES
    if one and (part := parametric_part(model)) and not part.has_terms:
        most = MOST_LINES_OF_A_CURVE
    if diagnosis is not None:
        diagnosis.survey(full=False)
    title, own = shortened(model.design.formula.text, 150), model.blocks(full=False)
    said, count = _Said(model, diagnosis, compared), max(model.terms.height, 1)

    @cache
    def written(detail: _Detail) -> tuple[Document, int]:
        document = Document(title, said.blocks(detail, own))
        return document, most - _lines(document)

    def fits(detail: _Detail) -> bool:
        return written(detail._replace(rows=min(detail.rows, count)))[1] >= 0

    detail = _FULLEST if fits(_FULLEST) else _BAREST
    for name, amount in _ADDITIONS:
        if amount > getattr(detail, name) and fits(more := detail._replace(**{name: amount})):
            detail = more
    document, spare = written(detail._replace(rows=min(detail.rows, count)))
    if spare >= 0:
        more = detail._replace(rows=min(detail.rows + spare, count))
        return written(more)[0] if fits(more) else document
    # Only very long names, or a kind's own long table, get this far.
    cut = (abridged(document, rows, name) for rows, name in ((40, 60), (10, 40), (5, 20), (2, 12)))
    return next((short for short in cut if _lines(short) <= most), document)


def record_sentences(model: Model) -> None:
    """Work out those of either summary that take the rows, so that a saved model has them."""
    if part := parametric_part(model):
        effect_sentences(part, [*places_told(part), *_Said(model, None, None).told])


def _lines(document: Document) -> int:
    return render(document, "text").count("\n")


@dataclass(frozen=True, eq=False)
class _Said:
    """The brief summary at any level of detail."""

    model: Model
    diagnosis: "Diagnosis | None"
    compared: str | None

    @cached_property
    def part(self) -> Parametric | None:
        return parametric_part(self.model)

    @cached_property
    def clearest(self) -> list[int]:
        """The coefficients by |t|, but every term's clearest before any term's second."""
        assert self.part is not None
        t, turns = np.nan_to_num(self.part.terms["t"].to_numpy()), Counter[str]()
        ranks = {}
        for place in np.argsort(-np.abs(t), kind="stable").tolist():
            turns[term := self.part.estimates.coefficients[place].term] += 1
            ranks[place] = turns[term]
        return sorted(ranks, key=ranks.__getitem__)

    @cached_property
    def listed(self) -> list[int]:
        """Those for the table. A sentence on its shape says more than a spline's coefficients."""
        assert self.part is not None
        coefficients, shaped = self.part.estimates.coefficients, shape_sentences(self.part)
        hidden = {at for at in shaped if any(map(is_told_by_shape, coefficients[at].parts))}
        return [place for place in self.clearest if place not in hidden] or self.clearest

    @cached_property
    def told(self) -> list[int]:
        """The clearest few. The intercept speaks only where it is alone."""
        assert self.part is not None
        slopes, blind = (
            {*self.part.estimates.slopes} or {0},
            np.isnan(self.part.estimates.std_errors),
        )
        for place, coefficient in enumerate(self.part.estimates.coefficients):
            is_compared = [part.variable.columns for part in coefficient.parts] == [[self.compared]]
            if is_compared or (blind[place] and not blind.all()):
                slopes.discard(place)
        return [place for place in self.clearest if place in slopes][: _FULLEST.sentences]

    @cached_property
    def meanings(self) -> dict[int, str]:
        assert self.part is not None
        places = self.told
        own = dict(zip(places, self.part.meanings(places), strict=True))
        return {
            at: text for at, text in (own | effect_sentences(self.part, places)).items() if text
        }

    @cached_property
    def hint(self) -> str:
        """The table compares each level with the first alone, and makes no allowance for that."""
        assert self.part is not None
        estimates, levels = self.part.estimates, self.model.design.column_levels
        tested = compress(estimates.coefficients, estimates.std_errors > 0)
        names = (part.variable.columns[0] for each in tested for part in each.parts if part.level)
        several = [name for name in names if 2 < len(levels[name]) <= _MOST_LEVELS_TO_HINT]
        if not several or self.compared or self.model.design.formula.grouped.absorbed:
            return ""
        return spoken(f"--means {quoted(several[0], 30)} says which levels differ.")

    def blocks(self, detail: _Detail, own: list[Block]) -> list[Block]:
        blocks = [*opening(self.model, named=3), *self.model.verdict()]
        if self.diagnosis is not None:
            from slopewise.report.verdict import brief_verdict

            blocks += brief_verdict(self.diagnosis, detail.told)
        more = f"{'--full' if in_shell() else 'summary(full=True)'} gives more."
        if (part := self.part) is None:
            return [*blocks, *own, Paragraph(prose(*self.model.undefined(), more))]
        equation = part.equation() if self.listed == self.clearest else None
        if equation and detail.told >= -1 and len(" ".join(equation.pieces)) <= _LONGEST_EQUATION:
            blocks.append(equation)
        table = terms_table(part, sorted(self.listed[: detail.rows]))
        # Beside long labels t goes, and then the standard error.
        more_columns = bool(part.ratio_name) + part.estimates.has_own_df
        longest = max(len(row[0]) for row in table.rows) + _COLUMN_WIDTH * more_columns
        if longest > _LONGEST_LABEL_BESIDE_T:
            table = table.without([len(table.header) - 2])
        if more_columns and longest > _LONGEST_LABEL_BESIDE_T + 6:
            table = table.without([table.header.index("Std. error")])
        if (count := len(self.listed)) > detail.rows:
            table = replace(table, caption=f"The {detail.rows} clearest of {count:,} coefficients:")
        # What the table leaves to a sentence comes first, and is never dropped.
        unlisted = [text for at, text in self.meanings.items() if at not in self.listed]
        ranked = [*dict.fromkeys([*unlisted, *self.meanings.values()])]
        told = ranked[: max(bool(unlisted), detail.sentences)]
        meant = [*dict.fromkeys(text for _, text in sorted(self.meanings.items()) if text in told)]
        # The last reason is the one that concerns the whole fit.
        undefined = part.undefined()[-max(detail.sentences, 1) :]
        last = prose(
            "An association need not be a cause." if meant and part.has_terms else "",
            self.hint,
            more,
        )
        said = [*meant, *part.quality(full=False), *undefined, last]
        return [*blocks, table, *own, Bullets(said if detail.sentences else [prose(*said)])]
