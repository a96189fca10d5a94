import io
import os
import re
import subprocess
import sys
from importlib.metadata import entry_points, version
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

from sapwood.cli import app
from sapwood.cli.support.output import say

# Runs `python -m sapwood` as if the packages named by the first argument were not installed.
WITHOUT = """
import runpy, sys
absent = sys.argv.pop(1).split()
class Refuse:
    def find_spec(self, name, *rest):
        if name in absent:
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, Refuse())
runpy.run_module("sapwood", run_name="__main__")
"""


def run_without(packages, *arguments, **environment):
    command = [sys.executable, "-c", WITHOUT, packages, *arguments]
    return subprocess.run(command, capture_output=True, env=os.environ | environment, check=False)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "titanic.html"
    result = CliRunner().invoke(app, ["demo", "--report", str(path)], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_demo_credits_the_data_and_words_the_tree(demo):
    for words in "Harrell", "1,309 passengers", "263 blank ages", "─ sex is female", "→ survived (", "→ died (":
        assert words in demo
    assert "─ name " not in demo


def test_demo_models_beat_the_baseline(demo):
    baseline, tree, forest = map(float, re.findall(r"(\d+\.\d)%$", demo, re.MULTILINE))
    assert baseline == pytest.approx(100 * 809 / 1309, abs=0.2)
    assert 75 < tree < 88  # any higher, and the answer has leaked
    assert 75 < forest < 88


def test_demo_needs_no_extras_and_no_unicode(demo, tmp_path):
    result = run_without("pandas polars pyarrow", "demo", "--report", tmp_path / "a.html", PYTHONIOENCODING="ascii")
    assert (result.returncode, result.stderr) == (0, b"")
    text = result.stdout.decode("ascii")
    assert "- sex is female" in text
    assert "\\" not in text
    assert re.findall(r"[\d.]+%", text) == re.findall(r"[\d.]+%", demo)


def test_demo_says_where_its_report_is(demo):
    path = Path(demo.splitlines()[-1].strip())
    assert path.name == "titanic.html"
    assert "Held-out: 328 rows" in path.read_text("utf-8")


def test_demo_replaces_only_its_own_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sapwood-demo.html").write_text("mine")
    for _ in range(2):
        assert CliRunner().invoke(app, ["demo"]).stdout.endswith("sapwood-demo-2.html\n")
    assert sorted(os.listdir()) == ["sapwood-demo-2.html", "sapwood-demo.html"]
    assert Path("sapwood-demo.html").read_text() == "mine"


@pytest.mark.parametrize(("name", "words"), [("mine.html", "Choose another"), ("absent/a.html", "Create it")])
def test_demo_refuses_a_bad_path_before_it_starts(tmp_path, name, words):
    (tmp_path / "mine.html").write_text("mine")
    result = CliRunner().invoke(app, ["demo", "--report", str(tmp_path / name)])
    assert (result.exit_code, result.stdout) == (2, "")
    assert re.search(f"--report.*{words}", result.stderr)
    assert (tmp_path / "mine.html").read_text() == "mine"


def test_help_loads_nothing_heavy():
    result = run_without("numpy numba sklearn scipy narwhals polars rich jinja2", "--help")
    assert (result.returncode, result.stderr) == (0, b"")
    assert re.search(rb"Usage: sapwood .*demo +Fit a tree", result.stdout, re.DOTALL)


def test_version():
    result = CliRunner().invoke(app, ["--version"])
    assert (result.exit_code, result.stdout) == (0, f"sapwood {version('sapwood')}\n")


def test_unknown_command_is_a_usage_error():
    result = CliRunner().invoke(app, ["grow"])
    assert result.exit_code == 2
    assert "No such command 'grow'" in result.output


def test_the_installed_command_is_the_app():
    (command,) = entry_points(group="console_scripts", name="sapwood")
    assert command.load() is app


@pytest.mark.parametrize(("encoding", "written"), [("utf-8", "└─ é ≤ 1 → 東"), ("cp1252", r"`- é <= 1 -> \u6771")])
def test_output_suits_the_encoding(monkeypatch, encoding, written):
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), encoding))
    say("└─ é ≤ 1 → 東")
    assert stream.buffer.getvalue().decode(encoding).rstrip() == written


def test_parquet_needs_no_pandas(tmp_path):
    rows, model, out = tmp_path / "rows.parquet", tmp_path / "model", tmp_path / "out.parquet"
    table = pl.DataFrame({"x": range(40), "y": ["low"] * 20 + ["high"] * 20})
    table.write_parquet(rows)
    predict = "predict", model, rows, "-o", out
    for command in ("fit", rows, "-t", "y", "--use", "x", "-o", model), predict, predict:  # the last replaces a file
        result = run_without("pandas", *command)
        assert result.returncode == 0, result.stderr
    assert pl.read_parquet(out)["prediction"].to_list() == table["y"].to_list()
