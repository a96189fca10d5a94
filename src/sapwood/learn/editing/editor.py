"""Change one node of a tree, on the rows that the tree counts."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sapwood.data.matrix import SparseRows
from sapwood.engine import BY_GAIN, Root
from sapwood.learn.dataset import Dataset
from sapwood.learn.editing.candidates import Candidate, find_candidates
from sapwood.learn.editing.dividing import divide_rows
from sapwood.learn.editing.named_tests import NamedTest, as_split, name_test
from sapwood.learn.editing.recounting import blank_arrays, recount
from sapwood.learn.pruning.cutting import cut_back
from sapwood.learn.pruning.methods import fit_pruned
from sapwood.learn.pruning.pessimistic import count_whole_rows
from sapwood.learn.recipe import Recipe
from sapwood.learn.settings import Settings
from sapwood.learn.trainer import Trainer
from sapwood.learn.units import find_units
from sapwood.model.ensemble import Ensemble
from sapwood.model.grafting import graft, hang, subtree_of
from sapwood.model.statistics import Statistics
from sapwood.model.tree import Note, Tree

type Rankings = dict[Any, Dataset]  # of one table, by the settings that bear on a ranking


def collapse(tree: Tree, node: int) -> Tree:
    """Make a node a leaf."""
    return cut_back(Statistics(tree), np.arange(len(tree.arrays.nodes)) == node)


class Editor:
    """An editor holds a table, and the rankings of it that have been needed so far.

    `recipe_with` gives the estimator's recipe with some of its parameters changed.
    """

    def __init__(self, rows: Dataset, recipe_with: Callable[..., Recipe], rankings: Rankings | None = None) -> None:
        self.rows, self.recipe_with, self.rankings = rows, recipe_with, {} if rankings is None else rankings
        self.n_jobs = recipe_with().pruning.n_jobs

    def rows_at(self, tree: Tree, node: int) -> Dataset:
        """Return the table with a weight for only the rows that reach a node."""
        if not node:
            return self.rows
        start, stop = Statistics(tree).spans[node]
        if tree.divides_rows:
            parts, ends, weights = divide_rows(tree, self.rows)
            weights *= (start <= tree.preorder[ends]) & (tree.preorder[ends] < stop)
            return replace(self.rows, weights=np.bincount(parts, weights, len(self.rows.matrix)).astype(np.float64))
        leaves = Ensemble([tree]).leaves(self.rows.matrix, self.n_jobs)[:, 0]
        return replace(self.rows, weights=self.rows.row_weights * ((start <= leaves) & (leaves < stop)))

    def ranked(self, rows: Dataset, settings: Settings) -> Dataset:
        """Give some of the rows the ranking of them all."""
        if (key := (settings.ignored, settings.chaid and settings.chaid.max_bins)) not in self.rankings:
            trainer = Trainer(self.rows, settings, self.n_jobs)
            self.rankings[key] = replace(trainer.training, ranks=trainer.ranks)
        return replace(rows, matrix=self.rankings[key].matrix, ranks=self.rankings[key].ranks)

    def _candidates(self, rows: Dataset, columns: Iterable[int]) -> list[Candidate]:
        """Find some columns' best tests among a node's rows, whatever the limits on the tree's size."""
        settings = replace(self.recipe_with().settings(self.rows), min_rows_split=2)
        trainer, total = Trainer(self.ranked(rows, settings), settings, 1), float(self.rows.row_weights.sum())
        root = Root(total, min(total / self.rows.n_weighted_rows, 1))
        return find_candidates(trainer, root, list(columns), self.n_jobs)

    def best_tests(self, rows: Dataset, columns: Iterable[int]) -> Iterator[Candidate]:
        """Find candidates for any tree. C4.5 chooses a column's test by the gain among the rows that have a value."""
        if isinstance(rows.matrix, SparseRows):
            raise ValueError("A column's best test needs a dense X. Pass X.toarray(), or split at a threshold.")
        if not (settings := (recipe := self.recipe_with()).settings(self.rows)).min_cases:
            yield from self._candidates(rows, columns)
            return
        plain = replace(settings, min_cases=0.0, confidence=None, selection=BY_GAIN)
        for column in columns:
            least = 1 if rows.schema.is_nominal[column] else math.ceil(settings.min_cases)
            limits = replace(plain, min_rows_leaf=least)
            undivided = Editor(self.rows, partial(_with_settings, recipe, limits), self.rankings)
            known = rows.row_weights * ~np.isnan(rows.matrix[:, column])
            (found,) = undivided._candidates(replace(rows, weights=known) if known.any() else rows, [column])
            yield found._replace(stump=recount(replace(found.stump, divides_rows=True), rows, self.n_jobs))

    def best_test(self, rows: Dataset, column: int) -> NamedTest | None:
        """Return a column's best test among a node's rows, if it has one."""
        ((stump, _),) = self.best_tests(rows, [column])
        if len(stump.arrays.nodes) == 1:
            return None
        test, codes = name_test(stump, 0), rows.schema.columns[column].codes
        if "groups" in test and not stump.divides_rows:
            with_blanks = [codes[level] for level in test["groups"][test["missing"]]]
            if not np.isin(rows.matrix[rows.row_weights > 0, column], with_blanks).any():
                test["groups"][test["missing"]] = []  # categories that no row has follow the blanks anyway
        return test

    def put_below(self, tree: Tree, node: int, subtree: Tree) -> Tree:
        """Replace a node, and all below it, by a tree that counts the same rows."""
        path, arrays = tree.path_to(node), graft(tree.arrays, {node: subtree.arrays}) if node else subtree.arrays
        notes = {own: note for own, note in tree.notes.items() if own[: len(path)] != path}
        tree = replace(tree, arrays=arrays, notes=notes | {path + own: note for own, note in subtree.notes.items()})
        return count_whole_rows(tree, self.rows.matrix, self.rows.row_weights) if tree.divides_rows else tree

    def stump(self, like: Tree, rows: Dataset, test: NamedTest, note: Note | None = None) -> Tree:
        """Return a tree of one test on a node's rows."""
        blank = blank_arrays(as_split(test, rows.schema))
        return recount(replace(like, arrays=blank, notes={(): note} if note else {}), rows, self.n_jobs)

    def with_old_branches(self, tree: Tree, node: int, rows: Dataset, stump: Tree) -> Tree:
        """Hang what lies below a node, branch by branch, below a new test with as many branches."""
        first, path = int(tree.arrays.first_children(node)), tree.path_to(node)
        branches = range(1, len(stump.arrays.nodes))
        parts = [stump.arrays, *(subtree_of(tree.arrays, first + branch - 1) for branch in branches)]
        notes = {own[len(path) :]: note for own, note in tree.notes.items() if own[: len(path)] == path != own}
        return recount(replace(stump, arrays=hang(parts, branches), notes=notes | {**stump.notes}), rows, self.n_jobs)

    def grow(self, tree: Tree, node: int, changes: Mapping[str, Any]) -> Tree:
        """Grow a subtree at a node. A depth or a number of leaves among the `changes` counts from that node.

        The estimator's own count from the root. A size that is asked for is not pruned, unless that is asked for too.
        """
        tree, rows = collapse(tree, node), self.rows_at(tree, node)
        is_sized = {"max_depth", "max_leaf_nodes"} & changes.keys()
        unpruned = {"pruning": None, "early_stopping": False, "ccp_alpha": 0.0} if is_sized else {}
        recipe = self.recipe_with(**unpruned | dict(changes))
        settings = _below(recipe.settings(self.rows), tree, len(tree.path_to(node)), changes)
        if settings is None or rows.n_weighted_rows < 2:
            return tree
        scale = self.rows.row_weights.sum() / rows.row_weights.sum()  # these limits refer to the whole weight
        names = "min_impurity_decrease", "min_weight_share_leaf", "ccp_alpha"
        settings = replace(settings, **{name: getattr(settings, name) * scale for name in names})
        return self.put_below(tree, node, self.fit(recipe, self.ranked(rows, settings), settings))

    def fit(self, recipe: Recipe, rows: Dataset, settings: Settings) -> Tree:
        """Grow and prune a tree that counts all these rows, however few they are."""
        asked = recipe.pruning
        if not (asked.pruning or asked.early_stopping):
            return recipe.grow(rows, settings)
        n_units = rows.n_weighted_rows if (units := find_units(rows)) is None else int(units.max()) + 1
        share = min(asked.validation_fraction, 1 - asked.validation_fraction)
        if n_units < 2 or (asked.needs_validation and n_units * share < 1):
            return collapse(recipe.grow(rows, settings), 0)
        asked = asked._replace(cv=min(asked.cv, n_units) if isinstance(asked.cv, int) else asked.cv)
        tree = fit_pruned(recipe._replace(pruning=asked), rows, settings, (None, None, None)).tree
        return recount(tree, rows, self.n_jobs) if asked.needs_validation else tree


def _with_settings(recipe: Recipe, settings: Settings) -> Recipe:
    return recipe._replace(settings=lambda _: settings)


def _below(settings: Settings, tree: Tree, depth: int, changes: Mapping[str, Any]) -> Settings | None:
    """Return the settings of a subtree in the place of a leaf, or None if the limits leave no room for one."""
    deepest, n_leaves = settings.max_depth, settings.max_leaves
    if deepest and "max_depth" not in changes:
        is_sized = "max_leaf_nodes" in changes
        deepest = None if is_sized else deepest - depth
    if n_leaves and "max_leaf_nodes" not in changes:
        n_leaves = None if "max_depth" in changes else n_leaves - len(tree.arrays.leaf_rows) + 1
    if (deepest is not None and deepest < 1) or (n_leaves is not None and n_leaves < 2):
        return None
    return replace(settings, max_depth=deepest, max_leaves=n_leaves)
