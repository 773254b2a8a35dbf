"""A progress bar for long work, on a terminal only."""

import sys
import time
from collections.abc import Iterable, Iterator
from threading import Lock
from typing import TypeVar

Item = TypeVar("Item")

PATIENCE = 1.0  # seconds; shorter work shows no bar and does not import rich

_showing = Lock()


def tracked(items: Iterable[Item], total: int, label: str, unit: str = "parts") -> Iterator[Item]:
    """Pass `items` through, showing rate and time left once the work proves long."""
    remaining = iter(items)
    if sys.stderr is not None and sys.stderr.isatty():
        began = time.monotonic()
        for done, item in enumerate(remaining, 1):
            yield item
            # Work nested in other tracked work leaves the line to the bar that is already there.
            if time.monotonic() - began > PATIENCE and done < total and _showing.acquire(False):
                try:
                    yield from _with_bar(remaining, done, total, label, unit, began)
                finally:
                    _showing.release()
    yield from remaining


def _with_bar(
    items: Iterator[Item], done: int, total: int, label: str, unit: str, began: float
) -> Iterator[Item]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    def pace() -> str:
        rate = done / (time.monotonic() - began)
        return f"{rate:.3g} {unit}/s, {(total - done) / rate:.0f} s left"

    name, rate = TextColumn("{task.description}", markup=False), TextColumn("{task.fields[pace]}")
    columns = name, BarColumn(), TaskProgressColumn(), rate
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total, completed=done, pace=pace())
        for item in items:
            yield item
            done += 1
            bar.update(task, completed=done, pace=pace())
