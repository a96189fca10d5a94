"""`sapwood steps`."""

from typing import Annotated, Any

import typer

import sapwood
from sapwood.cli.support import flags
from sapwood.cli.support.algorithms import SETTINGS, AlgorithmName, check_settings
from sapwood.cli.support.output import say, say_json
from sapwood.cli.support.study import read_with_notes


@flags.with_flags(columns=flags.COLUMNS, settings=SETTINGS, reading=flags.READING)
def steps(
    data: flags.Data,
    target: flags.Target,
    algorithm: AlgorithmName = "cart",
    max_nodes: Annotated[int, typer.Option(metavar="N", min=1, help="How many nodes, level by level.")] = 15,
    subsets: Annotated[
        bool, typer.Option("--subsets", help="List every subset of a small column's categories.")
    ] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown, with formulas in LaTeX.")] = False,
    as_json: flags.Json = False,
    *,
    columns: dict[str, Any],
    settings: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Show the calculation at each node, as one would do it by hand.

    A CART tree is shown as it grows, unless --pruning is given.

    Examples:
      sapwood steps tennis.csv --target play --algorithm id3
      sapwood steps data.csv --target y --criterion entropy --markdown
    """
    from sapwood.cli.support.training import prepare
    from sapwood.estimators.base_tree import BaseTree
    from sapwood.estimators.optimal import BaseOptimalTree

    if algorithm == "cart":
        settings.setdefault("pruning", "none")
    model = check_settings(algorithm, settings)
    if not isinstance(model, BaseTree):
        raise typer.BadParameter("The steps are those of one tree, not a forest.", param_hint="--algorithm")
    if isinstance(model, BaseOptimalTree) or model.oblique:
        raise typer.BadParameter("Optimal and oblique trees are not found one column at a time, so they have no steps.")
    cases = read_with_notes(data, target, columns, reading).for_folds()
    model = prepare(algorithm, settings, cases)
    model.fit(cases.X, cases.y, cases.weights, groups=cases.groups)
    document = sapwood.worked_steps(model, cases.X, cases.y, cases.weights, max_nodes=max_nodes, subsets=subsets)
    if as_json:
        say_json({"text": str(document), "markdown": document.markdown()})
    else:
        say(document.markdown() if markdown else document)
