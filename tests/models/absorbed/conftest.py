import numpy as np
import polars as pl
import pytest
from scipy.linalg import orth
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """On a busy machine, BLAS's threads make the small dense references many times slower."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def panel():
    """Unbalanced, with five planted singletons. `region` holds whole groups of g, `site` cuts
    across them, and `split` falls into three sets with g."""
    random, rows = np.random.default_rng(1), 400
    g, h, k, site = (random.integers(0, count, rows) for count in (40, 8, 4, 20))
    g[:5] = 100 + np.arange(5)
    x, z = random.normal(size=rows) + g / 40, random.normal(size=rows) + h / 5
    time = random.uniform(0.5, 3, rows)
    groups = {"g": g, "h": h, "k": k, "site": site, "region": g // 4, "split": h + 8 * (g % 3)}
    return pl.DataFrame(
        {
            **groups,
            "x": x,
            "z": z,
            "f": random.choice(["a", "b", "c"], rows),
            "w": random.uniform(0.2, 4, rows),
            "time": time,
            "y": x - z / 2 + np.sin(g) + np.cos(h) + random.normal(size=rows),
            "count": random.poisson(time * np.exp(0.3 * x - 0.2 * z + np.sin(g) - 1)) * (g != 7),
        }
    )


@pytest.fixture(scope="session")
def dummies():
    """x and z, and then as many of the factors' indicators as are independent."""

    def make(table, factors):
        keys = [
            table.select(pl.concat_str(own.split(":"), separator=":")).to_series()
            for own in factors.split(" + ")
        ]
        indicators = np.hstack([own.to_dummies().to_numpy() for own in keys]).astype(float)
        return np.column_stack([table["x"], table["z"], orth(indicators)])

    return make
