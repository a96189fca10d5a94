"""Random forests and extremely randomised trees."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.estimators import parameters
from sapwood.estimators.base import BaseClassifier, BaseRegressor, with_defaults
from sapwood.estimators.base_forest import BaseForest
from sapwood.estimators.docstrings import fill_docstring
from sapwood.estimators.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)
from sapwood.learn.forest.quantiles import predict_quantiles


@fill_docstring
class RandomForestClassifier(BaseClassifier, BaseForest):
    """A forest of exact CART trees that predicts classes.

    Parameters
    ----------
    {forest}
    {class_criterion}
    {split_information}
    {monotonic_cst}
    {branching}
    {oblique}
    {growth}
    {class_weight} "balanced_subsample" does so within each tree's draw.
    {decision}
    voting : {"soft", "hard"}, default="soft"
        Average the trees' probabilities, or count their votes. With "hard", `predict_proba` gives shares of the vote.

    Attributes
    ----------
    estimators_ : list of DecisionTreeClassifier
        Ordinary trees, which take the same tables and give the same labels as the forest.
    {classes}
    oob_score_, oob_decision_function_
        With `oob_score`. A row that every tree drew has NaN as its probabilities, and stays out of the score.
    {forest_attributes}
    {attributes}

    Examples
    --------
    >>> from sapwood import RandomForestClassifier
    >>> from sapwood.datasets import load_titanic
    >>> X, y = load_titanic(return_X_y=True)
    >>> forest = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    >>> forest.oob_score_ > 0.78
    True
    """

    _parameter_constraints = (
        parameters.GROWTH | parameters.FOREST | parameters.CLASSIFIER | parameters.FOREST_CLASSIFIER
    )
    _tree_class = DecisionTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        costs: Any = None,
        decision_threshold: float | None = None,
        pos_label: Any = None,
        class_prior: Any = None,
        split_information: str = "entropy",
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        tune: str | None = None,
        branching: str = "binary",
        max_branches: int = 8,
        oblique: bool = False,
        categorical_features: Any = "from_dtype",
        category_penalty: bool | str = "auto",
        voting: str = "soft",
    ) -> None:
        self._keep_arguments(locals())

    def _votes(self) -> bool:
        if self.voting not in ("soft", "hard"):
            self._validate_params()  # it was set after the fit
        return self.voting == "hard"


@fill_docstring
class RandomForestRegressor(BaseRegressor, BaseForest):
    """A forest of exact CART trees that predicts numbers.

    Parameters
    ----------
    {forest}
    {number_criterion}
    {monotonic_cst}
    {branching}
    {oblique}
    {growth}
    quantiles : bool, default=False
        Calibrate `predict_quantiles` on the out-of-bag rows.

    Attributes
    ----------
    estimators_ : list of DecisionTreeRegressor
        Ordinary trees, which take the same tables as the forest.
    oob_score_, oob_prediction_
        With `oob_score`. A row that every tree drew has NaN as its prediction, and stays out of the score.
    {forest_attributes}
    {attributes}

    Examples
    --------
    >>> from sapwood import RandomForestRegressor
    >>> X = [[x] for x in range(100)]
    >>> forest = RandomForestRegressor(random_state=0).fit(X, [2 * x for x in range(100)])
    >>> round(forest.predict([[50]])[0], -1).item()
    100.0
    """

    _parameter_constraints = parameters.GROWTH | parameters.FOREST | parameters.REGRESSOR
    _tree_class = DecisionTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        tune: str | None = None,
        branching: str = "binary",
        max_branches: int = 8,
        oblique: bool = False,
        categorical_features: Any = "from_dtype",
        category_penalty: bool | str = "auto",
        quantiles: bool = False,
    ) -> None:
        self._keep_arguments(locals())

    def predict_quantiles(self, X: Any, quantiles: Any = (0.05, 0.5, 0.95)) -> NDArray[np.float64]:
        """Rows × quantiles of each row's target. Needs a fit with `quantiles=True`.

        Examples
        --------
        >>> import numpy as np
        >>> from sapwood import RandomForestRegressor
        >>> x, noise = np.random.default_rng(0).normal(size=(2, 4000, 1))
        >>> y = (x + noise)[:, 0]
        >>> forest = RandomForestRegressor(quantiles=True, random_state=0).fit(x[:2000], y[:2000])
        >>> low, high = forest.predict_quantiles(x[2000:], [0.05, 0.95]).T
        >>> float(np.mean((low <= y[2000:]) & (y[2000:] <= high)).round(1))
        0.9
        """
        return predict_quantiles(*self._encode(X), quantiles)


class ExtraTreesClassifier(RandomForestClassifier):
    """A forest of `ExtraTreeClassifier`, whose cuts are drawn at random.

    It has the parameters of `RandomForestClassifier`, with `bootstrap=False` as the default.
    """

    __init__ = with_defaults(RandomForestClassifier.__init__, bootstrap=False)
    _tree_class, splitter, _fits_on_cluster = ExtraTreeClassifier, "random", False


class ExtraTreesRegressor(RandomForestRegressor):
    """A forest of `ExtraTreeRegressor`, whose cuts are drawn at random.

    It has the parameters of `RandomForestRegressor`, with `bootstrap=False` as the default.
    """

    __init__ = with_defaults(RandomForestRegressor.__init__, bootstrap=False)
    _tree_class, splitter, _fits_on_cluster = ExtraTreeRegressor, "random", False
