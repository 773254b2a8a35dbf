"""Counts how often two events happen in the rows of a table."""

import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from slopewise.engine.threads import Threads
from slopewise.errors import InputError, quoted
from slopewise.figures import listed
from slopewise.tables.base import Partition, Role, Table
from slopewise.teaching.bayes.probability import Counts, Tally

MOST_LEVELS = 1000
_YES = {"true", "yes", "y", "1", "1.0"}
_NO = {"false", "no", "n", "0", "0.0"}


@dataclass(frozen=True)
class _Event:
    column: str
    value: str | None


def tally(table: Table, first: str, second: str) -> Tally:
    """Each event is "column=value", or just the name of a column of yes and no."""
    events = _event(table, first), _event(table, second)
    names = [event.column for event in events]
    run = Threads()
    source = table.select(dict.fromkeys(names, Role.TEXT), run)

    def count(partition: Partition) -> Counter[tuple[str, str]]:
        frame = partition.read()
        pairs = frame.select(a=frame[names[0]], b=frame[names[1]]).drop_nulls()
        found = pairs.group_by("a", "b").len()
        _check_levels(names, [found[side].n_unique() for side in "ab"])
        return Counter({(a, b): size for a, b, size in found.iter_rows()})

    pairs: Counter[tuple[str, str]] = Counter()
    levels: list[set[str]] = []
    for part in run(count, source.partitions, "Counting"):
        pairs.update(part)
        levels = [{pair[side] for pair in pairs} for side in (0, 1)]
        _check_levels(names, [len(found) for found in levels])
    if not pairs:
        raise InputError(f"No row has both {quoted(names[0])} and {quoted(names[1])} filled in.")
    a, b = map(_level, events, levels)
    cells = [0] * 4
    for (one, other), size in pairs.items():
        cells[2 * (one != a) + (other != b)] += size
    dropped = source.rows - sum(cells)
    return Tally(f"{names[0]} = {a}", f"{names[1]} = {b}", Counts(*cells), dropped, source.notes)


def _check_levels(names: list[str], sizes: list[int]) -> None:
    for name, size in zip(names, sizes, strict=True):
        if size > MOST_LEVELS:
            raise InputError(
                f"{quoted(name)} has over {MOST_LEVELS:,} different values, so it is not a set of "
                "categories. Group its values first."
            )


def _event(table: Table, text: str) -> _Event:
    if column := table.find(text):
        return _Event(column, None)
    # A name may itself hold an equals sign.
    for at in (at for at, mark in enumerate(text) if mark == "="):
        if column := table.find(text[:at].strip()):
            return _Event(column, text[at + 1 :].strip())
    return _Event(table.resolve(text.partition("=")[0].strip()), None)


def _level(event: _Event, levels: Collection[str]) -> str:
    if event.value is None:
        yes_or_no = all(level.casefold() in _YES | _NO for level in levels)
        meant = [level for level in levels if yes_or_no and level.casefold() in _YES]
        problem = f"Say which value of {quoted(event.column)} is the event"
    elif event.value in levels:
        return event.value
    else:
        meant = [level for level in levels if _folded(level) == _folded(event.value)]
        problem = f"No complete row has {quoted(event.value)} in {quoted(event.column)}"
    if len(meant) == 1:
        return meant[0]
    example = quoted(f"{event.column}={min(levels)}")
    known = listed([quoted(level) for level in sorted(levels)], 10)
    raise InputError(f"{problem}. It holds {known}. Name one, as in {example}.")


def _folded(level: str) -> str:
    return unicodedata.normalize("NFC", level).casefold().removesuffix(".0")
