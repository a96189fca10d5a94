from datetime import time

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier as ForeignTree
from support.tables import make_table

import sapwood
from sapwood import DecisionTreeClassifier, DecisionTreeRegressor, plot_boundary, plot_importances

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_the_cuts_of_the_iris_tree():
    X, y = load_iris(return_X_y=True)
    ax = plot_boundary(DecisionTreeClassifier(max_depth=2).fit(X[:, 2:], y), X[:, 2:], y)
    first, second = (line.get_xydata() for line in ax.lines)
    assert [*first[:, 0], second[0, 0], *second[:, 1]] == pytest.approx([2.45, 2.45, 2.45, 1.75, 1.75])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [
        "0",
        "1",
        "2",
        "cut at depth 0",
        "cut at depth 1",
    ]


def test_the_steps_of_a_regression_are_its_predictions():
    X, y = [[0], [1], [2], [3]], [5, 5, 9, 9]
    (steps,) = plot_boundary(DecisionTreeRegressor().fit(X, y), X, y).patches
    values, edges, _ = steps.get_data()
    assert values.tolist() == np.where(edges[1:] <= 1.5, 5, 9).tolist()
    assert 1.5 in edges


@pytest.mark.parametrize("kind", ["HuntClassifier", "C45Classifier", "RandomForestClassifier", "ExtraTreesRegressor"])
@pytest.mark.parametrize("columns", [None, ["size", "day"], ["colour", "flag"], "colour"])
def test_any_model_over_any_kind_of_column(kind, columns):
    X, y = make_table(0, 150, 0.1, "gini")
    X = X.assign(day=pd.date_range("2020", periods=150), flag=X["flag"] > 0)
    ax = plot_boundary(getattr(sapwood, kind)().fit(X, y), X, y, columns=columns)
    ax.figure.canvas.draw()
    if columns:
        ticks = {text.get_text() for text in ax.get_xticklabels()}
        assert ticks == set(X[ax.get_xlabel()].dropna())


def test_awkward_text_is_not_a_formula():
    X, y = {"$5 to $9^": [0, 1, 2, 3], "b": ["$^$", "$^$", "<b>", "<b>"]}, ["_$^$", "_$^$", "no", "no"]
    model = DecisionTreeClassifier().fit(X, y)
    boundary, bars = plot_boundary(model, X, y), plot_importances(model)
    for ax in boundary, bars:
        ax.figure.canvas.draw()  # a formula this bad would raise
    assert boundary.get_legend().get_texts()[0].get_text() == "_$^$"
    assert bars.get_yticklabels()[-1].get_text() == "$5 to $9^"


def test_curves_and_bars_show_the_models_numbers():
    X, y = make_table(0, 300, 0.1, "gini")
    tree, forest = (
        DecisionTreeClassifier(pruning="cv").fit(X, y),
        sapwood.RandomForestClassifier(oob_score=True).fit(X, y),
    )
    _, validation, chosen = sapwood.plot_pruning(tree).lines
    assert validation.get_ydata().tolist() == tree.pruning_table_["validation_loss"].tolist()
    assert chosen.get_xdata()[0] == tree.get_n_leaves()
    assert sapwood.plot_oob_curve(forest).lines[0].get_ydata()[-1] == pytest.approx(1 - forest.oob_score_)
    widths = [bar.get_width() for bar in plot_importances(forest, X, y, top=3).patches]
    assert widths == sorted(forest.oob_importances(X, y)["importance"])[-3:]


@pytest.mark.parametrize("pruning", ["cv", "chi2", "pessimistic", "reduced_error"])
def test_no_line_crosses_the_legend_of_the_pruning_curve(pruning):
    ax = sapwood.plot_pruning(DecisionTreeClassifier(pruning=pruning).fit(*make_table(0, 300, 0.1, "gini")))
    ax.figure.canvas.draw()
    assert max(line.get_window_extent().y1 for line in ax.lines) < ax.get_legend().get_window_extent().y0


def test_one_leaf_and_bad_calls():
    model = DecisionTreeClassifier().fit([[0]], [1])
    assert plot_boundary(model, [[0]], [1]).get_legend().get_texts()[0].get_text() == "1"
    for call, words in [
        (lambda: sapwood.plot_pruning(model), 'pruning="cv"'),
        (lambda: sapwood.plot_oob_curve(model), "oob_score=True"),
        (lambda: plot_importances(model, [[0]], [1]), "For a tree"),
        (lambda: plot_boundary(model, [[0]], columns=["age"]), "columns must be"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()


@pytest.mark.parametrize("plot", [plot_importances, lambda model: plot_boundary(model, [[0]])])
def test_a_foreign_or_unfitted_model_is_named(plot):
    with pytest.raises(TypeError, match=r"takes a fitted Sapwood tree or forest.*not a sklearn"):
        plot(ForeignTree().fit([[0], [1]], [0, 1]))
    with pytest.raises(NotFittedError, match="Call fit before plot_"):
        plot(sapwood.RandomForestClassifier())


def test_an_axis_words_its_levels_as_conditions_do():
    X = {"start": [time(9), time(14, 30)]}
    ax = plot_boundary(DecisionTreeClassifier(categorical_features=["start"]).fit(X, [0, 1]), X)
    assert [text.get_text() for text in ax.get_xticklabels()] == ["09:00", "14:30"]
