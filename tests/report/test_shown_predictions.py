from click.testing import CliRunner

import slopewise as sw
from slopewise.cli import commands


def test_intervals_that_no_row_has_are_hidden_but_classes_named_like_them_stay(tmp_path):
    data = {"y": ["low", "low", "high", "high"], "x": [1, 2, 8, 9]}
    sw.fit("y ~ x", data, method="knn", k=1, save=tmp_path / "m.json")
    shown = CliRunner().invoke(commands, ["predict", str(tmp_path / "m.json"), "--at", "x=3"])
    assert shown.stdout.splitlines()[3].split() == ["row", "x", "prediction", "p_high", "p_low"]
