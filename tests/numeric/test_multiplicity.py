import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose

from slopewise.numeric.multiplicity import LargestT

T = np.array([0.0, 0.4, 1.5, 2.6, 4.0])


@pytest.mark.parametrize(
    ("means", "df"), [(3, 1), (3, 2.5), (4, 30), (12, 7), (60, 200), (5, np.inf)]
)
def test_tukey_matches_scipy(means, df):
    largest, theirs = LargestT.of_pairs(means), scipy.stats.studentized_range(means, min(df, 1e9))
    assert_allclose(largest.p_value(T, np.full(5, df)), theirs.sf(T * 2**0.5), atol=1e-8)
    critical = largest.critical(0.95, np.array([df]))
    assert_allclose(theirs.cdf(critical * 2**0.5), 0.95, atol=1e-8)


def test_far_out_the_chances_simply_add_up():
    p = LargestT.of_pairs(5).p_value(np.array([11.0, 30.0]), np.full(2, np.inf))
    assert_allclose(p, 20 * scipy.stats.norm.sf([11, 30]), rtol=1e-4)


def test_dunnett_matches_his_table():
    """Two-sided 5% points, from Dunnett (1964)."""
    for treatments, df, point in [(2, 10, 2.57), (4, 20, 2.65), (9, 60, 2.77), (5, np.inf, 2.51)]:
        largest = LargestT.against_one((np.eye(treatments) + 1) / 2)
        assert largest.critical(0.95, np.array([df]))[0] == pytest.approx(point, abs=0.005)


@pytest.mark.parametrize("count", [2, 3, 6])
def test_dunnett_matches_scipy_for_any_correlations(count):
    columns = np.random.default_rng(count).normal(size=(count, 9)) + np.arange(9) / 4
    correlations = np.corrcoef(columns)
    theirs = scipy.stats.multivariate_t(shape=correlations, df=12)
    inside = [
        theirs.cdf([t] * count, lower_limit=[-t] * count, maxpts=200_000, random_state=0)
        for t in T[1:]
    ]
    ours = LargestT.against_one(correlations).p_value(T[1:], np.full(4, 12.0))
    assert_allclose(ours, 1 - np.array(inside), atol=6e-4)
