import copy
import datetime
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from samples import mixed_table

import slopewise as sw


def close(found, wanted):
    np.testing.assert_allclose(np.array(found, dtype=float), wanted, rtol=1e-9, atol=1e-13)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ a + x + z", "y ~ 0 + x + z", "y ~ b + x + x:b"])
def test_inference_equals_statsmodels(formula, weights):
    data = mixed_table()
    fit = sw.fit(formula, data, weights=weights, level=0.9)
    peer = smf.wls(
        formula, data.to_pandas(), weights=data["w"].to_numpy() if weights else 1.0
    ).fit()
    columns = [peer.params, peer.bse, peer.tvalues, peer.pvalues, *peer.conf_int(0.1).T.to_numpy()]
    close(fit.terms.drop("name").to_numpy().T, columns)
    close([fit.sse, fit.mse, fit.sigma**2], [peer.ssr, peer.scale, peer.scale])
    close([fit.r_squared, fit.adj_r_squared], [peer.rsquared, peer.rsquared_adj])
    close([fit.f, fit.f_p_value], [peer.fvalue, peer.f_pvalue])
    # R, whose convention we follow, counts the error variance as a parameter.
    close([fit.aic, fit.bic], [peer.aic + 2, peer.bic + np.log(fit.n)])
    y, x = peer.model.wendog, peer.model.wexog
    # Each term's sum of squares is the fall in SSE that adding it brings.
    ends = np.cumsum([peer.k_constant, *fit.anova["df"][:-1]])
    sse = [sm.OLS(y, x[:, :end]).fit().ssr if end else y @ y for end in ends]
    close(fit.anova["sum_sq"], [*-np.diff(sse), peer.ssr])
    close(fit.anova["p_value"][-2], peer.f_test(np.eye(ends[-1])[ends[-2] :]).pvalue)
    influence = sm.OLS(y, x).fit().get_influence()
    rows = [
        influence.hat_matrix_diag,
        influence.resid_studentized_external,
        influence.cooks_distance[0],
    ]
    close(fit.rows().drop("row").to_numpy().T, [peer.fittedvalues, peer.resid, *rows])


def test_every_kind_of_table_gives_one_answer(tmp_path):
    data = mixed_table()
    data[5, "x"], data[6, "a"] = None, None
    data.write_csv(tmp_path / "t.csv")
    data.write_parquet(tmp_path / "t.parquet")
    frames = [data.lazy(), data.to_pandas(), data.to_arrow(), data.to_dict(as_series=False)]
    assert isinstance(frames[1], pd.DataFrame) and isinstance(frames[2], pa.Table)
    wanted = sw.fit("y ~ x * a", data)
    for table in [*frames, tmp_path / "t.csv", str(tmp_path / "t.parquet")]:
        fit = sw.fit("y ~ x * a", table)
        assert fit.terms.equals(wanted.terms) and fit.rows_dropped == 2


def test_a_row_of_weight_zero_is_not_an_observation():
    data = mixed_table()
    data[[2, 3], "w"] = 0.0
    fit, without = (
        sw.fit("y ~ scale(x) + a", d, weights="w") for d in (data, data.filter(pl.col("w") > 0))
    )
    assert (fit.n, fit.rows_dropped) == (88, 2)
    close(fit.terms.drop("name"), without.terms.drop("name"))
    close(fit.aic, without.aic)
    assert fit.rows()["row"].to_list()[:3] == [1, 2, 5]


def test_weights_may_be_arithmetic():
    data = mixed_table().with_columns(w=1 / pl.col("x") ** 2)
    by_name, by_formula = (sw.fit("y ~ x", data, weights=w) for w in ("w", "1/x^2"))
    close(by_formula.terms["std_error"], by_name.terms["std_error"])


def test_dates_count_in_days():
    days = [datetime.date(1970, 1, day) for day in (2, 3, 5, 9)]
    fit = sw.fit("y ~ day", {"day": days, "y": [12.0, 14.0, 18.0, 26.0]})
    assert fit.terms["estimate"].to_list() == [10, 2]


