import subprocess
import sys
from itertools import groupby

import pytest
from browser import opened
from matplotlib.image import imread
from typeset import compiled

from slopewise import InputError
from slopewise.document import blocks as d
from slopewise.document.maths import Bracketed, Grid, Over, Root, Words
from slopewise.document.render import FORMATS, render
from slopewise.document.render.layout import width

NAMES = [
    "<b>bold</b> &amp; <script>document.title='run'</script>",
    r"\textbf{x} 100% $5 #1 a_b ^ ~ } { \\",
    '[link](page.html) *star* `tick` | "quote" --dash',
    "Größe µg/m³ °C €£ łøß İşğ ệ ą þ ½ Ωβ̂ ά 体重 вес 🙂 e\u0301\u0301 \u0301",
    "red\x1b[31m\nnext\u202e",
]
SVG = '<svg viewBox="0 0 60 30"><path d="M0 30L60 0" stroke="#000"/></svg>'


def every_block(name):
    return [
        d.Heading(name),
        d.Paragraph(name),
        d.Bullets([name, name]),
        d.Table([name, "b₁"], [[name, "-1.5"], ["x̄", "2"]], caption=name, totals=[name, "0.5"]),
        d.Equation(["ŷ = 3", f"+ 2 {name}"]),
        d.Maths([["P(", Words(name), ")"], ["= ", Over("SS_xy", Root("1.5e-7"))], "≈ −0.2"]),
        d.Maths(["A⁻¹", ["= ", Grid([["1", "−1/2", "3"], ["0", "1", "4"]], bar=2)]]),
        d.Code(f"slopewise fit 'y ~ {name}'"),
        d.Beside([[d.Verdict("problem", name, name)], [d.Chart(SVG, name)]]),
    ]


AWKWARD = d.Document(NAMES[0], [block for name in NAMES for block in every_block(name)])


def written(block, format="text"):
    return render(d.Document("", [block]), format, fragment=True)


def test_text_keeps_to_80_columns_and_spells_out_controls():
    text = render(AWKWARD)
    assert max(width(line) for line in text.split("\n") if "slopewise fit" not in line) <= 80
    assert r"red\x1b[31m\nnext\u202e" in text


@pytest.mark.parametrize("format", FORMATS)
def test_no_format_passes_a_control_character_on(format):
    assert not {"\x1b", "\u202e"} & set(render(AWKWARD, format))


def test_wide_and_combining_characters_line_up():
    table = d.Table(["name", "x̄"], [["体重", "1"], ["a", "22"]], totals=["sum", "23"])
    assert written(table) == "name   x̄\n----  --\n体重   1\na     22\n----  --\nsum   23\n"


def test_a_line_does_not_break_beside_a_sign():
    for lead in range(70, 80):
        assert "p = 0.03" in written(d.Paragraph("a" * lead + " p = 0.03 here"))
    assert max(map(len, written(d.Paragraph(" = ".join("a" * 99))).splitlines())) <= 80


def test_a_wide_table_wraps_its_text_before_it_splits():
    lines = written(d.Table(["term", "estimate"], [["word " * 30, "1.25"]])).splitlines()
    assert [line.count("estimate") for line in lines] == [1, 0, 0, 0, 0]
    assert "".join(lines).count("word") == 30
    assert [line[:4] for line in lines[2:]] == ["word", "  wo", "  wo"]


def test_a_table_of_many_numbers_splits_and_repeats_its_first_column():
    numbers = [str(10**9 + index) for index in range(15)]
    text = written(d.Table(["row", *"abcdefghijklmno"], [["first", *numbers]]))
    assert max(map(len, text.splitlines())) <= 80
    assert text.count("first") == 3
    assert [word for word in text.split() if word.isdigit()] == numbers


def test_each_part_of_a_table_of_pairs_names_both_of_them():
    numbers = [str(10**9 + index) for index in range(8)]
    rows = [["height", other, *numbers] for other in ("weight", "girth")]
    text = written(d.Table(["x", "y", *"abcdefgh"], rows, "ll" + "r" * 8))
    assert text.count("height") == 4 and text.count("weight") == text.count("girth") == 2


