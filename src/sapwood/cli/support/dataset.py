"""Read a file as cases to learn from: inputs, a target and perhaps weights, without what would mislead a model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import typer

from sapwood.cli.support.flags import read_options
from sapwood.cli.support.output import say_table
from sapwood.cli.support.roles import (
    SUBJECT,
    assign_roles,
    describe_columns,
    find_counts,
    find_dropped_subjects,
    join_groups,
)
from sapwood.data.files.batches import Batch, Cells, Origin
from sapwood.data.files.columns import Converter, Spelling, tidy
from sapwood.data.files.fitted import describe_spellings, name_of
from sapwood.data.files.formats import read_whole
from sapwood.data.files.headers import find_columns
from sapwood.data.files.learning import learn_spellings
from sapwood.data.files.libsvm import LABEL
from sapwood.data.files.options import MISSING
from sapwood.data.identifiers import is_subject_name
from sapwood.data.schema import Holds
from sapwood.data.targets import guess_task

_MOST_CLASSES = 100
_MOST_COPIES, _FEWEST_COPIES = 2**18, 5


@dataclass(frozen=True)
class Cases:
    X: Any  # a dict of series, or a sparse matrix
    y: pl.Series
    weights: Any
    counts: Any
    groups: Any  # a number for each row
    times: pl.Series | None  # of --time
    grouped_by: list[str]  # the columns that make the groups: --group, and then the coarsest first
    is_classes: bool
    columns: list[dict[str, Any]]  # how each was read
    spellings: dict[str, Spelling]
    notes: list[str]
    source: dict[str, Any]  # what a model keeps

    @property
    def task(self) -> str:
        return "classification" if self.is_classes else "regression"

    def say_columns(self) -> None:
        headings = {"name": "column", "read_as": "read as", "missing": "missing", "role": "role"}
        say_table({heading: [column[key] for column in self.columns] for key, heading in headings.items()})

    def for_folds(self) -> Cases:
        """Folds and samples draw rows, so a row with a count becomes that many, or a few heavy copies."""
        if self.counts is None:
            return self
        rows, weights = divide_counts(self.counts, self.weights)
        return replace(
            self,
            X={name: values.gather(rows) for name, values in self.X.items()},
            y=self.y.gather(rows),
            weights=weights,
            counts=None,
            groups=np.arange(len(rows)) if self.groups is None else self.groups[rows],  # cases are no copies
            times=None if self.times is None else self.times.gather(rows),
        )

    @property
    def total_weights(self) -> Any:
        return times_counts(self.weights, self.counts)


def times_counts(weights: Any, counts: Any) -> Any:
    return weights if counts is None else counts if weights is None else weights * counts


def divide_counts(counts: Any, weights: Any) -> tuple[Any, Any]:
    """The row of each copy, and the copies' weights, which are None if they are all 1."""
    whole = counts.astype(np.int64)
    is_small = counts.sum() <= _MOST_COPIES
    copies = whole if is_small else np.minimum(whole, max(_MOST_COPIES // len(whole), _FEWEST_COPIES))
    rows = np.repeat(np.arange(len(whole)), copies)
    shares, extras = np.divmod(whole[rows], copies[rows])
    sizes = (shares + (np.arange(len(rows)) - (copies.cumsum() - copies)[rows] < extras)).astype(np.float64)
    return rows, sizes * weights[rows] if weights is not None else None if is_small else sizes


def check_counts(cells: Cells, counts: pl.Series, is_whole_table: bool = True) -> Any:
    if (bad := ~((counts >= 0) & (counts < 2**53) & (counts % 1 == 0)).fill_null(False)).any():
        raise cells.error(bad, "but a count must be a whole number of 0 or more. Correct it, or use --weight.")
    return check_weights(cells, counts, is_whole_table)


def as_times(values: pl.Series) -> Any:
    """Dates or numbers as floats that keep their order, NaN where blank."""
    return values.to_physical().cast(pl.Float64).fill_null(np.nan).to_numpy()


def check_weights(cells: Cells, weights: pl.Series, is_whole_table: bool = True) -> Any:
    if (bad := ~(weights.is_finite() & (weights >= 0)).fill_null(False)).any():
        raise cells.error(bad, "but a weight must be a number of 0 or more. Correct it.")
    if is_whole_table and not (weights > 0).any():
        raise ValueError(f"Every weight in column {cells.name!r} is 0. Give some row a weight.")
    return weights.cast(pl.Float64).to_numpy()


def _offer_to_keep(batch: Batch, targets: Mapping[str, pl.Series]) -> str:
    """Name a word such as NA that was taken for no target, since among other labels it may be one."""
    for name, values in targets.items():
        cells = batch.columns[name].filter(values.is_null()).cast(pl.String).str.strip_chars()
        words = set(cells.unique()) if values.dtype == pl.String else set()
        if word := next((word for word in MISSING if word in words and word[0].isalpha()), None):
            return f" They say {word!r}: if that is a class, pass --keep-missing {word}."
    return ""


def rows_with_targets(batch: Batch, targets: Mapping[str, pl.Series]) -> pl.Series:
    kept = pl.repeat(True, len(batch), eager=True)
    for name, values in targets.items():
        if values.dtype.is_float() and (infinite := values.is_infinite()).any():
            raise batch.cells(name).error(infinite, "but a target must be finite. Correct it, or leave it empty.")
        kept &= values.is_not_null()
    if not kept.any():
        raise ValueError(f"{batch.origin.name} has no row with a value of {', '.join(map(repr, targets))}.")
    if n_blank := len(kept) - kept.sum():
        where = f"{batch.origin.unit} {batch.positions.filter(~kept)[0]}"
        rows = f"1 row with no target ({where})" if n_blank == 1 else f"{n_blank:,} rows with no target (from {where})"
        batch.origin.notes.append(f"Left out {rows}.{_offer_to_keep(batch, targets)}")
    return kept


def _spell_target(cells: Cells, learned: Spelling, task: str | None) -> Spelling:
    if task == "regression" and learned.holds is not Holds.NUMBERS:
        return Spelling(Holds.NUMBERS)
    if task == "classification" and learned.holds not in (Holds.TEXT, Holds.BOOLEANS):
        labels = tidy(cells.values.cast(pl.String), cells.origin.options.missing_words(among_text=True)).drop_nulls()
        if not labels.str.contains(r"^-?[0-9]+(\.0)?$").all():
            return Spelling(Holds.TEXT)
    return learned


def _asked_for(target: str, columns: Mapping[str, Any]) -> dict[str, str]:
    return {"target": target} | {
        role: columns[role] for role in ("weight", "counts", "group", "time") if role in columns
    }


def origin_for(path: str, target: str, columns: Mapping[str, Any], reading: Mapping[str, Any]) -> Origin:
    if (task := columns.get("task")) not in (None, "classification", "regression"):
        raise typer.BadParameter(f"{task!r} is neither classification nor regression.", param_hint="--task")
    options = read_options(reading, columns.get("text", ()))
    return Origin(name_of(path), options, list(_asked_for(target, columns).values()))


def read_cases(path: str, target: str, columns: Mapping[str, Any], reading: Mapping[str, Any]) -> Cases:
    return cases_of(read_whole(path, origin_for(path, target, columns, reading)), target, columns)


class _Named(NamedTuple):
    """These are the columns that the options name, as the file spells them."""

    by_role: dict[str, str]
    time: str
    roles: dict[str, str]
    dropped: set[str]
    used: set[str]


def _name_columns(batch: Batch, target: str, columns: Mapping[str, Any]) -> _Named:
    origin, asked = batch.origin, _asked_for(target, columns)
    if batch.matrix is not None:
        asked["target"] = LABEL  # the file names nothing, so any name will do
    for name, role in origin.roles.items():
        if role == "weight" and not asked.keys() & {"weight", "counts"}:
            asked["weight"], batch.columns[name] = name, batch.columns[name].fill_null("1")
    named = dict(zip(asked, find_columns(list(asked.values()), batch), strict=True))
    time = named.pop("time", "")  # it may be an input too
    roles = {name: role for role, name in named.items()}
    dropped, used = (set(find_columns(columns.get(option, []), batch)) for option in ("drop", "use"))
    if len(roles) < len(named) or dropped & {*roles, *used} or time in roles:
        raise typer.BadParameter(
            "--target, --weight, --counts and --group must each name a column that no other option names, "
            "and so must --use and --drop."
        )
    roles |= dict.fromkeys(origin.roles.keys() - {*roles, *used, *dropped, time}, "left out: as the file says")
    if time in dropped:
        roles[time], dropped = "time", dropped - {time}

    return _Named(named, time, roles, dropped, used)


def _find_groups(
    values: dict[str, pl.Series], roles: dict[str, str], group: str, used: set[str]
) -> tuple[list[str], Any]:
    """Return the columns whose rows are held out together, and a code for each row or None."""
    names = [name for name, role in roles.items() if role in ("group", SUBJECT)]
    names.sort(key=lambda name: (name != group, values[name].n_unique()))
    if names:
        return names, join_groups([values[name] for name in names])
    # With --use of a subject, each row is its own group, or the model would find the subjects again.
    return names, np.arange(len(next(iter(values.values())))) if any(map(is_subject_name, used)) else None


def cases_of(batch: Batch, target: str, columns: Mapping[str, Any]) -> Cases:
    origin, n_rows = batch.origin, len(batch)
    task = columns.get("task")
    if not n_rows:
        raise ValueError(f"{origin.name} has column names but no rows.")
    named, time, roles, dropped, used = _name_columns(batch, target, columns)
    target, weight, counts, group = (named.get(role, "") for role in ("target", "weight", "counts", "group"))
    spellings = learn_spellings(batch, (name for name in batch.columns if name not in dropped))
    spellings[target] = _spell_target(batch.cells(target), spellings[target], task)
    origin.ordered.discard(target)  # classes have no order
    for name in weight, counts:
        if name and spellings[name].holds is not Holds.NUMBERS:
            spellings[name] = Spelling(Holds.NUMBERS)
    if time and spellings[time].holds not in (Holds.NUMBERS, Holds.DATES, Holds.ZONED_DATES, Holds.DURATIONS):
        raise ValueError(f"--time needs dates or numbers, but column {time!r} holds {spellings[time].holds}.")
    found = (converter := Converter(origin, for_model=False)).convert(batch, spellings)
    origin.notes += converter.notes.values()
    values = {name: each for name, (each, _) in found.items()}
    spellings = {name: spelling for name, (_, spelling) in found.items()}
    roles = assign_roles(values, roles, used | {time}, origin.notes)
    cells = {name: batch.columns[name].cast(pl.String) for name in sorted(dropped) if is_subject_name(name)}
    for name in find_dropped_subjects(cells, values[target], origin.notes):
        values[name], spellings[name], roles[name] = cells[name], Spelling(Holds.TEXT), SUBJECT
    if seems_counts := find_counts(values, roles):
        origin.notes.append(
            f"This looks like a table of counts. If {seems_counts!r} counts each row's cases, pass it as --counts."
        )
    if batch.matrix is not None:
        origin.notes.append(f"The inputs are {batch.matrix.shape[1]:,} sparse columns; index k is feature_k.")
    elif "input" not in roles.values():
        raise ValueError(f"{origin.name} has no column with values to predict {target!r} from. Add one.")
    read_as = describe_spellings(found, batch)
    described = describe_columns(batch.columns, values, spellings, roles)

    if not (kept := rows_with_targets(batch, {target: values[target]})).all():
        batch, values = batch.filter(kept), {name: each.filter(kept) for name, each in values.items()}
    if group and values[group].has_nulls():
        raise batch.cells(group).error(values[group].is_null(), "but every row needs a group. Fill it in.")
    if time and values[time].has_nulls():
        raise batch.cells(time).error(values[time].is_null(), "but every row needs a time. Fill it in.")
    y, (grouped_by, groups) = values[target], _find_groups(values, roles, group, used)
    is_classes = (task or guess_task(y)) == "classification"
    if not task and (y.dtype.is_temporal() or (is_classes and y.n_unique() > max(_MOST_CLASSES, len(y) / 2))):
        raise ValueError(
            f"The target {target!r} holds {y.n_unique():,} different values ({spellings[target].holds}), which are "
            "neither numbers nor likely classes. Choose another, or pass --task classification."
        )
    source = read_as | {"rows_read": n_rows}
    return Cases(
        X={name: each for name, each in values.items() if roles[name] == "input"} or batch.matrix,
        y=y,
        weights=check_weights(batch.cells(weight), values[weight]) if weight else None,
        counts=check_counts(batch.cells(counts), values[counts]) if counts else None,
        groups=groups,
        times=values[time].alias(time) if time else None,
        grouped_by=grouped_by,
        is_classes=is_classes,
        columns=described,
        spellings=spellings,
        notes=origin.notes,
        source=source | {"target": target, "weight": weight or None, "counts": counts or None, "rows": len(y)},
    )
