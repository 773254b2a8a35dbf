"""The page as a whole: its tabs, users' names, awkward tables and notebooks."""

import re
from datetime import datetime, timedelta

import numpy as np
import pytest
from browser import visiting

from slopewise import explore

VIEWS = "line", "descent", "flexibility", "residuals", "plane"

_ten = np.arange(10.0)
_noise = np.random.default_rng(3).normal(size=(2, 10))
AWKWARD = {
    "two rows": {"x": [1, 2], "z": [5, 3], "y": [3, 5]},
    "exact": {"x": _ten, "z": _ten**2, "y": 0.1 * _ten},
    "flat": {"x": [1, 2, 3] * 2, "z": [0, 1] * 3, "y": [1, 2, 1] * 2},
    "offsets": {"x": 1.7e12 + _ten, "z": _noise[0], "y": 1e9 + _noise[1] / 100},
    "extremes": {"x": 1e-99 * _ten, "z": 1e99 * _noise[0], "y": 1e99 * _noise[1]},
    "one apart": {"x": [0] * 9 + [1e6], "z": [True, False] * 5, "y": _noise[1]},
    "times": {
        "x": [datetime(2024, 2, 29) + timedelta(seconds=second) for second in _ten],
        "z": _noise[0],
        "y": [datetime(1900, 1, 1) + timedelta(days=4000 * day) for day in _ten],
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_tables_draw_cleanly_on_a_phone(explorer, name):
    show = explorer("y ~ x + z", AWKWARD[name], "touch")
    for view in VIEWS:
        panel = show(view)
        if view == "descent":
            panel.set(scaling="none", share=1.25)
            panel.press("step", 2)
        if view == "flexibility" and name != "two rows":
            panel.set(curve="data", learner="polynomial")
        if view == "residuals":
            panel.set(pattern="data", remedy="square")
        assert not re.search("NaN|Infinity", panel.root.inner_text())
        assert panel.root.locator("[d*=NaN], [x=NaN], [y=NaN]").count() == 0
        assert panel.text("verdict")
        assert panel.page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.slow
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_predictors_of_classes_draw_cleanly_on_a_phone(explorer, name):
    table = AWKWARD[name] | {"y": [*"aba" * 4][: len(AWKWARD[name]["x"])]}
    panel = explorer("y ~ x + z", table, "touch")("boundary")
    for button in ("add", "remove", "remove"):
        panel.press(button)
        assert not re.search("NaN|Infinity|not converged", panel.root.inner_text())
        assert panel.root.locator("[d*=NaN], [x=NaN], [y=NaN]").count() == 0
        assert panel.page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.slow
def test_the_names_of_classes_stay_text(explorer):
    name, classes = "</script><b>", ['<img src=x onerror="alert(2)">{{ 7*7 }}', "a, " + "w" * 90]
    table = {name: [1, 2, 4, 3], "y": classes * 2}
    panel = explorer(f"y ~ `{name}`", table, "touch")("boundary")
    assert panel.root.locator(".legend .key").all_text_contents() == classes
    assert panel.text("point") == f"Row 1, {classes[0]}: {name} = 1"
    assert panel.rows()["y"].to_list() == classes * 2
    assert (panel.page.locator("script").count(), panel.page.locator("img").count()) == (2, 0)
    assert panel.page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.slow
def test_names_stay_text(explorer):
    name, level = "</script><script>alert(1)</script>", '<img src=x onerror="alert(2)">{{ 7*7 }}'
    table = {name: [1, 2, 4, 3], "<!--": [1, 3, 2, 5], "g": ["!", level] * 2}
    show = explorer(f"`<!--` ~ `{name}` + g", table)
    page = show("line").page
    assert name in page.inner_text("h1")
    assert level in page.inner_text("footer")
    assert page.locator("#pair option").all_text_contents() == [
        f"<!-- against {name}",
        f"<!-- against [g = {level}]",
    ]
    assert show("plane").text("first") == name
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


@pytest.mark.slow
def test_the_keyboard_reaches_every_view_and_every_example(explorer):
    line = explorer()("line")
    page = line.page
    for view in ["descent", "flexibility", "patterns", "plane", "boundary", "line"]:
        page.keyboard.press("ArrowRight")
        assert page.locator("[role=tabpanel]:visible").get_attribute("id") == f"{view}-view"
    page.keyboard.press("Shift+Tab")
    for slope in ["0.7", "6.1376", "2"]:
        page.keyboard.press("ArrowDown")
        assert line.text("best-slope") == slope
    reached = set()
    for _ in range(14):
        page.keyboard.press("Tab")
        reached.add(page.evaluate("document.activeElement.ariaLabel"))
    handles = line.root.locator(".handle").all()
    assert len(handles) == 5
    assert {handle.get_attribute("aria-label") for handle in handles} <= reached


@pytest.mark.slow
def test_it_works_inside_a_notebook(browser, tmp_path):
    notebook = tmp_path / "notebook.html"
    shown = explore("hours ~ lot_size", "example:lot-size")._repr_html_()
    notebook.write_text(f'<meta charset="utf-8">{shown}', "utf-8")
    with visiting(browser, notebook) as visit:
        frame = visit.page.frame_locator("iframe")
        frame.locator("#descent-tab").click()
        frame.locator("header a").click()
        frame.locator("[name=step]").click()
        assert frame.locator("#descent [data-show=least]").text_content() == "6"
    assert visit.errors == visit.requests == []
