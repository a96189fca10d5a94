"""Warn at the line of the user's code that called Sapwood, however deep the cause was found."""

import sys
import warnings
from types import FrameType


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame: FrameType | None = sys._getframe(1)
    level = 2
    while frame and frame.f_globals.get("__name__", "").startswith(("sapwood.", "functools")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, level)
