"""Fit an estimator to cases, and score it honestly."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import typer
from sklearn.base import clone

from sapwood.analysis.evaluation import answered_out_of_bag, evaluations
from sapwood.analysis.held_out import WITH_COPIES, Folding, HeldOutScore
from sapwood.cli.support.algorithms import make_estimator, read_settings
from sapwood.cli.support.dataset import Cases, as_times
from sapwood.cli.support.deciding import DECIDING, PRIOR, read_deciding
from sapwood.cli.support.roles import is_time
from sapwood.data.targets import encode_classes
from sapwood.estimators.base import BaseModel
from sapwood.estimators.base_forest import BaseForest
from sapwood.estimators.base_tree import BaseTree
from sapwood.estimators.optimal import BaseOptimalTree
from sapwood.learn.metrics import as_population, read_like
from sapwood.model.estimator import model_of
from sapwood.model.tasks.classification import Classification
from sapwood.model.tasks.regression import Regression


class Scored(NamedTuple):
    """Either is None if there are too few rows for it."""

    held_out: HeldOutScore | None
    latest: HeldOutScore | None = None  # where a date is an input, and --time was not given


def prepare(algorithm: str, settings: Mapping[str, Any], cases: Cases) -> BaseModel:
    """The estimator, with its defaults suited to the cases."""
    model = make_estimator(algorithm, settings, cases.is_classes)
    if getattr(model, "pruning", None) == "cv" and "cv" not in read_settings(settings):
        has_weight = np.ones(len(cases.y), bool) if cases.weights is None else cases.weights > 0
        n_units = int(has_weight.sum()) if cases.groups is None else len(np.unique(cases.groups[has_weight]))
        if n_units > 1:
            model.cv = min(model.cv, n_units)
        else:
            model.pruning = None
    if isinstance(getattr(model, "class_weight", None), dict):
        model.class_weight = _by_class(model.class_weight, cases.y)
    return model.set_params(**deciding_for(settings, cases))


def deciding_for(settings: Mapping[str, Any], cases: Cases) -> dict[str, Any]:
    """Return the parameters that name the cases' classes."""
    if not (given := settings.keys() & (DECIDING.keys() | PRIOR.keys())):
        return {}
    if not cases.is_classes:
        raise typer.BadParameter(
            f"{min(given)} is for classes, and the task is regression. Pass --task classification."
        )
    (classes,), _ = encode_classes(cases.y, len(cases.y))
    return read_deciding(settings, classes.tolist())


def _by_class(weights: dict[str, Any], y: Any) -> dict[Any, Any]:
    """The keys of JSON are always text, and the classes may not be."""
    (classes,), _ = encode_classes(y, len(y))
    labels = {str(label).lower(): label for label in classes.tolist() if not isinstance(label, str)}
    return {labels.get(key.lower(), key): weight for key, weight in weights.items()}


def counts_weights(model: BaseModel) -> bool:
    """Whether some test or bound of the model takes a weight of 3 for three cases."""
    return getattr(model, "pruning", None) in ("chi2", "pessimistic") or getattr(model, "branching", "") == "multiway"


def importance_unit(cases: Cases) -> float:
    """What to divide --weight by, so that it adds no evidence: weights that average under 1 are read as shares."""
    if cases.weights is None or cases.source["counts"]:
        return 1.0
    return max(float(cases.weights.max()), 1.0)


def as_importances(cases: Cases) -> Cases:
    return cases if (unit := importance_unit(cases)) == 1 else replace(cases, weights=cases.weights / unit)


def _weighted_for(model: BaseModel, cases: Cases) -> Cases:
    return as_importances(cases) if counts_weights(model) else cases


def fit_cases(model: BaseModel, cases: Cases) -> None:
    model.fit(cases.X, cases.y, _weighted_for(model, cases).weights, groups=cases.groups)


