"""A table and its notes as a Word document, ruled as journals print them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Cm, Pt

from slopewise.document.blocks import Table
from slopewise.document.render.layout import alignment, width, with_minus_signs
from slopewise.errors import printable

_SIDES = {
    "l": WD_ALIGN_PARAGRAPH.LEFT,
    "c": WD_ALIGN_PARAGRAPH.CENTER,
    "r": WD_ALIGN_PARAGRAPH.RIGHT,
}
_LETTER, _WIDEST_CELL, _UPRIGHT = 0.18, 26, 17.5  # centimetres, letters, centimetres


def write_word(path: Path, title: str, table: Table, notes: Sequence[str]) -> None:
    document = docx.Document()
    properties, page, plain = (
        document.core_properties,
        document.sections[0],
        document.styles["Normal"],
    )
    properties.author = properties.comments = ""
    plain.font.name, plain.font.size = "Times New Roman", Pt(10)
    plain.paragraph_format.space_after, plain.paragraph_format.line_spacing = Pt(1), 1
    rows = [table.header, *table.rows]
    longest = (max(map(width, column)) for column in zip(*rows, strict=True))
    widths = [_LETTER * min(letters, _WIDEST_CELL) + 0.5 for letters in longest]
    size = (21.0, 29.7) if sum(widths) <= _UPRIGHT else (29.7, 21.0)
    page.orientation = WD_ORIENT.LANDSCAPE if size[0] > size[1] else WD_ORIENT.PORTRAIT
    page.page_width, page.page_height = map(Cm, size)
    page.left_margin = page.right_margin = Cm(2.5)
    squeeze = min(1.0, (size[0] - 5) / sum(widths))
    if title:
        heading = document.add_paragraph()
        heading.add_run(printable(title)).bold = True
        heading.paragraph_format.space_after = Pt(6)
    grid = document.add_table(0, len(widths))
    grid.autofit = False
    for column, own in zip(grid.columns, widths, strict=True):
        column.width = Cm(own * squeeze)
    for at, texts in enumerate(rows):
        row = grid.add_row()
        if not at:  # so that it is repeated on every page
            row._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
        for cell, text, side in zip(row.cells, texts, alignment(table), strict=True):
            cell.text = printable(with_minus_signs(text) if at and side != "l" else text)
            cell.paragraphs[0].alignment = _SIDES[side]
            top = 8 if not at else 4 if at == 1 or at - 1 in table.rules else 0
            _rule(cell, top=top, bottom=8 if at == len(rows) - 1 else 0)
    notes_paragraph = document.add_paragraph()
    notes_paragraph.paragraph_format.space_before = Pt(6)
    notes_paragraph.add_run(printable(" ".join(notes))).font.size = Pt(9)
    document.save(str(path))


def _rule(cell: Any, **eighths_of_a_point: int) -> None:
    borders = OxmlElement("w:tcBorders")
    for edge, size in eighths_of_a_point.items():
        if size:
            borders.append(OxmlElement(f"w:{edge}", {qn("w:val"): "single", qn("w:sz"): str(size)}))
    if len(borders):
        cell._tc.get_or_add_tcPr().append(borders)
