"""What one column tells of another."""

from typing import Any

import numpy as np

from sapwood.analysis.measures.gains import Measured, measure_node
from sapwood.data.series import read_column
from sapwood.data.source import open_table
from sapwood.estimators.textbook import HuntClassifier
from sapwood.explain.arguments import check_choice


def information_gain(x: Any, y: Any, sample_weight: Any = None) -> float:
    """H(y) − H(y | x) in bits: the gain of a test with a branch for each distinct value of `x`.

    Numbers count as categories, and missing values as one more. For a threshold's gain, see `split_table`.

    >>> from sapwood.datasets import load_tennis
    >>> days = load_tennis()
    >>> round(information_gain(days["outlook"], days["play"]), 3)
    0.247
    """
    return _split_by_value(x, y, sample_weight).gain


def mutual_information(x: Any, y: Any, sample_weight: Any = None) -> float:
    """The same number as `information_gain`. It is symmetric in `x` and `y`.

    >>> mutual_information(["a", "a", "b", "b"], [0, 0, 1, 1])
    1.0
    """
    return information_gain(x, y, sample_weight)


def gain_ratio(x: Any, y: Any, sample_weight: Any = None, *, split_information: str = "entropy") -> float:
    """`information_gain` over the entropy of `x`, or with "log_branches" over log₂ of its number of values.

    It is 0 where `x` has one value.

    >>> gain_ratio(["a", "b", "c", "d"], [0, 0, 1, 1])
    0.5
    """
    return _split_by_value(x, y, sample_weight, split_information).gain_ratio


def _codes(values: Any, name: str) -> Any:
    source = open_table(values, name, allow_1d=True)
    if source.shape[1] != 1 or not source.shape[0]:
        raise ValueError(f"{name} must be one column with some rows, but has shape {source.shape}. Pass one column.")
    cells = read_column(source.column(0), name).distinct()
    numbers: dict[Any, int] = {}
    codes = [numbers.setdefault(level, len(numbers)) for level in cells.levels()]
    return np.nan_to_num(cells.expand(np.array(codes, np.float64)), nan=len(numbers))


def _split_by_value(x: Any, y: Any, sample_weight: Any, split_information: str = "entropy") -> Measured:
    check_choice("split_information", split_information, "entropy", "log_branches")
    x, y = _codes(x, "x"), _codes(y, "y")
    if len(x) != len(y):
        raise ValueError(f"x has {len(x)} rows, but y has {len(y)}. Pass columns of the same length.")
    stump = HuntClassifier(
        criterion="entropy", max_depth=1, categorical_features=[0], split_information=split_information
    )
    return measure_node(stump.fit(x[:, None], y, sample_weight).tree_.root, split_information)
