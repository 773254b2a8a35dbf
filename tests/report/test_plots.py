import io
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from samples import mixed_table
from scipy import stats

import slopewise as sw
from slopewise.document.charts.frame import framed_chart
from slopewise.report.charts.plots import PLOTS

pytestmark = pytest.mark.filterwarnings("error")


def model(formula, data, **options):
    return sw.fit(formula, data, checks=False, **options)


plot = sw.Fit.plot


def dots(axes):
    return next(line for line in axes.lines if line.get_marker() == "o").get_xydata().T


@pytest.mark.slow
@pytest.mark.parametrize("kind", PLOTS)
def test_each_kind_is_a_figure_that_saves(kind):
    figure, file = plot(model("y ~ x + z", mixed_table(30)), kind), io.BytesIO()
    assert isinstance(figure, Figure) and figure.axes[0].lines
    figure.savefig(file, format="png", dpi=30)
    assert file.getvalue().startswith(b"\x89PNG")
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        assert not pyplot.get_fignums()


def test_the_four_usual_plots_hold_the_figures_that_statsmodels_gives():
    data = mixed_table(40)
    peer = smf.ols("y ~ x + a", data.to_pandas()).fit()
    influence = peer.get_influence()
    standardised = influence.resid_studentized_internal
    expected = [
        (peer.fittedvalues, peer.resid),
        (stats.norm.ppf((np.arange(40) + 0.5) / 40), np.sort(standardised)),
        (peer.fittedvalues, np.sqrt(np.abs(standardised))),
        (influence.hat_matrix_diag, standardised),
    ]
    figure = plot(model("y ~ x + a", data), "diagnostics")
    np.testing.assert_allclose([dots(axes) for axes in figure.axes], expected, atol=1e-10)


def test_a_large_tables_qq_plot_follows_the_quantiles_of_all_its_rows():
    y = np.random.default_rng(3).exponential(size=50_000)
    quantiles, drawn = dots(plot(model("y ~ 1", {"y": y}), "qq").axes[0])
    ranks = np.floor(stats.norm.cdf(quantiles) * len(y)).astype(int)
    np.testing.assert_allclose(drawn, np.sort(stats.zscore(y))[ranks], atol=np.ptp(y) / 512)


def test_a_transformed_response_is_drawn_in_its_own_units():
    x = np.geomspace(1, 1000, 12)
    y = 3 * x**0.9 * np.resize([0.9, 1.1], 12)
    (axes,) = plot(model("log(y) ~ log(x)", {"x": x, "y": y}), "fit").axes
    np.testing.assert_allclose(dots(axes), [x, y])
    assert axes.get_xscale() == axes.get_yscale() == "log"


def test_coefficients_of_numbers_are_drawn_per_standard_deviation():
    data = mixed_table()
    peer = smf.ols("y ~ x + b", data.to_pandas()).fit().params
    (axes,) = plot(model("y ~ x + b", data), "coefficients").axes
    drawn = np.vstack([line.get_xydata() for line in axes.lines[1:]])
    np.testing.assert_allclose(
        drawn[np.argsort(-drawn[:, 1]), 0], [peer["x"] * data["x"].std(), peer["b[T.q]"]]
    )


def test_panels_are_capped_and_say_so():
    columns = np.random.default_rng(4).normal(size=(13, 50))
    figure = plot(model("x0 ~ .", {f"x{k}": column for k, column in enumerate(columns)}), "fit")
    assert len(figure.axes) == 9 and "9 of 12 predictors" in figure.get_suptitle()


@pytest.mark.parametrize(
    ("formula", "kind", "message"),
    [
        ("y ~ x", "pie", "no plot 'pie'.*'fit'.*'qq'.*'coefficients'"),
        ("I(2*x) ~ x", "qq", "passes through every row"),
        ("y ~ 1", "effects", "needs a predictor"),
        ("y ~ a", "added-variable", "one coefficient"),
    ],
)
def test_a_plot_that_cannot_be_drawn_is_refused_with_the_reason(formula, kind, message):
    with pytest.raises(sw.InputError, match=message):
        plot(model(formula, mixed_table()), kind)


def test_a_pages_ticks_stand_where_the_points_with_those_values_do():
    x, y = np.array([1.0, 10, 100, 1000]), np.array([0.0, 30, 10, 40])
    svg = ElementTree.fromstring(framed_chart(plot(model("y ~ log(x)", {"x": x, "y": y})), "").svg)
    ticks = {(text.get("text-anchor"), text.text): text.attrib for text in svg.iter("text")}
    expected = [
        (float(ticks[None, f"{a:g}"]["x"]), float(ticks["end", f"{b:g}"]["y"]) - 3)
        for a, b in [(1, 0), (1000, 40)]
    ]
    drawn = [(float(use.get("x")), float(use.get("y"))) for use in svg.iter("use") if use.get("x")]
    np.testing.assert_allclose([drawn[0], drawn[3]], expected, atol=0.06)
