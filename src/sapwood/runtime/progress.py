"""A progress bar for long jobs, on a terminal and in a notebook only."""

import multiprocessing
import os
import sys
import threading
import time
from contextvars import ContextVar
from typing import Any, Self

DELAY_SECONDS = 1.5
REDRAW_SECONDS = 0.1
_IN_JOB = ContextVar("in_job", default=False)


def is_watched() -> bool:
    if multiprocessing.parent_process() or threading.current_thread() is not threading.main_thread():
        return False  # the bars of a grid search's workers would write over each other
    try:
        return type(sys.stderr).__module__.startswith("ipykernel") or sys.stderr.isatty()
    except AttributeError, ValueError:  # it is None, closed, or a logger with only `write`
        return False


def _width() -> int:
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    except AttributeError, OSError, ValueError:
        return 80


class Progress:
    """Appears once a job has run for `DELAY_SECONDS`, and leaves nothing behind. A job within another has none."""

    def __init__(self, description: str) -> None:
        self._description, self._due = description, time.monotonic() + DELAY_SECONDS
        self._bar: Any = None

    def __enter__(self) -> Self:
        self._is_inner = _IN_JOB.get()
        _IN_JOB.set(True)
        return self

    def __exit__(self, *exception: object) -> None:
        _IN_JOB.set(self._is_inner)
        if self._bar is not None:
            self._bar.close()

    def show(self, share: float) -> None:
        if self._bar is not None:
            self._bar.update(max(min(share, 1) - self._bar.n, 0))
        elif time.monotonic() >= self._due and not self._is_inner and is_watched():
            from tqdm import tqdm

            self._bar = tqdm(
                desc=self._description,
                total=1,
                initial=share,
                leave=False,
                bar_format="{l_bar}{bar}| {remaining} left",
                ncols=_width() - 1,
                nrows=24,  # tqdm would hide the bar on a terminal that reports no size, as a container's may
                miniters=0,
                mininterval=REDRAW_SECONDS,
            )
