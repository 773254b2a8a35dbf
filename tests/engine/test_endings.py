"""However a command ends, it leaves no traceback, partial output or temporary file."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import pytest
from samples import mixed_table

import slopewise as sw

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs signals and /dev/full")

# Small budgets, so that a small table spills to disk and is read in many parts.
SPILLING = """
from slopewise.tables import storage
from slopewise.tables import text
storage.MEMORY_BYTES, text.BLOCK_BYTES = 0, 1 << 16
{setting}
from slopewise.cli import main
main()
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "scratch").mkdir()
    mixed_table(60_000).write_csv(tmp_path / "rows.csv")
    sw.fit("y ~ x + a", mixed_table(), save=tmp_path / "model.json")
    return tmp_path


def start(folder, *arguments, setting="", **streams):
    return subprocess.Popen(
        [sys.executable, "-c", SPILLING.format(setting=setting), *arguments],
        cwd=folder,
        env={**os.environ, "TMPDIR": str(folder / "scratch")},
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams},
    )


def left_behind(folder):
    return {path.name for path in folder.rglob("*")} - {"scratch", "rows.csv", "model.json"}


@pytest.mark.slow
@pytest.mark.parametrize(("sent", "code"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGHUP", 129)])
def test_an_interrupted_prediction_keeps_the_old_output(folder, sent, code):
    (folder / "out.xlsx").write_text("yesterday's")
    setting = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    setting += "; signal.signal(signal.SIGHUP, signal.SIG_DFL)"
    process = start(
        folder, "predict", "model.json", "rows.csv", "--out", "out.xlsx", setting=setting
    )
    while not list(folder.glob(".slopewise-*")):
        assert process.poll() is None
        time.sleep(0.01)
    time.sleep(0.1)  # past the instant between making a folder and arranging its removal
    assert list((folder / "scratch").iterdir())
    process.send_signal(getattr(signal, sent))
    assert b"Traceback" not in process.communicate()[1] and process.returncode == code
    assert (
        left_behind(folder) == {"out.xlsx"} and (folder / "out.xlsx").read_text() == "yesterday's"
    )


@pytest.mark.slow
def test_a_closed_pipe_ends_quietly(folder):
    process = start(folder, "predict", "model.json", "rows.csv", "--json")
    assert process.stdout.read(9) == b'{"rows": '
    process.stdout.close()
    assert process.stderr.read() == b""
    process.wait()
    assert left_behind(folder) == set()


@pytest.mark.slow
def test_standard_output_on_a_full_disk_is_an_error(folder):
    with open("/dev/full", "wb") as full:
        process = start(folder, "fit", "y ~ x", "rows.csv", "--no-checks", stdout=full)
        message = process.communicate()[1].decode()
    assert (
        process.returncode == 2
        and message == "Error: Cannot write the output: No space left on device.\n"
    )
    assert left_behind(folder) == set()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "out"),
    [(1_000, "out.csv"), (500_000, "out.csv"), (500_000, "out.parquet"), (500_000, "out.xlsx")],
)
def test_a_file_that_cannot_grow_is_an_error(folder, limit, out):
    setting = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))"
    setting = f"import sys; sys.dont_write_bytecode = True; {setting}"
    process = start(folder, "predict", "model.json", "rows.csv", "--out", out, setting=setting)
    message = process.communicate()[1].decode()
    assert process.returncode == 2 and message.startswith("Error: Cannot write"), message
    assert "Traceback" not in message and left_behind(folder) == set()


@pytest.mark.slow
@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_on_a_terminal_only(folder, terminal):
    reading, writing = os.openpty() if terminal else os.pipe()
    setting = "import os; os.environ['TERM'] = 'xterm'\n"
    setting += "from slopewise.engine import progress; progress.PATIENCE = 0"
    process = start(
        folder, "fit", "y ~ x", "rows.csv", "--no-checks", setting=setting, stderr=writing
    )
    os.close(writing)
    shown = b""
    with open(reading, "rb", buffering=0) as stream, contextlib.suppress(OSError):
        while chunk := stream.read(1 << 16):
            shown += chunk
    assert b"Least squares on 60,000 rows" in process.communicate()[0]
    assert (b"/s, " in shown and b"s left" in shown) if terminal else shown == b""
