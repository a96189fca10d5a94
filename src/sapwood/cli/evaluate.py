"""`sapwood evaluate`."""

from typing import Annotated, Any

import typer

import sapwood
from sapwood.cli.support import flags
from sapwood.cli.support.output import say, say_json, say_scores, say_table, tell
from sapwood.cli.support.paths import check_outputs
from sapwood.runtime.kinds import PAGE


def _say_output(result: dict[str, Any], n_rows: int) -> None:
    from sapwood.explain.text.wording import word_value

    usual = "commonest class" if "classes" in result else "mean"
    say(f"Scores for {result['target']!r} on {n_rows:,} rows. The baseline always answers their {usual}.\n")
    say_scores(result["scores"], result["baseline"])
    if classes := result.get("classes"):
        columns: dict[str, Any] = {"true class": [each["class"] for each in classes]}
        columns |= {
            name: [f"{each[name]:.1%}".replace("nan%", "") for each in classes] for name in ("precision", "recall")
        }
        if "confusion" in result:
            for each, counts in zip(classes, result["confusion"].T, strict=True):
                columns[f"answered {word_value(each['class'])}"] = counts if (counts % 1).any() else counts.astype(int)
        say()
        say_table(columns)
        if count := result["rows_of_unknown_classes"]:
            say(f"\nThe model never saw the class of {count:,} of the rows. They count as wrong.")


@flags.with_flags(reading=flags.READING)
def evaluate(
    path: flags.Model,
    data: flags.Data,
    target: Annotated[
        list[str] | None,
        typer.Option("--target", "-t", metavar="COLUMN", help="The right answers.  [default: as in the fit]"),
    ] = None,
    weight: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Each row's weight.  [default: as in the fit, if it is there]")
    ] = None,
    counts: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Each row's cases.  [default: as in the fit, if it is there]")
    ] = None,
    report: flags.Report = None,
    as_json: flags.Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Score a saved model on rows whose answers are known.

    Examples:
      sapwood evaluate model.sapwood test.csv
      sapwood evaluate model.sapwood test.csv --report test.html --json
    """
    from sapwood.cli.support.models import load_model

    check_outputs({"--report": (report, PAGE)}, path, data)
    options = flags.read_options(reading)

    from sapwood.cli.support.scoring import read_known, score_known

    model = load_model(path)
    known = read_known(model, data, options, target, {"weight": weight, "counts": counts})
    results = score_known(model, known)
    if report:
        sapwood.report(model, known.X, known.y, report, sample_weight=known.weights)
    if as_json:
        summary = {"rows": known.n_rows, "notes": known.notes}
        say_json(summary | (results[0] if len(results) == 1 else {"outputs": results}))
        return
    for note in known.notes:
        tell(note)
    for result in results:
        _say_output(result, known.n_rows)
