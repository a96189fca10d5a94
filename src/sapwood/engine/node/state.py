"""Define the structs that the stages of a fit share: the problem, the node being searched and a thread's workspace.

The search sees *entries*, not rows. A *slot* is a class of an output, or an output of a regression. An entry adds an
*amount* to a slot: a row's weight to the slot of its class, or its weighted distance from the node's mean to the slot
of its output. A row has an entry for each output, so to a scan several outputs are only more slots.

A node's entries are a stretch of `workspace.entries`, in which each slot's lie together as a *segment*. A second
stretch of the same length is free. A split moves the entries there, and the two change roles for the children.

A *stage* is a kernel that takes the workspace and is called by an address in `Problem`, so that each fit can
choose its own. Stages pass their results through the workspace. The record of the node being searched, which they
call `pending`, receives its best split.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.kernels import inline
from sapwood.engine.compiler.structs import Floats, Ints, Longs, Opaque, Struct, record, tail, zeroed_fields
from sapwood.engine.inputs.ranks import RankStruct
from sapwood.engine.inputs.sorting import Sorter
from sapwood.engine.tree.nodes import TreeStruct

LANES = 8  # columns searched at once, one in each lane of a vector; eight float64 fill a 64-byte cache line
WIDE = 2 * LANES  # the lanes of a vector of int32 of the same size
# A row is prefetched this many entries early: soon enough to hide a cache miss, but not so soon that a small node gets
# no benefit. Arrays of entries have this much spare capacity, so the look-ahead needs no test.
AHEAD = WIDE
BATCH = 128  # entries binned at a time: more fill the vectors for longer, and fewer keep the scratch in the cache
MOMENTS = 4  # what a bin holds of a regression slot: weight, amount, absolute amount and sum of squares

ENTRY = record(row=np.int32, slot=np.int32, weight=np.float64)
VALUE = record(target=np.float64, amount=np.float64)  # for classes a view of the entries: the amount is the weight
# A slot holds the sum of its amounts, a regression's mean target, and a scan's running sum left of the cut.
SLOT = record(total=np.float64, mean=np.float64, left=np.float64)
# A pending node waits to be searched, or in best-first growth to be split.
PENDING = record(
    node=np.int32,  # its index in the tree
    start=np.int32,  # `start` to `stop` is as long as its entries, and lies within the range of each ancestor
    stop=np.int32,
    depth=np.int32,
    seed=np.int64,
    held=np.int64,  # where its entries start in `workspace.entries`
    free=np.int64,  # where an unused stretch of the same length starts, for its children's entries
    top=np.int64,  # the entries at this index and beyond are unused
    n_shared=np.int32,  # entries that lack its parent's value, and are yet to join it; see `split/dividing.py`
    is_last=np.bool_,  # no later sibling needs the shared entries
    shared=np.int64,  # where the shared entries start
    share=np.float64,  # the part of their weight that it takes
    source=np.int32,  # its node in the tree that `follow_source` copies
    n_branches=np.int32,
    middle=np.float64,  # under monotonic constraints, between the two sides' values
    gain=np.float64,  # of the best split so far; NaN until the node is searched, and −inf if it has no split
    threshold=np.float64,  # of that split, as in `tree/nodes.py`; a search on ranks leaves a `cut` instead
    test=np.int32,  # of that split: its column, kind and flags
    cut=np.int32,  # of that split: the highest key that goes left
)
# A column that is constant in a node, or lacks no value there, stays so in the descendants. These are the `start` and
# `stop` of the last node where each was seen.
COLUMN_STATE = record(constant_from=np.int32, constant_to=np.int32, complete_from=np.int32, complete_to=np.int32)

Entries = Annotated[NDArray[Any], ENTRY]
Values = Annotated[NDArray[Any], VALUE]
ColumnStates = Annotated[NDArray[Any], COLUMN_STATE]
PendingNodes = Annotated[NDArray[Any], PENDING]


class Problem(Struct):
    """A problem holds the training data, the settings and the stages' addresses, which all trees of a fit share."""

    ranks: RankStruct
    rows: Ints  # by entry of the root: its row
    slots: Ints  # by entry of the root: its slot
    targets: Floats  # by entry of the root: a regression's target, divided by `target_scale`
    target_scale: float
    leaders: Ints  # by row, if equal rows are merged: the one that stands for it
    n_outputs: int
    n_slots: int
    outputs: Ints  # of each slot
    n_levels: Ints  # of each nominal or boolean column, else 0
    widest: int  # the most branches of a node
    longest_table: int  # the most items of `tree.tables` that one test can take
    n_categories: int  # of the nominal column with the most, counting the missing value
    criterion: int
    selection: int
    max_depth: int
    max_leaves: int  # 0 for depth-first growth with no limit
    n_drawable: int  # the columns that a node draws from: all of them, unless `candidates` tries one at a time
    max_columns: int
    min_rows_split: int
    min_rows_leaf: int
    min_weight_share_leaf: float
    min_gain_share: float  # the least gain, for each unit of the root's weight
    shuffle_columns: bool
    category_penalty: bool
    most_exact: int  # a column of up to this many categories has no penalty
    fewest_by_columns: int  # entries of a node for which reading the columns' lists pays
    by_ranks: bool  # splits are binary and chosen by gain, so `find_split` serves
    has_usual_stages: bool  # `find_split` serves on a dense table, with no relabelling and no weighted sums
    tries_both_routes: bool  # a column with missing values takes two lanes
    is_multiway: bool
    max_branches: int
    seeks_each: bool  # every column's best cut is wanted, and not only the winner's
    needs_gain: bool  # a gain of zero makes a leaf
    min_cases: float  # C4.5's least weight of a branch, in rows; 0 for other algorithms
    divides_rows: bool  # a row that lacks the tested value goes down every branch, as in C4.5
    is_random: bool  # each column offers one cut, drawn between its lowest and highest value in the node
    own_criterion: int  # the one asked for; `criterion` is the one that the node statistics use
    monotonic: Ints  # by column: the direction in which it may move the prediction; empty if none is constrained
    sum_columns: Ints  # the columns that weighted sums may use
    sum_scales: Floats  # by column: powers of two that keep products in range
    sum_breadth: float  # `Oblique.breadth`; see `grow/limits.py`
    sum_share: float  # `Oblique.most_share`
    term_share: float  # `Oblique.term_share`
    refines_sums: bool  # `Oblique.refines`
    chaid: Opaque  # its rules
    # The stages' addresses, which `grow/problem.py` chooses. An unused stage has 0.
    init_root: int
    finish: int
    search: int  # finds the split of a node
    search_lanes: int
    search_columns: int  # with weighted sums: the search that `find_oblique_split` wraps
    divide_columns: int  # with weighted sums: the division that `divide_oblique` wraps
    divide: int  # makes the split, and stacks the children
    grow_chain: int  # searches and divides, from a node of `fewest_by_columns` entries or more
    try_categories: int
    fetch_shared: int
    gather_sparse: int
    draw_cuts: int
    relabel: int
    score_columns: int
    order_categories: int
    keep_categories: int
    cancelled: bool  # another thread sets this to stop the fit


