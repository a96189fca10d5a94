"""The benchmark keeps its results, and the docs' figures agree with them. Nothing here is timed."""

import re
import sys
from pathlib import Path
from statistics import geometric_mean
from types import SimpleNamespace

import pytest

from benchmarks import __main__ as command
from benchmarks import records
from benchmarks.libraries import LIBRARIES
from benchmarks.report import table, target
from benchmarks.workloads import UNCONTESTED

ROOT = Path(__file__).parents[1]
NUMBER = r"\d+(?:\.\d+)?"


def figures(section, title, heading):
    return {name: row[heading] for name, row in records.read(section)[title].items()}


def mean(*column):
    return geometric_mean(figures(*column).values())


def span(values):
    return [min(values), max(values)]


def headline_rows():
    """Map the start of each row to the figures that the rest of it must show."""
    groups = [records.read("forests", unseen)["Speed-up over the fastest peer"] for unseen in (False, True)]
    means = [group.pop("geometric mean") for group in groups]
    jobs = {
        "Fitting a forest; at depth 8": ("Fit", "Fit 8"),
        "Fitting one tree; at depth 6": ("Tree", "Tree 6"),
        "Predicting in batches; at depth 8": ("Predict", "Predict 8"),
    }
    groups[0].pop("mean, mostly zeros")
    rows = {start: [each[job] for each in means for job in pair] for start, pair in jobs.items()}
    return rows | {"Job": [len(group.keys() - UNCONTESTED) for group in groups]}


def peer_rows():
    csv = figures("command-line", "Seconds for the whole process, with 100 trees", "Speed-up")
    quality = "pruning", "Held-out loss and leaves"
    weka = figures("textbook", "Seconds to fit one tree", "Speed-up")
    oblique = records.read("oblique")["Oblique forests"]["mean"]
    spark = figures("cluster", "20 trees of depth 12 on 2,000,000 rows", "Speed-up")
    return {
        "Beside | Job": [],
        "scikit-learn | a forest from a CSV file of a million rows": [csv["csv-1m, fit"], csv["csv-1m, predict"]],
        "scikit-learn | full forests": [],
        "rpart | a tree pruned by ten folds": [
            *span(figures("pruning", "Seconds to fit and prune", "Speed-up").values()),
            mean(*quality, "Loss ratio"),
            mean(*quality, "Leaves") / mean(*quality, "rpart's leaves"),
        ],
        "J48 (Weka) | C4.5": span([speedup for name, speedup in weka.items() if name.startswith("c45")]),
        "YDF | an oblique forest": [oblique["Speed-up"], oblique["Loss / YDF's"]],
        "YDF | a saved forest": [],
        "ONNX Runtime | one row through 100 trees": [mean("latency", "One row", "Speed-up")],
        "ConTree | an optimal tree of depth 3": [mean("optimal", "Depth 3", "Speed-up")],
        "Spark MLlib | a forest on Dask": [spark["whole"], spark["by levels"]],
    }


def is_rounding_of(shown, value):
    """The results have three digits themselves, so 2.65 may be shown as 2.6 or as 2.7."""
    return abs(float(shown) - float(f"{value:.3g}")) <= 0.5001 * 10 ** -len(shown.partition(".")[2])


def check_rows(text, expected):
    lines = re.findall(r"^\| (.*)", re.sub(r"\]\(.*?\)", "]", text), re.M)
    assert len(lines) == len(expected), "every row needs its figures here"
    for start, values in expected.items():
        [line] = [line for line in lines if line.startswith(f"{start} |")]
        shown = re.findall(NUMBER, line.removeprefix(start))
        message = f"{start}: the page has {shown}, and the results have {values}"
        assert len(shown) == len(values), message
        assert all(map(is_rounding_of, shown, values, strict=True)), message


@pytest.fixture
def speed():
    return (ROOT / "README.md").read_text("utf-8").split("\n## Speed\n")[1].split("\n## ")[0]


