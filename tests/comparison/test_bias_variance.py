"""The split of error, against the formulas that hold for linear smoothers."""

import numpy as np
import pytest
from samples import mixed_table

import slopewise as sw
from slopewise import bias_variance

X = np.sort(np.random.default_rng(0).uniform(0, 1, 40))


def named(result):
    return {row["name"]: row for row in result.table.to_dicts()}


@pytest.fixture(scope="module")
def simulated():
    options = {"degree": 3, "k": [1, 9], "repeats": 400}
    return named(bias_variance("y ~ x", {"x": X}, truth="sin(6 * x)", noise=0.5, **options))


@pytest.mark.slow
def test_bias_variance_and_noise_add_up_to_the_simulated_error(simulated):
    assert len(simulated) == 6
    for row in simulated.values():
        total = row["bias_squared"] + row["variance"] + row["noise"]
        assert abs(total - row["error"]) < 3.5 * row["error_se"] < 0.06 * total


def test_the_parts_are_those_of_theory(simulated):
    def hat(degree):
        return np.vander(X, degree + 1) @ np.linalg.pinv(np.vander(X, degree + 1))

    ranks = np.abs(X[:, None] - X).argsort(axis=1).argsort(axis=1)
    smoothers = {"mean alone": hat(0), "y ~ x": hat(1), "polynomial of degree 3": hat(3)}
    smoothers |= {f"k-NN, k = {k}": (ranks < k) / k for k in (1, 9)}
    for name, smoother in smoothers.items():
        bias = np.mean((smoother @ np.sin(6 * X) - np.sin(6 * X)) ** 2)
        assert simulated[name]["bias_squared"] == pytest.approx(bias, abs=0.002)
        assert simulated[name]["variance"] == pytest.approx(
            0.25 * np.sum(smoother**2) / 40, rel=0.15
        )


def test_the_truth_may_be_a_function_of_named_columns():
    table, options = (
        mixed_table(30).drop("y"),
        {"noise": 1, "repeats": 10, "knn": False, "degree": 1},
    )
    written = bias_variance("y ~ x", table, truth="x * z", **options)
    assert bias_variance("y ~ x", table, truth=lambda z, x: x * z, **options).table.equals(
        written.table
    )
    exact = bias_variance("y ~ a", table, truth=lambda a: a == "hi", **options | {"noise": 0})
    assert named(exact)["y ~ a"]["error"] == pytest.approx(0, abs=1e-20)
    assert bias_variance("y ~ x", {"x": X}, truth=np.sin, **options).n == 40


@pytest.mark.slow
def test_real_data_gives_variance_and_says_that_the_rest_cannot_be_split():
    table = mixed_table(200)
    result = bias_variance("y ~ x", table, degree=1, k=1, repeats=300)
    found = named(result)
    assert found["mean alone"]["variance"] == pytest.approx(table["y"].var() / 200, rel=0.2)
    sigma = sw.fit("y ~ x", table).sigma
    assert found["y ~ x"]["bias_squared_plus_noise"] == pytest.approx(sigma**2, rel=0.03)
    assert found["k-NN, k = 1"]["variance"] > 10 * found["y ~ x"]["variance"]
    assert (found["y ~ x"]["bias_squared"], found["y ~ x"]["noise"]) == (None, None)
    assert "Bias and noise cannot be told apart" in " ".join(str(result).split())


def test_a_rare_level_is_counted_and_gives_no_nan():
    table = mixed_table(30)
    table = table.with_columns(a=table["a"].clone().scatter(0, "rare"))
    result = bias_variance("y ~ x + a", table, degree=1, knn=False, repeats=50)
    assert 0 < named(result)["y ~ x + a"]["unpredicted"] < 0.1
    assert result.table["error"].is_finite().all() and "gave no prediction" in str(result)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"truth": "x"}, "needs both"),
        ("y ~ x", {"truth": "x", "noise": -1}, "positive number"),
        ("log(y) ~ x", {"truth": "x", "noise": 1}, "plain"),
        ("y ~ x", {"truth": "log(x - 5)", "noise": 1}, "truth is not a finite number"),
        ("y ~ x", {"truth": lambda x: x[:3], "noise": 1}, "one number for each row"),
        ("y ~ x", {"repeats": 1}, "repeats must be"),
        ("y ~ x", {"k": 91}, "k is 91"),
    ],
)
def test_bad_input_is_explained(formula, options, message):
    with pytest.raises(sw.InputError, match=message):
        bias_variance(formula, mixed_table(), **options)
