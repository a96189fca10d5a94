import csv
import gzip
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.commands import run, run_json
from typer.testing import CliRunner

import sapwood
from sapwood.cli import app
from sapwood.cli.export import FORMATS, Format
from sapwood.estimators.optimal import BaseOptimalTree

PLANETS = (
    "size,orbit,habitable,count\nBig,Near,yes,20\nBig,Near,no,130\nBig,Far,yes,170\nBig,Far,no,30\n"
    "Small,Near,yes,139\nSmall,Near,no,11\nSmall,Far,yes,45\nSmall,Far,no,255\n"
)
COUNTS = "planets.csv -t habitable --counts count"


@pytest.fixture(autouse=True)
def _planets(_in_an_empty_folder):
    Path("planets.csv").write_text(PLANETS)


@pytest.fixture
def model():
    run(f"fit {COUNTS} --algorithm id3 --out model")


@pytest.mark.parametrize("algorithm", ["cart", "hunt", "id3", "c45", "forest --trees 20"])
def test_counts_give_the_tree_and_score_of_the_rows(algorithm):
    found = run_json(f"fit {COUNTS} --algorithm {algorithm}")
    assert found["leaves"] == 4 * found["trees"]
    assert found["held_out"]["scores"]["accuracy"] == pytest.approx(694 / 800)
    assert found["held_out"]["baseline"]["accuracy"] == pytest.approx(426 / 800)


def test_huge_counts():
    Path("planets.csv").write_text(PLANETS.replace("\n", "000000\n").replace("count000000", "count"))
    found = run_json(f"fit {COUNTS} --algorithm id3")
    assert found["held_out"]["scores"]["accuracy"] == pytest.approx(694 / 800, abs=0.01)


@pytest.mark.parametrize("flags", ["--pruning none", "--algorithm forest --trees 20"])
def test_the_score_on_noise_is_chance(flags):
    np.savetxt("a.csv", np.random.default_rng(0).random((400, 3)), delimiter=",", header="a,b,y", comments="")
    found = run_json(f"fit a.csv -t y {flags}")
    assert found["task"] == "regression"
    assert found["held_out"]["scores"]["r2"] < 0


@pytest.mark.parametrize("labels", [("0", "1"), ("false", "true"), ("No", "Yes")])
def test_class_weights_find_their_classes(labels):
    rows = f"x,y\n1,{labels[0]}\n1,{labels[0]}\n1,{labels[1]}\n"
    run(f'fit - -t y --pruning none --class-weight {{"{labels[1]}":5}} --out model', stdin=rows)
    assert run("predict model -", stdin="x\n1\n") == f"prediction\n{labels[1]}\n"


def test_fit_says_what_it_left_out():
    text = run("fit - -t Y", stdin="id,x,y\n" + "".join(f"c{i},{i % 2},{i % 2 if i else ''}\n" for i in range(30)))
    for words in "Left out 'id'", "1 row with no target (line 2)", "classification", "x ≤ 0.5", "100.0%":
        assert words in text


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        ("--trees 5", 2, "--trees"),
        ("-a forest --pruning cv", 2, "--pruning"),
        ("--confidence 0.1", 2, "only with --pruning pessimistic"),
        ("--set depth=3", 2, "--set depth"),
        ("--max-depth deep", 2, "max_depth"),
        ("--out link", 2, "is an input"),
        ("--out a --report a", 2, "two outputs"),
        ("--drop orbt", 1, "Did you mean 'orbit'"),
        ("--task regression", 1, "line 2: column 'habitable' has 'yes'"),
    ],
)
def test_refusals(flags, code, words):
    os.link("planets.csv", "link")
    assert words in run(f"fit {COUNTS} {flags}", code)


def test_a_row_alone_gets_the_answer_that_it_gets_in_a_stream(monkeypatch):
    monkeypatch.setattr("sapwood.data.files.text.FIRST_BLOCK_BYTES", 200)
    monkeypatch.setattr("sapwood.data.files.text.BLOCK_BYTES", 200)
    rows = [f"{i % 27 + 1}/{i % 11 + 1}/2024;{i % 7},{125 * (i % 8) or 5};{i}\n" for i in range(90)]
    Path("a.csv").write_text("day;x;y\n" + "".join(rows))
    run("fit a.csv -t y --pruning none --out model")
    assert run("predict model a.csv").split() == ["prediction", *(f"{i}.0" for i in range(90))]
    for i in 1, 3, 28:
        assert run("predict model -", stdin="DAY;X;y\n" + rows[i]) == f"prediction\n{i}.0\n"
    assert "--date-order" in run("predict model -", 1, "day;x\n1/2/2024;1\n1/30/2024;1\n")


