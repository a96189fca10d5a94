"""A classification is scored by accuracy, AUC and log loss, and class by class."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sapwood.analysis.scores.base import Answered, Evaluation
from sapwood.analysis.scores.ranking import Ranking, mean_scores, ratio
from sapwood.data.table import Table
from sapwood.explain.text.wording import word_value
from sapwood.model.decision import LIKELIEST, Asked, Decision
from sapwood.model.tasks.base import Numbers
from sapwood.model.tasks.classification import SparseMeans


class ClassEvaluation(Evaluation):
    """The baseline always answers the classes' shares. `positive` is the code of the class of interest."""

    classes: NDArray[Any]

    def __init__(
        self, parts: Sequence[Answered], classes: NDArray[Any], positive: int | None, costs: Numbers | None
    ) -> None:
        super().__init__(
            parts, [part.answers.choices(LIKELIEST) if part.choices is None else part.choices for part in parts]
        )
        self._parts, self.classes, self.positive, self.costs = parts, classes, positive, costs

    @cached_property
    def scores(self) -> dict[str, float]:
        # Two folds' models differ even if each has one leaf, so only rows of one part are ranked against each other.
        pairs = [ranked_pairs(part.truth, part.answers, part.weights / self._scale) for part in self._parts]
        areas = ratio(*np.sum(pairs, axis=0))
        auc = float(np.nanmean(areas)) if not np.isnan(areas).all() else np.nan
        own_shares = np.concatenate([part.shares_of(part.truth) for part in self._parts])
        scores = class_scores(self.predicted == self.truth, own_shares, self._weights, auc)
        if self.positive is not None:
            rankings = [self._rank([part]) for part in self._parts] if len(self._parts) > 1 else [self._ranking]
            scores |= mean_scores(rankings)
        return scores | ({} if self.costs is None else {"cost": self._mean_cost(self.predicted)})

    def _costs_of(self, answers: Any) -> Numbers:
        """Return what these answers cost in each row. Without costs, or for an unknown class, an error costs 1."""
        if self.costs is None:
            return (self.truth != answers).astype(np.float64)
        return np.where(self.truth < 0, 1.0, self.costs[self.truth, answers])

    def _mean_cost(self, answers: Any) -> float:
        return float(np.average(self._costs_of(answers), weights=self._weights))

    @cached_property
    def usual(self) -> Numbers:
        shares = self._weights / self._weights.sum()
        return np.bincount(self.truth + 1, shares, len(self.classes) + 1)[1:].astype(np.float64)

    @cached_property
    def baseline(self) -> dict[str, float]:
        auc = np.nan if np.isnan(self.scores["auc"]) else 0.5
        scores = class_scores(
            self.truth == self.usual.argmax(), np.append(self.usual, 0)[self.truth], self._weights, auc
        )
        if self.positive is not None:
            is_known = 0 if not np.isnan(self.scores["ks"]) else np.nan
            scores |= {"ks": is_known + 0.0, "average_precision": is_known + float(self.usual[self.positive])}
        return scores | ({} if self.costs is None else {"cost": self._mean_cost((self.usual @ self.costs).argmin())})

    def _calibrated(self) -> tuple[NDArray[Any], NDArray[Any]]:
        if self.positive is not None:
            return self._ranking.probabilities, self._ranking.is_case
        return np.concatenate(
            [part.shares_of(own) for part, own in zip(self._parts, self._by_part(self.predicted), strict=True)]
        ), self.truth == self.predicted

    def _by_part(self, by_row: NDArray[Any]) -> list[NDArray[Any]]:
        return np.split(by_row, np.cumsum([len(part.truth) for part in self._parts])[:-1])

    def _rank(self, parts: Sequence[Answered]) -> Ranking:
        if self.positive is None:
            raise AttributeError(
                f"This needs a class of interest, and there are {len(self.classes):,} classes. Pass pos_label."
            )
        probabilities = [part.answers.table[:, [self.positive]].toarray()[part.answers.indices, 0] for part in parts]
        truth, weights = (
            np.concatenate(each) for each in zip(*((own.truth, own.weights) for own in parts), strict=True)
        )
        return Ranking(np.concatenate(probabilities), truth == self.positive, weights)

    @cached_property
    def _ranking(self) -> Ranking:
        return self._rank(self._parts)

    @cached_property
    def gains(self) -> Table:
        """A row for each `leaf` of a tree, or tenth of the rows, from the highest `predicted` rate down.

        It has their `rows`, their `cases` of the class of interest, and its `rate` and `lift`; and the same for all
        down to there, with `cumulative_` in front. `share_of_rows` and `share_of_cases` are cumulative too.
        """
        return self._ranking.gains(self._parts[0].leaves if len(self._parts) == 1 else None)

    @cached_property
    def thresholds(self) -> Table:
        """What each `decision_threshold` would give, from flagging no row to flagging all.

        It has the `share` of the rows that is flagged, the four counts, `precision`, `recall`, `false_positive_rate`,
        `ks`, and the mean `cost`, which without costs is the error rate.
        """
        ranking, never = self._ranking, Decision(Asked(), len(self.classes), self.positive, np.inf, self.costs)
        others = np.concatenate([part.answers.choices(never) for part in self._parts])
        return ranking.thresholds(self._costs_of(self.positive), self._costs_of(others))

    @property
    def roc(self) -> Table:
        """The `false_positive_rate` and the `recall` of each `threshold`."""
        return self.thresholds[["threshold", "false_positive_rate", "recall"]]

    @property
    def precision_recall(self) -> Table:
        """The `recall` and the `precision` of each `threshold` that flags some row."""
        return self.thresholds[["threshold", "recall", "precision"]][1:]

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
        labels = self.classes.tolist()
        counts = self.count_pairs(np.arange(len(labels) + 1))[:, :-1]
        counts = counts if counts[-1].any() else counts[:-1]
        is_whole = not (counts % 1).any() and counts.max() < 2**53
        columns = zip(labels, (counts.astype(np.int64) if is_whole else counts).T, strict=True)
        actual = np.array([*labels, None][: len(counts)], object)
        return Table({"actual": actual, **{f"predicted {word_value(label)}": column for label, column in columns}})

    @cached_property
    def by_class(self) -> Table:
        """Each `class` with its `precision` and `recall`, and their standard errors."""
        columns: dict[str, Any] = {"class": self.classes}
        for name, (means, errors) in precision_and_recall(
            self.truth, self.predicted, self._weights, len(self.classes)
        ).items():
            columns |= {name: means, f"{name}_se": errors}
        return Table(columns)


