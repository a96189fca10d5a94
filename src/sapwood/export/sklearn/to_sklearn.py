"""A Sapwood model as one of scikit-learn's."""

from typing import Any

import numpy as np
from sklearn import tree as their_trees
from sklearn.base import BaseEstimator

from sapwood.engine import ENTROPY, GINI
from sapwood.estimators.sklearn_compat import set_training_rows, tree_internals
from sapwood.export.file_habits import word_all_steps
from sapwood.export.portable import Portable, PortableTree, input_type
from sapwood.export.sklearn.counterparts import COUNTERPARTS, with_parameters_of
from sapwood.model.estimator import Estimator, TreeEstimator
from sapwood.model.view import TreeView
from sapwood.runtime.warning import warn

_Tree, _NODE_DTYPE = tree_internals()


def to_sklearn(model: Estimator, *, dtype: Any = None) -> BaseEstimator:
    """A fitted scikit-learn tree or forest with the same answers, for a model of numbers and booleans.

    scikit-learn rounds each value to float32 before it compares. So the result gives the model's answer, to the bit,
    on every row that float32 holds and on the training rows; on any other row, the model's answer for the rounded row.
    A model whose training values that rounding could move across a threshold is refused. One with `costs` or a
    `decision_threshold` comes inside a `FixedThresholdClassifier`.

    Parameters
    ----------
    model : fitted tree or forest
    dtype : {"float32", "float64"}, default=None
        The type of the rows to come; by default that of the training rows. With "float32" nothing is rounded, so no
        threshold is refused.

    Examples
    --------
    >>> from sapwood import DecisionTreeClassifier, to_sklearn
    >>> theirs = to_sklearn(DecisionTreeClassifier().fit([[1], [2], [9]], ["low", "low", "high"]))
    >>> type(theirs).__module__.split(".")[0], theirs.predict([[7]]).tolist()
    ('sklearn', ['high'])
    """
    portable = Portable(model, "to_sklearn", binary=True)
    _check_expressible(portable)
    plain = _convert(model, portable, dtype)
    if (threshold := portable.decision.threshold) is None:
        return plain
    from sklearn.frozen import FrozenEstimator
    from sklearn.model_selection import FixedThresholdClassifier

    label = plain.classes_[portable.decision.positive]
    return FixedThresholdClassifier(
        FrozenEstimator(plain), threshold=threshold, pos_label=label, response_method="predict_proba"
    )


def _convert(model: Estimator, portable: Portable, dtype: Any) -> BaseEstimator:
    if steps := word_all_steps(portable.habits):
        warn(steps)
    if input_type(portable, dtype) == np.float64:
        for tree in portable.trees:
            _check_rounding(portable, tree)
    plain = their_trees.DecisionTreeClassifier if portable.labels else their_trees.DecisionTreeRegressor
    kind = next((theirs for own, theirs in COUNTERPARTS if isinstance(model, own)), plain)
    result = _described(model, kind, portable)
    if portable.schema.named:
        result.feature_names_in_ = np.array(portable.schema.names, object)
    if isinstance(model, TreeEstimator):
        return _with_nodes(result, model, portable, portable.trees[0])
    result.estimator_, result.estimators_ = result.estimator, []
    set_training_rows(result, portable.provenance.n_rows)
    for member, tree in zip(model.estimators_, portable.trees, strict=True):
        twin = _described(member, type(result.estimator), portable)
        if portable.labels:  # a scikit-learn forest's trees predict the places of its classes
            indices = [np.arange(size, dtype=np.float64) for size in portable.task.sizes]
            twin.classes_ = indices[0] if len(indices) == 1 else indices
        result.estimators_.append(_with_nodes(twin, member, portable, tree))
    return result


