import json
from fractions import Fraction
from itertools import product

import pytest
from click.testing import CliRunner

from slopewise import InputError
from slopewise.cli import commands
from slopewise.teaching.bayes.bayes import bayes

FLU = "--prior 1/40 --likelihood 1/2 --evidence 1/10"


def run(arguments):
    return CliRunner().invoke(commands, ["bayes", *arguments.split()])


def prose(working):
    return " ".join(str(working).split())


def test_flu_given_a_headache():
    answer = json.loads(run(f"{FLU} --json").stdout)
    assert (answer["result"], answer["joint"], answer["independent"]) == ("1/8", "1/80", False)
    text = run(f"{FLU} --event flu --given headache").stdout
    for phrase in ("P(flu | headache)", "= 1/8 = 0.125", "Of 80 people", "1 in 8"):
        assert phrase in text


@pytest.mark.parametrize("typed", [0.025, "2.5%", "2,5 %", "0,025", "1 in 40", "25/1,000"])
def test_every_way_of_typing_a_probability_is_exact(typed):
    assert bayes(prior=typed, likelihood=0.5, evidence=0.1).result == Fraction(1, 8)


def test_every_route_gives_what_counting_a_crowd_gives():
    for both, only_a, only_b, neither in product([1, 2, 5], [0, 3], [0, 4], [1, 6]):
        size = both + only_a + only_b + neither
        firsts = {"joint": Fraction(both, size)}, {"likelihood": Fraction(both, both + only_a)}
        seconds = (
            {"evidence": Fraction(both + only_b, size)},
            {"false_alarm": Fraction(only_b, only_b + neither)},
        )
        for first, second in product(firsts, seconds):
            working = bayes(prior=Fraction(both + only_a, size), **first, **second)
            assert working.result == Fraction(both, both + only_b)
            assert working.independent == (both * neither == only_a * only_b)
            assert ("not independent" in prose(working)) != working.independent


def test_a_crowd_too_large_to_be_exact_is_round_and_says_so():
    text = prose(bayes(prior=0.01237, likelihood=0.9871, false_alarm=0.0513, unit="parts"))
    assert "Of 1,000,000 parts, “A” is true of 12,370." in text
    assert "rounded" in text


@pytest.mark.parametrize("prior", [0, 1])
def test_certainty_is_not_moved_by_evidence(prior):
    working = bayes(prior=prior, likelihood=0.5, false_alarm=0.2)
    assert working.result == prior
    assert "leaves the chance" in prose(working)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--prior 1/2 --likelihood 1/2 --evidence 1/10", "P(B) must be at least 1/4"),
        ("--prior 0.9 --likelihood 0.1 --evidence 0.5", "P(B) can be at most 19/100"),
        ("--prior 0.1 --joint 0.2 --evidence 0.5", "P(A) must be at least 1/5"),
        ("--prior 0.5 --likelihood 0 --false-alarm 0", "P(A | B) is undefined"),
        ("--prior 40 --likelihood 1/2 --evidence 1/10", "write 40%"),
        ("--prior -0.1 --likelihood 1/2 --evidence 1/10", "from 0 to 1"),
        ("--prior nan --likelihood 1/2 --evidence 1/10", "not a number"),
        ("--prior 1/40 --likelihood 1/2", "either --evidence"),
        (f"{FLU} --false-alarm 0.1", "not both"),
        (f"{FLU} example:estriol", "not both"),
        ("example:estriol", "--event flu=yes"),
        ("", "Give --prior"),
    ],
)
def test_impossible_or_incomplete_input_is_refused_with_the_reason(arguments, message):
    outcome = run(arguments)
    assert outcome.exit_code == 2
    assert message in outcome.stderr


TEA = {
    "poured": ["milk"] * 4 + ["tea"] * 4 + [None],
    "a=b": ["yes", "yes", "yes", "no", "yes", "no", "no", "no", "yes"],
}


def test_two_columns_of_a_table():
    working = bayes(TEA, event="poured=Milk", given="a=b")
    assert (working.result, working.n, working.rows_dropped) == (Fraction(3, 4), 8, 1)
    assert working.p_value == pytest.approx(34 / 70)  # 1 + 16 + 16 + 1 of the C(8, 4) guesses
    assert "P(poured = milk | a=b = yes)" in prose(working)
    assert "gap in either column: 1 row" in prose(working)
    assert bayes(TEA, event="a=b=no", given="poured=milk").result == Fraction(1, 4)


def test_a_gap_in_a_numeric_column_is_not_a_level():
    working = bayes({"a": [1.0, 0.0, None], "b": [True] * 3}, event="a=1", given="b")
    assert (working.result, working.rows_dropped) == (Fraction(1, 2), 1)


@pytest.mark.parametrize("event", ["poured", "poured=coffee"])
def test_an_unclear_event_lists_the_levels(event):
    with pytest.raises(InputError, match="It holds 'milk' and 'tea'"):
        bayes(TEA, event=event, given="a=b")


def test_a_column_of_measurements_is_refused():
    with pytest.raises(InputError, match="not a set of categories"):
        bayes({"a": list(range(1001)), "b": [1] * 1001}, event="a=1", given="b")


def test_the_table_is_never_overwritten(tmp_path):
    path = tmp_path / "data.txt"
    path.write_text("a,b\nyes,yes\nno,yes\n")
    with pytest.raises(InputError, match="is an input"):
        bayes(path, event="a", given="b").write(path)
