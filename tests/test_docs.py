"""Every example in the README and the docs runs, and prints what the page says."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n(\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)


def shows(output, promised):
    """A line of three dots stands for any lines."""
    pattern = "".join(
        r"(?:.*\n)*?" if line.strip() == "..." else re.escape(line.rstrip()) + r" *\n"
        for line in promised.splitlines()
    )
    return re.search(f"^{pattern}", output + "\n", re.MULTILINE) is not None


def test_output_is_compared_line_by_line():
    assert shows("a\nb\nc\nd\n", "b\n...\nd\n")
    assert not shows("a\nb\nc\nd\n", "b\nd\n") and not shows("a 1.25\n", "a 1.2\n")


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_as_written(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    start = f'slopewise() {{ "{sys.executable}" -m slopewise "$@"; }}\n'
    start += f'python() {{ "{sys.executable}" "$@"; }}\n'
    variables = {}
    for language, code, _, promised in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), variables)  # noqa: S102
            output = capsys.readouterr().out
        elif language == "sh":
            command = ["bash", "-c", start + "set -e\n" + code]
            done = subprocess.run(
                command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
            )
            output = done.stdout
            assert done.returncode == (2 if "Error:" in promised else 0), f"{code}\n{output}"
        else:
            continue
        assert shows(output, promised), f"{code}\n{output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not os.path.exists(page.parent / target)] == []
