"""One schema and one list of classes, from those of each partition by its number."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.encode import sorted_levels
from sapwood.data.schema import Column, Holds, Kind, Schema
from sapwood.learn.dask.cluster import name_partition

MAX_CATEGORIES = 2**20


def check_levels(column: Column) -> None:
    if len(column.levels) > MAX_CATEGORIES:
        raise ValueError(
            f"Column {column.name!r} has over {MAX_CATEGORIES:,} categories, the limit on a cluster. "
            "Drop it, or pool its rare categories."
        )


def _unite_columns(columns: dict[int, Column]) -> Column:
    telling = {index: column for index, column in columns.items() if column.holds is not Holds.NOTHING}
    (first_index, first), *others = (telling or columns).items()
    rows = Counter(dict(zip(first.levels, first.level_rows, strict=True)))
    for index, other in others:
        if other.holds.numeric and first.holds.numeric and not (other.levels or first.levels):
            first = first if first.holds is Holds.NUMBERS else other
        elif (other.kind, other.holds) != (first.kind, first.holds):
            problem = f"holds {other.holds} ({other.kind}), but {first.holds} ({first.kind}) in partition {first_index}"
            raise name_partition(index, f"Column {first.name!r} {problem}. Give it one type in all.")
        elif first.kind is Kind.ORDINAL and other.levels != first.levels:
            problem = f"has other ordered categories than in partition {first_index}"
            raise name_partition(index, f"Column {first.name!r} {problem}. Declare the same in all.")
        rows.update(dict(zip(other.levels, other.level_rows, strict=True)))
    levels = sorted_levels(rows, first.holds) if first.kind is Kind.NOMINAL else first.levels
    years = [year for each in telling.values() for year in each.years or ()]
    united = replace(
        first,
        years=(min(years), max(years)) if years else None,
        levels=levels,
        level_rows=tuple(rows[level] for level in levels),
        whole_days=first.whole_days and all(other.whole_days for _, other in others),
    )
    check_levels(united)
    return united


def unite_schemas(schemas: dict[int, Schema]) -> Schema:
    (first_index, first), *others = schemas.items()
    for position, other in others:
        if other.names != first.names:
            odd = sorted({*other.names} ^ {*first.names})[:10] or "in another order"
            problem = f"Its columns differ from those of partition {first_index}: {odd}. Give all the same columns."
            raise name_partition(position, problem)
    columns = (
        _unite_columns({position: each.columns[index] for position, each in schemas.items()})
        for index in range(len(first.columns))
    )
    return Schema(tuple(columns), first.named)


def unite_classes(classes: dict[int, NDArray[Any]]) -> NDArray[Any]:
    (first_index, first), *others = ((index, own.tolist()[0]) for index, own in classes.items())
    for index, other in others:
        if isinstance(other, str) != isinstance(first, str):
            problem = f"y has {other!r}, but {first!r} in partition {first_index}. Give it one type in all."
            raise name_partition(index, problem)
    return np.unique(np.concatenate(list(classes.values())))
