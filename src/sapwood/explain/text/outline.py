"""A tree in plain words, for people to read."""

from collections.abc import Callable

from sapwood.explain.arguments import read_limit
from sapwood.explain.text.answers import Answers
from sapwood.explain.text.numerals import word_rows
from sapwood.explain.text.origins import word_origins
from sapwood.explain.text.wording import word_condition
from sapwood.model.estimator import Estimator, view_of
from sapwood.model.view import Node


def outline(model: Estimator, max_depth: int | None = None, *, node_ids: bool = False) -> str:
    """Write a tree in plain words, a branch to a line, as the command line does.

    Parameters
    ----------
    model : fitted tree
    max_depth : int, default=None
        The deepest level to write; the root's is 0.
    node_ids : bool, default=False
        Whether each line starts with its node's number, which the editing methods take.

    Returns
    -------
    str

    Examples
    --------
    >>> from sapwood import DecisionTreeClassifier
    >>> X = {"sky": ["sun", "sun", "sun", "rain", "rain", "rain"], "wind": [3, 30, None, 2, 4, None]}
    >>> print(outline(DecisionTreeClassifier().fit(X, ["walk", "bus", "walk", "bus", "bus", "bus"])))
    6 rows
    ├─ sky is rain → bus (100% of 3 rows)
    └─ sky is sun
       ├─ wind ≤ 16.5 or missing → walk (100% of 2 rows)
       └─ wind > 16.5 → bus (100% of 1 row)
    """
    tree, max_depth = view_of(model, "outline"), read_limit("max_depth", max_depth)
    answers, origins = Answers(tree), word_origins(tree)
    lines = []
    stack = [(tree.root, "", "")]  # a node, what precedes its own line, and what precedes the lines below it
    while stack:
        node, twig, trunk = stack.pop()
        words = word_rows(node.n_rows) if node.condition is None else word_condition(node.condition)
        answer: Callable[[Node], str] = answers.word
        if answers.interest and node.weight:
            figures, answer = answers.interest.word(node), answers.answer
            words = f"{words}: {figures}" if node.condition else figures
        if node.is_leaf:
            words += f" → {answer(node)}"
        elif node.depth == max_depth:
            words += f" → {answer(node)}, and more tests"
        else:
            words += f"  [{', '.join(origins[node.id])}]" if node.id in origins else ""
            *others, last = node.children
            stack.append((last, trunk + "└─ ", trunk + "   "))
            stack += [(child, trunk + "├─ ", trunk + "│  ") for child in reversed(others)]
        lines.append(twig + f"#{node.id} " * bool(node_ids) + words)
    return "\n".join(lines)