class Node(Struct):
    """This struct holds the statistics of the node being searched. Its count, weight and sums run over entries."""

    criterion: int
    n_outputs: int
    selection: int
    start: int  # `start`, `held` and `free` are copied from its `PENDING` record
    held: int
    free: int
    count: int
    weight: float
    score: float  # see `criteria.py`
    loss: float  # its rows' weight × impurity: no split gains more
    squared_loss: float  # the loss by Gini or squared error, whatever the criterion
    tolerance: float  # gains this close are tied
    is_pure: bool
    n_segments: int  # a segment is the run of entries of one slot that is present
    segment_slots: Ints
    segment_stops: Ints
    slots: Annotated[NDArray[Any], SLOT]
    min_count: int  # the entries that each side of a cut must hold, or 0 for no limit
    min_weight: float  # the weight that each side of a cut must hold


def make_node(n_slots: int, criterion: int, selection: int, n_outputs: int, min_rows_leaf: int) -> Node:
    """Allocate a node with these settings."""
    node = Node(slots=np.empty(n_slots, SLOT), **zeroed_fields(np.int32, n_slots, "segment_slots", "segment_stops"))
    suit_node(node, criterion, selection, n_outputs, min_rows_leaf)
    return node


def suit_node(node: Node, criterion: int, selection: int, n_outputs: int, min_rows_leaf: int) -> None:
    """Give a node these settings, so that it can serve another problem."""
    node.criterion, node.selection, node.n_outputs = criterion, selection, n_outputs
    node.min_count = min_rows_leaf * n_outputs if min_rows_leaf > 1 else 0


class ColumnDraw(Struct):
    """A node draws its columns by a partial Fisher–Yates shuffle of the tree's order, which it then undoes."""

    n_columns: int
    max_columns: int
    shuffles: bool
    order: Ints
    swaps: Ints  # by draw: the index in `order` that it swapped with


class Group(Struct):
    """A group holds the columns being searched, one in each lane of a vector.

    A column with missing values takes two lanes, one for each route. Few columns make a narrow group, whose `low` and
    `high` repeat to fill a vector, which then serves several entries or several cuts at once. Arrays are by lane unless
    their comments say otherwise.
    """

    n_drawn: int  # of the node's columns so far, in this group and earlier ones
    is_extra: bool  # these columns are beyond `max_columns`, since none of those had a test
    n_lanes: int
    width: int  # 2, 4 or `LANES`
    winner: int  # the lane whose subset `keep_categories` writes
    splitting_lane: int  # the lane whose keys and best cut still give the node's split, or −1
    to_beat: float  # a lane that cannot gain more than this need not be searched exactly
    columns: Ints
    offsets: Ints  # where the column's rank lies in a packed row
    masks: Ints  # keeps that rank's bytes, of the four that are read
    commonest: Ints  # the key that has a bin of its own
    nominal: int  # a bit for each lane with a nominal column
    reordered: int  # a bit for each nominal lane whose keys are positions in an order of its categories
    varying: int  # a bit for each lane that has a cut to search
    with_missing: int  # a bit for each ordered lane with a missing value in this node
    missing_left: int  # a bit for each lane that sends missing values left
    keys: Ints  # entries × width; a cut sends left the keys at or below it
    low: Ints  # the lowest key
    high: Ints  # the highest key
    penalty_factor: Floats  # what the category penalty leaves of a lane's gain
    cuts: Ints  # rows of `LANES` candidate cuts
    gains: Floats
    best_cuts: Ints
    best_gains: Floats
    drawn_cuts: Ints  # the one cut that an extremely randomised tree may use
    middles: Floats  # under monotonic constraints, midway between the values of the best cut's sides


