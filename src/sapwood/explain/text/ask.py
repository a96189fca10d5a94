"""Twenty questions: a tree asks for the values that it needs."""

from typing import Any

import numpy as np

from sapwood.data.schema import Column
from sapwood.explain.routes import branches, send_down
from sapwood.explain.text.reasons import explain_paths
from sapwood.explain.text.replies import read_reply, word_expected
from sapwood.explain.text.wording import word_text
from sapwood.model.estimator import Estimator, model_of, view_of


def ask(model: Estimator) -> Any:
    """Ask about one case with `input()`, print the tree's answer with its reasons, and return the answer.

    Only the columns on the case's path are asked for, each once. "?" or "don't know" stands for a missing value.

    Parameters
    ----------
    model : a fitted tree

    Returns
    -------
    label, float or list
        The answer as `predict` gives it; a list for several outputs.
    """
    tree = view_of(model, "ask")
    row = np.full((1, tree.n_features), np.nan)
    asked, stack = set[int](), [tree.root]
    while stack:
        if (node := stack.pop()).is_leaf:
            continue
        needed = branches(node)[0][1].indices
        for index in needed:
            # One unknown term makes a sum missing, whatever the others are.
            if index not in asked and not any(np.isnan(row[0, other]) for other in asked.intersection(needed)):
                row[0, index] = _ask_for(tree.schema.columns[index])
                asked.add(index)
        stack += reversed([child for child, _, _ in send_down(node, row, [0], tree.divides_rows)])
    print(f"Answer: {explain_paths(tree, row)[0]}")
    return model_of(model).predict(row).tolist()[0]


def _ask_for(column: Column) -> float:
    name, expected = word_text(column.name), word_expected(column)
    while True:
        try:
            reply = input(f"{name}? ({expected}; ? if you don't know) ")
        except EOFError:
            raise EOFError(f"The input ended before {name} was given. Give a line for each question.") from None
        if (value := read_reply(column, reply)) is not None:
            return value
        print(f'Cannot read "{word_text(reply)}" as a value of {name}. Try again.')
