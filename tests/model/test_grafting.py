"""Grafts and the codec, on every kind of test."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.tables import make_table

from sapwood import DecisionTreeClassifier, DecisionTreeRegressor
from sapwood.model.codec import read_cells, write_leaves
from sapwood.model.ensemble import Ensemble
from sapwood.model.estimator import model_of
from sapwood.model.fitted import FittedModel
from sapwood.model.grafting import graft
from sapwood.model.provenance import Provenance
from sapwood.model.view import TreeView

KINDS = [{}, {"branching": "multiway"}, {"oblique": True}]


def fit(kind, seed, **settings):
    X, y = make_table(0, 1500, 0.05, "squared_error" if kind is DecisionTreeRegressor else "gini")
    X["other"], weights = X["x"].fillna(0) * np.cos(np.arange(len(X))), np.random.default_rng(seed).random(len(X))
    fitted = kind(max_depth=4, category_penalty=False, **settings).fit(X, y, weights)
    model = model_of(fitted).ensemble
    return model.trees[0], model.encode(X)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
@pytest.mark.parametrize("stock", KINDS, ids=str)
@pytest.mark.parametrize("scion", KINDS, ids=str)
@pytest.mark.parametrize("depth", [0, 1, 3, 4])
def test_a_graft_answers_below_its_nodes_and_the_tree_elsewhere(kind, stock, scion, depth):
    (tree, matrix), (other, _) = fit(kind, 0, **stock), fit(kind, 1, **scion)
    nodes = np.flatnonzero(tree.depths() == depth)[::2]
    grafted = replace(tree, arrays=graft(tree.arrays, dict.fromkeys(nodes.tolist(), other.arrays)))
    is_below = Ensemble([tree]).paths(matrix, 1)[0][:, tree.preorder[nodes]].toarray().any(axis=1, keepdims=True)
    assert is_below.any()
    found, own, others = (mean(each, matrix) for each in (grafted, tree, other))
    assert_array_equal(found, np.where(is_below, others, own))
    before, after = TreeView(tree), TreeView(grafted)
    n_lost = before.n_node_samples[tree.preorder[nodes]].sum()
    assert after.root.n_rows == len(matrix) * (1 + len(nodes)) - n_lost
    if not depth:  # nothing of the old tree is left behind
        assert len(grafted.arrays.tables) <= len(other.arrays.tables)
        assert len(grafted.arrays.categories) <= len(other.arrays.categories)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_leaves_that_are_read_and_written_again_give_the_same_bits(kind):
    tree, matrix = fit(kind, 0, branching="multiway")
    arrays, expected = tree.arrays._replace(nodes=tree.arrays.nodes.copy()), mean(tree, matrix)
    again = write_leaves(arrays, read_cells(arrays), arrays.leaf_rows, arrays.leaf_weights, arrays.leaf_losses)
    assert_array_equal(mean(replace(tree, arrays=again), matrix), expected)


def mean(tree, matrix):
    return FittedModel(Ensemble([tree]), Provenance()).mean(matrix)
