"""What all forests have in common."""

import warnings
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_random_state

from sapwood.data.encode import encode, recall_levels
from sapwood.data.source import is_dask
from sapwood.data.table import Table
from sapwood.estimators import parameters
from sapwood.estimators.base import MAX_SEED, BaseModel, install, install_new, is_float32
from sapwood.estimators.base_tree import BaseTree, with_tree
from sapwood.estimators.members import follow_edits, model_of_forest, trees_of
from sapwood.learn.dataset import Dataset, is_steep
from sapwood.learn.fingerprint import taking_fingerprint
from sapwood.learn.forest.draws import describe_draws, draws_of, find_indices, grew_on, keep_order
from sapwood.learn.forest.importances import find_alike, permutation_importances, read_sets
from sapwood.learn.forest.out_of_bag import predict_out_of_bag, score_out_of_bag
from sapwood.learn.forest.quantiles import calibrate
from sapwood.learn.forest.tuning import tune
from sapwood.learn.metrics import read_in_full
from sapwood.learn.sampling import factors_within, plan_bootstrap, weigher
from sapwood.learn.settings import Settings
from sapwood.learn.trainer import Trainer
from sapwood.model.draws import Draws
from sapwood.model.ensemble import Ensemble
from sapwood.model.fitted import FittedModel
from sapwood.model.provenance import Provenance
from sapwood.model.tree import Tree, needed_schema

_UNKNOWN_DRAWS = "A forest that was converted, or fitted on a cluster, does not know which rows its trees drew."


