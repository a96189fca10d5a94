"""Every container gives the same schema and matrix, at fit and at prediction."""

import enum
import pickle
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from sapwood.data.encode import encode, learn_schema
from sapwood.data.schema import Holds, Kind

NAN = np.nan
DAY = 86_400e6
PLUS_TWO = timezone(timedelta(hours=2))


def rows(columns):
    return [list(row) for row in zip(*columns.values(), strict=True)]


NAMED = {
    "dict": dict,
    "records": lambda columns: [dict(zip(columns, row, strict=True)) for row in rows(columns)],
    "pandas": pd.DataFrame,
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas on arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow in chunks": lambda columns: pa.Table.from_batches(pa.table(columns).to_batches(max_chunksize=2)),
    "arrow batch": pa.record_batch,
}
ALL = NAMED | {"rows": rows, "objects": lambda columns: np.array(rows(columns), dtype=object)}
named = pytest.mark.parametrize("make", NAMED.values(), ids=NAMED)
every = pytest.mark.parametrize("make", ALL.values(), ids=ALL)

# Two values, their kind and levels, and their encodings.
COLUMNS = {
    "floats": ([0.1, -np.inf], Kind.CONTINUOUS, (), [0.1, -np.inf]),
    "integers": ([1_700_000_001, -3], Kind.CONTINUOUS, (), [1_700_000_001, -3]),
    "decimals": ([Decimal("1.25"), Decimal("2.00")], Kind.CONTINUOUS, (), [1.25, 2]),
    "booleans": ([True, False], Kind.BOOLEAN, (), [1, 0]),
    "text": (["東京", ""], Kind.NOMINAL, ("", "東京"), [1, 0]),
    "digits": (["9", "10"], Kind.NOMINAL, ("10", "9"), [1, 0]),
    "days": ([date(1970, 1, 3), date(1969, 12, 31)], Kind.DATE, (), [2 * DAY, -DAY]),
    "moments": ([datetime(1970, 1, 2), datetime(1970, 1, 1, microsecond=7)], Kind.DATE, (), [DAY, 7]),
    "zoned": ([datetime(1970, 1, day, 2, tzinfo=PLUS_TWO) for day in (1, 2)], Kind.DATE, (), [0, DAY]),
    "durations": ([timedelta(minutes=2), timedelta(milliseconds=1)], Kind.CONTINUOUS, (), [120, 0.001]),
    "times": ([time(1, 0, 1), time(0)], Kind.CONTINUOUS, (), [3601, 0]),
}


@every
@pytest.mark.parametrize(("values", "kind", "levels", "expected"), COLUMNS.values(), ids=COLUMNS)
def test_each_type_of_column(make, values, kind, levels, expected):
    for cells, numbers in [(values, expected), ([None, *values, values[0]], [NAN, *expected, expected[0]])]:
        schema, matrix = learn_schema(make({"x": cells}))
        assert (schema.columns[0].kind, schema.columns[0].levels) == (kind, levels)
        assert_array_equal(matrix[:, 0], numbers)
        assert_array_equal(encode([[cell] for cell in cells], schema), matrix)
        for cell, number in zip(cells, numbers, strict=True):
            assert_array_equal(encode(make({"x": [cell]}), schema), [[number]])


@named
def test_a_mixed_table_has_one_schema(make):
    columns = {name: [*values, None] for name, (values, *_) in COLUMNS.items()}
    schema, matrix = learn_schema(make(columns))
    assert schema.named
    assert schema.names == list(COLUMNS)
    assert schema == learn_schema(columns)[0] == pickle.loads(pickle.dumps(schema))
    assert_array_equal(matrix.T, [[*expected, NAN] for *_, expected in COLUMNS.values()])


@settings(max_examples=25, deadline=None)
@given(st.lists(st.none() | st.text("ab é東", max_size=2), min_size=1, max_size=12))
def test_codes_decode_to_the_text(cells):
    for make in ALL.values():
        schema, matrix = learn_schema(make({"x": cells}))
        levels = schema.columns[0].levels
        assert levels == tuple(sorted(set(cells) - {None}))
        assert [None if np.isnan(code) else levels[int(code)] for code in matrix[:, 0]] == cells


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("first_column", [[1, 2], [NAN, 2], [NAN, NAN]])
def test_float_arrays_are_not_copied(dtype, order, first_column):
    X = np.array(np.c_[first_column, [3, 4]], dtype=dtype, order=order)
    X.flags.writeable = False
    schema, matrix = learn_schema(X)
    assert matrix is X
    assert encode(X, schema) is X
    assert (schema.named, schema.names) == (False, ["feature_0", "feature_1"])


