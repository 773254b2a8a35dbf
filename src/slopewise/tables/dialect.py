"""What separates the cells of a text file."""

import re
from collections import Counter
from collections.abc import Sequence

from slopewise.errors import InputError
from slopewise.tables.records import ALIGNED, SPACED, split
from slopewise.tables.shape import modal

_MARKS = ",;\t|"
_ONE_COLUMN = "\x1f"  # a separator that no cell has
_SAMPLE_LETTERS = 20_000
_NUMBER = r"(?<!\S)[-+]?[.,]?\d[-+.,\deE]*(?!\S)"
_COMMA_NUMBER = r"[^,.]*\d(?:(?:\.\d{3})*,\d+|(?:,\d{2,3})+(?:\.\d+)?)[^,.]*"
_DIGIT = re.compile(r"\d")
_GROUPED = re.compile(r"^-?\d{1,3}(?: \d{3})+,\d+$")


def separator_of(lines: Sequence[str], given: str | None, label: str) -> str:
    lines = [line[:_SAMPLE_LETTERS].rstrip("\n") for line in lines if line.strip()]
    text = "".join(f"{line}\n" for line in lines if line[0] != "#" or line == lines[0])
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
    return _gap(bare) if _is_spaced(bare) else _ONE_COLUMN


def _sample(lines: Sequence[str]) -> tuple[list[str], str]:
    """The marks that rows of the table have, unlike titles and footnotes, and some such rows."""
    present = [*filter("".join(lines).__contains__, _MARKS)]
    found = {line: [*filter(line.__contains__, present)] for line in lines}
    later = lines[len(lines) // 2 :][::-1]
    numbered = [line for line in later if _DIGIT.search(line)]
    rows = numbered if 3 * len(numbered) >= len(later) else later
    counts = Counter(tuple(found[line]) for line in rows)
    marks = [*max(counts, key=lambda marks: (counts[marks], bool(marks)), default=())]
    alike = [line for line in lines if found[line] == marks]
    # CleverCSV would cut numbers such as 1,5 in two where no other mark outnumbers the commas.
    words = re.findall(r"[^\s;|]*,[^\s;|]*", "\n".join(alike[-len(rows) :] if marks[1:] else lines))
    if all(re.fullmatch(_COMMA_NUMBER, word) for word in words) and lines[:1] != words[:1]:
        marks = [mark for mark in marks if mark != ","]
    if len(marks) < 2:
        return marks, ""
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
    # Ties go to the gap under which the first line has a name for each column.
    usual = {gap: modal(counts[gap]) for gap in counts}
    named = {gap: usual[gap][0] in counts[gap][:1] for gap in counts}
    return max(counts, key=lambda gap: (usual[gap][0] > 1, usual[gap][1], named[gap]))


def _is_tabbed_by_hand(lines: Sequence[str]) -> bool:
    """Tabs that line the columns up, however many it takes."""
    counts = {*_counts(lines, _gap(lines))}
    tabs = {line.count("\t") for line in lines[" " in lines[0] :]}
    return len(tabs) > 1 and len(counts) == 1 and min(counts) > 1


def _is_spaced(lines: Sequence[str]) -> bool:
    """Several columns under as many names, rather than one column with spaces in its cells."""
    counts = _counts(lines, _gap(lines))
    width = modal(counts[::-1])[0]
    named = any(
        count > 1 and width - count in (0, 1) and not re.search(_NUMBER, line)
        for count, line in zip(counts, lines, strict=True)
    )
    even = len(lines) > 5 and len({*counts}) == 1
    # With no names, the first line is already a row. 1 203,5 and 31 Jan 2024 are one value each.
    rows = [line for count, line in zip(counts, lines, strict=True) if count == width > 1]
    bare = all(
        len(re.findall(_NUMBER, line)) > 1 and not _GROUPED.search(line) for line in rows[-9:]
    )
    if rows and bare and (counts[0] > 1 or "  " in rows[-1].strip()):
        return True
    return named and (even or any(re.search(rf"{_NUMBER}|\S  +\S", line) for line in lines))
