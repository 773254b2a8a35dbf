import random

import numpy as np
import polars as pl
import pytest
from samples import mixed_table

import slopewise as sw
from slopewise.formula.grammar import FUNCTIONS, parse_sides


def names(formula, data=None):
    return sw.fit(formula, mixed_table() if data is None else data).terms["name"].to_list()


# As R 4.2 names and orders the coefficients, without the intercept where there is one.
@pytest.mark.parametrize(
    ("right", "wanted"),
    [
        ("x * b", "x|bq|x:bq"),
        ("z:x + x", "x|z:x"),
        ("(x + z + b)^2", "x|z|bq|x:z|x:bq|z:bq"),
        ("(x + z + u)^3 - x:z", "x|z|u|x:u|z:u|x:z:u"),
        ("b / x", "bq|bp:x|bq:x"),
        ("a + a:b", "alo|amid|ahi:bq|alo:bq|amid:bq"),
        ("x:b", "x:bp|x:bq"),
        ("0 + b + a", "bp|bq|alo|amid"),
        ("x + b - 1", "x|bp|bq"),
        (". - w - a", "x|z|u|bq"),
        ("poly(x,2):b", "poly(x, 2)1:bp|poly(x, 2)2:bp|poly(x, 2)1:bq|poly(x, 2)2:bq"),
        ("poly(x,2,raw=TRUE)", "poly(x, 2, raw = TRUE)1|poly(x, 2, raw = TRUE)2"),
        ("I((x+1)^2) + I(x/z) + log(x*z)", "I((x + 1)^2)|I(x/z)|log(x * z)"),
    ],
)
def test_terms_expand_as_in_r(right, wanted):
    intercept = [] if right.startswith("0") or right.endswith("- 1") else ["(Intercept)"]
    assert names(f"y ~ {right}") == intercept + wanted.split("|")


def test_a_bare_power_is_a_power():
    assert names("y ~ x + x^2 + z**3") == ["(Intercept)", "x", "I(x^2)", "I(z^3)"]


@pytest.mark.parametrize(
    ("term", "values"),
    [
        ("I(-x^2 + 2^-u / 3)", lambda x, u: -(x**2) + 2.0**-u / 3),
        ("I(x - u - 1)", lambda x, u: x - u - 1),
        ("I(x / u / 2)", lambda x, u: x / u / 2),
        ("log1p(x)", lambda x, u: np.log1p(x)),
        ("exp(abs(u))", lambda x, u: np.exp(abs(u))),
        ("I(sin(pi * x) * cos(u))", lambda x, u: np.sin(np.pi * x) * np.cos(u)),
        ("scale(log2(x))", lambda x, u: (np.log2(x) - np.log2(x).mean()) / np.log2(x).std(ddof=1)),
        ("I(center(x)^2 / sd(u))", lambda x, u: (x - x.mean()) ** 2 / u.std(ddof=1)),
    ],
)
def test_arithmetic_equals_numpy(term, values):
    data = mixed_table()
    column = values(data["x"].to_numpy(), data["u"].to_numpy())
    wanted = np.polyfit(column, data["y"], 1)[::-1]
    np.testing.assert_allclose(sw.fit(f"y ~ {term}", data).terms["estimate"], wanted, rtol=1e-10)


def test_whole_numbers_do_not_overflow():
    x = np.array([100_000, 200_000, 300_000, 500_000], dtype=np.int32)
    fit = sw.fit("y ~ 0 + I(x^4)", {"x": x, "y": 3.0 * x.astype(float) ** 4})
    assert fit.terms["estimate"][0] == pytest.approx(3, rel=1e-14)


def test_poly_is_the_orthonormal_basis():
    data = mixed_table()
    basis, triangle = np.linalg.qr(np.vander(data["x"] - data["x"].mean(), 5, increasing=True))
    wanted = (basis * np.sign(np.diag(triangle))).T @ data["y"].to_numpy()
    np.testing.assert_allclose(
        sw.fit("y ~ poly(x, 4)", data).terms["estimate"][1:], wanted[1:], rtol=1e-10
    )


