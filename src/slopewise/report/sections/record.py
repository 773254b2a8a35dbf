"""The report's end: the rows left out, and how to make it again."""

from slopewise.document.blocks import Block, Code, Heading, Paragraph
from slopewise.document.request import Request
from slopewise.errors import in_shell, spoken
from slopewise.figures import listed
from slopewise.fitting.model import Model
from slopewise.fitting.words import NAMED_LEFT_OUT, left_out_sentences
from slopewise.version import __version__


def record_sections(model: Model, request: Request) -> list[Block]:
    left_out, notes = model.left_out, model.frame.source.notes
    sentences = left_out_sentences(left_out, model.vanished, model.complete)
    if left_out.rows > NAMED_LEFT_OUT:
        named = left_out.first_rows
        which = "They are" if len(named) == left_out.rows else f"The first {len(named)} are"
        sentences.append(f"{which} rows {listed(named, len(named))}.")
    sentences = sentences or ["None: every row of the table was used."]
    sentences[-1] += " Rows are numbered from 1, the first row of data."
    assumed = [spoken(f"On reading the table: {'; '.join(dict.fromkeys(notes))}.")] if notes else []
    blocks: list[Block] = [Heading("Rows left out"), *map(Paragraph, sentences)]
    blocks += [Heading("To reproduce this report"), Code(_command(request))]
    return [*blocks, *map(Paragraph, [*assumed, f"Made by slopewise {__version__}."])]


def _command(request: Request) -> str:
    if in_shell():
        return request.command(report="report.html")
    return request.command(report=None) + '.report("report.html")'
