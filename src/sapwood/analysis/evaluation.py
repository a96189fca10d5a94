"""Score a model's answers beside a baseline. Python, the command line and the report take their figures here."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sapwood.analysis.scores import Numbers, class_scores, number_scores, precision_and_recall, ranked_pairs, ratio
from sapwood.data.table import Table
from sapwood.explain.fitted import fitted_ensemble
from sapwood.explain.text.numerals import word_rows
from sapwood.explain.text.wording import word_value
from sapwood.learn.dataset import Dataset
from sapwood.learn.metrics import read_like, scoring_weights
from sapwood.model.outputs import SparseMeans
from sapwood.runtime.numerics import safe_scale

_BINS = 10


class Answered(NamedTuple):
    """One output of some rows that have a weight, with one model's answers."""

    truth: NDArray[Any]  # numbers; or codes of classes, with −1 for one that the model does not know
    answers: Any  # numbers, or `SparseMeans`
    weights: Numbers

    def shares_of(self, codes: NDArray[Any]) -> Numbers:
        """The probability that each row gives to its one of `codes`."""
        table, indices = self.answers
        return np.where(codes >= 0, table[indices, np.maximum(codes, 0)], 0.0)


def answer_rows(model: Any, rows: Dataset, kept: Any = None) -> list[Answered]:
    """For each output, a fitted model's answers for the rows that have a weight, or for those `kept`."""
    kept = scoring_weights(rows) > 0 if kept is None else kept
    ensemble, matrix = model._model(), rows.matrix if kept.dtype == bool and kept.all() else rows.matrix[kept]
    means = (ensemble.sparse_mean if rows.outputs.classes else ensemble.mean)(matrix, model.n_jobs, model._votes())
    return _by_output(rows, kept, means)


def answered_out_of_bag(rows: Dataset, means: Numbers) -> list[Answered] | None:
    """The same, from rows × slots of means that are NaN for a row that every tree drew. None if all are."""
    if not (kept := (scoring_weights(rows) > 0) & ~np.isnan(means[:, 0])).any():
        return None
    if rows.outputs.classes is None:
        return _by_output(rows, kept, means[kept])
    return _by_output(rows, kept, SparseMeans(sparse.csr_array(means[kept]), np.arange(kept.sum())))


def _by_output(rows: Dataset, kept: Any, means: Any) -> list[Answered]:
    outputs, targets, weights = rows.outputs, rows.targets[kept], scoring_weights(rows)[kept]
    if outputs.classes is None:
        return [Answered(truth, answers, weights) for truth, answers in zip(targets.T, means.T, strict=True)]
    codes = np.where(targets < 0, -1, targets - outputs.starts)
    return [Answered(truth, answers, weights) for truth, answers in zip(codes.T, means.split(outputs), strict=True)]


