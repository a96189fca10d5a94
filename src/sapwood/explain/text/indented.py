"""A tree as text, in scikit-learn's layout."""

from collections.abc import Iterable
from typing import Any

from sapwood.explain.arguments import check_whole, read_feature_names, read_labels, read_limit
from sapwood.explain.interest import Interest
from sapwood.explain.text.numerals import word_fixed
from sapwood.explain.text.origins import word_origins
from sapwood.explain.text.wording import Style, name_of, word_condition, word_outputs, word_text
from sapwood.model.decision import LIKELIEST
from sapwood.model.estimator import Estimator, view_of
from sapwood.model.view import Node, TreeView


def export_text(
    decision_tree: Estimator,
    *,
    feature_names: Iterable[Any] | None = None,
    class_names: Iterable[Any] | None = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
) -> str:
    """Write out a tree's tests and answers, one a line.

    For an array of numbers the text is scikit-learn's. Categories, booleans and dates appear as themselves, and a
    branch that missing values learned to take says so.

    Parameters
    ----------
    decision_tree : fitted tree
        For a forest, pass `forest.estimators_[i]`.
    feature_names : array-like of shape (columns,), default=None
        By default the names that the tree was fitted with, or else feature_0, feature_1, ...
    class_names : array-like of shape (classes,), default=None
        In the order of `classes_`, which is the default. For one output only.
    max_depth : int or None, default=10
        Tests below this depth are summed up as a truncated branch. None shows them all.
    spacing : int, default=3
        The width of each indent.
    decimals : int, default=2
        The decimals of each number. A threshold gets more where rounding could move it past a training value.
    show_weights : bool, default=False
        Whether a leaf shows the weight of each class.

    Returns
    -------
    str

    Examples
    --------
    >>> from sapwood import DecisionTreeClassifier, export_text
    >>> X = {"sky": ["sun", "sun", "sun", "rain", "rain", "rain"], "wind": [3, 30, None, 2, 4, None]}
    >>> tree = DecisionTreeClassifier().fit(X, ["walk", "bus", "walk", "bus", "bus", "bus"])
    >>> print(export_text(tree), end="")
    |--- sky is rain
    |   |--- class: bus
    |--- sky is sun
    |   |--- wind <= 16.50 or missing
    |   |   |--- class: walk
    |   |--- wind >  16.50
    |   |   |--- class: bus
    """
    tree = view_of(decision_tree, "export_text")
    check_whole("spacing", spacing, least=1)
    check_whole("decimals", decimals)
    max_depth = read_limit("max_depth", max_depth)
    names, labels = read_feature_names(tree, feature_names), read_labels(tree, class_names)
    style = Style(at_most="<=", above="> ", times="*", minus="-", decimals=decimals, keeps_digits=False)
    deepest = tree.max_depth if max_depth is None else max_depth + 1

    def line(depth: int, words: str) -> str:
        return f"{('|' + ' ' * spacing) * depth}|{'-' * spacing} {words}\n"

    # Unasked, the layout stays scikit-learn's.
    interest = Interest.of(tree, [*map(word_text, labels[0])]) if labels and tree.decision is not LIKELIEST else None
    origins = word_origins(tree)
    lines, depths = [], tree.compute_node_depths()
    for node in tree.root.walk(deepest):
        if (condition := node.condition) is not None:
            lines.append(line(node.depth - 1, word_condition(condition, style, name_of(condition, style, names))))
        if node.is_leaf:
            figures = f" ({interest.word(node)})" if interest and node.weight else ""
            lines.append(line(node.depth, _word_leaf(tree, node, labels, decimals, show_weights) + figures))
        elif node.id in origins and node.depth < deepest:
            lines.append(line(node.depth, f"[{', '.join(origins[node.id])}]"))
        elif node.depth == deepest:
            height = depths[node.id : tree.subtree_ends[node.id]].max() - node.depth
            lines.append(line(node.depth, f"truncated branch of depth {height}"))
    return "".join(lines)


def _word_leaf(tree: TreeView, leaf: Node, labels: list[Any] | None, decimals: int, show_weights: bool) -> str:
    def listed(numbers: Iterable[float]) -> str:
        return f"[{', '.join(word_fixed(number, decimals) for number in numbers)}]"

    if labels is None:
        return f"value: {listed(leaf.value[:, 0])}"
    answer = word_outputs(word_text(names[code]) for names, code in zip(labels, tree.choices[leaf.id], strict=True))
    if not show_weights:
        return f"class: {answer}"
    outputs = zip(labels, leaf.value, strict=True)
    weights = word_outputs(listed(shares[: len(names)] * leaf.weight) for names, shares in outputs)
    return f"weights: {weights} class: {answer}"
