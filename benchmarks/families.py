"""How often the checks of a generalised fit raise an alarm, on sound models and on faulty ones.

Usage: python benchmarks/families.py [RUNS] [WORD ...]
"""

import sys
from collections import Counter

import numpy as np
from scipy.special import expit

import slopewise as sw

ROWS = 200
FORMULA = "y ~ x + z + g"


def predictors(random):
    x, z = random.normal(size=ROWS), random.lognormal(0, 0.6, ROWS)
    g = random.choice(["a", "b", "c"], ROWS)
    table = {"x": x, "z": z, "g": g, "n": random.integers(5, 40, ROWS)}
    return table, 0.6 * x - 0.3 * (z - 1) + 0.4 * (g == "b"), x


def threefold(random, mean):
    """Counts whose variance is three times their mean."""
    return random.poisson(random.gamma(mean / 2, 2))


def streaks(random):
    errors = random.normal(size=ROWS + 50)
    return np.convolve(errors, 0.6 * 0.8 ** np.arange(51), "valid")


BINOMIAL, TRIALS = {"family": "binomial"}, {"family": "binomial", "trials": "n"}
POISSON, NEGATIVE = {"family": "poisson"}, {"family": "negative-binomial"}
# The options, the check that should fail if any, and the response from the linear predictor.
DESIGNS = {
    "Logistic": (BINOMIAL, None, lambda r, e, x, n: r.binomial(1, expit(e))),
    "Logistic, strong": (BINOMIAL, None, lambda r, e, x, n: r.binomial(1, expit(4 * e))),
    "Logistic, one row in six": (BINOMIAL, None, lambda r, e, x, n: r.binomial(1, expit(e - 1.8))),
    "Logistic with trials": (TRIALS, None, lambda r, e, x, n: r.binomial(n, expit(e))),
    "Poisson, mean 0.4": (POISSON, None, lambda r, e, x, n: r.poisson(np.exp(e - 1.2))),
    "Poisson, mean 4": (POISSON, None, lambda r, e, x, n: r.poisson(np.exp(e + 1))),
    "Poisson, mean 200": (POISSON, None, lambda r, e, x, n: r.poisson(np.exp(e + 5))),
    "Negative binomial": (
        NEGATIVE,
        None,
        lambda r, e, x, n: r.poisson(r.gamma(1.5, np.exp(e + 1) / 1.5)),
    ),
    "Gamma": ({"family": "gamma"}, None, lambda r, e, x, n: r.gamma(2, np.exp(e))),
    "Multinomial": (
        {"family": "multinomial"},
        None,
        lambda r, e, x, n: (np.array([0 * e, e, -x]) + r.gumbel(size=(3, ROWS))).argmax(axis=0),
    ),
    "Threefold overdispersion, mean 0.4": (
        POISSON,
        "dispersion",
        lambda r, e, x, n: threefold(r, np.exp(e - 1.2)),
    ),
    "Threefold overdispersion, mean 4": (
        POISSON,
        "dispersion",
        lambda r, e, x, n: threefold(r, np.exp(e + 1)),
    ),
    "Threefold overdispersion, mean 200": (
        POISSON,
        "dispersion",
        lambda r, e, x, n: threefold(r, np.exp(e + 5)),
    ),
    "Threefold overdispersion in trials": (
        TRIALS,
        "dispersion",
        lambda r, e, x, n: r.binomial(n, r.beta(expit(e) * (n - 3) / 2, expit(-e) * (n - 3) / 2)),
    ),
    "A quarter more zeros": (
        POISSON,
        "dispersion",
        lambda r, e, x, n: r.poisson(np.exp(e + 1)) * (r.random(ROWS) > 0.25),
    ),
    "Logistic with 0.8 x²": (
        BINOMIAL,
        "linearity",
        lambda r, e, x, n: r.binomial(1, expit(e + 0.8 * (x * x - 1))),
    ),
    "Poisson with 0.2 x²": (
        POISSON,
        "linearity",
        lambda r, e, x, n: r.poisson(np.exp(e + 1 - 0.2 * x * x)),
    ),
    "Logistic in streaks": (
        BINOMIAL,
        "independence",
        lambda r, e, x, n: r.binomial(1, expit(e + 2 * streaks(r))),
    ),
    "Poisson with one count 40 too high": (
        POISSON,
        "influence",
        lambda r, e, x, n: r.poisson(np.exp(e + 1)) + 40 * (np.arange(ROWS) == 7),
    ),
}


def alarms(name, runs):
    """The runs in which each check failed, and those in which any did."""
    (options, _, draw), failed = DESIGNS[name], Counter()
    for run in range(runs):
        random = np.random.default_rng([run, list(DESIGNS).index(name)])
        table, linear, x = predictors(random)
        table["y"] = draw(random, linear, x, table["n"])
        problems = sw.fit(FORMULA, table, **options).check().problems
        failed.update([finding.check for finding in problems] + ["any"] * bool(problems))
    return failed


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("| Design | Any alarm | The right check | Checks that failed |\n|---|---|---|---|")
    for name, (_, wanted, _) in DESIGNS.items():
        if all(word in name for word in sys.argv[2:]):
            failed = alarms(name, runs)
            right = f"{failed[wanted] / runs:.1%}" if wanted else ""
            total = failed.pop("any", 0) / runs
            each = ", ".join(f"{check} {count / runs:.1%}" for check, count in failed.most_common())
            print(f"| {name} | {total:.1%} | {right} | {each} |", flush=True)
