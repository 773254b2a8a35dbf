"""Runs work on this machine's cores."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

from slopewise.cores import cores
from slopewise.engine.progress import tracked
from slopewise.forking import check_not_forked


class Threads:
    """An ordered map that keeps only a few results ahead of its reader."""

    remote = False

    def __call__(
        self, function: Callable[[Any], Any], items: Sequence[Any], label: str
    ) -> Iterator[Any]:
        check_not_forked()
        _reuse_memory()
        if len(items) <= 1:
            return map(function, items)
        return tracked(_in_order(function, items), len(items), label)


@cache
def _reuse_memory() -> None:
    """Once it has freed a block this large, glibc keeps smaller ones instead of returning them.

    Otherwise the system must supply fresh pages for every array of every batch.
    """
    bytes(30 << 20)


def _in_order(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    workers = cores()
    pool = ThreadPoolExecutor(workers)
    started: deque[Future[Any]] = deque()
    try:
        for item in items:
            started.append(pool.submit(function, item))
            if len(started) > 2 * workers:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
