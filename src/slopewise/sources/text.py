"""A text file's bytes: their encoding, and blocks of whole lines that can be read anywhere."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import IO, Any

from slopewise.errors import InputError
from slopewise.sources.parts import Flaw, reading
from slopewise.sources.storage import File

BLOCK_BYTES = 16 << 20
SAMPLE_BYTES = 1 << 17
MOST_ROW_BYTES = 16 << 20

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_ASCII = bytes(range(128))
_BOM = b"\xef\xbb\xbf"


def encoding_of(sample: bytes) -> str | None:
    """None for ASCII, which says nothing about later bytes."""
    if sample.isascii() and b"\0" not in sample:
        return None
    import chardet

    found = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
    return codecs.lookup(found or "utf-8").name


def _decoded(data: bytes, encoding: str | None) -> str:
    # Files that were joined have a byte-order mark at each seam.
    return data.decode(encoding or "utf-8", "replace").replace("\ufeff", "")


def chunks(stream: IO[Any], label: str) -> Iterator[bytes]:
    with reading(label):
        while chunk := stream.read(1 << 20):
            yield chunk.encode(errors="replace") if isinstance(chunk, str) else chunk


@dataclass(frozen=True)
class Block:
    file: File | bytes
    start: int
    stop: int
    encoding: str | None

    def __reduce__(self) -> tuple[Any, ...]:
        # Other machines cannot see our temporary files, so these bytes travel.
        if isinstance(self.file, File) and self.file.scratch:
            return Block, (self._bytes(), self.start, self.stop, self.encoding)
        return Block, (self.file, self.start, self.stop, self.encoding)

    def _bytes(self) -> bytes:
        file = self.file
        return file if isinstance(file, bytes) else file.read(self.start, self.stop - self.start)

    def read(self) -> bytes:
        """As UTF-8, with U+FFFD for what cannot be decoded."""
        data = self._bytes()
        if data.isascii():
            return data
        if self.encoding is None:
            accent = re.search(rb"[\x80-\xff]", data)
            start = accent.start() if accent else 0
            found = encoding_of(data[max(0, start - 99) : start + SAMPLE_BYTES]) or "utf-8"
            if not found.startswith("utf"):
                raise Flaw("encoding", found)
        return _decoded(data, self.encoding).encode()


class Text:
    """A file in which a newline byte ends a line. Any other is first copied to one that is."""

    def __init__(self, file: File, encoding: str | None) -> None:
        self.given = encoding
        head = file.read(0, SAMPLE_BYTES)
        self.encoding = self.declared = encoding or encoding_of(head)
        self.start = 0
        if self.encoding in ("utf-8", "utf-8-sig"):
            self.encoding, self.start = "utf-8", len(_BOM) * head.startswith(_BOM)
        narrow = self.decoded(_ASCII) == _ASCII.decode()
        if not narrow or re.search(b"\r[^\r\n]", head):
            # Latin-1 carries every byte across unchanged, for a later block to decode.
            with file.open() as stream:
                lines = io.TextIOWrapper(stream, "latin-1" if narrow else self.encoding, "replace")
                file = File.of(
                    _recoded(lines, file.label, "latin-1" if narrow else "utf-8"), file.label
                )
            self.encoding = self.encoding if narrow else "utf-8"
        self.file = file

    @property
    def notes(self) -> list[str]:
        guessed = not self.given and self.declared == "cp1252"
        return ["read the text as Windows-1252"] if guessed else []

    def decoded(self, data: bytes) -> str:
        return _decoded(data, self.encoding)

    def head(self, least: int) -> list[bytes]:
        """The first lines, with their ends: at least so many, if the file has them."""
        lines, size = list[bytes](), 0
        with self.file.open() as stream:
            stream.seek(self.start)
            while size < SAMPLE_BYTES or (len(lines) < least and size < MOST_ROW_BYTES):
                if not (line := self._line(stream)):
                    break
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
        return [Block(self.file, start, stop, self.encoding) for start, stop in pairwise(edges)]

    def lines_before(self, offset: int) -> int:
        starts = range(0, offset, BLOCK_BYTES)
        return sum(self.file.read(at, min(BLOCK_BYTES, offset - at)).count(b"\n") for at in starts)


def _recoded(lines: IO[str], label: str, encoding: str) -> Iterator[bytes]:
    with reading(label, "Give its encoding with --encoding."):
        while chunk := lines.read(1 << 20):
            yield chunk.encode(encoding, "replace")
