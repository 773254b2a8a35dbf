import math
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from exact import correct_digits, exact_fit, powers
from samples import linear_cut_at, mixed_table

import slopewise as sw
from slopewise.fitting import least_squares
from slopewise.numeric.kernels import Kernel


def high_polynomial():
    """Degree 10 on a narrow range away from zero: doubles alone get no digit right."""
    random = np.random.default_rng(0)
    x = np.round(random.uniform(-8.8, -3.1, 82), 9)
    return x, np.round(0.85 + 0.07 * np.tanh(x + 6) + random.normal(0, 0.003, 82), 4), 10


def drowned_polynomial():
    """Small coefficients under noise that is ten million times larger."""
    x = np.arange(21.0)
    noise = np.array([(-1) ** k * math.comb(20, k) for k in range(21)]) * 100.0
    return x, sum(x**power for power in range(6)) + noise, 5


def cubic_in_years():
    x = np.arange(1990.0, 2025.0)
    return x, np.round(np.random.default_rng(1).normal(50 + (x - 2000) ** 2 / 9), 2), 3


def narrow_timestamps():
    x = 1.7e9 + np.arange(60.0)
    return x, np.round(np.random.default_rng(2).normal(x - 1.7e9), 3), 1


HARD = [high_polynomial, drowned_polynomial, cubic_in_years, narrow_timestamps]


def polynomial(degree):
    return "y ~ " + " + ".join(["x", *(f"I(x^{power})" for power in range(2, degree + 1))])


