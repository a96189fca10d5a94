"""Cross-validate every algorithm on the same folds."""

import warnings
from collections.abc import Mapping
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor

from sapwood.analysis.challengers import Challenger
from sapwood.analysis.evaluation import evaluation_of
from sapwood.analysis.held_out import Folding, Trial
from sapwood.analysis.scores.classes import ClassEvaluation
from sapwood.data.table import Table
from sapwood.data.targets import guess_task
from sapwood.estimators.base import BaseModel, check_parameters
from sapwood.estimators.base_tree import BaseTree
from sapwood.estimators.chaid import CHAIDClassifier, CHAIDRegressor
from sapwood.estimators.forest import RandomForestClassifier, RandomForestRegressor
from sapwood.estimators.textbook import C45Classifier, HuntClassifier, ID3Classifier
from sapwood.estimators.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sapwood.learn.dataset import Reading, read_prior, with_prior, with_rarer
from sapwood.learn.metrics import scoring_weights
from sapwood.model.decision import Asked, Decision, decide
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
    models["CHAID"] = CHAIDClassifier() if is_classes else CHAIDRegressor()
    if is_classes:
        models |= {"Hunt": HuntClassifier(), "ID3": ID3Classifier(), "C4.5": C45Classifier()}
    return models | {"random forest": RandomForestClassifier() if is_classes else RandomForestRegressor()}


def compare(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    models: Mapping[str, BaseEstimator] | None = None,
    task: str = "auto",
    cv: Any = 5,
    groups: Any = None,
    costs: Any = None,
    decision_threshold: float | None = None,
    pos_label: Any = None,
    class_prior: Any = None,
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
        Names and estimators, Sapwood's or any of scikit-learn's kind, to compare in place of the usual ones. One that
        cannot read the table's text or blanks gets it as one-hot columns and scaled, filled numbers.
    task : {"auto", "classification", "regression"}, default="auto"
        "auto" means regression if `y` holds fractions, or more than 20 different numbers.
    cv : int, splitter or list of folds, default=5
        A number gives shuffled, stratified folds.
    costs, decision_threshold, pos_label, class_prior
        For each classifier that has none of its own. By default, those of the first model that has them score all.
        They act on another library's probabilities, unless it has none or sets its own threshold.
    categorical_features, random_state, n_jobs
        For the folds and the usual models.

    Returns
    -------
    Table
        A row for each `model`, with `accuracy`, `auc`, `log_loss` and each class's `precision` and `recall`, or with
        `rmse`, `mae` and `r2`; and with `cost`, `ks` and `average_precision` where those apply.
        Each has its standard error in a column that ends in `_se`. `leaves` and `fit_seconds` are means over the folds.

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
    deciding = {
        "costs": costs,
        "decision_threshold": decision_threshold,
        "pos_label": pos_label,
        "class_prior": class_prior,
    }
    deciding = {name: value for name, value in deciding.items() if value is not None}
    if deciding and not is_classes:
        raise ValueError(f"{min(deciding)} is for classes, and the task is regression. Leave it out.")
    ours = [model for model in (models or {}).values() if isinstance(model, BaseModel)]
    names = "costs", "pos_label", "class_prior"
    scoring = {
        name: own for model in ours[::-1] for name in names if (own := getattr(model, name)) is not None
    } | deciding
    baseline = kind(min_samples_split=2**62, cv=cv, **shared | scoring)
    check_parameters(baseline)
    folding = Folding(baseline, X, y, sample_weight, groups)
    if (n_outputs := folding.training.task.count) > 1:
        raise ValueError(f"compare takes one output, but y has {n_outputs} columns. Compare each in turn.")
    folds, of_table = folding.folds(cv, random_state), folding.training.task
    prior = read_prior(Reading(type(of_table), None, class_prior=baseline.class_prior), of_table)
    rarer = (of_table if prior is None else with_rarer(of_table, prior)).rarer or 0
    focus = decide(Asked(baseline.costs, baseline.decision_threshold, baseline.pos_label), of_table, lambda: rarer)
    population = with_prior(folding.training, prior)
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
        warnings.filterwarnings("ignore", "The tree splits on|class_prior cannot move")  # the scores show the harm
        for name, model in contenders.items():
            if isinstance(model, BaseModel):
                unset = {key: value for key, value in deciding.items() if getattr(model, key) is None}
                try_fold, ranks = partial(folding.try_fold, clone(model).set_params(**unset)), True
            else:
                challenger = Challenger(name, model, X, population, focus)
                try_fold, ranks = partial(challenger.try_fold), challenger.has_probabilities
            trials = []
            for fold in folds:
                trial, weights = try_fold(fold), scoring_weights(population)[fold[1]]
                trials.append(trial._replace(answered=trial.answered._replace(weights=weights)))
                progress.show((len(rows) + len(trials) / len(folds)) / len(contenders))
            rows.append({"model": name} | _summarise(trials, of_table, focus, ranks))
    return Table({heading: [row[heading] for row in rows] for heading in rows[0]})


def _read_task(task: str, models: Mapping[str, BaseEstimator] | None, y: Any) -> str:
    if not (isinstance(task, str) and task in ("auto", "classification", "regression")):
        raise ValueError(f'task must be "auto", "classification" or "regression". Got {task!r}.')
    if models is not None:
        given = list(models.values()) if isinstance(models, Mapping) else []
        if not (given and all(isinstance(m, BaseEstimator) and (is_classifier(m) or is_regressor(m)) for m in given)):
            raise TypeError("models must be a dict of names and estimators, such as {'C4.5': C45Classifier()}.")
        tasks = {"classification" if is_classifier(model) else "regression" for model in models.values()}
        if len(tasks | {task} - {"auto"}) > 1:
            raise ValueError("models must all be classifiers or all be regressors, and agree with task.")
        task = tasks.pop()
    return guess_task(y) if task == "auto" else task


def _summarise(trials: list[Trial], task: Task, focus: Decision, has_probabilities: bool) -> dict[str, float]:
    parts, leaves, seconds, _ = zip(*trials, strict=True)
    pooled, by_fold = evaluation_of(task, parts, focus), [evaluation_of(task, [part], focus).scores for part in parts]
    sizes, row = np.array([(part.weights / pooled.weights.max()).sum() for part in parts]), dict[str, Any]()
    for name in by_fold[0]:
        scores = np.array([each[name] for each in by_fold])
        if not has_probabilities and name in ("auc", "log_loss", "ks", "average_precision"):
            scores[:] = np.nan
        known = scores[is_known := ~np.isnan(scores)]
        row[name] = np.average(known, weights=sizes[is_known]) if len(known) else np.nan
        row[f"{name}_se"] = known.std(ddof=1) / np.sqrt(len(known)) if len(known) > 1 else np.nan
    row |= {"leaves": np.mean(leaves), "fit_seconds": np.mean(seconds)}
    if isinstance(pooled, ClassEvaluation):
        for (code, label), name in product(enumerate(pooled.classes), ("precision", "recall")):
            row |= {f"{name}[{label}]{end}": pooled.by_class[name + end][code] for end in ("", "_se")}
    return row