class Histogram(Struct):
    """A histogram holds each lane's sums over bins of neighbouring keys; see `split/histogram.py`."""

    count: int
    is_exact: bool  # each key has a bin of its own, so that none has an inside to bound
    n_lanes: int  # the group's width, or 4 if that is 2
    n_moments: int  # in a cell: a class's weight; a regression's weight and amount; or for its bounds, `MOMENTS`
    places: Ints  # a small node's entries × width: how many of them have a lower key
    shifts: Ints  # by lane: a bin is 2**shift keys wide
    origins: Ints  # by lane: the number of bin 0, counted from the commonest key's bin
    cells: Ints  # a batch of entries × width: where in a segment's `sums` each key is added
    sums: Floats  # segments × bins × lanes (× moments); bin 0 stays empty
    weights: Floats  # bins × lanes: the weight up to and including the bin
    counts: Ints  # bins × lanes: the entries up to and including the bin, kept only under `min_count`
    bounds: Floats


class Scan(Struct):
    """A scan holds a value for each entry of a sorted run. Other stages borrow its arrays as scratch."""

    before: Floats  # the slot's left sum before the entry, and then the left side's terms
    after: Floats  # the slot's left sum after the entry, and then the right side's terms
    gains: Floats  # the slot's total, and then the gain of the cut after the entry
    weights: Floats
    keys: Ints


class Workspace(Struct):
    """A workspace holds one thread's scratch, and the tree that it is growing."""

    problem: Problem
    search: int  # the problem's, unless it is following a tree
    row_weights: Floats
    n_merged: Ints  # by leader, if equal rows are merged: how many with a weight it stands for
    n_draws: int  # of the bootstrap, or 0 to use `row_weights`
    weight_scale: float  # what the weights were divided by
    entries: Entries
    values: Values
    node: Node
    group: Group
    histogram: Histogram
    scan: Scan
    sorter: Sorter
    # Each optional stage defines its own scratch, and makes it only for the problems that use it.
    categories: Opaque
    per_column: Opaque
    division: Opaque
    c45: Opaque
    chaid: Opaque
    own_values: Opaque
    sparse: Opaque
    projections: Opaque
    max_depth: int  # the problem's, or less
    seed: int
    n_trees: int  # that have been started here
    draw: ColumnDraw
    column_states: ColumnStates  # by column
    goes_left: Ints  # by category's rank, 0 between uses
    bounds: Floats  # under monotonic constraints: nodes × the lowest and highest value allowed
    cut_rows: Longs  # by pair of children: the rows on either side of a cut on ranks, as below << 32 | above
    stack: PendingNodes
    n_stacked: int
    heap: PendingNodes  # searched nodes that wait their turn in best-first growth, from index 1
    n_waiting: int
    min_gain: float
    last_gain: float  # of the split that was made last
    weight: float  # of all entries
    settled_weight: float  # of those that have reached their leaves
    unit: float  # the weight that counts as one row
    tree: TreeStruct
    n_nodes: int
    n_cells: int
    n_leaves: int
    n_listed: int  # how much of `tree.categories` is in use
    n_tabled: int  # how much of `tree.tables` is in use
    leaf_rows: Ints  # by node, until `finish_tree` closes the gaps
    leaf_weights: Floats
    leaf_losses: Floats
    margins: Ints
    n_margins: int  # `finish_tree` sets this and the `most_` fields, by which the copied arrays are sized and typed
    most_rows: int
    most_weight: float
    most_loss: float


@inline
def entries_of(workspace: Workspace) -> Entries:
    """Return the entries of the node being searched."""
    return tail(workspace.entries, workspace.node.held)


@inline
def values_of(workspace: Workspace) -> Values:
    """Return the targets and amounts of the node being searched, by entry."""
    return tail(workspace.values, workspace.node.held)


@inline
def pending_of(workspace: Workspace) -> Any:
    """Return the record of the node being searched. It lies just past the stack's top, so a `push` overwrites it."""
    return workspace.stack[workspace.n_stacked]


@inline
def push(workspace: Workspace, node: int, start: int, stop: int, depth: int, seed: int, held: int, free: int) -> Any:
    """Stack a node to be searched, and return its record."""
    pending = pending_of(workspace)
    pending.node, pending.start, pending.stop, pending.depth = node, start, stop, depth
    pending.seed, pending.gain = seed, np.nan
    pending.held, pending.free, pending.n_shared = held, free, 0
    workspace.n_stacked += 1
    return pending