def date_to_hold_out(cases: Cases) -> pl.Series | None:
    """Of the inputs that tell the time, one that the rows are in order of; or else the one with most values."""
    inputs = cases.X if isinstance(cases.X, dict) else {}
    dates = [values.alias(name) for name, values in inputs.items() if is_time(name, values)]

    def rank(values: pl.Series) -> tuple[bool, int]:
        known = values.drop_nulls()
        return known.n_unique() > 1 and (known.is_sorted() or known.is_sorted(descending=True)), known.n_unique()

    return max(dates, key=rank, default=None)


class _Scorer:
    def __init__(self, model: BaseModel, cases: Cases) -> None:
        self._model, self._cases = model, _weighted_for(model, cases)

    @cached_property
    def _folding(self) -> Folding:
        cases = self._cases
        return Folding(self._model, cases.X, cases.y, cases.weights, cases.groups)

    def score(self, unfitted: BaseModel, out_of_bag: HeldOutScore | None = None) -> Scored:
        """Fit `unfitted` on folds, once the model itself has been fitted."""
        is_leaf = isinstance(self._model, BaseTree) and self._model.get_n_leaves() == 1
        is_timed = self._cases.times is not None
        times = self._cases.times if is_timed else date_to_hold_out(self._cases)
        if times is not None and not is_timed and (seconds := getattr(unfitted, "time_limit", None)):
            unfitted = clone(unfitted).set_params(time_limit=seconds / 2)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # the fit on all the rows has given them
            latest = (
                None if times is None else self._folding.score_latest(unfitted, as_times(times), times.name, is_leaf)
            )
            return (
                Scored(latest)
                if is_timed
                else Scored(out_of_bag or self._folding.score_by_folds(unfitted, is_leaf), latest)
            )


def _search_and_score(model: BaseOptimalTree, cases: Cases) -> Scored:
    """The tree gets half of the time, and the folds share the rest; or as much as it took, if Ctrl-C cut it short."""
    limit, start = model.time_limit, monotonic()
    fit_cases(model.set_params(time_limit=None if limit is None else limit / 2), cases)
    taken = monotonic() - start
    model.time_limit = limit
    left = None if limit is None else max(limit - taken, limit / 2)
    if not model_of(model).provenance.optimal_leaves:
        left = taken if left is None else min(left, taken)
    return _Scorer(model, cases).score(clone(model).set_params(time_limit=left))


def _fit_out_of_bag(forest: BaseForest, cases: Cases) -> HeldOutScore | None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Some inputs do not have OOB|R.2 score")  # the score says how many rows had
        fit_cases(forest.set_params(oob_score=True), cases)
    # A model's file should not carry an answer for each of its rows.
    means = forest.__dict__.pop((fitted := model_of(forest)).task.out_of_bag_attribute)
    rows = as_population(fitted, read_like(fitted, (cases.X, cases.y, cases.weights), warns=False))
    if (answered := answered_out_of_bag(fitted, rows, means.reshape(len(means), -1))) is None:
        return None
    bootstrap = (draws := fitted.trees[0].draws) and draws.bootstrap
    has_copies = cases.groups is None and bootstrap is not None and bootstrap.design.units is not None
    return HeldOutScore("out-of-bag rows" + WITH_COPIES * has_copies, evaluations(fitted, answered)[0])


def fit_and_score(model: BaseModel, cases: Cases) -> Scored:
    """Fit on every row. A forest's out-of-bag rows give its score, unless they tuned it or the rows have an order."""
    if cases.times is not None and cases.times.n_unique() < 2:
        raise ValueError(f"--time needs earlier and later rows, but every row has the same {cases.times.name!r}.")
    if isinstance(model, BaseOptimalTree):
        return _search_and_score(model, cases)
    unfitted, out_of_bag = clone(model), None
    task = Classification(1, [np.arange(cases.y.n_unique())]) if cases.is_classes else Regression(1)
    if (
        isinstance(model, BaseForest)
        and model.bootstrap
        and not model.tune
        and cases.times is None
        and task.fits_in_full(len(cases.y))
    ):
        out_of_bag = _fit_out_of_bag(model, cases)
    else:
        fit_cases(model, cases)
    return _Scorer(model, cases).score(unfitted, out_of_bag)
