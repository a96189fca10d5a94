"""The arguments and options that commands share."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from sapwood.data.files.options import ReadOptions

Flags = Mapping[str, Any]  # each parameter's annotation; its value is None unless the flag is given
Command = Callable[..., None]


def flag(metavar: str, words: str, *names: str, kind: Any = str) -> Any:
    return Annotated[kind | None, typer.Option(*names, metavar=metavar or None, help=words, show_default=False)]


def option_name(parameter: str) -> str:
    return "--" + parameter.replace("_", "-")


def output_path(text: str) -> Path:
    return Path(text).expanduser()


Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA", help="CSV, Parquet, Excel, JSON Lines, ARFF, LIBSVM, SPSS, Stata or SAS; - is standard input."
    ),
]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `sapwood fit --out` or `model.save`.")]
Target = Annotated[str, typer.Option("--target", "-t", metavar="COLUMN", help="The column to predict.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", parser=output_path, help="Write a page about the model.")
]
TreeNumber = Annotated[int | None, typer.Option("--tree", metavar="N", min=1, help="One tree of a forest, from 1.")]
Depth = Annotated[int | None, typer.Option(metavar="N", min=1, help="Show only the top levels of the tree.")]

READING: Flags = {
    "missing": flag("WORD", "Another word or code that means no value. Repeatable.", kind=list[str]),
    "keep_missing": flag("WORD", "A word such as NA that is a value here. Repeatable.", kind=list[str]),
    "decimal": flag(".|,", "The decimal mark, where 1,234 could be either."),
    "date_order": flag("dmy|mdy|ymd", "Day, month or year first, where 01/02/24 could be any."),
    "last_year": flag("YEAR", "The latest year that two digits can stand for.", kind=int),
    "separator": flag("CHARACTER", "Between fields, or `tab`, or `space` for any white space.  [default: detected]"),
    "encoding": flag("NAME", "Such as utf-8 or cp1252.  [default: detected]"),
    "sheet": flag("NAME", "Of a workbook.  [default: the first with a table]"),
    "no_header": flag("", "Every row is data; the columns are column_1, column_2, ...", "--no-header", kind=bool),
}
COLUMNS: Flags = {
    "task": flag("classification|regression", "[default: regression for fractions or over 20 different numbers]"),
    "weight": flag("COLUMN", "Each row's importance, such as a survey weight or an exposure."),
    "counts": flag("COLUMN", "How many cases each row stands for."),
    "drop": flag("COLUMN", "Leave a column out. Repeatable.", kind=list[str]),
    "use": flag("COLUMN", "Use a column that looks like an identifier. Repeatable.", kind=list[str]),
    "text": flag(
        "COLUMN",
        "Read a column as categories, spelled as they are. Repeatable.",
        "--text",
        "--categorical",
        kind=list[str],
    ),
}
GROUP: Flags = {"group": flag("COLUMN", "Rows with the same value, such as a patient's, are held out together.")}
TIME: Flags = {"time": flag("COLUMN", "Score on the latest rows by this date or number, after a fit on the others.")}


def with_flags(**groups: Flags) -> Callable[[Command], Command]:
    """Add tables of options to a command. Its parameter of each table's name gets those that were given, as a dict."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            for group, flags in groups.items():
                values = {name: arguments.pop(name) for name in flags}
                arguments[group] = {name: value for name, value in values.items() if value is not None}
            command(**arguments)

        own = [each for each in inspect.signature(command).parameters.values() if each.name not in groups]
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for flags in groups.values()
            for name, annotation in flags.items()
        ]
        vars(run)["__signature__"] = inspect.Signature(own + added)
        run.__annotations__ = {each.name: each.annotation for each in own + added}
        return run

    return decorate


def read_options(reading: Mapping[str, Any], text: Any = ()) -> ReadOptions:
    given = dict(reading, text=text)
    if name := given.get("separator"):
        given["separator"] = {"tab": "\t", r"\t": "\t", "space": " "}.get(name, name)
    try:
        return ReadOptions(header=not given.pop("no_header", False), **given)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
