"""Say how a node's test was found, if by hand or by CHAID."""

from sapwood.engine import Significance
from sapwood.explain.text.numerals import word_p
from sapwood.learn.chaid import significances
from sapwood.model.view import TreeView, tree_behind

BY_HAND = "split by hand"


def word_statistic(found: Significance) -> str:
    """Return a test's statistic with its degrees of freedom."""
    size = f"{found.statistic:,.1f}" if 10 <= found.statistic < 1e9 else f"{found.statistic:.3g}"
    if found.freedom_within is None:
        return f"χ² = {size}, df {found.freedom}"
    return f"F = {size}, df {found.freedom} and {found.freedom_within:,.0f}"


def word_origins(tree: TreeView) -> dict[int, list[str]]:
    """Return a line or two for each such node."""
    lines = {number: [BY_HAND] for number, note in tree.notes.items() if note.is_by_hand}
    for number, found in significances(tree_behind(tree)).items():
        lines[number] = [word_statistic(found), f"adjusted p = {word_p(found.log_adjusted_p)}"]
    return lines