def _check_expressible(model: Portable) -> None:
    if model.decision.has_rule and model.decision.n_classes != 2:
        raise ValueError(
            "scikit-learn has costs and thresholds only for two classes. Use export_onnx or export_python, or leave "
            "them out with set_params(costs=None, decision_threshold=None)."
        )
    if model.divides_rows:
        raise ValueError(
            f"scikit-learn cannot express a {model.name}, which divides a row that lacks a value among all branches. "
            "Use export_onnx or export_python."
        )
    if any(tree.tree.is_oblique for tree in model.trees):
        raise ValueError(
            "scikit-learn cannot express the weighted sums of oblique=True. Use export_onnx or export_python."
        )
    for column in model.schema.columns:
        if column.is_categorical or not column.holds.numeric:
            raise ValueError(
                f"to_sklearn takes models of numbers and booleans, but column {column.name!r} holds "
                f"{'categories' if column.is_categorical else column.holds}. Encode it as numbers, or use export_onnx."
            )
    if len({classes.dtype.kind for classes in model.task.classes or []}) > 1:
        raise ValueError("scikit-learn gives all outputs the type of the first. Convert the classes to one type.")


def _check_rounding(model: Portable, tree: PortableTree) -> None:
    """Raise unless the nearest values that training can have put on each side of a threshold stay there."""
    nodes = np.flatnonzero(tree.has_threshold)
    limits, exponents = tree.threshold[nodes], tree.tree.arrays.margins.astype(np.int32)
    margins = np.where(exponents > 0, np.ldexp(1.0, np.minimum(exponents, 2046) - 1023), 0)
    with np.errstate(over="ignore"):
        below, above = limits - margins, np.maximum(limits + margins, np.nextafter(limits, np.inf))
        stays = (below.astype(np.float32) <= limits) & (above.astype(np.float32) > limits)
        stays &= np.isfinite(limits.astype(np.float32))
    if (crosses := ~stays & (limits != np.inf)).any():
        name = model.values[tree.value[nodes[crosses][0]]].column.name
        raise ValueError(
            f"scikit-learn rounds values to float32, which could move those of column {name!r} across the threshold "
            f'{limits[crosses][0].item()!r}. If the rows to come are float32, pass dtype="float32". '
            "If not, subtract an offset from the column, or use export_onnx."
        )


def _described(model: Estimator, kind: type[BaseEstimator], portable: Portable) -> BaseEstimator:
    """An estimator with everything but its trees. On one thread, scikit-learn adds trees in their order."""
    changes: dict[str, Any] = {"categorical_features": None, "n_jobs": None}
    if portable.labels and getattr(model, "criterion", None) != "log_loss":
        changes["criterion"] = "entropy" if portable.trees[0].tree.criterion == ENTROPY else "gini"
    result, task = with_parameters_of(model, kind, **changes), portable.task
    result.n_features_in_, result.n_outputs_ = len(portable.schema.columns), task.count
    result.is_categorical_ = None
    if task.classes is not None:
        classes = [each.astype(np.result_type(*task.classes)) for each in task.classes]
        result.classes_ = classes[0] if task.count == 1 else classes
        result.n_classes_ = task.sizes[0] if task.count == 1 else np.array(task.sizes)
    return result


def _with_nodes(result: BaseEstimator, model: Estimator, portable: Portable, tree: PortableTree) -> BaseEstimator:
    view, task, numbers = TreeView(tree.tree), portable.task, tree.tree.preorder
    nodes = np.zeros(view.node_count, _NODE_DTYPE)
    nodes["left_child"], nodes["right_child"] = view.children_left, view.children_right
    for name in {*nodes.dtype.names} - {"left_child", "right_child", "left_cat_bitset", "impurity"}:
        nodes[name] = getattr(view, name)
    is_gini = portable.labels and result.criterion == "gini"
    nodes["impurity"][numbers] = tree.statistics.impurities(GINI if is_gini else tree.tree.criterion)
    values, leaves = view.value.copy(), tree.statistics.leaves
    values[numbers[leaves]] = task.stack(tree.answers[tree.answer_of[leaves]])
    no_categories = np.full(view.n_features, -1, np.intp)
    result.tree_ = _Tree(view.n_features, np.array(task.sizes, np.intp), task.count, no_categories)
    state = {"max_depth": view.max_depth, "node_count": view.node_count, "nodes": nodes, "values": values}
    result.tree_.__setstate__(state)
    result.max_features_ = model.max_features_
    return result
