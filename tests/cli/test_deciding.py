"""Costs, thresholds and the class of interest, from a shell."""

import sqlite3
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, recall_score
from support.commands import run, run_json

import sapwood

FIT = "fit past.csv --target Status --min-samples-leaf 50 --out m.sapwood"


@pytest.fixture(autouse=True)
def later(_in_an_empty_folder):
    table = pd.read_csv(files("sapwood.datasets") / "credit.csv")
    table[:3000].to_csv("past.csv", index=False)
    table[3000:].to_csv("later.csv", index=False)
    return table[3000:].reset_index(drop=True)


def predicted(flags=""):
    run(f"predict m.sapwood later.csv --probabilities --out answers.csv {flags}")
    return pd.read_csv("answers.csv")


@pytest.mark.parametrize("algorithm", ["cart", "chaid", "forest --n-estimators 5"])
def test_every_command_gives_the_decision_of_the_fit(algorithm, later):
    run(f"{FIT} --cost bad:good=5 --algorithm {algorithm}")
    answers = predicted()
    assert (answers["prediction"] == "bad").equals(answers["probability_bad"] >= 1 / 6)
    is_wrong = answers["prediction"] != later["Status"]
    cost = np.mean(is_wrong * np.where(later["Status"] == "bad", 5, 1))
    assert run_json("evaluate m.sapwood later.csv")["scores"]["cost"] == pytest.approx(cost)

    run("export m.sapwood --out answer.sql")
    run("export m.sapwood --out score.sql --probability-of bad")
    later.to_sql("later", database := sqlite3.connect(":memory:"))
    query = f"SELECT {Path('answer.sql').read_text()}, {Path('score.sql').read_text()} FROM later"
    decisions, scores = zip(*database.execute(query), strict=True)
    database.close()
    assert list(decisions) == answers["prediction"].tolist()
    np.testing.assert_allclose(scores, answers["probability_bad"], rtol=1e-12)


def test_flags_change_the_decision_of_a_saved_model():
    run(FIT)
    answers = predicted("--threshold 0.9 --positive good")
    assert (answers["prediction"] == "good").equals(answers["probability_good"] >= 0.9)
    assert "good: 2,166 (72%), lift 1.00" in run("show m.sapwood --positive good")
    assert sapwood.load("m.sapwood").decision_threshold is None


def test_a_prior_moves_the_probabilities():
    run("fit past.csv --target Status --min-samples-split 4000 --prior bad=0.05 --prior good=0.95 --out m.sapwood")
    np.testing.assert_allclose(predicted()["probability_bad"], 0.05)


def test_a_threshold_is_chosen_on_held_out_rows_only(later):
    run(FIT)
    found = run_json("threshold m.sapwood later.csv --recall 0.8 --out strict.sapwood")
    truth, flagged = later["Status"] == "bad", sapwood.load("strict.sapwood").predict(later) == "bad"
    assert found["recall"] == pytest.approx(recall_score(truth, flagged))
    assert found["precision"] == pytest.approx(precision_score(truth, flagged))
    assert found["recall"] >= 0.8
    assert run_json("evaluate strict.sapwood later.csv --cost bad:good=99")["scores"]["accuracy"] == np.mean(
        truth == flagged
    )
    assert "--threshold" in run("predict strict.sapwood later.csv --positive good", 2)
    assert "held out" in run("threshold m.sapwood past.csv --recall 0.8", 1)


def test_a_forest_on_its_training_rows_reports_what_new_rows_get(later):
    run("fit past.csv --target Status --algorithm forest --out m.sapwood")
    found = run_json("threshold m.sapwood past.csv --recall 0.8 --out strict.sapwood")
    truth, flagged = later["Status"] == "bad", sapwood.load("strict.sapwood").predict(later) == "bad"
    assert found["recall"] == pytest.approx(recall_score(truth, flagged), abs=0.06)
    assert found["precision"] == pytest.approx(precision_score(truth, flagged), abs=0.06)


def test_predict_adds_the_leaf_the_reasons_and_an_interval(later):
    run(f"{FIT} --positive bad")
    answers = predicted("--leaf --explain --interval 0.9")
    assert answers["leaf"].tolist() == sapwood.load("m.sapwood").apply(later).tolist()
    assert all(map(str.startswith, answers["reasons"], answers["prediction"], strict=True))
    assert answers["probability_bad"].between(answers["low"], answers["high"]).all()


@pytest.mark.parametrize("algorithm", ["cart", "forest --n-estimators 30"])
def test_an_interval_for_a_number_covers_new_rows(algorithm, later):
    run(f"fit past.csv --target Amount --algorithm {algorithm} --out m.sapwood")
    run("predict m.sapwood later.csv --interval 0.8 --out answers.csv")
    answers = pd.read_csv("answers.csv")
    assert later["Amount"].between(answers["low"], answers["high"]).mean() == pytest.approx(0.8, abs=0.06)


def test_evaluate_prints_its_tables_and_draws_its_curves():
    run(FIT)
    tables = " ".join(f"--table {name}" for name in ("gains", "thresholds", "calibration", "rules"))
    printed = run(f"evaluate m.sapwood later.csv {tables} --plot curves.png")
    assert all(words in printed for words in ("cumulative_lift", "false_positives", "new_rate", "stability index"))
    assert Path("curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        ("--cost bad=5", 2, "TRUE:PREDICTED=N"),
        ("--cost bad:fine=5", 2, "good"),
        ("--cost bad:good=many", 2, "--cost"),
        ("--threshold 2", 2, "threshold"),
        ("--positive awful", 2, "bad"),
    ],
)
def test_a_wrong_flag_is_named_and_nothing_is_written(flags, code, words):
    assert words in run(f"{FIT} {flags}", code)
    assert not Path("m.sapwood").exists()
