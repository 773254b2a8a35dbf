"""The comments at the top of a text file, one of which may be its header."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile

from slopewise.tables.aligned import spans_of
from slopewise.tables.parts import Row
from slopewise.tables.records import ALIGNED, SPACED, cells_of
from slopewise.tables.shape import is_value, modal

_PROSE = r"(?i)\s(?:of|by|and|or|then?|in|is|are|was|were|for|from|with|per|against|versus|vs)\s"


def leading_comments(lines: Sequence[str]) -> dict[int, str]:
    """By line. The last may be a header that only starts with such a sign: #id, or % cover."""
    top = [*takewhile(lambda line: line.lstrip('"')[:1] in ("#", "%") or line.isspace(), lines)]
    comments = {at: line for at, line in enumerate(top) if not line.isspace()}
    if len(top) == len(lines) or not comments:
        return {}
    *others, last = comments.values()
    lone_percent = last[0] == "%" and not any(line[0] == "%" for line in others)
    parted = any(mark in last and mark in lines[len(top)] for mark in ",;\t|")
    named = re.match(r'"|.[\w,;\t]', last)
    if (lone_percent and (named or parted)) or (named and parted):
        comments.popitem()
    return comments


def header_among(
    comments: Mapping[int, str],
    lines: Sequence[str],
    rows: Sequence[Row],
    separator: str,
    header_row: int | None,
) -> tuple[int, Row] | None:
    """The comment that has a name for each column, if there is one."""
    filled = [at for at, row in enumerate(rows[: max(comments, default=0) + 30]) if any(row)]
    width, asked = modal([len(rows[at]) for at in filled])[0], (header_row or 0) - 1
    own = [] if separator in (SPACED, ALIGNED) else [separator]
    nearest = [at for at, line in comments.items() if re.search(r"\w", line)][:-4:-1]
    for at in [asked] if asked in comments else nearest if filled and asked < 0 else []:
        ways = [cells_of(comments[at].lstrip("#% "), mark) for mark in (*own, ",", ALIGNED, SPACED)]
        names = next((names for names in ways if len(names) == width), None)
        if at == asked:
            return at, names or ways[0 if own else -1]
        if not names or any(map(is_value, names)) or not any(map(is_value, rows[filled[0]])):
            continue
        if (own and names is ways[0]) or _are_names(comments[at], names, lines[filled[0]]):
            return at, [f"# {names[0]}", *names[1:]]
    return None


def _are_names(comment: str, names: Sequence[str], row: str) -> bool:
    """Names stand over their columns, or else are evenly parted and do not read as a sentence."""
    cells = [found.span() for found in re.finditer(r"\S+", row)]
    pairs = zip(spans_of(comment, names), cells, strict=False)
    wide = {len(gap) > 1 for gap in re.findall(r"(?<=[^\s#%]) +(?=\S)", comment.rstrip())}
    if all(start < end and begin < stop for (start, stop), (begin, end) in pairs) and any(wide):
        return True
    uneven = len(wide) > 1 or re.search(r"[^\W\d]{3}[.:;]\s*$", comment)
    return not re.search(_PROSE, comment.rstrip()) and ("," in comment or not uneven)
