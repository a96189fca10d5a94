"""`Settings`: the engine's limits, and what a fit does before and after the engine."""

from dataclasses import dataclass

from sapwood.engine import Limits


@dataclass(frozen=True)
class Settings(Limits):
    """These are an estimator's parameters, worked out for one table."""

    ignored: tuple[int, ...] = ()  # columns that no node may test
    ccp_alpha: float = 0.0
