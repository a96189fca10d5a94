"""What all single trees have in common."""

import re
from copy import copy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.utils import Bunch, check_random_state, column_or_1d
from sklearn.utils.metadata_routing import UNUSED

from sapwood.data.identifiers import names_rows
from sapwood.data.matrix import Matrix
from sapwood.data.source import is_dask
from sapwood.data.table import Table
from sapwood.estimators import parameters
from sapwood.estimators.base import MAX_SEED, BaseClassifier, BaseModel, install_new, is_float32
from sapwood.estimators.editing import Editable
from sapwood.explain.text.reasons import Explanations, explain_paths
from sapwood.explain.text.rules import rules
from sapwood.learn.dataset import Dataset, Reading
from sapwood.learn.editing.editor import Editor
from sapwood.learn.editing.replay import replay, replaying
from sapwood.learn.fingerprint import taking_fingerprint
from sapwood.learn.pruning.methods import fit_pruned, grouped, prune_by_counts, prune_fitted, scored_loss
from sapwood.learn.pruning.selection import cross_validate, describe_pruning
from sapwood.learn.pruning.sequence import prune_at, pruning_path
from sapwood.learn.recipe import Pruning, Recipe
from sapwood.learn.settings import Settings
from sapwood.learn.trainer import Trainer
from sapwood.model.binary import to_binary
from sapwood.model.ensemble import Ensemble
from sapwood.model.estimator import TreeEstimator, view_of
from sapwood.model.fitted import FittedModel
from sapwood.model.provenance import Provenance
from sapwood.model.tree import Tree, needed_schema
from sapwood.model.view import TreeView
from sapwood.runtime.warning import warn

_NOT_METADATA = {"check_input": UNUSED}


