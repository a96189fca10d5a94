"""Wait for a search: show its progress, stop it on time or on Ctrl-C, and say early if it cannot finish."""

import math
import time
import warnings
from concurrent.futures import Future, wait
from typing import NoReturn

from sapwood.engine import Plan, Search
from sapwood.runtime.progress import Progress

JUDGED_AFTER, LONG, HOPELESS = 5.0, 300.0, 24 * 3600.0  # seconds
_REFUSED_BEFORE = 60.0  # after that, the work done is not thrown away
_TICK_SECONDS = 0.05
_REMEDY = "Lower max_depth, use fewer columns, or set time_limit to the seconds you can spare"


def _refuse(depth: int) -> NoReturn:
    raise ValueError(
        f"An optimal tree with max_depth={depth} would take days or more on this table. {_REMEDY}: "
        'the best tree found by then is kept. time_limit=float("inf") searches however long it takes.'
    )


def _warn(depth: int, seconds: float) -> None:
    warnings.warn(
        f"An optimal tree with max_depth={depth} will probably take over {seconds / 60:,.0f} minutes on this table. "
        f"{_REMEDY}. Ctrl-C keeps the best tree so far.",
        stacklevel=2,
    )


def watch(search: Search, running: Future[Plan], depth: int, deadline: float | None) -> tuple[Plan, bool]:
    """Return the best tree, and whether Ctrl-C stopped the search. `deadline` is by `time.monotonic`."""
    start, has_limit = time.monotonic(), deadline is not None
    has_warned = is_interrupted = False
    deadline = math.inf if deadline is None else deadline
    try:
        with Progress("Searching for the optimal tree") as progress:
            while (now := time.monotonic()) < deadline and not wait([running], min(deadline - now, _TICK_SECONDS)).done:
                share, elapsed = search.pace.share_done(depth), time.monotonic() - start
                progress.show(max(share, elapsed / (deadline - start)))
                if elapsed > JUDGED_AFTER and not has_limit:
                    if elapsed > HOPELESS * share and elapsed < _REFUSED_BEFORE:
                        _refuse(depth)
                    if elapsed > LONG * share and not has_warned:
                        has_warned = True
                        _warn(depth, elapsed / max(share, 1e-12))
    except KeyboardInterrupt:
        is_interrupted = True
    finally:
        search.cancel()
    return running.result(), is_interrupted
