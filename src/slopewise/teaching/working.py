"""The result of `steps`, `bayes` and `matrix`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from slopewise.document.blocks import Document
from slopewise.document.render import SUFFIXES, render
from slopewise.document.shown import Shown
from slopewise.errors import InputError, quoted
from slopewise.figures import listed
from slopewise.files import PathLike, write_text
from slopewise.teaching.exact import for_json


class Working(Shown):
    """A worked solution. Each key of `to_dict()` is also an attribute, with its exact value."""

    def __init__(
        self, document: Callable[[], Document], values: dict[str, Any], inputs: Sequence[Path] = ()
    ) -> None:
        self._document = document
        self._values = values
        self.inputs = tuple(inputs)
        vars(self).update(values)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def document(self) -> Document:
        return self._document()

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints, with exact fractions as strings."""
        return {key: for_json(value) for key, value in self._values.items()}

    def write(self, path: PathLike, format: str | None = None) -> None:
        """Write the working to `path`, by default in the `format` that its suffix names."""
        format = format or SUFFIXES.get(Path(path).suffix.lower())
        if format is None:
            raise InputError(
                f"Cannot tell the format from the name {quoted(path, 200)}. End it in "
                f"{listed([*SUFFIXES], word='or')}, or give --format."
            )
        write_text(path, render(self.document(), format), self.inputs)
