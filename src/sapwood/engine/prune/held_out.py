"""Send held-out rows up from their leaves, and sum what each node on the way would lose on them as a leaf."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.structs import Floats, Longs, Struct, size
from sapwood.engine.inputs.matrix import count_below

_ROWS_A_CALL = 2**14  # Python sees Ctrl-C only between calls, but each call has a fixed cost


class SortedShares(NamedTuple):
    """Among many classes, a node's share of one is looked up in the leaves below it."""

    keys: NDArray[np.int64]  # of the leaves' cells, sorted: slot × nodes + the leaf's number in preorder
    running: NDArray[np.float64]  # the weight of the cells before each
    spans: NDArray[np.int64]  # nodes × where the node's subtree starts and stops in preorder
    node_weights: NDArray[np.float64]


class _Trial(Struct):
    """This struct holds some held-out rows, and the sums of what each node would lose on them as a leaf."""

    parents: Longs
    values: Floats  # nodes × slots of means or shares; left empty where that would be too many
    choices: Longs  # to count errors: nodes × outputs of the slots predicted
    costs: Floats  # of one output's errors, unless each is 1: predicted × true classes
    n_classes: int  # of those
    squares: Floats  # for the Brier score: each node's sum of squared shares
    keys: Longs  # `SortedShares.keys`; that record's fields stand in for `values` where it is empty
    running: Floats
    spans: Longs
    node_weights: Floats
    leaves: Longs  # by row
    weights: Floats  # by row
    batches: Longs  # by row, if the losses are also summed by batch
    slots: Longs  # for classes: rows × outputs, −1 for an unknown class
    targets: Floats  # for a regression: rows × outputs
    sums: Floats  # nodes × (Σ w·loss, Σ w²·loss, Σ w²·loss², and then Σ w·loss of each batch)
    n_outputs: int


@inline
def _share(trial: _Trial, node: int, slot: int) -> float:
    """Return a class's share of a node's weight, from `values` or else from the sorted cells of the node's leaves."""
    n_nodes, n_cells = size(trial.parents), size(trial.keys)
    if not n_cells:
        return trial.values[node * (size(trial.values) // n_nodes) + slot]
    first = count_below(trial.keys, n_cells, slot * n_nodes + trial.spans[2 * node])
    stop = count_below(trial.keys, n_cells, slot * n_nodes + trial.spans[2 * node + 1])
    return min((trial.running[stop] - trial.running[first]) / trial.node_weights[node], 1.0)


@kernel
def _sum_losses(trial: _Trial, start: int, stop: int) -> None:
    """Add each of a stretch of rows to the sums of every node on its path."""
    n_outputs, width, sums = trial.n_outputs, size(trial.sums) // size(trial.parents), trial.sums
    for row in range(start, stop):
        node, weight = trial.leaves[row], trial.weights[row]
        while node >= 0:
            loss = trial.squares[node] if size(trial.squares) else 0.0
            for output in range(n_outputs):
                if size(trial.targets):
                    loss += (trial.targets[row * n_outputs + output] - trial.values[node * n_outputs + output]) ** 2
                elif size(trial.costs) and trial.slots[row] >= 0:
                    loss = trial.costs[trial.choices[node] * trial.n_classes + trial.slots[row]]
                elif size(trial.choices):
                    loss += trial.slots[row * n_outputs + output] != trial.choices[node * n_outputs + output]
                else:
                    slot = trial.slots[row * n_outputs + output]
                    loss += 1 - 2 * _share(trial, node, slot) if slot >= 0 else 1.0
            loss = weight * max(loss, 0.0) / n_outputs
            sums[width * node] += loss
            sums[width * node + 1] += loss * weight
            sums[width * node + 2] += loss * loss
            if size(trial.batches):
                sums[width * node + 3 + trial.batches[row]] += loss
            node = trial.parents[node] if node else -1


def sum_losses(
    parents: NDArray[np.int64],
    leaves: NDArray[np.int64],
    truth: NDArray[Any],
    weights: NDArray[np.float64],
    batches: NDArray[np.int64] | None,
    *,
    means: NDArray[np.float64] | None = None,
    choices: NDArray[np.int64] | None = None,
    costs: NDArray[np.float64] | None = None,
    shares: NDArray[np.float64] | SortedShares | None = None,
    squares: NDArray[np.float64] | None = None,
) -> NDArray[np.float64]:
    """Return nodes × (Σ w·loss, Σ w²·loss, Σ w²·loss², each batch's Σ w·loss) of the rows that reach each node.

    `truth` is rows × outputs. The nodes' `means` give the squared error, and their `choices` of slots the errors,
    which may have `costs`. Their `shares`, with the sum of the `squares` of those, give the Brier score.
    """
    trial = _Trial(parents=parents, leaves=leaves, weights=weights, n_outputs=truth.shape[1])
    trial.sums = np.zeros((len(parents), 3 if batches is None else 4 + int(batches.max())))
    trial.n_classes = 0 if costs is None else len(costs)
    if means is None:
        trial.slots = np.ascontiguousarray(truth, np.int64)
    else:
        trial.values, trial.targets = means, np.ascontiguousarray(truth)
    given = shares._asdict() if isinstance(shares, SortedShares) else {"values": shares}
    for name, array in (given | {"batches": batches, "choices": choices, "costs": costs, "squares": squares}).items():
        if array is not None:
            setattr(trial, name, array)
    for start in range(0, len(weights), _ROWS_A_CALL):
        _sum_losses(trial, start, min(start + _ROWS_A_CALL, len(weights)))
    return trial.sums
