import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.metrics import mutual_info_score
from support.brute_force import total_loss
from support.tables import make_table

import sapwood
from sapwood import classification_error, entropy, gain_ratio, gini, information_gain, mutual_information, split_table
from sapwood.datasets import load_planets, load_tennis


def test_impurities():
    counts = np.random.default_rng(0).integers(0, 9, (50, 7))
    shares = counts / counts.sum(axis=1, keepdims=True)
    assert entropy(counts) == pytest.approx(stats.entropy(counts, base=2, axis=1), rel=1e-14)
    assert gini(counts) == pytest.approx(1 - (shares**2).sum(axis=1))
    assert classification_error(counts) == pytest.approx(1 - shares.max(axis=1))
    assert [entropy([1e308] * 4), entropy([5e-324, 5e-324]), entropy([7, 0]), gini([0, 0])] == [2, 1, 0, 0]


@pytest.mark.parametrize("counts", [[], 3, [1, -1], [1, np.nan], ["yes", "no"], [[1], [1, 2]]])
def test_bad_counts(counts):
    with pytest.raises(ValueError, match=r"counts must.*Pass"):
        gini(counts)


@pytest.mark.parametrize("counts", [False, True])
def test_planets(counts):
    X, y, *weights = load_planets(return_X_y=True, counts=counts)
    table = split_table(X, y, *weights)
    assert table["gain"].round(5).tolist() == [0.01282, 0.00679]
    assert (table["gain"] + table["impurity"]).round(5).tolist() == [0.99695] * 2
    assert table["counts"][0] == [[160, 190], [266, 184]]
    assert round(information_gain(X["size"], y, *weights), 5) == 0.01282


def test_tennis():
    X, y = load_tennis(return_X_y=True)
    table = split_table(X, y)
    assert table["gain"].round(3).tolist() == [0.247, 0.029, 0.152, 0.048]
    assert table["split_information"] == pytest.approx([entropy(n) for n in ([5, 4, 5], [4, 6, 4], [7, 7], [8, 6])])
    assert table["gain_ratio"] == pytest.approx([gain_ratio(X[name], y) for name in X.columns])
    assert gain_ratio(X["outlook"], y, split_information="log_branches") == pytest.approx(0.24675 / np.log2(3), 1e-4)
    assert pd.DataFrame(table).shape == pl.DataFrame(table).shape == (4, 8)


def test_mutual_information_is_symmetric_and_equals_scikit_learns():
    x, y = np.random.default_rng(0).integers(0, [[9], [4]], (2, 300)) / 4
    expected = mutual_info_score(x.astype(str), y.astype(str)) / np.log(2)
    assert [mutual_information(x, y), mutual_information(y, x)] == pytest.approx([expected] * 2)
    assert information_gain(["a", None, np.nan, "a"], [0, 1, 1, 0]) == 1
    assert gain_ratio([1, 1], [0, 1]) == information_gain([0, 1], [1, 1]) == information_gain([None] * 2, [0, 1]) == 0


@pytest.mark.parametrize("criterion", ["gini", "entropy", "error", "squared_error"])
@pytest.mark.parametrize("blanks", [0, 0.2])
def test_midpoints(criterion, blanks):
    X, y = make_table(0, 120, blanks, criterion)
    table, x = split_table(X, y, column="x", criterion=criterion), X["x"].to_numpy()
    assert len(table) == X["x"].nunique() - 1
    for i, threshold in enumerate(table["threshold"]):
        left = (x <= threshold) | (np.isnan(x) & (blanks > 0 and table["missing"][i] == "left"))
        assert table["impurity"][i] * 120 == pytest.approx(
            total_loss(y[left], criterion) + total_loss(y[~left], criterion)
        )
    assert table["gain"].max() == pytest.approx(split_table(X, y, criterion=criterion)["gain"][0])


@pytest.mark.parametrize("branching", ["binary", "multiway"])
def test_the_best_row_is_the_trees_root(branching):
    X, y = make_table(1, 400, 0.1, "entropy")
    table = split_table(X, y, criterion="gain_ratio", branching=branching)
    tree = (
        sapwood.DecisionTreeClassifier(criterion="gain_ratio", branching=branching, category_penalty=False)
        .fit(X, y)
        .tree_
    )
    assert tree.feature[0] == table["gain_ratio"].argmax()


def test_bad_calls():
    X, y = load_tennis(return_X_y=True)
    for arguments, words in [
        ({"column": "sky"}, "column must.*outlook"),
        ({"criterion": "best"}, "criterion"),
        ({"branching": 3}, "branching"),
    ]:
        with pytest.raises(ValueError, match=words):
            split_table(X, y, **arguments)
    with pytest.raises(ValueError, match="x has 2 rows, but y has 3"):
        information_gain([1, 2], [1, 2, 3])


def test_thresholds_print_as_what_they_are():
    assert "123456.5" in str(split_table([123456, 123457], [0, 1])[["threshold"]])
    days = np.array(["2020-01-01", "2020-01-03"], "M8[D]")
    sizes = pd.Categorical(["small", "large"], ["small", "large"], ordered=True)
    assert [split_table(x, [0, 1])["test"][0] for x in (days, sizes)] == ["x ≤ 2020-01-02", "x ≤ small"]


def test_a_level_is_worded_as_in_a_tree():
    sizes = pd.Categorical(["small, or missing", "large"], ["small, or missing", "large"], ordered=True)
    assert split_table(sizes, [0, 1])["test"][0] == 'x ≤ "small, or missing"'


def test_a_large_sparse_table_gives_the_table_of_a_dense_one(monkeypatch):
    X, y = sparse.random(300, 40, 0.05, "csr", random_state=0), np.arange(300) % 2
    expected = sapwood.split_table(X.toarray(), y)
    monkeypatch.setattr("sapwood.data.matrix._FEW_CELLS", 0)
    monkeypatch.setattr("sapwood.analysis.measures.split_table._CELLS_AT_ONCE", 2000)
    assert sapwood.split_table(X, y) == expected
    assert sapwood.split_table(X, y, column=3) == sapwood.split_table(X.toarray(), y, column=3)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "error", "squared_error"])
@pytest.mark.parametrize("levels", [["a", "b"], ["a", None], ["a", "b", "c", None], list("abcde")])
def test_every_subset_is_listed_once_and_the_best_is_the_trees(criterion, levels):
    random = np.random.default_rng(0)
    X, y, weights = (
        {"n": random.random(90), "x": random.choice(levels, 90)},
        random.integers(3, size=90),
        random.random(90),
    )
    table = split_table(X, y, weights, column=-1, criterion=criterion)
    assert len(set(table["test"])) == len(table) == 2 ** (len(levels) - 1) - 1
    best = split_table(X, y, weights, criterion=criterion, branching="binary")
    assert max(table["gain"]) == pytest.approx(best["gain"][1])
    assert min(table["impurity"]) == pytest.approx(best["impurity"][1])
    assert ("gain_ratio" in repr(table)) == (criterion != "squared_error")


def test_the_subsets_of_the_outlook():
    table = split_table(*load_tennis(return_X_y=True), column="outlook", criterion="gini")
    assert table["test"][0] == "outlook is overcast | outlook in {rainy, sunny}"
    assert table["counts"][0] == [[0, 4], [5, 5]]
    assert sorted(table["impurity"]) == pytest.approx([5 / 14, 124 / 315, 16 / 35])
    with pytest.raises(ValueError, match="13 categories"):
        split_table({"x": list("abcdefghijklm")}, np.arange(13) % 2, column="x")
