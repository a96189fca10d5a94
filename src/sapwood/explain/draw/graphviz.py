"""A tree in Graphviz's DOT language."""

from collections.abc import Iterable
from typing import Any

from sapwood.explain.draw.arguments import check_flags
from sapwood.explain.draw.boxes import INK, Box
from sapwood.explain.draw.classic import Classic
from sapwood.explain.draw.files import write_out
from sapwood.explain.draw.lettering import wrap
from sapwood.explain.text.wording import word_text
from sapwood.model.estimator import Estimator, view_of
from sapwood.runtime.kinds import DOT

_LINE_WIDTH = 18  # in units of the font's size
_LONGEST_STRING = 2000  # characters; dot reads at most 16 kB between two quotes
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"})


def export_graphviz(
    decision_tree: Estimator,
    out_file: Any = None,
    *,
    max_depth: int | None = None,
    feature_names: Iterable[Any] | None = None,
    class_names: Iterable[Any] | bool | None = None,
    label: str = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int | None = 3,
    fontname: str = "helvetica",
    fill_colors: Iterable[Any] | None = None,
) -> str | None:
    """Write a tree as DOT, for `dot -Tpng tree.dot -o tree.png`. The arguments are scikit-learn's.

    Conditions stand on the branches, and a node's name is its number in `tree_`.

    Parameters
    ----------
    decision_tree : fitted tree
        For a forest, pass `forest.estimators_[i]`.
    out_file : path or open file, default=None
        With None, the text is returned.
    max_depth, feature_names, class_names, label, filled, impurity, node_ids, proportion, rounded, precision
        As in `plot_tree`.
    leaves_parallel : bool, default=False
        Whether all leaves stand in the last row.
    rotate : bool, default=False
        Whether the tree grows from left to right.
    special_characters : bool, default=False
        Whether to write ≤ for <=.
    fontname : str, default="helvetica"
    fill_colors : list of colours, default=None
        As in `plot_tree`. Any form but "#RRGGBB" needs Matplotlib.

    Returns
    -------
    str, or None if `out_file` is given

    Examples
    --------
    >>> from sapwood import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit({"sky": ["sun", "rain"]}, ["walk", "bus"])
    >>> '0 -> 1 [label=" sky is rain "' in export_graphviz(tree)
    True
    """
    tree = view_of(decision_tree, "export_graphviz")
    check_flags(leaves_parallel=leaves_parallel, rotate=rotate, rounded=rounded, special_characters=special_characters)
    if not isinstance(fontname, str):
        raise TypeError(f"fontname must be the name of a font, such as 'helvetica'. Got {fontname!r}.")
    classic = Classic(label, filled, impurity, node_ids, proportion, precision)
    description = classic.describe(tree, decision_tree.criterion, max_depth, feature_names, class_names, fill_colors)
    boxes = classic.boxes(description, "≤" if special_characters else "<=")

    font = f'fontname={_quote(word_text(fontname))}, fontsize=12, fontcolor="{INK}"'
    lines = [
        "digraph Tree {",
        f"graph [ordering=out, rankdir={'LR' if rotate else 'TB'}, ranksep=0.35] ;",
        f'node [shape=box, margin="0.12,0.08", {font}] ;',
        f"edge [arrowhead=none, {font}] ;",
    ]
    for box in boxes:
        lines.append(_node(box, filled, rounded))
        if box.parent >= 0:
            lines.append(_edge(box, boxes[box.parent]))
    if leaves_parallel:
        tips = (shown.node.id for shown in description.shown if shown.node.is_leaf or shown.hidden_leaves)
        lines.append(f"{{rank=same ; {' ; '.join(map(str, tips))}}} ;")
    dot = "\n".join([*lines, "}\n"])
    if out_file is None:
        return dot
    write_out(out_file, dot, DOT)
    return None


def _node(box: Box, filled: bool, rounded: bool) -> str:
    words = "\n".join(line for each in box.lines for line in wrap(each, _LINE_WIDTH))
    styles = ",".join(name for name, on in {"filled": filled, "rounded": rounded, "dashed": box.is_cut}.items() if on)
    fill = f', fillcolor="{box.fill}"' if filled else ""
    return f'{box.number} [label={_quote(words)}, style="{styles or "solid"}", color="{box.border}"{fill}] ;'


def _edge(box: Box, parent: Box) -> str:
    # The spaces keep the words clear of a thick line.
    words = "\n".join(f" {line} " for line in wrap(box.condition, _LINE_WIDTH, most_lines=5))
    hover = f", labeltooltip={_quote(box.whole_condition)}" if box.whole_condition != words.strip() else ""
    look = f'color="{box.branch}", penwidth={1 + 6 * box.share:.2f}'
    return f"{parent.number} -> {box.number} [label={_quote(words)}, {look}{hover}] ;"


def _quote(text: str) -> str:
    starts = range(0, len(text) or 1, _LONGEST_STRING)
    return " + ".join(f'"{text[start : start + _LONGEST_STRING].translate(_ESCAPES)}"' for start in starts)