class BaseTree(Editable, TreeEstimator):
    __metadata_request__fit = __metadata_request__predict = _NOT_METADATA
    splitter, monotonic_cst, oblique = "best", None, False  # where they are not parameters
    _divides_rows: ClassVar[bool] = False  # as C4.5 does, which also keeps declared categories that no row has
    _shuns_identifiers = True  # unless it follows a textbook
    pruning_table_: Table

    if not TYPE_CHECKING:  # so that mypy reports a misspelt attribute

        def __setattr__(self, name, value):
            super().__setattr__(name, value)
            if name == "tree_":
                BaseModel._last_change = object()

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        groups: Any = None,
    ) -> Self:
        """Grow the tree, and prune it if asked.

        Parameters
        ----------
        X : array, list of rows, or pandas, Polars, Arrow or Dask table
            Numbers, text, categories, booleans and dates, with or without missing values.
        y : array-like of shape (rows,) or (rows, outputs)
        sample_weight : array-like of shape (rows,), default=None
            A weight of 3 counts as three rows, and 0 as none, except in the limits that count rows.
        check_input : bool, default=True
            Accepted here and in prediction as in scikit-learn, and ignored: input is always checked.
        X_val, y_val, sample_weight_val : default=None
            The validation set of `pruning="reduced_error"` and `early_stopping`. By default one is split off.
        groups : array-like of shape (rows,), default=None
            The rows of a group stay together in the folds of `pruning="cv"`, and when a validation set is split off.
            Without groups, copies of a row do.
        """
        self._validate_params()
        if is_dask(X):
            if any(part is not None for part in (X_val, y_val, sample_weight_val, groups)):
                raise ValueError(
                    'X_val and groups are not supported on a cluster. Fit, then call prune("reduced_error").'
                )
            return self._fit_on_cluster((X, y, sample_weight))
        return self._fit_rows(self._read(X, y, sample_weight, groups), (X_val, y_val, sample_weight_val))

    def _fit_rows(self, training: Dataset, validation: tuple[Any, Any, Any] = (None, None, None)) -> Self:
        settings = self._settings(training)
        notes: dict[str, Any] = {"max_features_": settings.max_columns}
        if any(part is not None for part in validation) and not Pruning.of(self).needs_validation:
            raise ValueError('X_val and y_val would go unused. Set pruning="reduced_error" or early_stopping=True.')
        if self.edits and any(part is not None for part in validation):
            raise ValueError("X_val and y_val cannot be combined with edits. Leave them out, or set edits=None.")
        with taking_fingerprint(training, self.n_jobs) as fingerprint:
            if self.edits:
                tree = replay(Editor(training, self._recipe_with), self.edits)
            elif self.pruning or self.early_stopping:
                tree, notes["pruning_table_"] = fit_pruned(recipe_of(self, notes), training, settings, validation)
            else:
                tree = self._trainer(training, settings, notes).alone(self._seed(settings))
            provenance = Provenance(
                is_float32(training), fingerprint(), optimal_leaves=notes.pop("optimal_leaves", None)
            )
        if not (self._shuns_identifiers or settings.category_penalty):
            _warn_of_identifiers(tree)
        return install_new(self, model_of_tree(tree, provenance), **notes)

    def _fit_on_cluster(self, data: tuple[Any, Any, Any]) -> Self:
        from sapwood.estimators.on_cluster import grow

        grown = grow(self, data, lambda rows: (own := self._settings(rows), [self._seed(own)]))
        (tree,), settings = grown.trees, grown.settings
        notes: dict[str, Any] = {"max_features_": settings.max_columns}
        if self.pruning:
            asked = Pruning.of(self)
            whole, tree = tree, prune_by_counts(asked, tree, grown.design_effect)
            notes["pruning_table_"] = describe_pruning(whole, tree, scored_loss(asked, whole), None, self.n_jobs)
        provenance = Provenance(is_float32(grown.outline), grown.fingerprint)
        return install_new(self, model_of_tree(tree, provenance), **notes)

    def _reading(self) -> Reading:
        return super()._reading()._replace(keeps_declared=self._divides_rows)

    def _read(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Dataset:
        return self._read_rows(self._reading(), X, y, sample_weight, groups)

    def _settings(self, training: Dataset) -> Settings:
        return parameters.growth_settings(self, training, in_forest=False)

    def _seed(self, settings: Settings) -> int:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(MAX_SEED) if settings.shuffle_columns else 0
        return int(seed)

    def _recipe_with(self, **changes: Any) -> Recipe:
        """Return the recipe with other values for those of these parameters that the estimator has."""
        twin = copy(self)
        twin.__dict__.update({name: changes[name] for name in changes.keys() & {*self._get_param_names()}})
        twin._validate_params()
        return recipe_of(twin)

    def _trainer(self, training: Dataset, settings: Settings, notes: dict[str, Any]) -> Trainer:
        """Return what grows the trees of a fit. It may add fitted attributes to `notes`."""
        return Trainer(training, settings, self.n_jobs)

    def _show(self, model: FittedModel) -> dict[str, Any]:
        return super()._show(model) | {"tree_": TreeView(model.trees[0], model.decision)}

    def _follow(self, model: FittedModel) -> None:
        super()._follow(model)
        self.__dict__["tree_"] = view_of(self, "set_params")

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """Each row's class or number; rows × outputs for several outputs. A table's columns are matched by name."""
        return super().predict(X)

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.int64]:
        """The number in `tree_` of each row's leaf."""
        model, matrix = self._encode(X)
        return model.ensemble.leaves(matrix, model.n_jobs)[:, 0]

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """A sparse matrix of rows × nodes, with a 1 for each node that a row visits."""
        model, matrix = self._encode(X)
        return model.ensemble.paths(matrix, model.n_jobs)[0]

    def prune(
        self,
        method: str,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        **settings: Any,
    ) -> Self:
        """A pruned copy of the fitted tree.

        Parameters
        ----------
        method : {"cv", "reduced_error", "chi2", "pessimistic", "ccp_alpha"}
        X, y, sample_weight, groups
            For "cv", the rows that the tree was fitted on; for "reduced_error", a validation set.
            "cv" starts again from the whole tree if this one was pruned. With its training
            rows, "pessimistic" also raises the subtrees of a C4.5 tree, and "chi2" allows for copies, groups and
            uneven weights, as it does in `fit`.
        **settings
            The method's parameters, such as `se_rule` or `ccp_alpha`, where they differ from the tree's.

        Examples
        --------
        >>> from sapwood import DecisionTreeClassifier
        >>> from sapwood.datasets import load_titanic
        >>> X, y = load_titanic(return_X_y=True)
        >>> tree = DecisionTreeClassifier().fit(X[["sex", "age", "pclass"]], y)
        >>> tree.get_n_leaves() > 100 > 10 > tree.prune("chi2").get_n_leaves()
        True
        """
        (tree,), twin = self._model().trees, copy(self)
        parameters.check_pruning(self, method, settings)
        changes = settings | ({} if method == "ccp_alpha" else {"pruning": method})
        twin.set_params(**changes)._validate_params()
        if self.edits:
            before = {name: getattr(self, name) for name in changes}
            twin.edits = [*self.edits, {"edit": "prune", "method": method, "before": before}]
        if self.edits and method == "cv" and X is not None:
            return twin._prune_with_edits(tree, (X, y, sample_weight), groups)
        if method == "ccp_alpha":
            return twin._reshaped(prune_at(tree, float(twin.ccp_alpha)))
        pruned, table = prune_fitted(recipe_of(twin), recipe_of(self), tree, (X, y, sample_weight), groups)
        return twin._reshaped(pruned, pruning_table_=table)

    def _prune_with_edits(self, tree: Tree, data: tuple[Any, Any, Any], groups: Any) -> Self:
        """Cross-validate with the same edits in each fold."""
        editor, tree = self._open('prune("cv")', data, True)
        editor.rows = grouped(editor.rows, groups)
        recipe = replaying(editor, self.edits)
        asked, trainer = recipe.pruning, recipe.trainer(editor.rows, recipe.settings(editor.rows))
        folding = 0, asked.cv, asked.random_state, scored_loss(asked, tree), float(asked.se_rule)
        pruned, table = cross_validate(trainer, tree, *folding)
        return self._edited(pruned, None, pruning_table_=table)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Grow an unpruned tree, and cut its weakest link again and again. The model itself does not change.

        Returns
        -------
        Bunch
            `ccp_alphas`, the alpha of each cut from 0 up, and `impurities`, that of the leaves after it.
        """
        twin = copy(self).set_params(pruning=None)
        twin._validate_params()
        training = twin._read(X, y, sample_weight)
        if self.edits:
            whole = replay(Editor(training, self._recipe_with), self.edits)
        else:
            whole = recipe_of(twin).grow(training, replace(twin._settings(training), ccp_alpha=0.0))
        alphas, impurities = pruning_path(whole)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def to_binary(self) -> Self:
        """A copy in which every node has two branches, with the same predictions for every row.

        Examples
        --------
        >>> from sapwood import ID3Classifier
        >>> tree = ID3Classifier().fit([["red"], ["green"], ["blue"]], ["stop", "go", "wait"])
        >>> tree.get_depth(), tree.to_binary().get_depth()
        (1, 2)
        """
        (tree,) = self._model().trees
        if tree.divides_rows:
            raise ValueError(
                "to_binary cannot express a C4.5 tree, which divides a row that lacks a value among all branches. "
                'For a binary tree by gain ratio, fit DecisionTreeClassifier(criterion="gain_ratio").'
            )
        return self._edited(to_binary(tree), {"edit": "to_binary"} if self.edits else None)

    def _reshaped(self, tree: Tree, **changed: Any) -> Self:
        """A copy with another tree, and without the figures that were this one's."""
        twin = with_tree(self, replace(tree, schema=needed_schema([tree], tree.schema)))
        twin.__dict__.pop("pruning_table_", None)
        if isinstance(source := vars(twin).get("source_"), dict):
            changed["source_"] = {
                key: value for key, value in source.items() if key not in ("held_out", "latest", "errors")
            }
        twin.__dict__.update(changed)
        return twin

    def rules(self, X: Any = None, y: Any = None, sample_weight: Any = None, *, level: float = 0.95) -> Table:
        """One rule for each leaf that has weight, with each column's conditions merged into one.

        Parameters
        ----------
        X, y, sample_weight : default=None
            New rows, whose figures are put beside those of the training rows. Without `y`, only their shares are.
        level : float, default=0.95
            Of the interval for each leaf's figure on the new rows.

        Returns
        -------
        Table
            `leaf`, `rule`, `prediction`, the training `rows`, and on them `accuracy` for classes or `rmse` for numbers.
            A class of interest adds the leaf's `share` of all rows, and that class's `cases`, `rate` and `lift`.
            New rows add the like with `new_` in front, the interval from `low` to `high`, and each leaf's term of the
            population `stability` index, whose sum is the index.

        Examples
        --------
        >>> from sapwood import DecisionTreeRegressor
        >>> DecisionTreeRegressor(max_leaf_nodes=3).fit({"age": [5, 15, 25, 35]}, [0, 10, 12, 30]).rules()
        leaf  rule           prediction  rows  rmse
           2  age ≤ 10                0     1     0
           3  10 < age ≤ 30          11     2     1
           4  age > 30               30     1     0
        """
        return rules(self, None if X is None and y is None else (X, y, sample_weight), level)

    def _explain(self, matrix: Matrix) -> Explanations:
        return explain_paths(view_of(self, "explain"), matrix)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        """Count the edits, which would fill the screen."""
        shown = copy(self)
        if isinstance(self.edits, list):
            shown.edits = f"<{len(self.edits)}>"
        return re.sub(r"edits='(<\d+>)'", r"edits=\1", super(BaseTree, shown).__repr__(N_CHAR_MAX))

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        """In a notebook, a fitted tree shows its picture, unless scikit-learn's `display` is set to "text"."""
        if "tree_" not in vars(self) or get_config()["display"] != "diagram":
            return super()._repr_mimebundle_(**kwargs)
        from sapwood.explain.draw.svg import svg_for_notebook

        # As HTML, the picture keeps its hover text; the image is for viewers that show no HTML.
        picture = svg_for_notebook(self, node_ids=bool(self.edits))
        return {"text/plain": repr(self), "text/html": picture, "image/svg+xml": picture}

    def get_depth(self) -> int:
        """The most tests on a path."""
        self._model()
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        self._model()
        return self.tree_.n_leaves