@pytest.mark.parametrize("make", [np.asarray, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "f2", "f4", "i4", "u8", "f8"])
def test_float32_is_used_only_where_it_is_exact(make, dtype):
    matrix = learn_schema(make(np.eye(2, dtype=dtype)))[1]
    assert matrix.dtype == (np.float64 if dtype in ("i4", "u8", "f8") else np.float32)
    assert_array_equal(matrix, np.eye(2))


GRID = np.arange(12.0).reshape(3, 4)


@pytest.mark.parametrize(
    "X",
    [
        GRID.astype(">f8"),
        GRID.repeat(2, axis=1)[:, ::2],
        np.frombuffer(b"\0" + GRID.tobytes(), offset=1).reshape(3, 4),
        GRID.view(np.matrix),
        np.rec.fromarrays(GRID.T),
        list(GRID),
        tuple(map(tuple, GRID.tolist())),
        pd.DataFrame(GRID, index=[5, 5, 1]).astype(pd.SparseDtype(float, 0)),
    ],
)
def test_unusual_layouts(X):
    matrix = learn_schema(X)[1]
    assert type(matrix) is np.ndarray
    assert matrix.dtype == np.float64
    assert matrix.flags.aligned
    assert matrix.flags.forc
    assert_array_equal(matrix, GRID)


@pytest.mark.parametrize("dtype", ["U", "S", "T"])
def test_string_arrays(dtype):
    schema, matrix = learn_schema(np.array([["b"], ["a"]], dtype=dtype))
    assert (schema.columns[0].levels, matrix.tolist()) == (("a", "b"), [[1], [0]])


@pytest.mark.parametrize(
    "blank", [None, NAN, np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "s"), np.ma.masked]
)
def test_spellings_of_missing(blank):
    matrix = learn_schema([[blank] * 4, [2, "a", True, date(1970, 1, 2)]])[1]
    assert_array_equal(matrix, [[NAN] * 4, [2, 0, 1, DAY]])


@pytest.mark.parametrize(("dtype", "second"), [(int, 2), (float, 2), ("U1", 0), ("M8[us]", 2)])
def test_masked_cells_are_missing(dtype, second):
    X = np.ma.array(np.array([[1], [2]]).astype(dtype), mask=[[True], [False]])
    assert_array_equal(learn_schema(X)[1], [[NAN], [second]])


@pytest.mark.parametrize("X", [[[None], [None]], np.full((2, 1), NAN), pl.DataFrame({"x": [None]}, {"x": pl.String})])
@pytest.mark.parametrize("later", ["a", date(2020, 1, 1), [1, 2]])
def test_a_column_that_was_all_missing_may_hold_anything(X, later):
    schema, matrix = learn_schema(X)
    assert np.isnan(matrix).all()
    assert_array_equal(encode([[later]], schema), [[NAN]])


@pytest.mark.parametrize("dtype", [pl.Null, pl.Float64, pl.Int8, pl.String, pl.Categorical, pl.Enum(["q"]), pl.Date])
def test_an_all_missing_column_fits_every_kind(dtype):
    schema = learn_schema({name: values for name, (values, *_) in COLUMNS.items()})[0]
    blank = pl.DataFrame({name: pl.Series([None], dtype=dtype) for name in COLUMNS})
    for X in blank, blank.to_arrow(), blank.to_pandas():
        assert np.isnan(encode(X, schema)).all()


def arrow_categories(values, levels, ordered):
    codes = pa.array([None if value is None else levels.index(value) for value in values], pa.uint8())
    return pa.table({"x": pa.DictionaryArray.from_arrays(codes, levels, ordered=ordered)})


CATEGORIES = {
    "pandas": lambda *args: pd.DataFrame({"x": pd.Categorical(*args)}),
    "dict": lambda *args: {"x": pd.Categorical(*args)},
    "arrow": arrow_categories,
    "pandas on arrow": lambda *args: arrow_categories(*args).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda values, levels, ordered: pl.DataFrame(
        {"x": values}, {"x": pl.Enum(levels) if ordered else pl.Categorical}
    ),
}


