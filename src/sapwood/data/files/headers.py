"""Find the row that names the columns, and a column by its name."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from difflib import get_close_matches
from itertools import dropwhile, islice
from unicodedata import normalize

from sapwood.data.files.batches import CELLS_A_BATCH, Batch, Origin, from_rows
from sapwood.data.files.options import MOST_COLUMNS

Record = tuple[int, list[str]]  # a row's place in the file, and its cells
HEAD_ROWS = 50
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*")
_CENTS = re.compile(r",-?\d+,\d\d$")  # a decimal comma without quotes gives one field more, too
_MADE_NAME = re.compile(r"(?i)column_\d+")
_ORANGE_TYPES = {"c", "continuous", "d", "discrete", "s", "string", "text", "t", "time"}
_ORANGE_ROLES = re.compile(r"((c|class|i|ignore|m|meta|w|weight|[^\s=]+=\S*)( +|$))*")


def _key(name: str) -> str:
    return " ".join(normalize("NFC", name).casefold().split())


def _reach(cells: Sequence[str]) -> int:
    """How many cells there are, up to the last that is filled."""
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1].strip()), 0)


def is_numbers(cells: Iterable[str]) -> bool:
    return all(map(_NUMBER.fullmatch, cells))


def _check_width(width: int, origin: Origin) -> None:
    if width > MOST_COLUMNS:
        raise ValueError(f"{origin.name} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. Leave some out.")


def tidy_names(cells: Sequence[str], origin: Origin) -> list[str]:
    _check_width(len(cells), origin)
    names = [normalize("NFC", cell.strip()) or f"column_{number}" for number, cell in enumerate(cells, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{origin.name} has more than one column named {repeated[0]!r}. Rename or delete the others.")
    return names


def _heads(above: Sequence[str], below: Sequence[str]) -> bool:
    """Whether a row that is narrower than the table is still its header, with some names left out, and no title."""
    numbers = [is_numbers([cell]) for cell in below if cell.strip()]
    if any(numbers):
        return all(numbers) or 2 * _reach(above) >= _reach(below)
    return len(above) >= len(below) and 2 * _reach(above) > _reach(below) and not re.search(r"\d", "".join(above))


def _name_by_position(width: int, origin: Origin) -> list[str]:
    """A new file may lack the target, which must not shift the other columns."""
    names = tidy_names([""] * width, origin)
    if (layout := next((each for each in origin.layouts or [names] if len(each) == width), None)) is None:
        raise ValueError(
            f"{origin.name} has {width} columns and no header, but the model learned from {len(origin.layouts[0])}. "
            f"Give it those, with or without the target, or a header with {list_names(origin.layouts[-1], 5)}."
        )
    if layout != names:
        absent = [name for name in origin.layouts[0] if name not in layout]
        origin.notes.append(f"The file has no header, and was taken to lack {list_names(absent, 5)}.")
    return layout


def _without_declarations(names: list[str], below: list[Record], origin: Origin) -> list[Record]:
    """Orange's files have a row of types and a row of roles under the names."""
    types, roles = ([cell.strip() for cell in cells] for _, cells in [*below, (0, []), (0, [])][:2])
    has_types = _ORANGE_TYPES & set(types) and all(each in _ORANGE_TYPES or " " in each or not each for each in types)
    if not (origin.separator == "\t" and has_types and all(map(_ORANGE_ROLES.fullmatch, roles))):
        return below
    for name, kind, role in zip(tidy_names(names, origin), types, roles + [""] * len(names), strict=False):
        origin.declared_text |= {name} if kind and kind[0] != "c" else set()
        for word in {"i", "ignore", "m", "meta", "w", "weight"}.intersection(role.split()):
            origin.roles[name] = "weight" if word[0] == "w" else "ignored"
    return below[2:]


def _has_row_names(n_names: int, below: list[Record], origin: Origin) -> bool:
    """R writes each row's name as a first field, for which the header has none."""
    rows = [cells for _, cells in below if cells]
    has_cents = origin.separator == "," and all(_CENTS.search(",".join(cells)) for cells in rows)
    return set(map(len, rows)) == {n_names + 1} and any(cells[-1].strip() for cells in rows) and not has_cents


