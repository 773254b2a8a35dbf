"""What every result can do: show itself in a terminal, a notebook or a document."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from slopewise.document.blocks import Document
from slopewise.document.render import render
from slopewise.files import PathLike, check_page, write_page

Result = TypeVar("Result", bound="Reported")


class Shown(ABC):
    """A result that gives a document. A dataclass needs `repr=False` to keep this `__repr__`."""

    @abstractmethod
    def document(self) -> Document:
        """The result as headings, prose and tables, for any renderer."""

    def __str__(self) -> str:
        return render(self.document(), "text").rstrip("\n")

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.to_html(fragment=True)

    def to_markdown(self) -> str:
        """What `print` shows, as Markdown."""
        return render(self.document(), "markdown")

    def to_latex(self, *, fragment: bool = False) -> str:
        """A whole document or, with `fragment`, its body to `\\input` in your own."""
        return render(self.document(), "latex", fragment=fragment)

    def to_html(self, *, fragment: bool = False) -> str:
        """A whole offline page or, with `fragment`, one element that carries its own styles."""
        return render(self.document(), "html", fragment=fragment)


class Reported(Shown):
    """A result that also has a page with charts."""

    inputs: Sequence[Path]  # the files behind it, which no output may overwrite

    @abstractmethod
    def page(self) -> Document:
        """What `report` writes."""

    def report(self, path: PathLike) -> None:
        """Write one HTML page that works offline to `path`, which must end in .html."""
        check_page(path, self.inputs)
        write_page(path, render(self.page(), "html"), self.inputs)


class Summary(Shown, str):
    """A document as text, which can also be typeset."""

    _document: Document

    def __new__(cls, document: Document) -> Self:
        text = super().__new__(cls, render(document, "text").rstrip("\n"))
        text._document = document
        return text

    def __getnewargs__(self) -> tuple[Any]:
        return (self._document,)

    def document(self) -> Document:
        return self._document


def reported(result: Result, path: PathLike | None) -> Result:
    """Having written its page, if one is asked for."""
    if path is not None:
        result.report(path)
    return result
