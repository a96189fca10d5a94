"""Make a tree's edits, which are plain data, on any rows.

An edit is a dict whose key `edit` names a method of the estimators, with that method's arguments. In place of a node's
number it has a `path`: for each ancestor its named test, and the `branch` taken.

On other rows the automatic part of a tree grows otherwise, and a column's best test is found anew. An edit then goes to
the branches that are most like its own. An automatic test has seen the answers of held-out rows, so not even its
column is put back.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sapwood.data.matrix import SparseRows
from sapwood.learn.dataset import Dataset
from sapwood.learn.editing.editor import Editor, collapse
from sapwood.learn.editing.named_tests import NamedTest, count_branches, index_of, name_test, with_missing
from sapwood.learn.editing.recounting import blank_arrays, recount
from sapwood.learn.editing.rounding import round_cuts
from sapwood.learn.pruning.sequence import prune_at
from sapwood.learn.recipe import Recipe
from sapwood.learn.settings import Settings
from sapwood.learn.trainer import TrainerInTurn
from sapwood.model.binary import to_binary
from sapwood.model.tree import Note, Path, Tree

type Edit = dict[str, Any]
_KEYS = {
    "split": {"path", "test"},
    "collapse": {"path"},
    "grow": {"path", "limits"},
    "round_thresholds": {"digits"},
    "to_binary": set(),
    "prune": {"method", "before"},
}


def name_path(tree: Tree, node: int) -> list[NamedTest]:
    """Return the way to a node, as an edit holds it."""
    steps, at = [], 0
    for branch in tree.path_to(node):
        steps.append(name_test(tree, at) | {"branch": branch})
        at = int(tree.arrays.first_children(at)) + branch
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
    if np.count_nonzero(stump.arrays.leaf_weights) < 2:
        return collapse(tree, node)
    if edit.get("keep_below") and count_children(tree, node) == count_branches(edit["test"]):
        stump = editor.with_old_branches(tree, node, rows, stump)
    return editor.put_below(tree, node, stump)


def count_children(tree: Tree, node: int) -> int:
    return int(np.count_nonzero(tree.arrays.parents()[1:] == node))


def _node_at(tree: Tree, path: Path) -> int:
    node = 0
    for branch in path:
        node = int(tree.arrays.first_children(node)) + branch
    return node


def _like_branches(editor: Editor, tree: Tree, node: int, step: NamedTest) -> list[int] | None:
    """Return the branches of a node that stand for a step's, or None if it has another test altogether."""
    if not (n_branches := count_children(tree, node)):
        return None
    own, is_as_wide = name_test(tree, node), n_branches == count_branches(step)
    is_by_hand = tree.notes_by_node.get(node, Note()).is_by_hand
    if (own["column"], "terms" in own) != (step["column"], "terms" in step) or not (is_as_wide or is_by_hand):
        return None
    if own.items() <= step.items() or (is_as_wide and not tree.schema.is_nominal[index_of(own["column"], tree.schema)]):
        return [step["branch"]]
    children = (editor.rows_at(tree, int(tree.arrays.first_children(node)) + branch) for branch in range(n_branches))
    return [
        branch
        for branch, rows in enumerate(children)
        if rows.n_weighted_rows and editor.stump(tree, rows, step).arrays.leaf_weights.argmax() == step["branch"]
    ]


def _nearest_branch(editor: Editor, tree: Tree, node: int, step: NamedTest) -> int | None:
    """Return the branch whose rows a step's test would most often send its own way, or None if it sends none.

    A leaf has the one branch −1, which is itself. So has a test by hand, which an earlier edit put in such a leaf.
    """
    is_end = not count_children(tree, node) or tree.notes_by_node.get(node, Note()).is_by_hand
    first, shares = int(tree.arrays.first_children(node)), dict[int, float]()
    for branch in [-1] if is_end else range(count_children(tree, node)):
        if (rows := editor.rows_at(tree, node if is_end else first + branch)).n_weighted_rows:
            weights = editor.stump(tree, rows, step).arrays.leaf_weights
            shares[branch] = weights[step["branch"]] / weights.sum()
    return max(shares, key=shares.__getitem__) if any(shares.values()) else None


def _follow(editor: Editor, tree: Tree, steps: list[NamedTest]) -> list[Path]:
    """Return the ways to the nodes that stand for the end of a path."""
    paths: list[Path] = [()]
    for number, step in enumerate(steps, 1):
        above, paths = paths, []
        for path in above:
            if (branches := _like_branches(editor, tree, node := _node_at(tree, path), step)) is not None:
                paths += [(*path, branch) for branch in branches]
            elif (branch := _nearest_branch(editor, tree, node, step)) is None:
                continue
            elif branch >= 0:
                paths.append((*path, branch))
            elif number < len(steps) or not count_children(tree, node):  # or it would undo another edit
                paths.append(path)
    return paths


def _apply_anew(editor: Editor, tree: Tree, node: int, edit: Edit) -> Tree:
    """Search again for a test that was a column's best, since the old one has seen the answers of held-out rows."""
    if "best" in edit and (rows := editor.rows_at(tree, node)).n_weighted_rows:
        test = editor.best_test(rows, index_of(edit["test"]["column"], rows.schema))
        if not test or count_branches(test := with_missing(test, edit["best"]["missing"])) < 2:
            return collapse(tree, node)
        edit = edit | {"test": test}
    return apply(editor, tree, node, edit)


def _check(edits: Sequence[Any], settings: Settings) -> None:
    for edit in edits:
        keys = _KEYS.get(str(edit.get("edit"))) if isinstance(edit, dict) else None
        if keys is None or not keys <= edit.keys():
            raise ValueError(f"edits has {edit!r:.80}, which is no edit. Take them from an edited tree, or pass None.")
        if settings.monotonic and edit["edit"] in ("split", "grow", "round_thresholds"):
            raise ValueError("These edits could break monotonic_cst. Set one of the two to None.")


def replay(editor: Editor, edits: Sequence[Edit]) -> Tree:
    """Fit a tree as the estimator would, and make the edits in turn.

    A "prune" has the parameters that it replaced as `before`. It prunes a tree with the earlier edits, and so does each
    of its folds.
    """
    recipe, rows = editor.recipe_with(), editor.rows
    _check(edits, settings := recipe.settings(rows))
    start = max((index + 1 for index, edit in enumerate(edits) if edit["edit"] == "prune"), default=0)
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
        for path in _follow(editor, tree, edit.get("path", [])):
            tree = _apply_anew(editor, tree, _node_at(tree, path), edit)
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
