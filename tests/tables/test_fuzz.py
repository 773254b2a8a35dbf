"""Any bytes give a table or an InputError, and how a file is cut changes nothing."""

import csv
import io
import random
from contextlib import suppress

import polars as pl
import pytest
from reading import read

from slopewise.errors import InputError
from slopewise.tables import blocks, text
from slopewise.tables.base import Role
from slopewise.tables.parts import Flaw
from slopewise.tables.records import Layout

ROUNDS = 60
CELLS = [
    *("1", "2.5", "-3", "1,5", "1.234", "1e400", "", " ", "NA", "-", "a", "A", "x", "Total", "kg"),
    *(
        "é",
        "5%",
        "$1",
        "(2)",
        "true",
        "1/2/2024",
        "2024-02-30",
        "31 Jan 99",
        "9999-99",
        "#",
        "sep=",
    ),
    *('"', '"a,b"', '"a\nb"', "\r", "\0", "{", "*", "---", "Note: a", "Mean", "٣", "\ufeff", "."),
]


def outcome(path, role, **options):
    try:
        return read(path, role=role, **options)
    except InputError:
        return None


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_any_text(seed, saved, monkeypatch):
    chance, tables = random.Random(seed), 0
    for _ in range(ROUNDS):
        width, pool = chance.randint(1, 4), chance.sample(CELLS, chance.randint(1, 4)) + ["7"] * 2
        rows = [[*"wxyz"][:width]] * (chance.random() < 0.8) + [
            chance.choices(pool, k=width if chance.random() < 0.95 else chance.randint(0, 5))
            for _ in range(chance.randint(0, 9))
        ]
        content = chance.choice(["\n", "\r\n"]).join(map(chance.choice(",,;\t |").join, rows))
        path = saved(content.encode(chance.choice(["utf-8", "utf-16", "cp1252"]), "replace"))
        role = chance.choice(list(Role))
        options = chance.choice(
            [{}] * 5
            + [{"decimal": ","}, {"header_row": 2}, {"missing": 7}, {"date_format": "%d/%m/%Y"}]
        )
        whole = outcome(path, role, **options)
        tables += whole is not None
        with monkeypatch.context() as patch:
            patch.setattr(text, "BLOCK_BYTES", 12)
            assert outcome(path, role, **options) == whole, content
            patch.setattr(blocks, "SMALL_BYTES", 0)
            outcome(path, role, **options)
    assert tables > ROUNDS / 4


@pytest.mark.slow
@pytest.mark.parametrize("form", ["parquet", "ipc", "excel", "ndjson"])
def test_damaged_files(form, saved):
    buffer, chance = io.BytesIO(), random.Random(form)
    table = {"x": [1.5, 2.5, 4.0], "g": ["a", "b", "c"]}
    getattr(pl.DataFrame(table), f"write_{form}")(buffer)
    assert read(saved(buffer.getvalue())) == table
    for _ in range(60):
        data = bytearray(buffer.getvalue())
        data[chance.randrange(len(data))] = chance.randrange(256)
        with suppress(InputError):
            read(saved(bytes(data[: chance.choice([None, None, chance.randrange(len(data))])])))


def test_a_regular_block_means_to_polars_what_it_means_to_python():
    chance, layout, regular = random.Random(0), Layout(",", 3, 3, False), 0
    sound = ["a", "bb" * 20, '"c,d"', '"e\nf"', '"g""h"', ""]
    for _ in range(1500):
        pool = sound * 12 + ['"', 'i"j', '"k"l', ",", "\n", "\r", ' "m,n"']
        rows = [",".join(chance.choices(pool, k=3)) for _ in range(chance.randint(1, 6))]
        content = chance.choice(["\n", "\r\n"]).join(rows) + "\n"
        if layout.is_regular(content.encode()):
            regular += 1
            theirs = pl.read_csv(content.encode(), has_header=False, infer_schema=False)
            expected = csv.reader(io.StringIO(content, newline=""), skipinitialspace=True)
            assert theirs.fill_null("").rows() == [*map(tuple, expected)], content
            with suppress(Flaw):
                assert layout.tidied(content.encode())[1] == 0
    assert 400 < regular < 1200
