"""The working of gradient descent and of nearest neighbours."""

import json
import re
from datetime import date
from fractions import Fraction
from itertools import permutations, product

import numpy as np
import pytest
import sympy
from click.testing import CliRunner

from slopewise import InputError, fit, steps
from slopewise.cli import commands

ESTRIOL = "birthweight ~ estriol", "example:estriol"
HOMES = {
    "price": [210, 250, 180, 320, 275, 199.5],
    "area": [70, 85, 60, 110, 95, 65],
    "zone": ["east", "west, far", "east", "west, far", "east", "west, far"],
}


def prose(working):
    return " ".join(str(working).split())


def test_each_update_follows_sympys_derivatives():
    x, y, rate = [1, 2, 4, 7], [3, 1, 4, 9], sympy.Rational(1, 100)
    b = sympy.Matrix(sympy.symbols("b0 b1"))
    cost = sum((q - b[0] - b[1] * p) ** 2 for p, q in zip(x, y, strict=True)) / 4
    working = steps("y ~ x", {"x": x, "y": y}, method="descent", rate=0.01, start="1,-1", updates=4)
    place = sympy.Matrix([1, -1])
    assert len(working.path) == 5
    for found in working.path:
        here = dict(zip(b, place, strict=True))
        assert (sympy.Matrix(found["coefficients"]), found["cost"]) == (place, cost.subs(here))
        place -= rate * cost.diff(b).subs(here)


def test_the_first_update_is_written_out():
    text = prose(steps(*ESTRIOL, method="descent", rate="1/100"))
    assert "∂J/∂b₁ = −(2 × 37) / 5 = −74/5 = −14.8" in text
    assert "new b₁ = 0 − 0.01 × (−14.8) = 37/250 = 0.148" in text


@pytest.mark.parametrize("example", [ESTRIOL, ("sales ~ spend", "example:advertising")])
def test_the_default_rate_lowers_the_cost_at_every_update(example):
    working = steps(*example, method="descent", updates=50)
    costs = [found["cost"] for found in working.path] + [working.best["cost"]]
    assert working.converges and costs == sorted(set(costs), reverse=True)


@pytest.mark.parametrize(
    ("rate", "converges"), [("0.999999999999999999", True), (1, False), (9, False)]
)
def test_the_largest_stable_rate_is_decided_exactly(rate, converges):
    # X′X is 2I, so that a rate of 1 jumps to and fro for ever.
    working = steps("y ~ x", {"x": [-1, 1], "y": [1, 5]}, method="descent", rate=rate)
    assert working.converges == converges == (working.path[-1]["cost"] < working.path[0]["cost"])
    assert ("too high" in prose(working)) != converges
    assert "the rate must be below" in prose(working)


def test_rows_tied_at_the_last_place_share_it():
    arguments = ["steps", *ESTRIOL, "--method", "knn", "--k", "2", "--at", "3"]
    answer = json.loads(CliRunner().invoke(commands, [*arguments, "--json"]).stdout)
    assert answer["result"] == "7/4"
    shares = [(found["row"], found["share"]) for found in answer["neighbours"]]
    assert shares == [(3, "1"), (2, "1/2"), (4, "1/2")]
    text = prose(CliRunner().invoke(commands, arguments).stdout)
    assert "Rows 2 and 4 are tied at a distance of 1, with 1 place left" in text
    assert "ŷ = (2 + 1/2 × 1 + 1/2 × 2) / 2" in text


@pytest.mark.parametrize("k", range(1, 6))
def test_sharing_gives_the_mean_over_every_way_of_breaking_the_ties(k):
    # In doubles, 0.3 − 0.2 and 0.2 − 0.1 would not be tied.
    tenths, y = [1, 3, 3, 2, 7], [10, 20, 50, 90, 400]
    found = [
        Fraction(sum(y[row] for row in sorted(order, key=lambda row: abs(tenths[row] - 2))[:k]), k)
        for order in permutations(range(5))
    ]
    table = {"x": [tenth / 10 for tenth in tenths], "y": y}
    assert steps("y ~ x", table, method="knn", k=k, at=0.2).result == sum(found) / len(found)


@pytest.mark.parametrize("seed", range(4))
def test_several_predictors_are_standardised(seed):
    draw = np.random.default_rng(seed)
    x, y = (draw.random((61, 2)) * [1, 1000]).round(3), draw.integers(0, 99, 60)
    x, at = x[:-1], x[-1]
    distances = np.linalg.norm((x - at) / x.std(axis=0, ddof=1), axis=1)
    nearest = distances.argsort()[:5]
    working = steps("y ~ a + b", {"a": x[:, 0], "b": x[:, 1], "y": y}, method="knn", k=5, at=at)
    assert working.result == Fraction(int(y[nearest].sum()), 5)
    assert [found["distance"] for found in working.neighbours] == pytest.approx(distances[nearest])
    assert "8 of the 60 rows, nearest first" in prose(working)


@pytest.mark.parametrize(
    "at",
    ["area=60,zone=west, far", "ZONE = West, far; area = 60", {"zone": "west, far", "area": 60}],
)
def test_a_point_may_name_its_values(at):
    assert steps("price ~ .", HOMES, method="knn", k=1, at=at).result == Fraction("199.5")


