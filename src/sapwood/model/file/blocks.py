"""Trees as blocks of arrays. A block joins neighbouring trees, so small trees cost little and threads can share."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine import TreeArrays
from sapwood.engine.tree.nodes import CELL, NODE
from sapwood.model.file.checks import Block, Frame, check_block
from sapwood.model.file.container import Reader, Writer, compress, require
from sapwood.runtime.threads import count_threads, map_in_order

_NODES_A_BLOCK = 2**16
_RECORD = np.complex128  # NumPy moves a node fastest as one 16-byte number
# The file's names for a tree's arrays, in the order of `TreeArrays`. They stay, whatever its fields are called.
_ARRAYS = (
    "nodes",
    "cells",
    "categories",
    "tables",
    "leaf_rows",
    "leaf_weights",
    "leaf_losses",
    "margins",
    "node_values",
    "node_losses",
    "node_squared_losses",
)
# The types that each array may have, as NumPy's kinds or in full.
_TYPES: dict[str, Any] = {
    "lengths": np.int64,
    "is_split": np.uint8,
    **{f"{part}_{field}": NODE[field] for part in ("split", "leaf") for field in NODE.names or ()},
    **{f"cell_{field}": CELL[field] for field in CELL.names or ()},
    "categories": np.int32,
    "tables": np.float64,
    **dict.fromkeys(["leaf_rows", "leaf_weights", "leaf_losses"]),
    "margins": np.int16,
    **dict.fromkeys(["node_values", "node_losses", "node_squared_losses"], np.float64),
}


def _runs(trees: Sequence[TreeArrays]) -> Iterator[Sequence[TreeArrays]]:
    start = n_nodes = 0
    for stop, tree in enumerate(trees, 1):
        n_nodes += len(tree.nodes)
        if n_nodes >= _NODES_A_BLOCK or stop == len(trees):
            yield trees[start:stop]
            start, n_nodes = stop, 0


def _pack(trees: Sequence[TreeArrays]) -> dict[str, tuple[NDArray[Any], bytes]]:
    arrays = {
        name: np.concatenate([part.reshape(-1) for part in parts])
        for name, parts in zip(_ARRAYS, zip(*trees, strict=True), strict=True)
    }
    nodes, cells = arrays.pop("nodes"), arrays.pop("cells")
    is_split = nodes["child"] > 0
    arrays["lengths"] = np.array([[part.size for part in tree] for tree in trees], np.int64).ravel()
    arrays["is_split"] = np.packbits(is_split)
    for part, chosen in ("split", np.flatnonzero(is_split)), ("leaf", np.flatnonzero(~is_split)):
        arrays |= {f"{part}_{field}": nodes[field][chosen] for field in NODE.names or ()}
    arrays |= {f"cell_{field}": cells[field] for field in CELL.names or ()}
    return {name: (array, compress(array) if array.size else b"") for name, array in arrays.items()}


def write_blocks(writer: Writer, trees: Sequence[TreeArrays], n_jobs: int | None) -> list[dict[str, Any]]:
    runs = list(_runs(trees))
    return [
        {name: writer.add(array, frame) for name, (array, frame) in packed.items() if array.size}
        for packed in map_in_order(_pack, runs, count_threads(n_jobs) if len(runs) > 1 else 0)
    ]


def _read_arrays(reader: Reader, references: dict[str, Any]) -> dict[str, NDArray[Any]]:
    arrays = {}
    for name, kind in _TYPES.items():
        arrays[name] = array = reader.array(references[name]) if name in references else np.empty(0, kind)
        is_allowed = array.dtype == kind if kind else array.dtype.kind in "iu" or array.dtype == np.float64
        require(array.ndim == 1 and is_allowed, f"the array {name} has the wrong type")
    return arrays


def _records(arrays: dict[str, NDArray[Any]], part: str, kind: np.dtype[Any]) -> NDArray[Any]:
    fields = {field: arrays.pop(f"{part}_{field}") for field in kind.names or ()}
    (count,) = set(map(len, fields.values()))
    records = np.empty(count, kind)
    for field, values in fields.items():
        records[field] = values
    return records


def _cut(array: Any, edges: list[int]) -> list[Any]:
    return [array[start:stop] for start, stop in pairwise(edges)]


def _unpack(reader: Reader, frame: Frame, references: dict[str, Any]) -> list[TreeArrays]:
    arrays = _read_arrays(reader, references)
    splits, leaves = _records(arrays, "split", NODE), _records(arrays, "leaf", NODE)
    is_split = np.unpackbits(arrays.pop("is_split"), count=len(splits) + len(leaves)).view(bool)
    inner, outer = np.flatnonzero(is_split), np.flatnonzero(~is_split)
    require(len(inner) == len(splits), "its nodes do not add up")
    nodes = np.empty(len(is_split), _RECORD)
    nodes[inner], nodes[outer] = splits.view(_RECORD), leaves.view(_RECORD)
    lengths = arrays.pop("lengths").reshape(-1, len(_ARRAYS)).T
    joined = TreeArrays(nodes.view(NODE), _records(arrays, "cell", CELL), *(arrays[name] for name in _ARRAYS[2:]))
    totals = np.array([len(part) for part in joined])
    require(lengths.size and ((lengths >= 0) & (lengths <= totals[:, None])).all(), "an array's length is out of range")
    require((lengths.sum(axis=1) == totals).all(), "its arrays' lengths do not add up")
    bounds = np.pad(lengths.cumsum(axis=1), ((0, 0), (1, 0)))
    check_block(Block(joined, TreeArrays(*bounds), inner, splits, outer, leaves), frame)

    parts = list(map(_cut, joined, bounds.tolist(), strict=True))
    values = parts[_ARRAYS.index("node_values")]
    values[:] = [each.reshape(-1, frame.n_slots) for each in values]
    return list(map(TreeArrays, *parts, strict=True))


def read_blocks(reader: Reader, blocks: list[dict[str, Any]], frame: Frame) -> list[TreeArrays]:
    """Each tree's arrays, checked so that no kernel can be led astray by them."""
    unpacked = map_in_order(partial(_unpack, reader, frame), blocks, count_threads(None) if len(blocks) > 1 else 0)
    return [tree for trees in unpacked for tree in trees]
