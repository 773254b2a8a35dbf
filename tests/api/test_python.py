"""The library as a Python caller meets it."""

import copy
import inspect
import re

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from samples import mixed_table

import slopewise as sw
from slopewise.api.result import _OURS
from slopewise.cli import commands
from slopewise.engine.threads import Threads
from slopewise.errors import spoken
from slopewise.tables.base import ReadOptions

DATA = mixed_table()


def members():
    for name in sw.__all__:
        yield name, (public := getattr(sw, name))
        for own in dir(public) if inspect.isclass(public) and name != "InputError" else ():
            if not own.startswith("_"):
                yield f"{name}.{own}", getattr(public, own)


@pytest.mark.parametrize(("name", "member"), [*members()], ids=[name for name, _ in members()])
def test_every_public_name_documents_itself_and_its_parameters(name, member):
    doc = inspect.getdoc(member)
    assert doc
    if inspect.isfunction(member):
        wanted = {*inspect.signature(member).parameters} - {"self"}
        assert wanted - {*re.findall(r"\w+", doc)} == set()


def test_every_command_has_a_function_of_the_same_name():
    names = commands.list_commands(None)
    assert "fit" in names and all(callable(getattr(sw, name)) for name in names)


def test_every_flag_of_fit_is_a_keyword():
    flags = {option.name for option in commands.get_command(None, "fit").params} - {"as_json"}
    assert flags <= {*inspect.signature(sw.fit).parameters, *ReadOptions.__annotations__}


@pytest.mark.parametrize("se", [None, "hc3"])
def test_estimates_and_covariance_match_statsmodels(se):
    ours = sw.fit("y ~ a + x", DATA, se=se)
    theirs = smf.ols("y ~ a + x", DATA.to_pandas()).fit(cov_type="HC3" if se else "nonrobust")
    assert [*ours.estimates] == ["(Intercept)", "alo", "amid", "x"]
    assert_allclose([*ours.estimates.values()], theirs.params, rtol=1e-10)
    assert_allclose(ours.covariance, theirs.cov_params(), rtol=1e-9)


def test_an_aliased_coefficient_has_no_estimate_or_covariance():
    fit = sw.fit("y ~ x + I(2 * x) + z", DATA)
    assert fit.estimates["I(2 * x)"] is None
    assert (np.isnan(fit.covariance) == np.add.outer([0, 0, 1, 0], [0, 0, 1, 0]).astype(bool)).all()


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("params", "fit.estimates"),
        ("coef_", "fit.estimates"),
        ("resid", 'fit.rows()["residual"]'),
        ("conf_int", 'fit.terms["low", "high"]'),
        ("r_sqared", "fit.r_squared"),
        ("history", 'method="descent"'),
    ],
)
def test_another_librarys_name_leads_to_ours(theirs, ours):
    with pytest.raises(AttributeError, match=re.escape(ours)):
        getattr(sw.fit("y ~ x", DATA), theirs)


def test_each_name_that_is_suggested_works():
    fit = sw.fit("y ~ x", DATA)
    assert fit.terms["low", "high"].shape == (2, 2) and len(fit.rows()["residual"]) == 90
    assert all(hasattr(fit, re.match(r"\w+", ours)[0]) for ours in _OURS)


def test_a_misspelt_keyword_is_named():
    with pytest.raises(sw.InputError, match="no option 'wieghts'"):
        sw.fit("y ~ x", DATA, wieghts="w")


def test_a_summary_is_text_that_can_be_copied_and_typeset():
    summary = sw.fit("y ~ x", DATA).summary()
    assert isinstance(summary, str) and repr(summary) == summary
    assert copy.deepcopy(summary)._repr_html_() == summary._repr_html_()


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("Use --method knn.", 'Use method="knn".'),
        ("--method must be knn", "method= must be knn"),
        (
            "Raise --max-steps, or leave out --no-scale.",
            "Raise max_steps=, or leave out scale=False.",
        ),
        (
            "Give --missing -999 or --decimal , or --k 1.",
            'Give missing=-999 or decimal="," or k=1.',
        ),
        ("Give --missing 98 --missing 99 if so.", "Give missing=[98, 99] if so."),
        ("Try --date-format '%d/%m/%Y'.", "Try date_format='%d/%m/%Y'."),
        ("The row's cell '--k 1' isn't --at 'x=--k'.", "The row's cell '--k 1' isn't at='x=--k'."),
        ("Bad.\n  y ~ x --z\n", "Bad.\n  y ~ x --z\n"),
    ],
)
def test_flags_become_keywords_and_users_text_stays(flags, keywords):
    assert spoken(flags) == keywords == str(sw.InputError(flags))