def test_the_readme_shows_the_results(speed):
    check_rows(speed, headline_rows() | peer_rows())


def test_the_performance_page_shows_the_results():
    page = (ROOT / "docs/reference/performance.md").read_text("utf-8")
    check_rows(page.split("\n## ")[0], headline_rows())


def test_any_wrong_figure_is_noticed(speed):
    expected, rows = headline_rows() | peer_rows(), "\n".join(re.findall(r"^\| .*", speed, re.M))
    check_rows(rows, expected)
    for match in re.finditer(r"\d(?![\d.])", rows):
        wrong = rows[: match.start()] + str((int(match[0]) + 2) % 10) + rows[match.end() :]
        with pytest.raises((AssertionError, ValueError)):
            check_rows(wrong, expected)


def test_the_readmes_bounds_in_words_hold(speed):
    assert "at most half the memory" in speed
    assert max(figures("memory", "MiB to fit 100 trees", "Ratio").values()) <= 1 / 2
    assert "at most a tenth of the size" in speed
    assert max(figures("model-files", "Model files", "Size / ydf").values()) <= 1 / 10
    assert "as few errors, or fewer" in speed
    assert all(row["Errors"] <= row["ConTree's"] for row in records.read("optimal")["Depth 3"].values())


def test_every_section_has_its_results():
    assert all(records.read(name) for name in command.SECTIONS)


@pytest.fixture
def section(tmp_path, monkeypatch):
    """Stand in for a section, with every library installed and earlier results on the disk."""

    def run(options):
        yield table("Seconds", {"small": {"Rows": 1200, "Shape": "3 × 4", "Own": 0.25, "Peer": None}})
        yield target("seconds", {"small": 0.25}, at_most=1)

    workloads = {"small": None, "other": SimpleNamespace(unseen=True)}
    section = SimpleNamespace(__doc__="This is the method.\n", WORKLOADS=workloads, run=run)
    monkeypatch.setattr(command, "SECTIONS", {"trial": section})
    monkeypatch.setattr(command, "installed", lambda: list(LIBRARIES))
    monkeypatch.setattr(command, "machine", lambda options: "an abacus.")
    monkeypatch.setattr(records, "FOLDER", tmp_path)
    records.path_of("trial").write_text("earlier")
    return section


def benchmark(*arguments):
    """Run the command, and return the text of each file in the folder of results."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["benchmarks", "trial", *arguments])
        command.main()
    return {path.name: path.read_text("utf-8") for path in records.FOLDER.iterdir()}


def test_a_full_run_saves_what_it_prints(section, capsys):
    files, printed = benchmark(), capsys.readouterr().out
    assert files == {"trial.md": printed.removesuffix("\n")}
    assert "This is the method.\n\nCommand: `python -m benchmarks trial`. Machine: an abacus." in printed
    assert records.read("trial") == {"Seconds": {"small": {"Rows": 1200, "Shape": "3 × 4", "Own": 0.25, "Peer": None}}}


def test_unseen_tables_have_a_file_of_their_own(section):
    files = benchmark("--unseen")
    assert files["trial.md"] == "earlier"
    assert "python -m benchmarks trial --unseen" in files["trial-unseen.md"]


@pytest.mark.parametrize("flags", ["--only small", "--trees 2", "--repeats 1", "--libraries sapwood sklearn"])
def test_a_partial_run_only_prints(section, flags, capsys):
    assert benchmark(*flags.split()) == {"trial.md": "earlier"}
    assert "| small" in capsys.readouterr().out


def test_a_run_without_a_peer_only_prints(section, capsys):
    section.missing = lambda: ["rpart"]
    assert benchmark() == {"trial.md": "earlier"}
    assert "without rpart" in capsys.readouterr().err


def test_an_interrupted_run_leaves_the_earlier_results(section):
    def run(options):
        yield "A first table"
        raise KeyboardInterrupt

    section.run = run
    with pytest.raises(KeyboardInterrupt):
        benchmark()
    assert records.path_of("trial").read_text() == "earlier"
