"""Classes, numeric targets and weights."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from sapwood.data.targets import check_weights, encode_classes, encode_numbers

CONTAINERS = {
    "list": list,
    "rows": lambda values: [[value] for value in values],
    "array": np.array,
    "objects": lambda values: np.array(values, dtype=object),
    "pandas": pd.Series,
    "pandas nullable": pd.array,
    "pandas categorical": lambda values: pd.Series(values, dtype="category"),
    "pandas frame": lambda values: pd.DataFrame({"y": values}),
    "polars": pl.Series,
    "polars frame": lambda values: pl.DataFrame({"y": values}),
    "arrow": pa.array,
    "arrow dictionary": lambda values: pa.array(values).dictionary_encode(),
    "arrow table": lambda values: pa.table({"y": values}),
}
every = pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)


@every
@pytest.mark.parametrize("labels", [["c", "a", "b", "c"], [2**60 + 1, -1, 2**60], [2.0, 1.0], [True, False]])
def test_classes_are_sorted(make, labels):
    (classes,), codes = encode_classes(make(labels), len(labels))
    assert classes.tolist() == sorted(set(labels))
    assert codes.dtype == np.int32
    assert classes[codes].tolist() == [[label] for label in labels]


@pytest.mark.parametrize(
    "y",
    [
        ["b", "aa"],
        [1, 0],
        [1.0, 0.0],
        [True, False],
        np.array([1, 0], "u1"),
        np.array(["b", "a"]),
        pd.Series(["b", "a"]),
    ],
)
def test_classes_keep_their_dtype(y):
    assert encode_classes(y, 2)[0][0].dtype == np.asarray(y).dtype


def test_unused_categories_are_not_classes():
    (classes,), codes = encode_classes(pd.Categorical(["z", "a"], ["z", "m", "a"], ordered=True), 2)
    assert (classes.tolist(), codes.tolist()) == (["a", "z"], [[1], [0]])


@pytest.mark.parametrize("y", [[["b", 1], ["a", 5]], pl.DataFrame({"p": ["b", "a"], "q": [1, 5]})])
def test_each_output_has_its_own_classes(y):
    classes, codes = encode_classes(y, 2)
    assert ([each.tolist() for each in classes], codes.tolist()) == ([["a", "b"], [1, 5]], [[1, 0], [0, 1]])


@every
def test_numbers_and_weights(make):
    values = [1e9 + 0.5, 0.0]
    assert encode_numbers(make(values), 2).tolist() == [[1e9 + 0.5], [0]]
    assert check_weights(make(values), 2).tolist() == values


def test_numbers_are_float64_in_c_order():
    y = encode_numbers(np.array([[1, 2], [3, 4]], dtype=np.int8, order="F"), 2)
    assert (y.dtype, y.flags.c_contiguous, y.tolist()) == (np.float64, True, [[1, 2], [3, 4]])


def test_weights_may_be_absent_or_one_number_and_are_copied():
    assert check_weights(None, 2) is None
    assert check_weights(3, 2).tolist() == [3, 3]
    weights = np.ones(2)
    assert not np.shares_memory(check_weights(weights, 2), weights)


@every
@pytest.mark.parametrize(
    ("read", "value"), [(encode_classes, "a"), (encode_classes, 1), (encode_numbers, 0.5), (check_weights, 1)]
)
def test_a_missing_value_is_named(make, read, value):
    with pytest.raises(ValueError, match="NaN or a missing value in row 1"):
        read(make([value, None]), 2)


@pytest.mark.parametrize(
    ("read", "values", "message"),
    [
        (encode_classes, None, "requires y to be passed, but the target y is None"),
        (encode_classes, [1], "X has 2 rows, but y has 1"),
        (encode_classes, [1, 0.5], "Unknown label type: continuous. y is 0.5 in row 1"),
        (encode_classes, [1, "a"], "Unknown label type: y holds mostly numbers, but row 1 is 'a'"),
        (encode_classes, [1, np.inf], "Input y contains infinity in row 1"),
        (encode_classes, [None, None], "missing value in row 0"),
        (encode_classes, np.array([1j, 2j]), "Complex data not supported"),
        (encode_classes, np.empty((2, 0)), "no columns"),
        (encode_numbers, {"p": [1, 2], "q": [1, -np.inf]}, "Column 'q' of y contains infinity"),
        (encode_numbers, [1, "a"], "y must be numbers, but row 1 is 'a'.*classifier"),
        (encode_numbers, [date(2020, 1, 1)] * 2, "y must be numbers"),
        (encode_numbers, np.ones((2, 1, 1)), "y has 3 dimensions"),
        (check_weights, [1, -2], "sample_weight: row 1 is -2"),
        (check_weights, [0, 0], "sample_weight is zero"),
        (check_weights, np.nan, "sample_weight contains NaN"),
        (check_weights, [1, 2, 3], "sample_weight has 3"),
        (check_weights, np.ones((2, 2)), "sample_weight has 2 columns"),
    ],
)
def test_refused(read, values, message):
    with pytest.raises(ValueError, match=message):
        read(values, 2)


def test_sparse_targets_are_refused():
    with pytest.raises(TypeError, match="y is sparse"):
        encode_classes(sparse.csr_array(np.eye(2)), 2)
