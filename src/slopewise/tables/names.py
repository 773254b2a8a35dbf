"""Matching the name that was typed to the name in a header."""

import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property

from slopewise.errors import InputError, quoted
from slopewise.figures import listed

MOST_COLUMNS = 20_000


def folded(text: str) -> str:
    """What is left when letter case, Unicode form, spacing and curly quotes are set aside."""
    # Under an ASCII locale, a name typed in UTF-8 arrives as escaped bytes.
    with suppress(UnicodeError):
        text = text.encode(errors="surrogateescape").decode()
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())


class Names:
    """A header, in which a name that recurs is numbered: x, x (2)."""

    def __init__(self, names: Iterable[str]) -> None:
        names = list(names)
        if len(names) > MOST_COLUMNS:
            raise InputError(
                f"The table has {len(names):,} columns, and the limit is {MOST_COLUMNS:,}. "
                "Save only the columns that you need."
            )
        self.places: dict[str, int] = {}
        self.repeated: dict[str, int] = {}
        taken = set(names)
        for place, name in enumerate(names):
            unique = name
            while unique in (self.places if unique == name else taken):
                self.repeated[name] = self.repeated.get(name, 1) + 1
                unique = f"{name} ({self.repeated[name]})"
            self.places[unique] = place

    @cached_property
    def _alike(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for name in self.places:
            alike.setdefault(folded(name), []).append(name)
        return alike

    def find(self, name: str) -> str | None:
        for spelling in (name, unicodedata.normalize("NFC", name)):
            if spelling in self.places:
                return spelling
        alike = self._alike.get(folded(name), [])
        return alike[0] if len(alike) == 1 else None


def unknown_column(name: str, names: Sequence[str], where: str, advice: str = "") -> InputError:
    from difflib import get_close_matches

    key, start = folded(name), f"There is no column {quoted(name)} in {where}."
    keys = {folded(other): other for other in names}
    near = (
        [other for other in names if folded(other) == key]
        or [keys[other] for other in get_close_matches(key[:100], keys, 1)]
        or [keys[other] for other in keys if key and other.startswith(f"{key} ")]
    )
    if near:
        return InputError(f"{start} Did you mean {listed([*map(quoted, near)], word='or')}?")
    return InputError(f"{start} It has {listed([*map(quoted, names)], 12) or 'none'}.{advice}")
