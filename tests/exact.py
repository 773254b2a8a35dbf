"""Least squares in exact fractions, as the reference for accuracy."""

import math
from fractions import Fraction


def exact_fit(columns, response, weights=None):
    """Estimates, the diagonal of (X'WX)^-1, and the residual sum of squares."""
    columns = [[Fraction(value) for value in column] for column in columns]
    response = [Fraction(value) for value in response]
    weights = [1] * len(response) if weights is None else [Fraction(w) for w in weights]

    def dot(left, right):
        return sum(w * a * b for w, a, b in zip(weights, left, right, strict=True))

    size = len(columns)
    moments = [dot(column, response) for column in columns]
    rows = [
        [*(dot(a, b) for b in columns), moments[i], *(int(i == j) for j in range(size))]
        for i, a in enumerate(columns)
    ]
    for i in range(size):
        rows[i] = [value / rows[i][i] for value in rows[i]]
        for j in range(size):
            if j != i:
                rows[j] = [a - rows[j][i] * b for a, b in zip(rows[j], rows[i], strict=True)]
    estimates = [row[size] for row in rows]
    sse = dot(response, response) - sum(b * m for b, m in zip(estimates, moments, strict=True))
    return estimates, [rows[i][size + 1 + i] for i in range(size)], sse


def powers(x, degree):
    return [[Fraction(value) ** power for value in x] for power in range(degree + 1)]


def correct_digits(found, wanted):
    """In the worst of the values."""
    pairs = zip(found, wanted, strict=True)
    worst = max(abs((Fraction(a) - Fraction(b)) / Fraction(b)) for a, b in pairs)
    return -math.log10(worst) if worst else math.inf
