import io
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from support.drawn_trees import AWKWARD, KINDS, README_PICTURE, fitted, overlaps, titanic, very_deep

from sapwood import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, HuntClassifier
from sapwood.explain.draw.colours import CLASS_COLOURS, class_colour
from sapwood.explain.draw.svg import build_scene, export_svg, svg_for_notebook
from sapwood.explain.text.wording import word_text


def elements(svg, tag):
    return ElementTree.fromstring(svg).findall(f".//{{*}}{tag}")


def words(svg, tag="text"):
    return [element.text for element in elements(svg, tag)]


def nodes(svg, mark="node"):
    groups = (group for group in elements(svg, "g") if mark in group.get("class").split())
    return [int(group.get("data-node")) for group in groups if group.get("data-node")]


def edges_of(text):
    return text.x - text.width / 2, text.y, text.x + text.width / 2, text.y + text.height


def assert_tidy(scene):
    frames = [(f.x, f.y, f.x + f.width, f.y + f.height) for f in (node.frame for node in scene.nodes)]
    labels = [edges_of(node.condition) for node in scene.nodes if node.condition]
    shapes = np.array(frames + labels + [edges_of(text) for *_, text in scene.keys])
    assert overlaps(shapes) == []
    assert shapes.min() >= 0
    assert (shapes[:, 2:] <= [scene.width, scene.height]).all()
    for curve in scene.curves:  # no shape lies in the band where a branch bends
        assert not ((shapes[:, 1] < curve.points[4][1] - 1e-6) & (shapes[:, 3] > curve.points[1][1] + 1e-6)).any()


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_tree_is_drawn_tidily(kind):
    model = fitted(kind)
    svg = export_svg(model, max_depth=None)
    assert nodes(svg) == np.flatnonzero(model.tree_.weighted_n_node_samples).tolist()
    assert not re.search(r"\b(nan|inf)\b", svg)
    assert_tidy(build_scene(model, None))
    assert words(svg_for_notebook(model)) == words(export_svg(model))


@pytest.mark.parametrize("seed", range(40))
def test_nothing_overlaps_in_generated_trees(seed):
    random = np.random.default_rng(seed)
    rows = int(random.integers(2, 250))
    levels = ["W" * int(length) + str(code) for code, length in enumerate(random.integers(0, 25, 9))]
    X = {
        "n" * int(random.integers(1, 70)): np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows)),
        "kind": random.choice(levels, rows),
        "size": random.choice(levels[:4], rows),
    }
    model = (DecisionTreeClassifier, HuntClassifier, C45Classifier, DecisionTreeRegressor)[seed % 4]()
    model.fit(X, random.normal(size=rows) if seed % 4 == 3 else random.choice(levels[:3], rows))
    assert_tidy(build_scene(model, None))
    assert_tidy(build_scene(model, highlight={name: column[:1] for name, column in X.items()}))


def test_the_readme_picture_is_current():
    assert README_PICTURE.read_text(encoding="utf-8") == export_svg(fitted("titanic")), "run tests/draw/drawn_trees.py"


def test_leaves_give_answers_and_branches_are_as_wide_as_their_rows():
    svg = export_svg(DecisionTreeClassifier().fit({"sky": ["rain"] * 3 + ["sun"]}, ["bus", "bus", "car", "car"]))
    leaves = ["sky is sun", "car", "100% of 1 row", "sky is rain", "bus", "67% of 3 rows"]
    assert words(svg) == ["4 rows", *leaves, "bus", "car"]
    sun, rain = (float(path.get("stroke-width")) for path in elements(svg, "path"))
    assert rain == pytest.approx(3 * sun)


def test_weighted_shares_are_not_given_as_shares_of_rows():
    assert {"85% by weight", "2 rows"} <= set(words(export_svg(fitted("weights"))))


def test_one_leaf_says_its_class():
    assert words(export_svg(fitted("one leaf"), legend=False)) == ["1", "100% of 1 row"]


def test_a_regression_gives_its_spread():
    svg = export_svg(DecisionTreeRegressor(max_depth=1).fit([[0], [0], [1], [1]], [1, 3, 10, 16]))
    assert {"node 1: 2 rows\nmean 2.0 ± 1", "node 2: 2 rows\nmean 13.0 ± 3"} <= set(words(svg, "title"))


