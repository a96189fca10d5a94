"""`sapwood export`."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, NamedTuple

import typer

from sapwood.cli.support import flags
from sapwood.cli.support.deciding import DECIDING, read_class
from sapwood.cli.support.output import tell
from sapwood.cli.support.paths import check_outputs
from sapwood.runtime import kinds
from sapwood.runtime.kinds import Kind


class Format(NamedTuple):
    writer: str  # a function from a model to text or bytes, which is imported only when it is used
    kind: Kind = Kind("", (), b"")  # the files that it may replace: by default, any with its suffix
    options: str = ""  # of the command, which it takes as keywords
    is_of_one_tree: bool = False


FORMATS = {
    ".txt": Format("sapwood.cli.support.pictures:as_text", kinds.OUTLINE, "max_depth", is_of_one_tree=True),
    ".dot": Format("sapwood.cli.support.pictures:as_dot", kinds.DOT, "max_depth", is_of_one_tree=True),
    ".svg": Format("sapwood:export_svg", kinds.SVG, "max_depth", is_of_one_tree=True),
    ".png": Format("sapwood.cli.support.pictures:as_png", kinds.PNG, "max_depth", is_of_one_tree=True),
    ".html": Format("sapwood.cli.support.pictures:as_html", kinds.PAGE, "max_depth", is_of_one_tree=True),
    ".sql": Format("sapwood.export.sql.expression:export_sql", kinds.SQL, "dialect probability_of"),
    ".py": Format("sapwood.export.python.module:export_python", kinds.PYTHON),
    ".onnx": Format("sapwood.export.onnx.model:serialize_onnx", kinds.ONNX),
    ".json": Format("sapwood.export.json:export_json", kinds.JSON),
}


@flags.with_flags(deciding=DECIDING)
def export(
    path: flags.Model,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", parser=flags.output_path, help=" ".join(FORMATS))],
    dialect: Annotated[
        str | None, typer.Option(metavar="NAME", help="For .sql: sqlite, duckdb or postgresql.  [default: sqlite]")
    ] = None,
    probability_of: Annotated[
        str | None, typer.Option(metavar="CLASS", help="For .sql: give this class's probability, as a score.")
    ] = None,
    tree: flags.TreeNumber = None,
    max_depth: flags.Depth = None,
    *,
    deciding: dict[str, Any],
) -> None:
    """Write a saved model as a picture, a query or a program.

    Examples:
      sapwood export model.sapwood --out tree.svg
      sapwood export model.sapwood --out model.sql --dialect postgresql
      sapwood export model.sapwood --out score.sql --probability-of bad
    """
    from sapwood.cli.support.models import labels_of, load_model
    from sapwood.export.file_habits import PREFACE
    from sapwood.export.sql.dialects import DIALECTS
    from sapwood.runtime.files import replace_file

    suffix = out.suffix.lower()
    if suffix not in FORMATS:
        raise typer.BadParameter(f"The name must end in one of {' '.join(FORMATS)}.", param_hint="--out")
    chosen = FORMATS[suffix]
    options = {"dialect": dialect, "probability_of": probability_of, "max_depth": max_depth}
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if others := given.keys() - chosen.options.split():
        raise typer.BadParameter(f"It does not apply to {suffix}.", param_hint=flags.option_name(min(others)))
    if dialect is not None and dialect not in DIALECTS:
        raise typer.BadParameter(f"{dialect!r} is not one of {', '.join(DIALECTS)}.", param_hint="--dialect")
    check_outputs({"--out": (out, chosen.kind)}, path)
    model = load_model(path, tree, chosen.is_of_one_tree, deciding)
    if probability_of is not None:
        given["probability_of"] = read_class(probability_of, labels_of(model), "--probability-of")
    content = resolve_name(chosen.writer)(model, **given)
    replace_file(out, content := content.encode() if isinstance(content, str) else content, chosen.kind)
    tell(f"Wrote {out}.")
    if PREFACE.encode() in content:
        where = {".json": "key `preparation`", ".onnx": "`doc_string`"}.get(suffix, "first comment")
        tell(f"Rows must be prepared as `sapwood predict` would read them. Its {where} says how.")
