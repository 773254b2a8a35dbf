"""Where the work runs: on threads, or on a Dask cluster."""

import sys
from contextlib import suppress
from typing import Any

from slopewise.engine.threads import Threads
from slopewise.errors import InputError
from slopewise.tables.base import Run


def run_on(client: Any = None, scheduler: str | None = None, data: Any = None) -> Run:
    """A Dask DataFrame runs on the current client, as its own methods do."""
    if client is None and scheduler is None:
        if type(data).__module__.startswith("dask") and "distributed" in sys.modules:
            with suppress(ValueError):
                return run_on(sys.modules["distributed"].Client.current())
        return Threads()
    if client is not None and scheduler is not None:
        raise InputError("client= and scheduler= both name a cluster. Give one of them.")
    from slopewise.engine.cluster import Cluster

    return Cluster(client) if scheduler is None else Cluster.at(scheduler)
