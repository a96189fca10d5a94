"""Check and read the arguments that texts and pictures share."""

from collections.abc import Callable, Iterable, Mapping, Sized
from numbers import Integral, Real
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_series

from sapwood.model.view import TreeView


def check_whole(parameter: str, value: Any, least: int = 0) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{parameter} must be a whole number of at least {least}. Got {value!r}.")


def check_choice(parameter: str, value: object, *choices: str | None) -> None:
    if not (isinstance(value, str | None) and value in choices):
        raise ValueError(f"{parameter} must be one of {list(choices)}. Got {value!r}.")


def read_limit(parameter: str, value: Any, least: int = 0) -> int | None:
    """A whole number, or None for no limit."""
    if value is None:
        return None
    check_whole(parameter, value, least)
    return int(value)


def read_feature_names(tree: TreeView, given: Any) -> list[str]:
    return tree.schema.names if given is None else read_list("feature_names", given, tree.n_features, "column")


def read_labels(tree: TreeView, class_names: Any) -> list[Any] | None:
    """Each output's labels; None in a regression."""
    classes = tree.task.classes
    if classes is None or class_names is None:
        return classes
    if len(classes) > 1:
        raise ValueError(f"class_names is for one output, but this tree has {len(classes)}. Leave it out.")
    return [read_list("class_names", class_names, len(classes[0]), "class in classes_")]


def read_list(
    parameter: str, given: Any, needed: int, thing: str, item: str = "name", read: Callable[[Any], str] = str
) -> list[str]:
    """An `item` for each `thing`."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise TypeError(f"{parameter} must be a list with a {item} for each {thing}. Got {given!r}.")
    items = list(map(read, given))
    if len(items) != needed:
        raise ValueError(f"{parameter} must contain {needed} {item}s, one for each {thing}, but has {len(items)}.")
    return items


def as_rows(X: Any) -> Any:
    """A lone row (a pandas Series, or a dict, list or array of values) as a table of one row; a table as it is."""
    if is_pandas_series(X):
        return X.to_frame().T.infer_objects()
    if isinstance(X, np.ndarray):
        return X[None] if X.ndim == 1 and not X.dtype.names else X
    if isinstance(X, list | tuple | Mapping) and getattr(X, "ndim", 1) == 1:  # one sparse format is a dict
        cells = X.values() if isinstance(X, Mapping) else X
        if cells and all(isinstance(cell, str | bytes) or not isinstance(cell, Sized) for cell in cells):
            return [X]
    return X


def check_share(parameter: str, value: Any, may_be_one: bool = False) -> None:
    if not (isinstance(value, Real) and (0 < float(value) < 1 or (may_be_one and value == 1))):
        raise ValueError(
            f"{parameter} must be a share above 0 and {'up to' if may_be_one else 'below'} 1. Got {value!r}."
        )
