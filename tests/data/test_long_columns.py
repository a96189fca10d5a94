"""Long columns are read on threads, and text by short cuts, with the results of the plain way."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from sapwood.data import series
from sapwood.data.encode import encode, learn_schema
from sapwood.runtime import threads

WORDS = ["ash", "birch", "cedar", None]
FORMS = {
    "pandas": pd.DataFrame,
    "objects": lambda columns: pd.DataFrame(columns).astype({"kind": object}),
    "reversed objects": lambda columns: pd.DataFrame(columns, dtype=object)[::-1].copy()[::-1],
    "polars": pl.DataFrame,
    "polars categories": lambda columns: pl.DataFrame(columns, schema_overrides={"kind": pl.Categorical}),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_every_form_gives_the_codes_of_lists(form, n_jobs, monkeypatch):
    monkeypatch.setattr(series, "_ROWS_FOR_THREADS", 1)
    random = np.random.default_rng(0)
    # Half of the words are equal to others without being the same object.
    kinds = [(word := WORDS[i % 4]) and ("".join(word) if i > 3 else word) for i in random.integers(8, size=300)]
    columns = {"kind": kinds, "height": [None if i % 7 == 0 else i / 4 for i in range(300)]}
    schema, expected = learn_schema(columns)
    learned, matrix = learn_schema(FORMS[form](columns), n_jobs=n_jobs)
    assert learned.columns[0].levels == ("ash", "birch", "cedar")
    assert_array_equal(matrix, expected)
    assert_array_equal(encode(FORMS[form](columns), schema, n_jobs=n_jobs), expected)


def test_the_first_bad_column_is_named_whatever_thread_reads_it(monkeypatch):
    monkeypatch.setattr(series, "_ROWS_FOR_THREADS", 1)
    with pytest.raises(TypeError, match="Column 'b' holds a list"):
        learn_schema({"a": [1, 2], "b": [[1], [2]], "c": [{}, {}]}, n_jobs=3)


def test_a_column_that_is_refused_gives_the_threads_back(monkeypatch):
    monkeypatch.setattr(series, "_ROWS_FOR_THREADS", 1)
    schema, _ = learn_schema({"a": [1, 2], "b": [3, 4]})
    returned = []
    monkeypatch.setattr(threads, "return_pool", lambda pool, *_, **__: returned.append(pool.shutdown()))
    with pytest.raises(ValueError, match="Column 'a' held numbers") as kept_by_a_notebook:
        encode({"a": ["x"] * 99, "b": [3] * 99}, schema, n_jobs=3)
    assert kept_by_a_notebook.traceback
    assert len(returned) == 1