@pytest.mark.parametrize(
    ("data", "undefined", "reason"),
    [
        ({"x": [0.1, 0.2, 0.3, 0.7], "y": [0.3, 0.6, 0.9, 2.1]}, ["f", "aic"], "exact"),
        ({"x": [1, 2, 3], "y": [0.1, 0.1, 0.1]}, ["r_squared", "f"], "constant"),
        ({"x": [1, 2], "y": [3, 7]}, ["sigma", "adj_r_squared"], "no residual degrees"),
        ({"x": [4, 4, 4], "y": [1, 2, 4]}, ["f"], "aliased"),
    ],
)
def test_degenerate_fits_are_results_with_a_reason(data, undefined, reason):
    fit = sw.fit("y ~ x", data)
    result = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    assert [result[name] for name in undefined] == [None] * len(undefined)
    assert result["terms"][1]["t"] is None
    assert reason in " ".join(result["undefined"]) and reason in " ".join(str(fit).split())


def test_of_collinear_columns_the_later_is_aliased():
    data = mixed_table().with_columns(total=pl.col("x") + pl.col("z"))
    fit = sw.fit("y ~ x + total + z + u", data)
    assert fit.terms.row(3) == ("z", *[None] * 6)
    close(fit.terms.drop_nulls().drop("name"), sw.fit("y ~ x + total + u", data).terms.drop("name"))
    assert "combination of x and total" in fit.undefined[0]


@pytest.mark.parametrize(
    ("formula", "change", "words"),
    [
        ("y ~ xx", {}, ["'xx'", "'x'"]),
        ("y ~ x + * z", {}, ["y ~ x + * z\n          ^"]),
        ("y ~ system(x)", {}, ["'system'", "not allowed"]),
        ("y ~ x", {"x": np.inf}, ["Row 4", "'x'", "infinite"]),
        ("y ~ I(2^-x)", {"x": np.inf}, ["Row 4", "'x'", "infinite"]),
        ("log(y) ~ x", {"y": 0.0}, ["Row 4", "log of zero", "'y' is 0", "log1p"]),
        ("y ~ sqrt(x)", {"x": -2.0}, ["Row 4", "negative", "'x' is -2"]),
        ("y ~ I(1/x)", {"x": 0.0}, ["Row 4", "divides by zero"]),
        ("y ~ x", {"w": -1.0}, ["Row 4", "'w'", "negative (-1)"]),
        ("y ~ x", {"x": 1e200}, ["x", "too large", "units"]),
        ("y ~ y + x", {}, ["both sides"]),
        ('y ~ C(a, ref="top")', {}, ["'top'", "'mid'"]),
    ],
)
def test_bad_input_names_the_cause(formula, change, words):
    data = mixed_table()
    for name, value in change.items():
        data[3, name] = value
    with pytest.raises(sw.InputError) as refusal:
        sw.fit(formula, data, weights="w")
    assert [word for word in words if word not in str(refusal.value)] == []


@pytest.mark.parametrize("rows", [20, 5_000])
def test_an_id_column_is_refused(rows):
    data = mixed_table(rows).with_columns(id=pl.format("case {}", pl.int_range(rows)))
    with pytest.raises(sw.InputError, match=r"'id'.*looks like an ID"):
        sw.fit("y ~ .", data)


def test_no_rows_left_names_the_empty_column():
    with pytest.raises(sw.InputError, match=r"No rows are left.*x is missing in 3.*gaps in 'x'"):
        sw.fit("y ~ x", {"x": [np.nan] * 3, "y": [1.0, 2.0, 3.0]})


def test_a_gap_or_infinity_is_found_in_a_large_frame():
    data = mixed_table(300_000).select("y", "x", "z")
    data[250_000, "x"] = float("nan")
    assert sw.fit("y ~ x + z", data)._model.left_out.first_rows == (250_001,)
    data[280_000, "z"] = float("inf")
    with pytest.raises(sw.InputError, match="Row 280001: 'z' is infinite"):
        sw.fit("y ~ x + z", data)


def test_robust_errors_survive_extreme_units():
    formulas = ("y ~ x", "I(y * 1e90) ~ I(x * 1e-90)")
    plain, extreme = (sw.fit(formula, mixed_table(), se="hc3") for formula in formulas)
    close(extreme.terms["t"], plain.terms["t"])


def test_a_fit_can_be_copied():
    fit = sw.fit("sales ~ spend", "example:advertising")
    assert str(copy.deepcopy(fit)) == str(fit)
