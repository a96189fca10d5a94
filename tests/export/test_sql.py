import sqlite3
from datetime import datetime
from math import nan

import numpy as np
import pytest

import sapwood as sw
from sapwood.export.sql import expression as sql


def stump(cells, **settings):
    return sw.DecisionTreeClassifier(**settings).fit({"x": cells}, ["low"] + ["high"] * (len(cells) - 1))


def test_a_narrow_column_does_not_narrow_the_threshold(database):
    x = float(np.float32(0.1))
    tree = stump([x - 2e-12, x - 1e-12])
    database.load({"x": [x]}, ["REAL"])
    assert database.select(tree) == ["high"]


def test_decimals_integers_and_nan(database):
    tree = sw.DecisionTreeClassifier().fit({"x": [0.1, 0.1, 0.2]}, ["low", "low", "high"])
    for kind, cells in ("DECIMAL(9, 2)", [0.14, 0.15, 0.16]), ("INTEGER", [0, 1]), ("FLOAT8", [nan, 1.0]):
        database.load({"x": cells}, [kind])
        assert database.select(tree) == tree.predict({"x": cells}).tolist()


def test_an_absent_column_is_an_error(database):
    database.load({"other": [1.0]})
    for cells in [1, 2], ["a", "b"]:
        with pytest.raises(Exception, match=r"(?i)column:? \"?x"):
            database.select(stump(cells))


@pytest.mark.parametrize("name", ["sqlite", "duckdb"])
def test_a_column_that_ignores_case_does_not_merge_categories(name, request):
    database, tree = request.getfixturevalue(name), stump(["a", "A", "A"])
    database.load({"x": ["a", "A"]}, ["TEXT COLLATE NOCASE"])
    assert database.select(tree) == ["low", "high"]


def test_a_csv_imported_into_sqlite(sqlite):
    sqlite.load({"x": ["9", "10.5", "", "1e2"]})
    assert sqlite.select(stump([9, 11, 12])) == ["low", "high", "high", "high"]
    sqlite.load({"x": ["n/a"]})
    with pytest.raises(sqlite3.OperationalError, match="`x` must be a number, not n/a"):
        sqlite.select(stump([9, 11]))


def test_dates_in_sqlite(sqlite):
    tree = stump([datetime(2024, 1, 1), datetime(2024, 1, 2)])
    sqlite.load({"x": ["2024-01-01", "2024-01-01 12:00", "2024-01-01T12:00:00.000001Z", "2024-01-01 11:30-01:00"]})
    assert sqlite.select(tree) == ["low", "low", "high", "high"]
    for cell in 1704067200, "01/02/2024", "2024-13-01":
        sqlite.load({"x": [cell]})
        with pytest.raises(sqlite3.OperationalError, match="must be ISO 8601 text"):
            sqlite.select(tree)


def test_sqlite_reads_every_constant_exactly(sqlite):
    random = np.random.default_rng(0)
    numbers = [
        *random.integers(0, 0x7FF << 52, 1000).view(float),
        *(random.normal(size=1000) * 100).round(7),
        1e22,
        0.0,
    ]
    for number in map(float, numbers):
        assert sqlite.link.execute(f"SELECT {sql.DIALECTS['sqlite'].number(number)}").fetchone() == (number,)


def test_a_bushy_forest_fits_sqlites_parser_with_room_for_a_query_around_it(sqlite):
    x = np.arange(2**13)
    forest = sw.RandomForestRegressor(2, bootstrap=False).fit({"x": x}, x)
    sqlite.load({"x": x[::37].tolist()})
    query = f"SELECT y FROM (SELECT place, round({sw.export_sql(forest)}) AS y FROM cases) ORDER BY place"
    assert [y for (y,) in sqlite.link.execute(query)] == x[::37].tolist()


def test_the_deepest_tree_that_divides_rows(database, monkeypatch):
    monkeypatch.setattr(sql, "MAX_DIVIDED_DEPTH", 20)
    X = {f"x{i}": np.arange(200) // 4 == i for i in range(21)}
    y, rows = np.arange(200) < 84, {name: [None, False, True] for name in X}
    tree = sw.C45Classifier(pruning=None, max_depth=20).fit(X, y)
    database.load(rows)
    assert database.select(tree, probability_of=False) == tree.predict_proba(rows)[:, 0].tolist()
    with pytest.raises(ValueError, match="at most 20 deep, and this one is 21"):
        database.select(tree.set_params(max_depth=None).fit(X, y))


def test_renamed_columns(database):
    tree = sw.DecisionTreeRegressor().fit({"age": [0, 0, 1], "Age": [0, 1, 0]}, [1, 2, 3])
    database.load({"age": [0, 0, 1], "other": [0, 1, 0]})
    assert database.select(tree, columns={"Age": "other"}) == [1, 2, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dialect": "mysql"}, "dialect must be one of 'sqlite'"),
        ({"probability_of": "middle"}, "must be a class, such as 'high'"),
        ({"output": 1}, "from 0 to 0"),
        ({"columns": {"y": "x"}}, r"renames \['y'\]"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        sw.export_sql(stump([1, 2]), **options)


def test_limits_are_named(monkeypatch):
    x = np.arange(1700)
    with pytest.raises(ValueError, match="PostgreSQL allows 1,664 columns"):
        sw.export_sql(sw.RandomForestClassifier(2, max_depth=1).fit({"x": x}, x), "postgresql")
    monkeypatch.setattr(sql, "MAX_TESTS", 100)
    with pytest.raises(ValueError, match="more than 100 tests in SQL"):
        sw.export_sql(sw.DecisionTreeRegressor().fit({"x": x}, x), "duckdb")
