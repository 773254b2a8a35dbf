"""The explorer: one offline page on which to play with a fit."""

from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Unpack

from slopewise.engine.threads import Threads
from slopewise.errors import InputError, announce, printable, quoted
from slopewise.files import PathLike, check_page, write_page
from slopewise.fitting.frame import model_frame
from slopewise.formula.grammar import parse_sides
from slopewise.tables.base import ReadOptions
from slopewise.tables.opening import Data, open_table
from slopewise.teaching.explorer.page import CLASS_VIEWS, NUMBER_VIEWS, page
from slopewise.teaching.explorer.rows import choose_rows

_EXAMPLES = {
    "advertising": "sales ~ spend",
    "estriol": "birthweight ~ estriol",
    "height-weight": "weight ~ height",
    "lot-size": "hours ~ lot_size",
}


@dataclass(frozen=True, repr=False)
class Explorer:
    """The page, which a notebook shows in place."""

    html: str
    notes: tuple[str, ...] = ()  # which rows and columns it draws, where that is not all of them
    inputs: tuple[Path, ...] = ()

    def save(self, path: PathLike) -> None:
        write_page(path, self.html, self.inputs)

    def __repr__(self) -> str:
        return "\n".join(['An explorer page: .save("FILE.html") writes it.', *self.notes])

    def _repr_html_(self) -> str:
        return (
            '<iframe title="slopewise explorer" sandbox="allow-scripts allow-downloads" '
            f'style="width:100%;height:860px;border:0" srcdoc="{escape(self.html)}"></iframe>'
        )


def explore(
    formula: str | None = None,
    data: Data = None,
    out: PathLike | None = None,
    *,
    seed: int = 0,
    **reading: Unpack[ReadOptions],
) -> Explorer:
    """Make an offline page on which to drag a line, run gradient descent and turn a plane.

    It draws `data` or, with no `formula` and no data, the classroom examples, and is written to
    `out` if that is given. A table of more than 500 rows is drawn as a sample, chosen by `seed`.
    A response of classes gets their decision boundaries instead. `reading` is as in `fit`.
    """
    if (formula is None) != (data is None):
        raise InputError(
            'Give both a formula and a table, as in "sales ~ spend" sales.csv, '
            "or neither, to explore the examples."
        )
    if not hasattr(seed, "__index__") or seed < 0:
        raise InputError(f"The seed {quoted(seed)} must be a whole number, 0 or more.")
    if formula is not None:
        explorer = _of_table(formula, data, out, int(seed), reading)
    elif unused := [name for name, value in reading.items() if value]:
        raise InputError(f"There is no option {quoted(unused[0])} when no table is given.")
    else:
        explorer = _of_examples()
    if out is not None:
        explorer.save(out)
    return explorer


def _of_table(
    formula: str, data: Data, out: PathLike | None, seed: int, reading: ReadOptions
) -> Explorer:
    parse_sides(formula)  # unquoted in a shell, its pieces would be reported as missing files
    table = open_table(data, **reading)
    check_page(out, table.paths)  # before a long read, not after it
    frame = model_frame(formula, table, Threads())
    announce(frame.source.notes)
    drawn, summary, notes = choose_rows(frame, seed)
    about = list(notes)
    if assumed := "; ".join(frame.source.notes):
        about.append(printable(f"In reading the table: {assumed}."))
    about.append("This file holds the rows that it draws, so sharing it shares them.")
    views = CLASS_VIEWS if drawn.classes else NUMBER_VIEWS
    html = page(printable(frame.design.formula.text), summary, about, [drawn], views)
    return Explorer(html, tuple(notes), table.paths)


def _of_examples() -> Explorer:
    opened = {formula: open_table(f"example:{name}") for name, formula in _EXAMPLES.items()}
    frames = [model_frame(formula, table, Threads()) for formula, table in opened.items()]
    about = [
        f"These classroom tables ship with slopewise: example:{', example:'.join(_EXAMPLES)}.",
        'To explore a table of your own: slopewise explore "y ~ x" table.csv --out page.html',
    ]
    tables = [choose_rows(frame, 0)[0] for frame in frames]
    summary = "Choose a table, then drag, slide and watch."
    html = page("Classroom examples", summary, about, tables, NUMBER_VIEWS + CLASS_VIEWS)
    return Explorer(html, inputs=tuple(path for frame in frames for path in frame.table.paths))
