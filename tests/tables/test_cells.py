"""What a column's cells mean, and when they mean too many things."""

from datetime import date, datetime

import pytest
from reading import read, refusal

from slopewise.engine.threads import Threads
from slopewise.tables.base import Role
from slopewise.tables.opening import open_table


@pytest.fixture
def column(saved):
    def save(*values, separator=","):
        rows = [f'"{value}"{separator}{row}\n' for row, value in enumerate(values, 11)]
        return saved(f"x{separator}k\n" + "".join(rows))

    return save


@pytest.mark.slow
@pytest.mark.parametrize("gap", ["", " ", "NA", "NaN", "n/a", "NULL", "-", ".", "#DIV/0!", "–"])
@pytest.mark.parametrize("number", ["1.5", "1,5"])
def test_gaps_among_numbers(gap, number, column):
    assert read(column(number, gap, "2"))["x"] == [1.5, None, 2]


def test_among_words_only_blanks_and_na_are_gaps(column):
    words = ["None", "null", "-", "nan", "low"]
    assert read(column(*words, "", "NA"))["x"] == [*words, None, None]


def test_missing_codes(column):
    assert read(column("-999.0", "3", "?", "-999"), missing=[-999, "?"])["x"] == [
        None,
        3,
        None,
        None,
    ]
    assert read(column("a", "unknown"), missing="unknown")["x"] == ["a", None]
    assert read(column("5%", "-999"), missing="-999")["x"] == [5, None]
    assert read({"x": [1, -999]}, missing=-999)["x"] == [1, None]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (["1", "2", "3O"], ["'x'", "'3O'", "row 3", "--missing", "factor(x)"]),
        (["<0.05", "<0.05", "<0.05", "0.3"], ["'<0.05'", "row 1", "3 such cells"]),
        (["ND"] * 9 + ["0.2", "0.3"], ["'ND'"]),
        (["1", "None", "2"], ["'None'", "row 2"]),
        (["1,234", "12"], ["'1,234'", "--decimal"]),
        (["1,5", "2.5"], ["'1,5'", "'2.5'", "decimal mark"]),
        (["$5", "€6"], ["'$5'", "'€6'"]),
        (["5%", "0.06"], ["'5%'", "'0.06'"]),
        ([f"{n}.5 kg" for n in range(20)], ["'0.5 kg'", "factor(x)"]),
        (["30-", "40-"], ["'30-'", "labels"]),
        (["01/02/2024", "03/04/2024"], ["--date-format '%d/%m/%Y'", "--date-format '%m/%d/%Y'"]),
        (["24/01/15", "24/02/20", "24/03/28"], ["--date-format '%y/%m/%d'"]),
        (["13/02/2024", "02/13/2024"], ["'13/02/2024'", "'02/13/2024'"]),
        (["2024-02-28", "2024-02-29", "2024-02-30"], ["'2024-02-30'", "row 3"]),
        (["AA", "Aa", "Aa"], ["'AA' (1 row)", "'Aa' (2 rows)", "--similar-levels merge", "keep"]),
        (["low", "low."], ["'low'", "'low.'"]),
    ],
)
def test_doubt_is_refused_with_its_cause(values, words, column):
    message = refusal(column(*values))
    assert [word for word in words if word not in message] == []
    assert read(column(*values), ["k"])["k"] == list(range(11, 11 + len(values)))


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (["1,234", "12"], {"decimal": ","}, [1.234, 12]),
        (["1,234", "12"], {"decimal": "."}, [1234, 12]),
        (["1.234", "12"], {"decimal": ","}, [1234, 12]),
        (["1.234", "12"], {}, [1.234, 12]),
        (["1,234", "0,500"], {}, [1.234, 0.5]),
        (["1,234", "1,234,567"], {}, [1234, 1234567]),
        (["1.234", "1.234.567"], {}, [1234, 1234567]),
        (["12,34,567.5"], {}, [1234567.5]),
        (["5%", "0"], {}, [5, 0]),
        (["inf", "1e-320", "+.5"], {}, [float("inf"), 1e-320, 0.5]),
        (["01/02/2024"], {"date_format": "%m/%d/%Y"}, [date(2024, 1, 2)]),
        (
            ["1/2/24", "2024-03-04"],
            {"date_format": "%d/%m/%Y"},
            [date(2024, 2, 1), date(2024, 3, 4)],
        ),
        (["20240131"], {"date_format": "%Y%m%d"}, [date(2024, 1, 31)]),
        (["01/01/2024", "02/02/2024"], {}, [date(2024, 1, 1), date(2024, 2, 2)]),
        (["2024-01", "Feb 2024"], {}, [date(2024, 1, 1), date(2024, 2, 1)]),
        (["3. März 2024", "Sept 1st, 2024"], {}, [date(2024, 3, 3), date(2024, 9, 1)]),
        (["2024-01-01T00:30:00.25+01:00"], {}, [datetime(2023, 12, 31, 23, 30, 0, 250_000)]),
        (["1/31/2024 1:05 PM"], {}, [datetime(2024, 1, 31, 13, 5)]),
        (["TRUE", "false", "n/a"], {}, [True, False, None]),
        (["AA", "Aa", "Aa"], {"similar_levels": "keep"}, ["AA", "Aa", "Aa"]),
        (["AA", "Aa.", "Aa", "Aa"], {"similar_levels": "merge"}, ["Aa"] * 4),
        (["A+", "A-", "A"], {}, ["A+", "A-", "A"]),
        (["0", "1-19", "20+"], {}, ["0", "1-19", "20+"]),
        (["Volvo", "Saab", "240"], {}, ["Volvo", "Saab", "240"]),
    ],
)
def test_what_the_column_or_a_flag_settles(values, options, expected, column):
    assert read(column(*values), **options)["x"] == expected


