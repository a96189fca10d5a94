"""The algorithms and their settings. To add either, add a line to its table."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sapwood
from sapwood.cli.support.deciding import DECIDING, PRIOR
from sapwood.cli.support.flags import Flags, flag, option_name

if TYPE_CHECKING:
    from sapwood.estimators.base import BaseModel


@dataclass(frozen=True)
class Algorithm:
    title: str
    classifier: str
    regressor: str | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)  # each applies to the estimators that have it


ALGORITHMS = {
    "cart": Algorithm(
        "CART tree", "DecisionTreeClassifier", "DecisionTreeRegressor", {"pruning": "cv", "pruning_loss": "brier"}
    ),
    "hunt": Algorithm("Hunt tree", "HuntClassifier"),
    "id3": Algorithm("ID3 tree", "ID3Classifier"),
    "c45": Algorithm("C4.5 tree", "C45Classifier"),
    "chaid": Algorithm("CHAID tree", "CHAIDClassifier", "CHAIDRegressor"),
    "optimal": Algorithm("optimal tree", "OptimalTreeClassifier", "OptimalTreeRegressor"),
    "forest": Algorithm("random forest", "RandomForestClassifier", "RandomForestRegressor"),
    "extra-trees": Algorithm("forest of extra trees", "ExtraTreesClassifier", "ExtraTreesRegressor"),
}

# By the estimators' parameter. A flag applies to the estimators that have its parameter.
SETTINGS: Flags = {
    "criterion": flag("NAME", "gini, entropy, error, gain_ratio; squared_error, absolute_error, poisson."),
    "max_depth": flag("N", "The most tests on a path."),
    "max_leaf_nodes": flag("N", "The most leaves."),
    "min_samples_leaf": flag("N", "The fewest rows in a leaf."),
    "min_samples_split": flag("N", "The fewest rows in a node that is split."),
    "min_impurity_decrease": flag("X", "The least gain of a split."),
    "max_features": flag("N|SHARE|sqrt|log2|none", "The columns tried at each node."),
    "class_weight": flag("balanced|JSON", 'Weights of classes, such as {"yes": 5}.'),
    **DECIDING,
    **PRIOR,
    "branching": flag("binary|multiway", "Two branches at a node, or one for each category."),
    "max_branches": flag("N", "The most intervals of a multiway test on numbers."),
    "oblique": flag("", "Also try weighted sums of columns as tests.", "--oblique", kind=bool),
    "pruning": flag("METHOD", "cv, reduced_error, chi2, pessimistic or none.  [default for cart: cv]"),
    "pruning_loss": flag("brier|error", "What pruning minimises, for classes.  [default for cart: brier, or the cost]"),
    "cv": flag("N", "The folds of --pruning cv.  [default: 10]"),
    "se_rule": flag("X", "Standard errors that --pruning cv gives up for a smaller tree.  [default: 1]"),
    "significance": flag("P", "The level of --pruning chi2.  [default: 0.05]"),
    "confidence": flag("P", "The level of --pruning pessimistic.  [default: 0.25]"),
    "ccp_alpha": flag("X", "The cost of a leaf, for cost-complexity pruning."),
    "early_stopping": flag("", "Stop when a validation set stops improving.", "--early-stopping", kind=bool),
    "min_cases": flag("N", "C4.5: the fewest rows in two branches of a test.  [default: 2]"),
    "alpha_merge": flag("P", "CHAID: groups merge while their p is above this.  [default: 0.05]"),
    "alpha_split": flag("P", "CHAID: the highest adjusted p of a split.  [default: 0.05]"),
    "max_bins": flag("N", "CHAID: the most bins of a column of numbers.  [default: 10]"),
    "leaf_penalty": flag("X", "Optimal trees: the error rate or squared error that a leaf must save.  [default: 0]"),
    "time_limit": flag("SECONDS", "Optimal trees: the seconds of search in all. Half are for the held-out score."),
    "n_estimators": flag("N", "Forests: how many trees.  [default: 100]", "--trees", "--n-estimators"),
    "max_samples": flag("N|SHARE", "Forests: the rows that each tree draws."),
    "voting": flag("soft|hard", "Forests: mean probability, or majority."),
    "tune": flag("oob", "Forests: choose the columns tried and the least rows to split, out of bag."),
    "random_state": flag("N", "For folds, ties and samples.  [default: 0]", "--seed"),
    "n_jobs": flag("N", "Threads. They never change the result.  [default: all]", "--jobs", "--n-jobs"),
    "set": flag("NAME=VALUE", "Any parameter of the estimator in Python. Repeatable.", "--set", kind=list[str]),
}
_PRUNING_OF = {"cv": "cv", "se_rule": "cv", "significance": "chi2", "adjust_p": "chi2", "confidence": "pessimistic"}

AlgorithmName = Annotated[
    str, typer.Option("--algorithm", "-a", metavar="NAME", help=f"One of {', '.join(ALGORITHMS)}.")
]


def _option(parameter: str) -> str:
    if parameter not in SETTINGS:
        return f"--set {parameter}"
    first = SETTINGS[parameter].__metadata__[0].default  # Typer keeps an option's first name there
    return first if isinstance(first, str) else option_name(parameter)


def _value(text: Any) -> Any:
    """A number, true, false, none, a JSON list or object, or else the text itself."""
    if not isinstance(text, str):
        return text
    words = {"none": None, "true": True, "false": False}
    if text.lower() in words:
        return words[text.lower()]
    for read in int, float, json.loads:
        with suppress(ValueError):
            return read(text)
    return text


def read_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters that need no knowledge of the classes."""
    given = {name: value for name, value in settings.items() if name not in DECIDING.keys() | PRIOR.keys()}
    for pair in given.pop("set", []):
        name, equals, value = pair.partition("=")
        if not equals:
            raise typer.BadParameter(f"{pair!r} is not NAME=VALUE, such as max_depth=3.", param_hint="--set")
        given[name.strip().replace("-", "_")] = value
    return {name: _value(value) for name, value in given.items()}


