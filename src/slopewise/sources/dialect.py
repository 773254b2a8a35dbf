"""What separates the cells of a text file."""

import re
from collections.abc import Sequence

from slopewise.sources.records import ALIGNED, SPACED, split
from slopewise.sources.shape import modal

_SAMPLE_LETTERS = 20_000
_NOT_DECIMAL = r"\D,|,\D|^,|,$"
_NUMBER = r"(?<!\S)[-+]?[.,]?\d[-+.,\deE]*(?!\S)"


def separator_of(lines: Sequence[str], given: str | None) -> str:
    """CleverCSV chooses among the usual marks. It is slow to import, so only if there are two."""
    if given not in (None, SPACED):
        return str(given)
    kept = [line[:_SAMPLE_LETTERS].rstrip("\n") for line in lines if line.strip()]
    sample = "\n".join(line for line in kept if line[0] != "#") + "\n"
    bare = re.sub(r'"(?:[^"]|"")*"(?=[\s,;|])', "_", sample).split("\n")[:-1]
    marks = [] if given else _marks_in(bare)
    if len(marks) > 1:
        import clevercsv

        some = sample[: sample.find("\n", _SAMPLE_LETTERS)]
        found = clevercsv.Detector().detect(some, delimiters=marks)
        return str(found.delimiter) if found and found.delimiter else marks[0]
    if marks and marks != ["\t"]:
        return marks[0]
    counts = {gap: [len(row or ()) for row, _ in split(bare, gap)] for gap in (SPACED, ALIGNED)}
    gap = max(counts, key=lambda gap: (modal(counts[gap])[0] > 1, modal(counts[gap])[1]))
    even = len({*counts[gap]}) == 1
    if marks:
        # Typed by hand, tabs line the columns up, however many it takes.
        tabs = {line.count("\t") for line in bare[" " in "".join(bare[:1]) :]}
        return gap if even and len(tabs) > 1 and counts[gap][0] > 1 else "\t"
    if counts[SPACED][1:] == counts[ALIGNED][1:] and _over_labels(bare):
        gap = ALIGNED
    width = modal(counts[gap][::-1])[0]
    named = any(
        count > 1 and width - count in (0, 1) and not re.search(_NUMBER, line)
        for count, line in zip(counts[gap], bare, strict=True)
    ) or any(line[0] == "#" and len(line.split()) == width + 1 > 2 for line in kept)
    tabular = (even and len(bare) > 5) or any(re.search(rf"{_NUMBER}|\S  +\S", t) for t in bare)
    if given or (named and tabular):
        return gap
    return ";" if any(re.search(r"\d,\d", line) for line in bare) else ","


def _over_labels(lines: Sequence[str]) -> bool:
    """Whether the first name stands to the right of the first column, as pandas prints it."""
    first = re.match(r"\s*\S+", lines[1]) if len(lines) > 1 else None
    return first is not None and lines[0][: first.end()].isspace()


def _marks_in(lines: Sequence[str]) -> list[str]:
    """A mark that is rare, or a comma that only stands between digits, is part of the cells."""

    def usual(pattern: str, share: float = 1 / 3) -> bool:
        found = [re.search(pattern, line) is not None for line in lines[-200:]]
        return sum(found) >= share * len(found) or sum(found[-4:]) > 2

    others = [mark for mark in ";\t|" if usual(re.escape(mark))]
    if others:
        return [",", *others] if usual(_NOT_DECIMAL, 0.51) else others
    return [","] if usual(",") and any(re.search(_NOT_DECIMAL, line) for line in lines) else []
