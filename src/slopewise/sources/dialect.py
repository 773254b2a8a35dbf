"""What separates the cells of a text file."""

import re
from collections import Counter
from collections.abc import Sequence

from slopewise.errors import InputError
from slopewise.sources.records import ALIGNED, SPACED, split
from slopewise.sources.shape import modal

_MARKS = ",;\t|"
_ONE_COLUMN = "\x1f"  # a separator that no cell has
_SAMPLE_LETTERS = 20_000
_NUMBER = r"(?<!\S)[-+]?[.,]?\d[-+.,\deE]*(?!\S)"


def separator_of(lines: Sequence[str], given: str | None, label: str) -> str:
    lines = [line[:_SAMPLE_LETTERS].rstrip("\n") for line in lines if line.strip()]
    text = "".join(f"{line}\n" for line in lines if line[0] != "#")
    bare = re.sub(r'"(?:[^"]|"")*"(?=[\s,;|])', "_", text).split("\n")[:-1]
    if given:
        return _gap(bare) if given == SPACED else given
    marks, sample = _sample(bare)
    # With one mark there is nothing to ask, and importing CleverCSV doubles the start-up time.
    if len(marks) > 1:
        import clevercsv

        found = clevercsv.Detector().detect(sample, delimiters=marks)
        if not (found and found.delimiter):
            raise InputError(f"Cannot tell what separates the cells of {label}. Give --separator.")
        marks = [found.delimiter]
    if marks:
        return _gap(bare) if marks == ["\t"] and _is_tabbed_by_hand(bare) else marks[0]
    return _gap(bare) if _is_spaced(bare, lines) else _ONE_COLUMN


def _sample(lines: Sequence[str]) -> tuple[list[str], str]:
    """The marks that rows of the table have, unlike titles and footnotes, and some such rows."""
    found = {line: [mark for mark in _MARKS if mark in line] for line in lines}
    later = lines[len(lines) // 2 :][::-1]
    numbered = [line for line in later if re.search(r"\d", line)]
    rows = numbered if 3 * len(numbered) >= len(later) else later
    counts = Counter(tuple(found[line]) for line in rows)
    marks = [*max(counts, key=lambda marks: (counts[marks], bool(marks)), default=())]
    alike = [line for line in lines if found[line] == marks]
    # CleverCSV would cut numbers such as 1,5 in two where no other mark outnumbers the commas.
    if not re.search(r"(?<!\d),|,(?!\d)", "\n".join(alike[-len(rows) :] if marks[1:] else lines)):
        marks = [mark for mark in marks if mark != ","]
    sample = "".join(f"{line}\n" for line in lines if {*found[line]} & {*marks})
    return marks, sample[: sample.find("\n", _SAMPLE_LETTERS)]


def _counts(lines: Sequence[str], gap: str) -> list[int]:
    return [len(row or ()) for row, _ in split(lines, gap)]


def _gap(lines: Sequence[str]) -> str:
    """Whether a single space parts two cells, or may stand inside one."""
    counts = {gap: _counts(lines, gap) for gap in (SPACED, ALIGNED)}
    # pandas prints the first name to the right of its row labels.
    label = re.match(r"\s*\S+", lines[1]) if len(lines) > 1 else None
    if label and lines[0][: label.end()].isspace() and counts[SPACED][1:] == counts[ALIGNED][1:]:
        return ALIGNED
    return max(counts, key=lambda gap: (modal(counts[gap])[0] > 1, modal(counts[gap])[1]))


def _is_tabbed_by_hand(lines: Sequence[str]) -> bool:
    """Tabs that line the columns up, however many it takes."""
    counts = {*_counts(lines, _gap(lines))}
    tabs = {line.count("\t") for line in lines[" " in lines[0] :]}
    return len(tabs) > 1 and len(counts) == 1 and min(counts) > 1


def _is_spaced(lines: Sequence[str], with_comments: Sequence[str]) -> bool:
    """Several columns under as many names, rather than one column with spaces in its cells."""
    counts = _counts(lines, _gap(lines))
    width = modal(counts[::-1])[0]
    named = any(
        count > 1 and width - count in (0, 1) and not re.search(_NUMBER, line)
        for count, line in zip(counts, lines, strict=True)
    ) or any(line[0] == "#" and len(line.split()) == width + 1 > 2 for line in with_comments)
    even = len(lines) > 5 and len({*counts}) == 1
    return named and (even or any(re.search(rf"{_NUMBER}|\S  +\S", line) for line in lines))
