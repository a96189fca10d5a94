"""A long fit shows a bar on a terminal and in a notebook, and nothing anywhere else."""

import io
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr, suppress

import numpy as np
import pytest
from support.models import make, make_data

from sapwood import DecisionTreeClassifier, RandomForestClassifier

termios = pytest.importorskip("termios")


class NotebookStream(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.fixture
def every_fit_is_long(monkeypatch):
    monkeypatch.setattr("sapwood.runtime.progress.DELAY_SECONDS", 0)
    monkeypatch.setattr("sapwood.runtime.progress.REDRAW_SECONDS", 0)
    monkeypatch.setattr("sapwood.runtime.threads.TICK_SECONDS", 0.002)


def fit_forest():
    make(RandomForestClassifier, n_estimators=20, n_jobs=2).fit(*make_data(RandomForestClassifier, 2000))


def fit_tree():
    DecisionTreeClassifier().fit(np.arange(6000).repeat(2).reshape(-1, 2), np.arange(6000) % 2)


def shown_on_a_terminal(job, size=(24, 80)):
    screen, device = os.openpty()
    termios.tcsetwinsize(device, size)

    def read():
        chunks = []
        with suppress(OSError):  # how Linux says that the other end is closed
            while chunk := os.read(screen, 4096):
                chunks.append(chunk)
        os.close(screen)
        return b"".join(chunks).decode()

    with ThreadPoolExecutor(1) as pool:
        shown = pool.submit(read)
        with open(device, "w", encoding="utf-8") as stream, redirect_stderr(stream):
            job()
        return shown.result()


def assert_a_bar_rises_and_is_erased(shown, title):
    percents = [int(percent) for percent in re.findall(rf"\r{title}: +(\d+)%", shown)]
    assert percents == sorted(percents)
    assert any(0 < percent < 100 for percent in percents)
    assert re.search(r"\r +\r$", shown)


@pytest.mark.usefixtures("every_fit_is_long")
class TestLongFits:
    @pytest.mark.parametrize("size", [(24, 80), (24, 40), (0, 0)], ids=["usual", "narrow", "of unknown size"])
    @pytest.mark.parametrize(("job", "title"), [(fit_tree, "Growing a tree"), (fit_forest, "Growing 20 trees")])
    def test_a_terminal(self, job, title, size):
        shown = shown_on_a_terminal(job, size)
        assert_a_bar_rises_and_is_erased(shown, title)
        assert max(map(len, shown.split("\r"))) <= (size[1] or 80)

    def test_a_notebook(self):
        with redirect_stderr(NotebookStream()) as stream:
            fit_forest()
        assert_a_bar_rises_and_is_erased(stream.getvalue(), "Growing 20 trees")

    def test_a_pipe_gets_nothing(self, capfd):
        fit_forest()
        assert capfd.readouterr() == ("", "")

    @pytest.mark.parametrize("kind", ["absent", "closed", "write only"])
    def test_an_odd_stream_does_not_stop_a_fit(self, kind):
        (closed := io.StringIO()).close()
        logger = type("Logger", (), {"write": lambda self, text: pytest.fail(text)})()
        with redirect_stderr({"absent": None, "closed": closed, "write only": logger}[kind]):
            fit_forest()

    def test_a_fit_on_another_thread_shows_nothing(self):
        with ThreadPoolExecutor(1) as pool:
            assert "Growing" not in shown_on_a_terminal(lambda: pool.submit(fit_forest).result())


def test_a_short_fit_shows_nothing(monkeypatch):
    monkeypatch.setattr("sapwood.runtime.progress.DELAY_SECONDS", 3600)
    assert "Growing" not in shown_on_a_terminal(fit_forest)
