"""Each quicker way gives what the plain way, or a peer, gives."""

from fractions import Fraction

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf

import slopewise as sw
from slopewise.engine.summaries import cross_products as summed
from slopewise.fitting import least_squares
from slopewise.inference.errors import clusters
from slopewise.numeric.double_double import DoubleDouble
from slopewise.numeric.kernels import Kernel, cross_products
from slopewise.tables import evidence
from slopewise.tables.options import checked


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    x, z, w, e = random.uniform(1, 9, (4, 3000))
    g = random.integers(12, size=3000).astype(float)
    return pl.DataFrame({"y": x + z + g + e, "x": x, "z": z, "w": w, "g": g})


@pytest.mark.parametrize("gap", ["x", "z", "w", "g", None])
@pytest.mark.parametrize("terms", ["log(x) * z + C(g)", "x + I(z > 5) + C(g)", "x:C(g) + z"])
def test_a_large_tables_gaps_are_counted_wherever_they_hide(table, terms, gap, monkeypatch):
    monkeypatch.setattr(least_squares, "PRECISE_CELLS", 0)
    table[7, gap or "w"] = np.nan if gap else 0.0
    fit = sw.fit(f"y ~ {terms}", table, weights="w", se="hc3")
    rows = table.filter(pl.int_range(pl.len()) != 7).to_pandas()
    peer = smf.wls(f"y ~ {terms}".replace("log", "np.log"), rows, weights=rows.w).fit()
    assert fit.n == 2999
    assert sorted(fit.terms["estimate"]) == pytest.approx(sorted(peer.params), rel=1e-8)
    assert sorted(fit.terms["std_error"]) == pytest.approx(sorted(peer.HC3_se), rel=1e-8)


def test_an_undefined_log_is_refused_in_a_large_table_too(table, monkeypatch):
    monkeypatch.setattr(least_squares, "PRECISE_CELLS", 0)
    table[7, "x"], table[7, "g"] = -1.0, 0.0
    for terms in ("log(x)", "z + log(x):C(g)"):
        with pytest.raises(sw.InputError, match="Row 8"):
            sw.fit(f"y ~ {terms}", table)


@pytest.mark.parametrize("terms", ["x + z", "x + I(g == 3)"])
def test_long_clusters_give_the_same_by_their_products(table, terms, monkeypatch):
    plain = sw.fit(f"y ~ {terms}", table, cluster="g", weights="w").terms
    monkeypatch.setattr(clusters, "CELLS_A_PASS", 5000)
    monkeypatch.setattr(clusters, "ClusterRows", None)
    quick = sw.fit(f"y ~ {terms}", table, cluster="g", weights="w").terms
    for name in ("std_error", "df"):
        assert quick[name].to_numpy() == pytest.approx(plain[name].to_numpy(), 1e-8, nan_ok=True)


def test_a_wide_fit_passes_over_an_aliased_column_and_matches_numpy():
    random = np.random.default_rng(1)
    x, y = random.integers(-9, 9, (400, 230)).astype(float), random.normal(size=400)
    x[:, 150] = x[:, 3] - 2 * x[:, 149]
    found = sw.fit("y ~ .", {"y": y, **{f"x{k}": x[:, k] for k in range(230)}}).terms["estimate"]
    peer = np.linalg.lstsq(np.column_stack([np.ones(400), np.delete(x, 150, axis=1)]), y)[0]
    assert found[151] is None and found.drop_nulls().to_numpy() == pytest.approx(peer, abs=1e-11)


def test_wide_cross_products_keep_thirty_digits():
    x = np.random.default_rng(2).normal(size=(200, 300))
    found, _ = cross_products([*map(DoubleDouble, x)], np.zeros(200), None, Kernel.PRECISE)
    for i, j in [(0, 199), (120, 120), (199, 57)]:
        exact = sum(Fraction(a) * Fraction(b) for a, b in zip(x[i], x[j], strict=True))
        cell = found[i + 1, j + 1]
        assert abs(Fraction(cell.high) + Fraction(cell.low) - exact) < 300e-30


def test_a_few_words_are_seen_as_many_are(monkeypatch):
    cells = [
        "a",
        "Low dose",
        "NA",
        "n.a",
        "none",
        "TRUE",
        "inf",
        "Infant",
        " a",
        "",
        "1",
        "May",
        None,
    ]
    cells += [
        "site 3",
        "S-12",
        "e5",
        "May 3",
        "sept-20",
        "Q1",
        "USD 5",
        "kr5",
        "mon 3",
        "T0",
        "inf1",
    ]
    random, options = np.random.default_rng(3), checked({})
    columns = [pl.Series(random.choice(cells, 2).tolist(), dtype=pl.String) for _ in range(250)]
    quick = [evidence.examine(column, options, False, "") for column in columns]
    assert sum(evidence._few_words(column) is not None for column in columns) > 2
    monkeypatch.setattr(evidence, "_FEW_CELLS", 0)
    assert quick == [evidence.examine(column, options, False, "") for column in columns]


