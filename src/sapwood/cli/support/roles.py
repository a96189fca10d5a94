"""Decide which columns a model learns from, and say how each was read and used."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sapwood.data.files.columns import Spelling
from sapwood.data.identifiers import (
    FEWEST_SUBJECTS,
    IDENTIFIER_NAME,
    MOST_ROWS_A_SUBJECT,
    has_one_target_each,
    is_counter,
    is_subject_name,
)
from sapwood.data.schema import Holds

Columns = Mapping[str, pl.Series]
SUBJECT = "group: one target each"
_COUNT_NAME = re.compile(r"(?i)counts?|freq(uency)?|n|cases")
_FEWEST_ROWS_TO_TELL, _DISTINCT_SHARE = 10, 0.95
_TIME_NAME = re.compile(r"(?i)(^|[\W_])(year|yr|quarter|month|week|day|date|time|timestamp|ts|epoch|period)($|[\W_])")
_PAST_NAME = re.compile(r"(?i)birth|born|built|(^|[\W_])dob($|[\W_])")  # such a date does not tell when the row arose
_STAMPS = r"^((19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?|[12]\d{9}(\d{3})?)$"  # 202401, 20240131; seconds or ms since 1970
_ROUGH = 0.25  # of the differences between any two subjects' targets, that neighbouring numbers must show
_CELLS_A_ROW, _GLANCE = 4, 2000
_CONVENTIONS = {",": "decimal comma", "dmy": "day first", "mdy": "month first"}


def assign_roles(columns: Columns, given: dict[str, str], used: Collection[str], notes: list[str]) -> dict[str, str]:
    """Each column's role, beside those that are `given`. Identifiers stay if they are `used`, or all that there is."""
    inputs = [name for name, values in columns.items() if name not in given and values.count()]
    roles = dict.fromkeys(columns, "left out: empty") | dict.fromkeys(inputs, "input") | given
    target = next(columns[name] for name, role in given.items() if role == "target")
    identifiers = [name for name in inputs if name not in used and _is_identifier(name, columns)]
    subjects = [name for name in inputs if name not in {*used, *identifiers} and _is_subject(name, columns, target)]
    if len(identifiers) + len(subjects) < len(inputs):
        for name in identifiers:
            roles[name] = "left out: identifier"
            notes.append(f"Left out {name!r}, which looks like an identifier; --use keeps it.")
        for name in subjects:
            roles[name] = SUBJECT
            notes.append(
                f"Rows with the same {name!r} share their target, so they are held out together, and it is no input; "
                "--use keeps it."
            )
    return roles


def find_dropped_subjects(dropped: Columns, target: pl.Series, notes: list[str]) -> list[str]:
    """A subject's rows are alike in other columns too, so they stay together even if its own column is dropped."""
    found = [name for name in dropped if _is_subject(name, dropped, target)]
    notes += (f"Rows with the same {name!r} share their target, so they are held out together." for name in found)
    return found


def join_groups(columns: list[pl.Series]) -> Any:
    """A group for each row, such that rows which share a value of any of the columns share it. A blank is no value.

    Where that would chain most of the first column's groups together, it alone decides.
    """
    codes = np.array([values.rank("dense").fill_null(0).to_numpy() for values in columns], np.int64)
    (of_column, rows), n_rows = codes.nonzero(), codes.shape[1]
    links = np.ones(len(rows)), (rows, (of_column + 1) * n_rows + codes[of_column, rows] - 1)
    graph = sparse.coo_array(links, ((len(columns) + 1) * n_rows,) * 2)
    groups = connected_components(graph, directed=False)[1][:n_rows]
    is_chained = np.bincount(groups).max() > max(n_rows / 5, 2 * np.bincount(codes[0])[1:].max())
    return join_groups(columns[:1]) if is_chained and len(columns) > 1 else groups


def find_counts(columns: Columns, roles: Mapping[str, str]) -> str | None:
    """The weight, or a column with such a name, if it seems to count the cases in each cell of a cross table."""
    named = (
        name for name, role in roles.items() if role == "weight" or (role == "input" and _COUNT_NAME.fullmatch(name))
    )
    if "counts" in roles.values() or (name := next(named, None)) is None or not _is_whole(columns[name]):
        return None
    others = pl.DataFrame(
        {key: columns[key] for key, role in roles.items() if role in ("input", "target") and key != name}
    )
    is_grid = math.prod(values.n_unique() for values in others) <= _CELLS_A_ROW * len(others)
    has_counts = (columns[name] >= 0).all() and (columns[name] > 1).any()
    return name if has_counts and others.width > 1 and is_grid and others.n_unique() == len(others) else None


