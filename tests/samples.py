"""Tables that many tests share."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl

from slopewise.engine.threads import Threads
from slopewise.fitting.frame import model_frame
from slopewise.models.linear.kind import LeastSquaresKind
from slopewise.models.linear.model import LinearModel
from slopewise.tables.opening import open_table


def mixed_table(rows=90, seed=1):
    """Numbers x, z and u; factors a and b; weights w; and a positive response y."""
    random = np.random.default_rng(seed)
    x, z = random.uniform(1, 9, rows), random.normal(3, 1, rows)
    a, b = random.choice(["hi", "lo", "mid"], rows), random.choice(["p", "q"], rows)
    y = np.exp(1 + 0.1 * x + 0.1 * z + 0.2 * (a == "mid") + random.normal(0, 0.2, rows))
    u, w = random.normal(size=rows), random.uniform(0.2, 3, rows)
    return pl.DataFrame({"y": y, "x": x, "z": z, "u": u, "a": a, "b": b, "w": w})


@dataclass(frozen=True)
class _Rows:
    frame: pl.DataFrame

    @property
    def rows(self):
        return self.frame.height

    def read(self):
        return self.frame


def frame_cut_at(formula, data, cuts, **options):
    """A model frame whose partitions end at these rows."""
    frame = model_frame(formula, open_table(data), Threads(), **options)
    whole = pl.concat(partition.read() for partition in frame.source.partitions)
    parts = tuple(_Rows(whole[a:b]) for a, b in pairwise([0, *sorted(cuts), whole.height]))
    return replace(frame, source=replace(frame.source, partitions=parts)).learned()


def linear_cut_at(formula, data, cuts, se=None, lags=None, level=0.95, **columns):
    kind = LeastSquaresKind(level=level, se=se, lags=lags, cluster=columns.get("cluster"))
    return LinearModel.fit(kind, frame_cut_at(formula, data, cuts, **columns))


LOOPBACK = {
    "host": "127.0.0.1",
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    "worker_dashboard_address": "127.0.0.1:0",
}


def outcomes_table(rows=240, seed=4):
    """Numbers x and z, a factor g and sizes n, with a sound response of every family."""
    random = np.random.default_rng(seed)
    x, z, g = random.uniform(-1, 1, rows), random.uniform(0, 2, rows), random.choice([*"abc"], rows)
    linear, n = 0.8 * x - 0.3 * z + 0.4 * (g == "b"), random.integers(3, 30, rows)
    chance, mean = 1 / (1 + np.exp(-linear)), np.exp(1.5 + linear / 2)
    kinds = (np.array([0 * x, linear, -x]) + random.gumbel(size=(3, rows))).argmax(axis=0)
    yes = random.binomial(1, chance)
    responses = {
        "yes": yes,
        "answer": np.array(["no", "yes"])[yes],
        "wins": random.binomial(n, chance),
        "count": random.poisson(mean),
        "spread": random.poisson(random.gamma(2, mean / 2)),
        "amount": random.gamma(5, mean / 5),
        "kind": np.array(["first", "second", "third"])[kinds],
    }
    return pl.DataFrame({"x": x, "z": z, "g": g, "n": n, **responses})
