"""Check and read the arguments that the pictures share."""

import re
from typing import Any

import numpy as np

from sapwood.explain.arguments import as_rows, read_labels, read_list
from sapwood.explain.draw.colours import class_colour
from sapwood.explain.draw.matplotlib import pyplot
from sapwood.explain.text.wording import word_value
from sapwood.model.view import TreeView


def check_flags(**flags: Any) -> None:
    for parameter, value in flags.items():
        if not isinstance(value, bool | np.bool_):
            raise TypeError(f"{parameter} must be True or False. Got {value!r}.")


def read_class_names(tree: TreeView, given: Any) -> list[list[str]]:
    """Each output's labels in words; none in a regression."""
    labels = read_labels(tree, None if isinstance(given, bool | np.bool_) else given) or []
    return [list(map(word_value, names.tolist() if isinstance(names, np.ndarray) else names)) for names in labels]


def read_colours(tree: TreeView, given: Any) -> list[str]:
    """A colour for each class; a regression has one."""
    needed = tree.max_n_classes
    if given is None:
        return [class_colour(index) for index in range(needed)]
    return read_list("fill_colors", given, needed, "class", "colour", _as_hex)


def _as_hex(colour: Any) -> str:
    if isinstance(colour, str) and re.fullmatch("#[0-9a-fA-F]{6}", colour):
        return colour
    try:
        return pyplot().matplotlib.colors.to_hex(colour)
    except ValueError:
        raise ValueError(f"fill_colors has {colour!r}, which is not a colour. Write one as '#0072B2'.") from None


def read_path(tree: TreeView, row: Any) -> set[int]:
    """The nodes that the row to highlight visits."""
    if row is None:
        return set()
    remedy = "highlight must be one row of X, such as X[:1], or a dict with a value for each column."
    try:
        leaves = tree.apply(as_rows(row))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{remedy} {error}") from error
    if len(leaves) != 1:
        raise ValueError(f"{remedy} Got {len(leaves):,} rows.")
    path = [int(leaves[0])]
    while path[-1]:
        path.append(int(tree.parent[path[-1]]))
    return set(path)
