"""The default summary: the verdict first, and one screen."""

import re

import numpy as np
import polars as pl
import pytest
from samples import mixed_table

import slopewise as sw


def lines(fit):
    return str(fit).splitlines()


def first(found, start):
    return next(place for place, line in enumerate(found) if line.lstrip().startswith(start))


def test_the_verdict_and_the_command_come_before_the_figures(public):
    found = lines(sw.fit("mpg ~ wt", public("datasets", "mtcars")))
    starts = [
        "Least squares on 32",
        "Do not rely",
        "Problem  Linearity",
        "sw.fit(",
        "mpg = 37.29",
        "Term",
    ]
    places = [first(found, start) for start in starts]
    assert places == sorted(places) and len(found) <= 30
    assert sum(line.startswith("Term") for line in found) == 1


def test_checks_that_passed_or_could_not_tell_share_one_statement(public):
    text = " ".join(str(sw.fit("mpg ~ wt", public("datasets", "mtcars"))).split())
    assert (
        "OK Passed: constant variance and influence. Could not tell: normality and independence."
        in text
    )


def test_the_gravest_problem_keeps_its_rows_when_there_are_many(public):
    found = lines(sw.fit("brain ~ body", public("MASS", "mammals")))
    assert "Influence: Rows 19" in found[first(found, "Problem")] and len(found) <= 30


def test_labels_are_fit_to_publish_and_json_keeps_rs_names(public):
    fit = sw.fit("Postwt ~ Prewt * Treat", public("MASS", "anorexia"))
    assert re.search(r"^Treat: FT +-?\d", str(fit), re.M) and "Prewt × Treat: FT" in str(fit)
    assert "TreatFT" not in fit.summary(full=True)
    assert [*fit.estimates][-3:] == ["TreatFT", "Prewt:TreatCont", "Prewt:TreatFT"]
    assert fit.test("Prewt × Treat: FT = Treat: Cont").f == fit.test("Prewt:TreatFT = TreatCont").f


@pytest.mark.parametrize("full", [False, True])
def test_an_interval_stays_on_its_row_however_long_the_names(full):
    name = "a very long name that leaves little room for the figures"
    data = mixed_table().with_columns(pl.col("y") * 1e7).rename({"a": name})
    text = sw.fit(f"y ~ x * `{name}`", data, checks=False).summary(full)
    rows = [line for line in text.splitlines() if re.search(r"\d +-?[\d.]+ to -?[\d.]+ +\d", line)]
    assert len(rows) == 6 and text.count("95% interval  ") == 1


def test_a_long_factor_does_not_crowd_the_other_terms_out():
    random = np.random.default_rng(0)
    shop, x = random.integers(200, size=4000), random.normal(size=4000)
    fit = sw.fit(
        "y ~ factor(shop) + x", {"y": shop + random.normal(size=4000), "shop": shop, "x": x}
    )
    assert len(lines(fit)) <= 80 and re.search(r"clearest of 201 coefficients", str(fit))
    assert re.search(r"^x +-?0", str(fit), re.M)
    assert len(re.findall(r"^shop: \d+ ", fit.summary(full=True), re.M)) == 199


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("method", ["least-squares", "descent", "knn"])
def test_any_summary_fits_its_screen(seed, method):
    random = np.random.default_rng(seed)
    rows, width = int(random.choice([12, 60, 400])), int(random.choice([1, 1, 3, 40]))
    names = [f"{'column ' * random.choice([1, 1, 12])}{k}" for k in range(width)]
    levels = [f"{'level ' * random.choice([1, 9])}{k}" for k in range(random.choice([3, 10]))]
    data = {
        name: random.lognormal(size=rows) if random.random() < 0.6 else random.choice(levels, rows)
        for name in names
    }
    y = np.exp(np.cumsum(random.normal(size=rows)) / 4)
    y[random.random(rows) < 0.1] = np.nan
    options = {"se": "hac"} if seed % 3 == 0 and method != "knn" else {}
    fit = sw.fit("y ~ .", {**data, "y": y}, method=method, **options)
    assert len(lines(fit)) <= (30 if width == 1 else 80), str(fit)


def test_a_conclusion_that_other_errors_overturn_is_always_told(public):
    fit = sw.fit("weight ~ factor(Chick)", public("datasets", "ChickWeight"))
    assert "With HC3 errors" in str(fit) and len(lines(fit)) <= 30
    assert "F = 2.396 on 49 and 528 df" in str(fit)  # as R's anova() has it


def test_many_gappy_columns_do_not_push_the_verdict_down():
    rng = np.random.default_rng(0)
    cells = np.where(rng.random((400, 20)) < 0.02, np.nan, rng.normal(size=(400, 20)))
    found = lines(sw.fit("column_0 ~ .", pl.DataFrame(cells)))
    assert first(found, ("OK", "Unclear", "Problem")) <= 9 and "and 17 more" in " ".join(found)
