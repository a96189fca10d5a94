"""`max_features` draws columns uniformly, and ties fall as documented."""

import math

import numpy as np
import pytest
from scipy.stats import chisquare
from support.models import assert_same_trees, each_estimator, each_forest, each_tree, make, make_data, trees_of

from sapwood import RandomForestRegressor


def assert_frequencies(draws, chances):
    counts, possible = np.bincount(draws, minlength=len(chances)), np.flatnonzero(chances)
    assert counts[possible].sum() == len(draws)
    assert chisquare(counts[possible], len(draws) * np.array(chances)[possible]).pvalue > 1e-4


def root_columns(X, y, n_trees, max_features):
    model = RandomForestRegressor(n_trees, max_depth=1, max_features=max_features, bootstrap=False, random_state=0)
    return [tree.feature[0] for tree in trees_of(model.fit(X, y))]


@pytest.mark.parametrize(("n_columns", "n_drawn"), [(6, 1), (6, 3), (40, 11)])
def test_a_column_wins_as_often_as_it_is_the_best_of_a_uniform_draw(n_columns, n_drawn):
    y = np.repeat([0, 1], 100)
    X = np.column_stack(
        [np.where(np.arange(200) <= rank, 1, y) for rank in range(n_columns)]
    )  # each worse than the last
    chances = np.array([math.comb(n_columns - 1 - rank, n_drawn - 1) for rank in range(n_columns)], float)
    chances = np.append(chances[:5], chances[5:].sum()) / chances.sum()
    assert_frequencies(np.minimum(root_columns(X, y, 1500, n_drawn), 5), chances)


def test_the_draw_goes_on_until_a_column_varies():
    X, y = make_data(RandomForestRegressor, 30, 30)
    X[:, np.arange(30) % 10 > 0] = 1
    assert_frequencies(root_columns(X, y, 600, 1), (np.arange(30) % 10 == 0) / 3)


def test_each_node_draws_afresh():
    model = RandomForestRegressor(1, max_features=1, random_state=0).fit(*make_data(RandomForestRegressor, 4000, 4))
    (tree,) = trees_of(model)
    parents = np.flatnonzero((tree.feature[:-1] >= 0) & (tree.feature[1:] >= 0))
    assert_frequencies(4 * tree.feature[parents] + tree.feature[parents + 1], [1 / 16] * 16)


@each_forest
def test_tied_columns_win_equally_often_in_a_forest(kind):
    model = make(kind, n_estimators=600, max_features=None, bootstrap=False).fit([[0] * 12, [1] * 12], [0, 1])
    assert_frequencies([tree.feature[0] for tree in trees_of(model)], [1 / 12] * 12)


@each_tree
def test_with_no_seed_the_first_column_and_the_lowest_threshold_win_a_tie(kind):
    tree = kind(max_depth=1).fit(np.tile(np.arange(4)[:, None], 12), [0, 1, 1, 0]).tree_
    assert (tree.feature[0], tree.threshold[0]) == (0, 0.5)


@each_estimator
@pytest.mark.parametrize("seeding", [int, np.uint32, np.random.RandomState])
def test_a_seed_fixes_the_draws(kind, seeding):
    X, y = make_data(kind)
    first, again, other = (make(kind, max_features=2, random_state=seeding(s)).fit(X, y) for s in (0, 0, 2**32 - 1))
    assert_same_trees(first, again)
    assert trees_of(first)[0].feature.tolist() != trees_of(other)[0].feature.tolist()


@each_estimator
def test_with_no_seed_the_draws_differ(kind):
    model, data = make(kind, max_features=2, random_state=None), make_data(kind)
    assert trees_of(model.fit(*data))[0].feature.tolist() != trees_of(model.fit(*data))[0].feature.tolist()
