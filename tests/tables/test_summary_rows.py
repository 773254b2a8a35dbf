"""Rows that sum up the others are not data, and rows of data are not taken for them."""

import pytest
from reading import read, refusal

X = [1.5, 2.25, 3.5, 4.75, 5, 6.5, 7.25, 9]
Y = [12.25, 14.5, 16.75, 19.5, 20, 23.5, 24.25, 28]
ROWS = [f"S{row},{x},{y}\n" for row, (x, y) in enumerate(zip(X, Y, strict=True))]
HEADER, BODY = "id,x,y\n", "".join(ROWS)


@pytest.mark.parametrize(
    "below",
    [
        "Mean,4.97,19.84\nSD,2.55,5.3\nCV%,51.3,26.7\n",
        "Mean,4.97,19.84\nStd. Dev.,2.55,5.3\n%RSD,51.3,26.7\n",
        "\nAverage,4.97,19.84\nSt Dev,2.55,5.3\nRange,7.5,15.75\n",
        "\nSlope,2.07,\nIntercept,9.5,\nR2,0.99,\n",
        "Mean (n=8),4.97,19.84\n",
        "Overall mean,4.97,19.84\n",
        "Median,4.875,19.75\n",
        "Min,1.5,12.25\nMax,9,28\n",
        ",4.96875,19.84375\n",
    ],
)
def test_statistics_below_the_table(below, saved):
    assert read(saved(HEADER + BODY + below), ["x", "y"]) == {"x": X, "y": Y}


@pytest.mark.parametrize("row", ["Max,9,28", "Median,3,4", "Range,7.5,15.75", ",5,20"])
def test_a_last_row_that_only_looks_like_a_statistic(row, saved):
    assert len(read(saved(HEADER + BODY + row), ["x"])["x"]) == 9


def test_a_level_called_average(saved):
    text = "g,x,y\nPoor,1,10\nGood,3,30\nAverage,2,20\nGood,4,41\n"
    assert read(saved(text))["x"] == [1, 3, 2, 4]


@pytest.mark.parametrize(
    ("place", "row"),
    [
        (0, "Total,39.75,158.75"),
        (0, "World,39.75,158.75"),
        (4, "Summe,12,63"),
        (4, "Mean,3.00,15.75"),
        (8, "Mean,4.97,19.84\nSkew,0.2,0.1"),
    ],
)
def test_summaries_among_the_rows(place, row, saved):
    text = HEADER + "".join([*ROWS[:place], f"{row}\n", *ROWS[place:]])
    message = refusal(saved(text))
    assert f"Row {place + 1} " in message
    assert row.split(",")[0] in message


@pytest.mark.parametrize(
    "note", ["Source: ONS, 2026", "a) estimated, see p. 3", "\n2 Figures as revised, 2026"]
)
def test_footnotes_with_commas(note, saved):
    assert read(saved(f"x,y\n1,2\n3,4\n5,7\n{note}\n")) == {"x": [1, 3, 5], "y": [2, 4, 7]}


@pytest.mark.parametrize("form", ['="{}"', "'{}", "'{}'", "{}D+00"])
def test_numbers_in_wrappings(form, saved):
    rows = [("a", 1.5), ("b", -2.25), ("c", 4.5), ("Total", 3.75)]
    text = "g,x\n" + "".join(f"{g},{form.format(x)}\n" for g, x in rows)
    assert read(saved(text))["x"] == [1.5, -2.25, 4.5]