def test_poisson_and_several_outputs_give_their_spread():
    X, y = [[0], [0], [1], [1]], np.array([1, 3, 10, 16])
    assert {"± 1", "± 3"} <= set(words(export_svg(DecisionTreeRegressor(criterion="poisson").fit(X, y))))
    assert {"RMSE 5", "RMSE 15"} <= set(words(export_svg(DecisionTreeRegressor().fit(X, np.c_[y, 7 * y]))))


def test_c45_shows_parts_of_rows_and_names_empty_branches():
    assert re.search(r"of \d+\.\d rows", export_svg(fitted("c45")))
    model = fitted("c45 with empty branches")
    assert "Not drawn: 1 branch with no training rows." in words(svg := export_svg(model))
    assert "no rows: b is r" in svg
    assert "b is r" in words(export_svg(model, highlight={"a": "x", "b": "r"}))


def test_awkward_text_stays_text():
    svg = export_svg(fitted("awkward"))
    assert set(map(word_text, AWKWARD)) <= set(words(svg))
    assert '<i> & "$x$" is <b>' in words(svg, "title")


def test_long_text_is_shortened_and_whole_on_hover():
    svg = export_svg(fitted("long text"))
    assert max(map(len, words(svg))) < 50
    assert all(f'number {number}"' in "".join(words(svg, "title")) for number in range(30))


@pytest.mark.parametrize(("leaves", "is_whole"), [(64, True), (65, False)])
def test_a_large_tree_is_cut_and_accounts_for_every_leaf(leaves, is_whole):
    model = DecisionTreeClassifier(max_leaf_nodes=leaves).fit(*titanic())
    svg = export_svg(model)
    hidden = sum(map(int, re.findall(r">\+ (\d+) leaves<", svg)))
    assert hidden + (model.tree_.feature[nodes(svg)] < 0).sum() == leaves
    assert (hidden == 0) == is_whole == (f"hide {hidden} of the {leaves} leaves" not in svg)


def test_a_node_with_many_branches_shows_the_heaviest():
    names = [f"n{number}" for number in range(200)] + ["n150"] * 5
    model = HuntClassifier().fit({"name": names}, [int(name[1:]) % 2 for name in names])
    assert {"name is n150", "181 more branches"} <= set(words(export_svg(model)))
    assert "name is n99" in words(export_svg(model, highlight=["n99"]))


def test_a_very_deep_tree():
    assert len(nodes(export_svg(very_deep(), max_depth=None))) == 5999
    assert len(nodes(export_svg(very_deep()))) < 40


def test_a_path_is_marked_to_its_leaf_however_the_row_is_given():
    model, row = fitted("100 leaves"), titanic()[0][700:701]
    frame = pd.DataFrame(row)
    for given in row, frame, frame.iloc[0], frame.iloc[0].to_dict(), frame.to_dict("records"), frame.iloc[0].tolist():
        assert nodes(export_svg(model, max_depth=1, highlight=given), "lit") == sorted(model.decision_path(row).indices)


def test_files_are_replaced_whole(tmp_path):
    path, stream = tmp_path / "tree.svg", io.StringIO()
    path.write_text("old")
    assert export_svg(fitted("awkward"), path) == path.read_text(encoding="utf-8")
    assert list(tmp_path.iterdir()) == [path]
    assert export_svg(fitted("awkward"), stream) == stream.getvalue()
    for bad in tmp_path, tmp_path / "absent" / "tree.svg":
        with pytest.raises(OSError, match="out_file"):
            export_svg(fitted("awkward"), bad)


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("max_depth", -1),
        ("max_depth", "all"),
        ("feature_names", ["a"]),
        ("class_names", "ab"),
        ("highlight", {"sex": "male"}),
        ("highlight", titanic()[0][:2]),
        ("highlight", 3),
        ("out_file", 3),
    ],
)
def test_bad_arguments_are_named(parameter, value):
    with pytest.raises((TypeError, ValueError), match=parameter):
        export_svg(fitted("titanic"), **{parameter: value})


def test_an_unfitted_tree_is_refused():
    with pytest.raises(NotFittedError, match="export_svg"):
        export_svg(DecisionTreeClassifier())


def test_classes_have_distinct_colours():
    colours = [class_colour(index) for index in range(200)]
    assert tuple(colours[:8]) == CLASS_COLOURS
    assert len(set(colours)) == 200
