"""What a workbook's file holds that the reader of its cells does not tell, or fails on."""

import io
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from slopewise.errors import InputError
from slopewise.tables.storage import File

MOST_BYTES = 1 << 30  # when unpacked
MOST_CELLS = 30_000_000  # of a sheet, in the rectangle around its filled cells

_NEW_ERROR = (
    rb'(t="e"[^>]*>(?:<f[^v]*?(?:/>|>[^<]*</f>))?<v>)#(?!N/A|DIV|VALUE|REF|NAME|NUM|NULL)[^<]*'
)
_FORMULA = rb'<c r="([A-Z]+)(\d+)"([^>]*)><f[^>]*(?:/>|>[^<]*</f>)(?:<v>([^<]*))?'
# Excel 97 stores Unicode whatever code page it declares.
_CODE_PAGE = rb"(?s)(\x09\x08\x10\x00\x00\x06\x05\x00.{12,400}?\x42\x00\x02\x00).."
_HIDDEN_XLS = rb"(?s)\x08\x02\x10\x00.{12}[\x20-\x3f\x60-\x7f\xa0-\xbf\xe0-\xff][\x00\x01]"
_HIDDEN_ODS = rb'<table:table-row [^>]*visibility="(?:collapse|filter)'
_ODS_TIME = rb'office:value-type="time" office:time-value="(-?)PT(\d+)H(\d\d)M([\d.]+)S"'
ANY_SHEET = ""  # in place of a title, if some sheet of an xls or ods has hidden rows


@dataclass(frozen=True)
class Unseen:
    """Of one sheet. Rows and columns count from 0."""

    hidden: Sequence[int] = ()
    uncalculated: Sequence[tuple[int, int]] = ()  # the column and row of each such formula


def unpacked(file: File) -> tuple[bytes, Mapping[str, Unseen]]:
    """The workbook as it can be read, and by title what is unseen in each sheet of an xlsx."""
    data = file.read(0, file.size)
    if not data.startswith(b"PK"):
        return re.sub(_CODE_PAGE, b"\\g<1>\xb0\x04", data, count=1), _hiding(_HIDDEN_XLS, data)
    archive, unseen, mended = zipfile.ZipFile(io.BytesIO(data)), dict[str, Unseen](), {}
    if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
        raise _too_large(file, f"{MOST_BYTES >> 20:,} MB when unpacked")
    book = archive.read("xl/workbook.xml") if "xl/workbook.xml" in archive.namelist() else b""
    for title, path in _sheet_paths(archive, book).items():
        xml = archive.read(path)
        _check_area(xml, file)
        rows = re.findall(rb'<row r="(\d+)"[^>]* hidden="[1t]', xml) if b"hidden=" in xml else []
        pending = _uncalculated(xml, b"fullCalcOnLoad" in book)
        unseen[title] = Unseen([int(row) - 1 for row in rows], pending)
        if b"<v>#" in xml and (plain := re.sub(_NEW_ERROR, rb"\1#N/A", xml)) != xml:
            mended[path] = plain
    if "content.xml" in archive.namelist():
        xml = archive.read("content.xml")
        unseen = _hiding(_HIDDEN_ODS, xml)
        if b"office:time-value" in xml:
            mended["content.xml"] = re.sub(_ODS_TIME, _as_clock, xml)
    if mended:
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as copy:
            for name in archive.namelist():
                copy.writestr(name, mended.get(name) or archive.read(name))
        data = buffer.getvalue()
    return data, unseen


def _hiding(pattern: bytes, data: bytes) -> dict[str, Unseen]:
    return {ANY_SHEET: Unseen()} if re.search(pattern, data) else {}


def _as_clock(time: re.Match[bytes]) -> bytes:
    """The reader of cells drops a time of 24 hours or more, but passes text on."""
    return b'office:value-type="string" office:string-value="%b%b:%b:%b"' % time.groups()


def _sheet_paths(archive: zipfile.ZipFile, book: bytes) -> dict[str, str]:
    if not book:
        return {}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "").lstrip("/") for link in links}
    paths = {
        sheet.get("name", ""): "xl/" + targets.get(link, "").removeprefix("xl/")
        for sheet in ElementTree.fromstring(book).iterfind("{*}sheets/*")
        for key, link in sheet.items()
        if key.endswith("}id")
    }
    return {title: path for title, path in paths.items() if path in archive.namelist()}


def _uncalculated(xml: bytes, awaits: bool) -> list[tuple[int, int]]:
    """Programs write a formula with no value, or with 0 and a request to calculate on opening."""
    cells = re.findall(_FORMULA, xml) if b"</f>" in xml else []
    zeros = awaits and all(value in (b"", b"0") for *_, value in cells)
    return [
        (_column(letters) - 1, int(row) - 1)
        for letters, row, kind, value in cells
        if zeros or not (value or b'"str"' in kind)
    ]


def _check_area(xml: bytes, file: File) -> None:
    """A sheet is read into one dense array, so a stray cell far out could exhaust the memory."""
    claimed = re.findall(rb'dimension ref="[A-Z\d]+:([A-Z]+)(\d+)"', xml[:4096])
    if claimed and _area(claimed) <= MOST_CELLS:
        return
    if _area(re.findall(rb'c r="([A-Z]+)(\d+)"[^>/]*>', xml)) > MOST_CELLS:
        raise _too_large(file, f"{MOST_CELLS:,} cells from A1 to its last cell")


def _column(letters: bytes) -> int:
    return int(sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters))))


def _area(cells: Sequence[tuple[bytes, bytes]]) -> int:
    letters = max((column for column, _ in cells), key=lambda c: (len(c), c), default=b"")
    return _column(letters) * max((int(row) for _, row in cells), default=0)


def _too_large(file: File, limit: str) -> InputError:
    return InputError(f"{file.label} has more than {limit}. Save the table as CSV.")
