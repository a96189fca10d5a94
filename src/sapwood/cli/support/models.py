"""Open a saved model, and tell of a model in words or as JSON."""

from pathlib import Path
from typing import Any

import typer

import sapwood
from sapwood.cli.support.output import as_records, say, say_scores, say_table

_MOST_IMPORTANCES, _MOST_RULES = 20, 1000


def _trees(model: Any) -> list[Any]:
    return getattr(model, "estimators_", [model])


def load_model(path: Path, tree: int | None = None, needs_tree: bool = False) -> Any:
    """The model in a file, or one of its trees."""
    model = sapwood.load(path)
    trees = _trees(model)
    if tree is None and needs_tree and hasattr(model, "estimators_"):
        raise typer.BadParameter(
            f"This takes one tree of the forest. Choose from 1 to {len(trees)}.", param_hint="--tree"
        )
    if tree is not None and tree > len(trees):
        raise typer.BadParameter(f"The model's trees go up to {len(trees)}.", param_hint="--tree")
    return model if tree is None else trees[tree - 1]


def source_of(model: Any) -> dict[str, Any]:
    source = getattr(model, "source_", None)
    return source if isinstance(source, dict) else {}


def _count_leaves(model: Any) -> int:
    return sum(tree.get_n_leaves() for tree in _trees(model))


def _importances(model: Any) -> dict[str, float]:
    return dict(zip(_trees(model)[0].tree_.schema.names, model.feature_importances_, strict=True))


def describe_model(model: Any) -> dict[str, Any]:
    """For `--json`."""
    source = source_of(model)
    has_rules = hasattr(model, "tree_") and model.get_n_leaves() <= _MOST_RULES
    return {
        "estimator": type(model).__name__,
        "task": "classification" if hasattr(model, "classes_") else "regression",
        **{key: source.get(key) for key in ("algorithm", "target", "rows", "held_out", "latest")},
        "classes": getattr(model, "classes_", None),
        "trees": len(_trees(model)),
        "leaves": _count_leaves(model),
        "is_optimal": getattr(model, "is_optimal_", None),
        "importances": _importances(model),
        "parameters": model.get_params(),
        "rules": as_records(model.rules()) if has_rules else None,
    }


def say_model(model: Any, title: str, max_depth: int | None) -> None:
    from sapwood.explain.text.outline import outline

    n_leaves = _count_leaves(model)
    leaves = "1 leaf" if n_leaves == 1 else f"{n_leaves:,} leaves"
    if hasattr(model, "tree_"):
        pruning = f" (pruning: {model.pruning})" if getattr(model, "pruning", None) else ""
        say(f"The {title} has {leaves}{pruning}:\n\n{outline(model, max_depth)}")
        if getattr(model, "_optimal_leaves", None) == 0:
            say("\nThe search stopped early. This is the best tree that it found, and a better one may exist.")
        return
    say(f"The {title} has {len(model):,} trees and {leaves}. The columns that remove most impurity:\n")
    largest = sorted(_importances(model).items(), key=lambda each: -each[1])[:_MOST_IMPORTANCES]
    say_table({"column": [name for name, _ in largest], "share": [f"{share:6.1%}" for _, share in largest]})


def say_held_out(model: Any) -> None:
    from sapwood.analysis.held_out import recorded_score

    usual = "commonest class" if hasattr(model, "classes_") else "mean"
    if score := recorded_score(model, "held_out"):
        source = "on" if score["method"].startswith("the ") else "by"
        say(f"\nHeld-out score, {source} {score['method']}. The baseline always answers the {usual}.\n")
        say_scores(score["scores"], score["baseline"])
    if score := recorded_score(model, "latest"):
        say(f"\nScore on {score['method']}, after a fit on the earlier ones. Go by it if new rows will be later.\n")
        say_scores(score["scores"], score["baseline"])


def say_why_one_leaf(tree: Any, has_one_target: bool) -> None:
    table = getattr(tree, "pruning_table_", None)
    if has_one_target:
        say("\nEvery row has the same target, so there is nothing to split.")
    elif table is not None and (n_leaves := int(table["leaves"][-1])) > 1:
        is_stopped = getattr(tree, "early_stopping", False)
        remedy = "leave out --early-stopping" if is_stopped else "pass --pruning none"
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