def test_levels_sort_alphabetically_unless_declared():
    levels, y = ["beta", "Gamma", "alpha", "Éta"] * 2, np.arange(8.0) ** 2
    assert names("y ~ g", {"g": levels, "y": y})[1:] == ["gbeta", "gÉta", "gGamma"]
    declared = pl.Series(levels, dtype=pl.Enum(["Gamma", "unused", "Éta", "alpha", "beta"]))
    assert names("y ~ g", pl.DataFrame({"g": declared, "y": y}))[1:] == ["gÉta", "galpha", "gbeta"]
    assert names("y ~ factor(g)", {"g": [10, 9, 100, 9] * 2, "y": y})[1:] == [
        "factor(g)10",
        "factor(g)100",
    ]
    assert names("y ~ C(g, ref=10)", {"g": [10, 9] * 4, "y": y})[1:] == ["C(g, ref = 10)9"]


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ " + "x + " * 20_000 + "x", "limit is 50,000"),
        ("y ~ " + "(" * 500 + "x" + ")" * 500, "nests more than"),
        ("y ~ " + "*".join(f"I(x + {k})" for k in range(40)), "limit of 2,000"),
        ("y ~ poly(x, 20) * poly(z, 20) * poly(u, 20)", "limit of 2,000"),
        ("y ~ poly(x, 1e9)", "from 1 to 20"),
        ("y ~ __import__('os')", "not allowed"),
        ("y ~ relevel(a, ref='b')", "ref="),
        ("y ~ C(a, Treatment('b'))", "ref="),
        ("y ~ x + offset(z)", "subtract it"),
        ("y ~ x %in% a", "write a:b"),
        ("y ~ ifelse(x > 2, 1, 0)", "write a comparison"),
        ("y ~ I(" + "!" * 500 + "x)", "nests more than"),
    ],
    ids=lambda value: value[:20],
)
def test_a_formula_past_the_limits_is_refused(formula, words):
    with pytest.raises(sw.InputError, match=words):
        sw.fit(formula, mixed_table())


def grammatical(chooser, depth):
    if not depth or chooser.random() < 0.25:
        return chooser.choice([*"xxxzzuuab.012", "`w`", "2.5", "pi", "1e300", '"hi"'])
    left, right = grammatical(chooser, depth - 1), grammatical(chooser, depth - 1)
    function = chooser.choice(["I", "I", *FUNCTIONS])
    shapes = [f"{left} {sign} {right}" for sign in [*"+++-*/:^", "**"]]
    calls = [f"{function}({left})"] * 5
    return chooser.choice([*shapes, *calls, f"({left})", f"-{left}", f"poly({left}, 2)"])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_any_string_gives_a_fit_or_an_input_error(seed, tmp_path):
    chooser, data, fits = random.Random(seed), mixed_table(30), 0
    for _ in range(150):
        response = chooser.choice(["y", "y", "log(y)", grammatical(chooser, 2).replace("x", "y")])
        formula = f"{response} ~ {grammatical(chooser, 3)}"
        if chooser.random() < 0.3:
            at = chooser.randrange(len(formula))
            formula = formula[:at] + chooser.choice("~()`'\\,=\0\ud800é²٣$ \n") + formula[at + 1 :]
        try:
            fit = sw.fit(formula, data, checks=False, save=tmp_path / "model.json")
        except sw.InputError:
            continue
        fits += 1
        loaded = sw.load(tmp_path / "model.json")
        assert str(loaded) == str(fit), formula
        assert loaded.predict(data).equals(fit.predict(data)), formula
        assert "{} ~ {}".format(*parse_sides(fit.formula)) == fit.formula
    assert fits > 10


def test_pi_is_the_number_beside_a_column_called_PI():
    data = {"y": [0.0, 2.0, 0.0, -2.0], "t": [0, 1, 2, 3], "PI": [12, 30, 7, 19]}
    assert sw.fit("y ~ 0 + sin(pi * t / 2)", data).terms["estimate"][0] == pytest.approx(2)
    assert sw.fit("y ~ PI", data).terms["name"][1] == "PI"


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ wt-kg", "write `wt-kg`"),
        ("y ~ `wt-kg` + kg", "no column 'kg'"),
        ("y ~ pi", "pi is the number"),
        ("y ~ scale(flat)", "flat never varies"),
        ("y ~ `^a$`", "Rename '^a$'"),
        ("y", "first, in quotes"),
    ],
)
def test_a_slip_is_named(formula, message):
    data = {"y": [1, 2, 4], "wt-kg": [1, 2, 3], "flat": [2, 2, 2], "^a$": [1, 5, 2]}
    with pytest.raises(sw.InputError) as raised:
        sw.fit(formula, data)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("dtype", "start", "step", "unit"),
    [
        (pl.Datetime("us"), 1_700_000_000_000_000, 1_001, 86_400e6),
        (pl.Datetime("ns"), 1_700_000_000_000_000_000, 1_000_003, 86_400e9),
        (pl.Int64, 1_700_000_000_000_000_000, 1_000_003, 1),
        (pl.Int64, -1_700_000_000_000_000_000, 1_000_003, 1),
    ],
)
def test_close_time_stamps_keep_their_digits(dtype, start, step, unit):
    y = [0.3, 2.1, 3.8, 6.4, 7.9, 10.2, 5.0]
    stamps = pl.Series([*(start + step * k for k in range(6)), None]).cast(dtype)
    data = pl.DataFrame({"y": y, "t": stamps})
    fit, line = sw.fit("y ~ t", data), np.polyfit(range(6), y[:6], 1)
    assert fit.terms["estimate"][1] == pytest.approx(line[0] / step * unit, rel=1e-8, abs=0)
    assert fit.predict(data)["prediction"][5] == pytest.approx(np.polyval(line, 5), rel=1e-8)
    assert "Linearity" in fit.summary(full=True)