def test_a_wide_matrix_is_cut_between_columns():
    numbers = [str(10**9 + index) for index in range(15)]
    text = written(d.Maths(["A", ["= ", Grid([numbers])]]))
    assert max(map(len, text.splitlines())) <= 80
    assert [word for word in text.split() if word.isdigit()] == numbers


def test_one_structure_gives_each_format_its_own_mathematics():
    line = d.Maths(["b₁", ["= ", Over("SS_xy", "n − 1")], ["= ", Bracketed(Over("1", "2")), "²"]])
    assert written(line) == "  b₁ = SSxy / (n − 1) = (1/2)²\n"
    assert r"\frac{\mathrm{SS}_{xy}}{n-1} =\left(\frac{1}{2}\right)^{2}" in written(
        line, "markdown"
    )
    assert r"\frac{\mathrm{SS}_{xy}}{n-1}" in written(line, "latex")
    assert "<msub><mi>b</mi><mrow><mn>1</mn></mrow></msub>" in written(line, "html")


def test_markdown_shows_markup_as_text():
    parser = pytest.importorskip("markdown_it").MarkdownIt().enable(["table", "strikethrough"])
    for name in [*NAMES[:4], "1. one", "- two", "# three", "> four", "_a_ ~~b~~", "---"]:
        _, inline, _ = parser.parse(written(d.Paragraph(name), "markdown"))
        assert [(child.type, child.content) for child in inline.children] == [("text", name)]
    page = parser.render(render(AWKWARD, "markdown"))
    assert not [tag for tag in ("<script", "<b>", "<a ", "<em>") if tag in page]
    assert page.count("<td") == 6 * len(NAMES)


def test_latex_compiles_whatever_the_names(tmp_path):
    long = d.Table(["row", *"abcdefghijklmno"], [["[1]", *["1234567.89"] * 15]] * 70)
    wide = d.Maths([Grid([["1234567/89"] * 14] * 2)])
    source = render(d.Document("", [*AWKWARD.blocks, long, wide, d.Bullets([])]), "latex")
    assert "Overfull" not in compiled(source, tmp_path)
    assert r"{\textbackslash}textbf\{x\} 100\% \$5 \#1 a\_b" in source
    assert r"Gr\"{o}{\ss}e" in source


def test_fragments_have_no_frame():
    assert r"\begin{document}" not in render(AWKWARD, "latex", fragment=True)
    assert render(AWKWARD, "html", fragment=True).startswith('<div class="slopewise')


@pytest.mark.slow
def test_the_page_shows_markup_as_text_offline_and_fits_a_phone(tmp_path):
    path = tmp_path / "page.html"
    path.write_text(render(AWKWARD, "html"), encoding="utf-8")
    with opened(path, width=375) as visit:
        assert visit.page.title() == visit.page.inner_text("h1") == NAMES[0]
        assert visit.page.locator("script, b").count() == 0
        assert visit.page.locator("figure svg").count() == len(NAMES)
        assert visit.page.evaluate("document.documentElement.scrollWidth") == 375
    assert visit.errors == visit.requests == []


@pytest.mark.slow
def test_the_bar_of_a_mean_stands_clear_of_its_letter(tmp_path):
    path = tmp_path / "page.html"
    path.write_text(render(d.Document("", [d.Maths(["x̄"])]), "html"), encoding="utf-8")
    with opened(path, width=375) as visit:
        visit.page.screenshot(path=tmp_path / "page.png")
    inked = imread(tmp_path / "page.png").min(axis=(1, 2)) < 0.9
    assert [ink for ink, _ in groupby(inked)] == [False, True, False, True, False]


def test_text_loads_nothing_heavy():
    script = (
        "import sys; from slopewise.document.shown import *; render(Document('a', []));"
        "print(sorted({'jinja2', 'numpy', 'rich'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_an_unknown_format_is_refused():
    with pytest.raises(InputError, match="text, markdown, latex or html"):
        render(AWKWARD, "pdf")
