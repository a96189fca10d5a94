"""Find the names, shape and columns of whatever was passed as a table."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from sapwood.data.cells import EXACT_INTEGERS, Array


class SparseError(TypeError, ValueError):
    """scikit-learn's trees raise the one for a sparse target, and its forests the other."""


class Source(NamedTuple):
    """A table whose columns are fetched on demand, so that unused ones cost nothing and may hold anything."""

    shape: tuple[int, int]
    column: Callable[[int], Any]
    names: list[Any] | None = None
    block: Array | None = None  # the whole table, if it is one array of numbers or booleans
    rows: Callable[[], Iterable[Sequence[Any]]] | None = None  # as Python values, where a row is cheap to fetch

    def names_as_text(self) -> list[str]:
        names = list(map(str, self.names or ()))
        if len(set(names)) < len(names):
            raise _duplicates(names, "X")
        return names


class Partitions(NamedTuple):
    """Stands for X, y and the weights at once: Dask's delayed triple of them for each partition."""

    delayed: list[Any]

    @property
    def npartitions(self) -> int:
        return len(self.delayed)


def is_dask(data: Any) -> bool:
    """Whether it is a Dask collection."""
    return hasattr(type(data), "npartitions")


def open_table(data: Any, what: str = "X", *, allow_1d: bool = False) -> Source:
    """Open the argument called `what`; with `allow_1d`, a lone column counts as a table."""
    if isinstance(data, np.ndarray):
        return _from_array(data, what, allow_1d)
    if type(data) is list and len(data) == 1 and type(data[0]) is dict:  # the checks below would be most of the time
        return _from_mappings(data)
    if (pandas := nw.dependencies.get_pandas()) and isinstance(data, pandas.DataFrame):
        return _from_pandas(data, what)
    if is_dask(data):
        raise TypeError(
            f"{what} is a Dask collection. Only fit, predict, predict_proba, score and "
            f'prune("reduced_error") take one, with X as one too. Pass {what}.compute(), or a sample of it.'
        )
    sparse, arrow = sys.modules.get("scipy.sparse"), nw.dependencies.get_pyarrow()
    if sparse and sparse.issparse(data):  # before mappings, as one sparse format is a dict
        raise SparseError(f"{what} is sparse, which only X may be. Pass {what}.toarray().")
    if isinstance(data, Mapping):
        return _from_columns(data, what)
    if isinstance(data, Sequence) and _is_sequence(data):
        return _from_rows(data, what, allow_1d)
    if arrow and isinstance(data, arrow.RecordBatch):
        data = arrow.table(data)
    try:
        frame = nw.from_native(data, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError:
        names = data.column_names if arrow and isinstance(data, arrow.Table) else data.columns
        raise _duplicates(names, what) from None
    if isinstance(frame, nw.DataFrame):
        return _from_frame(frame)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"{what} is a lazy table. Load it first, for example with {what}.collect().")
    if isinstance(frame, nw.Series) or (arrow and isinstance(data, arrow.Array)):
        return _from_one_column(data, what, allow_1d)
    return _from_array(np.asarray(data), what, allow_1d)


def _from_frame(frame: nw.DataFrame[Any]) -> Source:
    native, names = frame.to_native(), frame.columns
    return Source(frame.shape, lambda i: native[names[i]], names, None, frame.iter_rows)


def _from_pandas(frame: Any, what: str) -> Source:
    """Open a pandas table directly, since Narwhals takes longer to wrap it than one row takes to predict."""
    names, n_rows, block = frame.columns.tolist(), len(frame), None
    if len(set(names)) < len(names):
        raise _duplicates(names, what)
    dtypes = set(frame.dtypes) if n_rows > 1 else set()
    if len(dtypes) == 1 and isinstance(dtype := dtypes.pop(), np.dtype) and dtype.kind in "biuf":
        block = frame.to_numpy()  # usually a view
    return Source(
        (n_rows, len(names)),
        lambda i: frame[names[i]],
        names,
        block,
        lambda: (frame.iloc[row].tolist() for row in range(n_rows)),
    )


