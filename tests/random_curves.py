"""Each named curve with random parameters, units, spacing and noise."""

import numpy as np


def _doses(random, settings, replicates, asymmetry):
    x = np.repeat(np.geomspace(1e-2, 1e2, settings), replicates)
    x[: replicates * random.integers(2)] = 0
    ec50, hill = 10 ** random.uniform(-0.7, 0.7), random.uniform(0.7, 2.5) * random.choice([-1, 1])
    with np.errstate(divide="ignore"):
        share = (1 + (2 ** (1 / asymmetry) - 1) * (ec50 / x) ** hill) ** -asymmetry
    return x, random.uniform(-0.5, 1) + random.choice([-1, 1]) * share


def _others(name, random, x):
    between, sign = random.uniform, random.choice([-1, 1])
    if name == "power":
        x = x + 0.05 * (sign < 0)
    mean = {
        "michaelis-menten": lambda: x / (between(0.03, 0.5) + x),
        "logistic": lambda: 1 / (1 + np.exp(-sign * between(6, 18) * (x - between(0.3, 0.7)))),
        "gompertz": lambda: np.exp(-np.exp(-sign * between(5, 14) * (x - between(0.3, 0.7)))),
        "exponential": lambda: np.exp(sign * between(0.5, 6) * x),
        "asymptotic": lambda: between(-1, 2) + sign * np.exp(-between(2, 10) * x),
        "power": lambda: x ** (sign * between(0.2, 3)),
        "gaussian": lambda: (
            sign * np.exp(-(((x - between(0.25, 0.75)) / between(0.08, 0.25)) ** 2) / 2)
        ),
    }[name]()
    is_moved = name in ("logistic", "gompertz", "gaussian") and random.random() < 0.3
    return x + is_moved * between(-50, 50), mean


def random_curve(name, seed):
    """A table, and the sum of squares about the true curve, which no minimum can exceed."""
    random = np.random.default_rng(seed)
    settings, replicates = random.integers(8, 25), random.integers(1, 4)
    if name in ("4pl", "5pl"):
        asymmetry = 1.0 if name == "4pl" else 10 ** random.uniform(-0.4, 0.4)
        x, mean = _doses(random, settings, replicates, asymmetry)
    else:
        even = np.repeat(np.linspace(0, 1, settings), replicates)
        x, mean = _others(name, random, even if random.random() < 0.6 else random.random(len(even)))
    noise = np.ptp(mean) * 10 ** random.uniform(-3, -1.3) * random.normal(size=len(x))
    across, up = 10 ** random.uniform(-6, 4), 10 ** random.uniform(-4, 5)
    return {"x": across * x, "y": up * (mean + noise)}, float(up**2 * noise @ noise)
