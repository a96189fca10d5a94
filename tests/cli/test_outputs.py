"""No output destroys other work, and none is lost."""

import gzip
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.commands import invoke, run

import sapwood
from sapwood.cli.export import FORMATS

TABLE = "key,x,y\n" + "".join(f"@u{i},{i % 2},{'+-'[i % 2]}ve\n" for i in range(40))
COMMAND = [sys.executable, "-m", "sapwood"]


@pytest.fixture(autouse=True)
def _files(_in_an_empty_folder):
    Path("a.csv").write_text(TABLE)
    run("fit a.csv -t y --out m.sapwood --report m.html")


@pytest.mark.parametrize(
    ("line", "content"),
    [
        ("fit a.csv -t y --report test.csv", TABLE.encode()),
        ("fit a.csv -t y -o test.csv.gz", gzip.compress(TABLE.encode(), mtime=0)),
        ("fit a.csv -t y -o test", TABLE.encode()),
        ("fit a.csv -t y --report index.html", b"<!doctype html>\n<p>My own page"),
        ("fit a.csv -t y --report notes.txt", b"buy milk"),
        ("evaluate m.sapwood a.csv --report old.sapwood", None),
        ("predict m.sapwood a.csv -o old.sapwood", None),
        ("predict m.sapwood a.csv -o test.csv", TABLE.encode()),
        ("predict m.sapwood a.csv -o test.csv.gz", gzip.compress(TABLE.encode(), mtime=0)),
        ("export m.sapwood -o train.py", b"import sapwood\nprint(1)\n"),
        ("export m.sapwood -o rows.json", b'[{"x": 1},\n{"x": 2}]'),
        ("export m.sapwood -o rows.txt", TABLE.encode()),
        ("export m.sapwood -o query.sql", b"-- mine\nSELECT 1;\n"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_file_of_another_kind_is_kept(line, content):
    path, content = Path(line.split()[-1]), content or Path("m.sapwood").read_bytes()
    path.write_bytes(content)
    assert "not a" in run(line, 2)
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    "line",
    [
        "fit a.csv -t y -o model --report page",
        *(f"predict m.sapwood a.csv --keep-all -o b.{suffix}" for suffix in ("csv", "tsv.gz", "jsonl", "csv.zst")),
        *(f"export m.sapwood -o tree{suffix}" for suffix in FORMATS),
        *(f"export m.sapwood -o tree.sql --dialect {dialect}" for dialect in ("duckdb", "postgresql")),
    ],
)
def test_an_output_replaces_its_own_kind(line):
    run(line)
    before = {path: path.stat().st_ino for path in Path().iterdir()}
    run(line)
    assert any(path.stat().st_ino != inode for path, inode in before.items())


def test_python_keeps_files_of_other_kinds_too():
    model = sapwood.load("m.sapwood")
    for write in (
        model.save,
        lambda path: sapwood.export_svg(model, path),
        lambda path: sapwood.export_graphviz(model, path),
        lambda path: sapwood.report(model, {"x": [0, 1]}, ["+ve", "-ve"], path),
    ):
        with pytest.raises(FileExistsError, match=r"a\.csv exists, and is not"):
            write("a.csv")
    assert Path("a.csv").read_text() == TABLE


@pytest.mark.parametrize("errors", [subprocess.DEVNULL, subprocess.STDOUT])
def test_a_fit_outlives_its_reader(errors):
    reading, writing = os.pipe()
    os.close(reading)
    arguments = ["fit", "a.csv", "-t", "y", "-o", "new.sapwood", "--report", "new.html"]
    result = subprocess.run([*COMMAND, *arguments], stdout=writing, stderr=errors, check=False)
    os.close(writing)
    assert (result.returncode, sapwood.load("new.sapwood").get_n_leaves(), Path("new.html").exists()) == (141, 2, True)


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="Windows has no such signal")
def test_a_hang_up_leaves_no_draft():
    process = subprocess.Popen(
        [*COMMAND, "predict", "m.sapwood", "-", "-o", "b.csv"],
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    with process:
        process.stdin.write(b"x\n")
        while not list(Path().glob(".sapwood-*")):
            process.stdin.write(b"0\n" * 2**16)
            process.stdin.flush()
            time.sleep(0.01)
        process.send_signal(signal.SIGHUP)
    assert (process.returncode, sorted(os.listdir())) == (129, ["a.csv", "m.html", "m.sapwood"])


def test_the_guard_against_formulas_says_what_it_changed():
    guarded = invoke("predict m.sapwood a.csv --keep key")
    assert guarded.stdout.splitlines()[1] == "'@u0,'+ve"
    for words in "80 of the values", "'@u0' in column 'key'", "--verbatim", "JSON Lines":
        assert words in guarded.stderr
    plain = invoke("predict m.sapwood a.csv --keep key --verbatim")
    assert (plain.stdout.splitlines()[1:3], plain.stderr) == (["@u0,+ve", "@u1,-ve"], "")


@pytest.mark.parametrize(
    ("line", "content"),
    [
        ("fit t.csv -t y --report x.html", "<p>My thesis</p>"),
        ("export m -o x.sql", "CREATE TABLE t (a int);"),
        ("predict m t.csv -o x.csv", "a,prediction,truth\n1,2,3\n"),
    ],
)
def test_a_short_file_of_the_users_own_is_kept(line, content):
    Path("t.csv").write_text("a,y\n1,p\n2,q\n")
    run("fit t.csv -t y -o m")
    (path := Path(line.split()[-1])).write_text(content)
    assert "is not" in run(line, 2)
    assert path.read_text() == content


def test_a_closed_pipe_on_windows_loses_no_model(monkeypatch):
    def fail(*_, **__):
        raise OSError(22, "Invalid argument")

    Path("t.csv").write_text("a,y\n1,p\n2,q\n")
    run("fit t.csv -t y")  # loads every library while the platform is its own
    monkeypatch.setattr("sapwood.cli.support.output.print", fail, raising=False)
    monkeypatch.setattr("sapwood.cli.support.output.sys", SimpleNamespace(platform="win32", stdout=None, stderr=None))
    monkeypatch.setattr("os.dup2", lambda *_: None)
    assert run("fit t.csv -t y -o m", 141) == ""
    assert Path("m").exists()
