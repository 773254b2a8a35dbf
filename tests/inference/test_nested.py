import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from robust_tables import model, table
from statsmodels.stats.anova import anova_lm

import slopewise as sw
from slopewise.api.anova import anova
from slopewise.api.hypotheses import Anova

DATA = table(400, 40).with_columns(total=pl.col("x") + pl.col("z"), region=pl.col("g") > "L020")


@pytest.mark.slow
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    "formulas",
    [
        ["y ~ 1", "y ~ x", "y ~ x + z + h", "y ~ x * h + z + g"],
        ["y ~ 0 + x", "y ~ x"],
        ["y ~ total", "y ~ x + z"],
        ["y ~ region + x", "y ~ g + x"],
        ["y ~ g", "y ~ 0 + g + g:x"],
    ],
)
def test_nested_models_match_statsmodels(formulas, weights):
    ours = anova(*(sw.fit(formula, DATA, weights=weights) for formula in reversed(formulas)))
    frame = DATA.to_pandas()
    fits = [smf.wls(f, frame, weights=frame["w"] if weights else 1.0).fit() for f in formulas]
    theirs = anova_lm(*fits)[1:]
    assert ours.table["formula"].to_list() == formulas
    assert_allclose(
        ours.table[1:].select("df", "sum_sq", "f"), theirs[["df_diff", "ss_diff", "F"]], rtol=1e-9
    )
    assert ours.p_value == pytest.approx(theirs["Pr(>F)"].iloc[-1], rel=1e-9, abs=0)


def test_robust_errors_make_it_a_wald_test():
    ours = Anova([model("y ~ x", DATA), model("y ~ poly(x, 2) + h", DATA, "hc3", cuts=[7, 90])])
    fit = smf.ols("y ~ h + x + I(x**2)", DATA.to_pandas()).fit(cov_type="HC3")
    theirs = fit.f_test([[0, 1, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 0, 1]])
    assert_allclose([ours.f, ours.p_value], [theirs.fvalue, theirs.pvalue], rtol=1e-9)
    assert "Wald F" in str(ours)


def test_the_same_rows_in_another_order_or_a_saved_smaller_model_will_do(tmp_path):
    large = sw.fit("y ~ x + z", DATA)
    sw.fit("y ~ x", DATA.reverse(), save=tmp_path / "small.json")
    expected = large.terms["t"][2] ** 2
    assert anova(sw.load(tmp_path / "small.json"), large).f == pytest.approx(expected, rel=1e-9)
    large.save(tmp_path / "large.json")
    with pytest.raises(sw.InputError, match="holds no rows"):
        anova(sw.fit("y ~ x", DATA), sw.load(tmp_path / "large.json"))


def gap(column, time):
    return DATA.with_columns(pl.when(pl.col("time") != time).then(column).alias(column))


def nudged(column):
    return DATA.with_columns(pl.col(column) + (pl.col("time") == 5) * 0.01)


@pytest.mark.parametrize(
    ("small", "large", "words"),
    [
        (("y ~ x", DATA), ("y ~ x + z", gap("z", 3)), "on 400 and .* on 399 rows.* z is missing"),
        (("y ~ x", gap("x", 4)), ("y ~ x + z", gap("z", 3)), "different rows or different data"),
        (("y ~ total", gap("total", 4)), ("y ~ x + z", gap("total", 4)[1:]), "different rows"),
        (("y ~ 1", nudged("y")), ("y ~ x", DATA), "different data"),
        (("y ~ x", nudged("x")), ("y ~ x + z", DATA), "different data"),
        (("w ~ x", DATA), ("log(w) ~ x + z", DATA), r"responses differ: w and log\(w\)"),
        (("y ~ x", DATA), ("y ~ z + h", DATA), "not nested: x of"),
        (("y ~ log(x)", DATA), ("y ~ poly(x, 4)", DATA), r"not nested: log\(x\) of"),
        (("y ~ 1", DATA), ("y ~ 0 + x + z", DATA), r"not nested: \(Intercept\)"),
        (("y ~ x", DATA), ("y ~ z + h", DATA.drop("x")), "lacks"),
        (("y ~ x + z", DATA), ("y ~ total + z + x", DATA), "the same model"),
    ],
)
def test_models_that_cannot_be_compared_are_refused(small, large, words):
    with pytest.raises(sw.InputError, match=words):
        anova(sw.fit(*small), sw.fit(*large))


def test_other_refusals():
    large = sw.fit("y ~ x + z", DATA)
    with pytest.raises(sw.InputError, match="different weights: w and none"):
        anova(sw.fit("y ~ x", DATA, weights="w"), large)
    with pytest.raises(sw.InputError, match="same errors"):
        Anova([model("y ~ x", DATA, "hc3"), large._model])
    with pytest.raises(sw.InputError, match="two or more"):
        anova(large)
    with pytest.raises(sw.InputError, match="not a str"):
        anova("y ~ x", large)


def test_an_exact_larger_model_has_no_f():
    result = anova(sw.fit("total ~ x", DATA), sw.fit("total ~ x + z", DATA))
    assert result.f is None and "exact" in result.to_dict()["undefined"][0]
