import openpyxl
import pytest

from slopewise.tables import blocks, parts, storage, text


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def book(tmp_path):
    def save(**sheets):
        workbook = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = workbook.create_sheet(title)
            sheet.sheet_state = "hidden" if title == "Hidden" else "visible"
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


@pytest.fixture
def as_if_large(monkeypatch):
    """A few kilobytes then take every path that gigabytes take."""
    monkeypatch.setattr(text, "BLOCK_BYTES", 700)
    monkeypatch.setattr(text, "SAMPLE_BYTES", 1500)
    monkeypatch.setattr(blocks, "SMALL_BYTES", 0)
    monkeypatch.setattr(storage, "MEMORY_BYTES", 2000)
    monkeypatch.setattr(parts, "PARTITION_CELLS", 64)
