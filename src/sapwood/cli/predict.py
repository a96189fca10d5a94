"""`sapwood predict`."""

import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sapwood.cli.support import flags
from sapwood.cli.support.deciding import DECIDING
from sapwood.cli.support.output import tell
from sapwood.cli.support.paths import check_outputs
from sapwood.runtime.kinds import ANSWERS, PACKED, plain_suffix

if TYPE_CHECKING:
    from sapwood.cli.support.writing import Writer
    from sapwood.data.unseen import Unseen
    from sapwood.estimators.base import BaseModel
    from sapwood.model.fitted import FittedModel

_SEPARATORS = {".tsv": "\t", ".jsonl": None, ".ndjson": None}
_BINARY = ".parquet", ".xlsx"
_NOT_WRITTEN = ".xls", ".ods", ".arff", ".json", ".zip", ".sav", ".dta", ".sas7bdat"
_MOST_ANSWER_CELLS = 2**22


def _open_output(out: Path | None, stack: ExitStack) -> Any:
    from sapwood.runtime.files import replacing

    if out is None:
        return sys.stdout.buffer
    file = stack.enter_context(replacing(out, ANSWERS))
    if out.suffix.lower() not in PACKED:
        return file
    from xopen import xopen

    return stack.enter_context(xopen(file, "wb", format=out.suffix.lower()[1:], threads=0))


def _choose_format(out: Path | None, as_json: bool) -> str:
    suffix = plain_suffix(out) if out else ""
    if (suffix in _NOT_WRITTEN and not (as_json and suffix == ".json")) or (as_json and suffix in _BINARY):
        words = (
            "--json writes JSON Lines" if as_json else "Answers are written as .csv, .tsv, .jsonl, .parquet or .xlsx"
        )
        raise typer.BadParameter(f"{words}, not {suffix}.", param_hint="--out")
    if out and suffix in _BINARY and out.suffix.lower() in PACKED:
        raise typer.BadParameter(f"A {suffix} file is compressed already. Leave out {out.suffix}.", param_hint="--out")
    return ".jsonl" if as_json else suffix


def _open_writer(out: Path | None, suffix: str, verbatim: bool, stack: ExitStack) -> Writer:
    from sapwood.cli.support.writing import ParquetWriter, RowWriter, WorkbookWriter

    file = _open_output(out, stack)
    if suffix not in _BINARY:
        return RowWriter(file, _SEPARATORS.get(suffix, ","), guards=not verbatim)
    writer = (
        ParquetWriter(file) if suffix == ".parquet" else WorkbookWriter(file, stack.enter_context(TemporaryDirectory()))
    )
    return stack.enter_context(closing(writer))


def _answer(model: FittedModel, matrix: Any, with_shares: bool) -> dict[str, Any]:
    import numpy as np
    import polars as pl

    task, means, columns = model.task, np.empty((0, len(model.task.of_slots))), {}
    codes = [np.empty(0, int)] * task.count
    if matrix is not None:
        if task.classes and not with_shares:
            codes = model.choices(matrix)
        else:
            means = model.mean(matrix)
            codes = list(map(model.decision.choose, task.split(means)))
    for output, own in enumerate(task.split(means)):
        output_name = task.names[output] if task.names else output + 1
        tag = f"_{output_name}" if task.count > 1 else ""
        if not task.classes:
            columns[f"prediction{tag}"] = pl.Series(own[:, 0])
            continue
        labels = pl.Series(task.classes[output].tolist())
        columns[f"prediction{tag}"] = labels.gather(codes[output])
        if with_shares:
            names = labels.cast(pl.String)
            columns |= {f"probability{tag}_{name}": pl.Series(own[:, code]) for code, name in enumerate(names)}
    return columns


def _extras(estimator: BaseModel, leaf: bool, explain: bool, interval: float | None) -> Callable[[Any], dict[str, Any]]:
    """Check what else is asked for, and return what gives its columns for some encoded rows, or for None."""
    import polars as pl

    from sapwood.analysis.intervals import Intervals
    from sapwood.explain.text.reasons import explain_paths
    from sapwood.explain.text.votes import explain_votes
    from sapwood.model.estimator import model_of, view_of

    model, intervals = model_of(estimator), None if interval is None else Intervals(estimator, interval)
    if leaf and model.is_forest:
        raise typer.BadParameter("A row has a leaf in each tree of a forest. Leave it out.", param_hint="--leaf")

    def columns_of(matrix: Any) -> dict[str, Any]:
        columns, is_empty = dict[str, Any](), matrix is None
        if intervals:
            ends: Any = ([], []) if is_empty else intervals.of(matrix)
            columns |= {name: pl.Series(end, dtype=pl.Float64) for name, end in zip(("low", "high"), ends, strict=True)}
        if leaf:
            columns["leaf"] = pl.Series(
                [] if is_empty else model.ensemble.leaves(matrix, model.n_jobs)[:, 0], dtype=pl.Int64
            )
        if explain:
            word = partial(explain_votes, model) if model.is_forest else partial(explain_paths, view_of(estimator, ""))
            texts = pl.Series([] if is_empty else list(word(matrix)), dtype=pl.String)
            columns["reasons"] = texts.str.replace_all(r"(because|:)\n\s*", "$1 ").str.replace_all(r"\n\s*", "; ")
        return columns

    return columns_of


