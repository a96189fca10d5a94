"""Every export, really run, gives the model's answer to the bit or is refused by name."""

from datetime import datetime

import numpy as np
import pytest
from support.export_cases import CASES
from support.export_targets import as_number


@pytest.mark.parametrize("name", CASES)
def test_same_answers(name, target):
    make, refusals = CASES[name]
    model, rows = make()
    if target.name in refusals:
        with pytest.raises(ValueError, match=refusals[target.name]):
            target.run(model, rows)
        return
    predictions, shares = target.run(model, rows)
    expected = model.predict(rows).tolist()
    if isinstance(expected[0], datetime):
        spell = {"sqlite": str, "onnx": as_number, "json": as_number}.get(target.name)
        expected = list(map(spell, expected)) if spell else expected
    assert predictions == expected
    if hasattr(model, "predict_proba"):
        wanted = model.predict_proba(rows)
        for found, own in zip(shares, wanted if model.n_outputs_ > 1 else [wanted], strict=True):
            width = 3 if hasattr(target, "link") else None  # a query for each class
            np.testing.assert_array_equal(found, own[:, :width])


def test_the_order_of_the_sum_decides_the_near_ties():
    forest, rows = CASES["near ties"][0]()
    backward = sum(tree.predict_proba(rows) for tree in forest.estimators_[::-1]) / len(forest)
    assert (backward.argmax(axis=1) != forest.predict(rows)).any()