def describe_columns(
    names: Iterable[str], columns: Mapping[str, pl.Series], spellings: Mapping[str, Spelling], roles: Mapping[str, str]
) -> list[dict[str, Any]]:
    """`names` are all that the file has, with those that were dropped."""

    def describe(name: str) -> dict[str, Any]:
        if name not in columns:
            return {"read_as": "", "missing": None, "role": "left out: --drop"}
        values = columns[name]
        return {"read_as": _word_spelling(values, spellings[name]), "missing": values.null_count(), "role": roles[name]}

    return [{"name": name} | describe(name) for name in names]


def is_time(name: str, values: pl.Series) -> bool:
    """Whether a column tells when each row arose: a date, or whole numbers that stand for one."""
    if values.dtype in (pl.Date, pl.Datetime):
        return not _PAST_NAME.search(name)
    if not values.dtype.is_integer() or _PAST_NAME.search(name) or (known := values.drop_nulls()).n_unique() < 2:
        return False
    digits, is_named = known.gather_every(len(known) // _GLANCE + 1).cast(pl.String), bool(_TIME_NAME.search(name))
    if digits.str.contains(_STAMPS).all():
        return is_named or (digits.str.len_bytes() == len("20240131")).all()
    if is_named and digits.str.contains(r"^(1[5-9]|20)\d\d$").all() and known.is_sorted():
        return True
    return is_named and known.is_unique().all() and is_counter(known.cast(pl.Float64).to_numpy())


def _is_whole(values: pl.Series) -> bool:
    if not values.dtype.is_float():
        return values.dtype.is_integer()
    return all((each == each.round()).all() and each.is_finite().all() for each in (values.head(_GLANCE), values))


def _is_identifier(name: str, columns: Columns) -> bool:
    """Text with a value for nearly every row; or whole numbers that differ, and count the rows or are named so."""
    is_index = name == "column_1" and "column_2" not in columns  # pandas and R write theirs first, with no name
    values, is_named = columns[name].drop_nulls(), is_index or bool(IDENTIFIER_NAME.search(name))
    if len(values) < (3 if is_named else _FEWEST_ROWS_TO_TELL):
        return False
    if values.dtype == pl.String:
        return values.n_unique() >= _DISTINCT_SHARE * len(values)
    if not _is_whole(values) or (glance := values.head(_GLANCE)).n_unique() * MOST_ROWS_A_SUBJECT < len(glance):
        return False
    numbers = values.unique(maintain_order=True)
    if len(numbers) < len(values) and not _repeats_with_its_row(name, columns, len(numbers)):
        return False
    return is_named or (is_counter(numbers.cast(pl.Float64).to_numpy()) and not is_time(name, values))


def _repeats_with_its_row(name: str, columns: Columns, n_values: int) -> bool:
    """Whether a column's values repeat only where the whole row does, and no small grid of values explains that."""
    table = pl.DataFrame(dict(columns))
    glance = table.head(_GLANCE)
    if n_values < FEWEST_SUBJECTS or glance.n_unique() > glance[name].n_unique() or table.n_unique() > n_values:
        return False
    return table.drop(name).n_unique() >= _DISTINCT_SHARE * n_values and table.width > 2


def _is_subject(name: str, columns: Columns, target: pl.Series) -> bool:
    """Text or whole numbers with several rows each, which share their target, as a patient's visits may."""
    values, is_named = columns[name], is_subject_name(name)
    if not (values.dtype == pl.String or _is_whole(values)):
        return False
    if not is_named and (glance := values.head(_GLANCE)).n_unique() * MOST_ROWS_A_SUBJECT * 2 < len(glance):
        return False
    rows = pl.DataFrame({"value": values, "target": target}).drop_nulls()
    targets = rows["target"] if target.dtype.is_float() else rows["target"].hash()
    if not has_one_target_each(name, rows["value"].hash().to_numpy(), targets.to_numpy()):
        return False
    if is_named or values.dtype == pl.String:
        return True
    # An age may settle the target too, but then neighbouring ages agree.
    ranks = rows.unique("value", keep="first").sort("value")["target"].rank("dense").to_numpy().astype(np.float64)
    return bool(np.mean(np.diff(ranks) ** 2) >= _ROUGH * 2 * ranks.var())


def _word_spelling(values: pl.Series, spelling: Spelling) -> str:
    if spelling.holds is Holds.TEXT:
        n_levels = values.drop_nulls().n_unique()
        return f"text, {n_levels:,} {'category' if n_levels == 1 else 'categories'}" if n_levels else "empty"
    kind = {Holds.DATES: "dates", Holds.BOOLEANS: "true or false"}.get(spelling.holds, str(spelling.holds))
    convention = None if values.dtype.is_integer() else _CONVENTIONS.get(spelling.convention or "")
    return ", ".join(filter(None, [kind, spelling.unit and f"in {spelling.unit}", convention]))
