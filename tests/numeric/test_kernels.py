from fractions import Fraction

import numpy as np
import pytest

from slopewise.numeric.double_double import DoubleDouble
from slopewise.numeric.kernels import Kernel, cross_products, grouped_products


def exactly(value):
    return Fraction(float(value.high)) + Fraction(float(value.rest))


@pytest.mark.parametrize("seed", range(20))
def test_double_double_arithmetic_keeps_thirty_digits(seed):
    random = np.random.default_rng(seed)
    a, b = (DoubleDouble.of(random.uniform(1, 9)) / random.uniform(1e-5, 1e5) for _ in "ab")
    x, y = exactly(a), exactly(b)
    for found, wanted in [(a + b, x + y), (a * b, x * y), (a / b, x / y), (a**7, x**7)]:
        assert abs(exactly(found) / wanted - 1) < 1e-30
    assert abs(exactly(a.sqrt()) ** 2 / x - 1) < 1e-30


@pytest.mark.parametrize("weighted", [False, True])
def test_the_precise_kernel_is_within_its_bound_of_exact_sums(weighted):
    random = np.random.default_rng(0)
    columns = [random.normal(1e6, 1, 5000), random.lognormal(0, 6, 5000)]
    weights = random.uniform(0.1, 9, 5000) if weighted else None
    shifts = np.array([1e6, 0.3])
    found = cross_products(list(map(DoubleDouble, columns)), shifts, weights, Kernel.PRECISE)[0]
    shifted = [[1] * 5000]
    shifted += [
        [Fraction(v) - Fraction(s) for v in c] for c, s in zip(columns, shifts, strict=True)
    ]
    scale = list(map(Fraction, weights)) if weighted else shifted[0]
    norms = np.sqrt(np.diag(found.high))
    for i, j in zip(*np.triu_indices(3), strict=True):
        wanted = sum(w * a * b for w, a, b in zip(scale, shifted[i], shifted[j], strict=True))
        assert abs(exactly(found[i, j]) - wanted) <= Kernel.PRECISE.error * norms[i] * norms[j]


# Rounding errors cancel in continuous data, but can all lean one way where values repeat.
DRAWS = {
    "normal": lambda random, rows: random.normal(size=rows),
    "skewed": lambda random, rows: random.lognormal(0, 3, rows),
    "two values": lambda random, rows: random.choice(random.uniform(0, 9, 2), rows),
    "sorted tenths": lambda random, rows: np.sort(random.integers(0, 4, rows)) / 10 + 0.1,
    "trend": lambda random, rows: 1.7e9 + np.arange(rows) / 7,
}


@pytest.mark.slow
@pytest.mark.parametrize("kernel", [Kernel.FAST, Kernel.COMPILED])
@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize(("rows", "width"), [(1, 1), (255, 3), (257, 4), (40_001, 2), (9_000, 13)])
def test_the_fast_kernels_are_within_their_bounds_of_the_precise_one(kernel, draw, rows, width):
    random = np.random.default_rng(rows)
    columns = [DoubleDouble(DRAWS[draw](random, rows)) for _ in range(width)]
    shifts = np.array([column.high[rows // 2] for column in columns])
    for weights in (None, random.uniform(0.1, 9, rows), np.full(rows, 0.3)):
        wanted = cross_products(columns, shifts, weights, Kernel.PRECISE)[0]
        errors = np.abs((cross_products(columns, shifts, weights, kernel)[0] - wanted).high)
        norms = np.sqrt(np.diag(wanted.high))
        assert (errors <= kernel.error * np.outer(norms, norms)).all()


@pytest.mark.parametrize("kernel", [Kernel.PRECISE, Kernel.FAST])
def test_sums_within_groups_are_within_the_bound_of_exact_ones(kernel):
    random = np.random.default_rng(3)
    groups, (a, b) = random.integers(0, 3, 4000), random.lognormal(0, 2, (2, 4000))
    found = grouped_products(groups, 4, [DoubleDouble(a), DoubleDouble(b)], kernel)
    for group in range(4):
        pairs = zip(a[groups == group], b[groups == group], strict=True)
        wanted = sum(Fraction(x) * Fraction(y) for x, y in pairs)
        assert abs(exactly(found[group]) - wanted) <= kernel.error * wanted


def test_the_compiled_kernel_covers_every_pair_of_many_columns():
    whole = np.random.default_rng(0).integers(-9, 9, (270, 600)).astype(float)
    found = cross_products(
        list(map(DoubleDouble, whole[1:])), np.zeros(269), None, Kernel.COMPILED
    )[0]
    whole[0] = 1
    assert (found.high == whole @ whole.T).all()


@pytest.mark.parametrize("inner", [1, 24, 4096, 5000])
def test_the_matrix_product_keeps_thirty_digits(inner):
    random = np.random.default_rng(inner)
    left, right = (DoubleDouble(random.uniform(2.9, 3, (2, inner))) / 3.0 for _ in "lr")
    wanted = sum(exactly(left[1, k]) * exactly(right[0, k]) for k in range(inner))
    assert abs(exactly((left @ right.T)[1, 0]) / wanted - 1) < 1e-30


@pytest.mark.parametrize("rows", [1, 255, 3001])
def test_the_compiled_kernel_sees_each_columns_ends(rows):
    values = np.random.default_rng(rows).normal(size=(5, rows))
    columns, weights = list(map(DoubleDouble, values)), np.full(rows, 4.0)
    ends = cross_products(columns, np.ones(5), weights, Kernel.COMPILED)[1]
    assert (ends == np.column_stack([values.min(1), values.max(1)])).all()
