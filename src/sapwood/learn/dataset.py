"""Check and encode the arguments of `fit`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.data.encode import learn_schema
from sapwood.data.matrix import Matrix
from sapwood.data.schema import Schema
from sapwood.data.targets import check_weights, encode_groups
from sapwood.engine import MAX_COLUMNS, MAX_ENTRIES, Ranks
from sapwood.learn.hashes import Hashes, hash_rows, hash_targets
from sapwood.model.decision import code_of
from sapwood.model.tasks.base import Task

_PRIOR_ROUNDING = 0.011  # so that three classes may each have 0.33


@dataclass(frozen=True)
class Dataset:
    schema: Schema
    matrix: Matrix
    task: Task
    targets: NDArray[Any]  # rows × outputs: numbers, or each class's slot
    weights: NDArray[np.float64] | None  # class weights included
    class_factors: NDArray[np.float64] | None = None  # by slot
    sample_weights: NDArray[np.float64] | None = None  # as they were given, for scores
    groups: NDArray[Any] | None = None  # a code for each row, if they were given
    prior: NDArray[np.float64] | None = None  # the classes' true shares, if `class_factors` restore those
    ranks: Ranks | None = None  # of the matrix, if it has been ranked already

    @cached_property
    def hashes(self) -> Hashes:
        """Of each row's inputs."""
        return hash_rows(self.matrix, self.schema)

    @cached_property
    def target_hashes(self) -> Hashes:
        return hash_targets(self.targets, self.task)

    @cached_property
    def row_weights(self) -> NDArray[np.float64]:
        return np.ones(len(self.matrix)) if self.weights is None else self.weights

    @property
    def observed_weights(self) -> NDArray[np.float64]:
        """The weights of one output's rows, without those of their classes."""
        if (factors := self.class_factors) is None:
            return self.row_weights
        return self.row_weights / np.where(factors > 0, factors, 1)[self.targets[:, 0]]

    @property
    def n_weighted_rows(self) -> int:
        return len(self.matrix) if self.weights is None else int(np.count_nonzero(self.weights))


class Reading(NamedTuple):
    """This says how an estimator reads the arguments of `fit`."""

    task: type[Task]
    categorical_features: Any
    class_weight: Any = None
    keeps_declared: bool = False  # categories, even those that no row has
    n_jobs: int | None = 1
    class_prior: Any = None


