"""`sapwood export`."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, NamedTuple

import typer

from sapwood.cli.support import flags
from sapwood.cli.support.output import tell
from sapwood.cli.support.paths import check_outputs
from sapwood.runtime import kinds
from sapwood.runtime.kinds import Kind


class Format(NamedTuple):
    writer: str  # a function from a model to text or bytes, which is imported only when it is used
    kind: Kind = Kind("", (), b"")  # the files that it may replace: by default, any with its suffix
    option: str | None = None  # the option of the command that it takes as a keyword, if any
    is_of_one_tree: bool = False


FORMATS = {
    ".txt": Format("sapwood.cli.support.pictures:as_text", kinds.OUTLINE, "max_depth", is_of_one_tree=True),
    ".dot": Format("sapwood.cli.support.pictures:as_dot", kinds.DOT, "max_depth", is_of_one_tree=True),
    ".svg": Format("sapwood:export_svg", kinds.SVG, "max_depth", is_of_one_tree=True),
    ".png": Format("sapwood.cli.support.pictures:as_png", kinds.PNG, "max_depth", is_of_one_tree=True),
    ".html": Format("sapwood.cli.support.pictures:as_html", kinds.PAGE, "max_depth", is_of_one_tree=True),
    ".sql": Format("sapwood.export.sql.expression:export_sql", kinds.SQL, "dialect"),
    ".py": Format("sapwood.export.python.module:export_python", kinds.PYTHON),
    ".onnx": Format("sapwood.export.onnx.model:serialize_onnx", kinds.ONNX),
    ".json": Format("sapwood.export.json:export_json", kinds.JSON),
}


def export(
    path: flags.Model,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", parser=flags.output_path, help=" ".join(FORMATS))],
    dialect: Annotated[
        str | None, typer.Option(metavar="NAME", help="For .sql: sqlite, duckdb or postgresql.  [default: sqlite]")
    ] = None,
    tree: flags.TreeNumber = None,
    max_depth: flags.Depth = None,
) -> None:
    """Write a saved model as a picture, a query or a program.

    Examples:
      sapwood export model.sapwood --out tree.svg
      sapwood export model.sapwood --out model.sql --dialect postgresql
    """
    from sapwood.cli.support.models import load_model
    from sapwood.export.file_habits import PREFACE
    from sapwood.export.sql.dialects import DIALECTS
    from sapwood.runtime.files import replace_file

    suffix = out.suffix.lower()
    if suffix not in FORMATS:
        raise typer.BadParameter(f"The name must end in one of {' '.join(FORMATS)}.", param_hint="--out")
    chosen = FORMATS[suffix]
    given = {name: value for name, value in {"dialect": dialect, "max_depth": max_depth}.items() if value is not None}
    if others := given.keys() - {chosen.option}:
        raise typer.BadParameter(f"It does not apply to {suffix}.", param_hint=flags.option_name(min(others)))
    if dialect is not None and dialect not in DIALECTS:
        raise typer.BadParameter(f"{dialect!r} is not one of {', '.join(DIALECTS)}.", param_hint="--dialect")
    check_outputs({"--out": (out, chosen.kind)}, path)
    content = resolve_name(chosen.writer)(load_model(path, tree, chosen.is_of_one_tree), **given)
    replace_file(out, content := content.encode() if isinstance(content, str) else content, chosen.kind)
    tell(f"Wrote {out}.")
    if PREFACE.encode() in content:
        where = {".json": "key `preparation`", ".onnx": "`doc_string`"}.get(suffix, "first comment")
        tell(f"Rows must be prepared as `sapwood predict` would read them. Its {where} says how.")
