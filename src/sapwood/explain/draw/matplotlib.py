"""Matplotlib is optional, so it is imported when a plot is asked for."""

from importlib import import_module
from typing import Any


def pyplot() -> Any:
    """The module `matplotlib.pyplot`."""
    try:
        return import_module("matplotlib.pyplot")
    except ImportError as error:
        raise ImportError("This needs Matplotlib. Install it with: pip install 'sapwood[plot]'") from error
