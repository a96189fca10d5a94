"""A tree in plain words, for people to read."""

from sapwood.explain.text.answers import Answers
from sapwood.explain.text.numerals import word_rows
from sapwood.explain.text.wording import word_condition
from sapwood.model.estimator import Estimator, view_of


def outline(model: Estimator, max_depth: int | None = None) -> str:
    """One line for each branch of a fitted tree. A leaf gives its answer, its rows and the answer's share of them.

    >>> from sapwood import DecisionTreeClassifier
    >>> X = {"sky": ["sun", "sun", "sun", "rain", "rain", "rain"], "wind": [3, 30, None, 2, 4, None]}
    >>> print(outline(DecisionTreeClassifier().fit(X, ["walk", "bus", "walk", "bus", "bus", "bus"])))
    6 rows
    ├─ sky is rain → bus (100% of 3 rows)
    └─ sky is sun
       ├─ wind ≤ 16.5 or missing → walk (100% of 2 rows)
       └─ wind > 16.5 → bus (100% of 1 row)
    """
    tree = view_of(model, "outline")
    answers = Answers(tree)
    lines = []
    stack = [(tree.root, "", "")]  # a node, what precedes its own line, and what precedes the lines below it
    while stack:
        node, twig, trunk = stack.pop()
        words = word_rows(node.n_rows) if node.condition is None else word_condition(node.condition)
        if node.is_leaf:
            words += f" → {answers.word(node)}"
        elif node.depth == max_depth:
            words += f" → {answers.word(node)}, and more tests"
        else:
            *others, last = node.children
            stack.append((last, trunk + "└─ ", trunk + "   "))
            stack += [(child, trunk + "├─ ", trunk + "│  ") for child in reversed(others)]
        lines.append(twig + words)
    return "\n".join(lines)
