"""A real cluster: worker processes on the loopback address."""

import json
import logging
import os
import signal
import time
from contextlib import contextmanager

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from numpy.testing import assert_array_equal
from typer.testing import CliRunner

import sapwood
from sapwood import RandomForestClassifier
from sapwood.cli import app
from sapwood.runtime.progress import Progress

pytestmark = pytest.mark.skipif(os.name != "posix", reason="kills processes by signal")
X = np.random.default_rng(0).normal(size=(6000, 4))
Y = X[:, 0] * X[:, 1] + X[:, 2] > 0


@pytest.fixture(scope="module")
def client():
    with Client(
        n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0", silence_logs=logging.CRITICAL
    ) as own:
        yield own


def fit(memory):
    with dask.config.set({"sapwood.worker-memory": memory}):
        return RandomForestClassifier(4, random_state=0).fit(da.from_array(X, (1500, 4)), da.from_array(Y, 1500))


@contextmanager
def once_past(share, action):
    """Act when the progress bar first passes a share, and give all the shares that it showed."""
    shown = []

    def show(self, done):
        shown.append(done)
        if done > share >= max(shown[:-1], default=0):
            action()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Progress, "show", show)
        yield shown


@pytest.mark.parametrize(("memory", "share"), [(None, 0.2), ("2MB", 0.3)], ids=["whole", "by levels"])
def test_killing_a_worker_changes_nothing(client, memory, share):
    expected, victim = fit(memory), min(client.wait_for_workers(2) or client.run(os.getpid).values())
    with once_past(share, lambda: os.kill(victim, signal.SIGKILL)) as shown:
        disturbed = fit(memory)
    client.wait_for_workers(2)
    assert victim not in client.run(os.getpid, on_error="ignore").values()
    assert_array_equal(disturbed.predict_proba(-X), expected.predict_proba(-X))
    assert shown == sorted(shown)
    assert shown[-1] == pytest.approx(1)


@pytest.mark.parametrize("memory", [None, "2MB"], ids=["whole", "by levels"])
def test_ctrl_c_frees_the_cluster(client, memory):
    with once_past(0.2, lambda: signal.raise_signal(signal.SIGINT)), pytest.raises(KeyboardInterrupt) as kept:
        fit(memory)
    for _ in range(300):
        if not (held := sum(client.run(lambda dask_worker: len(dask_worker.data)).values())):
            break
        time.sleep(0.1)
    assert (held, client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))) == (0, 0)
    assert kept.traceback  # whose frames still refer to the fit's futures


@pytest.fixture
def sapwood_fit(client, tmp_path):
    def run(data, *options, code=0):
        arguments = ["fit", str(data), "-t", "y", "--scheduler", client.scheduler.address, *map(str, options)]
        result = CliRunner().invoke(app, arguments)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def folder(tmp_path):
    """Sorted by the target, in files that are saved in different ways."""
    table = pd.DataFrame(X, columns=list("abcd")).round(3).assign(id=range(6000), y=np.where(Y, "yes", "no"))
    table = table.assign(shop=np.where(X[:, 2] > 0, "north", "south")).sort_values("y")
    table.iloc[:7, 5] = None
    (folder := tmp_path / "data").mkdir()
    table[:2000].to_parquet(folder / "1.parquet", index=False)
    table[2000:4000].to_csv(folder / "2.csv.gz", index=False, sep=";")
    table[4000:].rename(columns=str.upper).rename(columns={"Y": "y"}).to_csv(folder / "3.csv", index=False)
    (folder / "_SUCCESS").touch()
    return folder


@pytest.mark.parametrize("options", [[], ["-a", "forest", "--trees", 4]], ids=["tree", "forest"])
def test_the_command_line_fits_a_folder(sapwood_fit, folder, tmp_path, options):
    result = json.loads(
        sapwood_fit(folder, "--json", "-o", tmp_path / "model", "--report", tmp_path / "r.html", *options).stdout
    )
    assert (result["rows"], list(result["importances"])) == (5993, ["a", "b", "c", "d", "shop"])
    assert [column["read_as"] for column in result["columns"][:4]] == ["numbers"] * 4
    assert result["held_out"]["scores"]["accuracy"] > 0.88 > 0.6 > result["held_out"]["baseline"]["accuracy"]
    assert "Left out 7 of the rows, which have no target." in result["notes"]
    model = sapwood.load(tmp_path / "model")
    assert getattr(model, "pruning", None) == (None if options else "reduced_error")
    assert model.predict({"a": [2], "b": [2], "c": [1], "d": [0], "shop": ["north"]}) == ["yes"]


def test_the_command_line_reads_folders_as_columns_and_types_from_every_file(sapwood_fit, tmp_path):
    table = pd.DataFrame({"a": X[:300, 0], "n": np.arange(300) % 7, "code": "12"})
    for name, part in [
        ("y=no/year=2023", table.assign(a=None)),
        ("y=no/year=2024", table.assign(n=0.5)),
        ("y=yes/year=2025", table),
    ]:
        (folder := tmp_path / "data" / name).mkdir(parents=True)
        part.to_parquet(folder / "0.parquet")
    result = json.loads(sapwood_fit(tmp_path / "data", "--json").stdout)
    assert {column["name"]: column["read_as"] for column in result["columns"]} == {
        **dict.fromkeys(["a", "n", "year"], "numbers"),
        "code": "text, 1 category",
        "y": "text, 2 categories",
    }
    assert result["held_out"]["scores"]["accuracy"] == result["importances"]["year"] == 1


@pytest.mark.parametrize(
    ("options", "remedy"), [("--pruning cv", "'pessimistic'"), ("--oblique", "False"), ("-a id3", "random forest")]
)
def test_the_command_line_gives_remedies_of_its_own(sapwood_fit, folder, options, remedy):
    message = sapwood_fit(folder, *options.split(), code=1).stderr
    assert "is not supported on a cluster" in message
    assert message.endswith(f"{remedy}, or leave out --scheduler.\n")


def test_the_command_line_reports_on_the_training_rows_if_none_is_held_out(sapwood_fit, tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n5,a\n7,b\n")
    assert "too few rows" in sapwood_fit(tmp_path / "a.csv", "--report", tmp_path / "a.html").stdout
    assert "Held-out: " not in (tmp_path / "a.html").read_text("utf-8")


def test_the_command_line_names_what_is_wrong(sapwood_fit, folder):
    assert "Read 2,000 rows." in sapwood_fit(folder / "*.csv").stdout
    assert "There is no Parquet or CSV file" in sapwood_fit(folder / "*.tsv", code=1).stderr
    assert "is an input" in sapwood_fit(folder, "--report", folder / "3.csv", code=2).stderr
    (folder / "4.csv").write_text("a,b,c,d,id,y,shop\n1,1,1,1,9000,no,north\n1,1,1,9001,no,north\n")
    assert "4.csv, line 3" in sapwood_fit(folder, code=1).stderr
