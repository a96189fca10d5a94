"""Single CART trees."""

from typing import Any

from sapwood.estimators import parameters
from sapwood.estimators.base import BaseRegressor, with_defaults
from sapwood.estimators.base_tree import BaseTree, BaseTreeClassifier
from sapwood.estimators.docstrings import fill_docstring


@fill_docstring
class DecisionTreeClassifier(BaseTreeClassifier):
    """A CART tree that predicts classes. Every split is the best one.

    Parameters
    ----------
    {class_criterion}
    {split_information}
    {splitter}
    {monotonic_cst}
    {branching}
    {oblique}
    {growth}
    {class_weight}
    {decision}
    {class_pruning}
    {pruning}
    {early_stopping}
    {edits}

    Attributes
    ----------
    {tree_attributes}
    {classes}
    {attributes}

    Examples
    --------
    >>> from sapwood import DecisionTreeClassifier
    >>> X = {"sky": ["sun", "sun", "rain", "rain", None], "wind": [3, 30, 3, 25, 4]}
    >>> tree = DecisionTreeClassifier().fit(X, ["walk", "bus", "bus", "bus", "walk"])
    >>> tree.predict({"wind": [3, 3], "sky": ["sun", "rain"]}).tolist()
    ['walk', 'bus']
    """

    _parameter_constraints = parameters.GROWTH | parameters.CLASSIFIER | parameters.CLASS_PRUNING
    _fits_on_cluster = True

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        costs: Any = None,
        decision_threshold: float | None = None,
        pos_label: Any = None,
        class_prior: Any = None,
        split_information: str = "entropy",
        branching: str = "binary",
        max_branches: int = 8,
        oblique: bool = False,
        categorical_features: Any = "from_dtype",
        category_penalty: bool | str = "auto",
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        pruning: str | None = None,
        pruning_loss: str = "auto",
        cv: Any = 10,
        se_rule: float = 1.0,
        significance: float = 0.05,
        adjust_p: bool = True,
        confidence: float = 0.25,
        validation_fraction: float = 0.25,
        early_stopping: bool = False,
        n_iter_no_change: int = 10,
        tol: float = 1e-4,
        n_jobs: int | None = None,
        edits: Any = None,
    ) -> None:
        self._keep_arguments(locals())


@fill_docstring
class DecisionTreeRegressor(BaseRegressor, BaseTree):
    """A CART tree that predicts numbers. Every split is the best one.

    Parameters
    ----------
    {number_criterion}
    {splitter}
    {monotonic_cst}
    {branching}
    {oblique}
    {growth}
    {number_pruning}
    {pruning}
    {early_stopping}
    {edits}

    Attributes
    ----------
    {tree_attributes}
    {attributes}

    Examples
    --------
    >>> from sapwood import DecisionTreeRegressor
    >>> tree = DecisionTreeRegressor(max_depth=1).fit([[1], [2], [10], [11]], [5, 7, 20, 22])
    >>> tree.predict([[0], [8]]).tolist(), float(tree.tree_.threshold[0])
    ([6.0, 21.0], 6.0)
    """

    _parameter_constraints = parameters.GROWTH | parameters.REGRESSOR | parameters.PRUNING
    _fits_on_cluster = True

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        branching: str = "binary",
        max_branches: int = 8,
        oblique: bool = False,
        categorical_features: Any = "from_dtype",
        category_penalty: bool | str = "auto",
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        pruning: str | None = None,
        cv: Any = 10,
        se_rule: float = 1.0,
        significance: float = 0.05,
        adjust_p: bool = True,
        validation_fraction: float = 0.25,
        early_stopping: bool = False,
        n_iter_no_change: int = 10,
        tol: float = 1e-4,
        n_jobs: int | None = None,
        edits: Any = None,
    ) -> None:
        self._keep_arguments(locals())


class ExtraTreeClassifier(DecisionTreeClassifier):
    """A `DecisionTreeClassifier` that draws one cut for each column, and takes the best of those.

    It has the same parameters, with `splitter="random"` and `max_features="sqrt"` as defaults.
    """

    __init__ = with_defaults(DecisionTreeClassifier.__init__, splitter="random", max_features="sqrt")
    _fits_on_cluster = False


class ExtraTreeRegressor(DecisionTreeRegressor):
    """A `DecisionTreeRegressor` that draws one cut for each column, and takes the best of those.

    It has the same parameters, with `splitter="random"` and `max_features=1.0` as defaults.
    """

    __init__ = with_defaults(DecisionTreeRegressor.__init__, splitter="random", max_features=1.0)
    _fits_on_cluster = False
