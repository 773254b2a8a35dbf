import polars as pl

from slopewise.report.predictions import predictions_document


def test_intervals_that_no_row_has_are_hidden_but_classes_named_like_them_stay():
    row = {"prediction": "low", "low": None, "high": None, "p_high": 0.2, "p_low": 0.8}
    frame = pl.DataFrame([{**row, "extrapolated": False, "note": None}])
    table = predictions_document("y ~ x", [], [frame], 1).blocks[0]
    assert table.header == ["row", "prediction", "p_high", "p_low"]
