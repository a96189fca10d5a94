"""Every view can speak of a class of interest."""

import numpy as np
import pytest

import sapwood

X = {"debt": ["high"] * 20 + ["low"] * 80}
Y = ["bad"] * 8 + ["good"] * 12 + ["bad"] * 2 + ["good"] * 78
VIEWS = sapwood.outline, sapwood.export_svg, sapwood.export_graphviz


@pytest.mark.parametrize("settings", [{}, {"pos_label": "bad"}, {"costs": {("bad", "good"): 5}}])
def test_a_node_has_its_share_cases_rate_and_lift(settings):
    tree = sapwood.DecisionTreeClassifier(**settings).fit(X, Y)
    answer = "bad" if "costs" in settings else "good"
    assert f"debt is high: 20 rows (20%); bad: 8 (40%), lift 4.00 → {answer}" in sapwood.outline(tree)
    assert "lift 0.25" in sapwood.export_svg(tree)


@pytest.mark.parametrize("view", VIEWS)
def test_the_class_can_be_the_commoner(view):
    assert "good: 12 (60%)" in view(sapwood.DecisionTreeClassifier(pos_label="good").fit(X, Y))


@pytest.mark.parametrize("kind", [sapwood.DecisionTreeClassifier, sapwood.RandomForestClassifier])
def test_a_risk_factor_has_a_plus_sign(kind):
    model, row = kind(pos_label="bad", random_state=0).fit(X, Y), {"debt": ["high"]}
    assert "\n  +" in model.explain(row)[0]
    assert model.shap_values(row)[0, 0] > 0
    np.testing.assert_allclose(model.shap_values(row)[0] + model.expected_value_, model.predict_proba(row)[0, 0])


def test_nodes_show_the_numbers_that_edits_take():
    tree = sapwood.DecisionTreeClassifier().split(0, X, Y, "debt")
    numbers = dict(zip(tree.rules()["rule"].tolist(), tree.rules()["leaf"].tolist(), strict=True))
    assert f"#{numbers['debt is low']} debt is low" in sapwood.outline(tree, node_ids=True)
    assert [">node 2<" in sapwood.export_svg(tree, node_ids=flag) for flag in (True, False)] == [True, False]
    assert repr(tree) == "DecisionTreeClassifier(edits=<2>)"
