"""Runs work on a Dask cluster. Workers read their own partitions and return only summaries."""

import io
import pickle
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from slopewise.engine.progress import tracked
from slopewise.errors import InputError, quoted
from slopewise.version import __version__

CONNECTION_SECONDS = 10
WORKER_SECONDS = 60  # a cluster that scales on demand starts with none
TASKS_A_THREAD = 4  # in flight, which bounds the results that wait to be merged


class Cluster:
    """An ordered map, so that the merged result is the same whichever worker did what."""

    remote = True

    def __init__(self, client: Any) -> None:
        if not hasattr(client, "submit") or not hasattr(client, "nthreads"):
            raise InputError(
                "client= takes a dask.distributed.Client. For an address use scheduler=."
            )
        self.client = client
        self._check_open()

    @staticmethod
    def at(address: str) -> "Cluster":
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError(
                'A cluster needs Dask. Install the extra: pip install ".[dask]"'
            ) from error
        try:
            client = Client(address, timeout=CONNECTION_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {quoted(address)}. Check the address, such as "
                "tcp://127.0.0.1:8786, and that `dask scheduler` is running there."
            ) from error
        cluster = Cluster(client)
        weakref.finalize(cluster, client.close)
        return cluster

    def __call__(
        self, function: Callable[[Any], Any], items: Sequence[Any], label: str
    ) -> Iterator[Any]:
        return tracked(self._in_order(function, items), len(items), label)

    def _threads(self) -> int:
        """Asked once there is work to do, which is what an adaptive cluster waits for."""
        try:
            self.client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError(
                "The Dask cluster has no workers. Start one with `dask worker`."
            ) from error
        return max(1, sum(self.client.nthreads().values()))

    def _check_open(self) -> None:
        if self.client.status in ("closing", "closed"):
            raise InputError(
                "The Dask client is closed. Keep it open while you use the fit, since checks, "
                "reports and the first prediction read the table again."
            )

    def _in_order(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        self._check_open()
        task, on_worker, ahead = _packed(function), _of_version(__version__), 0
        started: deque[Any] = deque()
        try:
            for item in items:
                started.append(self.client.submit(on_worker, *task, *_packed(item), pure=False))
                ahead = ahead or TASKS_A_THREAD * self._threads()
                if len(started) > ahead:
                    yield _result(started.popleft())
            while started:
                yield _result(started.popleft())
        finally:
            if started and self.client.status == "running":
                self.client.cancel(list(started))


def _packed(value: Any) -> tuple[bytes, list[Any]]:
    """Bytes, and the futures taken out of them, which become the task's inputs.

    So a task runs where its part of a persisted frame lies, and a lost part is made again.
    """
    from cloudpickle import Pickler
    from distributed import Future

    futures, stream = [], io.BytesIO()

    class Packer(Pickler):  # type: ignore[misc]
        def persistent_id(self, part: Any) -> int | None:
            if not isinstance(part, Future):
                return None
            futures.append(part)
            return len(futures) - 1

    Packer(stream, pickle.HIGHEST_PROTOCOL).dump(value)
    return stream.getvalue(), futures


def _unpacked(data: bytes, results: Sequence[Any]) -> Any:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return results[place]

    return Unpacker(io.BytesIO(data)).load()


def _of_version(ours: str) -> Callable[..., Any]:
    """A nested function travels as code, so it can check a worker of any release."""

    def slopewise_task(function: bytes, shared: list[Any], item: bytes, own: list[Any]) -> Any:
        slopewise = __import__("slopewise")  # the worker's own
        if (theirs := getattr(slopewise, "__version__", "an older release")) != ours:
            raise InputError(
                f"A worker has slopewise {theirs}, and this machine has {ours}. "
                "Install the same version on every worker, and restart them."
            )
        pass

        return _unpacked(function, shared)(_unpacked(item, own))

    return slopewise_task


def _result(future: Any) -> Any:
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker as error:
        raise InputError(
            "Several workers in turn died on the same part of the table. Give them more memory, "
            "and check that each has this version of slopewise."
        ) from error
    except CancelledError as error:
        raise InputError(
            "The Dask scheduler stopped or cancelled the work. Run it again."
        ) from error
    except ModuleNotFoundError as error:
        raise InputError(
            f"A worker lacks {error.name}. Install slopewise on every worker."
        ) from error
