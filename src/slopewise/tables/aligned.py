"""Text whose columns are told by where they stand."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from slopewise.tables.shape import is_gap, is_value


@dataclass(frozen=True)
class Aligned:
    """Settles a row that has a blank cell, spaces in a cell, or cells that touch."""

    edges: tuple[int, ...]
    always: bool  # some rows have spaces in a cell, which could make up for a blank one

    @staticmethod
    def of(
        header: str, names: Sequence[str], lines: Sequence[str], strict: bool = False
    ) -> "Aligned | None":
        """None unless each name stands over its own column, in most lines or, if `strict`, all."""
        spans = spans_of(header, names)
        if len(spans) != len(names) or len(spans) < 2 or not lines or "\t" in "".join(lines):
            return None
        if strict and not all(any(line[a:b].strip() for line in lines) for a, b in spans):
            return None
        edges, (left, right) = [], spans[0]
        # R and pandas print row labels to the left of the first name.
        found_left = (re.fullmatch(r"(.*\S) +[-+]?[.\d]+", line[:right].rstrip()) for line in lines)
        labels = {label[1] for label in found_left if label}
        if 2 * len(labels) > min(len(lines), 4) and all(line[:left].strip() for line in lines):
            places = range(left, -1, -1)
            edges.append(min(places, key=lambda at: sum(_splits(line, at) for line in lines)))
        for (begin, stop), (start, _) in pairwise(spans):
            # Numbers grow to the left and words to the right, so the edge keeps near the numbers.
            places = range(stop, start + 1)
            under = [text for line in lines if not is_gap(text := line[begin:stop].strip())]
            worded = 2 * sum(bool(re.search(r"[^\W\d]", text)) for text in under) > len(under)
            costs = {at: sum(_splits(line, at) for line in lines) for at in places}
            edges.append(min(places[::-1] if worded else places, key=costs.__getitem__))
        found = Aligned(tuple(edges), False)
        rows = [found._cut(line) for line in lines]
        sound = [row for row in rows if not any("|" in cell or _two_numbers(cell) for cell in row)]
        if (2 - strict) * len(sound) < len(rows) or not all(map(any, zip(*rows, strict=True))):
            return None
        return Aligned(found.edges, any(" " in cell for row in sound for cell in row))

    def cells(self, line: str, words: list[str]) -> list[str]:
        """`words` are the line's cells as its spaces part them."""
        fit = len(words) == len(self.edges) + 1
        if (fit and not self.always) or '"' in line:
            return words
        cells = self._cut(line)
        return (
            words if any(_two_numbers(cell) or (fit and "|" in cell) for cell in cells) else cells
        )

    def _cut(self, line: str) -> list[str]:
        """A word that runs across an edge goes to both cells, marked so as to be no number."""
        line = line.rstrip()
        cells = [line[a:b].strip() for a, b in pairwise([0, *self.edges, len(line)])]
        for at, edge in enumerate(self.edges):
            if _splits(line, edge):
                cells[at] = cells[at + 1] = f"{cells[at]}|{cells[at + 1]}"
        return cells


def spans_of(line: str, names: Sequence[str]) -> list[tuple[int, int]]:
    spans = [(0, 0)]
    for name in names:
        if (start := line.find(name, spans[-1][1])) >= 0:
            spans.append((start, start + len(name)))
    return spans[1:]


def _splits(line: str, at: int) -> bool:
    return len(line[at - 1 : at + 1].strip()) == 2


def _two_numbers(cell: str) -> bool:
    return " " in cell and all(map(is_value, cell.split()))
