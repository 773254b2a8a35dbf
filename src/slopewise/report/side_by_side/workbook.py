"""The table as a workbook: one sheet as it is printed, and one of the unrounded figures."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from slopewise.document.blocks import Table
from slopewise.document.render.layout import width
from slopewise.tables.writing import fill_sheet, workbook, write_text_cell


def write_workbook(
    path: Path, title: str, table: Table, notes: Sequence[str], figures: pl.DataFrame
) -> None:
    with workbook(path) as book:
        sheet, first, rows = book.add_worksheet("Table"), bool(title), [table.header, *table.rows]
        sheet.hide_gridlines(2)
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        sheet.fit_to_pages(1, 0)
        for at, texts in enumerate(zip(*rows, strict=True)):
            sheet.set_column(at, at, min(50, max(map(width, texts)) + 3))
        if title:
            write_text_cell(sheet, 0, 0, title, book.add_format({"bold": True}))
        for at, cells in enumerate(rows):
            rules = {
                "top": int(at < 2 or at - 1 in table.rules),
                "bottom": int(at == len(table.rows)),
            }
            left, centred = (
                book.add_format({**rules, "align": side}) for side in ("left", "center")
            )
            for column, text in enumerate(cells):
                write_text_cell(sheet, first + at, column, text, centred if column else left)
        for at, note in enumerate(notes, first + len(rows)):
            write_text_cell(sheet, at, 0, note)
        fill_sheet(book, book.add_worksheet("Figures"), [figures])
