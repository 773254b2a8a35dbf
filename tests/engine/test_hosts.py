"""The process around a fit: forks, Numba's cache, and Windows."""

import io
import os
import subprocess
import sys

import pytest

from slopewise import cli
from slopewise.document import request
from slopewise.errors import speaking_flags


def python(script, **environment):
    command, variables = [sys.executable, "-c", script], {**os.environ, **environment}
    done = subprocess.run(command, capture_output=True, text=True, env=variables, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


POOL = """
import multiprocessing, polars as pl, slopewise as sw
def rows(_):
    return sw.fit("sales ~ spend", "example:advertising").n
{before}
with multiprocessing.get_context("fork").Pool(1) as pool:
    try:
        print(pool.map_async(rows, [0]).get(100))
    except sw.InputError as error:
        print(error)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")
@pytest.mark.parametrize(
    ("before", "said"),
    [("", "[10]"), ("rows(0)", "spawn"), ("pl.DataFrame({'a': [1]}).group_by('a').len()", "spawn")],
)
def test_a_forked_pool_works_or_fails_at_once(before, said):
    assert said in python(POOL.format(before=before))


KERNEL = """
import numpy as np
{before}
from slopewise.numeric import compiled
x = np.arange(3000.0) % 17
products = compiled.cross_products([x, x + 1], np.zeros(2), None)[0].high
print(products[1, 2] == x @ (x + 1), compiled.LANES)
"""


@pytest.mark.slow
def test_the_kernels_cache_is_the_same_on_every_processor_that_shares_it(tmp_path):
    host = "from numba.core import codegen; codegen.get_host_cpu_features = lambda: '{}avx512f'"
    shared = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_CPU_NAME": "generic"}
    said = [python(KERNEL.format(before=host.format(sign)), **shared) for sign in "+-"]
    assert said == ["True 4"] * 2


@pytest.mark.slow
def test_a_cache_that_is_damaged_or_cannot_be_written(tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    place = {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    for before in [full, ""] if sys.platform == "linux" else [""]:
        assert python(KERNEL.format(before=before), **place).startswith("True")
    files = list(tmp_path.rglob("*.nb?"))
    for file in files:
        file.write_bytes(file.read_bytes()[:50])
    assert len(files) == 2 and python(KERNEL.format(before=""), **place).startswith("True")


def test_a_command_to_paste_on_windows(monkeypatch):
    monkeypatch.setattr(request, "WINDOWS", True)
    files = ("C:\\data\\a.csv", "C:\\My Data\\b.csv")
    with speaking_flags():
        command = request.Request("fit", 'y ~ C(g, ref="a")', files).command()
    assert command == 'slopewise fit "y ~ C(g, ref=\\"a\\")" C:\\data\\a.csv "C:\\My Data\\b.csv"'


def test_redirected_output_on_windows_is_utf_8(monkeypatch):
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, io.TextIOWrapper(io.BytesIO(), "cp1252"))
    cli._write_utf8()
    print("ρ", flush=True)
    assert sys.stdout.buffer.getvalue().strip() == "ρ".encode()


def test_arguments_are_not_expanded_on_windows():
    script = """
import sys, click.core, os, types
click.core.os = types.SimpleNamespace(**{**vars(os), "name": "nt"})
os.environ["x"] = "expanded"
from slopewise.cli import main
sys.argv = ["slopewise", "fit", "sales ~ `$x`", "example:advertising"]
sys.stderr = sys.stdout
try:
    main()
except SystemExit:
    pass
"""
    assert "no column '$x'" in python(script)
