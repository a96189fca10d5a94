"""`sapwood evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sapwood
from sapwood.cli.support import flags
from sapwood.cli.support.deciding import DECIDING
from sapwood.cli.support.output import as_records, say, say_json, say_scores, say_table, tell
from sapwood.cli.support.paths import check_outputs
from sapwood.runtime.kinds import PAGE, PNG, SVG

if TYPE_CHECKING:
    from sapwood.estimators.base import BaseModel

_TABLES, _MOST_LINES = ("gains", "thresholds", "calibration", "rules"), 21
_LEFT_OUT = "cumulative_rows", "cumulative_cases", "cumulative_rate", "false_negatives", "true_negatives", "ks"
_PICTURES = {".png": PNG, ".svg": SVG}


def _say_output(result: dict[str, Any], n_rows: int) -> None:
    from sapwood.explain.text.wording import word_value

    usual = "commonest class" if "classes" in result else "mean"
    usual += ", or for its cost the cheapest" * ("cost" in result["scores"])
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


def _say_tables(scored: Any, names: list[str]) -> None:
    from sapwood.cli.support.scoring import thinned
    from sapwood.explain.text.wording import word_value

    of = "" if getattr(scored, "positive", None) is None else f" of {word_value(scored.classes.item(scored.positive))}"
    for name in names:
        table = getattr(scored, name)
        say(f"\n{name.title()}{of}:\n")
        table = thinned(table, _MOST_LINES) if name == "thresholds" else table
        say_table(table[[each for each in table if each not in _LEFT_OUT]])


@flags.with_flags(deciding=DECIDING, reading=flags.READING)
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
    tables: Annotated[
        list[str] | None,
        typer.Option(
            "--table", metavar="NAME", help=f"Print one of {', '.join(_TABLES)}. Repeatable.  [default: gains]"
        ),
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", parser=flags.output_path, help="Draw gains, ROC and the rest, as .png or .svg."),
    ] = None,
    report: flags.Report = None,
    as_json: flags.Json = False,
    *,
    deciding: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Score a saved model on rows whose answers are known.

    Examples:
      sapwood evaluate model.sapwood test.csv
      sapwood evaluate model.sapwood test.csv --table rules --plot curves.png
      sapwood evaluate model.sapwood test.csv --report test.html --json
    """
    from sapwood.cli.support.models import load_model

    if unknown := sorted({*(tables or ())} - {*_TABLES}):
        raise typer.BadParameter(f"{unknown[0]!r} is not one of {', '.join(_TABLES)}.", param_hint="--table")
    if (kind := _PICTURES.get(plot.suffix.lower() if plot else ".png")) is None:
        raise typer.BadParameter("The name must end in .png or .svg.", param_hint="--plot")
    check_outputs({"--report": (report, PAGE), "--plot": (plot, kind)}, path, data)
    options = flags.read_options(reading)

    from sapwood.cli.support.scoring import describe, read_known, score_known

    model = load_model(path, deciding=deciding)
    known = read_known(model, data, options, target, {"weight": weight, "counts": counts})
    found = score_known(model, known)
    results = [{"target": name} | describe(each) for name, each in zip(known.y, found, strict=True)]
    rules = _check_tables(model, known, results, tables or [], plot is not None)
    if plot:
        from sapwood.cli.support.pictures import as_file
        from sapwood.runtime.files import replace_file

        replace_file(plot, as_file(found[0].plot(), plot.suffix.lower()[1:]), kind)
    if report:
        sapwood.report(model, known.X, known.y, report, sample_weight=known.weights)
    if as_json:
        summary = {"rows": known.n_rows, "notes": known.notes} | ({"rules": as_records(rules)} if rules else {})
        say_json(summary | (results[0] if len(results) == 1 else {"outputs": results}))
        return
    for note in known.notes:
        tell(note)
    for result, scored in zip(results, found, strict=True):
        _say_output(result, known.n_rows)
        is_short = 0 < len(result.get("gains", ())) <= 2 * _MOST_LINES
        _say_tables(scored, [name for name in tables or ["gains"] * is_short if name != "rules"])
    if rules:
        say(f"\nRules:\n\n{rules!r}\n\nThe stability index is {rules['stability'].sum():.3f}.")


def _check_tables(model: BaseModel, known: Any, results: list[dict[str, Any]], names: list[str], plots: bool) -> Any:
    """Refuse what the model cannot give, before anything is written. Return the rules, if they are asked for."""
    if len(results) > 1 and (plots or "rules" in names):
        raise typer.BadParameter("--plot and --table rules are for a model of one output.")
    if lacking := [name for name in names if name != "rules" and any(name not in each for each in results)]:
        raise typer.BadParameter(f"{lacking[0]} needs two classes, or one named by --positive.", param_hint="--table")
    if "rules" not in names:
        return None
    if not hasattr(model, "rules"):
        raise typer.BadParameter("Rules are those of one tree, not a forest.", param_hint="--table")
    return model.rules(known.X, known.y, known.weights)
