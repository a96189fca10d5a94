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
from sapwood.estimators.base import MAX_SEED, BaseModel, describe_training
from sapwood.estimators.base_tree import BaseTree
from sapwood.estimators.members import follow_edits
from sapwood.learn.dataset import Dataset, read_dataset
from sapwood.learn.fingerprint import take_fingerprint
from sapwood.learn.forest.draws import Draws, Rows, draws_of, find_indices, keep_order, left_out_rows
from sapwood.learn.forest.out_of_bag import permutation_importances, predict_out_of_bag, score_out_of_bag
from sapwood.learn.forest.quantiles import calibrate
from sapwood.learn.forest.tuning import tune
from sapwood.learn.metrics import read_in_full
from sapwood.learn.sampling import Bootstrap, factors_within, weigher
from sapwood.learn.settings import Settings
from sapwood.learn.trainer import Trainer
from sapwood.model.ensemble import Ensemble
from sapwood.model.tree import Tree, needed_schema

_UNKNOWN_DRAWS = "A forest that was converted, or fitted on a cluster, does not know which rows its trees drew."


class BaseForest(BaseModel):
    _tree_class: ClassVar[type[BaseTree]]
    splitter, quantiles = "best", False
    best_params_: dict[str, int]
    _order: NDArray[np.uint32] | None = None  # of the training rows, by their hashes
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
        class_weight = getattr(self, "class_weight", None)
        balance_each = self.bootstrap and class_weight == "balanced_subsample"
        training = read_dataset(self, X, y, sample_weight, None if balance_each else class_weight, groups=groups)
        kept = list(self.estimators_) if self.warm_start and "estimators_" in vars(self) else []
        if len(kept) == self.n_estimators:
            warnings.warn("Warm-start fitting without increasing n_estimators does not fit new trees.", stacklevel=2)
            if not (self.oob_score or self.quantiles):
                return self
        if kept:
            training = self._continue_with(training, X, len(kept))
        elif self.quantiles and training.outputs.count > 1:
            raise ValueError(
                f"quantiles=True needs one output, but y has {training.outputs.count} columns. Fit one for each."
            )
        settings = parameters.growth_settings(self, training, in_forest=True)
        bootstrap = Bootstrap.of(training, self.max_samples) if self.bootstrap else None
        draws, described = Draws.of(training, bootstrap), describe_training(training)
        fitted: dict[str, Any] = described | {
            "_fingerprint": take_fingerprint(training),
            "_n_rows": len(training.matrix),
        }
        if kept and not _grew_on(kept, training, draws):
            if self.oob_score or self.quantiles:
                raise ValueError(
                    "With warm_start, oob_score and quantiles need the same rows and weights, and the same groups, in "
                    "every fit, since the earlier trees' out-of-bag rows are otherwise unknown. Turn them off, or set "
                    "warm_start=False."
                )
            del fitted["_fingerprint"]  # it would know only the last fit's rows
        random, n_new = check_random_state(self.random_state), int(self.n_estimators) - len(kept)
        weigh_rows, trainer = weigher(training, bootstrap, balance_each), Trainer(training, settings, self.n_jobs)
        if self.tune and kept and "best_params_" in vars(self):
            fitted |= {name: vars(self)[name] for name in ("best_params_", "tuning_table_")}
        elif self.tune:
            fitted |= tune(trainer, int(deepcopy(random).randint(MAX_SEED)), int(self.n_estimators), weigh_rows)
        if self.tune:
            best = fitted["best_params_"]
            trainer = trainer.with_settings(max_columns=best["max_features"], min_rows_split=best["min_samples_split"])
        seeds = islice(self._seeds(random), len(kept), None)
        grown = trainer.forest(seeds, n_new, weigh_rows, int(self.verbose))
        if bootstrap and balance_each:
            grown = [(seed, replace(t, class_factors=factors_within(training, bootstrap, seed))) for seed, t in grown]

        fitted |= self._with_trees(kept, grown, described | {"_draws": draws}, settings, fitted.get("best_params_", {}))
        fitted["_order"] = keep_order(training, fitted["_ensemble"].trees) if bootstrap else None
        self._commit(fitted | self._out_of_bag(training, fitted["estimators_"]))
        return self

    def _seeds(self, random: Any) -> Iterator[int]:
        n_drawn, n_trees = 0, int(self.n_estimators)
        while n_drawn < n_trees:  # in growing batches: a forest too large for memory is refused before most are drawn
            count = min(n_drawn + 8, n_trees - n_drawn)
            yield from random.randint(MAX_SEED, size=count).tolist()
            n_drawn += count

    def _with_trees(
        self,
        kept: list[BaseTree],
        grown: list[tuple[int, Tree]],
        described: dict[str, Any],
        settings: Settings,
        tuned: dict[str, int],
    ) -> dict[str, Any]:
        """The fitted attributes that hold the trees, given each new one with its seed."""
        shared = {name: getattr(self, name) for name in self.estimator_params} | tuned
        shared |= {"category_penalty": settings.category_penalty, "splitter": self.splitter}
        max_columns = tuned.get("max_features", settings.max_columns)
        pattern = self._tree_class(**shared)
        pattern._commit(described | {"max_features_": max_columns})
        if grown and (schema := needed_schema((tree for _, tree in grown), whole := grown[0][1].schema)) is not whole:
            grown = [(seed, replace(tree, schema=schema)) for seed, tree in grown]
        trees = kept + [
            pattern._with_tree(tree, random_state=seed, _class_factors=tree.class_factors) for seed, tree in grown
        ]
        return {
            "estimators_": trees,
            "estimator_": self.estimator,
            "_ensemble": Ensemble([each.tree_._tree for each in trees]),
        }

    def _fit_on_cluster(self, data: tuple[Any, Any, Any]) -> Self:
        from sapwood.estimators.on_cluster import grow

        def settle(outline: Dataset) -> tuple[Settings, list[int]]:
            seeds = self._seeds(check_random_state(self.random_state))
            return parameters.growth_settings(self, outline, in_forest=True), list(seeds)

        seeds, trees, settings, outline, fingerprint, _ = grow(self, data, settle)
        described = describe_training(outline)
        fitted = self._with_trees([], list(zip(seeds, trees, strict=True)), described, settings, {})
        self._commit(described | fitted | {"_order": None, "_n_rows": len(outline.matrix), "_fingerprint": fingerprint})
        return self

    def _continue_with(self, training: Dataset, X: Any, n_kept: int) -> Dataset:
        """The training rows as the fitted trees read them."""
        if self.n_estimators < n_kept:
            raise ValueError(
                f"n_estimators={self.n_estimators} must be larger or equal to len(estimators_)={n_kept} when "
                "warm_start==True. Raise it, or set warm_start=False."
            )
        model = self._model()
        if not training.outputs.matches(model.outputs):
            raise ValueError(
                "warm_start needs y to have the classes and outputs of the last fit. Set warm_start=False."
            )
        if model.schema.united(training.schema):
            return training
        schema = recall_levels(X, model.schema, rows=np.flatnonzero(training.row_weights))
        return replace(training, schema=schema, matrix=encode(X, schema))

    def _out_of_bag(self, training: Dataset, trees: list[BaseTree]) -> dict[str, Any]:
        if not (self.oob_score or self.quantiles):
            return {}
        means, curve = predict_out_of_bag(training, left_out_rows(trees), self._votes(), self.n_jobs)
        fitted: dict[str, Any] = {"oob_curve_": curve}
        if self.oob_score:
            fitted |= score_out_of_bag(training, means, self.oob_score if callable(self.oob_score) else None)
        if self.quantiles:
            fitted["_calibration"] = calibrate(training, means[:, 0], left_out_rows(trees), self.n_jobs)
        return fitted

    def oob_importances(self, X: Any, y: Any) -> Table:
        """How much each column matters: the rise in a tree's loss on rows that it did not draw, once it is shuffled.

        Unlike `feature_importances_`, this gives a noise column about 0 however many values it has. The loss is the
        squared error or the Brier score. Rows count by the weights of the fit.

        Parameters
        ----------
        X, y
            The rows that the forest was fitted on, in any order.

        Returns
        -------
        Table
            Each `column` with its `importance` and `standard_error`.
        """
        model, draws = self._model(), draws_of(self.estimators_)
        rows = read_in_full(model, (X, y, None))
        if not (bootstraps := [each.bootstrap for each in draws or () if each.bootstrap]):
            remedy = _UNKNOWN_DRAWS if draws is None and self.bootstrap else "Fit with bootstrap=True."
            raise ValueError(f"oob_importances needs out-of-bag rows. {remedy}")
        if len(rows.matrix) != self._n_rows:
            raise ValueError(
                f"X has {len(rows.matrix):,} rows. Pass the {self._n_rows:,} that the forest was fitted on."
            )
        if (indices := self._find_indices(rows)) is None:
            raise ValueError(
                "X or y differs from what the forest was fitted on. Pass the same rows, in the same order."
            )
        rows = replace(rows, matrix=rows.matrix[own := np.argsort(indices)], targets=rows.targets[own])
        return permutation_importances(rows, model, bootstraps[-1].design, left_out_rows(self.estimators_), self.n_jobs)

    def _find_indices(self, rows: Dataset) -> Rows | None:
        return find_indices(self.estimators_, rows, self._order)

    @property
    def estimator(self) -> BaseTree:
        """An unfitted tree of the kind that the forest grows."""
        return self._tree_class()

    @property
    def estimator_params(self) -> tuple[str, ...]:
        """The parameters that the trees take from the forest."""
        return tuple(sorted({*self._tree_class._get_param_names()} & {*self._get_param_names()} - {"class_weight"}))

    def _model(self) -> Ensemble:
        own = self.__dict__
        return follow_edits(own.get("_ensemble") or super()._model(), own.get("estimators_"))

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
        self._model()
        if (draws := draws_of(self.estimators_)) is None:
            if self.bootstrap:
                raise AttributeError(_UNKNOWN_DRAWS)
            draws = [Draws(self._n_rows, None, 0)] * len(self.estimators_)
        return [
            np.arange(own.n_rows, dtype=np.int32).repeat(own.counts(tree.random_state).astype(np.int64))
            for tree, own in zip(self.estimators_, draws, strict=True)
        ]

    def apply(self, X: Any) -> NDArray[np.int64]:
        """Rows × trees: the number of each row's leaf in each tree's `tree_`."""
        model, matrix = self._encode(X)
        return model.leaves(matrix, self.n_jobs)

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.int64]]:
        """A sparse matrix of rows × all trees' nodes with a 1 for each visit, and where each tree's nodes start."""
        model, matrix = self._encode(X)
        paths = model.paths(matrix, self.n_jobs)
        return sparse.hstack(paths, format="csr"), np.cumsum([0] + [path.shape[1] for path in paths])


def _grew_on(trees: list[BaseTree], training: Dataset, draws: Draws) -> bool:
    """Whether the trees grew on these rows, in this order, and with these weights and groups."""
    earlier = {id(each): each for each in draws_of(trees) or ()}
    return find_indices(trees, training, None) is not None and all(map(draws.has_units_of, earlier.values()))


def answers_left_out(forest: BaseForest, rows: Dataset) -> tuple[NDArray[np.float64], NDArray[np.float64]] | None:
    """As `predict_out_of_bag`; None unless these are the rows that the forest was fitted on."""
    if (indices := forest._find_indices(rows)) is None:
        return None
    return predict_out_of_bag(rows, left_out_rows(forest.estimators_, indices), forest._votes(), forest.n_jobs)
