"""What the conformance suite leaves: how Python, ONNX and JSON look to a user, and refusals common to all."""

import json
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier
from support.export_cases import CASES, around, limits_of
from support.export_targets import Onnx, each_row

import sapwood as sw

EXPORTS = [sw.export_sql, sw.export_python, sw.export_onnx, sw.export_json, sw.to_sklearn]


@pytest.mark.parametrize("export", EXPORTS)
def test_what_is_no_fitted_model(export):
    with pytest.raises(NotFittedError):
        export(sw.RandomForestClassifier())
    with pytest.raises(TypeError, match="from_sklearn"):
        export(DecisionTreeClassifier().fit([[0]], [1]))


@pytest.mark.parametrize("export", EXPORTS)
def test_a_sum_that_overflows_is_refused(export):
    with pytest.raises(ValueError, match="overflow float64"):
        export(sw.RandomForestRegressor(2).fit([[0], [1]], [1.7e308, 1.6e308]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_onnx_takes_the_type_of_the_training_array(dtype, tmp_path):
    from onnx.helper import tensor_dtype_to_np_dtype

    sw.DecisionTreeClassifier().fit(np.eye(2, dtype=dtype), [0, 1]).save(tmp_path / "tree")
    (given,) = sw.export_onnx(sw.load(tmp_path / "tree")).graph.input
    assert tensor_dtype_to_np_dtype(given.type.tensor_type.elem_type) == dtype


@pytest.mark.parametrize("name", ["awkward text", "soft forest"])
def test_the_module_runs_with_no_package_installed(name, tmp_path):
    model, rows = CASES[name][0]()
    (tmp_path / "model.py").write_text(
        f"{sw.export_python(model)}\nprint(json.dumps(list(map(predict, ROWS))))".replace(
            "import datetime\n", f"import datetime, json\nfrom math import nan\nROWS = {each_row(rows)!r}\n"
        ),
        encoding="utf-8",
    )
    printed = subprocess.run([sys.executable, "-I", "-S", tmp_path / "model.py"], capture_output=True, check=True)
    assert json.loads(printed.stdout) == model.predict(rows).tolist()


def test_the_module_reads_cells_of_any_library():
    X = {"when": pd.to_datetime(["2024-01-01", "2024-01-03", "2024-01-03"]), "size": [1, 1, 2]}
    tree = sw.DecisionTreeRegressor().fit(X, [1, 5, 6])
    exec(sw.export_python(tree), module := {})
    for when in pd.Timestamp("2024-01-02"), np.datetime64("2024-01-03"), pd.NaT, np.datetime64("NaT", "s"):
        for size in np.float32(2), np.int8(1), np.True_, Decimal("1.5"), pd.NA:
            row = {"size": size, "when": when}
            assert module["predict"](row) == module["predict"]([when, size]) == tree.predict([row])[0]
    for row, message in [([None, "2"], "'size'"), ([datetime.now(UTC), 1], "'when'"), ([None], "needs 2 values")]:
        with pytest.raises(ValueError, match=message):
            module["predict"](row)


def test_onnx_takes_float32_without_narrowing_thresholds():
    X = np.random.default_rng(0).normal(size=(40, 1)).astype(np.float32)
    forest = sw.RandomForestRegressor(3, random_state=0).fit(X, np.arange(40))
    rows, session = np.c_[around(limits_of(forest))].astype(np.float32), Onnx().session(forest, dtype="float32")
    np.testing.assert_array_equal(session.run(None, {"X": rows})[0], forest.predict(rows))


@pytest.mark.parametrize("name", ["forest of numbers", "soft forest", "c45"])
@pytest.mark.parametrize("rows", [slice(1), slice(None)])
def test_onnx_gives_a_row_the_same_answer_in_any_batch(name, rows):
    model, table = CASES[name][0]()
    table = {column: values[rows] * (1 if rows.stop else 20) for column, values in table.items()}
    np.testing.assert_array_equal(Onnx().run(model, table)[1][0], model.predict_proba(table))


def test_onnx_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "sapwood.export.onnx.graph", raising=False)
    with pytest.raises(ImportError, match=r"sapwood\[onnx\]"):
        sw.export_onnx(CASES["one leaf"][0]()[0])


def test_json_numbers_nodes_as_the_tree_does():
    tree = CASES["hunt"][0]()[0]
    (nodes,) = json.loads(sw.export_json(tree))["trees"]
    expected = [(node.n_rows, [child.id for child in node.children]) for node in tree.tree_.root.walk()]
    assert [(node["rows"], node.get("children", [])) for node in nodes] == expected
