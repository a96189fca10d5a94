"""ONNX operators that take rows × values to rows × slots of sums, in float64 and in the model's own order."""

from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.export.onnx.graph import Graph, declare
from sapwood.export.portable import Portable, Terms


def add_trees(graph: Graph, model: Portable, values: str) -> str:
    """A runtime may add an ensemble's trees in any order, so the trees only say which answer each row gets."""
    nodes = _Nodes(model)
    answers = _by_operator(graph, nodes, values) if nodes.are_thresholds else _by_loop(graph, model, nodes, values)
    table = graph.constant(np.concatenate([tree.answers for tree in model.trees]))
    body = graph.inner()
    total, own = graph.names(2)
    added = body("Add", total, body("Gather", table, own))
    return _scan(graph, model, values, body, (total, added), [(answers, declare(own, np.int64, [None]))])


def _scan(graph: Graph, model: Portable, values: str, body: Graph, totals: tuple[str, str], scanned: list[Any]) -> str:
    """Add to rows × slots of zeros, once for each place along the second axis of the scanned tensors."""
    n_slots = len(model.task.of_slots)
    zeros = graph("Expand", 0.0, graph("Concat", graph("Shape", values, end=1), [n_slots], axis=0))
    before, after = (declare(name, np.float64, [None, n_slots]) for name in totals)
    tensors, items = zip(*scanned, strict=True)
    tensors = tuple(graph("Transpose", tensor) for tensor in tensors)
    return graph(
        "Scan", zeros, *tensors, body=body.finish("add", [before, *items], [after]), num_scan_inputs=len(items)
    )


class _Nodes:
    """The nodes of all the binary trees, one tree after another."""

    def __init__(self, model: Portable) -> None:
        def joined(name: str, counts: list[int] | None = None) -> NDArray[Any]:
            array = np.concatenate([getattr(tree, name) for tree in model.trees])
            return array + (np.cumsum(counts) - counts).repeat(sizes) if counts else array

        sizes = [len(tree.is_leaf) for tree in model.trees]
        self.roots, self.first_child = np.cumsum(sizes) - sizes, joined("first_child", sizes)
        self.answer = joined("answer_of", [len(tree.answers) for tree in model.trees])
        self.is_leaf, self.value, self.goes_right = joined("is_leaf"), joined("value"), joined("missing_goes_right")
        has_threshold = joined("has_threshold")
        self.are_thresholds = bool((has_threshold | self.is_leaf).all())
        # No value exceeds a leaf's, and every code exceeds that of a test on categories.
        self.threshold = np.where(has_threshold, joined("threshold"), np.where(self.is_leaf, np.inf, -1))


def _by_operator(graph: Graph, nodes: _Nodes, values: str) -> str:
    """Rows × trees of answers' numbers. Each tree is a target of its own."""
    is_listed = ~nodes.is_leaf
    is_listed[nodes.roots] = True  # a tree of one leaf is a test with that leaf on both sides
    inner, leaves = np.flatnonzero(is_listed), np.flatnonzero(nodes.is_leaf)
    inner_indices = np.cumsum(is_listed) - 1
    indices = np.where(nodes.is_leaf, np.cumsum(nodes.is_leaf) - 1, inner_indices)
    left = nodes.first_child[inner]
    right = left + ~nodes.is_leaf[inner]
    lists = {
        "tree_roots": inner_indices[nodes.roots],
        "nodes_featureids": nodes.value[inner],
        "nodes_missing_value_tracks_true": ~nodes.goes_right[inner],
        "nodes_truenodeids": indices[left],
        "nodes_trueleafs": nodes.is_leaf[left],
        "nodes_falsenodeids": indices[right],
        "nodes_falseleafs": nodes.is_leaf[right],
        "leaf_targetids": nodes.roots.searchsorted(leaves, "right") - 1,
    }
    found = graph(
        "TreeEnsemble",
        values,
        n_targets=len(nodes.roots),
        nodes_modes=np.zeros(len(inner), np.uint8),  # at or below
        nodes_splits=nodes.threshold[inner],
        leaf_weights=nodes.answer[leaves].astype(np.float64),
        **{name: array.astype(np.int64).tolist() for name, array in lists.items()},
    )
    return graph.cast(found, np.int64)


def _is_listed(graph: Graph, model: Portable, nodes: Any, values: str, listed: dict[int, Any]) -> str:
    """Whether each value is among the codes that are listed for its node."""
    width = max([1, *(len(value.column.levels) for value in model.values)])
    keys = np.array([-1, *(node * width + code for node, codes in listed.items() for code in codes)])
    codes = graph("Clip", graph("Where", graph("IsNaN", values), 0.0, values), 0.0, width - 1.0)
    found = graph.position(graph("Add", graph("Mul", nodes, width), graph.cast(codes, np.int64)), keys)
    return graph("Greater", found, 0)


