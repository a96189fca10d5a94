"""A scikit-learn tree or forest as one of Sapwood's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from sapwood.data.encode import learn_schema
from sapwood.data.scalars import is_missing
from sapwood.data.schema import Column, Kind, Schema
from sapwood.estimators.parameters import CLASS_CRITERIA, NUMBER_CRITERIA
from sapwood.estimators.sklearn_compat import training_rows_of
from sapwood.export.sklearn.counterparts import COUNTERPARTS, with_parameters_of
from sapwood.export.sklearn.nodes import Codes, read_tree
from sapwood.learn.dataset import describe_model, read_dataset
from sapwood.model.ensemble import Ensemble
from sapwood.model.outputs import Outputs


def from_sklearn(model: Any) -> Any:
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
    classes = None
    if is_classifier(model):
        classes = [np.array(each) for each in (model.classes_ if model.n_outputs_ > 1 else [model.classes_])]
    outputs = Outputs(int(model.n_outputs_), classes)
    described = describe_model(schema, outputs) | {"_class_factors": None, "_fitted_on_float32": False}
    if not hasattr(model, "estimators_"):
        described["_class_factors"] = _class_factors(model, outputs)
        return result._adopt(read_tree(model, schema, outputs, codes), described, model.max_features_)
    trees = [read_tree(each, schema, outputs, codes) for each in model.estimators_]
    members = [
        _counterpart(each)._adopt(tree, described, each.max_features_)
        for each, tree in zip(model.estimators_, trees, strict=True)
    ]
    fitted = {"estimators_": members, "estimator_": result.estimator}
    fitted |= {"_ensemble": Ensemble(trees), "_n_rows": training_rows_of(model)}
    result._commit(described | fitted)
    return result


def _counterpart(model: Any) -> Any:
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


def _schema(model: Any) -> tuple[Schema, Codes]:
    named = hasattr(model, "feature_names_in_")
    names = model.feature_names_in_ if named else [f"feature_{i}" for i in range(model.n_features_in_)]
    columns, codes = [Column(str(name), Kind.CONTINUOUS) for name in names], {}
    if getattr(model, "is_categorical_", None) is None:
        return Schema(tuple(columns), named), {}
    for position, index in enumerate(np.flatnonzero(model.is_categorical_).tolist()):
        name, count, encoder = columns[index].name, model._categorical_counts[index], model._categorical_encoder
        levels = encoder.categories_[position][:count] if encoder else np.arange(count)  # a forest's tree takes codes
        if blanks := [level for level in levels if is_missing(level)]:
            raise ValueError(
                f"scikit-learn took {blanks[0]} in column {name!r} for a category, and Sapwood takes it for a missing "
                "value. Replace it with NaN or with text, and fit again."
            )
        schema, matrix = learn_schema({name: levels if count else [None]}, [name])
        columns[index], codes[index] = schema.columns[0], matrix[:count, 0].astype(np.int64)
    return Schema(tuple(columns), named), codes


def _class_factors(model: Any, outputs: Outputs) -> NDArray[np.float64] | None:
    """The weight of each class, by which pruning weighs the rows that it is given."""
    if outputs.classes is None or model.class_weight is None:
        return None
    if not isinstance(model.class_weight, str):
        n_rows = max(outputs.sizes)
        y = {str(i): np.resize(classes, n_rows) for i, classes in enumerate(outputs.classes)}
        unfitted = _counterpart(model).set_params(categorical_features=None)
        return read_dataset(unfitted, np.zeros((n_rows, 1)), y, None, model.class_weight).class_factors
    # Balanced weights are not kept, but a node's rows are the sum of its classes' weights, each over its factor.
    tree = model.tree_
    weights = tree.value[:, 0] * tree.weighted_n_node_samples[:, None]
    inverses, _, rank, _ = np.linalg.lstsq(weights, tree.n_node_samples)
    is_found = outputs.count == 1 and rank == len(inverses) and np.allclose(weights @ inverses, tree.n_node_samples)
    return 1 / inverses if is_found else None
