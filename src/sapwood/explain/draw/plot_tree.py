"""A tree on Matplotlib's axes."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

from sapwood.explain.draw.arguments import check_flags
from sapwood.explain.draw.classic import Classic
from sapwood.explain.draw.matplotlib import pyplot
from sapwood.explain.draw.scene import compose
from sapwood.model.estimator import Estimator, view_of


def plot_tree(
    decision_tree: Estimator,
    *,
    max_depth: int | None = None,
    feature_names: Iterable[Any] | None = None,
    class_names: Iterable[Any] | bool | None = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int | None = 3,
    ax: Any = None,
    fontsize: float | None = None,
    fill_colors: Iterable[Any] | None = None,
) -> list[Any]:
    """Draw a tree with Matplotlib, with conditions on its branches. The arguments are scikit-learn's.

    Parameters
    ----------
    decision_tree : fitted tree
        For a forest, pass `forest.estimators_[i]`.
    max_depth : int, default=None
        The deepest level to draw; the root's is 0. A dashed box says how many leaves it hides.
    feature_names : array-like of shape (columns,), default=None
        By default the names that the tree was fitted with.
    class_names : array-like of shape (classes,), default=None
        In the order of `classes_`, which is the default, and is also what True gives. For one output only.
    label : {"all", "root", "none"}, default="all"
        Which boxes name their numbers.
    filled : bool, default=False
        Whether to colour the nodes by their answers, and add bars and a legend.
    impurity, node_ids : bool, default=True and False
        Whether a box shows its impurity, and its number in `tree_`.
    proportion : bool, default=False
        Whether rows and classes are shown as shares.
    rounded : bool, default=False
        Whether boxes have round corners.
    precision : int, default=3
        The most decimals of a number. A threshold gets more where rounding could move it past a training value.
    ax : Axes, default=None
        By default the current axes. They are cleared.
    fontsize : float, default=None
        By default the text follows the size of the axes. With a size, the tree may reach beyond them.
    fill_colors : list of colours, default=None
        One for each class, or one for a regression. Used if `filled`.

    Returns
    -------
    list of Annotation
        The text of each box, in preorder.
    """
    tree = view_of(decision_tree, "plot_tree")
    check_flags(rounded=rounded)
    if fontsize is not None and not (isinstance(fontsize, Real) and 0 < float(fontsize) < math.inf):
        raise ValueError(f"fontsize must be a positive number of points, or None to fit the axes. Got {fontsize!r}.")
    classic = Classic(label, filled, impurity, node_ids, proportion, precision)
    description = classic.describe(tree, decision_tree.criterion, max_depth, feature_names, class_names, fill_colors)
    plt = pyplot()
    if ax is not None and not isinstance(ax, plt.Axes):
        raise TypeError(f"ax must be one Matplotlib Axes, as from plt.subplots(), or None. Got {ax!r}.")
    from sapwood.explain.draw.canvas import Font, paint, scale_to_fit

    ax = plt.gca() if ax is None else ax
    font, boxes = Font(), classic.boxes(description)
    legend = (description.legend() if filled else []) + description.notes()
    scenes = (compose(boxes, legend, font.measure, rounded, flat) for flat in (False, True))
    return paint(max(scenes, key=lambda scene: scale_to_fit(scene, ax)), ax, font, fontsize)
