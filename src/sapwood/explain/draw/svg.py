"""A tree as an SVG picture, which needs no other program."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from html import escape
from typing import Any, Literal

from sapwood.explain.arguments import read_limit
from sapwood.explain.draw.arguments import read_path
from sapwood.explain.draw.boxes import WHITE, Key
from sapwood.explain.draw.describe import Description
from sapwood.explain.draw.files import write_out
from sapwood.explain.draw.lettering import Measure, helvetica_width
from sapwood.explain.draw.scene import LEADING, Curve, Rectangle, Scene, Text, compose
from sapwood.explain.draw.shown import choose, readable_limits
from sapwood.explain.text.numerals import word_count
from sapwood.model.estimator import Estimator, view_of
from sapwood.model.view import TreeView
from sapwood.runtime.kinds import SVG

_FONTS = "Helvetica, Arial, 'Liberation Sans', sans-serif"
_WIDEST_TO_SHRINK = 1500  # in a notebook, a wider picture is better scrolled


def export_svg(
    model: Estimator,
    out_file: Any = None,
    *,
    max_depth: int | Literal["auto"] | None = "auto",
    feature_names: Iterable[Any] | None = None,
    class_names: Iterable[Any] | None = None,
    highlight: Any = None,
    legend: bool = True,
    node_ids: bool = False,
) -> str:
    """Draw a tree, with conditions on its branches and class shares or the target's spread in its nodes.

    Parameters
    ----------
    model : fitted tree
        For a forest, pass `forest.estimators_[i]`.
    out_file : path or open file, default=None
        Where to write the picture as well.
    max_depth : int, "auto" or None, default="auto"
        The deepest level to draw; the root's is 0. "auto" draws up to 64 leaves whole, and cuts a larger tree where it
        can still be read. None draws everything.
    feature_names : array-like of shape (columns,), default=None
        By default the names that the tree was fitted with.
    class_names : array-like of shape (classes,), default=None
        In the order of `classes_`, which is the default. For one output only.
    highlight : one row, default=None
        A table of one row, a dict or a list of values. Its path is marked down to its leaf, even below `max_depth`.
    legend : bool, default=True
        Whether to explain the colours.
    node_ids : bool, default=False
        Whether each box gives its node's number, which the editing methods take.

    Returns
    -------
    str

    Examples
    --------
    >>> from sapwood import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit({"sky": ["sun", "rain"]}, ["walk", "bus"])
    >>> "sky is rain" in export_svg(tree, highlight={"sky": "rain"})
    True
    """
    tree = view_of(model, "export_svg")
    svg = _write(tree, build_scene(model, max_depth, feature_names, class_names, highlight, legend, node_ids=node_ids))
    if out_file is not None:
        write_out(out_file, svg, SVG)
    return svg


def svg_for_notebook(model: Estimator, node_ids: bool = False) -> str:
    """The default picture, which shrinks to the page's width if it would still be readable."""
    tree, scene = view_of(model, "svg_for_notebook"), build_scene(model, node_ids=node_ids)
    return _write(tree, scene, f"max-width:{'100%' if scene.width <= _WIDEST_TO_SHRINK else 'none'};height:auto")


def build_scene(
    model: Estimator,
    max_depth: Any = "auto",
    feature_names: Any = None,
    class_names: Any = None,
    highlight: Any = None,
    legend: bool = True,
    measure: Measure = helvetica_width,
    node_ids: bool = False,
) -> Scene:
    """The shapes that `export_svg` writes."""
    tree = view_of(model, "export_svg")
    if isinstance(max_depth, str) and max_depth != "auto":
        raise ValueError(f"max_depth must be a whole number, 'auto' or None. Got {max_depth!r}.")
    depth, branches = readable_limits(tree) if max_depth == "auto" else (read_limit("max_depth", max_depth), None)
    path = read_path(tree, highlight)
    description = Description(tree, choose(tree, depth, branches, path), model.criterion, feature_names, class_names)
    keys = (description.legend() if legend else []) + description.notes()
    if path and tree.divides_rows:
        keys.append([Key("Where the marked row is divided, its heaviest share is marked.")])
    boxes = description.boxes(path)
    for box in boxes if node_ids else ():
        box.lines = [*box.lines, *([] if box.number is None else [f"node {box.number}"])]
    return compose(boxes, keys, measure)


def _write(tree: TreeView, scene: Scene, style: str = "") -> str:
    # No ids or style sheets: in a page, they would leak between pictures.
    width, height = math.ceil(scene.width), math.ceil(scene.height)
    styled = f' style="{style}"' if style else ""
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        f'font-family="{_FONTS}" text-anchor="middle"{styled} '
        f'aria-label="A decision tree with {word_count(tree.n_leaves, "leaf", "leaves")}">'
    )
    background = _rectangle(Rectangle(0, 0, width, height, WHITE, radius=8))
    return "\n".join([head, background, *map(_curve, scene.curves), *_groups(scene), "</svg>\n"])


def _groups(scene: Scene) -> Iterator[str]:
    for node in scene.nodes:
        box = node.box
        if node.condition:
            yield _group(' class="condition"', box.whole_condition, [_text(node.condition)])
        marks = ' class="node lit"' if box.is_lit else ' class="node"'
        marks += "" if box.number is None else f' data-node="{box.number}"'
        yield _group(marks, box.hover, [*map(_rectangle, [node.frame, *node.bars]), *map(_text, node.texts)])
    for key, swatch, text in scene.keys:
        yield _group(' class="key"', key.hover, [_rectangle(swatch) if swatch else "", _text(text)])


def _group(attributes: str, hover: str, parts: list[str]) -> str:
    title = f"<title>{_escape(hover)}</title>" if hover else ""
    return f"<g{attributes}>{title}{''.join(parts)}</g>"


def _escape(text: str) -> str:
    return escape(text, quote=False)


def _rectangle(shape: Rectangle) -> str:
    return f'<rect x="{shape.x:.1f}" {_rectangle_but_x(shape[1:])}/>'


@lru_cache(maxsize=256)  # boxes on a level have much in common
def _rectangle_but_x(rest: tuple[Any, ...]) -> str:
    y, width, height, fill, border, thickness, radius, dashed = rest
    extras = f' rx="{radius:g}"' if radius else ""
    extras += f' stroke="{border}" stroke-width="{thickness:g}"' if border else ""
    extras += ' stroke-dasharray="4 3"' if dashed else ""
    return f'y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{fill}"{extras}'


def _text(text: Text) -> str:
    x, y, width, lines, size, colour, bold, from_left = text
    look = f'font-size="{size:g}" fill="{colour}"' + ' font-weight="bold"' * bold + ' text-anchor="start"' * from_left
    left, elements = x - from_left * width / 2, ""
    for index, line in enumerate(lines):
        elements += f'<text x="{left:.1f}" y="{y + size * (1 + index * LEADING):.1f}" {look}>{_escape(line)}</text>'
    return elements


def _curve(curve: Curve) -> str:
    (x0, top), (_, start), (_, turn), _, (x1, end), (_, bottom) = curve.points
    left, right, middle = f"{x0:.1f}", f"{x1:.1f}", f"{turn:.1f}"
    path = f"M{left},{top:.1f} V{start:.1f} C{left},{middle} {right},{middle} {right},{end:.1f} V{bottom:.1f}"
    return f'<path d="{path}" fill="none" stroke="{curve.colour}" stroke-width="{curve.thickness:.1f}"/>'