def class_scores(is_right: Any, own_shares: Numbers, weights: Numbers, auc: float) -> dict[str, float]:
    """Accuracy, AUC and log loss, from whether each row's answer is right and the share that it gives its class."""
    return {
        "accuracy": float(np.average(is_right, weights=weights)),
        "auc": auc,
        "log_loss": float(np.average(0 - np.log(own_shares.clip(np.finfo(np.float64).eps, 1)), weights=weights)),
    }


def ranked_pairs(codes: NDArray[Any], means: SparseMeans, weights: Numbers) -> Numbers:
    """For each class, the weight of the pairs of one of its rows and another: those that rank it higher, and all.

    A tie counts as half. An unknown class has the code −1.
    """
    table, known = means.table.tocsc(), codes >= 0
    of_answers = np.bincount(means.indices, weights, table.shape[0])
    by_class = sparse.csc_array((weights[known], (means.indices[known], codes[known])), table.shape)
    pairs, scratch = np.zeros((2, table.shape[1])), np.zeros(table.shape[0])
    sizes = np.bincount(codes[known], minlength=table.shape[1])
    for code in np.flatnonzero((sizes > 0) & (sizes < len(codes))):
        given, own = (slice(*each.indptr[code : code + 2]) for each in (table, by_class))
        answers, ranks = table.indices[given], np.unique(table.data[given], return_inverse=True)[1] + 1
        scratch[by_class.indices[own]] = by_class.data[own]
        cases, rows = (np.bincount(ranks, each[answers], 1).astype(np.float64) for each in (scratch, of_answers))
        cases[0], rows[0] = by_class.data[own].sum() - cases.sum(), of_answers.sum() - rows.sum()  # a share of 0
        scratch[by_class.indices[own]], others = 0, rows - cases
        pairs[:, code] = cases @ (np.cumsum(others) - others / 2), cases.sum() * others.sum()
    return pairs


def precision_and_recall(
    codes: NDArray[Any], answers: NDArray[Any], weights: Numbers, n_classes: int
) -> dict[str, Any]:
    """For each class, each of the two with its standard error."""
    scores, is_right, known = {}, codes == answers, codes >= 0
    for name, among, kept in ("precision", answers, slice(None)), ("recall", codes, known):
        classes, right, own = among[kept], is_right[kept], weights[kept]
        totals = np.bincount(classes, own, n_classes)
        means = ratio(np.bincount(classes, own * right, n_classes), totals)
        squares = np.bincount(classes, (own * (right - means[classes])) ** 2, n_classes)
        scores[name] = means, ratio(np.sqrt(squares), totals)
    return scores
