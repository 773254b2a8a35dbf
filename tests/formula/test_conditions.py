"""Comparisons in formulas, and `where`."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from samples import mixed_table

import slopewise as sw

x, z, a, b = map(pl.col, "xzab")
DATA = mixed_table().with_columns(
    day=pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(90)), flag=z > 3, k=x.round()
)
CONDITIONS = {
    "x > 4": x > 4,
    "k <= 4": pl.col("k") <= 4,
    "k != 5": pl.col("k") != 5,
    'a == "mid"': a == "mid",
    '"mid" != a': a != "mid",
    'x > 3 & !a == "lo" | z < 2': ((x > 3) & (a != "lo")) | (z < 2),
    '!(x >= 2 * z | b == "p")': ~((x >= 2 * z) | (b == "p")),
    'day >= "2024-02-10"': pl.col("day") >= pl.date(2024, 2, 10),
    "flag == TRUE": pl.col("flag"),
    "!flag": ~pl.col("flag"),
}


def said(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize("text", CONDITIONS)
def test_a_condition_is_its_column_of_true_and_false(text, tmp_path):
    ours = sw.fit(f"y ~ u * I({text})", DATA, save=tmp_path / "m.json")
    coded = DATA.with_columns(c=CONDITIONS[text])
    theirs = sw.fit("y ~ u * c", coded)
    assert ours.terms["name"][2] == f"I({text})TRUE"
    assert_frame_equal(ours.terms.drop("name"), theirs.terms.drop("name"))
    assert_allclose(
        sw.load(tmp_path / "m.json").predict(DATA)["high"], theirs.predict(coded)["high"]
    )


@pytest.mark.parametrize("formula", ["y ~ 0 + {} + u", "y ~ u:{}", "y ~ b / {}"])
def test_a_condition_gets_both_columns_where_a_factor_would(formula):
    ours, theirs = (sw.fit(formula.format(term), DATA) for term in ("I(z > 3)", "flag"))
    assert [name.replace("I(z > 3)", "flag") for name in ours.estimates] == [*theirs.estimates]
    assert_allclose(ours.terms["estimate"], theirs.terms["estimate"])


@pytest.mark.parametrize("text", CONDITIONS)
@pytest.mark.parametrize("options", [{}, {"method": "knn"}, {"family": "gamma"}], ids=str)
def test_where_fits_the_subset_and_counts_the_rest(text, options):
    subset = DATA.filter(CONDITIONS[text])
    ours, theirs = (
        sw.fit("y ~ ns(u, 2) + z", DATA, where=text, **options),
        sw.fit("y ~ ns(u, 2) + z", subset, **options),
    )
    assert (ours.n, ours.rows_dropped) == (subset.height, 90 - subset.height)
    assert ours.to_dict()["left_out"]["unmet"] == {text: 90 - subset.height}
    assert_allclose(ours.predict()["prediction"], theirs.predict(DATA)["prediction"])


def test_where_keeps_the_rows_numbers_and_a_saved_model_needs_none_of_its_columns(tmp_path):
    fit = sw.fit("y ~ x", DATA, where='a == "lo"', save=tmp_path / "m.json", checks=False)
    assert fit.rows()["row"].to_list() == ((DATA["a"] == "lo").arg_true() + 1).to_list()
    loaded = sw.load(tmp_path / "m.json")
    assert loaded.predict({"x": [3]}).height == 1 and str(loaded) == str(fit)
    assert 'left out by the condition a == "lo"' in said(fit)


def test_a_gap_leaves_a_condition_unmet_only_where_it_matters():
    data = {
        "y": [1, 3, 2, 5, 4, 7],
        "x": [1, 2, 3, 4, 5, 6],
        "z": [None, None, 1, 0, 1, 1],
        "g": [*"abab", None, "a"],
    }
    for where, rows in {
        "z == 1 | x < 2": [1, 3, 5, 6],
        'g != "b"': [1, 3, 6],
        "!(z == 0 & x > 1)": [1, 3, 5, 6],
    }.items():
        assert sw.fit("y ~ x", data, where=where).rows()["row"].to_list() == rows


def test_a_value_is_matched_whatever_its_type():
    data = pl.DataFrame(
        {
            "y": [1.0, 3, 2, 5, 4, 7],
            "x": range(6),
            "run": [1, 1, 1, 2, 2, 2],
            "dose": [0.1] * 4 + [0.2] * 2,
        }
    )
    for typed in (data, data.cast({"run": pl.String, "dose": pl.Float32})):
        counts = [
            sw.fit("y ~ x", typed, where=w).n for w in ("run == 1", 'run == "2"', "dose <= 0.1")
        ]
        assert counts == [3, 3, 4]


def test_remedies_tests_and_comparisons_keep_to_the_subset():
    subset = DATA.filter(x > 3)
    ours = sw.fit("y ~ x + z", DATA, where="x > 3", against="y ~ x")
    assert ours.to_dict()["against"]["f"] == pytest.approx(
        sw.fit("y ~ x + z", subset, against="y ~ x").to_dict()["against"]["f"]
    )
    result = sw.compare("y ~ x", DATA, where="x > 3", knn=False)
    assert_frame_equal(result.candidates, sw.compare("y ~ x", subset, knn=False).candidates)
    assert (
        'where="x > 3"' in result.to_dict()["command"]
        and result.to_dict()["rows_dropped"] == 90 - subset.height
    )


def test_a_condition_can_be_the_response():
    ours = sw.fit('I(a == "mid") ~ y', DATA, family="binomial")
    assert ours.estimates == pytest.approx(
        sw.fit("c ~ y", DATA.with_columns(c=a == "mid"), family="binomial").estimates
    )


def test_rows_at_the_threshold_alias_nothing_and_add_no_slope():
    data = {
        "x": np.arange(1.0, 21),
        "y": 2 * np.arange(1.0, 21) + 30 * (np.arange(1, 21) >= 10) + np.resize([0.1, -0.1], 20),
    }
    fit = sw.fit("y ~ x + I(x >= 10)", data, checks=False)
    assert fit.estimates["I(x >= 10)TRUE"] == pytest.approx(30, abs=0.2)
    assert fit.effects()["estimate"][0] == pytest.approx(fit.estimates["x"])
    assert "jumps there by 30" in said(fit)
    (row,) = sw.fit("y ~ I(x >= 10)", data).effects().to_dicts()
    assert row["estimate"] is None and "steps" in row["note"]


@pytest.mark.parametrize("hinge", ["I((x - 5) * (x > 5))", "pmax(x - 5, 0)", "pmax(5, x)"])
def test_a_broken_line_is_told_by_its_slopes(hinge):
    fit = sw.fit(f"y ~ x + {hinge}", DATA)
    hinged = DATA.with_columns(h=(x - 5).clip(0), before=x.clip(None, 5))
    slopes = sw.fit("y ~ before + h", hinged).terms[1:]["estimate", "low", "high"].to_numpy()
    first, second = (f"{v:.3g} ({low:.3g} to {high:.3g})" for v, low, high in slopes)
    assert f"slope of {first} up to 5 and has a slope of {second} from there on" in said(fit)


def test_a_compared_column_has_means_and_is_read_from_typed_rows():
    ours, theirs = sw.fit('y ~ x + I(b == "q")', DATA), sw.fit("y ~ x + b", DATA)
    assert_allclose(ours.means("b").means["estimate"], theirs.means("b").means["estimate"])
    assert_allclose(ours.predict(at="x=3,b=q")["low"], theirs.predict(at="x=3,b=q")["low"])


def test_the_further_functions_are_numpys():
    fit = sw.fit("y ~ tan(u / 9) + atan(x) + tanh(u) + pmin(x, 2 * z, 7)", DATA)
    u, own, other = DATA["u", "x", "z"].to_numpy().T
    columns = [
        np.ones(90),
        np.tan(u / 9),
        np.arctan(own),
        np.tanh(u),
        np.minimum(own, 2 * other).clip(None, 7),
    ]
    assert_allclose(fit.terms["estimate"], np.linalg.lstsq(np.transpose(columns), DATA["y"])[0])


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("x = 3", "write =="),
        ("x > 1 and z > 1", "Write &"),
        ("1 < x < 3", "two things at a time"),
        ("x", "not true or false"),
        ("x > 99", "None of the 90 rows"),
        ("a == mid", 'write "mid"'),
        ('a != "Mid"', "No row of 'a' is 'Mid'. Did you mean 'mid'"),
        ('a > "lo"', "holds text"),
        ('x == "high"', "It holds numbers"),
        ("day > 2024-02-01", "in quotes, year first"),
        ("a == x", "Only one of them holds text"),
        ("x > mean(x)", "Write the number itself"),
        ("__import__('os') > 1", "not allowed"),
    ],
)
def test_a_slip_in_a_condition_is_named(where, words):
    with pytest.raises(sw.InputError, match=words):
        sw.fit("y ~ x", DATA, where=where)


def test_a_comparison_outside_brackets_is_refused():
    with pytest.raises(sw.InputError, match=r"as in I\(x > 10\)"):
        sw.fit("y ~ z + x > 3", DATA)
    assert [*sw.fit("y ~ z + (x > 3)", DATA).estimates][2] == "I(x > 3)TRUE"


def test_a_line_is_told_alike_however_its_break_is_written():
    forms = "y ~ x * (x > 5)", "y ~ x + I(x > 5) + I(x * (x > 5))"
    first, second = (sw.fit(form, DATA, checks=False).to_dict()["shapes"] for form in forms)
    assert first == second and "jumps" in first[0]


def test_a_line_can_bend_at_a_date():
    ours = sw.fit('y ~ day + pmax(day - "2024-02-01", 0)', DATA)
    theirs = sw.fit("y ~ t + pmax(t - 31, 0)", DATA.with_columns(t=pl.int_range(90)))
    assert_allclose(ours.terms["estimate"][1:], theirs.terms["estimate"][1:])
    assert "up to 2024-02-01" in said(ours)


def test_rows_that_a_gap_keeps_from_a_condition_are_counted_as_gaps():
    data = {"y": [1, 3, 2, 5, 4, 7], "x": range(6), "z": [None, None, 1, 0, 1, 1]}
    assert "z == 1 does not hold in 1 and z is missing in 2" in said(
        sw.fit("y ~ x", data, where="z == 1")
    )
