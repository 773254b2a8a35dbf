"""One table, in every form that people save it in, gives one answer."""

import bz2
import csv
import gzip
import io
import json
import lzma
import sys
import unicodedata
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from reading import cells, read, select

import slopewise as sw

TABLE = {
    "site": ["Nord", "Süd", "None", "Süd", "Nord", "None"],
    "seen": [date(2024, m, d) for m, d in [(1, 29), (2, 3), (2, 29), (3, 9), (4, 2), (12, 17)]],
    "dose (µg)": [1.5, 2.25, -3.5, 4.75, 6.0, 7.25],
    "gain": [1203.25, 1410.5, 950.75, 1905.5, 2210.0, 2480.5],
}
NAMES, ROWS = list(TABLE), list(zip(*TABLE.values(), strict=True))


def written(number=str, day=str, separator=",", above=(), units=(), below=(), names=NAMES, **how):
    rows = [[site, day(seen), number(dose), number(gain)] for site, seen, dose, gain in ROWS]
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, lineterminator="\n", **how)
    writer.writerows([*above, names, *units, *rows, *below])
    return out.getvalue()


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def lines(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


def dated(spelling):
    return written(day=lambda day: day.strftime(spelling))


CLEAN = written()
SUMS = ["", "18.25", "10160.5"]
TEXTS = {
    "clean": CLEAN,
    "semicolons": written(separator=";"),
    "tabs": written(separator="\t"),
    "bars": written(separator="|"),
    "spaces": written(separator=" "),
    "aligned": lines(lambda line: "".join(cell.rjust(13) for cell in line.split(","))),
    "sep line": "sep=~\n" + written(separator="~"),
    "mark": CLEAN.encode("utf-8-sig"),
    "utf-16": written(separator="\t").encode("utf-16"),
    "utf-16-be": CLEAN.encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "decomposed once": CLEAN.replace("ü", "u\u0308", 1),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "mixed ends": CLEAN.replace("\n", "\r\n", 3),
    "no last end": CLEAN.strip(),
    "quoted": written(quoting=csv.QUOTE_ALL),
    "spaced quotes": written(quoting=csv.QUOTE_ALL).replace(",", " , "),
    "spaces around": lines(lambda line: " " + line.replace(",", " , ") + "\xa0"),
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "blank columns": lines(lambda line: "," + line.replace(",", ",,", 1) + ","),
    "rows end in a separator": CLEAN.replace("\n", ",\n").replace("gain,", "gain"),
    "header ends in a separator": CLEAN.replace("gain", "gain,"),
    "pandas index": pd.DataFrame(TABLE).to_csv(),
    "R row names": "\t".join(NAMES) + "\n" + pd.DataFrame(TABLE).to_csv(sep="\t", header=False),
    "markdown": lines(lambda line: f"| {line.replace(',', ' | ')} |").replace(
        "\n", "\n|---|---|--:|--:|\n", 1
    ),
    "title": written(above=[["Trial, 2024"], []]),
    "padded title": written(above=[["Trial", "", "", ""]]),
    "export lines": written(above=[["# Exported: 2024-05-01"], ["Operator", "Ann"], ["Runs", 6]]),
    "long preamble": written(above=[[f"Setting {n}", n] for n in range(40)]),
    "group names": written(above=[["Where", "", "Measured", ""]]),
    "filled group names": written(above=[["Where", "Where", "Measured", "Measured"]]),
    "units": written(units=[["", "", "µg", "kg/ha"]]),
    "bracketed units": written(units=[["-", "(date)", "[drops]", "[bushels]"]]),
    "totals": written(below=[["Total", *SUMS]]),
    "totals with no label": written(below=[["", *SUMS]]),
    "totals in Polish": written(below=[["Razem", *SUMS]]),
    "statistics": written(below=[["Mean", "-", "3.04", "1693.4"], ["SD", "-", "3.9", "598"]]),
    "footnotes": written(below=[["Total", *SUMS], [], ["* dry"], ["Source: lab", " 2024"]]),
    "decimal commas": written(lambda v: str(v).replace(".", ","), separator=";"),
    "quoted decimal commas": written(lambda v: str(v).replace(".", ",")),
    "spaced decimal commas": written(lambda v: str(v).replace(".", ","), separator=" "),
    "thousands points": written(german, separator=";", above=[["Versuch, 2024"]]),
    "thousands commas": written("{:,}".format),
    "thousands spaces": written(lambda v: german(v).replace(".", "\u202f"), separator=";"),
    "thousands apostrophes": written(lambda v: f"{v:,}".replace(",", "’")),
    "dollars": written(lambda v: f"{'-' * (v < 0)}${abs(v):,.2f}"),
    "euros": written(lambda v: german(v) + " €", separator=";"),
    "percent": written("{}%".format),
    "accounts": written(lambda v: f"({-v})" if v < 0 else str(v)),
    "minus sign": written(lambda v: str(v).replace("-", "−")),
    "exponents": written("{:.8E}".format),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "json lines": "\n".join(
        json.dumps(dict(zip(NAMES, r, strict=True)), default=str) for r in ROWS
    ),
    **{
        spelling: dated(spelling)
        for spelling in (
            *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y/%m/%d", "%d %B %Y", "%b %d, %Y", "%d-%b-%y"),
            *("%d%b%Y", "%A, %B %d, %Y", "%Y-%m-%dT00:00:00Z", "%m/%d/%Y 12:00 AM"),
        )
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("form", TEXTS)
def test_text(form, saved):
    assert read(saved(TEXTS[form])) == TABLE


@pytest.mark.slow
@pytest.mark.parametrize("form", TEXTS)
def test_text_in_many_blocks(form, saved, as_if_large, monkeypatch):
    monkeypatch.setattr("slopewise.tables.text.BLOCK_BYTES", 60)
    assert read(saved(TEXTS[form])) == TABLE


def workbook(path, rows, **place):
    engine = {".xlsx": "openpyxl", ".ods": "odf"}[path.suffix]
    pd.DataFrame(rows).to_excel(path, header=False, index=False, engine=engine, **place)


def old_workbook(path):
    import xlwt

    book = xlwt.Workbook()
    sheet, style = book.add_sheet("Data"), xlwt.easyxf(num_format_str="YYYY-MM-DD")
    for at, row in enumerate([NAMES, *ROWS]):
        for place, cell in enumerate(row):
            sheet.write(at, place, cell, *([style] if isinstance(cell, date) else []))
    book.save(path)


def labelled(path):
    import pyreadstat

    frame = pd.DataFrame(TABLE).rename(columns={"dose (µg)": "dose"})
    frame["site"] = frame["site"].map({"Nord": 1, "None": 2, "Süd": 3})
    write = pyreadstat.write_dta if path.suffix == ".dta" else pyreadstat.write_sav
    write(frame, str(path), variable_value_labels={"site": {1: "Nord", 2: "None", 3: "Süd"}})


AS_TEXT = [[site, f"{seen:%d.%m.%Y}", german(x), german(y)] for site, seen, x, y in ROWS]
FILES = {
    "plain.xlsx": lambda path: workbook(path, [NAMES, *ROWS]),
    "plain.ods": lambda path: workbook(path, [NAMES, *ROWS]),
    "plain.xls": old_workbook,
    "dressed.xlsx": lambda path: workbook(
        path,
        [
            ["Trial", "", "", ""],
            [""] * 4,
            NAMES,
            *ROWS[:2],
            [""] * 4,
            *ROWS[2:],
            ["Total", None, 18.25, 10160.5],
        ],
        startrow=2,
        startcol=1,
    ),
    "text.xlsx": lambda path: workbook(path, [NAMES, *AS_TEXT]),
    "some text.xlsx": lambda path: workbook(path, [NAMES, *AS_TEXT[:2], *ROWS[2:]]),
    "table.parquet": pl.DataFrame(TABLE).write_parquet,
    "parquet by another name.csv": pl.DataFrame(TABLE).write_parquet,
    "table.arrow": pl.DataFrame(TABLE).write_ipc,
    "table.arrows": pl.DataFrame(TABLE).write_ipc_stream,
    "table.feather": pd.DataFrame(TABLE).to_feather,
    "table.dta": labelled,
    "table.sav": labelled,
    "odd [1] *.parquet": lambda path: path.write_bytes(pd.DataFrame(TABLE).to_parquet()),
}


@pytest.mark.parametrize("name", FILES)
def test_files(name, tmp_path):
    FILES[name](tmp_path / name)
    assert list(read(tmp_path / name).values()) == list(TABLE.values())


FRAMES = {
    "lists": lambda: TABLE,
    "arrays": lambda: {name: np.array(values) for name, values in TABLE.items()},
    "text": lambda: {name: [*map(str, values)] for name, values in TABLE.items()},
    "decimals": lambda: TABLE | {"gain": [*map(Decimal, TABLE["gain"])]},
    "records": lambda: [dict(zip(NAMES, row, strict=True)) for row in ROWS],
    "polars": lambda: pl.DataFrame(TABLE),
    "lazy": lambda: pl.LazyFrame(TABLE),
    "pandas": lambda: pd.DataFrame(TABLE),
    "pandas objects": lambda: pd.DataFrame(TABLE, dtype=object),
    "pandas nullable": lambda: pd.DataFrame(TABLE).convert_dtypes(),
    "pandas arrow": lambda: pd.DataFrame(TABLE).convert_dtypes(dtype_backend="pyarrow"),
    "arrow": lambda: pa.table(TABLE),
    "arrow stream": lambda: pa.table(TABLE).to_reader(),
    "narwhals": lambda: __import__("narwhals").from_native(pl.LazyFrame(TABLE)),
    "open file": lambda: io.StringIO(CLEAN),
}


@pytest.mark.parametrize("form", FRAMES)
def test_frames(form, as_if_large):
    assert read(FRAMES[form]()) == TABLE


@pytest.mark.parametrize("form", ["clean", "gzip", "json lines"])
def test_standard_input(form, monkeypatch):
    data = TEXTS[form] if isinstance(TEXTS[form], bytes) else TEXTS[form].encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert read("-") == TABLE


def test_several_files_match_by_name_and_keep_their_own_conventions(tmp_path, saved):
    saved("".join(CLEAN.splitlines(keepends=True)[:3]), "part-1.csv")
    german_rows = TEXTS["thousands points"].replace("gain", "GAIN").splitlines(keepends=True)
    saved("".join([german_rows[1], *german_rows[4:6]]), "part-2.csv")
    pl.DataFrame(TABLE)[4:, ::-1].write_parquet(tmp_path / "part-10.parquet")
    assert read(tmp_path / "part-*") == TABLE


def test_the_fit_is_that_of_the_clean_table(saved):
    design = np.column_stack([np.ones(6), TABLE["dose (µg)"]])
    expected = np.linalg.lstsq(design, TABLE["gain"])[0]
    fit = sw.fit("GAIN ~ `Dose (µg)`", saved(TEXTS["thousands points"].encode("cp1252")))
    assert fit.terms["estimate"].to_list() == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("form", "notes"),
    [
        ("clean", []),
        ("semicolons", []),
        ("cp1252", ["read the text as Windows-1252"]),
        ("title", ["skipped 1 line above the header"]),
        ("units", ["skipped a row of units"]),
        (
            "footnotes",
            ["skipped the row 'Total' below the table", "skipped 2 lines below the table"],
        ),
        ("decimal commas", ["read decimal commas"]),
        ("percent", ["read 5% as 5 in 'dose (µg)' and 'gain'"]),
        ("%m/%d/%Y", ["read the dates in 'seen' month first"]),
    ],
)
def test_what_was_assumed_is_said(form, notes, saved):
    source = select(saved(TEXTS[form]))
    assert (list(source.notes), cells(source)) == (notes, TABLE)