def check_settings(name: str, settings: Mapping[str, Any]) -> BaseModel:
    """Before any data is read, the settings need only suit one task or the other. Return that task's estimator."""
    try:
        return make_estimator(name, settings, is_classes=True)
    except typer.BadParameter:
        with suppress(typer.BadParameter):
            return make_estimator(name, settings, is_classes=False)
        raise


def make_estimator(name: str, settings: Mapping[str, Any], is_classes: bool) -> BaseModel:
    from sapwood.estimators.base import check_parameters

    if name not in ALGORITHMS:
        raise typer.BadParameter(f"{name!r} is not one of {', '.join(ALGORITHMS)}.", param_hint="--algorithm")
    algorithm, given = ALGORITHMS[name], read_settings(settings)
    kind = algorithm.classifier if is_classes else algorithm.regressor
    if kind is None:
        raise typer.BadParameter(
            f"{name} predicts classes, but the task is regression. Choose another, or pass --task classification.",
            param_hint="--algorithm",
        )
    estimator = getattr(sapwood, kind)()
    known = estimator.get_params()
    if unknown := (given.keys() | settings.keys() - {"set"}) - known.keys():
        task = "classes" if is_classes else "regression"
        raise typer.BadParameter(
            f"It does not apply to --algorithm {name} for {task}.", param_hint=_option(min(unknown))
        )
    defaults = {"random_state": 0, **algorithm.defaults}
    if {"costs", "decision_threshold"} & (settings.keys() | given.keys()):
        defaults.pop("pruning_loss", None)
    estimator.set_params(**{parameter: value for parameter, value in defaults.items() if parameter in known} | given)
    try:
        check_parameters(estimator)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    for parameter, method in _PRUNING_OF.items():
        if parameter in given and estimator.pruning != method:
            raise typer.BadParameter(f"It applies only with --pruning {method}.", param_hint=_option(parameter))
    return estimator
