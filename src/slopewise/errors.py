"""How the user is told of input to mend: the error, notes, and users' text in them."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_CONTROLS = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


# Users' text, in quotes or echoed on a line of its own; or else a flag, and any value of it.
_FLAG = re.compile(
    r"""(?<!\w)'.*?'(?!\w) | ^\ \ .* | (?<!\S)--(?P<no>no-)?(?P<name>[a-z][a-z-]*)(?:\ (?P<value>
        '.*?'(?!\w) | ".*?" | \[.*?\] | -?\d(?:[\w.,+-]*\w)? | [.,](?!\w) | \w+[=,]\w+
        | (?:(?<=method\ )|(?<=-se\ )|(?<=family\ )|(?<=link\ )|(?<=levels\ ))
            (?!must\b|belongs\b)[\w-]+))?""",
    re.VERBOSE | re.MULTILINE,
)
_REPEATED = re.compile(r"(--[a-z-]+) (-?\d[\d.]*(?: \1 -?\d[\d.]*)+)")
_IN_SHELL = ContextVar("in_shell", default=False)


class InputError(ValueError):
    """Input that the user must mend. The message names the cause and the mend."""

    def __str__(self) -> str:
        return spoken(super().__str__())


class Unanswerable(InputError, AttributeError):
    """A question that this kind of model cannot answer. As an AttributeError it suits `hasattr`."""


@contextmanager
def speaking_flags() -> Iterator[None]:
    """Inside, the user is at a shell."""
    token = _IN_SHELL.set(True)
    try:
        yield
    finally:
        _IN_SHELL.reset(token)


def in_shell() -> bool:
    return _IN_SHELL.get()


def spoken(text: str) -> str:
    """Messages are written with flags. A Python caller reads `--max-k 9` as `max_k=9`."""
    if in_shell():
        return text
    text = _REPEATED.sub(lambda m: f"{m[1]} [{m[2].replace(f' {m[1]}', ',')}]", text)
    return _FLAG.sub(_keyword, text)


def _keyword(flag: re.Match[str]) -> str:
    name, value = flag["name"], "False" if flag["no"] else flag["value"] or ""
    if name is None:
        return flag[0]
    if name == "json":
        return "to_dict()"
    is_literal = re.fullmatch(r"""|False|['"[].*|-?\d[\d.,e+-]*""", value)
    return name.replace("-", "_") + "=" + (value if is_literal else f'"{value}"')


def announce(notes: Iterable[str]) -> None:
    """One line on standard error, unless the program has set up logging of its own."""
    if line := "; ".join(dict.fromkeys(notes)):
        logging.getLogger("slopewise").warning("Note: %s.", printable(spoken(line)))


def printable(text: str) -> str:
    """Spell out control characters, so that a cell cannot steer a terminal."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def quoted(value: object, longest: int = 60) -> str:
    """A user's name or value as it should stand in a message."""
    text = str(value)
    return "'" + printable(text if len(text) <= longest else text[: longest - 3] + "...") + "'"
