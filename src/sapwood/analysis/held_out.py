"""Score a way of fitting on rows that took no part in the fit, nor in its pruning or tuning."""

from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from sapwood.analysis.evaluation import answer_rows, evaluation_of
from sapwood.analysis.scores.base import Answered, Evaluation
from sapwood.data.encode import has_all_columns
from sapwood.data.recall import recall
from sapwood.engine import load_engine
from sapwood.estimators.base import BaseModel, read_unweighted
from sapwood.learn.dataset import Dataset
from sapwood.learn.fingerprint import share_recognised
from sapwood.learn.folds import Fold, make_folds, training_weights, unit_of_each_row
from sapwood.learn.metrics import as_population, read_like
from sapwood.learn.units import Units, find_units
from sapwood.model.decision import LIKELIEST, Decision
from sapwood.model.estimator import Estimator, model_of
from sapwood.model.fitted import FittedModel
from sapwood.runtime.progress import Progress

_FOLDS = 5
_ROWS_FOR_ONE_FOLD = 20_000  # a fifth of them gives an accuracy to within about a point
_FEWEST_UNITS = 3
_NO_SPLIT = 1e300  # a `ccp_alpha` that no split is worth
WITH_COPIES = ", with the copies of a row held out together"


class HeldOutScore(NamedTuple):
    method: str
    evaluation: Evaluation

    def as_record(self) -> dict[str, Any]:
        """What a model keeps of it."""
        found = self.evaluation
        return {"method": self.method, "rows": found.n_rows, "scores": found.scores, "baseline": found.baseline}


def recorded_score(model: Estimator, key: str) -> Any:
    """What `as_record` gave in the model's fit, or None. A user may have set `source_` to anything."""
    record = recall(getattr(model, "source_", None), key, dict)
    return record if {"method", "rows", "scores", "baseline"} <= set(record) else None


class Trial(NamedTuple):
    answered: Answered
    n_leaves: float
    seconds: float
    decision: Decision = LIKELIEST


class Folding:
    """A table of one output, on whose folds models are fitted and scored."""

    def __init__(self, model: BaseModel, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        self._data, self.training = (X, y, sample_weight), read_unweighted(model, X, y, sample_weight, groups)
        self.units: Units | None = find_units(self.training)
        self._unit_of = unit_of_each_row(self.training, self.units)
        # Units that were found are passed on, so that every fold keeps the same rows together.
        self._groups = self.training.groups if self.units is None else self._unit_of

    def count_units(self, fold: Fold | None = None) -> int:
        """Of a fold's training rows, or of all."""
        weights = self.training.row_weights if fold is None else training_weights(self.training, fold)
        return int(np.count_nonzero(np.bincount(self._unit_of[weights > 0])))

    def folds(self, cv: Any, random_state: Any) -> list[Fold]:
        return make_folds(cv, self.training, self.units, random_state)

    def try_fold(self, model: BaseModel, fold: Fold, as_one_leaf: bool = False) -> Trial:
        """Rows with no weight are absent from a fit."""
        load_engine()  # or the first fit's time might include compiling
        fitted, start, task = clone(model), perf_counter(), self.training.task
        is_open = (
            model.pos_label is None
            and model.class_prior is None
            and (model.costs, model.decision_threshold) != (None, None)
        )
        if is_open and task.classes and task.rarer is not None:
            fitted.pos_label = task.classes[0][task.rarer]  # in a fold, the other class may be the rarer
        fitted.fit(*self._data[:2], training_weights(self.training, fold), groups=self._groups)
        seconds = perf_counter() - start
        fitted = fitted.prune("ccp_alpha", ccp_alpha=_NO_SPLIT) if as_one_leaf else fitted
        found = model_of(fitted)
        (answered,) = answer_rows(found, as_population(found, read_like(found, self._data, warns=False)), fold[1])
        return Trial(answered, found.n_leaves, seconds, found.decision)

    def _score(self, model: BaseModel, folds: list[Fold], method: str, as_one_leaf: bool) -> HeldOutScore:
        """The folds share the model's `time_limit`, if it has one."""
        settings, parts = model.get_params(), []
        if isinstance(inner := settings.get("cv"), int):
            fewest = min(map(self.count_units, folds))
            model = clone(model).set_params(**{"cv": min(inner, fewest)} if fewest > 1 else {"pruning": None})
        if seconds := settings.get("time_limit"):
            model = clone(model).set_params(time_limit=seconds / len(folds))
        with Progress("Scoring on held-out rows") as progress:
            for fold in folds:
                parts.append((trial := self.try_fold(model, fold, as_one_leaf)).answered)
                progress.show(len(parts) / len(folds))
        return HeldOutScore(method, evaluation_of(self.training.task, parts, trial.decision))

    def score_by_folds(self, model: BaseModel, as_one_leaf: bool = False) -> HeldOutScore | None:
        """Repeat the whole fit without each fold, or only without the first in a large table. None for a tiny table.

        A tree that ended as one leaf is scored `as_one_leaf`, whatever the folds' trees would be.
        """
        if (n_units := self.count_units()) < _FEWEST_UNITS:
            return None
        folds = self.folds(min(_FOLDS, n_units), model.get_params()["random_state"])
        method = f"{len(folds)}-fold cross-validation"
        if n_units >= _ROWS_FOR_ONE_FOLD:
            folds, method = folds[:1], "a held-out fifth"
        has_copies = self.units is not None and self.training.groups is None
        return self._score(model, folds, method + WITH_COPIES * has_copies, as_one_leaf)

    def score_latest(
        self, model: BaseModel, times: NDArray[np.float64], name: str, as_one_leaf: bool = False
    ) -> HeldOutScore | None:
        """Fit on the earlier rows, and score the latest fifth. Rows with no time take no part. None if too few differ.

        Where a unit has both earlier and later rows, each of the later ones is answered by a fit without its unit.
        """
        is_timed = ~np.isnan(times) & (self.training.row_weights > 0)
        if is_timed.sum() < _FEWEST_UNITS or (start := start_of_latest(times[is_timed])) is None:
            return None
        is_early, is_late = is_timed & (times < start), is_timed & (times >= start)
        folds: list[Fold] = [(np.flatnonzero(is_early), np.flatnonzero(is_late))]
        if np.isin(self._unit_of[is_late], self._unit_of[is_early]).any():
            by_units = self.folds(min(_FOLDS, self.count_units()), model.get_params()["random_state"])
            sides = ((np.setdiff1d(np.flatnonzero(is_early), test), test[is_late[test]]) for _, test in by_units)
            folds = [(train, test) for train, test in sides if len(train) and len(test)]
        return self._score(model, folds, f"the latest rows by {name!r}", as_one_leaf) if folds else None


def start_of_latest(times: NDArray[np.float64], share: float = 1 / _FOLDS) -> float | None:
    """The time from which about this share of the rows follow. Rows of one time stay together; None if all have one."""
    distinct, counts = np.unique(times, return_counts=True)
    later = np.cumsum(counts[::-1])[::-1][1:] / len(times)
    return float(distinct[1 + abs(later - share).argmin()]) if len(later) else None


def share_seen(model: FittedModel, X: Any, rows: Dataset) -> float | None:
    """About what share of some rows the model learned from; None if it cannot tell. `rows` is `X`, read in full."""
    if not (model.provenance.fingerprint and has_all_columns(X, rows.schema)):
        return None
    shares = [share_recognised(each.made(), rows) for each in (model.provenance.fingerprint, *model.provenance.earlier)]
    return min(sum(filter(None, shares)), 1.0) or (None if None in shares else 0.0)