def model_of_tree(tree: Tree, provenance: Provenance) -> FittedModel:
    """Return the model of one tree, which forgets the categories of the columns that it never tests."""
    schema = needed_schema([tree], tree.schema)
    return FittedModel(Ensemble([tree if schema is tree.schema else replace(tree, schema=schema)]), provenance)


def with_tree[Single: BaseTree](estimator: Single, tree: Tree, **changed: Any) -> Single:
    """Return a copy of a fitted estimator with another tree of the same columns and task."""
    twin = object.__new__(type(estimator))  # `copy` and `install` take longer than growing a small tree
    old = estimator._fitted_model
    model = FittedModel(Ensemble([tree]), old.provenance, n_jobs=old.n_jobs, decision=old.decision)
    twin.__dict__.update(vars(estimator), _fitted_model=model, tree_=TreeView(tree, old.decision), **changed)
    return twin


def recipe_of(estimator: BaseTree, notes: dict[str, Any] | None = None) -> Recipe:
    """Return how an estimator grows and prunes a tree. Its trainer may add fitted attributes to `notes`."""
    trainer = partial(estimator._trainer, notes={} if notes is None else notes)
    return Recipe(Pruning.of(estimator), estimator._settings, trainer, estimator._seed)


def _warn_of_identifiers(tree: Tree) -> None:
    for column in (tree.schema.columns[index] for index in np.unique(tree.arrays.tested_columns()[1])):
        if names_rows(column):
            warn(
                f"The tree splits on {column.name!r}, which has {len(column.levels):,} categories in "
                f"{sum(column.level_rows):,} rows and looks like an identifier. It fits the training rows, and tells "
                "nothing of new ones. Drop the column, or set category_penalty=True."
            )


class OneOutput(BaseTree):
    """For the algorithms that are defined for a single output."""

    def _read(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Dataset:
        training = super()._read(X, y, sample_weight, groups)
        if training.task.count > 1:
            other = "DecisionTreeClassifier" if training.task.classes else "DecisionTreeRegressor"
            raise ValueError(
                f"{type(self).__name__} predicts one output, but y has {training.task.count} columns. "
                f"Fit one for each, or use {other}."
            )
        if isinstance(y, np.ndarray):
            column_or_1d(y, warn=True)
        return training

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        return tags


class BaseTreeClassifier(BaseClassifier, BaseTree):
    __metadata_request__predict_proba = _NOT_METADATA

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Rows × classes of each leaf's class shares, in the order of `classes_`; a list for several outputs."""
        return super().predict_proba(X)