def _from_array(array: Array, what: str, allow_1d: bool) -> Source:
    if array.dtype.names:
        return _from_columns({name: array[name] for name in array.dtype.names}, what)
    if array.ndim == 0:
        raise ValueError(f"{what} must be an array, a list or a table, not {array.item()!r:.60}.")
    if array.ndim == 1:
        return _from_one_column(array, what, allow_1d)
    if array.ndim > 2:
        raise ValueError(f"{what} has {array.ndim} dimensions. Reshape your data to rows and columns.")
    masked = isinstance(array, np.ma.MaskedArray)
    array = array if masked else np.asarray(array)  # a column of np.matrix would be 2-D
    block = array if array.dtype.kind in "biuf" and not masked else None
    return Source((len(array), array.shape[1]), lambda i: array[:, i], None, block)


def _from_one_column(column: Any, what: str, allow_1d: bool) -> Source:
    if len(column) and not allow_1d:
        raise ValueError(
            f"{what} must have rows and columns, but is 1-D. Reshape your data: "
            "[[a], [b], [c]] or reshape(-1, 1) is one column; [[a, b, c]] or reshape(1, -1) is one row."
        )
    return Source((len(column), 1), lambda _: column)


def _from_columns(columns: Mapping[Any, Any], what: str) -> Source:
    names = list(columns)
    for name in names:
        if not _is_sequence(columns[name]) or getattr(columns[name], "ndim", 1) != 1:
            raise ValueError(f"{what}[{name!r}] must be a 1-D column of values. Pass one row as a list of one dict.")
        if len(columns[name]) != len(columns[names[0]]):
            raise ValueError(
                f"Column {name!r} of {what} has {len(columns[name])} rows, but {names[0]!r} has "
                f"{len(columns[names[0]])}. Give every column one value a row, with None where it is missing."
            )
    are_lists = set(map(type, columns.values())) == {list} if type(columns) is dict else False
    rows = (lambda: zip(*columns.values(), strict=True)) if are_lists else None
    return Source((len(columns[names[0]]) if names else 0, len(names)), lambda i: columns[names[i]], names, None, rows)


def _from_rows(rows: Sequence[Any], what: str, allow_1d: bool) -> Source:
    if rows and _as_mapping(rows[0]) is not rows[0]:
        rows = [_as_mapping(row) for row in rows]
    if rows and all(issubclass(kind, Mapping) for kind in set(map(type, rows))):
        return _from_mappings(rows)
    if not rows or not _is_sequence(rows[0]):
        return _from_one_column(rows, what, allow_1d)
    width = len(rows[0])
    for i, row in enumerate(rows):
        if not _is_sequence(row) or len(row) != width:
            raise ValueError(
                f"Row {i} of {what} is not a list of {width} values, as row 0 is. "
                "Give every row one value a column, with None where it is missing."
            )
    if set(map(type, chain.from_iterable(rows))) <= {int, float, np.float64}:
        array = np.array(rows)
        if array.dtype != object and not (np.abs(array) >= EXACT_INTEGERS).any():  # so nothing was rounded
            return _from_array(array, what, allow_1d)
    return Source((len(rows), width), list(zip(*rows, strict=True)).__getitem__, rows=lambda: rows)


def _from_mappings(rows: Sequence[Mapping[Any, Any]]) -> Source:
    names = list(rows[0] if len(rows) == 1 else dict.fromkeys(chain.from_iterable(rows)))
    return Source(
        (len(rows), len(names)),
        lambda i: [row.get(names[i]) for row in rows],
        names,
        rows=lambda: [list(map(row.get, names)) for row in rows],
    )


def _as_mapping(row: Any) -> Any:
    """A named tuple or a pandas row has names."""
    return row._asdict() if hasattr(row, "_asdict") else dict(row) if nw.dependencies.is_pandas_series(row) else row


def _is_sequence(value: Any) -> bool:
    sized = hasattr(value, "__len__") and getattr(value, "ndim", None) != 0
    return sized and not isinstance(value, (str, bytes, dict, set))


def _duplicates(names: Sequence[Any], what: str) -> ValueError:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    return ValueError(f"{what} has more than one column named {repeated[0]!r}. Rename or drop the duplicates.")
