"""A scikit-learn tree or forest as one of Sapwood's."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

from sapwood.data.encode import learn_schema
from sapwood.data.scalars import is_missing
from sapwood.data.schema import Column, Kind, Schema
from sapwood.estimators.base import install
from sapwood.estimators.base_tree import BaseTree, model_of_tree
from sapwood.estimators.members import model_of_forest
from sapwood.estimators.parameters import CLASS_CRITERIA, NUMBER_CRITERIA
from sapwood.estimators.sklearn_compat import categories_of, training_rows_of
from sapwood.export.sklearn.counterparts import COUNTERPARTS, with_parameters_of
from sapwood.export.sklearn.nodes import Codes, read_tree
from sapwood.learn.dataset import given_factors
from sapwood.model.ensemble import Ensemble
from sapwood.model.fitted import FittedModel
from sapwood.model.provenance import Provenance
from sapwood.model.tasks.base import Task
from sapwood.model.tasks.classification import Classification
from sapwood.model.tasks.regression import Regression


def from_sklearn(model: BaseEstimator) -> Any:
    """A fitted Sapwood tree or forest that gives a scikit-learn model's answers, to the bit, on every row.

    scikit-learn rounds values to float32 and Sapwood does not, so each threshold moves to the last float64 that
    scikit-learn sends left.

    Parameters
    ----------
    model : a fitted decision tree, extra tree, random forest or extra-trees forest of scikit-learn

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from sapwood import from_sklearn
    >>> tree = from_sklearn(DecisionTreeClassifier().fit([[1.9], [3.0]], ["low", "high"]))
    >>> tree.rules()["rule"][0]
    'feature_0 ≤ 2.45'
    """
    result = _counterpart(model)
    check_is_fitted(model)
    schema, codes = _schema(model)
    task: Task = Regression(int(model.n_outputs_))
    if is_classifier(model):
        classes = [np.array(each) for each in (model.classes_ if model.n_outputs_ > 1 else [model.classes_])]
        task = Classification(len(classes), classes)
    if isinstance(result, BaseTree):
        tree = replace(read_tree(model, schema, task, codes), class_factors=_class_factors(model, task))
        return install(result, model_of_tree(tree, Provenance()), max_features_=model.max_features_)
    members = []
    for each in model.estimators_:
        fitted = FittedModel(Ensemble([read_tree(each, schema, task, codes)]), Provenance())
        members.append(install(_counterpart(each), fitted, max_features_=each.max_features_))
    return install(result, model_of_forest(members, Provenance(n_rows=training_rows_of(model))), estimators_=members)


def _counterpart(model: BaseEstimator) -> Any:
    for own, theirs in COUNTERPARTS:
        if isinstance(model, theirs):
            result = with_parameters_of(model, own)
            if result.criterion not in CLASS_CRITERIA | NUMBER_CRITERIA:
                raise ValueError(f"from_sklearn cannot read the impurities of the criterion {result.criterion!r}.")
            return result
    raise TypeError(
        "from_sklearn takes a decision tree, extra tree, random forest or extra-trees forest of scikit-learn, not a "
        f"{type(model).__module__}.{type(model).__qualname__}. From a pipeline or a search, pass the model inside it."
    )


def _schema(model: BaseEstimator) -> tuple[Schema, Codes]:
    named = hasattr(model, "feature_names_in_")
    names = model.feature_names_in_ if named else [f"feature_{i}" for i in range(model.n_features_in_)]
    columns, codes = [Column(str(name), Kind.CONTINUOUS) for name in names], {}
    if getattr(model, "is_categorical_", None) is None:
        return Schema(tuple(columns), named), {}
    counts, encoder = categories_of(model)
    for position, index in enumerate(np.flatnonzero(model.is_categorical_).tolist()):
        name, count = columns[index].name, counts[index]
        levels = encoder.categories_[position][:count] if encoder else np.arange(count)  # a forest's tree takes codes
        if blanks := [level for level in levels if is_missing(level)]:
            raise ValueError(
                f"scikit-learn took {blanks[0]} in column {name!r} for a category, and Sapwood takes it for a missing "
                "value. Replace it with NaN or with text, and fit again."
            )
        schema, matrix = learn_schema({name: levels if count else [None]}, [name])
        columns[index], codes[index] = schema.columns[0], matrix[:count, 0].astype(np.int64)
    return Schema(tuple(columns), named), codes


def _class_factors(model: BaseEstimator, task: Task) -> NDArray[np.float64] | None:
    """The weight of each class, by which pruning weighs the rows that it is given."""
    if task.classes is None or model.class_weight is None:
        return None
    if not isinstance(model.class_weight, str):
        return given_factors(model.class_weight, task)
    # Balanced weights are not kept, but a node's rows are the sum of its classes' weights, each over its factor.
    tree = model.tree_
    weights = tree.value[:, 0] * tree.weighted_n_node_samples[:, None]
    inverses, _, rank, _ = np.linalg.lstsq(weights, tree.n_node_samples)
    is_found = task.count == 1 and rank == len(inverses) and np.allclose(weights @ inverses, tree.n_node_samples)
    return 1 / inverses if is_found else None
