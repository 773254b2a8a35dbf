import json
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sympy
from click.testing import CliRunner
from hypothesis import given, settings, strategies as st

from slopewise import InputError
from slopewise.cli import commands
from slopewise.document.render.layout import width
from slopewise.teaching.matrix.matrix import matrix

quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)
sizes = st.integers(1, 4)
# Few distinct entries, so that zero pivots and singular matrices are common.
entries = st.sampled_from([0, 0, 1, -1, 2, Fraction(1, 2), Fraction(-7, 3)])


def matrices(rows, columns):
    row = st.lists(entries, min_size=columns, max_size=columns)
    return st.lists(row, min_size=rows, max_size=rows)


def run(*arguments):
    return CliRunner().invoke(commands, ["matrix", *arguments])


def result(*arguments):
    return json.loads(run(*arguments, "--json").stdout)["result"]


def test_the_textbook_system():
    assert result("solve", "4 -5; -2 3", "-13; 9") == [["3"], ["5"]]
    text = run("solve", "4 -5; -2 3", "-13 9").stdout
    for line in ("4x₁ − 5x₂ = −13", "R₁ ← (1/4)R₁", "R₂ ← R₂ + 2R₁", "x₁ = 3\n", "x₂ = 5\n"):
        assert line in text


@pytest.mark.parametrize(
    "typed",
    [["1 2 3; 4 1 5; 2 -3 -1"], ["(1,2,3), (4,1,5), (2,−3,−1)"], ["1 2 3", "4;1;5", "2,-3,-1"]],
)
def test_the_textbook_dependence(typed):
    assert result("independent", *typed) is False
    assert "x₃ = −2x₁ + x₂" in run("independent", *typed).stdout


@quick
@given(st.data(), sizes, sizes, sizes)
def test_products_transposes_and_ranks_agree_with_sympy(data, rows, inner, columns):
    a, b = data.draw(matrices(rows, inner)), data.draw(matrices(inner, columns))
    peer = sympy.Matrix(a)
    expected = {
        "multiply": peer * sympy.Matrix(b),
        "transpose": peer.T,
        "rank": peer.rank(),
        "independent": peer.rank() == rows,
    }
    for operation, answer in expected.items():
        working = matrix(operation, a, *[b] * (operation == "multiply"))
        found = working.result
        assert (sympy.Matrix(found) if isinstance(found, tuple) else found) == answer
        assert "Answer" in str(working)


@quick
@given(sizes.flatmap(lambda size: matrices(size, size)))
def test_inverses_agree_with_sympy(a):
    working, peer = matrix("inverse", a), sympy.Matrix(a)
    assert working.determinant == peer.det()
    if peer.det():
        assert sympy.Matrix(working.result) == peer.inv()
    else:
        assert working.result is None
        assert "singular" in str(working)


@quick
@given(st.data(), sizes, sizes)
def test_systems_agree_with_sympy(data, rows, columns):
    a, b = data.draw(matrices(rows, columns)), data.draw(matrices(rows, 1))
    working, peer = matrix("solve", a, b), sympy.Matrix(a)
    assert [sympy.Matrix(vector) for vector in working.null_space] == peer.nullspace()
    if peer.row_join(sympy.Matrix(b)).rank() > peer.rank():
        assert (working.solutions, working.result) == ("none", None)
        assert "no solution" in str(working)
    else:
        assert peer * sympy.Matrix(working.particular) == sympy.Matrix(b)
        assert working.solutions == ("many" if peer.nullspace() else "one")
        assert ("infinitely many" in str(working)) == (working.result is None)


@pytest.mark.parametrize(
    "typed",
    [
        "-0.1 2; 1/2 4",
        "[[-0.1, 2], [0.5, 4]]",
        "[−.1, 2; ½, 4;]",
        "-1e-1\t2\r\n1 / 2\t+4\r\n",
        [["-1/10", 2], [Fraction(1, 2), 4.0]],
        np.array([[-0.1, 2], [0.5, 4]], dtype=np.float32),
        pd.DataFrame({"a": [-0.1, 0.5], "b": [2, 4]}),
    ],
)
def test_every_way_of_typing_a_matrix_is_exact(typed):
    assert matrix("transpose", typed).to_dict() == {"result": [["-1/10", "1/2"], ["2", "4"]]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["multiply", "1 2 3; 4 5 6", "1 2; 3 4"], "A has 3 columns and B has 2 rows"),
        (["inverse", "1 2 3; 4 5 6"], "only a square matrix"),
        (["solve", "1 2; 3 4", "1; 2; 3"], "one number for each equation"),
        (["solve", "1 2; 3 4"], "takes A and b"),
        (["rank", "1", "-2"], "in quotes"),
        (["rank", "1 2; 3"], "row 2 has 1"),
        (["rank", "1 2; 3 x"], "row 2, entry 2 is 'x'"),
        (["rank", "1,5 2,5"], "decimal mark"),
        (["rank", "2² 1"], "not a number"),
        (["rank", "1½ 1"], "not a number"),
        (["rank", "1/0"], "divides by zero"),
        (["rank", "1e999999999"], "too long"),
        (["rank", " ; "], "empty"),
        (["rank", "1 " * 21], "up to 20 × 20"),
        (["rank", "1", "--jsno"], "No such option"),
        (["independent", "1 2", "1 2 3"], "vector 2 has length 3"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    outcome = run(*arguments)
    assert outcome.exit_code == 2
    assert message in outcome.stderr


def test_an_unknown_operation_is_refused():
    with pytest.raises(InputError, match="or solve"):
        matrix("divide", "1")


def test_unwieldy_fractions_are_rounded_on_the_page_but_exact_in_json():
    a = np.random.default_rng(1).integers(-999, 999, (7, 7))
    working = matrix("inverse", a)
    assert max(map(width, str(working).splitlines())) <= 80
    assert "A⁻¹" in str(working) and "unwieldy" in str(working)
    assert sympy.Matrix(working.to_dict()["result"]) == sympy.Matrix(a).inv()


def test_out_writes_the_format_that_its_suffix_names(tmp_path):
    starts = {"a.tex": r"\documentclass", "a.md": "# The", "a.html": "<!doctype", "a.json": "{"}
    for name, start in starts.items():
        assert run("rank", "-1 2", "--out", tmp_path / name).stdout == ""
        assert (tmp_path / name).read_text(encoding="utf-8").startswith(start)
    assert "give --format" in run("rank", "1", "--out", tmp_path / "a.pdf").stderr