@pytest.mark.parametrize("make", HARD)
def test_hard_designs_keep_thirteen_digits(make):
    x, y, degree = make()
    estimates, inverse, sse = exact_fit(powers(x, degree), y)
    variance = sse / (len(x) - degree - 1)
    for formula in (polynomial(degree), f"y ~ poly(x, {degree}, raw=TRUE)"):
        fit = sw.fit(formula, {"x": x, "y": y})
        assert correct_digits(fit.terms["estimate"], estimates) >= 13
        assert correct_digits(fit.terms["std_error"] ** 2, [v * variance for v in inverse]) >= 13
    fitted = [
        sum(b * v for b, v in zip(estimates, row, strict=True))
        for row in zip(*powers(x, degree), strict=True)
    ]
    assert correct_digits(fit.predict({"x": x})["prediction"], fitted) >= 12
    assert fit.rows()["leverage"].sum() == pytest.approx(degree + 1, rel=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("make", HARD)
def test_the_digits_survive_three_million_shuffled_rows(make):
    x, y, degree = make()
    order = np.random.default_rng(0).permutation(np.tile(np.arange(len(x)), 3_000_000 // len(x)))
    fit = sw.fit(polynomial(degree), {"x": x[order], "y": y[order]})
    assert correct_digits(fit.terms["estimate"], exact_fit(powers(x, degree), y)[0]) >= 12


def nearly_collinear(seed, rows=30):
    random = np.random.default_rng(seed)
    base, closeness = random.normal(size=rows), 10.0 ** -random.uniform(0, 7)
    columns = {
        f"x{k}": (base + closeness * random.normal(size=rows) + random.choice([0, 10, 1e4]))
        * 10.0 ** random.integers(-8, 8)
        for k in range(random.integers(2, 5))
    }
    y = base + 10.0 ** -random.uniform(0, 6) * random.normal(size=rows) + random.choice([0, 1e5])
    return columns, y, random.uniform(0.01, 100, rows)


@pytest.mark.parametrize("seed", range(40))
def test_ill_conditioned_designs_agree_with_exact_fractions(seed):
    columns, y, w = nearly_collinear(seed)
    weighted, intercept = seed % 2, seed % 3 > 0
    formula = f"y ~ {int(intercept)} + {' + '.join(columns)}"
    fit = sw.fit(formula, {**columns, "y": y, "w": w}, weights="w" if weighted else None)
    design = [np.ones(len(y))] * intercept + list(columns.values())
    estimates, _, sse = exact_fit(design, y, w if weighted else None)
    assert correct_digits([*fit.terms["estimate"], fit.sse], [*estimates, sse]) >= 11


@pytest.mark.slow
@pytest.mark.parametrize("kernel", [Kernel.FAST, Kernel.COMPILED])
def test_a_fast_kernel_is_used_only_where_it_keeps_ten_digits(kernel, monkeypatch):
    monkeypatch.setattr(least_squares, "quickest_kernel", lambda frame: kernel)
    used = set()
    for seed in range(60):
        columns, y, _ = nearly_collinear(seed, rows=12)
        order = np.tile(np.arange(12), 1000)
        order = np.sort(order) if seed % 2 else order
        fit = sw.fit("y ~ .", {name: v[order] for name, v in {**columns, "y": y}.items()})
        estimates, _, sse = exact_fit([np.ones(12), *columns.values()], y)
        assert correct_digits([*fit.terms["estimate"], fit.sse], [*estimates, sse * 1000]) >= 10
        used.add(fit._model.sums.kernel)
    assert used == {kernel, Kernel.PRECISE}


@pytest.mark.slow
@pytest.mark.parametrize("kernel", list(Kernel))
@pytest.mark.parametrize("seed", range(5))
def test_merged_partitions_equal_the_whole_with_any_kernel(kernel, seed, monkeypatch):
    data = mixed_table(200, seed).sort("a", "x")
    data[[0, 77], "z"] = None
    formula = "log(y) ~ poly(x, 2) * a + scale(z) + a:b + u"
    whole = sw.fit(formula, data, weights="w")
    monkeypatch.setattr(least_squares, "quickest_kernel", lambda frame: kernel)
    cuts = [1, 1, *np.random.default_rng(seed).integers(0, 200, 6)]
    parts = linear_cut_at(formula, data, cuts, weights="w")
    assert parts.sums.kernel is kernel
    assert parts.left_out == whole._model.left_out
    for name in ("estimate", "std_error"):
        np.testing.assert_allclose(parts.terms[name], whole.terms[name], rtol=1e-11)
    np.testing.assert_allclose(parts.rows(), whole.rows(), rtol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_row_order_and_units_change_nothing(seed):
    data, formula = mixed_table(seed=seed), "y ~ x * a + z"
    plain = sw.fit(formula, data)
    shuffled = sw.fit(formula, data.sample(fraction=1, shuffle=True, seed=seed))
    np.testing.assert_allclose(shuffled.terms["estimate"], plain.terms["estimate"], rtol=1e-14)
    rescaled = sw.fit(formula, data.with_columns(pl.col("x") * 1e-40, pl.col("y") * 1e30))
    np.testing.assert_allclose(rescaled.terms["t"], plain.terms["t"], rtol=1e-11)


@pytest.mark.parametrize("rows", [50, 400_000])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_a_rescaled_copy_is_aliased_at_its_own_rounding(rows, kind):
    random = np.random.default_rng(0)
    celsius = random.normal(20, 5, rows).astype(kind)
    fahrenheit = celsius * kind(1.8) + kind(32)
    nearly = (celsius + 1e4 * np.finfo(kind).eps * random.normal(0, 20, rows)).astype(kind)
    data = {"c": celsius, "f": fahrenheit, "near": nearly, "y": random.normal(celsius)}
    fit = sw.fit("y ~ c + f + near", pl.DataFrame(data))
    assert fit.terms["estimate"].is_null().to_list() == [False, False, True, False]


@pytest.mark.slow
def test_a_small_table_never_loads_numba_or_other_heavy_packages():
    program = (
        "import sys, slopewise as sw; print(sw.fit('sales ~ spend', 'example:advertising'));"
        "print({'numba', 'pandas', 'matplotlib', 'scipy.stats', 'dask'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.endswith("set()\n"), done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("kernel", [Kernel.FAST, Kernel.COMPILED])
@pytest.mark.parametrize("weights", [None, "w"])
def test_null_effects_and_many_levels_keep_ten_digits_on_a_fast_kernel(
    kernel, weights, monkeypatch
):
    data = mixed_table(400_000).with_columns(g=pl.int_range(400_000) % 200).sort("g")
    fits = []
    for used in (kernel, Kernel.PRECISE):
        monkeypatch.setattr(least_squares, "quickest_kernel", lambda frame, used=used: used)
        fits.append(sw.fit("y ~ x + u + factor(g)", data, weights=weights))
        assert fits[-1]._model.sums.kernel is used
    np.testing.assert_allclose(*(fit.terms["estimate"] for fit in fits), rtol=1e-10)


def test_a_design_past_even_the_precise_kernel_says_how_few_digits_it_has():
    x, y = np.arange(1.0, 41.0), np.random.default_rng(0).normal(np.arange(40.0))
    x[7] = 1e15
    fit = sw.fit("y ~ x + x^2", {"x": x, "y": y})
    promised = fit.to_dict()["sure_digits"]
    assert promised <= correct_digits(fit.terms["estimate"], exact_fit(powers(x, 2), y)[0])
    assert promised < 10 and "digits are sure" in " ".join(str(fit).split())