def take_header(records: Iterator[Record], origin: Origin) -> tuple[list[str], list[Record]]:
    """The names, and the records below them that were taken to find them.

    A title above the names is narrower than the table, or lacks the expected names.
    """
    head = list(islice(dropwhile(lambda record: not any(record[1]), records), HEAD_ROWS))
    _check_width(max((len(cells) for _, cells in head), default=0), origin)
    reaches = [_reach(cells) for _, cells in head]
    if not (filled := [row for row, reach in enumerate(reaches) if reach]):
        raise ValueError(f"{origin.name} is empty. It needs a row of column names, and then the data.")
    is_named = any(_MADE_NAME.fullmatch(cell.strip()) for cell in head[filled[0]][1])  # as a model would name them
    if not (origin.options.header or is_named):
        usual = Counter(len(head[row][1]) for row in reversed(filled)).most_common(1)[0][0]
        if (row := next(row for row in filled if 2 * len(head[row][1]) > usual)) != filled[0]:
            origin.notes.append(f"The rows start in {origin.unit} {head[row][0]}; what is above them was skipped.")
        return _name_by_position(len(head[row][1]), origin), head[row:]
    counts = Counter(filter(None, reaches))
    expected = set(map(_key, origin.expected))
    usual = max(counts, key=lambda reach: (counts[reach], reach))
    matches = {row: len(expected.intersection(map(_key, head[row][1]))) for row in filled}
    row = max(filled, key=lambda row: (matches[row], min(reaches[row], usual)))
    if not matches[row]:
        row = next((above for above in filled if above < row and _heads(head[above][1], head[row][1])), row)
    if row != filled[0]:
        origin.notes.append(f"The column names are in {origin.unit} {head[row][0]}; what is above them was skipped.")
    names, below = head[row][1], _without_declarations(head[row][1], head[row + 1 :], origin)
    if 1 < len(names) == reaches[row] and _has_row_names(len(names), below, origin):
        origin.notes.append("The header has one name fewer than the rows have fields, so the first names the rows.")
        return tidy_names(["", *names], origin), below
    is_aligned = all(len(cells) <= len(names) for _, cells in below)  # then the last columns may have no names
    width = max(reaches[row], usual) if is_aligned else reaches[row]
    return tidy_names(names[:width], origin), below


def batch_records(names: list[str], records: Iterable[Record], origin: Origin) -> Iterator[Batch]:
    """At least one batch. A row of the wrong length is an error, since its values may be in the wrong columns."""
    width, rows, indices = len(names), list[list[str]](), list[int]()
    for index, cells in records:
        if len(cells) != width:
            reach = _reach(cells)
            if reach > width or (reach and len(cells) < width):
                n_fields = min(len(cells), max(reach, width))
                raise origin.error(
                    index,
                    f"the row that starts {cells[0][:40]!r} has {n_fields} field{'s' * (n_fields > 1)}, but the "
                    f"header has {width}. Name every column, give every row a field for each, put quotes round text "
                    "that holds the separator, and delete notes around the table.",
                )
            if len(cells) < 2 <= width:  # a blank line. With one column, it is an empty cell
                continue
            cells = cells[:width] + [""] * (width - len(cells))
        rows.append(cells)
        indices.append(index)
        if len(rows) * width >= CELLS_A_BATCH:
            yield from_rows(names, rows, indices, origin)
            rows, indices = [], []
    yield from_rows(names, rows, indices, origin)


def match_names(wanted: Iterable[str], names: Collection[str]) -> dict[str, str]:
    """The file's name for each that it has: exactly, or else in another letter case or spacing."""
    wanted, spare = dict.fromkeys(wanted), dict[str, list[str]]()
    for name in names:
        if name not in wanted:
            spare.setdefault(_key(name), []).append(name)
    found = {name: name for name in wanted if name in names}
    absent = Counter(_key(name) for name in wanted if name not in found)
    for name in wanted.keys() - found.keys():
        if len(alike := spare.get(_key(name), [])) == 1 == absent[_key(name)]:
            found[name] = alike[0]
    return found


def find_columns(wanted: Sequence[str], batch: Batch) -> list[str]:
    """The file's names for these columns, all of which it must have."""
    names, found = list(batch.columns), match_names(wanted, batch.columns)
    if absent := [name for name in wanted if name not in found]:
        if len(names) == 1 and batch.origin.separator and _key(absent[0]) in _key(names[0]):
            hint = "If those are several, name what parts them with --separator."
        elif close := get_close_matches(absent[0], names[:1000], 1):
            hint = f"Did you mean {close[0]!r}?"
        elif any(is_numbers([name]) for name in names):
            hint = "If those are data, add a row of names, or pass --no-header."
        else:
            hint = "Check the name, or add the column."
        raise ValueError(
            f"{batch.origin.name} has no column {list_names(absent)}. Its columns are {list_names(names)}. {hint}"
        )
    return [found[name] for name in wanted]


def list_names(names: Sequence[str], most: int = 20) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(name[:60]) for name in names[:most]) + more
