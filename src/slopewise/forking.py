"""A forked process has none of its parent's threads, and polars would wait for them for ever."""

import os
import re
import sys
from contextlib import suppress

from slopewise.errors import InputError


class _Process:
    has_threads = False  # polars has started its own
    lost_threads = False


def check_not_forked() -> None:
    """Call this before using polars."""
    if _Process.lost_threads:
        raise InputError(
            "This process was forked from one that had used polars, as slopewise does, and it "
            'would hang. Start processes by spawn: multiprocessing.get_context("spawn").Pool().'
        )
    _Process.has_threads = True


def _before_fork() -> None:
    """The program may have used polars itself, which only Linux lets us see."""
    if "polars" in sys.modules and not _Process.has_threads:
        with suppress(OSError):
            for thread in os.scandir("/proc/self/task"):
                with open(f"{thread.path}/comm", "rb") as name:
                    _Process.has_threads |= bool(re.match(rb"polars-\d", name.read()))


def _in_child() -> None:
    _Process.lost_threads = _Process.has_threads


def watch_forks() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_before_fork, after_in_child=_in_child)
