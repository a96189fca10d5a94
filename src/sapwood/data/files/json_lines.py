"""JSON Lines."""

import json
from collections.abc import Iterator
from typing import Any

from sapwood.data.files.batches import CELLS_A_BATCH, Batch, Origin, as_text, from_rows
from sapwood.data.files.headers import tidy_names
from sapwood.data.files.text import split_lines


def read_json_lines(blocks: Iterator[str], origin: Origin) -> Iterator[Batch]:
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    keys, rows, indices = dict[str, None](), list[dict[str, Any]](), list[int]()

    def batch() -> Batch:
        cells = [[as_text(row.get(key)) for key in keys] for row in rows]
        return from_rows(tidy_names(list(keys), origin), cells, indices, origin)

    for index, line in enumerate(split_lines(blocks), 1):
        if not line.strip():
            continue
        try:
            row = decoder.decode(line)
        except ValueError, RecursionError:
            row = None
        if not isinstance(row, dict):
            raise origin.error(index, 'this is not a JSON object. JSON Lines has one on each line, as {"age": 3}.')
        keys.update(dict.fromkeys(row))
        rows.append(row)
        indices.append(index)
        if len(rows) * len(keys) >= CELLS_A_BATCH:
            yield batch()
            rows, indices = [], []
    if not keys:
        raise ValueError(f'{origin.name} is empty. JSON Lines has an object on each line, as {{"age": 3}}.')
    yield batch()