def test_carried_columns_are_unchanged_but_never_formulas(model):
    cells = ["007", " a ", "-1.50", "NA", 'x,"y"', "=1+1", "@a", "-2+3"]
    csv.writer(text := io.StringIO()).writerows([("=id", "size", "orbit"), *((cell, "Big", "Far") for cell in cells)])
    header, *rows = csv.reader(io.StringIO(run("predict model - --keep =id --probabilities", stdin=text.getvalue())))
    assert header == ["'=id", "prediction", "probability_no", "probability_yes"]
    assert rows == [[cell, "yes", "0.15", "0.85"] for cell in [*cells[:5], "'=1+1", "'@a", "'-2+3"]]


def test_outputs_are_whole_or_untouched(model):
    run("predict model planets.csv --out a.jsonl.gz")
    before = Path("a.jsonl.gz").read_bytes()
    assert json.loads(gzip.decompress(before).splitlines()[2]) == {"prediction": "yes"}
    assert "no column 'orbit'" in run("predict model - --out a.jsonl.gz", 1, "size\nBig\n")
    assert "is an input" in run("predict model planets.csv --out model", 2)
    assert Path("a.jsonl.gz").read_bytes() == before
    assert sorted(os.listdir()) == ["a.jsonl.gz", "model", "planets.csv"]
    assert run("predict model -", stdin="size,orbit\n") == "prediction\n"


def test_answers_line_up_with_the_rows(model):
    result = CliRunner().invoke(app, ["predict", "model", "-", "--keep", "n"], "n,size,orbit\n,,\n\n,\n \n4,Big,Far\n")
    assert [line.split(",")[0] for line in result.stdout.splitlines()] == ["n", "", "", "4"]
    assert "empty in 2 of the rows" in result.stderr
    pd.DataFrame({"n": [1, None, 3], "size": ["Big", None, "Big"], "orbit": ["Far", None, "Near"]}).to_excel(
        "a.xlsx", index=False
    )
    assert run("predict model a.xlsx --keep n").split()[1::2] == ["1,yes", "3,no"]


def test_a_late_key_is_not_lost(model, monkeypatch):
    monkeypatch.setattr("sapwood.data.files.json_lines.CELLS_A_BATCH", 2)
    rows = '{"size": "Big", "orbit": "Far"}\n{"size": "Big", "note": "x"}\n'
    assert "column 'note'" in run("predict model - --keep-all", 1, rows)


def test_a_share_is_not_taken_for_a_percentage():
    run("fit - -t y --pruning none --out model", stdin="rate,y\n5%,low\n6%,low\n50%,high\n60%,high\n")
    assert run("predict model -", stdin="rate\n55%\n0\n") == "prediction\nhigh\nlow\n"
    pd.DataFrame({"rate": [0.55]}).to_parquet("a.parquet")
    pd.DataFrame({"rate": [0.55]}).to_excel("a.xlsx")
    for name in "a.parquet", "a.xlsx":
        assert "percentages" in run(f"predict model {name}", 1)


def test_the_index_of_pandas_is_no_input():
    frame = pd.DataFrame({"x": [0, 1] * 15, "y": ["a"] * 15 + ["b"] * 15}).sample(frac=1, random_state=0)
    (
        frame.to_csv("a.csv"),
        frame.to_parquet("a.parquet"),
        frame.set_index(frame.index**2).to_csv("bare.csv", header=False),
    )
    for name in "a.csv", "a.parquet":
        assert list(run_json(f"fit {name} -t y")["importances"]) == ["x"]
    assert "column_1" in run_json("fit bare.csv --no-header -t column_3")["importances"]


@pytest.mark.parametrize(
    ("text", "words"), [("x:y\n1:2\n", "--separator"), ("1.5,a\n2.5,b\n", "--no-header")], ids=["colons", "no names"]
)
def test_an_absent_column_suggests_the_cause(text, words):
    assert words in run("fit - -t y", 1, text)


def test_all_searches_share_the_time_limit(monkeypatch):
    limits, growth = [], BaseOptimalTree._trainer
    monkeypatch.setattr(
        BaseOptimalTree, "_trainer", lambda self, *a, **k: limits.append(self.time_limit) or growth(self, *a, **k)
    )
    monkeypatch.setattr("sapwood.cli.support.training.monotonic", iter([0, 400, 0, 0]).__next__)
    found = run_json(f"fit {COUNTS} -a optimal --time-limit 1000")
    assert limits == [500, *[120] * 5]
    assert (found["parameters"]["time_limit"], found["is_optimal"]) == (1000, True)
    np.savetxt("a.csv", np.random.default_rng(0).random((300, 4)), delimiter=",", header="a,b,c,y", comments="")
    assert "stopped early" in run("fit a.csv -t y -a optimal --max-depth 6 --time-limit 0")


