"""Boxes with scikit-learn's lines, for `plot_tree` and `export_graphviz`."""

from dataclasses import dataclass
from typing import Any

from sapwood.explain.arguments import check_choice, read_limit
from sapwood.explain.draw.arguments import check_flags
from sapwood.explain.draw.boxes import INK, Box
from sapwood.explain.draw.describe import Description, word_hidden
from sapwood.explain.draw.shown import choose
from sapwood.explain.text.numerals import word_fixed, word_rate
from sapwood.explain.text.wording import Style, word_outputs
from sapwood.model.decision import LIKELIEST
from sapwood.model.view import Node, TreeView

_IMPURITIES = {"gain_ratio": "entropy"}  # where the criterion is not the name of what nodes record


@dataclass(frozen=True)
class Classic:
    """scikit-learn's choices of what a box says."""

    label: str
    filled: bool
    impurity: bool
    node_ids: bool
    proportion: bool
    precision: int | None

    def __post_init__(self) -> None:
        check_choice("label", self.label, "all", "root", "none")
        check_flags(filled=self.filled, impurity=self.impurity, node_ids=self.node_ids, proportion=self.proportion)
        read_limit("precision", self.precision)

    def describe(
        self, tree: TreeView, criterion: str, max_depth: Any, feature_names: Any, class_names: Any, fill_colors: Any
    ) -> Description:
        shown = choose(tree, read_limit("max_depth", max_depth))
        return Description(tree, shown, criterion, feature_names, class_names, fill_colors if self.filled else None)

    def boxes(self, description: Description, at_most: str = "≤") -> list[Box]:
        boxes, style = [], Style(at_most=at_most, decimals=self.precision or 0, keeps_digits=self.precision is None)
        for shown in description.shown:
            box = description.bare_box(shown, style)
            box.lines = self._lines(description, node := shown.node)
            if (own := description.interest) and node.weight and description.tree.decision is not LIKELIEST:
                box.lines += [
                    f"{word_rate(own.shares[node.id])} of all rows",
                    own.word_cases(node),
                    own.word_lift(node),
                ]
            box.lines += [word_hidden(shown)] if box.is_cut else description.origins.get(node.id, [])
            if self.filled:
                description.paint(box, shown.node, fill=True)
            elif shown.node.is_leaf:
                box.border = INK
            boxes.append(box)
        return boxes

    def _number(self, number: float) -> str:
        decimals = self.precision or 0
        if 0 < abs(number) < 10.0**-decimals / 2:  # it would read as zero
            return f"{number:.{max(decimals, 1)}g}"
        text = word_fixed(number, decimals)
        return text.rstrip("0").removesuffix(".") if "." in text and "e" not in text else text

    def _lines(self, description: Description, node: Node) -> list[str]:
        facts = [("node ", f"#{node.id}")] if self.node_ids else []
        if self.impurity:
            name = _IMPURITIES.get(description.criterion, description.criterion)
            facts.append((f"{name} = ", self._number(node.impurity)))
        root = description.tree.root
        rows = float(description.tree.observed_weights[node.id]) if description.in_parts else node.n_rows
        facts.append(("samples = ", f"{rows / root.n_rows:.1%}" if self.proportion else self._number(rows)))
        if description.labels:
            amounts = zip(description.labels, node.value * (1 if self.proportion else node.weight), strict=True)
            lists = (f"[{', '.join(map(self._number, row[: len(names)].tolist()))}]" for names, row in amounts)
            facts += [("value = ", word_outputs(lists)), ("class = ", description.answer(node))]
        else:
            facts.append(("value = ", word_outputs(map(self._number, node.value[:, 0].tolist()))))
        is_labelled = self.label == "all" or (self.label == "root" and node.id == 0)
        return [name + words if is_labelled else words for name, words in facts]
