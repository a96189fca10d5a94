import numpy as np

from sapwood import DecisionTreeClassifier, DecisionTreeRegressor
from sapwood.explain.text.outline import outline


def test_branches_hang_from_their_parents():
    X = {"x": [0, 0, 0, 1, 2, 2, 2, 2, 2]}
    assert outline(DecisionTreeClassifier().fit(X, list("aabbccccc"))).splitlines() == [
        "9 rows",
        "├─ x ≤ 1.5",
        "│  ├─ x ≤ 0.5 → a (67% of 3 rows)",
        "│  └─ x > 0.5 → b (100% of 1 row)",
        "└─ x > 1.5 → c (100% of 5 rows)",
    ]


def test_one_leaf():
    assert outline(DecisionTreeClassifier().fit([[0]], [1])) == "1 row → 1 (100% of 1 row)"


def test_weighted_shares_say_so():
    tree = DecisionTreeClassifier().fit([[0], [0]], [False, True], sample_weight=[1, 3])
    assert outline(tree) == "2 rows → true (75% of 2 rows, by weight)"


def test_means_differ_on_a_large_offset():
    text = outline(DecisionTreeRegressor().fit({"x": [0, 0, 1]}, [1e9, 1e9, 1e9 + 0.25]))
    assert "→ 1000000000 (mean of 2 rows)" in text
    assert "→ 1000000000.25 (mean of 1 row)" in text


def test_several_outputs():
    X = [[0], [0]]
    assert outline(DecisionTreeRegressor().fit(X, [[1, 10], [2, 20]])) == "2 rows → [1.5, 15] (mean of 2 rows)"
    classes = [["a", "x\ny"], ["b", "x\ny"]]
    assert outline(DecisionTreeClassifier().fit(X, classes)) == r"2 rows → [a, x\ny] ([50%, 100%] of 2 rows)"


def test_very_deep_tree():
    x = np.arange(3000)
    assert outline(DecisionTreeClassifier().fit(x[:, None], x % 2)).count("→") == 3000