def test_evaluate(model):
    found = run_json("evaluate model planets.csv --report a.html")
    assert found["confusion"] == [[385, 41], [65, 309]]
    assert "flatter" in found["notes"][-1]
    assert "50.0%" in run("evaluate model -", stdin="size,orbit,habitable\nBig,Far,yes\nBig,Far,maybe\n")
    assert "none of the model's classes, 'no', 'yes'" in run("evaluate model planets.csv -t size", 1)


def test_models_from_python():
    X = np.array([[0.0, 5], [1, 5]])
    sapwood.DecisionTreeClassifier().fit(X, [3, 4]).save("array")
    sapwood.DecisionTreeRegressor().fit(X, {"p": [1, 2], "q": [3, 4]}).save("two")
    assert run("predict array -", stdin="a,b\n1,5\n") == "prediction\n4\n"
    assert "--no-header" in run("predict array -", 1, "1,5\n0,5\n")
    assert run("predict two - --no-header", stdin="1,5\n") == "prediction_p,prediction_q\n2.0,4.0\n"
    assert "100.0%" in run("evaluate array - -t y", stdin="y,a,b\n3,0,5\n4,1,5\n")
    assert run("evaluate two -", stdin="a,b,p,q\n0,5,1,3\n1,5,2,4\n").count("rmse") == 2
    assert run_json("show array")["classes"] == [3, 4]


def test_commands_that_study_a_table():
    assert [row["gain"] for row in run_json(f"rank {COUNTS}")] == pytest.approx([0.01282, 0.00679], abs=1e-5)
    assert "0.01282" in run(f"rank {COUNTS}")
    assert "800 rows" in run(f"steps {COUNTS} -a id3")
    assert "250000 " in run("rank - -t y --task regression", stdin="x,y\na,0\nb,1000\n")
    for flags in "-a optimal", "--oblique":
        assert "no steps" in run(f"steps {COUNTS} {flags}", 2)
    assert "0.8675" in run(f"compare {COUNTS} --folds 2")


def test_show_and_ask(model):
    assert "orbit is Far → yes (85% of 200 rows)" in run("show model")
    assert len(run_json("show model --rules")) == 4
    assert "Answer: yes" in run("ask model", stdin="Big\nFar\n")
    assert "planets.csv" in run("show planets.csv", 1)


@pytest.mark.parametrize("suffix", ["txt", "dot", "svg", "html", "png"])
def test_export_pictures(model, suffix):
    run(f"export model --out tree.{suffix}")
    assert (b"PNG" if suffix == "png" else b"Near") in Path(f"tree.{suffix}").read_bytes()


def test_export_programs(model):
    loaded = sapwood.load("model")
    written = {
        "a.sql --dialect duckdb": sapwood.export_sql(loaded, dialect="duckdb").encode(),
        "a.py": sapwood.export_python(loaded).encode(),
        "a.json": sapwood.export_json(loaded).encode(),
    }
    for arguments, content in written.items():
        run(f"export model --out {arguments}")
        assert Path(arguments.split()[0]).read_bytes() == content
    assert "--dialect" in run("export model --out a.py --dialect duckdb", 2)
    assert "postgresql" in run("export model --out a.sql --dialect postgres", 2)


def test_a_format_takes_one_file_and_one_line(model, monkeypatch, tmp_path):
    assert " ".join(FORMATS) in " ".join(run("export --help").split())
    Path("leaf_count.py").write_text("def write(model):\n    return f'{model.get_n_leaves()} leaves'\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(FORMATS, ".count", Format("leaf_count:write"))
    run("export model --out a.COUNT")
    assert Path("a.COUNT").read_text() == "4 leaves"
    assert ".count" in run("export model --out a.other", 2)
    assert "sapwood export" in run(f"fit {COUNTS} --out a.count", 2)


def test_an_exported_onnx_file_runs(model):
    run("export model --out a.onnx")
    session = pytest.importorskip("onnxruntime").InferenceSession("a.onnx", providers=["CPUExecutionProvider"])
    answers, shares = session.run(None, {"size": np.array(["Big", "Small"]), "orbit": np.array(["Far", "Far"])})
    assert (answers.tolist(), shares.tolist()) == (["yes", "no"], [[0.15, 0.85], [0.85, 0.15]])


def test_a_closed_pipe_is_quiet(model):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "sapwood", "predict", "model", "-"]
    result = subprocess.run(command, input=PLANETS.encode(), stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, b"")


def test_an_interruption_leaves_no_draft(model, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("sapwood.cli.support.writing.RowWriter.write", interrupt)
    assert run("predict model planets.csv --out a.csv", 130) == "Interrupted.\n"
    assert sorted(os.listdir()) == ["model", "planets.csv"]
