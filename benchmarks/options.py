"""What the command line asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

import joblib

from benchmarks.libraries import LIBRARIES


@dataclass(frozen=True)
class Options:
    libraries: Sequence[str]
    only: Sequence[str] | None = None
    trees: int | None = None
    repeats: int | None = None
    threads: int = joblib.cpu_count()
    unseen: bool = False

    @property
    def alike(self):
        """The libraries that have scikit-learn's own parameters."""
        return [name for name in self.libraries if not LIBRARIES[name].adapter]

    def offered(self, workloads):
        """The tuning workloads or the unseen ones, never both."""
        return {name: each for name, each in workloads.items() if getattr(each, "unseen", False) == self.unseen}

    def select(self, workloads):
        return {name: each for name, each in self.offered(workloads).items() if not self.only or name in self.only}