def _count_unseen(X: dict[str, Any], unseen: Unseen) -> None:
    import polars as pl

    values = X[unseen.column.name].cast(pl.String).drop_nulls()
    new = values.filter(~values.is_in(pl.Series(unseen.column.levels, dtype=pl.String).implode()))
    unseen.add(dict(new.alias("value").value_counts().iter_rows()), len(values))


@flags.with_flags(deciding=DECIDING, reading=flags.READING)
def predict(
    path: flags.Model,
    data: flags.Data,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out",
            "-o",
            metavar="FILE",
            parser=flags.output_path,
            help=".parquet, .xlsx; or .csv, .tsv or .jsonl, perhaps with .gz.",
        ),
    ] = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", "--proba", help="Add each class's probability.")
    ] = False,
    leaf: Annotated[bool, typer.Option("--leaf", help="Add the number of a tree's leaf.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Add the reasons, in words.")] = False,
    interval: Annotated[
        float | None,
        typer.Option(metavar="LEVEL", help="Add an interval, such as 0.9: for the number, or for a leaf's rate."),
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Carry a column of the input along. Repeatable.")
    ] = None,
    keep_all: Annotated[bool, typer.Option("--keep-all", help="Carry every column along.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Write JSON Lines.")] = False,
    verbatim: Annotated[
        bool, typer.Option("--verbatim", help="Put no apostrophe before text that a spreadsheet would run.")
    ] = False,
    jobs: Annotated[int | None, typer.Option(metavar="N", min=1, help="Threads.  [default: all]")] = None,
    *,
    deciding: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Answer each row of a file of any size, in order, as CSV.

    Examples:
      sapwood predict model.sapwood new.csv --out answers.csv
      sapwood predict model.sapwood new.xlsx --keep id --probabilities
      cat new.csv | sapwood predict model.sapwood - | head
    """
    from sapwood.cli.support.models import load_model

    out = None if str(out) == "-" else out
    check_outputs({"--out": (out, ANSWERS)}, path, data)
    suffix, options = _choose_format(out, as_json), flags.read_options(reading)

    from sapwood.data.files.fitted import ModelReader
    from sapwood.data.files.formats import open_batches
    from sapwood.data.files.headers import find_columns
    from sapwood.data.unseen import Unseen
    from sapwood.model.estimator import model_of
    from sapwood.runtime.progress import Progress

    estimator = load_model(path, deciding=deciding).set_params(n_jobs=jobs)
    model, n_empty = model_of(estimator), 0
    if probabilities and not model.classes:
        raise typer.BadParameter("This model predicts numbers, which have none.", param_hint="--probabilities")
    extras = _extras(estimator, leaf, explain, interval) if leaf or explain or interval is not None else None
    reader = ModelReader(estimator, data, options, keep or ())
    step = max(_MOST_ANSWER_CELLS // (len(model.task.of_slots) if probabilities else 1), 1)
    unseen = [Unseen(column) for column in compress(model.schema.columns, model.tested()) if column.holds == "text"]
    with ExitStack() as stack:
        batches = stack.enter_context(open_batches(data, reader.origin))
        writer = _open_writer(out, suffix, verbatim, stack)
        progress = stack.enter_context(Progress("Predicting"))
        for number, batch in enumerate(part for whole in batches for part in whole.parts(step)):
            if number == 0:
                carried = list(batch.columns) if keep_all else find_columns(keep or [], batch)
            elif keep_all and (late := [name for name in batch.columns if name not in carried]):
                raise ValueError(
                    f"{reader.origin.name} has a column {late[0]!r} that its first rows lack, so --keep-all would "
                    "lose it. Add it to the first row, or choose columns with --keep."
                )
            n_empty += int(batch.empty_rows().sum())
            X = reader.inputs(batch)
            matrix = model.ensemble.encode(X, warns=False) if len(batch) else None
            answers = _answer(model, matrix, probabilities) | (extras(matrix) if extras else {})
            if clash := answers.keys() & set(carried):
                raise ValueError(
                    f"{reader.origin.name} has a column {min(clash)!r} already. Rename it, or leave it out."
                )
            writer.write({name: batch.columns[name] for name in carried} | answers)
            for each in unseen:
                _count_unseen(X, each)
            progress.show(reader.origin.share_read())
    for note in *reader.notes, *writer.notes():
        tell(note)
    if n_empty:
        tell(f"Every cell is empty in {n_empty:,} of the rows. They got the answer for a row with no values.")
    for each in unseen:
        if each.n_unseen:
            tell(each.word())
