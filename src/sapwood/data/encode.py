"""Learn a schema from a table, and turn tables into the matrix that the engine reads."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np

from sapwood.data.cells import EXACT_INTEGERS, Array, Cells
from sapwood.data.few_rows import FEW_ROWS, encode_few_rows
from sapwood.data.identifiers import FEW_CATEGORIES
from sapwood.data.matrix import Matrix, SparseRows, read_sparse
from sapwood.data.schema import Column, Holds, Kind, Schema
from sapwood.data.series import read_columns
from sapwood.data.source import Source, open_table
from sapwood.data.unseen import Unseen, UnseenCategoriesWarning

Warn = Callable[[str, type[Warning]], None]

_FLOATS = {np.dtype(np.float64), np.dtype(np.float32)}
_NOT_SPARSE = np.ndarray, list
_ROWS_COUNTED = 2**12
_KINDS = {Holds.BOOLEANS: Kind.BOOLEAN, Holds.DATES: Kind.DATE, Holds.ZONED_DATES: Kind.DATE}


def learn_schema(
    X: Any,
    categorical_features: Any = "from_dtype",
    declared: bool = False,
    rows: Array | None = None,
    n_jobs: int | None = 1,
) -> tuple[Schema, Matrix]:
    """Decide how to read each column of `X`, and encode it.

    A nominal column's levels are the sorted values in `rows`, or in all rows; with `declared`, a categorical's own.

    >>> schema, matrix = learn_schema({"sky": ["sun", "rain", None], "wind": [3, 7, 5]})
    >>> schema.columns[0].levels, matrix.tolist()
    (('rain', 'sun'), [[1.0, 3.0], [0.0, 7.0], [nan, 5.0]])
    """
    if isinstance(X := read_sparse(X), SparseRows):
        if _listed_columns(categorical_features, None, X.shape[1]):
            raise ValueError("A large sparse X cannot have categorical_features. Pass X.toarray(), or one-hot columns.")
        return _uniform_schema(None, X.shape[1], False), X
    source = _open(X)
    named = _has_names(source)
    names = tuple(source.names_as_text()) if named else None
    listed = _listed_columns(categorical_features, names, source.shape[1])
    block = None if listed else source.block
    if block is not None and _needs_no_inspection(block):
        return _uniform_schema(names, source.shape[1], block.dtype == bool), _as_matrix(block)
    columns, encoded = [], []
    names = names or _default_names(source.shape[1])
    with _read(source, enumerate(names), n_jobs) as read:
        for i, cells in enumerate(read):
            column, values = _learn(
                _learn_column(names[i], cells, i in listed, categorical_features), cells, declared, rows
            )
            columns.append(column)
            encoded.append(values)
    return Schema(tuple(columns), named), _stack(encoded) if block is None else _as_matrix(block)


def _learn(column: Column, cells: Cells, declared: bool, rows: Array | None) -> tuple[Column, Array]:
    """The column with the levels that count, and the rows of each; and its encoded values."""
    if column.kind is Kind.NOMINAL and declared and cells.categorical:
        column = replace(column, levels=tuple(dict.fromkeys(cells.levels())))
    elif column.kind is Kind.NOMINAL and rows is not None:
        column = _with_levels_of(column, _encode_column(cells, column)[rows])
    values = _encode_column(cells, column)
    if n_levels := len(column.levels):
        own = values if rows is None else values[rows]
        step = len(own) // _ROWS_COUNTED + 1 if n_levels <= FEW_CATEGORIES else 1  # so few need no exact counts
        counts = np.bincount(np.fmin(own[::step], n_levels).astype(np.intp), None, n_levels)[:n_levels]
        column = replace(column, level_rows=tuple((counts * step).tolist()))
    return column, values


def recall_levels(
    X: Any, schema: Schema, declared: bool = False, rows: Array | None = None, n_jobs: int | None = 1
) -> tuple[Schema, dict[int, Array]]:
    """Learn each forgotten column's levels again from `X`, if it has them. Return the schema and their codes."""
    if not any(column.is_forgotten for column in schema.columns):
        return schema, {}
    source, columns, codes = _open(_dense(read_sparse(X))), list(schema.columns), {}
    positions = enumerate(_find_columns(source, schema) or range(len(columns)))
    found = {index: at for index, at in positions if at is not None and columns[index].is_forgotten}
    with _read(source, [(at, columns[index].name) for index, at in found.items()], n_jobs) as read:
        for index, cells in zip(found, read, strict=True):
            is_nominal = (column := columns[index]).kind is Kind.NOMINAL or not cells.ordered
            learned, values = _learn(_learn_column(column.name, cells, is_nominal, ""), cells, declared, rows)
            if learned.levels and column.holds.accepts(learned.holds):
                columns[index] = replace(column, levels=learned.levels, level_rows=learned.level_rows)
                codes[index] = values
    return replace(schema, columns=tuple(columns)), codes


