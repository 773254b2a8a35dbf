"""Writes a document out as terminal text, Markdown, LaTeX or HTML."""

from importlib import import_module

from slopewise.document.blocks import Document
from slopewise.errors import InputError, quoted
from slopewise.figures import listed

FORMATS = ("text", "markdown", "latex", "html")
SUFFIXES = {".txt": "text", ".md": "markdown", ".tex": "latex", ".html": "html", ".htm": "html"}


def render(document: Document, format: str = "text", *, fragment: bool = False) -> str:
    """A whole file or, with `fragment`, LaTeX or HTML to set inside another document."""
    if format not in FORMATS:
        raise InputError(f"There is no format {quoted(format)}. Use {listed(FORMATS, word='or')}.")
    writer = import_module(f"{__name__}.{format}")
    written: str = writer.write(document)
    if not fragment and format in ("latex", "html"):
        written = writer.enclose(written, document.title)
    return written
