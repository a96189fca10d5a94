"""An export of a model from `sapwood fit` answers its file as `sapwood predict` does, or says what to do first."""

import csv
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support.commands import invoke, run

import sapwood
from sapwood.data.files.categories import _keys
from sapwood.export.file_habits import key_of


@pytest.fixture(params=["--pruning none", "-a forest --trees 5", "-a c45 --pruning none"])
def fitted(request, tmp_path, monkeypatch):
    """The model, the file's own cells, and the answers of `sapwood predict`."""
    monkeypatch.chdir(tmp_path)
    random, lines = np.random.default_rng(0), ["region, age, gene, y"]
    for _ in range(300):
        region = random.choice(["North", "north", "NORTH.", "South  East", "south east", "Süd", "na", "NA", "?"])
        age, gene = random.choice(["-999", "-999.0", "?", "", "20", "30.5", "40", "60"]), random.choice(["Aa", "aa"])
        lines.append(f"{region}, {age}, {gene}, {random.choice(['no', 'yes'])}")
    Path("a.csv").write_text("\n".join(lines), "utf-8")
    run(f"fit a.csv -t y --missing -999 -o m {request.param}")
    return sapwood.load("m"), list(csv.DictReader(lines)), run("predict m a.csv").split()[1:]


def test_sql(fitted, database):
    model, rows, answers = fitted
    database.load({name.strip(): [row[name] for row in rows] for name in rows[0]})
    assert database.select(model) == answers


def test_python(fitted):
    model, rows, answers = fitted
    exec(sapwood.export_python(model), module := {})
    assert list(map(module["predict"], rows)) == answers
    assert module["predict"](rows[0] | {" age": "N/A"}) == module["predict"](rows[0] | {" age": None})


def test_json_and_onnx_say_what_to_do(fitted):
    steps = json.loads(sapwood.export_json(fitted[0]))["preparation"]
    assert all(
        words in steps
        for words in ("strip the spaces", '"age": take "?", -999.0 as missing', '"?", "NA" as', "letter case")
    )
    assert sapwood.export_onnx(fitted[0]).doc_string == steps
    assert "`preparation`" in invoke("export m -o m.json").stderr


def test_what_no_export_does_is_asked_for_in_a_safe_comment(tmp_path, monkeypatch, sqlite):
    monkeypatch.chdir(tmp_path)
    name = '*/ "x" /*'
    pl.DataFrame({name: [f"{i},5 €" for i in range(30)], "y": [i > 9 for i in range(30)]}).write_csv(
        "a.csv", separator=";"
    )
    run("fit a.csv -t y -o m")
    model = sapwood.load("m")
    assert all(
        "decimal mark is a comma; drop the unit" in each(model) for each in (sapwood.export_sql, sapwood.export_python)
    )
    sqlite.load({name: [1.5, 20.5]})
    assert sqlite.select(model) == [0, 1]
    for _ in range(2):
        run("export m -o m.sql")


@pytest.mark.parametrize("folds_case", [True, False])
def test_exports_and_the_reader_agree_on_spellings(folds_case):
    words = ["North.", "a..", ".", " a \t b ", "Ｎｏ", "Cafe\u0301", "ΟΔΟΣ", "İ", "ß", "x\xa0y", "a ."]
    assert [key_of(word, folds_case) for word in words] == _keys(pl.Series(words), folds_case).to_list()