def require_columns(X: Any, schema: Schema) -> None:
    if not isinstance(X := read_sparse(X), SparseRows):
        _match_columns(_open(X), schema, None, None)


def has_all_columns(X: Any, schema: Schema) -> bool:
    return isinstance(X := read_sparse(X), SparseRows) or None not in (_find_columns(_open(X), schema) or ())


def encode(
    X: Any,
    schema: Schema,
    tested: Callable[[], Array] | None = None,
    warn: Warn | None = None,
    n_jobs: int | None = 1,
    may_be_loose: bool = False,
) -> Matrix:
    """Encode `X` as the table behind `schema` was encoded.

    With `tested`, which gives a mask of the columns that a model tests, the others may be absent. `warn` is told
    of columns that have lost their names, and of far too many unseen categories. Sparse rows that are only to
    go down trees `may_be_loose`.
    """
    if type(X) is np.ndarray and X.shape == schema.plain_row and X.dtype in _FLOATS:
        return X if X.flags.carray else X.copy()  # the checks below would be most of one row's time
    if not isinstance(X, _NOT_SPARSE) and isinstance(X := read_sparse(X, may_be_loose), SparseRows) and schema.numeric:
        _match_columns(Source(X.shape, X.__getitem__), schema, tested, warn)
        return X
    source = _open(_dense(X))
    order = _match_columns(source, schema, tested, warn)
    if source.block is not None and schema.numeric and None not in (order or ()):
        return _as_matrix(source.block if order is None else source.block[:, np.array(order)])
    positions = order or range(source.shape[1])

    def encode_columns(indices: Sequence[int]) -> list[Array]:
        columns = schema.columns
        # No tree uses the others, whatever they hold.
        used = {i: at for i in indices if (at := positions[i]) is not None and columns[i].holds is not Holds.NOTHING}
        with _read(source, ((at, columns[i].name) for i, at in used.items()), n_jobs) as read:
            encoded = {i: _encode_column(cells, columns[i], warn) for i, cells in zip(used, read, strict=True)}
        return [encoded[i] if i in used else np.full(source.shape[0], np.nan, np.float32) for i in indices]

    if source.rows and source.shape[0] <= FEW_ROWS:
        return encode_few_rows(source.rows(), order, schema, lambda index: encode_columns([index])[0])
    return _stack(encode_columns(range(len(positions))))


def _read(source: Source, named: Iterable[tuple[int, str]], n_jobs: int | None) -> closing[Generator[Cells]]:
    """Read the columns at some positions, each under the name that errors give it."""
    return read_columns(((source.column(at), f"Column {name!r}") for at, name in named), source.shape[0], n_jobs)


def _dense(X: Any) -> Any:
    return X.dense() if isinstance(X, SparseRows) else X


def _has_names(source: Source) -> bool:
    """The numbers 0, 1, 2, … in order are no names: pandas gives them to the columns of an array."""
    names = source.names or []
    return bool(names) and (isinstance(names[0], str) or names != list(range(len(names))))


def _open(X: Any) -> Source:
    source = open_table(X)
    if 0 in source.shape:
        absent, remedy = ("feature(s)", "column") if source.shape[0] else ("sample(s)", "row")
        raise ValueError(
            f"X has 0 {absent} (shape={source.shape}) while a minimum of 1 is required. Pass at least one {remedy}."
        )
    return source


def _default_names(width: int) -> tuple[str, ...]:
    return tuple(f"feature_{i}" for i in range(width))


def _needs_no_inspection(block: Array) -> bool:
    """Whether no column of the block can be entirely missing, or hold integers that float64 would merge."""
    if block.dtype.kind != "f":
        return block.itemsize < 8 or bool(block.min() > -EXACT_INTEGERS and block.max() < EXACT_INTEGERS)
    suspects = np.isnan(block[0]).nonzero()[0]  # one value clears a column, so the first rows nearly always settle it
    return not any(np.isnan(block[:64, i]).all() and np.isnan(block[:, i]).all() for i in suspects)


