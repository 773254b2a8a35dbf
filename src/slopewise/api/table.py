"""Fits or saved models in, one table out."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from slopewise.api.grouped import GroupedFit
from slopewise.api.loading import opened
from slopewise.api.result import Fit
from slopewise.document.blocks import Document, Paragraph
from slopewise.document.render import SUFFIXES, render
from slopewise.document.shown import Shown
from slopewise.errors import InputError, quoted
from slopewise.figures import counted, listed, prose
from slopewise.files import PathLike, replacing, write_text
from slopewise.options import check_level, several, whole
from slopewise.report.side_by_side.columns import columns_of, figures_of
from slopewise.report.side_by_side.layout import Layout

MOST_COLUMNS = 60  # Word's tables hold no more


class ModelTable(Shown):
    """Models side by side. `figures` has every coefficient unrounded, on its model's scale."""

    def __init__(self, layout: Layout, title: str, inputs: Sequence[Path]) -> None:
        self._table, self._notes, self._title, self._inputs = (
            layout.table,
            layout.notes,
            title,
            inputs,
        )
        self.figures = figures_of(layout.columns)

    def document(self) -> Document:
        return Document(self._title, [self._table, Paragraph(prose(*self._notes))])

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        cells = {"header": [*self._table.header], "rows": [*self._table.rows]}
        return {**cells, "notes": [*self._notes], "figures": self.figures.to_dicts()}

    def write(self, path: PathLike, fragment: bool = False) -> None:
        """To `path`, in the format that its suffix names.

        With `fragment`, LaTeX or HTML is written to be set inside another document.
        """
        suffix, parts = Path(path).suffix.lower(), (self._title, self._table, self._notes)
        if suffix in SUFFIXES:
            write_text(
                path, render(self.document(), SUFFIXES[suffix], fragment=fragment), self._inputs
            )
        elif suffix == ".docx":
            from slopewise.document.render.word import write_word

            with replacing(path, self._inputs) as scratch:
                write_word(scratch, *parts)
        elif suffix == ".xlsx":
            from slopewise.report.side_by_side.workbook import write_workbook

            with replacing(path, self._inputs) as scratch:
                write_workbook(scratch, *parts, self.figures)
        else:
            raise InputError(
                f"Cannot tell how to write {quoted(os.fspath(path), 200)}. End its name in "
                f"{listed(['.docx', '.xlsx', *SUFFIXES], 9, 'or')}."
            )


def table(
    models: Fit | GroupedFit | PathLike | Sequence[Fit | PathLike] | Mapping[str, Fit | PathLike],
    out: PathLike | None = None,
    *,
    name: str | Sequence[str] = (),
    label: Mapping[str, str] | str | Sequence[str] = (),
    drop: str | Sequence[str] = (),
    intervals: bool = False,
    ratios: bool = True,
    stars: bool = True,
    digits: int | None = None,
    level: float | None = None,
    title: str = "",
    fragment: bool = False,
) -> ModelTable:
    """Set models side by side for a paper, as in `table([small, large], out="models.docx")`.

    Args:
        models: Fits, or the paths of saved ones. A dict's keys head the columns. A fit by group
            gives a column for each group.
        out: A .docx, .xlsx, .tex, .md, .html or .txt file to write.
        name: The heading of each model's column; by default (1), (2) and so on.
        label: New names for columns, terms or coefficients, such as {"wt": "Weight"}.
        drop: Terms or coefficients to leave out. A term then gets one row of Yes and No.
        intervals: Whether intervals take the place of standard errors, as they do for ratios.
        ratios: False leaves a generalised model's estimates on the link's scale.
        stars: Whether to mark p under 0.05, 0.01 and 0.001.
        digits: Decimals; by default 3, or what the standard error calls for.
        level: Of the intervals; by default the first model's.
        title: Stands above the table.
        fragment: Whether LaTeX or HTML in `out` is to be set inside another document.
    """
    given = [*models.values()] if isinstance(models, Mapping) else several(models)
    if not 0 < len(given) <= MOST_COLUMNS:
        raise InputError(f"A table takes from 1 to {MOST_COLUMNS} models, not {len(given):,}.")
    names = several(name) or ([*models] if isinstance(models, Mapping) else [])
    if names and len(names) != len(given):
        raise InputError(
            f"--name gives {counted(len(names), 'heading')} for {counted(len(given), 'model')}. "
            "Give one for each."
        )
    opened_fits = [*map(opened, given)]
    fits, names = _columns(opened_fits, names or [f"({at + 1})" for at in range(len(given))])
    level = fits[0]._model.kind.level if level is None else check_level(level)
    columns = [
        column
        for at, fit in enumerate(fits)
        for column in columns_of(names[at], fit._model, level, ratios)
    ]
    places = None if digits is None else whole(digits, "--digits", 0, 9)
    renamed = label if isinstance(label, Mapping) else several(label)
    layout = Layout(columns, renamed, several(drop), intervals, stars, places, level)
    result = ModelTable(layout, str(title), [path for fit in opened_fits for path in fit.inputs])
    if out is not None:
        result.write(out, fragment)
    return result


def _columns(
    models: Sequence[Fit | GroupedFit], names: Sequence[Any]
) -> tuple[list[Fit], list[str]]:
    """With a fit and a heading for each group, in place of a fit by group."""
    if (count := sum(1 if isinstance(own, Fit) else len(own) for own in models)) > MOST_COLUMNS:
        raise InputError(
            f"A table takes at most {MOST_COLUMNS} models, and with one for each group there are "
            f"{count:,}. Fit fewer groups, with --where."
        )
    fits: list[Fit] = []
    headings: list[str] = []
    for model, name in zip(models, names, strict=True):
        if isinstance(model, Fit):
            fits.append(model)
            headings.append(str(name))
        else:
            fits += [model[group] for group in model]
            headings += [f"{name} {group}" if models[1:] else group for group in model]
    return fits, headings