@pytest.mark.parametrize("make", CATEGORIES.values(), ids=CATEGORIES)
@pytest.mark.parametrize(
    ("ordered", "kind", "levels", "codes", "later"),
    [
        (False, Kind.NOMINAL, ("high", "low"), [0, NAN, 1], [1, NAN, NAN, 0]),
        (True, Kind.ORDINAL, ("low", "mid", "high"), [2, NAN, 0], [0, 1, NAN, 2]),
    ],
)
def test_categoricals_are_matched_by_value(make, ordered, kind, levels, codes, later):
    schema, matrix = learn_schema(make(["high", None, "low"], ["low", "mid", "high"], ordered))
    assert (schema.columns[0].kind, schema.columns[0].levels) == (kind, levels)
    assert_array_equal(matrix[:, 0], codes)
    values = ["low", "mid", "new", "high"]
    for X in {"x": values}, make(values, ["new", "high", "unused", "mid", "low"], not ordered):
        assert_array_equal(encode(X, schema)[:, 0], later)


def test_arrow_chunks_with_their_own_dictionaries():
    chunks = [pa.array(values).dictionary_encode() for values in (["b", "a"], ["c", None, "b"])]
    assert_array_equal(learn_schema(pa.table({"x": pa.chunked_array(chunks)}))[1][:, 0], [1, 0, 2, NAN, 1])


def test_arrow_string_views():
    assert learn_schema(pa.table({"x": pa.array(["b", "a"], pa.string_view())}))[1].tolist() == [[1], [0]]


def test_intervals():
    schema, matrix = learn_schema({"x": pd.cut([50, 3, NAN], [0, 5, 10, 100])})
    assert (schema.columns[0].kind, schema.columns[0].levels) == (Kind.ORDINAL, ("(0, 5]", "(5, 10]", "(10, 100]"))
    assert_array_equal(matrix[:, 0], [2, 0, NAN])
    assert encode([[pd.Interval(5.0, 10.0)]], schema).tolist() == [[1]]


def test_periods_and_enum_members():
    color = enum.Enum("Color", {"RED": "red"})
    schema, matrix = learn_schema(pd.DataFrame({"month": [pd.Period("1970-02")], "color": [color.RED]}))
    assert (matrix.tolist(), schema.columns[1].levels) == ([[31 * DAY, 0]], ("red",))


def test_many_categories():
    text = [f"{i:04}" for i in range(5000)]
    assert_array_equal(learn_schema(pl.DataFrame({"x": text[::-1]}))[1][:, 0], np.arange(5000)[::-1])


@named
@pytest.mark.parametrize("choice", [["zip"], [1], [False, True, False], np.array([1]), pd.Index(["zip"])])
def test_listed_columns_are_nominal(make, choice):
    schema, matrix = learn_schema(make({"n": [5, 6, 7], "zip": [30, 3, None], "text": ["a", "b", "a"]}), choice)
    assert [column.kind for column in schema.columns] == [Kind.CONTINUOUS, Kind.NOMINAL, Kind.NOMINAL]
    assert repr(schema.columns[1].levels) == "(3, 30)"
    assert_array_equal(matrix[:, 1], [1, 0, NAN])
    assert_array_equal(encode([[0, 3.0, "a"], [0, 4, "a"]], schema)[:, 1], [0, NAN])


def test_a_listed_column_of_an_array_is_encoded_on_a_copy():
    X = np.array([[7.0, 7.0], [2.5, 2.5]])
    schema, matrix = learn_schema(X, [0])
    assert matrix.tolist() == encode(X, schema).tolist() == [[1, 7], [0, 2.5]]
    assert X[0, 0] == 7


def test_a_listed_column_may_mix_types():
    schema, matrix = learn_schema([["5+"], [1], [2]], [0])
    assert (schema.columns[0].levels, matrix.tolist()) == ((1, 2, "5+"), [[2], [0], [1]])
    assert encode(np.array([[2.0]]), schema).tolist() == [[1]]


