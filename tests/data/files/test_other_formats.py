"""Workbooks, Parquet, ARFF, LIBSVM and the files of statistical packages."""

import gzip
import pickle
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from pyarrow import parquet
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from support.commands import invoke, run, run_json

import sapwood
from sapwood import DecisionTreeClassifier, read_table


def columns_of(path, **options):
    return dict(read_table(path, **options).items())


def test_merged_cells_each_have_the_value():
    table = pd.DataFrame({"land": list("aabb"), "town": list("pqpq"), "y": [1, 2, 3, 4]})
    table.set_index(["land", "town"]).to_excel("a.xlsx", startrow=2, startcol=1)
    book = openpyxl.load_workbook("a.xlsx")
    book.active["B1"] = "A title"
    book.active.merge_cells("B1:D1")
    book.save("a.xlsx")
    assert columns_of("a.xlsx") == table.to_dict("list")


def test_open_document():
    table = pd.DataFrame({"land": list("aabb"), "town": list("pqpq"), "y": [1, 2, 3, 4]})
    table.to_excel("a.ods", index=False)
    assert columns_of("a.ods") == table.to_dict("list")
    table.set_index(["land", "town"]).to_excel("a.ods")
    assert "merged across rows. Save it as .xlsx" in run("fit a.ods -t y", 1)


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_formulas_with_no_stored_value_are_refused(engine):
    pd.DataFrame({"a": [1, 2], "twice": ["=A2*2", "=A3*2"], "y": list("pq")}).to_excel(
        "a.xlsx", index=False, engine=engine
    )
    assert "row 2: column 'twice' has a formula with no stored value" in run("fit a.xlsx -t y", 1)
    run("fit a.xlsx -t y --drop twice")


def test_a_data_dictionary_is_not_the_table():
    table = pd.DataFrame({"age": [30, 40, 50], "town": list("aab"), "y": list("pqp")})
    with pd.ExcelWriter("a.xlsx") as book:
        pd.DataFrame({"name": list(table), "meaning": ["years", "home", "answer"]}).to_excel(
            book, sheet_name="About", index=False
        )
        table.to_excel(book, sheet_name="Data", index=False)
    assert columns_of("a.xlsx") == table.to_dict("list")
    assert run_json("fit a.xlsx -t y")["rows"] == 3
    assert "sheet 'Data'" in run("fit a.xlsx -t absent", 1)


