"""Open a file of any format as batches of rows."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path

from sapwood.data.files import libsvm, statistical
from sapwood.data.files.arff import read_arff
from sapwood.data.files.batches import Batch, Origin, join_batches
from sapwood.data.files.delimited import read_delimited
from sapwood.data.files.json_lines import read_json_lines
from sapwood.data.files.parquet import read_parquet
from sapwood.data.files.streams import ZIP, on_disk, open_bytes
from sapwood.data.files.text import read_text
from sapwood.data.files.workbooks import read_workbook
from sapwood.runtime.memory import free_if_short

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*["}]')
_ARFF_START = re.compile(r"(?:\s|%.*\n)*+@relation\b", re.IGNORECASE)


@contextmanager
def open_batches(path: str, origin: Origin) -> Iterator[Iterator[Batch]]:
    """At least one batch, perhaps with no rows. The content tells the format; "-" is standard input."""

    def checked(batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            batch.check_sizes()
            yield batch

    with ExitStack() as stack:
        yield checked(_read_any(path, origin, stack))


def _read_any(path: str, origin: Origin, stack: ExitStack) -> Iterator[Batch]:
    file, name = open_bytes(path, origin, stack)
    start, suffix = file.peek(8), Path(name).suffix.lower()
    suffix = next((own for mark, own in statistical.STARTS.items() if start.startswith(mark)), suffix)
    if start.startswith(b"PAR1\x15") or suffix == ".parquet":
        return read_parquet(on_disk(file, stack).name, origin)
    if suffix in statistical.READERS:
        return statistical.read_statistical(on_disk(file, stack).name, suffix, origin)
    if suffix in libsvm.SUFFIXES or libsvm.START.match(start):
        return libsvm.read_libsvm(file, origin)
    if start.startswith((ZIP, _OLD_EXCEL)):
        return _without_empty_end(read_workbook(on_disk(file, stack), origin))
    blocks = read_text(file, origin)
    first = next(blocks, "\n")
    blocks = chain([first], blocks)
    if _JSON_START.match(first) or suffix in (".jsonl", ".ndjson"):
        return read_json_lines(blocks, origin)
    if _ARFF_START.match(first) or suffix == ".arff":
        return read_arff(blocks, origin)
    return _without_empty_end(read_delimited(blocks, origin))


def _without_empty_end(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Empty rows wait until a filled one follows them."""
    waiting: list[Batch] = []
    for batch in batches:
        if len(filled := (~batch.empty_rows()).arg_true()):
            yield from filter(len, waiting)
            waiting = []
        end = filled[-1] + 1 if len(filled) else 0
        yield batch.slice(0, end)
        waiting.append(batch.slice(end, len(batch)))


def read_whole(path: str, origin: Origin) -> Batch:
    """Every row that is not empty."""
    kept, n_bytes = [], 0.0
    with open_batches(path, origin) as batches:
        for batch in batches:
            kept.append(batch.without_empty_rows())
            n_bytes += sum(values.estimated_size() + 16 * len(values) for values in kept[-1].columns.values())
            if free_if_short(n_bytes / 2) is not None:
                raise MemoryError(f"{origin.name} does not fit in the free memory. Use fewer of its rows or columns.")
    return join_batches(kept)
