"""Very many groups are fitted in one pass, to the same figures as one at a time."""

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings, strategies as st
from polars.testing import assert_frame_equal
from samples import frame_cut_at

import slopewise as sw
from slopewise.by_group import fitting
from slopewise.models.linear import together
from slopewise.models.linear.kind import LeastSquaresKind


def table(groups=12, rows=300, seed=0):
    random = np.random.default_rng(seed)
    g, x, z = random.integers(0, groups, rows), random.uniform(1, 9, rows), random.normal(size=rows)
    y = 20 + g % 3 * x + z + random.normal(size=rows)
    others = {"w": random.uniform(0.1, 4, rows), "f": random.choice([*"pqr"], rows)}
    return pl.DataFrame({"g": g, "x": x, "z": z, "y": y, **others})


def troubled():
    """Group 1 is collinear, 2 exact, 3 has a bad cell, 4 a bad weight, 5 one level, 20 one row."""
    data, g = table().with_row_index(), pl.col("g")
    return data.with_columns(
        g=pl.when(index=0).then(20).when(index=1).then(None).otherwise(g),
        z=pl.when(g == 1).then(pl.col("x") / 3).when(pl.col("index") % 37 != 5).then("z"),
        y=pl.when(g == 2).then(pl.col("x") * 0.1 + 3).otherwise("y"),
        x=pl.when(g == 3, f="p").then(np.inf).otherwise("x"),
        w=pl.when(g == 4, f="p").then(-1).when(pl.col("index") % 29 == 3).then(0).otherwise("w"),
        f=pl.when(g == 5).then(pl.lit("p")).otherwise("f"),
        far=pl.col("z") + 1e9,
        yes=(pl.col("z") > 0).cast(pl.Int64),
    )


def in_one_pass(formula, data, compiled=False, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "MOST_CHECKED", 1)
        patch.setattr(together, "COMPILED_CELLS", 0 if compiled else 1 << 60)
        return sw.fit(formula, data, by="g", checks=False, **options)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z", {}),
        ("y ~ x + z", {"weights": "w", "level": 0.9, "where": "x > 1.5"}),
        ("y ~ 0 + x + z", {"weights": "w"}),
        ("y ~ 1", {}),
        ("y ~ x * f", {}),
        ("y ~ x + far", {}),
        ("yes ~ x", {}),
        ("log(y) ~ x + I(x^2)", {}),
    ],
)
def test_one_pass_agrees_with_one_at_a_time(formula, options, compiled, tmp_path):
    data, path = troubled(), tmp_path / "m.json"
    many = in_one_pass(formula, data, compiled, save=path, **options)
    each = sw.fit(formula, data, by="g", checks=False, **options)
    assert many._models.settled.sum() >= 6 and each._models.together is None
    assert many.failures == each.failures and many.rows_dropped == each.rows_dropped
    new = pl.concat([data, data.with_columns(pl.col("x") * 1.2, g=pl.col("g") + 1)])
    close = {"rel_tol": 1e-7 if "far" in formula else 1e-9, "abs_tol": 1e-11}
    expected = each.predict(new)
    unlike = ["mean", "note"] if "mean" in expected else []
    for fits in (many, sw.load(path)):
        assert_frame_equal(fits.terms, each.terms, **close)
        assert_frame_equal(fits.groups, each.groups, **close)
        assert_frame_equal(fits.predict(new).drop(unlike), expected.drop(unlike), **close)
        assert_frame_equal(fits[7].terms, each[7].terms, **close)
        assert_frame_equal(
            fits[7].predict(new)["low", "extrapolated"],
            each[7].predict(new)["low", "extrapolated"],
            **close,
        )


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 999), st.lists(st.integers(0, 300), max_size=5), st.booleans(), st.booleans())
def test_neither_row_order_nor_partitions_matter(seed, cuts, compiled, is_sorted):
    data = table(seed=seed)
    moved = data.sort("g") if is_sorted else data.sample(fraction=1, shuffle=True, seed=seed)
    frame = frame_cut_at("y ~ x + z", moved, cuts, weights="w", also=["g"])
    (groups,) = frame.groups([["g"]])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(together, "COMPILED_CELLS", 0 if compiled else 1 << 60)
        found = together.LinearTogether.fit(LeastSquaresKind(), frame, groups)
    rows = data.filter(g=seed % 12).to_pandas()
    theirs, figures = smf.wls("y ~ x + z", rows, weights=rows["w"]).fit(), found.figures()
    np.testing.assert_allclose(figures["estimate"][seed % 12], theirs.params, rtol=1e-9)
    np.testing.assert_allclose(figures["std_error"][seed % 12], theirs.bse, rtol=1e-9)
    reach = found.model(seed % 12).reach
    assert reach.ranges["x"] == (rows["x"].min(), rows["x"].max()) and len(reach.responses) > 2


@pytest.mark.parametrize("compiled", [False, True])
def test_a_group_is_settled_only_if_it_has_its_digits(compiled):
    data, random = table(28, 1400), np.random.default_rng(5)
    nearness = 10.0 ** -(data["g"].to_numpy() / 2)
    data = data.with_columns(z=data["x"] + nearness * random.normal(size=1400))
    many = in_one_pass("y ~ x + z", data, compiled)
    assert many._models.settled[:4].all() and not many._models.settled[8:].any()
    each = sw.fit("y ~ x + z", data, by="g")
    assert_frame_equal(many.terms[:, :4], each.terms[:, :4], rel_tol=1e-9, abs_tol=0)


@pytest.mark.parametrize(
    ("formula", "options"),
    [("y ~ ns(x, 2)", {}), ("y ~ x", {"se": "hc3"}), ("f ~ x", {}), ("y ~ x | f", {})],
)
def test_what_one_pass_cannot_do_is_done_one_at_a_time(formula, options):
    fits = in_one_pass(formula, table(), **options)
    alone = sw.fit(formula, table().filter(g=3), **options)
    assert_frame_equal(fits.terms.filter(group="3").drop("group"), alone.terms)


def test_past_the_cap_the_smallest_unsettled_groups_get_a_reason(monkeypatch):
    monkeypatch.setattr(fitting, "MOST_SINGLE_FITS", 3)
    fits = in_one_pass("y ~ x + z", troubled())
    assert "Only the 3 largest" in fits.failures["20"] and fits["1"].estimates["z"] is None
    assert fits.n + fits.rows_dropped == 300


def test_many_groups_are_summed_up_unchecked_until_one_is_indexed():
    data = table(400, 8000)
    fits = sw.fit("y ~ x + z", data, by="g")
    text, record = str(fits), fits.to_dict()["groups"][17]
    assert "Past 200 groups the fits are not checked" in text and text.count("\n") < 50
    assert "The first 18 of 1,200 estimates" in text
    alone = sw.fit("y ~ x + z", data.filter(g=17))
    assert record["group"] == "17" and record.keys() >= alone.to_dict().keys()
    assert record["terms"][1] == pytest.approx(alone.to_dict()["terms"][1])
    assert [f.status for f in fits[17].check()] == [f.status for f in alone.check()]
    assert len(fits.plot().axes[1].lines[0].get_xdata()) == 150
    with pytest.raises(sw.InputError, match="takes at most 200 groups"):
        sw.fit("y ~ x", data, by="g", effects=True)


@pytest.mark.slow
def test_a_cluster_gives_the_same(client):
    data = table(250, 4000)
    fits, local = (sw.fit("y ~ x", data, by="g", where="z < 2", client=c) for c in (client, None))
    assert_frame_equal(fits.terms, local.terms)
    assert_frame_equal(fits.predict(), local.predict())
