"""`sapwood compare`."""

from typing import Annotated, Any

import typer

import sapwood
from sapwood.cli.support import flags
from sapwood.cli.support.deciding import DECIDING, PRIOR
from sapwood.cli.support.output import as_records, say, say_json
from sapwood.cli.support.study import read_with_notes, to_digits


@flags.with_flags(columns={**flags.COLUMNS, **flags.GROUP}, deciding={**DECIDING, **PRIOR}, reading=flags.READING)
def compare(
    data: flags.Data,
    target: flags.Target,
    folds: Annotated[int, typer.Option("--folds", "--cv", metavar="N", min=2, help="How many folds.")] = 5,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="For folds, ties and samples.")] = 0,
    jobs: Annotated[int | None, typer.Option(metavar="N", min=1, help="Threads.  [default: all]")] = None,
    as_json: flags.Json = False,
    *,
    columns: dict[str, Any],
    deciding: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Cross-validate every algorithm on the same folds.

    Examples:
      sapwood compare data.csv --target y
    """
    from sapwood.cli.support.training import as_importances, deciding_for

    cases = as_importances(read_with_notes(data, target, columns, reading).for_folds())
    table = sapwood.compare(
        cases.X,
        cases.y,
        cases.weights,
        task=cases.task,
        cv=folds,
        groups=cases.groups,
        random_state=seed,
        n_jobs=jobs,
        **deciding_for(deciding, cases),
    )
    if as_json:
        say_json(as_records(table))
        return
    scores = ["accuracy", "accuracy_se", "auc", "log_loss"] if cases.is_classes else ["rmse", "rmse_se", "mae", "r2"]
    scores += ["cost", "cost_se"] if "cost" in table else []
    rounded = {name: [to_digits(value, 4) for value in table[name]] for name in (*scores, "leaves")}
    say(repr(type(table)({"model": table["model"], **rounded, "fit_seconds": table["fit_seconds"].round(3)})))