def test_parquet_of_every_type():
    days = [datetime(1, 1, 1), datetime(9999, 12, 31)]
    parquet.write_table(pa.table({"day": days}), "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert columns_of("a.parquet") == {"day": days}
    assert columns_of("a.parquet", missing=["9999-12-31"]) == {"day": [days[0], None]}
    columns = {
        "zoned": pa.array([0, None], pa.timestamp("ms", "+05:30")),
        "wide": pa.array([Decimal("1.5"), Decimal(-999)], pa.decimal256(50, 2)),
        "single": pa.array([-99.9, 2], pa.float32()),
        "whole": [-999, 3],
    }
    parquet.write_table(pa.table(columns), "a.parquet")
    assert columns_of("a.parquet", missing=["-999", "-99.9"]) == {
        "zoned": [datetime(1970, 1, 1, tzinfo=UTC), None],
        "wide": [1.5, None],
        "single": [None, 2],
        "whole": [None, 3],
    }


def test_ordered_categories_keep_their_order():
    grades = pd.Categorical(["high", "low", "mid", None] * 9, ["low", "mid", "high"], ordered=True)
    pd.DataFrame({"grade": grades, "y": grades == "low"}).to_parquet("a.parquet")
    run("fit a.parquet -t y -o m")
    table = pickle.loads(pickle.dumps(read_table("a.parquet")))[1:]
    for model in sapwood.load("m"), DecisionTreeClassifier().fit(table.drop("y"), table["y"]):
        (column,) = model.tree_.schema.columns
        assert (column.kind, column.levels) == ("ordinal", ("low", "mid", "high"))
    assert run_json("fit a.parquet -t grade")["held_out"]["scores"]["accuracy"] > 0.5


def test_arff_as_weka_reads_it(read):
    header = "@RELATION r\n@attribute\t'n % m'\tinteger % a count\n@attribute c{ low, 'a % b'} % it's < 100\n"
    header += "@attribute d date \"dd/MM/yyyy 'at' HH\"\n@data\n"
    rows = "1.5\tlow\t'01/02/2024 at 13' % first\n2,'a % b',?,\n3 low ?, {2.5}\n{1 'a % b', 2 ?}, {3}\n"
    assert read(header + rows) == {
        "n % m": [1.5, 2, 3, 0],
        "c": ["low", "a % b", "low", "a % b"],
        "d": [datetime(2024, 2, 1, 13), None, None, None],
        "instance_weight": [1, 1, 2.5, 3],
    }
    assert run_json("fit data[1]*.csv -t c")["columns"][-1]["role"] == "weight"


def test_declared_categories_are_kept_as_they_are(read):
    words = ["north", "North", "NA"]
    assert read("@relation r\n@attribute x {north,North,NA}\n@data\n" + "\n".join(words)) == {"x": words}
    pyreadstat.write_dta(pd.DataFrame({"x": [0, 1, 2]}), "a.dta", variable_value_labels={"x": dict(enumerate(words))})
    assert columns_of("a.dta") == {"x": words}


def test_arff_that_another_library_wrote(read):
    arff, words = pytest.importorskip("arff"), ["it's", 'a "b"', "x,y", "50%", "back\\slash"]
    content = {
        "relation": "r",
        "attributes": [("a b", words), ("s", "STRING")],
        "data": [[each, each] for each in words],
    }
    assert read(arff.dumps(content)) == {"a b": words, "s": words}


@pytest.mark.parametrize(("suffix", "write"), [("sav", pyreadstat.write_sav), ("dta", pyreadstat.write_dta)])
def test_value_labels(suffix, write):
    table = pd.DataFrame({"sex": [1, 2, 1, 2], "scale": [1, 3, 5, 2], "day": [date(2024, 1, 31)] * 4})
    write(table, f"a.{suffix}", variable_value_labels={"sex": {1: "male", 2: "female"}, "scale": {1: "bad", 5: "good"}})
    expected = {"sex": ["male", "female"] * 2, "scale": [1, 3, 5, 2], "day": [datetime(2024, 1, 31)] * 4}
    assert columns_of(f"a.{suffix}") == expected
    Path(f"b.{suffix}.gz").write_bytes(gzip.compress(Path(f"a.{suffix}").read_bytes()))
    assert columns_of(f"b.{suffix}.gz") == expected
    run(f"fit a.{suffix} -t sex --pruning none -o m")
    assert run_json(f"evaluate m a.{suffix}")["scores"]["accuracy"] == 1


def test_declared_missing_values_and_orders():
    labels = {"grade": {1: "low", 2: "high", 9: "refused"}}
    table = pd.DataFrame({"grade": [2, 1, 9], "age": [30, -1, 50]})
    options = {"missing_ranges": {"grade": [9], "age": [-1]}, "variable_measure": {"grade": "ordinal"}}
    pyreadstat.write_sav(table, "a.sav", variable_value_labels=labels, **options)
    assert columns_of("a.sav") == {"grade": ["high", "low", None], "age": [30, None, 50]}
    assert read_table("a.sav")["grade"].levels[:2] == ["low", "high"]
    pyreadstat.write_xport(table, "a.xpt")
    assert columns_of("a.xpt") == table.to_dict("list")


def test_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    Path("a.sas7bdat").write_bytes(b"\0" * 99)
    assert "sapwood[readstat]" in run("fit a.sas7bdat -t y", 1)


@pytest.mark.parametrize("zero_based", [True, False])
def test_libsvm_stays_sparse(zero_based):
    y = np.arange(400) % 2
    X = sparse.hstack([y[:, None], sparse.random_array((400, 300_000), density=1e-5, rng=0)], format="csr")
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    dump_svmlight_file(X, y, "a.txt", zero_based=zero_based)
    Path("a.txt").rename("a.libsvm")
    table = read_table("a.libsvm")
    assert (table.drop("label").nnz, table[:5].drop("label").shape[0]) == (X.nnz, 5)
    run("fit a.libsvm -t label -o m")
    Path("b.libsvm").write_text(f"0 7:1\n0 {1 - zero_based}:1 999999:1\n")
    assert run("predict m b.libsvm").split() == ["prediction", "0", "1"]


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_predictions_in_other_formats_keep_text_as_it_is(suffix):
    words = ["=1+1", "+ve", "007", "http://a.example", "<r>x</r>", "{=A1}"]
    pd.DataFrame({"=key": words, "x": np.arange(6) / 2}).to_csv("a.csv", index=False)
    DecisionTreeClassifier().fit({"x": np.arange(6) / 2}, words).save("m")
    for _ in range(2):
        assert not invoke(f"predict m a.csv --keep =key -o out.{suffix}").stderr
    found = (pd.read_parquet if suffix == "parquet" else pd.read_excel)(f"out.{suffix}")
    assert found.to_dict("list") == {"=key": words, "prediction": words}
    getattr(found[["=key"]], "to_parquet" if suffix == "parquet" else "to_excel")(f"own.{suffix}")
    assert "is not a file of predictions" in run(f"predict m a.csv -o own.{suffix}", 2)


def test_packed_standard_input_needs_no_file_that_windows_cannot_reopen(monkeypatch):
    monkeypatch.setattr("tempfile._TemporaryFileWrapper", None)
    assert "Read 2 rows" in run("fit - -t y", stdin=gzip.compress(b"x,y\n1,a\n2,b\n"))