def read_dataset(reading: Reading, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Dataset:
    """Learn a table's columns and task, and encode its rows."""
    schema, matrix = learn_schema(X, reading.categorical_features, reading.keeps_declared, None, reading.n_jobs)
    n_rows, n_columns = matrix.shape
    weights = check_weights(sample_weight, n_rows)
    task, targets = reading.task.learn(y, n_rows)
    if targets.size > MAX_ENTRIES or n_columns > MAX_COLUMNS:
        raise ValueError(
            f"X and y are too large: the limits are {MAX_ENTRIES:,} rows × outputs and {MAX_COLUMNS:,} columns. "
            "Fit on a sample."
        )
    if weights is not None:
        check_total(weights, "sample_weight")
    codes_of_groups = None if groups is None else encode_groups(groups, n_rows)
    training = Dataset(schema, matrix, task, targets, weights, None, weights, codes_of_groups)
    training = with_class_weight(with_prior(training, read_prior(reading, task)), reading.class_weight)
    if task.sizes == [2]:
        totals = class_totals(targets, task, weights) if training.prior is None else training.prior
        training = replace(training, task=with_rarer(task, totals))
    if training.n_weighted_rows < n_rows and any(column.is_categorical for column in schema.columns):
        # A category that only rows with no weight have is unseen.
        kept = np.flatnonzero(training.row_weights)
        schema, matrix = learn_schema(X, reading.categorical_features, reading.keeps_declared, kept, reading.n_jobs)
        return replace(training, schema=schema, matrix=matrix)
    return training


def with_rarer(task: Task, totals: NDArray[np.float64]) -> Task:
    """Note which of two classes has the less weight. The second wins a tie."""
    return replace(task, rarer=int(totals[0] >= totals[1])) if task.sizes == [2] else task


def read_prior(reading: Reading, task: Task) -> NDArray[np.float64] | None:
    """Return the classes' true shares, from a list in their order, or a dict that may leave out one of them."""
    if (given := reading.class_prior) is None:
        return None
    if reading.class_weight is not None:
        raise ValueError("class_prior cannot be combined with class_weight. Say which errors matter most with costs.")
    if task.classes is None or task.count > 1:
        raise ValueError("class_prior is for one output of classes. Leave it out, or fit a classifier for each output.")
    (classes,) = task.classes
    if hasattr(given, "keys") and not isinstance(given, Mapping):  # a list, and so a model file, would lose its labels
        raise ValueError("class_prior is a Series, whose order may not be that of the classes. Pass its to_dict().")
    if isinstance(given, Mapping):
        named = {code_of(label, classes, "class_prior"): share for label, share in given.items()}
        rest = 1 - sum(share for share in named.values() if isinstance(share, Real))
        given = [named.get(code, rest) for code in range(len(classes))] if len(named) >= len(classes) - 1 else []
    are_shares = len(given) == len(classes) and all(
        isinstance(share, Real) and 0 < float(share) <= 1 for share in given
    )
    if not (are_shares and abs(sum(given) - 1) < _PRIOR_ROUNDING):
        raise ValueError(
            f"class_prior needs a share above 0 for each of {classes[:10].tolist()}, and they must add up to 1. "
            f"Got {reading.class_prior!r}."
        )
    return np.array(given, np.float64) / sum(given)


def is_steep(prior: Any, class_factors: Any) -> bool:
    """Tell whether there is a prior, and it weighs some class half as much again as another."""
    return prior is not None and class_factors is not None and bool(class_factors.max() > 1.5 * class_factors.min())


def with_prior(rows: Dataset, prior: NDArray[np.float64] | None) -> Dataset:
    """Weigh the rows so that the classes that they have stand in their true shares, with the same total weight."""
    if prior is None:
        return rows
    is_known = rows.targets[:, 0] >= 0
    factors = prior_factors(prior, class_totals(rows.targets[is_known], rows.task, rows.row_weights[is_known]))
    weights = weigh_classes(factors, rows.targets, rows.row_weights)
    return replace(rows, weights=weights, class_factors=factors, prior=prior)


def prior_factors(prior: NDArray[np.float64], totals: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the factor that takes each class from its total weight to its true share of those that have any."""
    wanted = prior / (prior[totals > 0].sum() or 1) * totals.sum()
    return np.divide(wanted, totals, out=np.ones(len(prior)), where=totals > 0)


def class_totals(slots: NDArray[Any], task: Task, weights: NDArray[np.float64] | None) -> NDArray[np.float64]:
    """Return each slot's weight among some rows."""
    by_entry = None if weights is None else weights.repeat(task.count)
    return np.bincount(slots.ravel(), by_entry, len(task.of_slots)).astype(np.float64)


def with_class_weight(training: Dataset, class_weight: Any) -> Dataset:
    if class_weight is None:
        return training
    targets, task, weights = training.targets, training.task, training.row_weights
    is_balanced = isinstance(class_weight, str)
    factors = balancing_factors(targets, task, weights) if is_balanced else given_factors(class_weight, task)
    return replace(training, weights=weigh_classes(factors, targets, weights), class_factors=factors)


def weigh_classes(
    factors: NDArray[np.float64], slots: NDArray[Any], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """An unknown class keeps its weight."""
    with np.errstate(over="ignore", invalid="ignore"):
        weights = weights * np.append(factors, 1.0)[slots].prod(axis=1)
    check_total(weights, "class_weight")
    if not weights.any():
        raise ValueError("class_weight leaves every row with a weight of zero. Give some class a positive weight.")
    return weights


def check_total(weights: NDArray[np.float64], name: str) -> None:
    with np.errstate(over="ignore"):
        if not np.isfinite(weights.sum()):
            raise ValueError(f"{name} makes the total weight too large for float64. Scale the weights down.")


def balancing_factors(slots: NDArray[Any], task: Task, weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each slot, the factor that gives all the classes present in its output the same total weight."""
    totals = class_totals(slots, task, weights)
    n_present = np.bincount(task.of_slots, totals > 0)[task.of_slots]
    return np.divide(weights.sum() / n_present, totals, out=np.zeros_like(totals), where=totals > 0)


def given_factors(class_weight: Any, task: Task) -> NDArray[np.float64]:
    """Return each slot's factor, from a dict of weights for each output."""
    mappings = class_weight if isinstance(class_weight, list) else [class_weight]
    if len(mappings) != task.count or not all(isinstance(mapping, dict) for mapping in mappings):
        raise ValueError(f"class_weight needs one dict of class to weight for each output, and y has {task.count}.")
    factors = []
    for mapping, classes in zip(mappings, task.classes or [], strict=True):
        labels = classes.tolist()
        # As in scikit-learn, a fold may lack a class; but an unknown key beside an unweighted class is a misspelling.
        unknown, unweighted = mapping.keys() - set(labels), [label for label in labels if label not in mapping]
        if unknown and unweighted:
            raise ValueError(
                f"class_weight names {sorted(unknown, key=str)}, which y does not have, and not {unweighted[:10]}. "
                "Use the labels of y as its keys."
            )
        factors += [mapping.get(label, 1.0) for label in labels]
    if not all(isinstance(factor, int | float | np.number) and 0 <= factor < np.inf for factor in factors):
        raise ValueError(f"class_weight must give each class a finite number, 0 or more. Got {class_weight!r}.")
    return np.array(factors, np.float64)
