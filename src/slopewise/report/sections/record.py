"""The report's end: the rows left out, and how to make it again."""

from collections.abc import Sequence

from slopewise import __version__
from slopewise.document.blocks import Block, Code, Heading, Paragraph
from slopewise.document.request import Request
from slopewise.figures import listed
from slopewise.models.linear.model import LinearModel
from slopewise.report.summary import left_out_sentences

_NAMED_IN_SUMMARY = 8


def record_sections(model: LinearModel, request: Request, notes: Sequence[str]) -> list[Block]:
    left_out, rows = model.left_out, model.solution.rows
    sentences = left_out_sentences(left_out, model.vanished, rows)
    if left_out.rows > _NAMED_IN_SUMMARY:
        named = left_out.first_rows
        which = "They are" if len(named) == left_out.rows else f"The first {len(named)} are"
        sentences.append(f"{which} rows {listed(named, len(named))}.")
    sentences = sentences or ["None: every row of the table was used."]
    sentences[-1] += " Rows are numbered from 1, the first row of data."
    assumed = [f"On reading the table: {'; '.join(dict.fromkeys(notes))}."] * bool(notes)
    return [
        Heading("Rows left out"),
        *map(Paragraph, sentences),
        Heading("To reproduce this report"),
        Code(_command(request)),
        *map(Paragraph, [*assumed, f"Made by slopewise {__version__}."]),
    ]


def _command(request: Request) -> str:
    if request.files:
        return request.command(report="report.html")
    return request.command(report=None) + '.report("report.html")'