def test_other_columns_settle_the_decimal_mark(saved, column):
    assert read(saved('x,y\n"1,234",2.5\n12,3\n'), ["x"])["x"] == [1234, 12]
    assert read(saved("x;y\n1.234;2,5\n12;3\n"), ["x"])["x"] == [1234, 12]
    assert read(saved("x;y\n1.234;2.5\n12;3\n"), ["x"])["x"] == [1.234, 12]
    assert read(saved('x,y\n1.234,"1,2"\n12,"3,4"\n'), ["x"])["x"] == [1.234, 12]
    assert "--decimal" in refusal(column("1.234", "12", separator=";"))


def test_roles(column):
    assert read(column("1", "2", "3+"), role=Role.CATEGORY)["x"] == ["1", "2", "3+"]
    assert read(column("4", "4.0", "10"), role=Role.CATEGORY)["x"] == [4, 4, 10]
    long = ["12345678901234567890", "12345678901234567891"]
    assert read(column(*long), role=Role.CATEGORY)["x"] == long
    assert read(column("007", " 4.0"), role=Role.TEXT)["x"] == ["007", "4.0"]
    assert "'low' in row 1" in refusal(column("low", "high"), role=Role.NUMBER)
    assert read(column("007", " 1.50", "NA"), role=Role.AS_IS)["x"] == ["007", " 1.50", "NA"]
    assert read(column("007", "8"), role=Role.AS_VALUES) == {"x": ["007", "8"], "k": [11, 12]}
    assert read(column("1.50", "NA", "2"), role=Role.AS_VALUES)["x"] == [1.5, None, 2]


def test_numeric_names_keep_a_column_with_a_typo(saved):
    table = open_table(
        saved("a,b,c,d,e\n1,x,1,2024-01-01,\n2,y,3O,2024-01-02,\n3,z,4,2024-01-03,\n")
    )
    assert table.numeric_names(Threads()) == ["a", "c"]


def test_a_wrong_encoding_is_refused_with_its_line(saved):
    path = saved("x,town\n1,Gdynia\n2,Kraków\n".encode("cp1250"))
    assert read(path, encoding="cp1250")["town"] == ["Gdynia", "Kraków"]
    assert all(word in refusal(path, encoding="utf-8") for word in ("Line 3", "--encoding"))


@pytest.mark.parametrize(
    "option",
    [
        *({"encoding": name} for name in ("klingon", "hex")),
        {"separator": "::"},
        {"decimal": ";"},
        {"date_format": "dd/mm/yyyy"},
        {"header_row": 0},
        {"last_year": 55},
        {"similar_levels": "yes"},
    ],
)
def test_unusable_flags(option, column):
    assert f"--{min(option).replace('_', '-')} cannot be" in refusal(column("1"), **option)
