"""Pickles and copies of a model are that model."""

import copy
import gc
import pickle
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from support.models import answers, assert_same_trees, each_estimator, make, make_data, trees_of

from sapwood import RandomForestClassifier
from sapwood.estimators.base_tree import with_tree


def through_joblib(model, path, **loading):
    joblib.dump(model, path)
    return joblib.load(path, **loading)


def through_buffers(model, path):
    buffers = []
    pickled = pickle.dumps(model, 5, buffer_callback=buffers.append)
    return pickle.loads(pickled, buffers=[memoryview(b"x" + bytes(buffer))[1:] for buffer in buffers])  # unaligned


COPIERS = {
    "pickle": lambda model, path: pickle.loads(pickle.dumps(model)),
    "buffers": through_buffers,
    "joblib": through_joblib,
    "mapped": lambda model, path: through_joblib(model, path, mmap_mode="r"),
    "deepcopy": lambda model, path: copy.deepcopy(model),
    "copy": lambda model, path: copy.copy(model),
}


def make_table(kind):
    X, y = make_data(kind, n_outputs=2, blanks=0.1)
    towns = np.argsort(np.argsort(y[:, 0], kind="stable")) // 5 * 7 % 60
    return pd.DataFrame(X, columns=list("abcde")).assign(town=towns.astype(str)), y


@each_estimator
@pytest.mark.parametrize("copier", COPIERS)
def test_a_copy_outlives_its_original(kind, copier, tmp_path):
    X, y = make_table(kind)
    model, twin = (make(kind, min_samples_leaf=2, category_penalty=False).fit(X, y) for _ in range(2))
    copied = COPIERS[copier](model, tmp_path / "model")
    model.fit([[0], [1]], [0, 1])
    gc.collect()
    assert twin.feature_importances_[-1] > 0
    assert_same_trees(copied, twin)
    assert_array_equal(answers(copied, X), answers(twin, X))
    assert_array_equal(copied.apply(X), twin.apply(X))
    assert_array_equal(copied.feature_importances_, twin.feature_importances_)
    assert_array_equal(getattr(copied, "estimators_samples_", 0), getattr(twin, "estimators_samples_", 0))
    assert copied.get_params() == twin.get_params()


@each_estimator
def test_a_clone_is_unfitted_and_fits_the_same(kind):
    X, y = make_table(kind)
    model = make(kind, max_features=2, random_state=np.random.RandomState(0))
    assert_same_trees(clone(model).fit(X, y), model.fit(X, y))
    with pytest.raises(NotFittedError):
        clone(model).predict(X)


@each_estimator
def test_using_a_model_does_not_swell_its_pickle(kind):
    X, y = make_data(kind, 2000)
    model = make(kind).fit(X, y)
    size = len(pickle.dumps(model))
    model.apply(X)
    assert_same_trees(model, model)
    assert len(pickle.dumps(model)) < size + 500


@each_estimator
def test_what_a_model_hands_out_cannot_change_it(kind):
    X, y = make_data(kind)
    model = make(kind).fit(X, y)
    expected = answers(model, X)
    model.predict(X)[:] = model.apply(X)[:] = model.feature_importances_[:] = 0
    with pytest.raises(ValueError, match="read-only"):
        trees_of(model)[0].threshold[0] = 0
    assert_array_equal(answers(model, X), expected)


def test_a_tree_from_a_machine_of_the_other_byte_order():
    X, y = make_table(RandomForestClassifier)
    tree = make(RandomForestClassifier, min_samples_leaf=2).fit(X, y)[0]
    stored = tree.tree_._tree
    swapped = type(stored.arrays)(*(array.astype(array.dtype.newbyteorder()) for array in stored.arrays))
    assert (with_tree(tree, replace(stored, arrays=swapped)).predict(X) == tree.predict(X)).all()
