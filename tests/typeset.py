"""Compiles LaTeX with pdflatex."""

import shutil
import subprocess

import pytest


def compiled(source, folder):
    """The log of a run that succeeded. The pages are in `folder` as page.pdf."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not on PATH")
    (folder / "page.tex").write_text(source, encoding="ascii")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "page.tex"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout[-1500:]
    return run.stdout