def test_the_point_goes_through_the_formula():
    table = {
        "x": [1, 10, 100],
        "day": [date(2024, month, 1) for month in (1, 2, 3)],
        "y": [1, 2, 3],
    }
    assert steps("y ~ x", table, method="knn", k=1, at=40).result == 2
    assert steps("y ~ log(x)", table, method="knn", k=1, at=40).result == 3
    assert steps("y ~ day", table, method="knn", k=1, at="2024-02-20").result == 3
    assert steps("y ~ center(x)", table, method="knn", at=40).at == {"center(x)": 3}


def test_weighting_by_distance():
    options = {"method": "knn", "k": 2, "averaging": "distance"}
    working = steps(*ESTRIOL, at="4.25", **options)
    assert (working.result, working.rounded) == (Fraction(5, 2), [])
    assert "(4 × 2 + 4/3 × 4) / (16/3)" in prose(working)
    assert steps(*ESTRIOL, at=5, **options).result == 4
    assert steps("price ~ .", HOMES, **options).rounded == ["1/d"]


@pytest.mark.slow
@pytest.mark.parametrize("averaging", ["uniform", "distance"])
@pytest.mark.parametrize(
    "formula", ["y ~ a", "y ~ a * g", "y ~ poly(a, 2) + log(b) + I(a)", "g ~ a + b", "flag ~ a + g"]
)
def test_the_prediction_is_that_of_fit(formula, averaging):
    draw = np.random.default_rng(1)
    table = {name: draw.integers(1, 6, 25) / 10 for name in "yab"}
    table |= {"g": draw.choice([*"pqr"], 25).tolist(), "flag": draw.random(25) < 0.5}
    names = re.findall(r"\w+", formula)[1:]
    for k, a in product([1, 4, 9], [0.2, 0.35]):
        at = {name: {"a": a, "b": 0.3, "g": "q"}[name] for name in "abg" if name in names}
        ours = steps(formula, table, method="knn", k=k, at=at, averaging=averaging).result
        model = fit(formula, table, method="knn", k=k, averaging=averaging)
        theirs = model.predict({name: [value] for name, value in at.items()})["prediction"][0]
        if isinstance(ours, str):
            assert ours == theirs
        else:
            assert float(ours) == pytest.approx(theirs, rel=1e-12)


def test_the_updates_are_those_of_fit_without_scaling():
    model = fit(*ESTRIOL, method="descent", rate=0.02, max_steps=10, scale=False)
    ours = [*map(float, steps(*ESTRIOL, method="descent", rate=0.02).result)]
    assert model.terms["estimate"].to_list() == pytest.approx(ours, rel=1e-12)


def test_by_default_three_rows_predict_the_middle():
    working = steps(*ESTRIOL, method="knn")
    assert (working.at, working.k, working.result) == ({"estriol": 3}, 3, Fraction(5, 3))


def test_a_category_is_predicted_by_vote():
    working = steps("zone ~ area", HOMES, method="knn", k=3, at=62)
    assert working.probabilities == {"east": Fraction(2, 3), "west, far": Fraction(1, 3)}
    assert working.result == "east"
    assert "The vote is tied" in prose(steps("zone ~ area", HOMES, method="knn", k=2, at=62))


def test_many_neighbours_are_abridged():
    working = steps("y ~ x", {"x": [0, 1] * 500, "y": range(1000)}, method="knn", at=0)
    assert working.result == 499
    assert len(str(working).splitlines()) < 70


@pytest.mark.parametrize(
    ("formula", "options", "phrase"),
    [
        ("price ~ area", {"k": 7}, "at most 6, the number of rows"),
        ("price ~ area", {"k": 1.5}, "whole number"),
        ("price ~ area", {"at": "1,5"}, "2 values, but the formula has 1 predictor"),
        ("price ~ area", {"at": "big"}, "'area' is 'big', which is not a number"),
        ("price ~ area", {"at": "area=1,area=2"}, "twice"),
        ("price ~ area", {"at": "price=1"}, "not a predictor"),
        ("price ~ .", {"at": "area=1"}, "no value for 'zone'"),
        ("price ~ .", {"at": "1,north"}, "'north', which no row has"),
        ("price ~ log(area)", {"at": 0}, "log of zero"),
        ("price ~ I(1/area)", {"at": 0}, "divides by zero"),
        ("price ~ 1", {}, "need a predictor"),
    ],
)
def test_a_bad_search_names_its_cause(formula, options, phrase):
    with pytest.raises(InputError, match=phrase):
        steps(formula, HOMES, method="knn", **options)


def test_the_average_of_a_transformed_response_is_also_given_in_its_own_units():
    working = steps("log(price) ~ area", HOMES, method="knn", k=2, at=62)
    geometric_mean = (180 * 199.5) ** 0.5
    assert working.to_dict()["prediction"] == pytest.approx(geometric_mean)
    assert f"In the units of price, that is {geometric_mean:.3f}." in prose(working)
    assert "In the units" not in prose(steps("price ~ area", HOMES, method="knn"))
