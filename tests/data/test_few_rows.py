"""A few rows are encoded cell by cell, with the same result, warning or error as by column."""

import warnings
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from sapwood.data import encode as module
from sapwood.data.encode import encode, learn_schema
from sapwood.runtime.warning import warn

TRAINING = {
    "text": ["a", "b", None],
    "forgotten": ["a", "b", "c"],
    "number": [0.1, 2.0, None],
    "flag": [True, False, True],
    "code": [1, 2, 0.1],
    "mixed": ["a", 1, 2],
    "day": [date(2020, 1, 1), date(2021, 1, 1), None],
    "empty": [None] * 3,
}
SCHEMA = learn_schema(TRAINING, ["code", "mixed"])[0].forgetting([1])
ODD = [None, np.nan, pd.NA, pd.NaT, "a", "A", "z", "", 1, 7, 2.0, 0.1, np.float32(0.1), np.int64(2), True, np.True_]
ODD += [np.inf, 2**53 + 1, 10**30, Decimal("0.1"), date(2020, 5, 5), datetime(2020, 1, 1, 5), timedelta(1), b"a", [1]]
CONTAINERS = {
    "dicts": lambda rows: rows,
    "lists": lambda rows: [list(row.values()) for row in rows],
    "columns": lambda rows: {name: [row[name] for row in rows] for name in rows[0]},
    "pandas": pd.DataFrame,
    "nullable": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "categories": lambda rows: pd.DataFrame(rows).astype("category"),
    "polars": pl.DataFrame,
    "arrow": pa.Table.from_pylist,
}


def outcome(X):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return str(encode(X, SCHEMA, warn=warn).astype(float).tolist()), [str(each.message) for each in caught]
        except (ValueError, TypeError) as error:
            return str(error)


@pytest.mark.parametrize("container", CONTAINERS)
def test_cells_and_columns_agree(container, monkeypatch):
    random, compared = np.random.default_rng(0), 0
    for trial in range(len(ODD) * len(TRAINING)):
        rows = [{name: own[random.integers(3)] for name, own in TRAINING.items()} for _ in range(random.choice([1, 3]))]
        for row in rows:
            row["mixed"] = rows[0]["mixed"]
        rows[-1][list(TRAINING)[trial % len(TRAINING)]] = ODD[trial // len(TRAINING)]
        if container != "lists" and trial % 3 == 0:
            rows = [dict(reversed(row.items())) | {"extra": 1} for row in rows]
        try:
            X = CONTAINERS[container](rows)
        except Exception:  # the library cannot hold such a mixture
            continue
        with monkeypatch.context() as patch:
            patch.setattr(module, "FEW_ROWS", 0)
            expected = outcome(X)
        assert outcome(X) == expected, rows
        compared += 1
    assert compared > 100