class Evaluation:
    """How well a model answers some rows.

    Attributes
    ----------
    scores : dict
        `accuracy`, `auc` and `log_loss`, or `rmse`, `mae` and `r2`. With more than two classes, AUC is the mean of
        each class against the rest. A score that the rows cannot give is NaN.
    baseline : dict
        The same, for always answering these rows' class shares or their mean.
    n_rows : int
        The rows that have a weight.
    confusion, by_class, calibration : Table
    """

    def __init__(self, parts: Sequence[Answered], classes: NDArray[Any] | None, positive: int | None = None) -> None:
        """Each part has another model's answers, as folds do. `positive` is the code of the class of interest."""
        self._parts, self.classes, self._positive = parts, classes, positive
        self.truth = np.concatenate([part.truth for part in parts])
        self.weights = np.concatenate([part.weights for part in parts])
        self._scale, self.n_rows = safe_scale(self.weights), len(self.truth)
        self._weights = self.weights / self._scale
        self.predicted = np.concatenate([p.answers if classes is None else p.answers.likeliest()[0] for p in parts])

    def __repr__(self) -> str:
        figures = {"model": list(self.scores.values()), "baseline": list(self.baseline.values())}
        return f"{word_rows(self.n_rows)}\n{Table({'score': list(self.scores), **figures})!r}"

    @cached_property
    def scores(self) -> dict[str, float]:
        if self.classes is None:
            return number_scores(self.truth, self.predicted, self._weights)
        # Two folds' models differ even if each has one leaf, so only rows of one part are ranked against each other.
        pairs = [ranked_pairs(part.truth, part.answers, part.weights / self._scale) for part in self._parts]
        areas = ratio(*np.sum(pairs, axis=0))
        auc = float(np.nanmean(areas)) if not np.isnan(areas).all() else np.nan
        own_shares = np.concatenate([part.shares_of(part.truth) for part in self._parts])
        return class_scores(self.predicted == self.truth, own_shares, self._weights, auc)

    @cached_property
    def usual(self) -> Numbers:
        """The baseline's answer: the share of each of the model's classes, or the mean alone."""
        shares = self._weights / self._weights.sum()
        if self.classes is None:
            return np.array([self.truth @ shares])
        return np.bincount(self.truth + 1, shares, len(self.classes) + 1)[1:].astype(np.float64)

    @cached_property
    def baseline(self) -> dict[str, float]:
        if self.classes is None:
            return number_scores(self.truth, np.broadcast_to(self.usual, self.n_rows), self._weights)
        auc = np.nan if np.isnan(self.scores["auc"]) else 0.5
        return class_scores(self.truth == self.usual.argmax(), np.append(self.usual, 0)[self.truth], self._weights, auc)

    def _labels(self, table: str) -> list[Any]:
        if self.classes is None:
            raise AttributeError(f"{table} is for classes, and this model predicts numbers. Read calibration.")
        return self.classes.tolist()

    def count_pairs(self, indices: NDArray[Any]) -> Numbers:
        """The weight of each actual and predicted class, where `indices` gives each code, and last −1, its line."""
        size = int(indices.max()) + 1
        counts = np.bincount(indices[self.truth] * size + indices[self.predicted], self.weights, size**2)
        return counts.astype(np.float64).reshape(size, size)

    @cached_property
    def confusion(self) -> Table:
        """A row for each `actual` class, and a column of rows or weights for each predicted one.

        Classes that the model never saw share a last row, whose `actual` is blank.
        """
        labels = self._labels("confusion")
        counts = self.count_pairs(np.arange(len(labels) + 1))[:, :-1]
        counts = counts if counts[-1].any() else counts[:-1]
        is_whole = not (counts % 1).any() and counts.max() < 2**53
        columns = zip(labels, (counts.astype(np.int64) if is_whole else counts).T, strict=True)
        actual = np.array([*labels, None][: len(counts)], object)
        return Table({"actual": actual, **{f"predicted {word_value(label)}": column for label, column in columns}})

    @cached_property
    def by_class(self) -> Table:
        """Each `class` with its `precision` and `recall`, and their standard errors."""
        labels = self._labels("by_class")
        columns: dict[str, Any] = {"class": self.classes}
        for name, (means, errors) in precision_and_recall(
            self.truth, self.predicted, self._weights, len(labels)
        ).items():
            columns |= {name: means, f"{name}_se": errors}
        return Table(columns)

    @cached_property
    def calibration(self) -> Table:
        """The mean `predicted` and `observed` value of up to ten sets of `rows`, from the lowest predictions up.

        For classes those are the probability and the rate of `pos_label`, which of two classes is by default the
        rarer. Of more classes, they are by default those of each row's own answer.
        """
        predicted, observed = self.predicted, self.truth
        if self.classes is not None:
            is_chosen = self._positive is not None or len(self.classes) == 2
            code = self._positive if self._positive is not None else int(self.usual[0] >= self.usual[-1])
            codes = np.full(self.n_rows, code) if is_chosen else self.predicted
            ends = np.cumsum([len(part.truth) for part in self._parts])[:-1]
            predicted = np.concatenate(list(map(Answered.shares_of, self._parts, np.split(codes, ends))))
            observed = self.truth == codes
        edges = np.quantile(predicted, np.arange(1, _BINS) / _BINS, weights=self._weights, method="inverted_cdf")
        bins = np.unique(edges.searchsorted(predicted), return_inverse=True)[1]  # equal predictions stay together
        shares = self._weights / np.bincount(bins, self._weights)[bins]
        means = {"predicted": np.bincount(bins, shares * predicted), "observed": np.bincount(bins, shares * observed)}
        return Table({"rows": np.bincount(bins), **means})


def evaluations(model: Any, answered: list[Answered], pos_label: Any = None) -> list[Evaluation]:
    """One for each output."""
    found, classes = [], model._model().outputs.classes
    for output, part in enumerate(answered):
        labels = classes[output].tolist() if classes else []
        if pos_label is not None and pos_label not in labels:
            remedy = f"Choose from {labels[:10]}." if classes else "This model predicts numbers: leave it out."
            raise ValueError(f"pos_label={pos_label!r} is not one of the model's classes. {remedy}")
        positive = None if pos_label is None else labels.index(pos_label)
        found.append(Evaluation([part], classes[output] if classes else None, positive))
    return found


def evaluate(model: Any, X: Any, y: Any, sample_weight: Any = None, pos_label: Any = None) -> Any:
    """Score a fitted model on some rows, beside a baseline that gives them all one answer.

    Parameters
    ----------
    model : fitted tree or forest
    X, y
        The rows and their right answers. A class that the model never saw is a wrong answer.
    sample_weight : array-like of shape (rows,), default=None
        A weight of 0 is the same as no row.
    pos_label : label, default=None
        The class of `calibration`.

    Returns
    -------
    Evaluation, or a list of them for several outputs
        With the dicts `scores` and `baseline`, and the tables `confusion`, `by_class` and `calibration`.

    Examples
    --------
    >>> from sapwood import DecisionTreeClassifier, evaluate
    >>> tree = DecisionTreeClassifier().fit([[1], [9]], ["low", "high"])
    >>> result = evaluate(tree, [[2], [4], [6], [8]], ["low", "low", "low", "high"])
    >>> result.scores["accuracy"], result.baseline["accuracy"]
    (0.75, 0.75)
    >>> result.confusion
    actual  predicted high  predicted low
    high                 1              0
    low                  1              2
    """
    rows = read_like(fitted_ensemble(model, "evaluate"), (X, y, sample_weight))
    found = evaluations(model, answer_rows(model, rows), pos_label)
    return found if len(found) > 1 else found[0]
