import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from sapwood import DecisionTreeClassifier


def selected(rule, X):
    """The rows that a rule selects, going only by its words."""
    chosen = np.ones(len(X), bool)
    for part in [] if rule == "every row" else rule.split(" and "):
        words = part.strip("()")
        low, name, test = re.fullmatch(r"(?:(\S+) < )?(\w+) (.*)", words.removesuffix(" or missing")).groups()
        column, (sign, value) = X[name], test.split(" ", 1)
        if value in ("missing", "not missing"):
            meets = column.isna() == (value == "missing")
        elif sign in ("is", "in"):
            meets = column.astype(str).isin(
                {"true": ["True"], "false": ["False"]}.get(value) or value.strip("{}").split(", ")
            )
        else:
            meets = column > float(value) if sign == ">" else (column <= float(value)) & (column > float(low or "-inf"))
        chosen &= np.asarray(meets | (column.isna() & words.endswith(" or missing")))
    return chosen


def test_a_rule_selects_exactly_its_leafs_rows(fitted):
    model, X, _ = fitted
    rules, leaves = model.rules(), model.apply(X)
    whole = X.notna().all(axis=1).to_numpy() | (not model.tree_.divides_rows)
    assert rules["rows"].sum() == len(X)
    for leaf, rule in zip(rules["leaf"], rules["rule"], strict=True):
        assert (selected(rule, X) == (leaves == leaf))[whole].all(), rule
        assert model.tree_.weighted_n_node_samples[leaf] > 0
        assert all(len(re.findall(rf"\b{name}\b", rule)) <= 1 for name in X)


def test_accuracy_and_rmse_are_those_of_the_leafs_rows(fitted):
    model, X, y = fitted
    if model.tree_.divides_rows:
        known = X.notna().all(axis=1)
        model, X, y = type(model)().fit(X[known], y[known]), X[known], y[known]
    rules, leaves, predicted = model.rules(), model.apply(X), model.predict(X)
    for row, leaf in enumerate(rules["leaf"]):
        own, truth = predicted[leaves == leaf], y[leaves == leaf]
        assert np.array_equal(rules["prediction"][row], own[0])
        if "rmse" in rules:
            assert rules["rmse"][row] == pytest.approx(np.sqrt(np.mean((own - truth) ** 2)), abs=1e-9)
        else:
            assert rules["accuracy"][row] == pytest.approx(np.mean(own == truth))


@pytest.mark.parametrize("seed", range(12))
def test_accuracy_is_that_of_the_rows_under_monotonic_constraints(seed):
    random = np.random.default_rng(seed)
    X, weights = random.random((300, 3)), random.random(300) if seed % 3 else np.ones(300)
    y = X[:, 0] + X[:, 1] + random.normal(size=300) / 2 > 1
    model = DecisionTreeClassifier(criterion=["gini", "entropy"][seed % 2], monotonic_cst=[1, 0, 0], max_depth=2 + seed)
    rules, leaves, is_right = model.fit(X, y, weights).rules(), model.apply(X), model.predict(X) == y
    expected = [np.average(is_right[leaves == leaf], weights=weights[leaves == leaf]) for leaf in rules["leaf"]]
    is_told = ~np.isnan(rules["accuracy"])
    assert is_told.mean() > 0.9
    assert rules["accuracy"][is_told] == pytest.approx(np.array(expected)[is_told], abs=1e-6)


def test_a_column_of_numbers_shares_its_decimals():
    rules = DecisionTreeClassifier().fit({"x": [0, 1, 1, 2, 2, 2]}, [0, 0, 1, 1, 1, 0]).rules()
    assert [line.split()[-1] for line in repr(rules).splitlines()[1:]] == ["1.000", "0.500", "0.667"]


def test_rules_print_whole(mixed):
    X, targets = mixed
    rules = DecisionTreeClassifier().fit(X, targets["class"]).rules()
    assert len(rules) > 45
    for table in rules, rules[:45], rules[["rule"]], rules.drop("rows"), pickle.loads(pickle.dumps(rules)):
        assert all(rule in repr(table) for rule in table["rule"])
    assert pd.DataFrame(rules).shape == (len(rules), 5)


def test_a_very_deep_tree_has_short_rules(very_deep):
    rules = very_deep[0].rules()
    assert (len(rules), rules["rule"][1500]) == (3000, "1499.5 < feature_0 ≤ 1500.5")


def test_awkward_text_stays_text(awkward):
    rules = awkward[0].rules()
    assert len(repr(rules).splitlines()) == len(rules) + 1
    assert "<b>" not in rules._repr_html_()
    assert sorted(rules["prediction"]) == sorted(awkward[2])


def test_an_unfitted_tree_has_no_rules_and_keeps_its_display():
    with pytest.raises(NotFittedError, match="Call fit before rules"):
        DecisionTreeClassifier().rules()
    assert set(DecisionTreeClassifier()._repr_mimebundle_()) == {"text/plain", "text/html"}
