import io
import re
import time
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest

from slopewise.document.charts import canvas
from slopewise.document.charts.canvas import chart, cloud, drawing, label

pytestmark = pytest.mark.filterwarnings("error")


def scatter(rows, name="x"):
    x, y = np.random.default_rng(1).normal(size=(2, rows))
    with drawing() as figure:
        axes = figure.subplots()
        cloud(axes, x, y)
        axes.set(xlabel=label(name))
    return figure


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter("text")]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["$a$ and $\\frac{$", "</svg><script>x</script>", "価格 🙂", r"\$1.23456", 'url(#a) id="b"'],
)
def test_users_text_stays_text(name):
    figure = scatter(5, name)
    assert name in texts(chart(figure, "").svg)
    figure.savefig(io.BytesIO(), format="png", bbox_inches="tight")


def test_control_characters_and_long_names_are_tamed():
    svg = chart(scatter(5, "a\x00\x1b\ufffe\n" + "long " * 50 + "end"), "").svg
    (shown,) = [text for text in texts(svg) if text.endswith("end")]
    assert shown.isprintable() and len(shown) == 40


def test_a_chart_is_the_same_every_time_and_under_any_user_style():
    plain = chart(scatter(50), "A").svg
    with mpl.rc_context({"text.usetex": True, "axes.facecolor": "black", "font.size": 30}):
        assert chart(scatter(50), "A").svg == plain
        assert mpl.rcParams["font.size"] == 30


def test_charts_share_no_ids_and_refer_only_to_their_own():
    first, second = (chart(scatter(rows), "A").svg for rows in (50, 51))
    ids = [set(re.findall(r' id="([^"]+)"', svg)) for svg in (first, second)]
    assert not ids[0] & ids[1]
    assert set(re.findall(r'(?:href="|url\()#([^")]+)', first)) == ids[0] != set()
    assert "http" not in first and "<style" not in first


def test_many_rows_become_a_density_of_bounded_size():
    few, many = (chart(scatter(rows), "A").svg for rows in (1000, 200_000))
    assert len(re.search(r'points="([^"]+)', few)[1].split()) == 1000 and "<image" not in few
    assert many.count("<image") == 1 and len(many) < 30_000


def test_a_notebook_gets_a_picture():
    assert scatter(5)._repr_png_().startswith(b"\x89PNG")


def test_drawing_in_threads_leaves_the_users_style_alone():
    def draw(_):
        with canvas.drawing():
            time.sleep(0.01)

    before = dict(mpl.rcParams)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(draw, range(24)))
    assert dict(mpl.rcParams) == before


def test_names_fall_back_on_a_font_that_has_their_script(monkeypatch):
    installed = ["DejaVu Sans", "Malgun Gothic", "Own"]
    monkeypatch.setattr(canvas.fontManager, "get_font_names", lambda: installed)
    with mpl.rc_context({"font.family": "Own"}), canvas.drawing() as figure:
        name = figure.subplots().set_xlabel("体重")
    assert name.get_fontfamily() == ["DejaVu Sans", "Own", "Malgun Gothic"]
