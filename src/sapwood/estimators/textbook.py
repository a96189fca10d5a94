"""Hunt's algorithm, ID3 and C4.5, as settings of the one engine."""

from dataclasses import replace
from typing import Any

from sapwood.engine import ENTROPY
from sapwood.estimators import parameters
from sapwood.estimators.base_tree import BaseTreeClassifier, OneOutput
from sapwood.estimators.docstrings import fill_docstring
from sapwood.learn.dataset import Dataset
from sapwood.learn.settings import Settings


@fill_docstring
class HuntClassifier(BaseTreeClassifier):
    """Hunt's algorithm: split on the best test until every leaf is pure, with no pruning.

    Parameters
    ----------
    {class_criterion}
    {split_information}
    branching : {"multiway", "binary"}, default="multiway"
        "multiway" gives each category a branch, and cuts an ordered column into intervals.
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
    >>> from sapwood import HuntClassifier
    >>> X = [["on", "on"], ["on", "off"], ["off", "on"], ["off", "off"]]
    >>> HuntClassifier().fit(X, [0, 1, 1, 0]).predict(X).tolist()
    [0, 1, 1, 0]
    """

    _parameter_constraints = parameters.GROWTH | parameters.CLASSIFIER | parameters.CLASS_PRUNING
    _shuns_identifiers = False

    def __init__(
        self,
        *,
        criterion: str = "gini",
        split_information: str = "entropy",
        branching: str = "multiway",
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
        max_branches: int = 8,
        categorical_features: Any = "from_dtype",
        category_penalty: bool | str = "auto",
        ccp_alpha: float = 0.0,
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
class ID3Classifier(BaseTreeClassifier):
    """ID3: split on the highest information gain, with a branch for each category, while any column has a gain.

    Continuous and ordinal columns are cut into intervals.

    Parameters
    ----------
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
    >>> from sapwood import ID3Classifier, export_text
    >>> from sapwood.datasets import load_tennis
    >>> print(export_text(ID3Classifier().fit(*load_tennis(return_X_y=True))), end="")
    |--- outlook is overcast
    |   |--- class: yes
    |--- outlook is rainy
    |   |--- windy is false
    |   |   |--- class: yes
    |   |--- windy is true
    |   |   |--- class: no
    |--- outlook is sunny
    |   |--- humidity is high
    |   |   |--- class: no
    |   |--- humidity is normal
    |   |   |--- class: yes
    """

    _parameter_constraints = parameters.GROWTH | parameters.CLASSIFIER | parameters.CLASS_PRUNING
    criterion, branching = "entropy", "multiway"
    _shuns_identifiers = False

    def __init__(
        self,
        *,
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
        max_branches: int = 8,
        categorical_features: Any = "from_dtype",
        category_penalty: bool | str = "auto",
        ccp_alpha: float = 0.0,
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

    def _settings(self, training: Dataset) -> Settings:
        return replace(super()._settings(training), needs_gain=True)


@fill_docstring
class C45Classifier(OneOutput, BaseTreeClassifier):
    """C4.5, as Weka's J48 builds it: gain ratio, rows divided where they lack a value, and pessimistic pruning.

    A nominal column gets a branch for each category, which for a categorical column means each declared one.
    It predicts one output.

    Parameters
    ----------
    confidence : float, default=0.25
        Of the upper bound on each leaf's errors, at most 0.5. A lower value prunes more.
    min_cases : float, default=2
        The weight that two branches of a test must each have.
    pruning : {"pessimistic", "cv", "reduced_error", "chi2"} or None, default="pessimistic"
        Even with None, a subtree that removes no training error is collapsed.
    subtree_raising : bool, default=True
        Whether pruning may replace a node by its heaviest branch.
    {split_information}
    max_depth : int, default=None
        The most tests on a path.
    {class_weight}
    {decision}
    {categorical_features}
    {pruning_loss}
    {pruning}
    {ccp_alpha}
    random_state : int, RandomState or None, default=None
        Seeds the folds and the validation set, for the methods of pruning that have them.
    n_jobs : int, default=None
        Threads. None uses the cores that the process may use. The results do not depend on it.
    {edits}

    Attributes
    ----------
    {tree_attributes}
    {classes}
    {attributes}

    Examples
    --------
    >>> from sapwood import C45Classifier
    >>> from sapwood.datasets import load_tennis
    >>> tree = C45Classifier().fit(*load_tennis(return_X_y=True))
    >>> day = {"outlook": None, "temperature": "cool", "humidity": "high", "windy": True}
    >>> tree.get_n_leaves(), tree.predict_proba([day]).round(2).tolist()
    (5, [[0.71, 0.29]])
    """

    _parameter_constraints = parameters.GROWTH | parameters.CLASSIFIER | parameters.CLASS_PRUNING | parameters.C45
    criterion, branching, early_stopping = "gain_ratio", "multiway", False
    _divides_rows = True

    def __init__(
        self,
        *,
        confidence: float = 0.25,
        min_cases: float = 2,
        pruning: str | None = "pessimistic",
        subtree_raising: bool = True,
        split_information: str = "entropy",
        max_depth: int | None = None,
        class_weight: Any = None,
        costs: Any = None,
        decision_threshold: float | None = None,
        pos_label: Any = None,
        class_prior: Any = None,
        categorical_features: Any = "from_dtype",
        random_state: Any = None,
        ccp_alpha: float = 0.0,
        pruning_loss: str = "auto",
        cv: Any = 10,
        se_rule: float = 1.0,
        significance: float = 0.05,
        adjust_p: bool = True,
        validation_fraction: float = 0.25,
        n_jobs: int | None = None,
        edits: Any = None,
    ) -> None:
        self._keep_arguments(locals())

    def _settings(self, training: Dataset) -> Settings:
        is_by_errors = self.pruning == "pessimistic" and self.costs is None and self.decision_threshold is None
        settings = Settings(
            criterion=ENTROPY,
            selection=parameters.selection_rule(self.criterion, self.split_information, is_multiway=True),
            max_columns=training.matrix.shape[1],
            max_depth=self.max_depth and int(self.max_depth),
            is_multiway=True,
            min_cases=float(self.min_cases),
            confidence=float(self.confidence) if is_by_errors else None,
            raises_subtrees=bool(self.subtree_raising),
            ccp_alpha=float(self.ccp_alpha),
        )
        return parameters.check_together(settings, training)
