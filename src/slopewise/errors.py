"""The error for input that the user must mend, and how users' text is quoted in it."""

import re

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class InputError(ValueError):
    """Input that the user must mend. The message names the cause and the mend."""


def printable(text: str) -> str:
    """Spell out control characters, so that a cell cannot steer a terminal."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def quoted(value: object, longest: int = 60) -> str:
    """A user's name or value as it should stand in a message."""
    text = str(value)
    return "'" + printable(text if len(text) <= longest else text[: longest - 3] + "...") + "'"
