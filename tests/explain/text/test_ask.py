from datetime import UTC, datetime, time, timedelta

import numpy as np
import pandas as pd
import pytest

from sapwood import C45Classifier, DecisionTreeClassifier, ID3Classifier, RandomForestClassifier
from sapwood.datasets import load_tennis
from sapwood.explain.text.ask import ask


@pytest.fixture
def add_tree_shap(monkeypatch):
    """Ask with these replies, and give the answer and the columns that were asked for."""

    def run(model, replies):
        asked, waiting = [], iter(replies)

        def reply(prompt):
            asked.append(name := prompt.split("? (")[0])
            return replies[name] if isinstance(replies, dict) else next(waiting)

        monkeypatch.setattr("builtins.input", reply)
        return ask(model), asked

    return run


def test_the_answer_is_the_models_and_no_question_is_repeated(fitted, add_tree_shap, capsys):
    model, X, _ = fitted
    for row in range(30):
        case = X[row : row + 1]
        answer, asked = add_tree_shap(model, {name: "?" if pd.isna(v := case[name].iloc[0]) else str(v) for name in X})
        assert np.array_equal(answer, model.predict(case)[0])
        assert len(asked) == len(set(asked))
        assert capsys.readouterr().out == f"Answer: {model.explain(case)[0]}\n"


def test_only_what_is_needed_is_asked_and_nonsense_is_asked_again(add_tree_shap, capsys):
    tree = ID3Classifier().fit(*load_tennis(return_X_y=True))
    assert add_tree_shap(tree, ["overcast"]) == ("yes", ["outlook"])
    assert add_tree_shap(tree, ["foggy", "", " RAINY ", "maybe", "y"]) == ("no", ["outlook"] * 3 + ["windy"] * 2)
    assert 'Cannot read "foggy"' in capsys.readouterr().out


def test_c45_follows_every_branch_after_dont_know(add_tree_shap):
    tree = C45Classifier().fit(*load_tennis(return_X_y=True))
    assert add_tree_shap(tree, ["Don’t know", "yes", "high"]) == ("no", ["outlook", "windy", "humidity"])


@pytest.mark.parametrize(
    ("values", "replies"),
    [
        ([-2.5, 7], ["−1", "1e3"]),
        ([datetime(2024, 1, 1), datetime(2024, 3, 1)], ["2024-01-05", "2024-02-20 10:00"]),
        ([datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in (2, 6)], ["2024-01-01 05:00+02:00", "2024-01-01 05:00"]),
        ([timedelta(hours=1), timedelta(hours=2)], ["1h 29min", "91 min"]),
        ([time(8), time(12)], ["9:30", "10:30"]),
        (["a", "unknown"], ["a", "unknown"]),
        (["a", "A"], ["a", "A"]),
    ],
)
def test_each_kind_of_value_is_read(add_tree_shap, values, replies):
    tree = DecisionTreeClassifier().fit({"x": values}, [0, 1], [2, 1])
    assert [add_tree_shap(tree, ["nonsense", reply]) for reply in replies] == [(0, ["x", "x"]), (1, ["x", "x"])]


def test_awkward_categories_can_be_typed(awkward, add_tree_shap):
    model, _, labels = awkward
    assert [add_tree_shap(model, [label.replace("\n", r"\n")])[0] for label in labels] == labels


def test_a_very_deep_tree_asks_once(very_deep, add_tree_shap):
    assert add_tree_shap(very_deep[0], ["1501"]) == (1, ["feature_0"])


def test_a_forest_is_refused():
    with pytest.raises(TypeError, match="estimators_"):
        ask(RandomForestClassifier(2).fit([[0], [1]], [0, 1]))
