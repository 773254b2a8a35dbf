import math

import numpy as np
import polars as pl
import pytest
from samples import mixed_table

import slopewise as sw
from slopewise.figures import figure


def meanings(formula, data):
    result = sw.fit(formula, data, checks=False).to_dict()
    return {
        term["name"]: text for term, text in zip(result["terms"], result["meanings"], strict=True)
    }


def predicted(formula, **row):
    new = {name: [value] for name, value in row.items()}
    return sw.fit(formula, mixed_table()).predict(new)["prediction"][0]


def test_a_slope_is_told_in_the_datas_own_terms():
    sentence = meanings("sales ~ spend", "example:advertising")["spend"]
    assert (
        sentence == "Each extra unit of spend goes with 10.8 more sales, 95% interval 5.29 to 16.3."
    )


@pytest.mark.parametrize(
    ("formula", "name", "before", "after", "opening"),
    [
        ("y ~ log(x)", "log(x)", {"x": 2.0}, {"x": 2.02}, "Each 1% rise in x"),
        ("y ~ log2(x)", "log2(x)", {"x": 2.0}, {"x": 4.0}, "Each doubling of x"),
        ("log(y) ~ x", "x", {"x": 2.0}, {"x": 3.0}, "Each extra unit of x"),
        ("log10(y) ~ log(x)", "log(x)", {"x": 2.0}, {"x": 2.02}, "Each 1% rise in x"),
        ("log(y) ~ a", "amid", {"a": "hi"}, {"a": "mid"}, "a = mid rather than hi"),
        (
            "y ~ x * a",
            "x",
            {"x": 1.0, "a": "hi"},
            {"x": 2.0, "a": "hi"},
            "Where a is hi, each extra unit of x",
        ),
        (
            "y ~ a / x",
            "alo:x",
            {"x": 1.0, "a": "lo"},
            {"x": 2.0, "a": "lo"},
            "Where a is lo, each extra unit of x",
        ),
        (
            "y ~ log(x) * b",
            "bq",
            {"x": 1.0, "b": "p"},
            {"x": 1.0, "b": "q"},
            "Where x is 1, b = q rather than p",
        ),
        (
            "y ~ x * z",
            "z",
            {"x": 0.0, "z": 1.0},
            {"x": 0.0, "z": 2.0},
            "Where x is 0, each extra unit of z",
        ),
    ],
)
def test_each_sentence_states_the_change_that_predictions_show(
    formula, name, before, after, opening
):
    first, second = predicted(formula, **before), predicted(formula, **after)
    change, unit = (
        (100 * (second / first - 1), "%") if formula.startswith("log") else (second - first, "")
    )
    amount = f"{figure(abs(change), 3)}{unit} {'more' if change > 0 else 'less'} y"
    assert meanings(formula, mixed_table())[name].startswith(f"{opening} goes with {amount}")


def test_an_interaction_is_a_difference_of_slopes():
    slopes = [np.polyfit(*mixed_table().filter(b=level).select("x", "y"), 1)[0] for level in "pq"]
    sentence = meanings("y ~ x * b", mixed_table())["x:bq"]
    assert sentence.startswith("For b = q rather than p, the change in y")
    gap = slopes[1] - slopes[0]
    assert f"is {figure(abs(gap), 3)} {'higher' if gap > 0 else 'lower'}" in sentence


def test_a_power_is_never_read_with_its_base_held_fixed():
    x = np.arange(1.0, 12.0)
    found = meanings("y ~ x + x^2", {"x": x, "y": 50 - 3 * (x - 7) ** 2})
    assert found["x"] == "At the point where x is 0, the slope of y along x is 42."
    assert found["I(x^2)"].endswith("is 6 lower. The fitted curve peaks where x is 7.")
    found = meanings("y ~ x + log(x)", mixed_table())
    assert "one part of the curve" in found["x"] and "x is 0" not in found["(Intercept)"]


def test_the_summary_counts_the_rows_left_out_and_the_levels_lost():
    data = mixed_table().with_columns(x=pl.when(pl.col("a") != "lo").then("x"))
    gaps = data["x"].null_count()
    text = " ".join(str(sw.fit("y ~ x + a", data, checks=False)).split())
    assert f"{gaps} of 90 rows were left out" in text and f"x is missing in {gaps}" in text
    assert "With them went the level 'lo' of a" in text


def test_the_summary_fits_80_columns_and_keeps_text_as_text():
    long = "a very long name for a column, with \x1b[31m and <b> " * 3
    data = mixed_table().rename({"x": long.strip()})
    fit = sw.fit(f"y ~ `{long.strip()}` * a", data, checks=False)
    assert max(map(len, str(fit).split("\n"))) <= 80
    assert "\x1b" not in str(fit) and "<b>" not in fit._repr_html_()


def test_the_equation_has_the_digits_to_reproduce_the_fit():
    year = np.arange(1990.0, 2021.0)
    y = 5 + (year - 2003) ** 2 / 7.3 + np.sin(year)
    fit = sw.fit("y ~ year + year^2", {"year": year, "y": y}, checks=False)
    pieces = next(block for block in fit.document().blocks if hasattr(block, "pieces")).pieces
    written = [float(piece.split(" ×")[0].replace(" ", "")) for piece in pieces[1:]]
    by_hand = math.fsum(b * 2010.0**power for power, b in enumerate(written))
    assert by_hand == pytest.approx(fit.predict({"year": [2010]})["prediction"][0], abs=0.1)


def test_the_intercept_does_not_hold_an_aliased_column_at_zero():
    data = {"y": [1.0, 3.0, 10.0, 12.0], "day": [0, 0, 1, 1], "night": [1, 1, 0, 0], "c": [5] * 4}
    sentence = sw.fit("y ~ day + night + c", data, checks=False).to_dict()["meanings"][0]
    assert sentence.startswith("Where day is 0, the fitted y is 2,")
    assert sentence.endswith("the share of night and c, which are aliased with it.")


def test_a_sentence_never_sets_one_column_to_two_values():
    data = {"y": [1, 4, 2, 8, 5, 7, 3, 9], "x": [1, 2, 3, 4, 5, 6, 7, 8], "g": ["a", "b"] * 4}
    sentence = sw.fit("y ~ g * (x + log(x))", data, checks=False).to_dict()["meanings"][1]
    assert sentence.startswith("Where each term that it interacts with is 0, g = b rather than a")
