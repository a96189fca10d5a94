"""Very many classes, categories or columns take other paths, which must give what the plain ones do."""

import re
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sapwood
from sapwood import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier


def many_classes(n_rows, n_classes, seed=0):
    random = np.random.default_rng(seed)
    X = random.random((n_rows, 3))
    return X, (X[:, 0] * n_classes + random.normal(0, 2, n_rows)).astype(int) % n_classes


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(pruning="cv", pruning_loss="brier", class_weight="balanced"),
        DecisionTreeClassifier(pruning="reduced_error", pruning_loss="brier", branching="multiway"),
        C45Classifier(pruning="cv", pruning_loss="brier"),
        RandomForestClassifier(5, min_samples_leaf=4, random_state=0),
    ],
    ids=repr,
)
def test_many_classes_give_what_a_full_table_of_them_gives(model, monkeypatch):
    (X, y), (new, _) = many_classes(1500, 40), many_classes(300, 40, seed=1)
    X, new = (np.c_[each, (each[:, 2] * 30).astype(int)] for each in (X, new))
    monkeypatch.setattr("sapwood.model.fitted._MEANS_A_BLOCK", 1000)

    def results():
        model.set_params(categorical_features=[3]).fit(X, y)
        tree = getattr(model, "estimators_", [model])[0]
        assert_allclose([node.value for node in tree.tree_.root.walk()], tree.tree_.value, atol=1e-12)
        assert_array_equal(model.predict(new), model.classes_[model.predict_proba(new).argmax(axis=1)])
        table = getattr(model, "pruning_table_", {"validation_loss": []})
        return table["validation_loss"], model.predict_proba(new)

    wide = results()
    monkeypatch.setattr("sapwood.model.tasks.classification._FEW_CLASSES", 100)
    for one, other in zip(wide, results(), strict=True):
        assert_allclose(one, other, atol=1e-9)


def test_memory_does_not_follow_rows_or_nodes_times_classes():
    X, y = many_classes(6000, 3000)

    def job():
        model = DecisionTreeClassifier().fit(X, y)
        sapwood.export_text(model), model.predict(X), model.rules(), model.feature_importances_, model.explain(X[:9])
        sapwood.evaluate(model, X, y).scores, model.prune("chi2"), model.prune("pessimistic")
        model.prune("reduced_error", X, y, pruning_loss="brier")

    job()  # compiles
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000 * 2500 * 8 / 5


def test_rules_name_long_lists_of_categories_and_stay_exact(monkeypatch):
    random = np.random.default_rng(0)
    codes = random.integers(0, 900, 3000)
    X = {"shop": np.array([f"s{code}" for code in codes]), "x": random.integers(0, 40, 3000)}
    model = DecisionTreeRegressor(category_penalty=False).fit(X, codes % 2 + X["x"] / 9 + random.random(3000))
    monkeypatch.setattr("sapwood.explain.text.rules._NAMES_A_COLUMN", 0)
    table, leaves, sets = model.rules(), model.apply(X), {"every category": set(X["shop"])}
    assert sum(map(len, [*table["rule"], *table["sets"]])) < 200 * len(table)
    for leaf, rule, new in zip(table["leaf"], table["rule"], table["sets"], strict=True):
        for name, start, listed in re.findall(r"(set \d+) = (?:([\w ]+) but )?\{(.*?)\}", new):
            sets[name] = sets[start] - set(listed.split(", ")) if start else set(listed.split(", "))
        selected = np.ones(3000, bool)
        for part in rule.split(" and "):
            if found := re.fullmatch(r"shop (is not|not in|is|in) \{?(.*?)\}?", part):
                chosen = sets.get(found[2]) or found[2].split(", ")
                selected &= np.isin(X["shop"], list(chosen), invert="not" in found[1])
            else:
                low, high = re.search(r"(\S+) < x|x > (\S+)", part), re.search(r"≤ (\S+)", part)
                selected &= (X["x"] > float(low[1] or low[2]) if low else True) & (
                    X["x"] <= float(high[1]) if high else True
                )
        assert_array_equal(selected, leaves == leaf)
    assert len(sets) > 3


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(max_depth=2),
        DecisionTreeClassifier(max_depth=2, criterion="gain_ratio", branching="multiway", category_penalty=True),
        DecisionTreeRegressor(max_depth=2, min_samples_leaf=5),
        C45Classifier(max_depth=2, pruning=None),
    ],
    ids=repr,
)
def test_the_steps_of_a_wide_table_show_the_best_of_all_its_columns(model, monkeypatch):
    random = np.random.default_rng(0)
    X, weights = np.c_[random.normal(size=(400, 45)), random.integers(0, 4, (400, 5))], random.lognormal(size=400)
    y = (X[:, :30].sum(axis=1) + X[:, 47] > 1.5).astype(int)
    model.set_params(categorical_features=list(range(45, 50))).fit(X, y, weights)
    steps = sapwood.worked_steps(model, X, y, weights, max_nodes=1)
    shown = [int(number) for number in re.findall(r"Try feature_(\d+):", steps)]
    assert "The best 10 of 50 columns" in steps
    assert model.tree_.feature[0] in shown
    monkeypatch.setattr("sapwood.analysis.steps.worked_steps._MOST_COLUMNS", 50)
    table = sapwood.worked_steps(model, X, y, weights, max_nodes=1)
    lines = {int(number): figures.split() for number, figures in re.findall(r"\n +feature_(\d+) +([\d. ]+)", table)}
    by_ratio = getattr(model, "criterion", "") == "gain_ratio"
    ratings = {
        column: float(figures[2 if len(figures) > 2 else by_ratio]) for column, figures in lines.items() if figures
    }
    assert min(ratings[column] for column in shown) >= max(ratings[each] for each in ratings.keys() - {*shown})
