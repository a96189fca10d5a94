"""What a picture says about each node, before anything is given a place."""

from dataclasses import dataclass, field
from typing import NamedTuple

INK, FAINT, RULE, TRACK, WHITE = "#1F2933", "#52606D", "#9AA5B1", "#E4E7EB", "#FFFFFF"


class Stretch(NamedTuple):
    """A coloured part of a bar, which runs from 0 to 1. With no length, it marks a point."""

    start: float
    end: float
    colour: str


@dataclass(slots=True)
class Box:
    """A node, and the branch that leads to it."""

    number: int | None  # in `tree_`; None if it stands for several
    parent: int  # its place in the list; −1 for the root
    share: float  # of the root's weight
    condition: str = ""
    whole_condition: str = ""
    heading: str = ""
    lines: list[str] = field(default_factory=list)
    bars: list[list[Stretch]] = field(default_factory=list)
    hover: str = ""
    fill: str = WHITE
    border: str = RULE
    branch: str = "#CBD2D9"
    is_cut: bool = False
    is_lit: bool = False


class Key(NamedTuple):
    """An entry of the legend."""

    words: str
    colour: str | None = None
    hover: str = ""
