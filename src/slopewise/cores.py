"""How this machine's cores are shared out."""

import os
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cached_property
from threading import Lock
from typing import Any

# Each thread holds a partition, so their number bounds the memory.
MOST_THREADS = 16


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, MOST_THREADS)


class _Sharing:
    """Counts its users, so that overlapping fits restore the program's own setting."""

    def __init__(self) -> None:
        self._lock, self._users, self._limit = Lock(), 0, ExitStack()

    @cached_property
    def _libraries(self) -> Any:
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit.enter_context(self._libraries.limit(limits=1, user_api="blas"))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.close()


_sharing = _Sharing()


def sharing_cores(partitions: int) -> AbstractContextManager[None]:
    """Keeps BLAS to one thread while ours have a core each. Its idle threads would spin."""
    return _sharing if partitions > 1 else nullcontext()
