"""Run tasks on threads, while the calling thread stays free for Ctrl-C and progress."""

import contextlib
import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from itertools import islice

import joblib

TICK_SECONDS = 0.1
_EXIT_SECONDS = 0.005  # the system counts a thread for a moment after Python has joined it, and a fork then warns
_IDLE: dict[int, ThreadPoolExecutor] = {}  # at most one, by its number of threads


@cache
def _cores(process: int) -> int:
    return joblib.cpu_count()  # minds affinity and containers' quotas, and is slow


def count_threads(n_jobs: int | None) -> int:
    """What `n_jobs` means: None is every core that joblib leaves this process, −1 every core, −2 all but one."""
    cores = _cores(os.getpid())
    if n_jobs is None:
        backend, n_jobs = joblib.parallel.get_active_backend()
        share = os.environ.get("OMP_NUM_THREADS", "")  # how joblib tells a worker process its share of the cores
        if n_jobs is None or backend.nesting_level:
            return min(int(share), cores) or 1 if share.isdecimal() else 1 if backend.nesting_level else cores
    n_jobs = int(n_jobs)  # a narrow NumPy integer would overflow in the callers' sums
    return n_jobs if n_jobs > 0 else max(cores + 1 + n_jobs, 1)


def take_pool(n_threads: int) -> ThreadPoolExecutor:
    """A pool for the caller alone. Starting threads takes as long as a small job, so the last pool is kept."""
    return _IDLE.pop(n_threads, None) or ThreadPoolExecutor(n_threads, "sapwood")


def return_pool(pool: ThreadPoolExecutor, n_threads: int, is_idle: bool) -> None:
    """If tasks are left, those that are running end by themselves."""
    if is_idle:
        _IDLE.clear()  # a pool's threads end once it is collected
        _IDLE[n_threads] = pool
    else:
        pool.shutdown(wait=False, cancel_futures=True)


def _end_idle_threads() -> None:
    with contextlib.suppress(KeyError):
        while True:
            _IDLE.popitem()[1].shutdown()
            time.sleep(_EXIT_SECONDS)


if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(before=_end_idle_threads, after_in_child=_IDLE.clear)


def map_in_order[Input, Output](
    task: Callable[[Input], Output], inputs: Iterable[Input], n_threads: int, on_wait: Callable[[], None] | None = None
) -> Generator[Output]:
    """`map`, on `n_threads` threads; with 0, in the calling thread, which suits work too brief to interrupt.

    Inputs are taken only a little ahead of the results. When the caller stops early, running tasks end by themselves.
    """
    if not n_threads:
        yield from map(task, inputs)
        return
    pool, remaining, started = take_pool(n_threads), iter(inputs), deque[Future[Output]]()
    try:
        while True:
            started.extend(pool.submit(task, item) for item in islice(remaining, 4 * n_threads - len(started)))
            if not started:
                break
            while not started[0].done() and not wait([started[0]], TICK_SECONDS).done:
                if on_wait:
                    on_wait()
            yield started.popleft().result()
    finally:
        return_pool(pool, n_threads, is_idle=not started)


@contextlib.contextmanager
def meanwhile[Output](work: Callable[[], Output], is_apart: bool) -> Iterator[Callable[[], Output]]:
    """Give a function that returns some brief work's result. If `is_apart`, it starts now, on a thread of its own."""
    if not is_apart:
        yield work
        return
    with ThreadPoolExecutor(1, "sapwood") as pool:
        yield pool.submit(work).result
