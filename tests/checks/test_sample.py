from functools import reduce

import numpy as np
import polars as pl
import pytest
from scipy import stats

from slopewise.engine.summaries.base import Batch
from slopewise.engine.summaries.sample import draws, sample_of
from slopewise.engine.summaries.top_rows import TopRows


def table(rows):
    return Batch(pl.DataFrame({"x": np.arange(1, rows + 1) * 10}), range(1, rows + 1))


def folded(task, batch, piece):
    return reduce(TopRows.merge, map(task, [batch.slice(0, 0), *batch.pieces(piece)]))


def test_draws_are_uniform_and_unrelated_to_their_neighbours():
    u = draws(np.arange(1, 100_001))
    assert stats.kstest(u, "uniform").pvalue > 0.01
    assert abs(np.corrcoef(u[1:], u[:-1])[0, 1]) < 0.01
    assert abs(np.corrcoef(u, draws(np.arange(1, 100_001), seed=1))[0, 1]) < 0.01


@pytest.mark.parametrize("piece", [37, 1000, 5000])
@pytest.mark.parametrize("rows", [None, 5000])
def test_a_sample_ignores_the_cuts(piece, rows):
    sample = folded(lambda part: sample_of(part, 200, rows), table(5000), piece).batch
    wanted = np.sort(np.argsort(draws(np.arange(1, 5001)))[-200:]) + 1
    assert sample.numbers.tolist() == wanted.tolist()
    assert sample.frame["x"].to_list() == (wanted * 10).tolist()


def test_a_small_table_is_its_own_sample():
    assert len(folded(lambda part: sample_of(part, 200, 150), table(150), 40).batch) == 150


@pytest.mark.parametrize("piece", [1, 3, 8])
def test_top_rows_skip_nan_and_give_a_tie_to_the_first(piece):
    scores = np.array([1, np.nan, 5, 2, np.inf, 2, 2, 0])
    top = folded(lambda part: TopRows.of(part, scores[part.numbers - 1], 3), table(8), piece)
    assert top.batch.numbers.tolist() == [3, 4, 5]
    assert top.ranked().frame["x"].to_list() == [50, 30, 40]
