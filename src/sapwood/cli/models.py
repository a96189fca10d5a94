"""Open a saved model, and tell of a model in words or as JSON."""

from pathlib import Path
from typing import Any

import typer

import sapwood
from sapwood.cli.output import as_records, say, say_scores, say_table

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
        **{key: source.get(key) for key in ("algorithm", "target", "rows", "held_out")},
        "classes": getattr(model, "classes_", None),
        "trees": len(_trees(model)),
        "leaves": _count_leaves(model),
        "is_optimal": getattr(model, "is_optimal_", None),
        "importances": _importances(model),
        "parameters": model.get_params(),
        "rules": as_records(model.rules()) if has_rules else None,
    }


def say_model(model: Any, title: str, max_depth: int | None) -> None:
    from sapwood.explain.outline import outline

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
    score = source_of(model).get("held_out")
    if isinstance(score, dict) and {"method", "scores", "baseline"} <= set(score):
        usual = "commonest class" if hasattr(model, "classes_") else "mean"
        say(f"\nHeld-out score, by {score['method']}. The baseline always answers the {usual}.\n")
        say_scores(score["scores"], score["baseline"])
