"""What all forests have in common."""

import warnings
import zlib
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_random_state

from sapwood.data.encode import encode
from sapwood.data.source import is_spread
from sapwood.data.table import Table
from sapwood.engine.problem import Settings
from sapwood.estimators import parameters
from sapwood.estimators.base import MAX_SEED, BaseModel, describe_training
from sapwood.estimators.base_tree import BaseTree
from sapwood.estimators.members import follow_edits
from sapwood.estimators.out_of_bag import LeftOut, permutation_importances, predict_out_of_bag, score_out_of_bag
from sapwood.estimators.quantiles import calibrate
from sapwood.estimators.scoring import encode_like
from sapwood.estimators.tuning import tune
from sapwood.growing.fitting import Growth
from sapwood.growing.sampling import Bootstrap, weigher
from sapwood.growing.training import Training, read_training
from sapwood.model.ensemble import Ensemble
from sapwood.model.tree import Tree

_UNKNOWN_DRAWS = "A forest that was converted, or fitted on a cluster, does not know which rows its trees drew."


class BaseForest(BaseModel):
    _tree_class: ClassVar[type[BaseTree]]
    splitter, quantiles = "best", False
    best_params_: dict[str, int]
    _digests: tuple[int, int] | None  # of the targets and the weights, if every tree had the same
    _bootstrap: Bootstrap | None
    estimators_: list[BaseTree]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest.

        Parameters
        ----------
        X : array, list of rows, or pandas, Polars, Arrow or Dask table
            Numbers, text, categories, booleans and dates, with or without missing values.
        y : array-like of shape (rows,) or (rows, outputs)
        sample_weight : array-like of shape (rows,), default=None
            Rows are drawn in proportion to their weights. Without `bootstrap`, each tree takes the weights themselves.

        Raises
        ------
        MemoryError
            As soon as the first trees show that the forest will not fit in memory.
        """
        self._validate_params()
        parameters.check_bootstrap(self)
        if is_spread(X):
            return self._fit_on_cluster((X, y, sample_weight))
        class_weight = getattr(self, "class_weight", None)
        balance_each = self.bootstrap and class_weight == "balanced_subsample"
        training = read_training(self, X, y, sample_weight, None if balance_each else class_weight)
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
        bootstrap = Bootstrap(len(training.matrix), training.weights, self.max_samples) if self.bootstrap else None
        random, n_new = check_random_state(self.random_state), int(self.n_estimators) - len(kept)
        weigh_rows, growth = weigher(training, bootstrap, balance_each), Growth(training, settings, self.n_jobs)
        described = describe_training(training)
        digests = _digest(training.targets), 0 if training.weights is None else _digest(training.weights)
        fitted: dict[str, Any] = described | {"_bootstrap": bootstrap, "_digests": digests}
        fitted["_n_rows"] = len(training.matrix)
        if kept and (self._digests != digests):
            fitted["_digests"] = None
            if self.oob_score or self.quantiles:
                raise ValueError(
                    "With warm_start, oob_score and quantiles need the same rows and weights in every fit, since the "
                    "earlier trees' out-of-bag rows are otherwise unknown. Turn them off, or set warm_start=False."
                )
        if self.tune and kept and "best_params_" in vars(self):
            fitted |= {name: vars(self)[name] for name in ("best_params_", "tuning_table_")}
            growth.problem.max_columns, tuned_size = self.best_params_.values()
            growth.problem.min_rows_split = max(tuned_size, 2 * growth.problem.min_rows_leaf)
        elif self.tune:
            fitted |= tune(growth, int(deepcopy(random).randint(MAX_SEED)), int(self.n_estimators), weigh_rows)
        seeds = islice(self._seeds(random), len(kept), None)
        grown = growth.forest(seeds, n_new, weigh_rows, int(self.verbose))

        fitted |= self._with_trees(kept, grown, described, settings, fitted.get("best_params_", {}))
        self._commit(fitted | (self._out_of_bag(training, fitted["estimators_"], bootstrap) if bootstrap else {}))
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
        grown: Iterable[tuple[int, Tree]],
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
        trees = kept + [pattern._with_tree(tree, random_state=seed) for seed, tree in grown]
        return {
            "estimators_": trees,
            "estimator_": self.estimator,
            "_ensemble": Ensemble([each.tree_._tree for each in trees]),
        }

    def _fit_on_cluster(self, data: tuple[Any, Any, Any]) -> Self:
        from sapwood.estimators.on_cluster import grow

        def settle(outline: Training) -> tuple[Settings, list[int]]:
            seeds = self._seeds(check_random_state(self.random_state))
            return parameters.growth_settings(self, outline, in_forest=True), list(seeds)

        seeds, trees, settings, outline = grow(self, data, settle)
        described = describe_training(outline)
        fitted = self._with_trees([], zip(seeds, trees, strict=True), described, settings, {})
        self._commit(described | fitted | {"_bootstrap": None, "_digests": None, "_n_rows": len(outline.matrix)})
        return self

    def _continue_with(self, training: Training, X: Any, n_kept: int) -> Training:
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
        if training.schema == model.schema:
            return training
        return replace(training, schema=model.schema, matrix=encode(X, model.schema))

    def _out_of_bag(self, training: Training, trees: list[BaseTree], bootstrap: Bootstrap) -> dict[str, Any]:
        if not (self.oob_score or self.quantiles):
            return {}
        means, curve = predict_out_of_bag(training, left_out_rows(trees, bootstrap), self._votes(), self.n_jobs)
        fitted: dict[str, Any] = {"oob_curve_": curve}
        if self.oob_score:
            fitted |= score_out_of_bag(training, means, self.oob_score if callable(self.oob_score) else None)
        if self.quantiles:
            fitted["_calibration"] = calibrate(training, means[:, 0], left_out_rows(trees, bootstrap), self.n_jobs)
        return fitted

    def oob_importances(self, X: Any, y: Any) -> Table:
        """How much each column matters: the rise in a tree's loss on rows that it did not draw, once it is shuffled.

        Unlike `feature_importances_`, this gives a noise column about 0 however many values it has. The loss is the
        squared error or the Brier score. Each row with a weight counts once.

        Parameters
        ----------
        X, y
            The rows that the forest was fitted on, in the same order.

        Returns
        -------
        Table
            Each `column` with its `importance` and `standard_error`.
        """
        model, matrix = self._encode(X)
        if not self._bootstrap:
            remedy = _UNKNOWN_DRAWS if self.bootstrap else "Fit with bootstrap=True."
            raise ValueError(f"oob_importances needs out-of-bag rows. {remedy}")
        if len(matrix) != self._n_rows:
            raise ValueError(f"X has {len(matrix):,} rows. Pass the {self._n_rows:,} that the forest was fitted on.")
        targets = encode_like(model.outputs, y, len(matrix))
        if not self._was_fitted_to(targets):
            raise ValueError(
                "y differs from the one that the forest was fitted on. Pass the same rows, in the same order."
            )
        has_weight = self._bootstrap.has_weight()
        left_out = ((tree, rows[has_weight[rows]]) for tree, rows in left_out_rows(self.estimators_, self._bootstrap))
        return permutation_importances(matrix, targets, model, left_out, self.n_jobs)

    def _was_fitted_to(self, targets: NDArray[Any]) -> bool:
        return self._digests is not None and _digest(targets) == self._digests[0]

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
        if self.bootstrap and not self._bootstrap:
            raise AttributeError(_UNKNOWN_DRAWS)
        rows, bootstrap = np.arange(self._n_rows, dtype=np.int32), self._bootstrap
        return [
            rows.repeat(bootstrap.counts(tree.random_state).astype(np.int64) if bootstrap else 1)
            for tree in self.estimators_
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


def _digest(values: NDArray[Any]) -> int:
    return zlib.crc32(np.ascontiguousarray(values).data)


def answers_left_out(forest: BaseForest, rows: Training) -> tuple[NDArray[np.float64], NDArray[np.float64]] | None:
    """As `predict_out_of_bag`; None unless the forest left rows out, and these can be those that it was fitted on."""
    if not (forest._bootstrap and forest._was_fitted_to(rows.targets)):
        return None
    left_out = left_out_rows(forest.estimators_, forest._bootstrap)
    return predict_out_of_bag(rows, left_out, forest._votes(), forest.n_jobs)


def left_out_rows(trees: list[BaseTree], bootstrap: Bootstrap) -> LeftOut:
    return ((tree.tree_._tree, np.flatnonzero(bootstrap.counts(tree.random_state) == 0)) for tree in trees)
