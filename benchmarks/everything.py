"""Every kind of model and every command, beside its peers, worst ratio first.

Usage: python benchmarks/everything.py [WORD ...] [--rows 300000]

The tables have gaps, whole numbers and text. In Python each side gets the frame that it reads, and
gives estimates and any standard errors that it has: first cold, imports and all, and then warm. In
the shell each is a whole process, and slopewise also checks the fit and seeks remedies. A ratio is
slopewise's time over that of the fastest peer.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from whole_process import cost

TERMS = "dose + age + score + arm"
# Each peer starts from the pandas frame `d`.
MATRIX = """
import numpy as np, pandas as pd
d = d.dropna(subset="score")
X = pd.get_dummies(d[["dose", "age", "score", "arm"]], drop_first=True, dtype=float)
"""
FORMULAS = "import statsmodels.api as sm, statsmodels.formula.api as smf\n"
SCALED = MATRIX + "X = (X - X.mean()) / X.std()\n"


def glm(response, family, theirs):
    glum = f"import glum\nglum.GeneralizedLinearRegressor(family={family!r}, alpha=0)"
    return {
        "statsmodels": f"{FORMULAS}smf.glm('{response} ~ {TERMS}', d, family={theirs}).fit().bse",
        "glum": f"{MATRIX}{glum}.fit(X, d.{response}, store_covariance_matrix=True)",
    }


def statsmodels(call):
    return {"statsmodels": FORMULAS + call}


def sklearn(module, call, start=SCALED):
    return {"scikit-learn": f"{start}from sklearn.{module} import *\n{call}"}


class Job(NamedTuple):
    formula: str
    options: dict
    peers: dict


Y = f"y ~ {TERMS}"
FITS = {
    "least squares": Job(Y, {}, statsmodels(f"smf.ols('{Y}', d).fit().bse")),
    "binomial": Job(
        f"cured ~ {TERMS}",
        {"family": "binomial"},
        glm("cured", "binomial", "sm.families.Binomial()"),
    ),
    "poisson": Job(
        f"visits ~ {TERMS}",
        {"family": "poisson"},
        glm("visits", "poisson", "sm.families.Poisson()"),
    ),
    "gamma": Job(
        f"cost ~ {TERMS}",
        {"family": "gamma"},
        glm("cost", "gamma", "sm.families.Gamma(sm.families.links.Log())"),
    ),
    "negative binomial": Job(
        f"claims ~ {TERMS}",
        {"family": "negative-binomial"},
        statsmodels(f"smf.negativebinomial('claims ~ {TERMS}', d).fit(disp=0, maxiter=200).bse"),
    ),
    "multinomial": Job(
        f"grade ~ {TERMS}", {}, sklearn("linear_model", "LogisticRegression(C=1e9).fit(X, d.grade)")
    ),
    "mixed": Job(
        f"level ~ {TERMS} + (1 | site)",
        {},
        {
            "mixedlm-rs": f"import mixedlm_rs\nmixedlm_rs.mixedlm("
            f"'level ~ {TERMS}', (e := d.dropna()), groups=e.site).fit().bse"
        },
    ),
    "absorbed": Job(
        f"level ~ {TERMS} | site",
        {},
        {
            "pyfixest": f"import pyfixest\n"
            f"pyfixest.feols('level ~ {TERMS} | site', d, vcov='iid').se()"
        },
    ),
    "curve": Job(
        "rate ~ dose",
        {"curve": "michaelis-menten"},
        {
            "SciPy": "from scipy.optimize import curve_fit\n"
            "curve_fit(lambda x, a, b: a * x / (b + x), d.dose, d.rate)"
        },
    ),
    "lasso": Job(Y, {"method": "lasso"}, sklearn("linear_model", "LassoCV(cv=10).fit(X, d.y)")),
    "elastic net": Job(
        Y, {"method": "elastic-net"}, sklearn("linear_model", "ElasticNetCV(cv=10).fit(X, d.y)")
    ),
    "ridge": Job(
        Y,
        {"method": "ridge"},
        sklearn("linear_model", "RidgeCV(np.logspace(-3, 5, 100)).fit(X, d.y)"),
    ),
    "robust": Job(Y, {"method": "robust"}, statsmodels(f"smf.rlm('{Y}', d).fit().bse")),
    "quantile": Job(Y, {"quantile": 0.5}, statsmodels(f"smf.quantreg('{Y}', d).fit().bse")),
    "descent": Job(Y, {"method": "descent"}, sklearn("linear_model", "SGDRegressor().fit(X, d.y)")),
    "neighbours": Job(
        Y,
        {"method": "knn", "k": 5},
        sklearn("neighbors", "KNeighborsRegressor(5).fit(X, d.y).kneighbors()"),
    ),
    "by group": Job(
        "y ~ dose + age",
        {"by": "site"},
        statsmodels(
            "d.groupby('site').apply("
            "lambda g: sm.OLS(g.y, sm.add_constant(g[['dose', 'age']])).fit().bse)"
        ),
    ),
}
# With {table} and {folder}: the shell's words, the same in Python, and the peers.
COMMANDS = {
    "predict": (
        "predict {folder}/model.json {table} --out {folder}/out.parquet",
        "sw.predict(folder + '/model.json', d)",
        statsmodels(f"smf.ols('{Y}', d[:200]).fit().get_prediction(d).summary_frame()"),
    ),
    "compare": (
        f"compare '{Y}' {{table}}",
        f"sw.compare('{Y}', d)",
        sklearn(
            "neighbors",
            "from sklearn import linear_model, neighbors\n"
            "from sklearn.model_selection import GridSearchCV, cross_val_score\n"
            "cross_val_score(linear_model.LinearRegression(), X, d.y, cv=10)\n"
            "grid = {'n_neighbors': [1, 2, 3, 5, 9, 15, 25, 50, 100]}\n"
            "GridSearchCV(neighbors.KNeighborsRegressor(), grid, cv=10).fit(X[:5000], d.y[:5000])",
        ),
    ),
    "correlate": (
        "correlate {table}",
        "sw.correlate(d)",
        {"pandas": "d.corr(numeric_only=True), d.corr('spearman', numeric_only=True)"},
    ),
    "table": (
        "table {folder}/model.json {folder}/model.json",
        "str(sw.table([folder + '/model.json'] * 2))",
        {},
    ),
    "calibrate": (
        "calibrate {folder}/line.json {table} --out {folder}/out.parquet",
        "sw.calibrate(folder + '/line.json', d)",
        {},
    ),
    "explore": (
        "explore 'y ~ dose' {table} --out {folder}/e.html",
        "sw.explore('y ~ dose', d)",
        {},
    ),
    "steps": (
        "steps 'sales ~ spend' example:advertising",
        "str(sw.steps('sales ~ spend', 'example:advertising'))",
        {},
    ),
    "bayes": (
        "bayes --prior 1/40 --likelihood 1/2 --evidence 1/10",
        "str(sw.bayes(prior='1/40', likelihood='1/2', evidence='1/10'))",
        {},
    ),
    "matrix": ("matrix rank '1 2; 2 4'", "str(sw.matrix('rank', [[1, 2], [2, 4]]))", {}),
    "demo": (
        "demo --report {folder}/demo.html",
        "sw.fit('sales ~ spend', 'example:advertising').report(folder + '/demo.html')",
        {},
    ),
}


def write_tables(folder, rows):
    import numpy as np
    import polars as pl

    import slopewise as sw

    random, rows = np.random.default_rng(7), int(rows)
    dose, age = random.uniform(0.1, 20, rows).round(2), random.integers(18, 90, rows)
    score, arm = random.normal(50, 10, rows).round(1), random.integers(4, size=rows)
    site = random.permutation(rows) % max(10, rows // 300)
    signal = (dose - 10) / 20 + (age - 50) / 100 + (score - 50) / 40 + arm / 5
    y, mean = 100 + 10 * signal + random.normal(0, 5, rows), np.exp(signal)
    utilities = np.outer(signal, [0, 1, 2]) + random.gumbel(size=(rows, 3))
    table = pl.DataFrame(
        {
            "y": y.round(3),
            "level": (y + random.normal(0, 4, rows)[site]).round(3),
            "cured": (signal + random.logistic(size=rows) > 0).astype(int),
            "visits": random.poisson(mean),
            "claims": random.poisson(mean * random.gamma(2, size=rows)),
            "cost": (100 * mean * random.gamma(4, size=rows)).round(2),
            "grade": np.array(["low", "middle", "top"])[utilities.argmax(axis=1)],
            "rate": (8 * dose / (3 + dose) + random.normal(0, 0.3, rows)).round(3),
            "dose": dose,
            "age": age,
            "score": pl.Series(np.where(random.random(rows) < 0.03, np.nan, score)).fill_nan(None),
            "arm": np.array(["placebo", "low dose", "high dose", "usual care"])[arm],
            "site": np.char.add("site ", site.astype(str)),
        }
    )
    table.write_csv(f"{folder}/{rows}.csv")
    table.write_parquet(f"{folder}/{rows}.parquet")
    sw.fit(Y, table[:200]).save(f"{folder}/model.json")
    sw.fit("y ~ dose", table[:200]).save(f"{folder}/line.json")


def reading(path, is_ours=False):
    call = f"read_{Path(path).suffix[1:]}({path!r})"
    start = (
        f"import warnings; warnings.simplefilter('ignore'); folder = {str(Path(path).parent)!r}\n"
    )
    return f"{start}import {'polars' if is_ours else 'pandas'} as frames\nd = frames.{call}\n"


def cold_and_warm(start, code):
    """In a process of its own."""
    variables, times = {}, []
    exec(start, variables)  # noqa: S102
    while len(times) < 2 or (sum(times[1:]) < 1 and len(times) < 30):
        began = time.perf_counter()
        exec(code, {**variables})  # noqa: S102
        times.append(time.perf_counter() - began)
    print(json.dumps([times[0], min(times[1:])]))


def in_python(start, code):
    command = [sys.executable, __file__, "--time", start, code]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)
    return json.loads(done.stdout.splitlines()[-1])


def jobs():
    for name, (formula, options, peers) in FITS.items():
        flags = " ".join(f"--{key} {value}" for key, value in options.items())
        result = "str({})" if name == "neighbours" else "{}.terms"
        python = result.format(f"sw.fit({formula!r}, d, **{options})")
        yield name, (f"fit '{formula}' {{table}} {flags}", python, peers)
    yield from COMMANDS.items()


def measured(name, shell, python, peers, folder, rows):
    """Lines of: the ratio, the work, our seconds and the fastest peer."""
    csv, parquet = (f"{folder}/{rows}.{suffix}" for suffix in ("csv", "parquet"))
    own = in_python(reading(parquet, True), f"import slopewise as sw\n{python}")
    theirs = {peer: in_python(reading(parquet), code) for peer, code in peers.items()}
    ways = [
        (way, own[at], {p: t[at] for p, t in theirs.items()})
        for at, way in enumerate(["cold", "warm"])
    ]
    for way, path in [("shell, CSV", csv), ("shell, Parquet", parquet)][: 1 + (rows > 1000)]:
        words = shlex.split(shell.format(table=path, folder=folder))
        others = {p: cost(["-c", reading(path) + code], 1).seconds for p, code in peers.items()}
        ways.append((way, cost(["-m", "slopewise", *words], 1).seconds, others))
    for way, seconds, others in ways:
        peer = min(others, key=others.get, default="")
        yield seconds / others[peer] if peer else 0, f"{name} | {rows:,} | {way}", seconds, peer


def main(words, rows):
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for size in (200, rows):
            subprocess.run([sys.executable, __file__, "--write", folder, str(size)], check=True)
            for name, job in jobs():
                is_wanted = not words or any(word in name for word in words)
                if is_wanted and (size == 200 or "{table}" in job[0]):
                    lines += measured(name, *job, folder, size)
                    print(name, size, *(f"{line[0]:.2f}" for line in lines[-4:]), file=sys.stderr)
    print("| Work | Rows | Through | slopewise | Ratio | Peer |\n|---|---:|---|---:|---:|---|")
    for ratio, work, seconds, peer in sorted(lines, reverse=True):
        print(f"| {work} | {seconds:.3g} s | {f'{ratio:.2f}' if peer else ''} | {peer} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the work with one of these in its name")
    parser.add_argument("--rows", type=int, default=300_000)
    parser.add_argument("--write", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--time", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.write:
        write_tables(*given.write)
    elif given.time:
        cold_and_warm(*given.time)
    else:
        main(given.words, given.rows)
