"""Every kind of worked regression in every format, under names that are also markup."""

import numpy as np
import pytest
from browser import chromium, visiting
from typeset import compiled

from slopewise import steps
from slopewise.document.blocks import Document
from slopewise.document.render import render
from slopewise.document.render.layout import width
from slopewise.formula.expressions import spelled

Y, X, Z, G = r"\input{y} 5% $", "<b>x</b> & #1_^~", "Größe µ 体重 }", "*[g](a)* \x1b[31m"


@pytest.fixture(scope="module")
def workings():
    draw = np.random.default_rng(0)
    table = {
        Y: draw.normal(size=30).round(2),
        X: draw.lognormal(size=30) * 1e-9,
        Z: draw.integers(-(10**9), 10**9, 30),
        G: [r"\end{document}", "<script>x</script>", "$$"] * 10,
    }
    y, x, g = map(spelled, (Y, X, G))
    return [
        steps(f"{y} ~ {x}", table, line="-1,1e9"),
        steps(f"{y} ~ .", table, line="1,2,3,4,5"),
        steps(f"{y} ~ poly({x}, 2) * {g}", table),
        steps(f"{y} ~ .", table, method="descent", rate=1),
        steps(f"{y} ~ log({x})", table, method="knn"),
        steps(f"{g} ~ .", table, method="knn", k=28),
    ]


def test_text_keeps_to_80_columns(workings):
    for working in workings:
        assert max(map(width, str(working).splitlines())) <= 80
        assert "\x1b" not in str(working)


def test_latex_compiles_inside_the_margins(workings, tmp_path):
    blocks = [block for working in workings for block in working.document().blocks]
    source = render(Document(workings[0].document().title, blocks), "latex")
    assert "Overfull" not in compiled(source, tmp_path)
    assert source.count(r"\end{document}") == 1 and r"\input" not in source


def test_markdown_shows_the_names_as_text(workings):
    parser = pytest.importorskip("markdown_it").MarkdownIt().enable("table")
    for working in workings:
        page = parser.render(working.to_markdown())
        assert "<table>" in page
        assert not [tag for tag in ("<script", "<b>", "<a ") if tag in page]


@pytest.mark.slow
def test_pages_are_offline_and_fit_a_phone(workings, tmp_path):
    with chromium() as browser:
        for working in workings:
            working.write(tmp_path / "page.html")
            with visiting(browser, tmp_path / "page.html", width=375) as visit:
                assert visit.page.locator("math").count() > 0
                assert visit.page.locator("script, b, a").count() == 0
                assert Y in visit.page.inner_text("main")
                assert visit.page.evaluate("document.documentElement.scrollWidth") == 375
            assert visit.errors == visit.requests == []
