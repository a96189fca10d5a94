"""Turn whatever goes wrong into one message and an exit code."""

import atexit
import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any

import typer

from sapwood.cli.support.output import is_closed_pipe, tell

BAD_INPUT, FAULT, INTERRUPTED, CLOSED_PIPE = 1, 3, 130, 141  # Typer gives 2 for a wrong command line
_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK") if hasattr(signal, name)]


@contextmanager
def _unwinding_when_terminated() -> Iterator[None]:
    """So that no draft of an output is left behind."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    heard = (number for number in _ENDINGS if signal.getsignal(number) is not signal.SIG_IGN)  # as `nohup` sets one
    before = {number: signal.signal(number, lambda number, _: sys.exit(128 + number)) for number in heard}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _collecting_rarely() -> Iterator[None]:
    """The libraries make many objects as they load, all of which last. Searching them for garbage only delays."""
    before = gc.get_threshold()
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def _report(error: BaseException) -> int:
    if is_closed_pipe(error):
        for stream in sys.stdout, sys.stderr:
            with suppress(OSError):  # Python would try the pipe once more as it exits
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return CLOSED_PIPE
    if isinstance(error, KeyboardInterrupt):
        tell("Interrupted.")
        return INTERRUPTED
    if isinstance(error, OSError) and error.filename and error.strerror:
        tell(f"Error: {error.filename}: {error.strerror}.")
    elif isinstance(error, ValueError | TypeError | OSError | EOFError | ImportError | MemoryError):
        tell(f"Error: {str(error) or 'There is not enough memory. Use fewer rows, or a smaller model.'}")
    else:
        tell(f"Error: Sapwood failed ({type(error).__name__}: {error}). Set SAPWOOD_DEBUG=1 to see where.")
        return FAULT
    return BAD_INPUT


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            with _unwinding_when_terminated(), _collecting_rarely(), warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
                command(**arguments)
        except typer.BadParameter, typer.Exit, SystemExit:
            raise
        except BaseException as error:
            if os.environ.get("SAPWOOD_DEBUG"):
                raise
            raise typer.Exit(_report(error)) from None

    return run