def test_a_remedy_is_a_call_that_runs(tmp_path, monkeypatch, public):
    monkeypatch.chdir(tmp_path)
    public("datasets", "LakeHuron").write_csv("lake.csv")
    fit = sw.fit("value ~ time", "lake.csv", order="time")
    assert '  sw.fit("value ~ time", "lake.csv", order="time", se="hac")' in str(fit)
    assert not re.search(r"(?<!-)--[a-z]", fit.summary(full=True))


@pytest.mark.slow
def test_a_sound_fit_with_a_report_takes_three_passes(tmp_path, monkeypatch):
    random, labels, run = np.random.default_rng(1), [], Threads.__call__
    x = random.normal(size=(2, 150_000))
    data = {"y": x.sum(axis=0) + random.normal(size=150_000), "a": x[0], "b": x[1]}
    fit = sw.fit("y ~ a + b", data)
    monkeypatch.setattr(Threads, "__call__", lambda *call: labels.append(call[3]) or run(*call))
    fit.report(tmp_path / "r.html")
    fit.save(tmp_path / "m.json")
    assert not fit.check().problems and fit.to_dict() and str(fit)
    assert labels == ["Surveying the rows", "Drawing the rows"]


@pytest.mark.parametrize(
    ("options", "written"),
    [
        ({"level": np.float64(0.9)}, "level=0.9"),
        ({"se": "hac", "lags": np.int64(2)}, "lags=2"),
        ({"method": "descent", "rate": np.float64(0.5)}, "rate=0.5"),
        ({"method": "descent", "start": np.zeros(2)}, "start=[0.0, 0.0]"),
        ({"method": "knn", "k": np.int64(3)}, "k=3"),
    ],
)
def test_numpy_values_serve_as_options(options, written, tmp_path):
    fit = sw.fit("y ~ x", DATA, report=tmp_path / "r.html", save=tmp_path / "m.json", **options)
    assert written in (tmp_path / "r.html").read_text() and "np." not in str(fit)
    assert sw.load(tmp_path / "m.json").predict(DATA).equals(fit.predict(DATA))


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_predicting_the_fitted_file_keeps_a_row_of_empty_cells(suffix, tmp_path):
    table = DATA.select("y", "x").head(12).to_pandas()
    table.loc[4] = np.nan
    path = tmp_path / f"table.{suffix}"
    (table.to_csv if suffix == "csv" else table.to_excel)(path, index=False)
    fit = sw.fit("y ~ x", path)
    assert fit.predict()["fitted"].is_null().to_list() == [row == 4 for row in range(12)]
    assert fit.predict().equals(fit.predict(path))


def test_estimates_keeps_coefficients_that_share_a_name():
    data = {"a": [*"abababab"], "ab": [1, 2, 4, 3, 7, 9, 8, 5], "y": [3, 7, 9, 9, 15, 21, 17, 13]}
    expected = {"(Intercept)": 1, "a: b": 2, "ab": 2}
    assert sw.fit("y ~ a + ab", data).estimates == pytest.approx(expected)


def test_what_a_kind_cannot_answer_is_no_attribute_and_says_why():
    fit = sw.fit("y ~ a", DATA, method="knn")
    assert not {"term_tests", "covariance", "estimates"} & dict(inspect.getmembers(fit)).keys()
    with pytest.raises(sw.InputError, match="have no coefficients"):
        _ = fit.covariance


def test_typed_rows_may_carry_a_weight_and_come_as_an_array():
    data = {"x": [1.0, 2, 3, 4, 5], "w": [1.0, 2, 1, 3, 2], "y": [2.0, 4.5, 5.5, 8.5, 9]}
    fit, figures = sw.fit("y ~ x", data, weights="w", checks=False), ["fitted", "low", "high"]
    assert fit.predict(at="x=3,w=4")[figures].equals(fit.predict({"x": [3], "w": [4]})[figures])
    assert fit.predict(at=np.array([2.0, 3])).equals(fit.predict({"x": [2, 3]}))
    with pytest.raises(sw.InputError, match="several values of 'x'"):
        fit.predict(at={"x": [2, 3]})


def test_numpy_spellings_serve_in_a_hypothesis_and_get_no_advice_on_backticks():
    fit = sw.fit("y ~ np.exp(x)", DATA)
    assert fit.test("np.exp(x) = 0").f == fit.test("exp(x) = 0").f
    for term in ("as.numeric(x)", "np.power(x, 2)", "np.sinh(x)"):
        with pytest.raises(sw.InputError, match=r"not (allowed|supported)") as raised:
            sw.fit(f"y ~ {term}", DATA)
        assert "backticks" not in str(raised.value)


def test_an_empty_hypothesis_or_method_is_refused():
    with pytest.raises(sw.InputError, match="Expected a coefficient"):
        sw.fit("y ~ x", DATA, test="")
    with pytest.raises(sw.InputError, match="no method"):
        sw.compare("y ~ x", DATA, method="")