class BaseForest(BaseModel):
    _tree_class: ClassVar[type[BaseTree]]
    _fits_on_cluster = True
    splitter, quantiles = "best", False
    best_params_: dict[str, int]
    estimators_: list[BaseTree]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Grow the forest.

        Parameters
        ----------
        X : array, list of rows, or pandas, Polars, Arrow or Dask table
            Numbers, text, categories, booleans and dates, with or without missing values.
        y : array-like of shape (rows,) or (rows, outputs)
        sample_weight : array-like of shape (rows,), default=None
            In each tree, a row has its weight times the number of times that it was drawn.
        groups : array-like of shape (rows,), default=None
            A tree draws whole groups, so its out-of-bag rows are from groups that it never saw. Without groups, it
            draws a row together with its copies.

        Raises
        ------
        MemoryError
            As soon as the first trees show that the forest will not fit in memory.
        """
        self._validate_params()
        parameters.check_bootstrap(self)
        if is_dask(X):
            if groups is not None:
                raise ValueError("groups is not supported on a cluster, where no row is out of bag. Leave it out.")
            return self._fit_on_cluster((X, y, sample_weight))
        reading = self._reading()
        balance_each = self.bootstrap and self.class_weight == "balanced_subsample" and self.class_prior is None
        training = self._read_rows(
            reading._replace(class_weight=None) if balance_each else reading, X, y, sample_weight, groups
        )
        kept = list(self.estimators_) if self.warm_start and "estimators_" in vars(self) else []
        if len(kept) == self.n_estimators:
            warnings.warn("Warm-start fitting without increasing n_estimators does not fit new trees.", stacklevel=2)
            if not (self.oob_score or self.quantiles):
                return self
        if kept:
            training = self._continue_with(training, X, len(kept))
        elif self.quantiles and training.task.count > 1:
            raise ValueError(
                f"quantiles=True needs one output, but y has {training.task.count} columns. Fit one for each."
            )
        settings = parameters.growth_settings(self, training, in_forest=True)
        bootstrap = plan_bootstrap(training, self.max_samples) if self.bootstrap else None
        draws = describe_draws(training, bootstrap)
        has_other_rows = bool(kept) and not grew_on(self._model().trees, training, draws)
        if has_other_rows and (self.oob_score or self.quantiles):
            raise ValueError(
                "With warm_start, oob_score and quantiles need the same rows and weights, and the same groups, in "
                "every fit, since the earlier trees' out-of-bag rows are otherwise unknown. Turn them off, or set "
                "warm_start=False."
            )
        random, n_new = check_random_state(self.random_state), int(self.n_estimators) - len(kept)
        weigh_rows = weigher(training, bootstrap, balance_each)
        trainer = Trainer(training, settings, self.n_jobs, draws)
        task, notes = training.task, dict[str, Any]()
        # No weight moves a leaf of one class, so full trees would answer with the table's shares, and not the prior's.
        is_full = not (settings.max_depth or settings.max_leaves or settings.min_weight_share_leaf)
        is_full &= settings.min_rows_split == 2 and settings.min_rows_leaf == 1
        tunes = self.tune or (is_full and bootstrap and is_steep(training.prior, training.class_factors))
        if tunes and kept and "best_params_" in vars(self):
            notes = {name: vars(self)[name] for name in ("best_params_", "tuning_table_")}
        elif tunes:
            seed, decision = int(deepcopy(random).randint(MAX_SEED)), self._decide(task, lambda: task.rarer or 0)
            notes = tune(trainer, seed, int(self.n_estimators), weigh_rows, decision if self.tune else None)
        if best := notes.get("best_params_", {}):
            trainer = trainer.with_settings(max_columns=best["max_features"], min_rows_split=best["min_samples_split"])
        with taking_fingerprint(training, 1 if has_other_rows else self.n_jobs) as take_fingerprint:
            grown = trainer.forest(islice(self._seeds(random), len(kept), None), n_new, weigh_rows, int(self.verbose))
            fingerprint = None if has_other_rows else take_fingerprint()  # it would know only the last fit's rows
        if bootstrap and balance_each:
            grown = [replace(tree, class_factors=factors_within(training, bootstrap, tree.seed)) for tree in grown]

        members = kept + self._as_members(grown, training, settings, best)
        order = keep_order(training, trees_of(members)) if bootstrap else None
        provenance = Provenance(is_float32(training), fingerprint, len(training.matrix), order)
        model = self._as_set(model_of_forest(members, provenance))
        if self.oob_score or self.quantiles:
            means, notes["oob_curve_"] = predict_out_of_bag(model, training)
            if self.oob_score:
                notes |= score_out_of_bag(
                    training, means, model.decision, self.oob_score if callable(self.oob_score) else None
                )
            if self.quantiles:
                model = replace(model, calibration=calibrate(model, training, means[:, 0]))
        return install_new(self, model, estimators_=members, **notes)

    def _seeds(self, random: Any) -> Iterator[int]:
        n_drawn, n_trees = 0, int(self.n_estimators)
        while n_drawn < n_trees:  # in growing batches: a forest too large for memory is refused before most are drawn
            count = min(n_drawn + 8, n_trees - n_drawn)
            yield from random.randint(MAX_SEED, size=count).tolist()
            n_drawn += count

    def _as_members(
        self, trees: list[Tree], training: Dataset, settings: Settings, tuned: dict[str, int]
    ) -> list[BaseTree]:
        """Return each new tree as an estimator that would grow it."""
        if not trees:
            return []
        shared = {name: getattr(self, name) for name in self.estimator_params} | tuned
        shared |= {"category_penalty": settings.category_penalty, "splitter": self.splitter}
        if (schema := needed_schema(trees, trees[0].schema)) is not trees[0].schema:
            trees = [replace(tree, schema=schema) for tree in trees]
        first = FittedModel(Ensemble(trees[:1]), Provenance(is_float32(training)))
        pattern = install(
            self._tree_class(**shared), first, max_features_=tuned.get("max_features", settings.max_columns)
        )
        return [with_tree(pattern, tree, random_state=tree.seed) for tree in trees]

    def _show(self, model: FittedModel) -> dict[str, Any]:
        return super()._show(model) | {"estimator_": self.estimator}

    def _fit_on_cluster(self, data: tuple[Any, Any, Any]) -> Self:
        from sapwood.estimators.on_cluster import grow

        def settle(outline: Dataset) -> tuple[Settings, list[int]]:
            seeds = self._seeds(check_random_state(self.random_state))
            return parameters.growth_settings(self, outline, in_forest=True), list(seeds)

        trees, settings, outline, fingerprint, _ = grow(self, data, settle)
        members = self._as_members(trees, outline, settings, {})
        provenance = Provenance(is_float32(outline), fingerprint, len(outline.matrix))
        return install_new(self, model_of_forest(members, provenance), estimators_=members)

    def _continue_with(self, training: Dataset, X: Any, n_kept: int) -> Dataset:
        """The training rows as the fitted trees read them."""
        if self.n_estimators < n_kept:
            raise ValueError(
                f"n_estimators={self.n_estimators} must be larger or equal to len(estimators_)={n_kept} when "
                "warm_start==True. Raise it, or set warm_start=False."
            )
        model = self._model()
        if not training.task.matches(model.task):
            raise ValueError(
                "warm_start needs y to have the classes and outputs of the last fit. Set warm_start=False."
            )
        if model.schema.united(training.schema):
            return training
        schema, _ = recall_levels(X, model.schema, rows=np.flatnonzero(training.row_weights))
        return replace(training, schema=schema, matrix=encode(X, schema))

    def oob_importances(self, X: Any, y: Any, together: Any = None) -> Table:
        """How much each column matters: the rise in the loss of the out-of-bag answers, once it is shuffled.

        Unlike `feature_importances_`, this gives a noise column about 0 however many values it has. The loss is the
        squared error or the Brier score. Rows count by the weights of the fit.

        Parameters
        ----------
        X, y
            The rows that the forest was fitted on, in any order.
        together : list of lists, or "auto", default=None
            Sets of columns to shuffle as one, by name or position. "auto" finds those that carry the same information.

        Returns
        -------
        Table
            Each `column`, or set with its names joined by "&", with its `importance` and `standard_error`.
        """
        model = self._model()
        rows, draws, n_rows = read_in_full(model, (X, y, None)), draws_of(model.trees), model.provenance.n_rows
        if not (bootstraps := [each.bootstrap for each in draws or () if each.bootstrap]):
            remedy = _UNKNOWN_DRAWS if draws is None and self.bootstrap else "Fit with bootstrap=True."
            raise ValueError(f"oob_importances needs out-of-bag rows. {remedy}")
        if len(rows.matrix) != n_rows:
            raise ValueError(f"X has {len(rows.matrix):,} rows. Pass the {n_rows:,} that the forest was fitted on.")
        if (indices := find_indices(model.trees, rows, model.provenance.order)) is None:
            raise ValueError(
                "X or y differs from what the forest was fitted on. Pass the same rows, in the same order."
            )
        rows = replace(rows, matrix=rows.matrix[own := np.argsort(indices)], targets=rows.targets[own])
        if isinstance(together, str) and together == "auto":
            sets = find_alike(rows, self.feature_importances_)
        else:
            sets = read_sets([] if together is None else together, model.schema)
        return permutation_importances(model, rows, bootstraps[-1].design, sets)

    @property
    def estimator(self) -> BaseTree:
        """An unfitted tree of the kind that the forest grows."""
        return self._tree_class()

    @property
    def estimator_params(self) -> tuple[str, ...]:
        """The parameters that the trees take from the forest."""
        return tuple(
            sorted(
                {*self._tree_class._get_param_names()} & {*self._get_param_names()} - {"class_weight", "class_prior"}
            )
        )

    def _model(self) -> FittedModel:
        model = BaseModel._model(self)
        ensemble = follow_edits(model.ensemble, self.__dict__.get("estimators_", []))
        return model if ensemble is model.ensemble else replace(model, ensemble=ensemble)

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[BaseTree]:
        return iter(self.estimators_)

    def __bool__(self) -> bool:
        return True  # or `forest or default` would ask an unfitted forest for its length

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """For each tree, the rows that it drew, with repeats, in ascending order."""
        model = self._model()
        if (draws := draws_of(model.trees)) is None:
            if self.bootstrap:
                raise AttributeError(_UNKNOWN_DRAWS)
            draws = [Draws(model.provenance.n_rows, None, 0)] * len(model.trees)
        return [
            np.arange(own.n_rows, dtype=np.int32).repeat(own.counts(tree.seed).astype(np.int64))
            for tree, own in zip(model.trees, draws, strict=True)
        ]

    def apply(self, X: Any) -> NDArray[np.int64]:
        """Rows × trees: the number of each row's leaf in each tree's `tree_`."""
        model, matrix = self._encode(X)
        return model.ensemble.leaves(matrix, model.n_jobs)

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.int64]]:
        """A sparse matrix of rows × all trees' nodes with a 1 for each visit, and where each tree's nodes start."""
        model, matrix = self._encode(X)
        paths = model.ensemble.paths(matrix, model.n_jobs)
        return sparse.hstack(paths, format="csr"), np.cumsum([0] + [path.shape[1] for path in paths])