@lru_cache(maxsize=8)
def _uniform_schema(names: tuple[str, ...] | None, width: int, boolean: bool) -> Schema:
    kind, holds = (Kind.BOOLEAN, Holds.BOOLEANS) if boolean else (Kind.CONTINUOUS, Holds.NUMBERS)
    return Schema(tuple(Column(name, kind, (), holds) for name in names or _default_names(width)), names is not None)


def _listed_columns(choice: Any, names: tuple[str, ...] | None, width: int) -> set[int]:
    """The positions that `categorical_features` lists."""
    if choice is None or (isinstance(choice, str) and choice == "from_dtype"):
        return set()
    items = np.asarray(choice, dtype=object).tolist()
    if isinstance(items, list) and all(isinstance(item, str) for item in items):
        if unknown := [item for item in items if item not in (names or ())]:
            remedy = f"Choose from {_some(names)}." if names else "X has no column names: use positions or a mask."
            raise ValueError(f"categorical_features names {_some(unknown)}, which X does not have. {remedy}")
        return {(names or ()).index(item) for item in items}
    if isinstance(items, list) and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != width:
            raise ValueError(f"categorical_features as a mask needs {width} values, one a column, not {len(items)}.")
        return set(np.flatnonzero(items).tolist())
    if isinstance(items, list) and all(isinstance(item, int | np.integer) and 0 <= item < width for item in items):
        return set(items)
    if isinstance(items, list) and all(str(item) in (names or ()) for item in items):  # names such as 2021
        return {(names or ()).index(str(item)) for item in items}
    raise ValueError(
        'categorical_features must be "from_dtype", None, a boolean mask, a list of column names '
        f"or a list of positions from 0 to {width - 1}. Got {choice!r}."
    )


def _learn_column(name: str, cells: Cells, listed: bool, choice: Any) -> Column:
    holds = cells.holds
    if holds is Holds.NOTHING:
        return Column(name, Kind.CONTINUOUS, (), holds)
    if holds is Holds.MIXED and not (listed or cells.categorical):
        raise ValueError(
            f"{cells.describe_mixture()}. Correct such values, use None where one is missing, "
            "or list the column in categorical_features."
        )
    wordy = holds in (Holds.TEXT, Holds.MIXED)
    if wordy and choice is None:
        raise ValueError(
            f"{cells.label} holds {holds} ({cells.example()}), but categorical_features is None. "
            'Use categorical_features="from_dtype", or convert the column to numbers.'
        )
    if not (listed or wordy or (cells.categorical and isinstance(choice, str))):
        _refuse_merging(cells)
        kind = _KINDS.get(holds, Kind.CONTINUOUS)
        whole_days = kind is Kind.DATE and bool((cells.values == cells.values.astype("M8[D]")).all())
        return Column(name, kind, (), holds, whole_days, years=_years(cells.values) if kind is Kind.DATE else None)
    if cells.ordered and not listed:
        return Column(name, Kind.ORDINAL, tuple(dict.fromkeys(cells.levels())), holds)
    return Column(name, Kind.NOMINAL, sorted_levels(dict.fromkeys(cells.distinct().levels()), holds), holds)


def _years(dates: Array) -> tuple[int, int]:
    first, last = (1970 + int(each.astype("M8[Y]").astype(int)) for each in (dates.min(), dates.max()))
    return first, last


def sorted_levels(levels: Iterable[Any], holds: Holds) -> tuple[Any, ...]:
    key = (lambda level: (isinstance(level, str), str(level))) if holds is Holds.MIXED else None
    return tuple(sorted(levels, key=key))


def _with_levels_of(column: Column, codes: Array) -> Column:
    levels = tuple(column.levels[int(code)] for code in np.unique(codes[codes == codes]))
    return replace(column, levels=levels) if levels else Column(column.name, Kind.CONTINUOUS, (), Holds.NOTHING)


def _refuse_merging(cells: Cells) -> None:
    """Raise if two different values would be encoded as one number, as no tree could then part them."""
    values, kind = cells.values, cells.values.dtype.kind
    if kind not in "iuOM" or values.itemsize < 8:
        return
    numbers = cells.numbers()
    finer = kind == "M" and (values != values.astype("M8[us]")).any()
    if not finer and numbers.min() > -EXACT_INTEGERS and numbers.max() < EXACT_INTEGERS:
        return
    if len(np.unique(numbers.astype(np.float64))) < len(np.unique(values)):
        if kind == "M":
            raise ValueError(f"{cells.label} holds dates too close to tell apart as microseconds. Round them.")
        raise ValueError(
            f"{cells.label} holds integers so large that float64 would merge some of them. "
            "Subtract an offset, or list the column in categorical_features if they are identifiers."
        )


