"""The pictures of one tree that `sapwood export` writes."""

import io
from typing import Any

import sapwood
from sapwood.estimators.base_tree import BaseTree
from sapwood.explain.draw.matplotlib import pyplot
from sapwood.explain.draw.shown import readable_limits
from sapwood.explain.text.outline import outline

_MOST_INCHES = 100


def as_text(tree: BaseTree, max_depth: int | None = None) -> str:
    return outline(tree, max_depth) + "\n"


def as_dot(tree: BaseTree, **options: Any) -> str:
    return str(sapwood.export_graphviz(tree, filled=True, **options))


def as_html(tree: BaseTree, **options: Any) -> str:
    svg = sapwood.export_svg(tree, **options)
    head = '<!doctype html>\n<meta charset="utf-8">\n<meta name="generator" content="Sapwood">'
    return f"{head}\n<title>Decision tree</title>\n{svg[svg.index('<svg') :]}"


def as_png(tree: BaseTree, max_depth: int | None = None) -> bytes:
    pyplot()  # says how to install Matplotlib
    from matplotlib.figure import Figure

    max_depth = max_depth or readable_limits(tree.tree_)[0]
    shown = list(tree.tree_.root.walk(max_depth or tree.get_depth()))
    width = 2.2 * sum(node.is_leaf or node.depth == max_depth for node in shown) + 2
    height = 1.7 * max(node.depth for node in shown) + 2.5
    figure = Figure((min(width, _MOST_INCHES), min(height, _MOST_INCHES)), dpi=120)
    axes = figure.add_axes((0.01, 0.01, 0.98, 0.98))
    sapwood.plot_tree(tree, max_depth=max_depth, filled=True, rounded=True, ax=axes)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
