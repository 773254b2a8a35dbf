"""sw.fit with standard errors on a polars frame in memory, beside its peers and one plain read.

Usage: python benchmarks/in_memory.py [ROWSxCOLUMNS ...] [--quick]
"""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

import slopewise as sw
from slopewise.cores import cores

SHAPES = ["20000000x1", "5000000x10", "1000000x100", "10000000x3", "2000000x30", "300000x300"]


def table(rows, width):
    random = np.random.default_rng(0)
    columns, y = {}, random.normal(size=rows)
    for k in range(width):
        columns[f"x{k}"] = random.normal(size=rows)
        y += columns[f"x{k}"]
    return pl.DataFrame({"y": y, **columns})


def best(work, repeats):
    """The shortest of some runs, in seconds."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def ours(frame):
    terms = sw.fit("y ~ .", frame).terms
    assert terms["std_error"].min() > 0
    return terms["estimate"].to_numpy()


def polars_ds(frame):
    import polars_ds

    fitted = frame.select(polars_ds.lin_reg(*frame.columns[1:], target="y", add_bias=True))
    return np.roll(fitted.item().to_numpy(), 1)


def scikit_learn(frame):
    from sklearn.linear_model import LinearRegression

    return LinearRegression().fit(frame.drop("y"), frame["y"]).coef_


def statsmodels(frame):
    import statsmodels.api as sm

    return sm.OLS(frame["y"].to_numpy(), sm.add_constant(frame.drop("y").to_numpy())).fit().bse


def plain_read(frame):
    """Every core takes the maximum of its share of each column."""
    shares = zip(*(np.array_split(column.to_numpy(), cores()) for column in frame), strict=True)
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(lambda share: [piece.max() for piece in share], shares))


def megabytes(field):
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field)) / 1024


def first_call(shape):
    """In a new process: the cost of a cold call, and the memory of it and of a warm one."""
    frame = table(*map(int, shape.split("x")))
    for _ in range(2):
        with open("/proc/self/clear_refs", "w") as peak:
            peak.write("5")
        before = megabytes("VmRSS")
        print(best(lambda: ours(frame), 1), megabytes("VmHWM") - before)


def main(shapes, quick):
    peers = [polars_ds] if quick else [polars_ds, scikit_learn, statsmodels]
    for shape in shapes:
        frame = table(*map(int, shape.split("x")))
        np.testing.assert_allclose(ours(frame), polars_ds(frame), rtol=1e-7, atol=1e-10)
        time.sleep(0.5)  # a peer's idle threads spin for a while
        own = best(lambda frame=frame: ours(frame), 15)
        read = best(lambda frame=frame: plain_read(frame), 15)
        print(f"{frame.height:,} x {frame.width - 1}: {own:.4f} s, {own / read:.2f} plain reads")
        for peer in peers:
            theirs = best(lambda peer=peer, frame=frame: peer(frame), 7 if peer is polars_ds else 2)
            print(f"  {peer.__name__:13}{theirs:8.3f} s, {theirs / own:6.1f} times as long")
        del frame
        if sys.platform == "linux":
            figures = subprocess.check_output([sys.executable, __file__, "--first-call", shape])
            cold, loading, _, warm = map(float, figures.split())
            print(f"  first call {cold:.2f} s and {loading:.0f} MB; later calls {warm:.0f} MB")


if __name__ == "__main__":
    given = [argument for argument in sys.argv[1:] if not argument.startswith("--")]
    if "--first-call" in sys.argv:
        first_call(*given)
    else:
        main(given or SHAPES, "--quick" in sys.argv)
