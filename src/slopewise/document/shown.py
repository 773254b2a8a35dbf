"""What every result can do: show itself in a terminal, a notebook or a document."""

from abc import ABC, abstractmethod

from slopewise.document.blocks import Document
from slopewise.document.render import render


class Shown(ABC):
    """A result that gives a document. A dataclass needs `repr=False` to keep this `__repr__`."""

    @abstractmethod
    def document(self) -> Document: ...

    def __str__(self) -> str:
        return render(self.document(), "text").rstrip("\n")

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.to_html(fragment=True)

    def to_markdown(self) -> str:
        return render(self.document(), "markdown")

    def to_latex(self, *, fragment: bool = False) -> str:
        """A whole document or, with `fragment`, its body to `\\input` in your own."""
        return render(self.document(), "latex", fragment=fragment)

    def to_html(self, *, fragment: bool = False) -> str:
        """A whole offline page or, with `fragment`, one element that carries its own styles."""
        return render(self.document(), "html", fragment=fragment)
