"""One job's tasks on the current Dask client."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any
from uuid import uuid4
from weakref import WeakSet

try:
    import dask
    import distributed
except ImportError as error:
    raise ImportError(
        "A cluster needs Dask's distributed package. Install it with: pip install 'sapwood[dask]'"
    ) from error

from sapwood.data.source import Partitions
from sapwood.runtime.memory import available_bytes
from sapwood.runtime.progress import Progress
from sapwood.runtime.threads import count_threads

Future = Any
log = logging.getLogger("sapwood.distributed")
_SUMMED_AT_ONCE = 4
_CONNECT_SECONDS, _WORKERS_SECONDS = 10, 60


class Cluster:
    def __init__(self, client: Any, progress: Progress) -> None:
        self.client, self._progress, self._futures = client, progress, WeakSet[Future]()
        try:
            client.wait_for_workers(1, _WORKERS_SECONDS)
        except TimeoutError:
            raise TimeoutError(f"No worker joined the cluster in {_WORKERS_SECONDS} seconds. Start one.") from None
        workers = client.scheduler_info(n_workers=-1)["workers"]
        self.threads = [address for address, worker in sorted(workers.items()) for _ in range(worker["nthreads"])]
        self.threads_a_worker: int = max(worker["nthreads"] for worker in workers.values())
        given = dask.config.get("sapwood.worker-memory", None)
        limits = [dask.utils.parse_bytes(given)] if given else [worker["memory_limit"] for worker in workers.values()]
        self.worker_bytes: int = min(limit or available_bytes() // len(workers) for limit in limits)
        self._shown = 0.0
        self.shares = 0.0, 1.0  # of the whole job, at the start and the end of this part of it

    def submit(self, work: Callable[..., Any], *arguments: Any, **options: Any) -> Future:
        name = getattr(work, "__name__", "task").strip("_")
        future = self.client.submit(work, *arguments, key=f"{name}-{uuid4().hex}", **options)
        self._futures.add(future)
        return future

    def start(self, delayed: Sequence[Any]) -> list[Future]:
        futures = self.client.compute(list(delayed), optimize_graph=False)
        self._futures.update(futures)
        return futures

    def broadcast(self, value: Any) -> Future:
        """For many tasks to use. Unlike scattered data, it can be made again when a worker is lost."""
        return self.submit(_Constant(value))

    def gather(self, futures: list[Future], are_partitions: bool = False) -> list[Any]:
        """Raises the first error as soon as it happens."""
        first, last = self.shares
        indices = {future.key: index for index, future in enumerate(futures)}
        for done, future in enumerate(distributed.as_completed(futures), 1):
            if future.status == "error":
                error = future.exception()
                if are_partitions and not isinstance(error, distributed.KilledWorker):
                    raise name_partition(indices[future.key], error) from error
                future.result()
            self._shown = max(self._shown, first + (last - first) * done / len(futures))
            self._progress.show(self._shown)
        return self.client.gather(futures)

    def total(self, futures: list[Future], add: Callable[..., Any]) -> Any:
        """The futures combined a few at a time, always in the same order."""
        while len(futures) > 1:
            groups = [futures[start : start + _SUMMED_AT_ONCE] for start in range(0, len(futures), _SUMMED_AT_ONCE)]
            futures = [self.submit(add, *group, priority=10) for group in groups]
            del groups
        return self.gather(futures)[0]

    def cancel(self) -> None:
        self.client.cancel(list(self._futures))


class _Constant:
    """Hides a value from Dask, which would search it for tasks."""

    def __init__(self, value: Any) -> None:
        self._value, self.__name__ = value, "shared"

    def __call__(self) -> Any:
        return self._value


def name_partition(index: int, problem: str | BaseException) -> ValueError:
    return ValueError(f"Partition {index} cannot be used. {problem}")


def partitions_of(read: Callable[[int, Any], Any], chunks: Sequence[Any]) -> Partitions:
    """`read(place, chunk)` gives a partition's X, y and weights."""
    return Partitions([dask.delayed(read, pure=False)(index, chunk) for index, chunk in enumerate(chunks)])


def connect(address: str) -> Any:
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise OSError(f"There is no Dask scheduler at {address} ({error}). Start one with `dask scheduler`.") from None


def start_in_process(n_threads: int) -> Any:
    """A client with one worker in this process. Dask always serves status pages, which stay on the loopback address."""
    pages = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    return distributed.Client(
        processes=False, n_workers=1, threads_per_worker=n_threads, scheduler_kwargs={"dashboard": False}, **pages
    )


@contextmanager
def open_cluster(description: str, n_jobs: int | None = None) -> Iterator[Cluster]:
    """With no client, a worker in this process serves. However the job ends, the cluster forgets it."""
    with ExitStack() as stack:
        try:
            client = distributed.get_client()
        except ValueError:
            client = stack.enter_context(start_in_process(count_threads(n_jobs)))
        cluster = Cluster(client, stack.enter_context(Progress(description)))
        stack.callback(cluster.cancel)
        yield cluster
