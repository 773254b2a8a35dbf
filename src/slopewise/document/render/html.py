"""Documents as HTML that needs no script and no network."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from slopewise.document.blocks import Document
from slopewise.document.render.layout import STATUS_WORDS, alignment
from slopewise.document.render.mathml import mathml
from slopewise.errors import printable


def write(document: Document) -> str:
    """One element whose styles reach nothing outside it, as a notebook needs."""
    return _templates().get_template("fragment.html").render(document=document) + "\n"


def enclose(fragment: str, title: str) -> str:
    page = _templates().get_template("page.html")
    return page.render(fragment=Markup(fragment), title=title) + "\n"


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals.update(
        kind=lambda block: type(block).__name__,
        lines=lambda text: text.split("\n"),
        mathml=lambda piece, continues: Markup(mathml(piece, continues)),
        alignment=alignment,
        status_words=STATUS_WORDS,
    )
    return environment
