"""`sapwood demo`."""

from itertools import chain, count
from pathlib import Path
from textwrap import fill
from typing import Annotated

import typer

from sapwood.cli.support.output import say

_TITLE = "Who survived the Titanic? A Sapwood demo"
_CREDIT = "Data by Frank E. Harrell Jr. and Thomas Cason, from the Encyclopedia Titanica."
_GLOSSARY = {"pclass": "the class of travel, 1 to 3", "sibsp": "siblings and spouses aboard"}


def _is_free(path: Path) -> bool:
    """Whether nothing is there, or only an earlier demo's report."""
    if not path.is_file():
        return not (path.exists() or path.is_symlink())
    try:
        with path.open("rb") as file:
            return f"<title>{_TITLE}</title>".encode() in file.read(500)
    except OSError:
        return False


def _choose_path(asked: Path | None) -> Path:
    if asked is None:
        names = chain(["sapwood-demo.html"], (f"sapwood-demo-{number}.html" for number in count(2)))
        return next(filter(_is_free, map(Path, names)))
    if not _is_free(path := asked.expanduser()):
        raise typer.BadParameter(f"{asked} exists, and is not a demo's report. Choose another.", param_hint="--report")
    if not path.parent.is_dir():
        raise typer.BadParameter(f"There is no folder {asked.parent}. Create it first.", param_hint="--report")
    return path


def demo(
    path: Annotated[
        Path | None,
        typer.Option("--report", metavar="FILE.html", help="Where to write the report.  [default: sapwood-demo.html]"),
    ] = None,
) -> None:
    """Fit a tree and a forest to the Titanic's passengers, and write a report.

    Examples:
      sapwood demo --report titanic.html
    """
    import numpy as np
    from sklearn.model_selection import train_test_split

    from sapwood import DecisionTreeClassifier, RandomForestClassifier, evaluate
    from sapwood.analysis.report.page import report
    from sapwood.datasets import load_titanic
    from sapwood.explain.text.outline import outline

    path = _choose_path(path)
    X, y = load_titanic(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.25, stratify=y, random_state=0)
    say(f"Who survived the Titanic?\n{_CREDIT}\n")
    say(
        fill(
            f"The table has {len(X):,} passengers and {len(X.columns)} columns ({', '.join(X.columns)}). "
            f"It goes in as it is, with its text and its {np.isnan(X['age']).sum()} blank ages. "
            f"The models learn from {len(y_train)} passengers, and the other {len(y_test)} are held out.",
            width=79,
        )
    )

    tree = DecisionTreeClassifier(max_leaf_nodes=6, min_samples_leaf=10, category_penalty=True).fit(X_train, y_train)
    say(f"\nA small tree:\n\n{outline(tree)}\n")
    asked = {node.condition.column.name for node in tree.tree_.root.walk() if node.condition}
    if notes := [f"{name}: {meaning}" for name, meaning in _GLOSSARY.items() if name in asked]:
        say(f"({'; '.join(notes)})\n")

    forest = RandomForestClassifier(random_state=0).fit(X_train, y_train)
    of_tree, of_forest = (evaluate(model, X_test, y_test) for model in (tree, forest))
    scores = {
        f'always answering "{tree.classes_[of_tree.usual.argmax()]}"': of_tree.baseline["accuracy"],
        "the small tree": of_tree.scores["accuracy"],
        f"a forest of {len(forest.estimators_)} trees": of_forest.scores["accuracy"],
    }
    say(f"Right answers for the {len(y_test)} held-out passengers:\n")
    for name, score in scores.items():
        say(f"  {name:<26}{score:.1%}")

    try:
        written = report(tree, X_test, y_test, path, title=_TITLE)
    except OSError as error:
        raise typer.BadParameter(str(error), param_hint="--report") from None
    say(f"\nTo explore the small tree, open its report in a browser:\n\n  {written}")