def _tested(
    graph: Graph, body: Graph, model: Portable, nodes: _Nodes, sums: dict[int, Terms], values: str, at: str
) -> str:
    """The value that the nodes `at` test. Beside sums, a lone value is one too. Short sums add a column of zeros."""
    if not sums:
        return body("GatherElements", values, body("Gather", nodes.value, at), axis=1)
    shape = max(map(len, sums.values())), len(nodes.value)
    indices, weights = np.full(shape, len(model.values)), np.ones(shape)
    padded = graph("Pad", values, [0, 0, 0, 1])
    indices[0] = nodes.value
    for node, terms in sums.items():
        indices[: len(terms), node], weights[: len(terms), node] = zip(*terms, strict=True)
    products = (
        body("Mul", body("GatherElements", padded, body("Gather", index, at), axis=1), body("Gather", weight, at))
        for index, weight in zip(indices, weights, strict=True)
    )
    return reduce(partial(body, "Add"), products)


def _by_loop(graph: Graph, model: Portable, nodes: _Nodes, values: str) -> str:
    """The same, a step of every row in every tree at a time.

    ONNX Runtime copies a subtree for each member of a set, so `TreeEnsemble` cannot serve tests on categories.
    """
    roots = zip(nodes.roots.tolist(), model.trees, strict=True)
    others = {root + node: test for root, tree in roots for node, test in tree.other_tests()}
    listed = {node: test.routes()[0].codes for node, test in others.items() if isinstance(test.value, int)}
    sums = {node: test.value for node, test in others.items() if not isinstance(test.value, int)}
    for node in sums:
        nodes.threshold[node], nodes.goes_right[node] = others[node].limits[0], others[node].missing
    body = graph.inner()
    step, goes_on, at = graph.names(3)
    value = _tested(graph, body, model, nodes, sums, values, at)
    is_above = body("Greater", value, body("Gather", nodes.threshold, at))
    known = body("And", is_above, body("Not", _is_listed(body, model, at, value, listed)))
    missing = body("And", body("IsNaN", value), body("Gather", nodes.goes_right, at))
    after = body("Add", body("Gather", nodes.first_child, at), body.cast(body("Or", known, missing), np.int64))
    moved = body("Greater", body("ReduceSum", body("Sub", after, at), keepdims=0), 0)
    shape = [None, len(model.trees)]
    inputs = [declare(step, np.int64, []), declare(goes_on, bool, []), declare(at, np.int64, shape)]
    loop = body.finish("descend", inputs, [declare(moved, bool, []), declare(after, np.int64, shape)])
    starts = graph("Expand", nodes.roots, graph("Concat", graph("Shape", values, end=1), [1], axis=0))
    depth = max(int(tree.tree.depths().max()) for tree in model.trees)
    return graph("Gather", nodes.answer, graph("Loop", depth, True, starts, body=loop))


def add_divided(graph: Graph, model: Portable, values: str) -> str:
    """Work out each row's share in every node of the one tree, a level at a time, and add up the leaves."""
    (tree,) = model.trees
    parents, depths, n_nodes = tree.statistics.parents, tree.tree.depths(), len(tree.is_leaf)
    lows, highs, listed = np.full(n_nodes, np.nan), np.full(n_nodes, np.inf), {}
    for test in tree.tests().values():
        for child, route in zip(test.children, test.routes(), strict=True):
            if route.codes is not None:  # being listed reverses the verdict of the limits
                listed[child], highs[child] = route.codes, np.inf if route.negated else -1
            else:
                lows[child] = np.nan if route.low is None else route.low
                highs[child] = np.inf if route.high is None else route.high
    value = graph("Gather", values, tree.value[parents], axis=1)
    within = graph("And", graph("Not", graph("LessOrEqual", value, lows)), graph("LessOrEqual", value, highs))
    taken = graph("Xor", within, _is_listed(graph, model, np.arange(n_nodes), value, listed))
    factors = graph("Where", graph("IsNaN", value), tree.statistics.branch_shares, graph.cast(taken, np.float64))

    order, counts = np.argsort(depths, kind="stable")[1:], np.bincount(depths)[1:]
    indices, levels = np.zeros(n_nodes, np.int64), list[str]()
    for level in np.split(order, np.cumsum(counts)[:-1]):
        indices[level] = np.arange(len(level))
        own = graph("Gather", factors, level, axis=1)
        levels.append(
            graph("Mul", graph("Gather", levels[-1], indices[parents[level]], axis=1), own) if levels else own
        )
    indices[order] = np.arange(len(order))
    leaves = tree.ordered_leaves[::-1]
    shares = graph("Gather", graph("Concat", *levels, axis=1), indices[leaves], axis=1)

    body = graph.inner()
    total, share, answer = graph.names(3)
    added = body("Add", total, body("Mul", body("Unsqueeze", share, [1]), answer))
    answers = tree.answers[tree.answer_of[leaves]].T
    scanned = [(shares, declare(share, np.float64, [None])), (answers, declare(answer, np.float64, [len(answers)]))]
    return _scan(graph, model, values, body, (total, added), scanned)
