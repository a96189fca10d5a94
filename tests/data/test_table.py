"""The table that Sapwood returns, and the tables that it ships."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_val_score, train_test_split

from sapwood.data.encode import learn_schema
from sapwood.data.table import Table
from sapwood.datasets import load_titanic

COLUMNS = {"name": [None, "a", "b"], "count": [1, 2, 3], "gain": [0.5, None, 2.0], "kept": [True, None, False]}


@pytest.fixture
def table():
    return Table(COLUMNS)


def test_columns_and_shape(table):
    assert (len(table), table.shape, table.columns) == (3, (3, 4), list(COLUMNS))
    assert table["count"].sum() == 6
    assert table.drop("name", "kept") == table[["count", "gain"]] != table
    assert pickle.loads(pickle.dumps(table)) == table
    with pytest.raises(KeyError, match="no column 'nme'"):
        table.drop("nme")


def test_a_new_column_must_have_the_same_length(table):
    table["more"] = [4, 5, 6]
    assert table["more"].sum() == 15
    with pytest.raises(ValueError, match="'bad' of the table has 1 rows"):
        table["bad"] = [1]


@pytest.mark.parametrize("rows", [[0, 2], np.array([0, -1]), np.array([True, False, True]), slice(None, None, 2)])
def test_selecting_rows(table, rows):
    assert dict(table[rows].items()) == {name: values[::2] for name, values in COLUMNS.items()}


def test_frames_keep_names_types_and_blanks(table):
    assert pl.DataFrame(table).equals(pl.DataFrame(COLUMNS))
    assert pl.DataFrame(table).dtypes == [pl.String, pl.Int64, pl.Float64, pl.Boolean]
    assert pa.table(table).equals(pa.table(COLUMNS))
    pd.testing.assert_frame_equal(pd.DataFrame(table), pd.DataFrame(COLUMNS))
    assert pd.DataFrame(table[:0]).shape == pl.DataFrame(table[:0]).shape == (0, 4)


def test_printing_aligns_and_escapes():
    table = Table({"<b>": ["東京", "a\nb", "x & y"], "n": [1.0, None, 12.5]})
    assert repr(table).splitlines() == ["<b>       n", "東京      1", "a\\nb", "x & y  12.5"]
    assert "<th>&lt;b&gt;</th>" in table._repr_html_()
    assert "<td>x &amp; y</td>" in table._repr_html_()


def test_a_long_table_prints_its_ends():
    lines = [line.strip() for line in repr(Table({"n": range(1000)})).splitlines()]
    assert lines[5:8] == ["4", "…", "995"]
    assert lines[-1].startswith("1,000 rows")


def test_scikit_learn_splits_a_table():
    X, y = load_titanic(return_X_y=True)
    _, test, _, rows = train_test_split(X, np.arange(len(X)), random_state=0)
    assert test == X[rows]
    assert cross_val_score(DummyClassifier(), X, y).mean() == pytest.approx(809 / 1309, abs=1e-3)


def test_titanic():
    table = load_titanic()
    X, y = load_titanic(return_X_y=True)
    assert (table.shape, table["survived"].sum(), (y == "survived").sum()) == ((1309, 12), 500, 500)
    schema, matrix = learn_schema(X)
    blanks = {name: count for name, count in zip(schema.names, np.isnan(matrix).sum(axis=0), strict=True) if count}
    assert blanks == {"age": 263, "fare": 1, "cabin": 1014, "embarked": 2, "home.dest": 564}
    assert schema.columns[schema.names.index("embarked")].levels == ("C", "Q", "S")


def test_no_frame_library_is_imported():
    script = """
import sys
from sapwood.data import encode, targets
from sapwood.datasets import load_titanic
X, y = load_titanic(return_X_y=True)
encode.learn_schema(X), targets.encode_classes(y, len(X))
assert not {"pandas", "polars", "pyarrow", "scipy", "sklearn", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
