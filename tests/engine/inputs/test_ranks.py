import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sapwood.engine.inputs.dense_ranks import rank_dense
from sapwood.engine.inputs.matrix import matrix_struct


@pytest.mark.parametrize("n_rows", [1, 2, 97, 4096, 40_000])
@pytest.mark.parametrize(("dtype", "order"), [(np.float64, "C"), (np.float32, "F")])
def test_ranks_are_those_of_numpy(n_rows, dtype, order):
    random = np.random.default_rng(n_rows)
    normal, steps = random.normal(size=n_rows), random.integers(50, size=n_rows)
    columns = [
        normal,
        normal.round(1),
        normal.round(2),
        normal.round(3),  # too many values to hash
        normal * (steps > 20),
        np.where(steps > 15, abs(normal) * 1e-300 ** (steps % 2), -0.0),
        (steps > 47) * 300.0,
        steps - 7.0,
        steps * 1e7,
        np.where(random.random(n_rows) < 0.1, normal * 1e30, 1 + steps * 2.0**-52),  # ties in the leading bits
        np.round(normal, 1) + steps % 3 * 2.0**-50,
        random.choice([-np.inf, np.inf, 0.0, -0.0, 5e-324, 0.5], n_rows),
        np.full(n_rows, np.nan),
        np.full(n_rows, 0.1),
    ]
    columns += [np.where(random.random(n_rows) < 0.3, np.nan, column) for column in columns]
    check_ranks(np.array(np.column_stack(columns), dtype, order=order))


@pytest.mark.parametrize("n_columns", [16, 31, 33, 70, 600])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_wide_tables_of_small_whole_numbers_have_the_ranks_of_numpy(n_columns, dtype):
    random = np.random.default_rng(n_columns)
    matrix = random.integers(random.choice([1, 2, 3, 255], n_columns), size=(700, n_columns)).astype(dtype)
    matrix *= random.random(matrix.shape) < random.choice([0.02, 0.5, 1], n_columns)
    matrix[:, ::7] = np.where(random.random(matrix[:, ::7].shape) < 0.2, np.nan, matrix[:, ::7] - 3)
    for column, late in zip(range(20, n_columns, 40), [0.5, 300, np.inf, -np.inf] * 4, strict=False):
        matrix[690, column] = late
    check_ranks(matrix)


def check_ranks(matrix):
    n_rows, n_columns = matrix.shape
    ranks = rank_dense(matrix_struct(matrix), np.zeros(n_columns, bool), lambda task, inputs: list(map(task, inputs)))
    for column, values in zip(ranks.columns, matrix.T, strict=True):
        starts = np.arange(n_rows) * ranks.row_bytes + column["offset"]
        found = ranks.packed[starts[:, None] + np.arange(4)].view("<i4")[:, 0] & column["mask"]
        expected = np.where(np.isnan(values), 0, np.unique(values, return_inverse=True)[1] + 1)
        assert_array_equal(found, expected)
        assert (column["n_values"], column["has_missing"]) == (expected.max(), not expected.all())
        assert column["commonest"] == np.bincount(expected).argmax()
        assert column["n_commonest"] == np.bincount(expected).max()
