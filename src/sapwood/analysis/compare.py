"""Cross-validate every algorithm on the same folds."""

import warnings
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from sapwood.analysis.evaluation import evaluation_of
from sapwood.analysis.held_out import Folding, Trial
from sapwood.analysis.scores.classes import ClassEvaluation
from sapwood.data.table import Table
from sapwood.data.targets import guess_task
from sapwood.estimators.base import BaseModel, check_parameters
from sapwood.estimators.base_tree import BaseTree
from sapwood.estimators.forest import RandomForestClassifier, RandomForestRegressor
from sapwood.estimators.textbook import C45Classifier, HuntClassifier, ID3Classifier
from sapwood.estimators.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sapwood.model.tasks.base import Task
from sapwood.runtime.progress import Progress


def _contenders(is_classes: bool) -> dict[str, BaseModel]:
    tree = DecisionTreeClassifier if is_classes else DecisionTreeRegressor
    models: dict[str, BaseModel] = {"CART": tree(), "CART, cv": tree(pruning="cv")}
    if is_classes:
        models["CART, cv by Brier score"] = DecisionTreeClassifier(pruning="cv", pruning_loss="brier")
    for method in "reduced_error", "chi2", *(["pessimistic"] if is_classes else []):
        models[f"CART, {method}"] = tree(pruning=method)
    models |= {
        "CART, early stopping": tree(early_stopping=True),
        "multiway, cv": tree(branching="multiway", pruning="cv"),
    }
    if is_classes:
        models |= {"Hunt": HuntClassifier(), "ID3": ID3Classifier(), "C4.5": C45Classifier()}
    return models | {"random forest": RandomForestClassifier() if is_classes else RandomForestRegressor()}


def compare(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    models: Mapping[str, BaseModel] | None = None,
    task: str = "auto",
    cv: Any = 5,
    groups: Any = None,
    categorical_features: Any = "from_dtype",
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Table:
    """Cross-validate every algorithm and method of pruning that suits the task, beside a model with one answer.

    Each model prunes within its fold's training rows, so no score here helped to choose the tree that it scores.

    Parameters
    ----------
    X, y, sample_weight, groups
        As for `fit`, with one output.
    models : dict, default=None
        Names and unfitted Sapwood estimators, to compare in place of the usual ones.
    task : {"auto", "classification", "regression"}, default="auto"
        "auto" means regression if `y` holds fractions, or more than 20 different numbers.
    cv : int, splitter or list of folds, default=5
        A number gives shuffled, stratified folds.
    categorical_features, random_state, n_jobs
        For the folds and the usual models.

    Returns
    -------
    Table
        A row for each `model`, with `accuracy`, `auc`, `log_loss` and each class's `precision` and `recall`, or with
        `rmse`, `mae` and `r2`. Each has its standard error in a column that ends in `_se`. `leaves` and `fit_seconds`
        are means over the folds.

    Examples
    --------
    >>> from sapwood.datasets import load_planets
    >>> table = compare(*load_planets(return_X_y=True))
    >>> table[[0, 2, -2]][["model", "accuracy", "leaves"]]
    model     accuracy  leaves
    baseline    0.5325       1
    CART, cv    0.8675       4
    C4.5        0.8675       4
    """
    is_classes = _read_task(task, models, y) == "classification"
    shared = {"categorical_features": categorical_features, "random_state": random_state, "n_jobs": n_jobs}
    kind = DecisionTreeClassifier if is_classes else DecisionTreeRegressor
    baseline = kind(min_samples_split=2**62, cv=cv, **shared)
    check_parameters(baseline)
    folding = Folding(baseline, X, y, sample_weight, groups)
    if (n_outputs := folding.training.task.count) > 1:
        raise ValueError(f"compare takes one output, but y has {n_outputs} columns. Compare each in turn.")
    folds = folding.folds(cv, random_state)
    if models is None:
        # A small table has too few rows, or groups, for the usual ten folds within each fold.
        fewest = min(map(folding.count_units, folds))
        models = {name: model.set_params(**shared) for name, model in _contenders(is_classes).items()}
        for model in models.values():
            if isinstance(model, BaseTree):
                model.set_params(cv=max(min(fewest, 10), 2))

    contenders = {"baseline": baseline.set_params(cv=10), **models}
    rows: list[dict[str, Any]] = []
    with Progress(f"Comparing {len(contenders)} models") as progress, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The tree splits on")  # the scores show what an identifier costs
        for name, model in contenders.items():
            trials = []
            for fold in folds:
                trials.append(folding.try_fold(model, fold))
                progress.show((len(rows) + len(trials) / len(folds)) / len(contenders))
            rows.append({"model": name} | _summarise(trials, folding.training.task))
    return Table({heading: [row[heading] for row in rows] for heading in rows[0]})


def _read_task(task: str, models: Mapping[str, BaseModel] | None, y: Any) -> str:
    if not (isinstance(task, str) and task in ("auto", "classification", "regression")):
        raise ValueError(f'task must be "auto", "classification" or "regression". Got {task!r}.')
    if models is not None:
        if not (isinstance(models, Mapping) and models and all(isinstance(m, BaseModel) for m in models.values())):
            raise TypeError("models must be a dict of names and Sapwood estimators, such as {'C4.5': C45Classifier()}.")
        tasks = {"classification" if is_classifier(model) else "regression" for model in models.values()}
        if len(tasks | {task} - {"auto"}) > 1:
            raise ValueError("models must all be classifiers or all be regressors, and agree with task.")
        task = tasks.pop()
    return guess_task(y) if task == "auto" else task


def _summarise(trials: list[Trial], task: Task) -> dict[str, float]:
    parts, leaves, seconds = zip(*trials, strict=True)
    pooled, by_fold = evaluation_of(task, parts), [evaluation_of(task, [part]).scores for part in parts]
    sizes, row = np.array([(part.weights / pooled.weights.max()).sum() for part in parts]), dict[str, Any]()
    for name in by_fold[0]:
        scores = np.array([each[name] for each in by_fold])
        known = scores[is_known := ~np.isnan(scores)]
        row[name] = np.average(known, weights=sizes[is_known]) if len(known) else np.nan
        row[f"{name}_se"] = known.std(ddof=1) / np.sqrt(len(known)) if len(known) > 1 else np.nan
    row |= {"leaves": np.mean(leaves), "fit_seconds": np.mean(seconds)}
    if isinstance(pooled, ClassEvaluation):
        for (code, label), name in product(enumerate(pooled.classes), ("precision", "recall")):
            row |= {f"{name}[{label}]{end}": pooled.by_class[name + end][code] for end in ("", "_se")}
    return row
