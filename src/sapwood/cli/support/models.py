"""Open a saved model, and tell of a model in words or as JSON."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import typer

import sapwood
from sapwood.analysis.held_out import recorded_score
from sapwood.cli.support.deciding import read_deciding
from sapwood.cli.support.output import as_records, say, say_scores, say_table, tell
from sapwood.estimators.base import BaseModel
from sapwood.estimators.base_tree import BaseTree
from sapwood.explain.interest import word_decision
from sapwood.explain.text.outline import outline
from sapwood.explain.text.wording import word_value
from sapwood.model.estimator import model_of

_MOST_IMPORTANCES, _MOST_RULES = 20, 1000


def load_model(
    path: Path, tree: int | None = None, needs_tree: bool = False, deciding: Mapping[str, Any] | None = None
) -> BaseModel:
    """The model in a file, or one of its trees, with any other decision that the options ask for."""
    model = sapwood.load(path)
    is_forest = model_of(model).is_forest
    trees = model.estimators_ if is_forest else [model]
    if tree is None and needs_tree and is_forest:
        raise typer.BadParameter(
            f"This takes one tree of the forest. Choose from 1 to {len(trees)}.", param_hint="--tree"
        )
    if tree is not None and tree > len(trees):
        raise typer.BadParameter(f"The model's trees go up to {len(trees)}.", param_hint="--tree")
    model = model if tree is None else trees[tree - 1]
    if not deciding:
        return model
    from sapwood.analysis.thresholds import deciding_by

    changes = read_deciding(deciding, labels_of(model))
    changed = deciding_by(model, **changes)
    if model.decision_threshold is not None and "decision_threshold" not in changes:
        if model_of(changed).positive != model_of(model).positive:
            raise typer.BadParameter(
                "The model's threshold is for another class. Give this one a --threshold.", param_hint="--positive"
            )
        if "costs" in changes:
            tell(f"The model keeps its threshold of {model.decision_threshold}, so --cost only scores its answers.")
    return changed


def labels_of(model: BaseModel) -> list[Any]:
    """Return the classes that an option may name."""
    if not (classes := model_of(model).classes) or len(classes) > 1:
        raise typer.BadParameter("Options that name a class are for a model of one output of classes.")
    return classes[0].tolist()


def source_of(model: BaseModel) -> dict[str, Any]:
    source = getattr(model, "source_", None)
    return source if isinstance(source, dict) else {}


def _importances(model: BaseModel) -> dict[str, float]:
    return dict(zip(model_of(model).schema.names, model.feature_importances_, strict=True))


def describe_model(model: BaseModel) -> dict[str, Any]:
    """For `--json`."""
    source, fitted = source_of(model), model_of(model)
    has_rules = not fitted.is_forest and fitted.n_leaves <= _MOST_RULES
    return {
        "estimator": type(model).__name__,
        "task": fitted.task.name,
        **{key: source.get(key) for key in ("algorithm", "target", "rows", "held_out", "latest")},
        "classes": getattr(model, "classes_", None),
        "trees": len(fitted.trees),
        "leaves": fitted.n_leaves,
        "is_optimal": getattr(model, "is_optimal_", None),
        "importances": _importances(model),
        "parameters": model.get_params() | {"costs": [[*pair, cost] for pair, cost in model.costs.items()]}
        if model.costs
        else model.get_params(),
        "rules": as_records(model.rules()) if has_rules else None,
    }


def say_model(model: BaseModel, title: str, max_depth: int | None) -> None:
    fitted = model_of(model)
    leaves = "1 leaf" if fitted.n_leaves == 1 else f"{fitted.n_leaves:,} leaves"
    if not fitted.is_forest:
        pruning = f" (pruning: {model.pruning})" if model.pruning else ""
        say(f"The {title} has {leaves}{pruning}:\n\n{outline(model, max_depth)}")
        _say_decision(model)
        if fitted.provenance.optimal_leaves == 0:
            say("\nThe search stopped early. This is the best tree that it found, and a better one may exist.")
        return
    say(f"The {title} has {len(model):,} trees and {leaves}. The columns that remove most impurity:\n")
    largest = sorted(_importances(model).items(), key=lambda each: -each[1])[:_MOST_IMPORTANCES]
    say_table({"column": [name for name, _ in largest], "share": [f"{share:6.1%}" for _, share in largest]})
    _say_decision(model)


def _say_decision(model: BaseModel) -> None:
    if (fitted := model_of(model)).decision.has_rule:
        say("\n" + word_decision(fitted.decision, list(map(word_value, labels_of(model)))))
    elif fitted.decision.positive is None and not fitted.is_forest and model.tree_.positive is not None:
        rare, usual = (word_value(labels_of(model)[code]) for code in (model.tree_.positive, 1 - model.tree_.positive))
        say(
            f"\nEvery leaf gives the same answer. To act on the risk, say what a missed {rare} costs, as in "
            f"--cost {shlex.quote(f'{rare}:{usual}=5')}, or pass --threshold."
        )


def say_held_out(model: BaseModel) -> None:
    usual = model_of(model).task.baseline_name
    if score := recorded_score(model, "held_out"):
        usual += ", or for its cost the cheapest" * ("cost" in score["scores"])
        source = "on" if score["method"].startswith("the ") else "by"
        say(f"\nHeld-out score, {source} {score['method']}. The baseline always answers the {usual}.\n")
        say_scores(score["scores"], score["baseline"])
    if score := recorded_score(model, "latest"):
        say(f"\nScore on {score['method']}, after a fit on the earlier ones. Go by it if new rows will be later.\n")
        say_scores(score["scores"], score["baseline"])


def say_why_one_leaf(tree: BaseTree, has_one_target: bool) -> None:
    table = getattr(tree, "pruning_table_", None)
    if has_one_target:
        say("\nEvery row has the same target, so there is nothing to split.")
    elif table is not None and (n_leaves := int(table["leaves"][-1])) > 1:
        remedy = "leave out --early-stopping" if tree.early_stopping else "pass --pruning none"
        test = (
            "did clearly better than one leaf on held-out rows"
            if tree.pruning in (None, "cv", "reduced_error")
            else "showed more than chance would"
        )
        say(
            f"\nA tree of {n_leaves:,} leaves grew, but no part of it {test}: the rows are too few, or the columns "
            f"say too little. To see the full tree, {remedy}."
        )
    else:
        say(
            "\nNo split was kept: the rows agree in every input, or no test met the algorithm's limits. "
            "To see the full tree, use --algorithm cart --pruning none, with no other setting."
        )
