"""The docs' commands and links. Their Python examples run as doctests."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import polars as pl
import pytest
from distributed import LocalCluster
from typer.testing import CliRunner

from sapwood.cli import app

ROOT = Path(__file__).parents[1]
PATTERNS = "*.md", "docs/**/*.md", "benchmarks/results/*.md"
PAGES = [path.relative_to(ROOT).as_posix() for pattern in PATTERNS for path in sorted(ROOT.glob(pattern))]
CLUSTER = "docs/guides/dask-cluster.md"
DATASETS = "src/sapwood/datasets"


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def prose_of(page):
    return re.sub(r"^ *```.*?^ *```", "", text_of(page), flags=re.M | re.S)


def links_of(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def run_commands(text):
    commands = re.findall(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", text, re.M)
    assert commands
    for line, shown in commands:
        program, *arguments = shlex.split(line)
        result = CliRunner().invoke(app, arguments)
        assert (program, result.exit_code) == ("sapwood", 0), result.output
        assert doctest.OutputChecker().check_output(shown, result.output, doctest.ELLIPSIS), result.output


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if "```console" in text_of(page) and page != CLUSTER])
def test_commands_print_what_the_page_shows(page, folder):
    shutil.copytree(ROOT / DATASETS, folder / DATASETS)
    shutil.copy(ROOT / DATASETS / "tennis.csv", folder)
    run_commands(text_of(page))


def test_the_command_for_a_cluster_prints_what_the_page_shows(folder):
    (folder / "sales").mkdir()
    for year in 2023, 2024:
        pl.DataFrame({"visits": range(200), "churned": ["yes"] * 50 + ["no"] * 150}).write_parquet(
            f"sales/{year}.parquet"
        )
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        run_commands(text_of(CLUSTER).replace("tcp://127.0.0.1:8786", cluster.scheduler_address))


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in links_of(page):
        target = (ROOT / page).parent / (name or Path(page).name)
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"


def test_the_index_leads_to_every_page_and_the_performance_page_to_every_result():
    lists = "docs/index.md", "docs/reference/performance.md"
    linked = {((ROOT / page).parent / name).resolve() for page in lists for name, _ in links_of(page)}
    assert {page for page in PAGES if (ROOT / page).resolve() not in linked} == {"README.md", "docs/index.md"}