def test_many_small_files_are_one_table(table, tmp_path):
    table[1234, "x"] = None
    for at, part in enumerate(table.iter_slices(50)):
        part.write_csv(tmp_path / f"part-{at}.csv")
    whole, parts = (sw.fit("y ~ x + z", data) for data in (table, str(tmp_path / "*.csv")))
    assert str(parts) == str(whole) and "row 1235" in str(parts)
    sw.predict(parts, str(tmp_path / "part-*.csv"), out=tmp_path / "out.parquet")
    written = pl.read_parquet(tmp_path / "out.parquet")["prediction"].to_numpy()
    assert written == pytest.approx(whole.predict()["prediction"].to_numpy(), nan_ok=True)


def exactly(number):
    return Fraction(float(number.high)) + Fraction(float(number.rest))


@pytest.mark.parametrize("count", [1, 3, 16, 5000])
def test_sums_and_quotients_keep_thirty_digits(count):
    random = np.random.default_rng(count)
    highs = random.normal(size=(3, count)) * 10.0 ** random.integers(-9, 9, (3, count))
    terms = DoubleDouble(highs * np.array([[1e-150], [1.0], [1e150]])) / 3.0
    totals = terms.sum()
    for row in range(3):
        exact = [exactly(terms[row, at]) for at in range(count)]
        assert abs(exactly(totals[row]) - sum(exact)) < sum(map(abs, exact)) / 10**30
        share = exactly(terms[row, 0] / totals[row])
        assert abs(share * exactly(totals[row]) / exact[0] - 1) < 1e-30


@pytest.mark.parametrize("terms", ["x + C(g)", "x * C(g) - 1", "I(x^2):C(g) + z"])
def test_a_small_tables_factor_is_summed_as_a_large_ones(table, terms, monkeypatch):
    rows = table.with_columns(pl.col("g") % 3)[:90]
    quick = sw.fit(f"y ~ {terms}", rows, weights="w").terms
    monkeypatch.setattr(summed, "_FEW_PRODUCTS", 0)
    plain = sw.fit(f"y ~ {terms}", rows, weights="w").terms
    assert quick.drop("name").to_numpy() == pytest.approx(plain.drop("name").to_numpy(), rel=1e-13)


@pytest.mark.parametrize("method", ["least-squares", "robust", "quantile"])
def test_a_remedy_of_clusters_has_the_errors_of_its_own_command(method):
    random = np.random.default_rng(0)
    site = random.permutation(np.repeat(np.arange(60), 40))
    x = random.normal(size=60)[site] + 0.1 * random.normal(size=2400)
    y = 0.15 * x + random.normal(size=60)[site] + random.normal(size=2400)
    rows = {"x": x, "y": y, "site": [f"s{code}" for code in site]}
    remedies = sw.fit("y ~ x", rows, method=method).remedies()
    (remedy,) = (each for each in remedies if each.options == {"cluster": "site"})
    direct = sw.fit("y ~ x", rows, method=method, cluster="site").terms["std_error"]
    assert remedy.refit().terms["std_error"].to_numpy() == pytest.approx(direct.to_numpy())


def test_levels_that_sort_alike_keep_one_order():
    rows = {"g": ["Straße", "Strasse", "Weg"] * 10, "y": np.arange(30.0)}
    fits = (sw.fit("y ~ g", rows, similar_levels="keep") for _ in range(30))
    assert {fit.terms["name"][1] for fit in fits} == {"gStraße"}


def test_a_formula_that_is_no_text_is_refused():
    with pytest.raises(sw.InputError, match="A formula is text"):
        sw.fit(["y ~ x"], {"x": [1, 2, 3], "y": [1, 2, 4]})


@pytest.mark.filterwarnings("error")
def test_an_infinite_value_in_a_spline_is_refused_by_its_row(table):
    table[5, "x"] = np.inf
    with pytest.raises(sw.InputError, match="Row 6"):
        sw.fit("y ~ ns(x, 3)", table)


def test_a_plain_summary_with_no_checks_reads_no_rows_again(table, monkeypatch):
    fit, passes = sw.fit("y ~ x + z", table, checks=False), []
    monkeypatch.setattr("slopewise.fitting.frame.fold", lambda *given: passes.append(given))
    assert "Each extra unit of x" in str(fit) and not passes
