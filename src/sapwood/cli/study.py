"""`sapwood compare`, `rank` and `steps`: commands that study a table and save no model."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import sapwood
from sapwood.cli import flags
from sapwood.cli.algorithms import SETTINGS, AlgorithmName, check_settings
from sapwood.cli.output import as_records, say, say_json, say_table, tell
from sapwood.cli.paths import check_outputs

if TYPE_CHECKING:
    from sapwood.cli.cases import Cases


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def _read(data: str, target: str, columns: dict[str, Any], reading: dict[str, Any]) -> "Cases":
    from sapwood.cli.cases import read_cases

    check_outputs({}, data)
    cases = read_cases(data, target, columns, reading)
    for note in cases.notes:
        tell(note)
    tell(f"The task is {cases.task}.")
    return cases


@flags.with_flags(columns={**flags.COLUMNS, **flags.GROUP}, reading=flags.READING)
def compare(
    data: flags.Data,
    target: flags.Target,
    folds: Annotated[int, typer.Option("--folds", "--cv", metavar="N", min=2, help="How many folds.")] = 5,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="For folds, ties and samples.")] = 0,
    jobs: Annotated[int | None, typer.Option(metavar="N", min=1, help="Threads.  [default: all]")] = None,
    as_json: flags.Json = False,
    *,
    columns: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Cross-validate every algorithm on the same folds.

    Examples:
      sapwood compare data.csv --target y
    """
    from sapwood.cli.training import as_importances

    cases = as_importances(_read(data, target, columns, reading).for_folds())
    table = sapwood.compare(
        cases.X, cases.y, cases.weights, task=cases.task, cv=folds, groups=cases.groups, random_state=seed, n_jobs=jobs
    )
    if as_json:
        say_json(as_records(table))
        return
    scores = ["accuracy", "accuracy_se", "auc", "log_loss"] if cases.is_classes else ["rmse", "rmse_se", "mae", "r2"]
    rounded = {name: [_rounded(value, 4) for value in table[name]] for name in (*scores, "leaves")}
    say(repr(type(table)({"model": table["model"], **rounded, "fit_seconds": table["fit_seconds"].round(3)})))


@flags.with_flags(columns=flags.COLUMNS, reading=flags.READING)
def rank(
    data: flags.Data,
    target: flags.Target,
    as_json: flags.Json = False,
    *,
    columns: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Rank the columns by information gain, with their gain ratios.

    For a regression, the gain is the squared error that a column's best test removes.

    Examples:
      sapwood rank data.csv --target y
      sapwood rank planets.csv --target habitable --counts count
    """
    cases = _read(data, target, columns, reading)
    criterion = "entropy" if cases.is_classes else "squared_error"
    table = sapwood.split_table(cases.X, cases.y, cases.total_weights, criterion=criterion)
    table = table[(-table["gain"]).argsort(kind="stable")]
    measures = ["gain", "gain_ratio", "split_information"] if cases.is_classes else ["gain"]
    if as_json:
        say_json(as_records(table[["column", *measures, "test"]]))
        return
    tests = [test if len(test) <= 60 else test[:59] + "…" for test in table["test"]]
    rounded = {name: [f"{_rounded(value, 5):.12g}" for value in table[name]] for name in measures}
    say_table({"column": table["column"], **rounded, "test": tests})


@flags.with_flags(columns=flags.COLUMNS, settings=SETTINGS, reading=flags.READING)
def steps(
    data: flags.Data,
    target: flags.Target,
    algorithm: AlgorithmName = "cart",
    max_nodes: Annotated[int, typer.Option(metavar="N", min=1, help="How many nodes, level by level.")] = 15,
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
    from sapwood.cli.training import prepare

    if algorithm == "cart":
        settings.setdefault("pruning", "none")
    model = check_settings(algorithm, settings)
    if hasattr(model, "n_estimators"):
        raise typer.BadParameter("The steps are those of one tree, not a forest.", param_hint="--algorithm")
    if algorithm == "optimal" or getattr(model, "oblique", False):
        raise typer.BadParameter("Optimal and oblique trees are not found one column at a time, so they have no steps.")
    cases = _read(data, target, columns, reading).for_folds()
    model = prepare(algorithm, settings, cases)
    model.fit(cases.X, cases.y, cases.weights, groups=cases.groups)
    document = sapwood.worked_steps(model, cases.X, cases.y, cases.weights, max_nodes=max_nodes)
    if as_json:
        say_json({"text": str(document), "markdown": document.markdown()})
    else:
        say(document.markdown() if markdown else document)
