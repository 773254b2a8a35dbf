"""How often calibration intervals hold the true x, and how quickly they are found.

python benchmarks/calibration.py [coverage|speed]
"""

import sys
import time

import numpy as np
from scipy import optimize, stats

import slopewise as sw

STANDARDS = np.repeat([1.0, 2, 5, 10, 20, 40], 2)
CURVES, UNKNOWNS = 500, 100


def even(truth, spread):
    return lambda random, x: random.normal(truth(x), spread)


def proportional(random, x):
    return random.normal(5 + 10 * x, 0.5 * x)


def lognormal(random, x):
    return random.lognormal(np.log(3 * x**0.8), 0.08)


# A description, the formula, its weights, how readings arise, and the readings of each unknown.
CASES = [
    ("line", "y ~ x", None, even(lambda x: 5 + 10 * x, 4), 1),
    ("line, 3 replicates", "y ~ x", None, even(lambda x: 5 + 10 * x, 4), 3),
    ("noisy falling line", "y ~ x", None, even(lambda x: 90 - 2 * x, 12), 1),
    ("quadratic", "y ~ x + x^2", None, even(lambda x: 10 * x - 0.07 * x**2, 3), 1),
    ("log-log", "log(y) ~ log(x)", None, lognormal, 2),
    ("5% scatter, weights 1/x^2", "y ~ x", "1/x^2", proportional, 1),
    ("5% scatter, weights 1/y^2", "y ~ x", "1/y^2", lambda g, x: g.normal(10 * x, 0.5 * x), 1),
    ("5% scatter, wrongly unweighted", "y ~ x", None, proportional, 1),
]


def coverage():
    print(f"95% intervals: {CURVES} curves of {len(STANDARDS)} standards, {UNKNOWNS} unknowns each")
    print(f"{'':32}{'all':>7}{'± SE':>7}{'x < 5':>8}{'x > 20':>8}{'no estimate':>13}")
    for name, formula, weights, measure, replicates in CASES:
        random, held, truths, missing = np.random.default_rng(0), [], [], []
        for _ in range(CURVES):
            standards = {"x": STANDARDS, "y": measure(random, STANDARDS)}
            fit = sw.fit(formula, standards, weights=weights, checks=False)
            x = np.exp(random.uniform(0, np.log(40), UNKNOWNS))
            vial = np.repeat(np.arange(UNKNOWNS), replicates)
            rows = fit.calibrate({"y": measure(random, x[vial]), "vial": vial}, sample="vial").rows
            estimate, low, high = rows[::replicates, :3].to_numpy().T
            # A row with no estimate counts as a miss, and an open bound excludes nothing.
            held.append(~(np.isnan(estimate) | (x < low) | (x > high)))
            truths.append(x)
            missing.append(np.isnan(estimate))
        held, truths = np.array(held), np.array(truths)
        print(
            f"{name:32}{held.mean():7.1%}{stats.sem(held.mean(axis=1)):7.1%}"
            f"{held[truths < 5].mean():8.1%}{held[truths > 20].mean():8.1%}"
            f"{np.mean(missing):13.1%}"
        )


def speed():
    """Against SciPy's brentq on the same band, a reading at a time, in processor time."""
    random, rows = np.random.default_rng(0), 200_000
    measure = even(lambda x: 10 * x - 0.07 * x**2, 3)
    y, readings = measure(random, STANDARDS), measure(random, random.uniform(1, 35, rows))
    fit = sw.fit("y ~ x + x^2", {"x": STANDARDS, "y": y}, checks=False)
    coefficients, covariance = np.polyfit(STANDARDS, y, 2, cov=True)
    t = stats.t.ppf(0.975, fit.df_residual)

    def band(x, side, reading):
        powers = np.array([x * x, x, 1])
        margin = t * np.sqrt(powers @ covariance @ powers + fit.mse)
        return powers @ coefficients + side * margin - reading

    start = time.process_time()
    fit.calibrate({"y": readings})
    middle = time.process_time()
    for reading in readings[:2000]:
        for side in (-1, 0, 1):
            optimize.brentq(band, -5, 50, args=(side, reading))
    ours, theirs = (middle - start) / rows, (time.process_time() - middle) / 2000
    print(f"{ours * 1e6:.1f} µs a reading, brentq {theirs * 1e6:.0f} µs, ratio {ours / theirs:.3f}")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["coverage", "speed"]:
        {"coverage": coverage, "speed": speed}[name]()
