"""Each `format-N` folder holds the models of `saved_models.py` as that version saved them, and what they answered.

Those files never change. A new version of the format adds a folder.
"""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.saved_models import answers, table

import sapwood
from sapwood.model.file.container import FORMAT_VERSION

FILES = sorted(Path(__file__).parent.glob("format-*/*.sapwood"))


def test_every_version_has_files():
    assert {path.parent.name for path in FILES} == {f"format-{version}" for version in range(1, FORMAT_VERSION + 1)}


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_an_old_file_opens_whole(path):
    model = sapwood.load(path)
    with np.load(path.with_name("answers.npz")) as expected:
        assert_array_equal(answers(model), expected[path.stem])
    tree = getattr(model, "estimators_", [model])[0]
    assert len(tree.rules()) == tree.get_n_leaves()
    assert sapwood.export_svg(tree).startswith("<svg")
    assert tree.prune("ccp_alpha", ccp_alpha=1e9).get_n_leaves() == 1


@pytest.mark.parametrize("folder", sorted({path.parent for path in FILES}), ids=lambda folder: folder.name)
def test_an_old_forest_knows_which_rows_it_drew(folder):
    forest, (X, _, label, _) = sapwood.load(folder / "forest.sapwood"), table()
    for tree, rows in zip(forest, forest.estimators_samples_, strict=True):
        is_leaf = tree.tree_.children_left < 0
        reached = np.bincount(tree.apply(X.iloc[np.unique(rows)]), minlength=len(is_leaf))
        assert_array_equal(reached[is_leaf], tree.tree_.n_node_samples[is_leaf])
    assert np.isfinite(forest.oob_importances(X, label)["importance"]).all()


def test_an_old_file_keeps_its_decision_and_its_notes():
    folder, X = Path(__file__).parent / "format-2", table()[0]
    forest = sapwood.load(folder / "prior.sapwood")
    assert_array_equal(forest.predict(X) == "yes", forest.predict_proba(X)[:, 1] >= 0.2)
    assert "split by hand" in sapwood.outline(sapwood.load(folder / "edited.sapwood"))
    assert "adjusted p" in sapwood.outline(sapwood.load(folder / "chaid.sapwood"))
