"""A text file's bytes: their encoding, and blocks of whole lines that can be read anywhere."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import IO, Any

from slopewise.errors import InputError
from slopewise.tables.parts import reading
from slopewise.tables.storage import File

BLOCK_BYTES = 16 << 20
SAMPLE_BYTES = 1 << 17
MOST_ROW_BYTES = 16 << 20
MOST_COMMENTS = 50_000  # lines above the header

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_BOM = b"\xef\xbb\xbf"


def _is_ascii(data: bytes) -> bool:
    return data.isascii() and b"\0" not in data


def chunks(stream: IO[Any], label: str) -> Iterator[bytes]:
    with reading(label):
        while chunk := stream.read(1 << 20):
            yield chunk.encode(errors="replace") if isinstance(chunk, str) else chunk


@dataclass(frozen=True)
class Block:
    text: "Text | bytes"
    start: int
    stop: int

    def __reduce__(self) -> tuple[Any, ...]:
        # Other machines cannot see our temporary files, so these bytes travel.
        travels = isinstance(self.text, Text) and self.text.file.scratch
        return Block, (self.read() if travels else self.text, self.start, self.stop)

    def read(self) -> bytes:
        """As UTF-8."""
        if isinstance(self.text, bytes):
            return self.text
        data = self.text.file.read(self.start, self.stop - self.start)
        return data if data.isascii() else self.text.decoded(data, self.start).encode()

    @property
    def notes(self) -> list[str]:
        return [] if isinstance(self.text, bytes) else self.text.notes


class Text:
    """A file in which a newline byte ends a line. Any other is first copied to one that is."""

    def __init__(self, file: File, encoding: str | None) -> None:
        self.file, self._given, self.notes = file, encoding, list[str]()
        head = file.read(0, SAMPLE_BYTES)
        self.start = len(_BOM) * head.startswith(_BOM)
        plain = encoding is None and _is_ascii(head)
        wide = not plain and b",\n".decode(self.encoding, "replace") != ",\n"
        if wide or re.search(b"\r[^\r\n]", head):
            self.file = File.of(self._as_utf8(), file.label)
            self.encoding, self.start = "utf-8", 0

    @cached_property
    def encoding(self) -> str:
        """Told from the first block that is not ASCII, so a file that has none costs nothing."""
        if self._given:
            return self._given
        with self.file.open() as stream:
            blocks = iter(lambda: stream.read(SAMPLE_BYTES), b"")
            block = next((block for block in blocks if not _is_ascii(block)), b"")
            block += stream.read(4)
        import chardet

        found = block and chardet.detect(block, include_encodings=_ENCODINGS)["encoding"]
        if (name := codecs.lookup(found or "utf-8").name) == "cp1252":
            self.notes = ["read the text as Windows-1252"]
        return name

    def _as_utf8(self) -> Iterator[bytes]:
        with self.file.open() as stream:
            lines = io.TextIOWrapper(stream, self.encoding)
            while chunk := self._strictly(lambda: lines.read(1 << 20)):
                yield chunk.encode()

    def decoded(self, data: bytes, offset: int) -> str:
        """Of bytes that start at `offset` in the file."""
        if data.isascii():
            return data.decode()
        return self._strictly(lambda: data.decode(self.encoding), offset)

    def _strictly(self, decode: Callable[[], str], offset: int | None = None) -> str:
        try:
            # Files that were joined have a byte-order mark at each seam.
            return decode().replace("\ufeff", "")
        except UnicodeError as error:
            where = self.file.label
            if offset is not None and isinstance(error, UnicodeDecodeError):
                where = f"Line {self.lines_before(offset + error.start) + 1:,} of {where}"
            raise InputError(
                f"{where} is not text in {self.encoding}. Give the file's encoding with "
                "--encoding, such as cp1250 or shift-jis, or save it as UTF-8."
            ) from None

    def head(self, least: int) -> list[bytes]:
        """The first lines, with their ends: at least so many below any comments."""
        lines, size, comments = list[bytes](), 0, 0
        with self.file.open() as stream:
            stream.seek(self.start)
            while size < SAMPLE_BYTES or (len(lines) < least + comments and size < MOST_ROW_BYTES):
                if not (line := self._line(stream)):
                    break
                comments += line.startswith((b"#", b"%")) and comments < MOST_COMMENTS
                lines.append(line)
                size += len(line)
        return lines

    def _line(self, stream: IO[bytes]) -> bytes:
        if len(line := stream.readline(MOST_ROW_BYTES)) == MOST_ROW_BYTES:
            raise InputError(
                f"{self.file.label} has a line of over {MOST_ROW_BYTES >> 20} MB. "
                "Give a table with one row on each line."
            )
        return line

    def line_after(self, offset: int) -> int:
        """Where the first line that starts at or after `offset` starts."""
        with self.file.open() as stream:
            stream.seek(offset - 1)
            return offset - 1 + len(self._line(stream))

    def end(self) -> int:
        """Where the last line with anything in it ends. Spreadsheets save blank rows below."""
        for stop in range(self.file.size, self.start, -SAMPLE_BYTES):
            start = max(self.start, stop - SAMPLE_BYTES)
            if filled := self.file.read(start, stop - start).rstrip(b" \t\r\n,;|"):
                return self.line_after(start + len(filled))
        return self.start

    def edges(self, start: int, stop: int) -> list[int]:
        inner = map(self.line_after, range(start + BLOCK_BYTES, stop, BLOCK_BYTES))
        return sorted({start, stop, *(edge for edge in inner if edge < stop)})

    def blocks(self, edges: list[int]) -> list[Block]:
        return [Block(self, start, stop) for start, stop in pairwise(edges)]

    def lines_before(self, offset: int) -> int:
        starts = range(0, offset, BLOCK_BYTES)
        return sum(self.file.read(at, min(BLOCK_BYTES, offset - at)).count(b"\n") for at in starts)
