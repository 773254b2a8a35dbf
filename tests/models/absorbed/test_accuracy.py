"""Sweeping keeps its digits, finds what is aliased, and converges on sparse links."""

import numpy as np
import pytest
from exact import correct_digits, exact_fit
from numpy.testing import assert_allclose

import slopewise as sw
from slopewise.models.absorbed import links


def chain(firms):
    """Four workers a firm, of three rows each. One row links each firm to the next."""
    worker = np.arange(12 * firms) // 3
    return worker, np.minimum(worker // 4 + (np.arange(12 * firms) % 12 == 11), firms - 1)


def two_towns():
    """Well linked within each, and by one row between them."""
    random, worker = np.random.default_rng(0), np.arange(8000) // 4
    moved = random.integers(0, 100, 8000) + 100 * (worker >= 1000)
    firm = np.where(random.random(8000) < 0.1, moved, worker // 10)
    firm[0] = 199
    return worker, firm


def columns_on(g, h):
    """Multiples of 2^-10, so that large multiples of the effects can be added with no rounding."""
    random = np.random.default_rng(2)
    x, z, e, a, b = np.round(random.normal(size=(5, len(g))) * 1024) / 1024
    return {"g": g, "h": h, "x": x, "z": z, "y": x - z / 2 + e, "a": a[g], "b": b[h], "one": 1.0}


def fit_of(terms, table, **changed):
    table = {name: own for name, own in (table | changed).items() if name != "one"}
    return sw.fit(f"y ~ {terms} | g + h", table, checks=False)


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("part", ["one", "a", "b"])
def test_a_huge_offset_or_variation_between_groups_costs_no_digits(column, part):
    g, h = chain(4)
    table = columns_on(g, h)
    indicators = [(own == level) * 1.0 for own, n in ((g, 16), (h, 3)) for level in range(n)]
    estimates, _, sse = exact_fit([table["x"], table["z"], *indicators], table["y"])
    for power in (0, 4, 8, 16, 24, 28):
        fit = fit_of("x + z", table, **{column: table[column] + 2.0**power * table[part]})
        assert correct_digits([*fit.terms["estimate"], fit.sse], [*estimates[:2], sse]) > 10


def test_an_offset_in_the_response_leaves_r_squared_alone():
    table = columns_on(*two_towns())
    plain, moved = fit_of("x", table), fit_of("x", table, y=table["y"] + 2.0**32)
    assert moved.r_squared == pytest.approx(plain.r_squared, rel=1e-9)


@pytest.mark.parametrize("design", [lambda: chain(60), lambda: chain(3000), two_towns])
def test_weak_links_hide_no_aliased_column_and_cost_no_digits(design):
    table = columns_on(*design())
    wanted, trend = list(fit_of("x + z", table).estimates.values()), table["h"] / 4096
    aliased = {"age": 1980.1 + 7.3 * trend - table["a"], "big": 1e9 + 0.3 * table["b"]}
    found = list(fit_of("x + z + age + big", table, **aliased).estimates.values())
    assert found[2:] == [None, None]
    assert_allclose(found[:2], wanted, rtol=1e-10)
    for part in (trend, table["b"]):
        moved = {name: table[name] + 2.0**24 * part for name in "xy"}
        assert_allclose(fit_of("x + z", table, **moved).terms["estimate"], wanted, rtol=1e-10)


def test_a_long_chain_gives_the_fit_within_each_pair_of_worker_and_firm():
    """Its links form a tree, so the effects fit every pair's mean."""
    g, h = chain(3000)
    table, (_, pairs) = columns_on(g, h), np.unique(g * 3000 + h, return_inverse=True)
    x, y = (table[c] - (np.bincount(pairs, table[c]) / np.bincount(pairs))[pairs] for c in "xy")
    fit = fit_of("x", table)
    assert fit.estimates["x"] == pytest.approx(x @ y / (x @ x), rel=1e-10)
    assert fit.df_residual == len(g) - pairs.max() - 2


def test_a_column_of_single_precision_is_aliased_to_its_own_rounding():
    table = columns_on(*chain(20))
    age = (0.37 * table["a"] + 0.11 * table["b"]).astype(np.float32) + np.float32(0.1)
    wobble = np.where(table["z"] > 1, np.nextafter(age, np.float32(9)), age)
    assert fit_of("x + age", table, age=wobble).estimates["age"] is None


def test_a_failure_to_converge_is_said(monkeypatch):
    monkeypatch.setattr(links, "_MOST_PAIRS", 0)
    monkeypatch.setattr(links, "MOST_STEPS", 10)
    with pytest.raises(sw.InputError, match=r"did not converge.*very few rows"):
        fit_of("x", columns_on(*chain(1000)))
