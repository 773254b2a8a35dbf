"""What the user asked for, so that it can be written back as a command to paste."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from slopewise.errors import in_shell
from slopewise.options import several

WINDOWS = os.name == "nt"


@dataclass(frozen=True)
class Request:
    """`files` is empty for a table in memory."""

    function: str
    formula: str | None
    files: tuple[str, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)  # keyword arguments; None is unset

    def command(self, formula: str | None = None, **changes: Any) -> str:
        """The request again, as a command or a Python call, perhaps with changes."""
        first = [text for text in [formula or self.formula] if text]
        given = {**self.options, **changes}.items()
        plain = {key: v.tolist() if hasattr(v, "tolist") else v for key, v in given}
        options = {key: v for key, v in plain.items() if v not in (None, ())}
        if not in_shell():
            files = [*self.files] if self.files[1:] else self.files and self.files[0]
            keywords = [f"{key}={_literal(value)}" for key, value in options.items()]
            arguments = [*map(_literal, first), _literal(files) if files else "data", *keywords]
            return f"sw.{self.function}({', '.join(arguments)})"
        words = [*first, *self.files]
        for key, value in options.items():
            flag = "--" + key.rstrip("_").replace("_", "-")
            for item in several(value):
                switch = flag if item is True else f"--no{flag[1:]}" if item is False else None
                words += [switch] if switch else [flag, str(item)]
        return " ".join(["slopewise", self.function, *map(_shell_word, words)])


def file_names(data: object) -> tuple[str, ...]:
    """The paths as the user gave them, or none for a table in memory."""
    return tuple(os.fspath(item) for item in several(data) if isinstance(item, str | os.PathLike))


def _literal(value: object) -> str:
    plain = isinstance(value, str) and value.isprintable() and not re.search(r'["\\]', value)
    return f'"{value}"' if plain else repr(value)


def _shell_word(word: str) -> str:
    """Double quotes work in every shell, but only single ones keep `, $ and ! as text."""
    if WINDOWS:
        # There a backslash is plain, and cmd knows no single quotes.
        if re.fullmatch(r"[-\w./:\\]+", word):
            return word
        return '"' + re.sub(r'(\\*)("|$)', lambda m: m[1] * 2 + '\\"' * len(m[2]), word) + '"'
    if shlex.quote(word) == word or re.search(r'["`$!\\]', word):
        return shlex.quote(word)
    return f'"{word}"'