@pytest.mark.parametrize(("choice", "expected"), [("from_dtype", [1, 0]), (None, [30, 3]), ([], [30, 3])])
def test_numeric_categoricals(choice, expected):
    assert learn_schema(pd.DataFrame({"x": pd.Categorical([30, 3])}), choice)[1][:, 0].tolist() == expected


@named
def test_columns_are_matched_by_name(make):
    schema = learn_schema({"age (years)": [1, 2], "age-years": [3, 4]})[0]
    for extra in [0.5], [[1, 2]]:
        assert encode(make({"age-years": [7.0], "extra": extra, "age (years)": [5.0]}), schema).tolist() == [[5, 7]]
    assert encode(pd.DataFrame([[5, 7]]), schema).tolist() == [[5, 7]]


def test_numbers_are_names_unless_they_only_count_the_columns():
    schema = learn_schema(pd.DataFrame({2022: [1], 2021: ["x"]}))[0]
    assert (schema.named, schema.names) == (True, ["2022", "2021"])
    assert encode(pd.DataFrame({2021: ["x"], 2020: [9], 2022: [4]}), schema).tolist() == [[4, 0]]
    with pytest.raises(ValueError, match=r"lacks.*'2021'"):
        encode(pd.DataFrame({2022: [4], 2023: ["x"]}), schema)
    schema = learn_schema(pd.DataFrame([[1, "x"]]))[0]
    assert (schema.named, schema.names) == (False, ["feature_0", "feature_1"])
    assert encode({"p": [4], "q": ["x"]}, schema).tolist() == [[4, 0]]
    assert encode(pd.DataFrame({1: ["x"], 0: [4]}), schema).tolist() == [[4, 0]]


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_dates_in_another_unit_or_zone(unit):
    moment = datetime(2024, 5, 6, 7, 8, 9, tzinfo=UTC)
    schema = learn_schema({"x": [moment]})[0]
    assert schema.columns[0].holds is Holds.ZONED_DATES
    frame = pd.DataFrame({"x": pd.Series([moment]).dt.tz_convert("Asia/Tokyo").dt.as_unit(unit)})
    for X in frame, pl.from_pandas(frame), pa.table(frame), frame.astype(object):
        assert encode(X, schema).tolist() == [[moment.timestamp() * 1e6]]


@pytest.mark.parametrize("make", [rows, ALL["pandas objects"], pl.DataFrame, pa.table])
@pytest.mark.parametrize("tail", [[], [None]])
def test_large_integers(make, tail):
    close = make({"x": [2**60, 2**60 + 1, *tail]})
    with pytest.raises(ValueError, match=r"Column '(x|feature_0)' holds integers so large"):
        learn_schema(close)
    assert learn_schema(close, [0])[0].columns[0].levels == (2**60, 2**60 + 1)
    assert learn_schema(make({"x": [2**60 + 1, 2**61, *tail]}))[1][:2, 0].tolist() == [2.0**60, 2.0**61]


