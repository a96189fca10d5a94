"""`sapwood fit --scheduler` reads folders, and its scores are honest."""

import json

import numpy as np
import pandas as pd
import pytest
from support.traps import coins, score_traps, walk
from typer.testing import CliRunner

import sapwood
from sapwood.cli import app

X = np.random.default_rng(0).normal(size=(6000, 4))
Y = X[:, 0] * X[:, 1] + X[:, 2] > 0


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
    assert "is not a page" in sapwood_fit(folder, "--report", folder / "3.csv", code=2).stderr
    (folder / "4.csv").write_text("a,b,c,d,id,y,shop\n1,1,1,1,9000,no,north\n1,1,1,9001,no,north\n")
    assert "4.csv, line 3" in sapwood_fit(folder, code=1).stderr


def save_in_parts(table, folder):
    for part, rows in enumerate(np.array_split(np.arange(len(table)), 3)):
        table.iloc[rows].to_parquet(folder / f"{part}.parquet", index=False)
    return folder


TRAPS = score_traps(8000)


@pytest.mark.parametrize(("table", "flags", "note"), TRAPS.values(), ids=TRAPS)
def test_coin_flips_score_a_half(sapwood_fit, tmp_path, table, flags, note):
    options = f"--pruning none --json {flags}".split()
    found = json.loads(sapwood_fit(save_in_parts(table, tmp_path), *options).stdout)
    assert found["held_out"]["scores"]["accuracy"] == pytest.approx(0.5, abs=0.08)
    assert note in " ".join(found["notes"])


def test_a_random_walk_cannot_be_predicted(sapwood_fit, tmp_path):
    folder = save_in_parts(walk(3000).sample(frac=1, random_state=0), tmp_path)
    plain, timed = (json.loads(sapwood_fit(folder, "--json", *flags).stdout) for flags in ([], ["--time", "day"]))
    assert plain["held_out"]["scores"]["r2"] > 0.8 > 0.1 > plain["latest"]["scores"]["r2"]
    assert (timed["held_out"], timed["latest"]) == (plain["latest"], None)


def test_counts_are_divided_between_the_fit_and_the_score(sapwood_fit, tmp_path):
    table = pd.DataFrame({"a": list("ppqq"), "y": list("nyny"), "n": [3000, 1000, 1000, 3000]})
    found = json.loads(sapwood_fit(save_in_parts(table, tmp_path), "--json", "--counts", "n").stdout)
    assert found["held_out"]["scores"]["accuracy"] == pytest.approx(0.75, abs=0.05)


def test_a_model_from_a_cluster_recognises_its_training_rows(sapwood_fit, tmp_path):
    (folder := tmp_path / "data").mkdir()
    sapwood_fit(save_in_parts(table := coins(0, 3000), folder), "-o", tmp_path / "model")
    for rows, is_known in (table.sort_values("a"), True), (coins(1, 3000), False):
        rows.to_parquet(tmp_path / "rows.parquet", index=False)
        result = CliRunner().invoke(app, ["evaluate", str(tmp_path / "model"), str(tmp_path / "rows.parquet")])
        assert (result.exit_code, "learned from" in result.stderr) == (0, is_known)