def _by_name(source: Source, schema: Schema) -> bool:
    numbers = map(str, source.names or ())
    return schema.named and (_has_names(source) or not set(schema.names).isdisjoint(numbers))


def _find_columns(source: Source, schema: Schema) -> list[int | None] | None:
    """Where each of the schema's columns is in the source, if it is; or None if they are in the same places."""
    if source.names == schema.names:
        return None
    if _by_name(source, schema):
        position = {name: i for i, name in enumerate(source.names_as_text())}
        return [position.get(name) for name in schema.names]
    if source.shape[1] != len(schema.columns):
        raise ValueError(
            f"X has {source.shape[1]} features, but Sapwood is expecting {len(schema.columns)} features as input. "
            f"Pass the columns that the model was fitted on, in order: {_some(schema.names)}."
        )
    numbers = range(source.shape[1])
    if source.names and _has_names(source) and set(source.names) == set(numbers):  # an array's columns, reordered
        return list(map(source.names.index, numbers))
    return None


def _match_columns(
    source: Source, schema: Schema, tested: Callable[[], Array] | None, warn: Warn | None
) -> list[int | None] | None:
    order = _find_columns(source, schema)
    if order is None and warn and schema.named and not _has_names(source):
        warn(
            "X does not have valid feature names, but the model was fitted with feature names. Its columns are taken "
            f"in order, as {_some(schema.names)}. Pass a table or dicts to match them by name.",
            UserWarning,
        )
    if order and None in order:
        is_needed = np.ones(len(order), bool) if tested is None else tested()
        if absent := [schema.names[i] for i, index in enumerate(order) if index is None and is_needed[i]]:
            raise ValueError(
                f"X lacks columns that the model was fitted on: {_some(absent)}. It has {_some(source.names)}. "
                "Add or rename them; a column of None stands for unknown values."
            )
    return order


def _warn_of_unseen(column: Column, cells: Cells, levels: list[Any], codes: Array, warn: Warn) -> None:
    assert cells.index is not None
    counts, unseen = np.bincount(cells.index + 1, minlength=len(levels) + 1)[1:], Unseen(column)
    unseen.add({levels[i]: int(counts[i]) for i in np.flatnonzero(np.isnan(codes))}, int(counts.sum()))
    if unseen.is_surprising:
        warn(f"{unseen.word()} If they mean the same, spell them as in training.", UnseenCategoriesWarning)


def _encode_column(cells: Cells, column: Column, warn: Warn | None = None) -> Array:
    if Holds.NOTHING in (cells.holds, column.holds):
        return np.full(len(cells), np.nan, np.float32)
    if not column.holds.accepts(cells.holds):
        raise ValueError(
            f"{cells.label} held {column.holds} when the model was fitted, but now holds {cells.holds} "
            f"({cells.example(unlike=column.holds)}). Convert it to {column.holds}, with None where a value is missing."
        )
    if not column.levels:
        return np.full(len(cells), np.nan, np.float32) if column.is_forgotten else cells.expand(cells.numbers())
    cells, known = cells.distinct(), column.codes
    levels, exact = cells.levels(), np.float32 if len(known) <= 2**24 else np.float64
    codes = np.fromiter(map(known.get, levels, repeat(np.nan)), exact, len(levels))
    if warn and np.isnan(codes).any():
        _warn_of_unseen(column, cells, levels, codes, warn)
    return cells.expand(codes)


def _float_type(*dtypes: np.dtype[Any]) -> type[np.floating[Any]]:
    return np.float32 if all(np.can_cast(dtype, np.float32) for dtype in dtypes) else np.float64


def _as_matrix(block: Array) -> Matrix:
    matrix = block.astype(_float_type(block.dtype), copy=False)
    return matrix if matrix.flags.aligned and matrix.flags.forc else matrix.copy(order="K")


def _stack(columns: list[Array]) -> Matrix:
    return np.array(columns, dtype=_float_type(*{column.dtype for column in columns})).T


def _some(names: Any) -> str:
    return ", ".join(map(repr, names[:10])) + (f" and {len(names) - 10} more" if len(names) > 10 else "")
