import inspect
import io
import pickle
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
import sklearn.tree
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from support.drawn_trees import AWKWARD, KINDS, fitted, overlaps, very_deep

from sapwood import DecisionTreeClassifier
from sapwood.explain.draw.graphviz import export_graphviz
from sapwood.explain.draw.plot_tree import plot_tree
from sapwood.explain.text.wording import word_text

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing")  # not every machine has a font for 東京


def axes(width=12, height=8):
    return FigureCanvasAgg(Figure(figsize=(width, height))).figure.subplots()


def render(dot, format):
    done = subprocess.run(["dot", f"-T{format}"], input=dot.encode(), capture_output=True, check=True)
    return done.stdout


def text_edges(ax):
    ax.figure.canvas.draw()
    return [text.get_window_extent().extents for text in ax.texts]


@pytest.mark.parametrize("function", [plot_tree, export_graphviz])
def test_signatures_are_scikit_learns(function):
    def signature(each):
        return [(p.name, p.kind, p.default) for p in inspect.signature(each).parameters.values()]

    peers = signature(getattr(sklearn.tree, function.__name__))
    assert signature(function)[: len(peers)] == peers


@pytest.mark.parametrize("kind", KINDS)
def test_no_text_overlaps_in_a_plot(kind):
    model, ax = fitted(kind), axes(16, 10)
    boxes = plot_tree(model, max_depth=4, filled=True, node_ids=True, ax=ax)
    drawn = [f"node #{node.id}" for node in model.tree_.root.walk(4) if node.weight]
    assert [box.get_text().splitlines()[0] for box in boxes] == drawn
    assert overlaps(text_edges(ax)) == []


@needs_dot
@pytest.mark.parametrize("kind", KINDS)
def test_dot_renders_every_kind_of_tree(kind):
    dot = export_graphviz(fitted(kind), max_depth=3, filled=True, rounded=True, leaves_parallel=True, rotate=True)
    assert render(dot, "png").startswith(b"\x89PNG")


@needs_dot
def test_awkward_text_stays_text_in_dot():
    svg = ElementTree.fromstring(render(export_graphviz(fitted("awkward")), "svg"))
    assert {f"class = {word_text(text)}" for text in AWKWARD} <= {text.text for text in svg.findall(".//{*}text")}


def test_awkward_text_stays_text_in_a_plot():
    boxes = plot_tree(fitted("awkward"), ax=(ax := axes()))
    assert {box.get_text().splitlines()[-1] for box in boxes} == {f"class = {word_text(text)}" for text in AWKWARD}
    assert not any(text.get_parse_math() for text in ax.texts)


@pytest.mark.parametrize(
    ("options", "root", "child"),
    [
        ({"impurity": False}, "samples = 1309|value = [809, 500]|class = died", "samples = 466"),
        ({"label": "root", "precision": 1}, "gini = 0.5|samples = 1309|value = [809, 500]|class = died", "0.4"),
        (
            {"label": "none", "proportion": True, "class_names": ["no", "yes"]},
            "0.472|100.0%|[0.618, 0.382]|no",
            "0.397",
        ),
    ],
)
def test_options_choose_the_lines(options, root, child):
    boxes = plot_tree(fitted("titanic"), ax=axes(), **options)
    assert boxes[0].get_text().splitlines() == root.split("|")
    assert boxes[1].get_text().splitlines()[0] == child
    assert root.replace("|", "\\n") in export_graphviz(fitted("titanic"), **options)


def test_thresholds_follow_precision_but_still_divide_the_rows():
    assert " petal length (cm) <= 2.45 " in export_graphviz(fitted("iris"))
    assert " feature_0 <= 1.5e-06 " in export_graphviz(DecisionTreeClassifier().fit([[1e-6], [2e-6]], [0, 1]))


def test_dot_options(tmp_path):
    model = fitted("titanic")
    assert "≤" not in export_graphviz(model)
    assert "F ≤ " in export_graphviz(model, special_characters=True, feature_names=["F"] * 6)
    assert 'color="#ff0000"' in export_graphviz(model, filled=True, fill_colors=["red", (0, 0, 1)])
    assert f"+ {model.get_n_leaves()} leaves" in export_graphviz(model, max_depth=0)
    assert export_graphviz(model, tmp_path / "tree.dot") is None
    assert (tmp_path / "tree.dot").read_text() == export_graphviz(model)


def test_text_follows_the_size_of_the_figure_unless_its_size_is_given():
    ax = axes(6, 4)
    box = plot_tree(fitted("iris"), ax=ax)[0]
    before = box.get_fontsize()
    ax.figure.set_size_inches(12, 8)
    ax.figure.savefig(io.BytesIO(), dpi=50)
    assert box.get_fontsize() == pytest.approx(2 * before)
    assert len(pickle.loads(pickle.dumps(ax.figure)).axes[0].texts) == len(ax.texts)
    box = plot_tree(fitted("iris"), ax=ax, fontsize=20)[0]
    assert overlaps(text_edges(ax)) == []
    assert box.get_fontsize() == pytest.approx(20)


def test_a_very_deep_tree():
    assert export_graphviz(very_deep()).count(" -> ") == 5998
    assert len(plot_tree(very_deep(), ax=axes())) == 5999


def test_text_under_one_point_is_still_drawn_in_its_box():
    def ink(inches):
        ax = axes(inches, inches)
        plot_tree(fitted("planets"), ax=ax)
        ax.figure.set_dpi(1200 / inches)
        ax.figure.canvas.draw()
        is_dark = np.asarray(ax.figure.canvas.buffer_rgba())[..., 0] < 128
        return ax.texts[0].get_visible(), is_dark.reshape(8, 150, 8, 150).mean(axis=(1, 3))

    (is_text, large), (is_tiny_text, tiny) = ink(4), ink(0.4)
    assert (is_text, is_tiny_text) == (True, False)
    assert abs(tiny - large).sum() < 0.25 * large.sum()


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (plot_tree, {"label": "some"}),
        (plot_tree, {"fontsize": 0}),
        (plot_tree, {"ax": "left"}),
        (plot_tree, {"filled": "yes"}),
        (export_graphviz, {"precision": -1}),
        (export_graphviz, {"max_depth": 1.5}),
        (export_graphviz, {"fontname": 3}),
        (export_graphviz, {"fill_colors": ["red"], "filled": True}),
        (export_graphviz, {"fill_colors": ["red", "nope"], "filled": True}),
    ],
)
def test_bad_arguments_are_named(function, options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        function(fitted("titanic"), **options)


def test_without_matplotlib_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"pip install 'sapwood\[plot\]'"):
        plot_tree(fitted("titanic"))
