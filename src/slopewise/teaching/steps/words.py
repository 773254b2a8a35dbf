"""A worked regression as a whole: what the letters stand for, then the method's steps."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from slopewise.document.blocks import Block, Bullets, Document, Paragraph
from slopewise.figures import counted, figure, listed, named_rows
from slopewise.teaching.steps.descent import Descent
from slopewise.teaching.steps.descent_words import descent_working
from slopewise.teaching.steps.least_squares import Problem, Solution, Trial
from slopewise.teaching.steps.line_words import line_working
from slopewise.teaching.steps.neighbours import Search
from slopewise.teaching.steps.neighbours_words import average, neighbours_working, symbols, vote
from slopewise.teaching.steps.residual_words import column_names, rival, summary
from slopewise.teaching.steps.sample import Sample
from slopewise.teaching.steps.several_words import several_working


def least_squares_document(sample: Sample, solution: Solution, yours: Trial | None) -> Document:
    working = line_working if solution.problem.is_line else several_working
    response = sample.design.formula.response.label
    blocks = [
        *_columns(sample, solution.problem),
        *working(solution, sample.rows, response),
        *summary(solution, response),
        *(rival(yours, solution.best, sample.rows) if yours else []),
    ]
    return _titled("Least squares", sample, blocks)


def descent_document(sample: Sample, descent: Descent, best: Trial) -> Document:
    blocks = [*_columns(sample, best.problem), *descent_working(descent, best, sample.rows)]
    return _titled("Gradient descent", sample, blocks)


def neighbours_document(sample: Sample, search: Search, chosen: bool) -> Document:
    response = sample.design.formula.response.label
    if classes := sample.levels.get(response):
        chances = search.probabilities(classes, sample.design.levels[response])
        last = [*vote(search, chances, response)]
    else:
        last = [*average(search, sample.y, response)]
        if own := sample.in_own_units(search.average(sample.y)):
            last.append(Paragraph(f"In the units of {own[0]}, that is {figure(own[1], 6)}."))
    blocks = [
        *_opening(sample, zip(symbols(search), (axis.name for axis in search.axes), strict=True)),
        *neighbours_working(search, sample.rows, classes or sample.y, chosen),
        *last,
    ]
    return _titled("Nearest neighbours", sample, blocks)


def _titled(method: str, sample: Sample, blocks: Sequence[Block]) -> Document:
    return Document(f"{method}, step by step: {sample.design.formula.text}", blocks)


def _columns(sample: Sample, problem: Problem) -> Iterator[Block]:
    meanings, aliased = [], []
    uses: Counter[str] = Counter()
    for coefficient in sample.design.coefficients:
        if coefficient.name not in problem.names:
            aliased.append(coefficient.name)
            continue
        uses.update({n for p in coefficient.parts if not p.level for n in p.variable.columns})
        levels = [f"{p.variable.columns[0]} is {p.level}" for p in coefficient.parts if p.level]
        product = " × ".join(part.name for part in coefficient.parts if not part.level)
        where = f"{product or 1} where {' and '.join(levels)}, and otherwise 0"
        meanings.append(where if levels else product)
    letters = [*zip(column_names(problem), meanings, strict=True)]
    yield from _opening(sample, letters[problem.intercept :])
    if shared := [name for name, count in uses.items() if count > 1]:
        yield Paragraph(
            f"Several columns are made from {listed(shared)}. They cannot change one at a time, "
            "so their coefficients must be read together."
        )
    if aliased:
        yield Paragraph(
            f"{listed(aliased)} {'is' if len(aliased) == 1 else 'are'} left out, as in slopewise "
            "fit. A column that never varies, or that the columns before it already determine, "
            "has no slope that these rows could settle."
        )


def _opening(sample: Sample, letters: Iterable[tuple[str, str]]) -> Iterator[Block]:
    design, left_out = sample.design, sample.left_out
    named_by = [("y", design.formula.response.label), *letters]
    meanings = [f"{x} is {name}" for x, name in named_by if x != name]
    verb = "is" if len(sample.rows) == 1 else "are"
    rows = f"There {verb} n = {counted(len(sample.rows), 'row')}"
    if not meanings:
        yield Paragraph(f"{rows}.")
    elif len(meanings) <= 2:
        yield Paragraph(f"{rows}, in which {' and '.join(meanings)}.")
    else:
        yield Paragraph(f"{rows}, in which:")
        yield Bullets(meanings)
    if left_out.rows:
        gaps = listed([*left_out.gaps], word="or")
        named = named_rows(left_out.first_rows, 6, left_out.rows)
        yield Paragraph(f"Left out for a gap in {gaps}: {counted(left_out.rows, 'row')} ({named}).")
    if dates := [name for name in sample.cells.columns if design.kinds[name] == "date"]:
        yield Paragraph(f"Dates in {listed(dates)} count in days since 1970-01-01.")
    if sample.rounded:
        yield Paragraph(
            f"{listed(sample.rounded)} cannot be worked in exact fractions, so "
            f"{'its' if len(sample.rounded) == 1 else 'their'} values are rounded to about 16 "
            "digits. The arithmetic from there on is exact."
        )
