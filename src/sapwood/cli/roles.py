"""Decide which columns a model learns from, and say how each was read and used."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sapwood.data.identifiers import FEWEST_SUBJECTS, IDENTIFIER_NAME, has_one_target_each, is_subject_name
from sapwood.data.schema import Holds
from sapwood.reading.columns import Spelling

Columns = Mapping[str, pl.Series]
SUBJECT = "group: one target each"
_COUNT_NAME = re.compile(r"(?i)counts?|freq(uency)?|n|cases")
_FEWEST_ROWS_TO_TELL, _DISTINCT_SHARE = 10, 0.95
_DENSE_SHARE = 0.8  # of the numbers in its range, that a shuffled counter has
_MOST_ROWS_A_SUBJECT = 10  # on average, in a column whose name does not tell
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


def join_groups(columns: list[pl.Series]) -> Any:
    """A group for each row, such that rows which share a value of any of the columns share it. A blank is no value."""
    codes = np.array([values.rank("dense").fill_null(0).to_numpy() for values in columns], np.int64)
    (of_column, rows), n_rows = codes.nonzero(), codes.shape[1]
    links = np.ones(len(rows)), (rows, (of_column + 1) * n_rows + codes[of_column, rows] - 1)
    graph = sparse.coo_array(links, ((len(columns) + 1) * n_rows,) * 2)
    return connected_components(graph, directed=False)[1][:n_rows]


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
    if not _is_whole(values) or (glance := values.head(_GLANCE)).n_unique() * _MOST_ROWS_A_SUBJECT < len(glance):
        return False
    numbers = values.unique(maintain_order=True)
    if len(numbers) < len(values) and not _repeats_with_its_row(name, columns, len(numbers)):
        return False
    return is_named or _is_counter(numbers.cast(pl.Float64).to_numpy())


def _repeats_with_its_row(name: str, columns: Columns, n_values: int) -> bool:
    """Whether a column's values repeat only where the whole row does, and no small grid of values explains that."""
    table = pl.DataFrame(dict(columns))
    glance = table.head(_GLANCE)
    if n_values < FEWEST_SUBJECTS or glance.n_unique() > glance[name].n_unique() or table.n_unique() > n_values:
        return False
    return table.drop(name).n_unique() >= _DISTINCT_SHARE * n_values and table.width > 2


def _is_counter(numbers: Any) -> bool:
    """Distinct numbers from any start: in order, and mostly by one step; or in any order, with few gaps."""
    steps = np.diff(numbers)
    if ((steps > 0).all() or (steps < 0).all()) and np.mean(abs(steps) == abs(steps).min()) > 0.5:
        return True
    return bool(len(numbers) >= _DENSE_SHARE * (np.ptp(numbers) + 1))


def _is_subject(name: str, columns: Columns, target: pl.Series) -> bool:
    """Text or whole numbers with several rows each, which share their target, as a patient's visits may."""
    values, is_named = columns[name], is_subject_name(name)
    if not (values.dtype == pl.String or _is_whole(values)):
        return False
    if not is_named and (glance := values.head(_GLANCE)).n_unique() * _MOST_ROWS_A_SUBJECT * 2 < len(glance):
        return False
    rows = pl.DataFrame({"value": values, "target": target}).drop_nulls()
    if not is_named and rows["value"].n_unique() * _MOST_ROWS_A_SUBJECT < len(rows):
        return False
    if not has_one_target_each(*(each.hash().to_numpy() for each in rows)):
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
