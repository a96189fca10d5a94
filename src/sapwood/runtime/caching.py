"""This `cached_property` takes no lock, as from Python 3.12.

Python 3.11's has one lock for all instances. Threads would wait for each other's trees, and a process that is forked
while the lock is held would wait for ever.
"""

import functools
import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        def __init__(self, function):
            super().__init__(function)
            self.lock = nullcontext()
