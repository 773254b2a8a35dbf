"""How many threads this machine is given."""

import os

# Each thread holds a partition, so their number bounds the memory.
MOST_THREADS = 16


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, MOST_THREADS)
