"""Make a tree's edits, which are plain data, on any rows.

An edit is a dict whose key `edit` names a method of the estimators, with that method's arguments. In place of a node's
number it has a `path`: for each ancestor its named test, the `branch` taken, and the `leaves` below each branch.

On other rows the automatic part of a tree grows otherwise. Where an ancestor then has another column or other
groups, its own test is put back, and its branches grow to the sizes that they had.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sapwood.data.matrix import SparseRows
from sapwood.learn.dataset import Dataset
from sapwood.learn.editing.editor import Editor, collapse, put_below
from sapwood.learn.editing.named_tests import NamedTest, count_branches, name_test
from sapwood.learn.editing.recounting import blank_arrays, recount
from sapwood.learn.editing.rounding import round_cuts
from sapwood.learn.pruning.sequence import prune_at
from sapwood.learn.recipe import Recipe
from sapwood.learn.settings import Settings
from sapwood.learn.trainer import TrainerInTurn
from sapwood.model.binary import to_binary
from sapwood.model.statistics import Statistics
from sapwood.model.tree import Note, Path, Tree

type Edit = dict[str, Any]


def name_path(tree: Tree, node: int) -> list[NamedTest]:
    """Return the way to a node, as an edit holds it."""
    steps, at, sizes = [], 0, Statistics(tree).sum_leaves(np.ones(len(tree.arrays.leaf_rows))).astype(int).tolist()
    for branch in tree.path_to(node):
        test, first = name_test(tree, at), int(tree.arrays.first_children(at))
        steps.append(test | {"branch": branch, "leaves": sizes[first : first + count_branches(test)]})
        at = first + branch
    return steps


def apply(editor: Editor, tree: Tree, node: int, edit: Edit) -> Tree:
    """Make one edit, at a node if it has a path. A test that does not divide the node's rows leaves a leaf."""
    match edit["edit"]:
        case "collapse":
            return collapse(tree, node)
        case "grow":
            return editor.grow(tree, node, edit["limits"])
        case "round_thresholds":
            return round_cuts(tree, editor.rows, edit["digits"], editor.n_jobs)
        case "to_binary":
            return to_binary(tree)
    rows = editor.rows_at(tree, node)
    if not rows.n_weighted_rows:
        return tree
    stump = editor.stump(tree, rows, edit["test"], Note(is_by_hand=True))
    if np.count_nonzero(stump.arrays.leaf_rows) < 2:
        return collapse(tree, node)
    if edit.get("keep_below") and _count_children(tree, node) == count_branches(edit["test"]):
        stump = editor.with_old_branches(tree, node, rows, stump)
    return put_below(tree, node, stump)


def _count_children(tree: Tree, node: int) -> int:
    return int(np.count_nonzero(tree.arrays.parents()[1:] == node))


def _node_at(tree: Tree, path: Path) -> int:
    node = 0
    for branch in path:
        node = int(tree.arrays.first_children(node)) + branch
    return node


def _is_like(editor: Editor, tree: Tree, node: int, step: NamedTest) -> bool:
    """Tell whether a node's branches mean what they did: its thresholds may have moved, but not its categories."""
    if _count_children(tree, node) != count_branches(step):
        return False
    own = name_test(tree, node)
    if (own["column"], "terms" in own) != (step["column"], "terms" in step):
        return False
    if "groups" not in step or not tree.schema.is_nominal[index := tree.schema.names.index(step["column"])]:
        return True
    rows, levels = editor.rows_at(tree, node), tree.schema.columns[index].levels
    codes = np.unique(rows.matrix[rows.row_weights > 0, index])
    present = {levels[int(code)] for code in codes[codes == codes]} & {
        level for each in step["groups"] for level in each
    }
    return all(present & {*one} == present & {*two} for one, two in zip(own["groups"], step["groups"], strict=True))


def _follow(editor: Editor, tree: Tree, steps: list[NamedTest]) -> tuple[Tree, int | None]:
    """Return the tree with the tests of a path in it, and the node at its end; or None if no row gets there."""
    path: Path = ()
    for step in steps:
        if not _is_like(editor, tree, node := _node_at(tree, path), step):
            if tree.divides_rows or not (rows := editor.rows_at(tree, node)).n_weighted_rows:
                return tree, None
            if np.count_nonzero((stump := editor.stump(tree, rows, step)).arrays.leaf_rows) < 2:
                return tree, None
            tree = put_below(tree, node, stump)
            for branch, n_leaves in enumerate(step["leaves"]):
                tree = editor.grow(tree, _node_at(tree, (*path, branch)), {}, n_leaves)
        path += (step["branch"],)
    return tree, _node_at(tree, path)


def replay(editor: Editor, edits: Sequence[Edit]) -> Tree:
    """Fit a tree as the estimator would, and make the edits in turn.

    A "prune" has the parameters that it replaced as `before`. It prunes a tree with the earlier edits, and so does each
    of its folds.
    """
    recipe, rows = editor.recipe_with(), editor.rows
    start = max((index + 1 for index, edit in enumerate(edits) if edit["edit"] == "prune"), default=0)
    settings = recipe.settings(rows)
    if start:
        earlier = replaying(editor, edits[:start])
        if edits[start - 1]["method"] == "ccp_alpha":
            tree = prune_at(earlier.grow(rows, settings), settings.ccp_alpha)
        else:
            tree = editor.fit(earlier, rows, replace(settings, confidence=None))
    elif edits and edits[0].get("path") == [] and not edits[0].get("keep_below"):
        tree = bare_root(editor)
    else:
        tree = editor.fit(recipe, editor.ranked(rows, settings), settings)
    for edit in edits[start:]:
        tree, node = _follow(editor, tree, edit.get("path", []))
        tree = tree if node is None else apply(editor, tree, node, edit)
    return tree


def bare_root(editor: Editor) -> Tree:
    """Return a tree of one leaf. It has ranked nothing, so it takes each value of a number for distinct."""
    rows, settings = editor.rows, editor.recipe_with().settings(editor.rows)
    if settings.min_cases or settings.monotonic or isinstance(rows.matrix, SparseRows):
        return collapse(editor.recipe_with().grow(rows, replace(settings, max_depth=1)), 0)
    n_values = np.array([len(column.levels) or rows.n_weighted_rows for column in rows.schema.columns], np.int32)
    return recount(Tree(blank_arrays(None), rows.schema, rows.task, settings.criterion, n_values, False), rows)


class _Replayer(TrainerInTurn):
    """Each of its trees is a whole fit with edits."""

    def __init__(self, editor: Editor, edits: Sequence[Edit], training: Dataset, settings: Settings) -> None:
        super().__init__(editor.ranked(training, settings), settings, editor.n_jobs)
        self._editor, self._edits = editor, edits

    def grow(self, weigh_rows: Callable[[], Any], seed: int) -> Tree:
        editor = self._editor
        return replay(
            Editor(replace(editor.rows, weights=weigh_rows()), editor.recipe_with, editor.rankings), self._edits
        )


def replaying(editor: Editor, edits: Sequence[Edit]) -> Recipe:
    """Return the recipe that prunes as the last of the edits does, and whose trees have the others."""
    *earlier, last = edits
    before = Editor(editor.rows, partial(editor.recipe_with, **last["before"]), editor.rankings)
    recipe = editor.recipe_with(early_stopping=False)
    return recipe._replace(
        trainer=lambda rows, settings: _Replayer(before, earlier, rows, replace(settings, confidence=None))
    )
