"""The pictures of one tree that `sapwood export` writes."""

import io
from typing import Any

import sapwood
from sapwood.estimators.base_tree import BaseTree
from sapwood.explain.draw.matplotlib import pyplot
from sapwood.explain.draw.svg import build_scene
from sapwood.explain.text.outline import outline

_MOST_PIXELS, _PIXELS_A_POINT = 12_000, 2


def as_text(tree: BaseTree, max_depth: int | None = None) -> str:
    return outline(tree, max_depth) + "\n"


def as_dot(tree: BaseTree, **options: Any) -> str:
    return str(sapwood.export_graphviz(tree, filled=True, **options))


def as_html(tree: BaseTree, **options: Any) -> str:
    svg = sapwood.export_svg(tree, **options)
    head = '<!doctype html>\n<meta charset="utf-8">\n<meta name="generator" content="Sapwood">'
    return f"{head}\n<title>Decision tree</title>\n{svg[svg.index('<svg') :]}"


def as_png(tree: BaseTree, max_depth: int | None = None) -> bytes:
    """Paint the picture that `export_svg` writes."""
    pyplot()  # says how to install Matplotlib
    from matplotlib.figure import Figure

    from sapwood.explain.draw.canvas import Font, paint

    font = Font()
    scene = build_scene(tree, max_depth or "auto", measure=font.measure)
    scale = min(1, _MOST_PIXELS / max(scene.width, scene.height) / _PIXELS_A_POINT) / 72
    figure = Figure((scene.width * scale, scene.height * scale), dpi=72 * _PIXELS_A_POINT)
    paint(scene, figure.add_axes((0, 0, 1, 1)), font, None)
    return as_file(figure, "png")


def as_file(figure: Any, kind: str) -> bytes:
    figure.savefig(picture := io.BytesIO(), format=kind)
    return picture.getvalue()
