"""The one rule by which every library is timed."""

import gc
from time import perf_counter

MOST_RUNS = 5
ENOUGH_SECONDS = 0.7


def best_time(call, repeats=None):
    """The least seconds that ``call()`` took, and its result. Unless told how often, repeat only short runs."""
    times = []
    gc.collect()
    for _ in range(repeats or MOST_RUNS):
        result = None  # Freeing the last run's model is not part of this run.
        start = perf_counter()
        result = call()
        times.append(perf_counter() - start)
        if not repeats and sum(times) > ENOUGH_SECONDS:
            break
    return min(times), result