def test_nanoseconds_are_dropped_where_that_merges_nothing():
    assert learn_schema(np.array([[1001], [2999]], dtype="M8[ns]"))[1].tolist() == [[1], [2]]


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        ([], ValueError, "0 sample"),
        (pd.DataFrame({"a": []}), ValueError, "0 sample"),
        (np.empty((12, 0)), ValueError, r"0 feature\(s\) \(shape=\(12, 0\)\) while a minimum of 1 is required."),
        (None, ValueError, "X must be an array, a list or a table, not None"),
        ("data.csv", ValueError, "not 'data.csv'"),
        ([1, 2], ValueError, "Reshape your data"),
        (["ab", "cd"], ValueError, "Reshape your data"),
        (np.ones(2), ValueError, "Reshape your data"),
        (pl.Series([1]), ValueError, "Reshape your data"),
        (np.ones((2, 2, 2)), ValueError, "3 dimensions"),
        ([[1, 2], [3]], ValueError, "Row 1 of X is not a list of 2 values"),
        ({"a": 1}, ValueError, "list of one dict"),
        ({"a": [1], "b": [1, 2]}, ValueError, "'b' of X has 2 rows, but 'a' has 1"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ValueError, "more than one column named 'a'"),
        (pa.table([[1], [2]], names=["a", "a"]), ValueError, "more than one column named 'a'"),
        (np.array([[1j]]), ValueError, "Complex data not supported"),
        (pd.DataFrame({"z": [1j]}), ValueError, "Complex data not supported: Column 'z'"),
        (pl.DataFrame({"a": [None, [1]]}), TypeError, "'a' holds a list in row 1"),
        ([[1.5], [{"a": 1}]], TypeError, "argument must be .* string.* number"),
        ([[1.5], [(1, 2)]], TypeError, "tuple in row 1"),
        ({"age": [1, 1, "n/a", 1, "?"]}, ValueError, "'age' holds mostly numbers, but row 2 is 'n/a'"),
        ({"t": [datetime(2020, 1, 1), datetime(2020, 1, 1, tzinfo=UTC)]}, ValueError, "without a time zone, but row 1"),
        (np.array([[0, 2**63], [0, 2**63 + 1]], dtype="u8"), ValueError, "'feature_1' holds integers so large"),
        ([[0.5], [2**70], [2**70 + 1]], ValueError, "integers so large"),
        ([[-1], [2**63], [2**63 + 1]], ValueError, "integers so large"),
        ({"t": np.array([1001, 1002], dtype="M8[ns]")}, ValueError, "'t' holds dates too close"),
        (sparse.csr_array(np.eye(2) * 1j), ValueError, "omplex"),
        (pl.LazyFrame({"a": [1]}), TypeError, "collect"),
    ],
)
def test_refused_at_fit(X, error, message):
    with pytest.raises(error, match=message):
        learn_schema(X)


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        (None, r"'b' holds text \(row 0 is 'x'\), but categorical_features is None"),
        (["c"], "names 'c', which X does not have. Choose from 'a', 'b'"),
        ([True], "needs 2 values"),
        *[(bad, "categorical_features must be") for bad in ("a", 0, [2], [-1], [0.5], ["a", 1])],
    ],
)
def test_bad_categorical_features(choice, message):
    with pytest.raises(ValueError, match=message):
        learn_schema({"a": [1], "b": ["x"]}, choice)


@pytest.mark.parametrize(
    ("fitted", "X", "message"),
    [
        (1, {"y": [1]}, "fitted on: 'x'. It has 'y'"),
        (1, np.ones((1, 2)), r"X has 2 features, but \w+ is expecting 1 features as input"),
        (1, {"x": [1, None, "two"]}, "'x' held numbers .*row 2 is 'two'"),
        (1, pl.DataFrame({"x": [None, "2"]}), "'x' held numbers .*row 1 is '2'"),
        (1, {"x": [date(2020, 1, 1)]}, "now holds dates"),
        ("7", np.array([[7.0]]), "'x' held text .* now holds numbers"),
        (date(2020, 1, 1), np.array([[7.0]]), "held dates"),
        (date(2020, 1, 1), {"x": ["2020-01-01"]}, "held dates .* now holds text"),
        (datetime(2020, 1, 1), pd.DataFrame({"x": [datetime(2020, 1, 1, tzinfo=UTC)]}), "now holds dates with a time"),
    ],
)
def test_refused_at_prediction(fitted, X, message):
    schema = learn_schema({"x": [fitted]})[0]
    with pytest.raises(ValueError, match=message):
        encode(X, schema)


def test_a_distant_date_keeps_its_place_beside_one_in_nanoseconds():
    days = [date(9999, 12, 31), pd.Timestamp("2021").as_unit("ns"), date(1500, 1, 1)]
    assert learn_schema({"day": days})[1][:, 0].argsort().tolist() == [2, 1, 0]


def test_durations_in_months_are_refused_by_name():
    with pytest.raises(ValueError, match=r"'term'.*months"):
        learn_schema({"term": np.array([1, 2], "m8[M]")})


def test_names_count_when_only_some_are_text():
    frame = pd.DataFrame({"u": [1, 2], 2024: [3, 4]})
    schema, matrix = learn_schema(frame)
    assert schema.names == ["u", "2024"]
    assert encode(frame[[2024, "u"]], schema).tolist() == matrix.tolist()


def test_named_tuples_and_series_are_matched_by_name():
    frame = pd.DataFrame({"a": [1, 2], "b": [3, 4]})
    schema, matrix = learn_schema(frame)
    for rows in list(frame[["b", "a"]].itertuples()), [row for _, row in frame[["b", "a"]].iterrows()]:
        assert encode(rows, schema).tolist() == matrix.tolist()
