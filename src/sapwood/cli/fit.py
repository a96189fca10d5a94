"""`sapwood fit`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sapwood.cli.export import FORMATS
from sapwood.cli.support import flags
from sapwood.cli.support.algorithms import ALGORITHMS, SETTINGS, AlgorithmName, check_settings
from sapwood.cli.support.output import say, say_json, tell, unless_closed
from sapwood.cli.support.paths import check_outputs
from sapwood.runtime.kinds import MODEL, PAGE, plain_suffix

if TYPE_CHECKING:
    from sapwood.cli.support.dataset import Cases
    from sapwood.estimators.base import BaseModel

_MOST_LEAVES_SHOWN, _TOP_LEVELS = 60, 3
_TABLES = ".csv", ".tsv", ".xlsx", ".parquet", ".jsonl", ".arff"


def _say_cases(cases: Any, is_task_given: bool, has_files: bool) -> None:
    """With files to write, the fit goes on after its reader has gone. The next words then find the pipe closed."""
    with unless_closed() if has_files else nullcontext():
        _say_reading(cases, is_task_given)


def _say_reading(cases: Any, is_task_given: bool) -> None:
    say(f"Read {cases.source['rows_read']:,} rows.\n")
    cases.say_columns()
    say()
    for note in cases.notes:
        say(note)
    if cases.is_classes:
        count = cases.y.n_unique()
        answers, other = "one class" if count == 1 else f"{count:,} classes", "regression"
    else:
        answers, other = "numbers", "classification"
    hint = f" Pass --task {other} to change that." if cases.y.dtype.is_numeric() and not is_task_given else ""
    say(f"The task is {cases.task}: {cases.source['target']!r} holds {answers}.{hint}\n")


def _say_fitted(model: BaseModel, title: str, cases: Cases) -> None:
    from sapwood.cli.support.models import say_held_out, say_model, say_why_one_leaf
    from sapwood.estimators.base_tree import BaseTree

    is_large = isinstance(model, BaseTree) and model.get_n_leaves() > _MOST_LEAVES_SHOWN
    say_model(model, title, _TOP_LEVELS if is_large else None)
    if is_large:
        say("Those are the top levels. `sapwood show` prints the whole of a saved tree.")
    if isinstance(model, BaseTree) and model.get_n_leaves() == 1:
        say_why_one_leaf(model, cases.y.n_unique() == 1)
    say_held_out(model)
    if model.source_["held_out"] is None:
        say("\nThere are too few rows to hold any out for a score.")


@flags.with_flags(columns={**flags.COLUMNS, **flags.GROUP, **flags.TIME}, settings=SETTINGS, reading=flags.READING)
def fit(
    data: flags.Data,
    target: flags.Target,
    algorithm: AlgorithmName = "cart",
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="MODEL", parser=flags.output_path, help="Save the model.")
    ] = None,
    report: flags.Report = None,
    as_json: flags.Json = False,
    scheduler: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", help="Fit on a Dask cluster. DATA may then be a folder, or a pattern in quotes."
        ),
    ] = None,
    *,
    columns: dict[str, Any],
    settings: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Fit a tree or a forest, and score it on held-out rows.

    Examples:
      sapwood fit data.csv --target y
      sapwood fit sales.xlsx --target price --drop notes --report price.html
      sapwood fit loans.csv --target status --cost bad:good=5
      sapwood fit data.csv.gz --target y --algorithm forest --out model.sapwood
      sapwood fit 'sales/*.parquet' --target y --scheduler tcp://localhost:8786
    """
    from sapwood.cli.support.models import describe_model

    if out and (suffix := plain_suffix(out)) in (*_TABLES, *FORMATS):
        raise typer.BadParameter(
            f"A model is not a {suffix} file. Name it model.sapwood, say, and then use `sapwood export`.",
            param_hint="--out",
        )
    outputs = {"--out": (out, MODEL), "--report": (report, PAGE)}
    check_outputs(outputs, data)
    check_settings(algorithm, settings)
    has_files = bool(out or report)

    from sapwood.analysis.intervals import record_errors
    from sapwood.cli.support.dataset import read_cases
    from sapwood.cli.support.training import fit_and_score, prepare

    if scheduler:
        from sapwood.cli.support.cluster import ClusterCases, settings_for_cluster
        from sapwood.data.files.chunks import list_files
        from sapwood.learn.dask.cluster import connect

        files = list_files(data)
        check_outputs(outputs, *files)
        settings = settings_for_cluster(algorithm, settings)
        with connect(scheduler):
            on_cluster = ClusterCases(data, files, target, columns, reading)
            cases = on_cluster.sample
            model = prepare(algorithm, settings, cases)
            scored, held_out = on_cluster.fit_and_score(model)
        if not as_json:
            _say_cases(cases, "task" in columns, has_files)  # only now is every row counted
    else:
        cases = read_cases(data, target, columns, reading).for_folds()
        model = prepare(algorithm, settings, cases)
        if not as_json:
            _say_cases(cases, "task" in columns, has_files)
        scored, held_out = fit_and_score(model, cases), None
    records = {key: score and score.as_record() for key, score in scored._asdict().items()}
    model.source_ = cases.source | {"algorithm": algorithm} | records
    if errors := scored.held_out and record_errors(scored.held_out.evaluation):
        model.source_["errors"] = errors
    if out:
        model.save(out)
    if report:
        from sapwood.analysis.report.page import write_report

        if held_out:
            write_report(model, (held_out.X, held_out.y, held_out.weights), report, held_out=True)
        else:
            of_fit = scored.held_out.evaluation if scored.held_out else None
            write_report(model, (cases.X, cases.y, cases.weights), report, of_fit=of_fit)
    if as_json:
        written = {"model_file": out, "report_file": report}
        say_json(describe_model(model) | {"columns": cases.columns, "notes": cases.notes} | written)
        return
    _say_fitted(model, ALGORITHMS[algorithm].title, cases)
    tell(f"\nSaved the model as {out}." if out else "\nThe model was not saved. To keep it, pass --out MODEL.")
    if report:
        tell(f"Wrote the report {report}.")
