"""`sapwood threshold`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sapwood.cli.support import flags
from sapwood.cli.support.deciding import DECIDING
from sapwood.cli.support.output import say, say_json, tell
from sapwood.cli.support.paths import check_outputs
from sapwood.runtime.kinds import MODEL

_AIMS = {
    "recall": flags.flag("SHARE", "Find at least this share of the class of interest.", kind=float),
    "precision": flags.flag("SHARE", "At least this share of the flagged rows must be of that class.", kind=float),
    "share": flags.flag("SHARE", "Flag at most this share of the rows.", kind=float),
}


@flags.with_flags(aim=_AIMS, deciding={name: DECIDING[name] for name in ("pos_label", "costs")}, reading=flags.READING)
def threshold(
    path: flags.Model,
    data: flags.Data,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="MODEL", parser=flags.output_path, help="Save the model with it."),
    ] = None,
    target: Annotated[
        str | None,
        typer.Option("--target", "-t", metavar="COLUMN", help="The right answers.  [default: as in the fit]"),
    ] = None,
    as_json: flags.Json = False,
    *,
    aim: dict[str, Any],
    deciding: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Choose a threshold on held-out rows, by default the cheapest.

    Examples:
      sapwood threshold model.sapwood validation.csv --recall 0.8 --out strict.sapwood
    """
    from sapwood.analysis.thresholds import find_threshold
    from sapwood.cli.support.models import labels_of, load_model
    from sapwood.cli.support.scoring import read_known
    from sapwood.explain.interest import word_decision
    from sapwood.explain.text.wording import word_value
    from sapwood.model.estimator import model_of

    check_outputs({"--out": (out, MODEL)}, path, data)
    model = load_model(path, deciding=deciding)
    labels, known = (
        labels_of(model),
        read_known(model, data, flags.read_options(reading), [target] if target else None, {}),
    )
    chosen, figures = find_threshold(model, (known.X, known.y, known.weights), aim)
    decision = model_of(chosen).decision
    if out:
        chosen.save(out)
    if as_json:
        return say_json(
            {
                "threshold": decision.threshold,
                "positive": labels[decision.positive or 0],
                **figures,
                "notes": known.notes,
            }
        )
    for note in known.notes:
        tell(note)
    say(word_decision(decision, list(map(word_value, labels))))
    words = "It flags {share:.1%} of these rows, with a precision of {precision:.1%} and a recall of {recall:.1%}."
    say(words.format(**figures).replace("nan%", "nothing"))
    tell(
        f"Saved the model as {out}."
        if out
        else f"To use it, pass --threshold {decision.threshold}, or save it with --out."
    )
