"""What the workspace knows and where it works.

The search sees *entries*, not rows. An entry adds an amount to a slot: a row's weight to the slot of its class, or its
weighted distance from the node's mean to the slot of its output. A row has an entry for each output, so nothing below
knows of several outputs. A node's entries are a stretch of an array, each slot's together.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.compiler.jit import inline
from sapwood.engine.compiler.structs import Floats, Ints, Longs, Opaque, Struct, record, tail, zeroed_fields
from sapwood.engine.inputs.ranks import RankStruct
from sapwood.engine.inputs.sorting import Sorter
from sapwood.engine.tree.nodes import TreeStruct

LANES = 8  # columns searched at once
WIDE = 2 * LANES
AHEAD = WIDE  # how many entries early a row is prefetched; arrays of entries have this much to spare
BATCH = 128  # entries that are counted into buckets at a time
MOMENTS = 4  # what a bin holds of a regression slot: weight, amount, absolute amount and sum of squares

ENTRY = record(row=np.int32, slot=np.int32, weight=np.float64)
VALUE = record(target=np.float64, amount=np.float64)  # for classes a view of the entries: the amount is the weight
SLOT = record(total=np.float64, mean=np.float64, left=np.float64)
PENDING = record(
    node=np.int32,
    start=np.int32,
    stop=np.int32,
    depth=np.int32,
    seed=np.int64,
    held=np.int64,  # where its entries lie; `start` and `stop` only tell which nodes it lies within
    free=np.int64,  # as long a stretch, for its children's
    top=np.int64,  # the entries from here on are unused
    n_shared=np.int32,  # entries that lack its parent's value, and are yet to join it; see `dividing.py`
    is_last=np.bool_,
    shared=np.int64,
    share=np.float64,
    source=np.int32,  # its node in the tree that is being followed
    n_branches=np.int32,
    middle=np.float64,  # under monotonic constraints, between the two sides' values
    gain=np.float64,  # from here on, the best split so far; NaN until the node is searched
    threshold=np.float64,  # as in a node; a search on ranks leaves a `cut` instead
    test=np.int32,
    cut=np.int32,  # the highest key that goes left
)
COLUMN_STATE = record(constant_from=np.int32, constant_to=np.int32, complete_from=np.int32, complete_to=np.int32)

Entries = Annotated[NDArray[Any], ENTRY]
Values = Annotated[NDArray[Any], VALUE]
ColumnStates = Annotated[NDArray[Any], COLUMN_STATE]
PendingNodes = Annotated[NDArray[Any], PENDING]


class Problem(Struct):
    """The training data and the settings, which all trees share."""

    ranks: RankStruct
    rows: Ints  # the root's entries
    slots: Ints
    targets: Floats  # for a regression, divided by the scale
    target_scale: float
    n_outputs: int
    n_slots: int
    outputs: Ints  # of each slot
    n_levels: Ints  # of each nominal or boolean column, else 0
    widest: int  # the most branches of a node
    longest_table: int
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
    by_ranks: bool  # splits are binary and chosen by gain, so `find_split` serves
    has_usual_stages: bool  # and no others, on a dense table
    tries_both_routes: bool  # a column with missing values takes two lanes
    is_multiway: bool
    max_branches: int
    needs_gain: bool
    min_cases: float  # of C4.5
    divides_rows: bool  # among all branches, where they lack the value
    is_random: bool  # each column offers one cut, drawn between its lowest and highest value in the node
    own_criterion: int  # what `numbers.py` searches by
    monotonic: Ints  # in which each column may move the prediction, if any is constrained
    sum_columns: Ints  # those that weighted sums may use
    sum_scales: Floats  # by column: powers of two that keep products in range
    sum_breadth: float  # the fields of `Oblique`
    sum_share: float
    term_share: float
    refines_sums: bool
    init_root: int  # from here, the addresses of stages
    finish: int
    search: int
    search_lanes: int
    search_columns: int
    divide_columns: int
    divide: int
    fetch_shared: int
    gather_sparse: int
    draw_cuts: int
    relabel: int
    score_columns: int
    order_categories: int
    keep_categories: int
    cancelled: bool


class Node(Struct):
    """The node being searched. Its weight, and all sums here, run over entries."""

    criterion: int
    n_outputs: int
    selection: int
    start: int  # these three as in its task
    held: int
    free: int
    count: int
    weight: float
    score: float
    loss: float  # its rows' weight × impurity: no split gains more
    squared_loss: float  # the same by Gini or squared error, whatever the criterion
    tolerance: float  # gains this close are tied
    is_pure: bool
    n_segments: int  # a segment is the run of entries of one slot that is present
    segment_slots: Ints
    segment_stops: Ints
    slots: Annotated[NDArray[Any], SLOT]
    min_count: int  # what each side of a cut must hold
    min_weight: float


def make_node(n_slots: int, criterion: int, selection: int, n_outputs: int, min_rows_leaf: int) -> Node:
    """Allocate a node with these settings."""
    node = Node(slots=np.empty(n_slots, SLOT), **zeroed_fields(np.int32, n_slots, "segment_slots", "segment_stops"))
    suit_node(node, criterion, selection, n_outputs, min_rows_leaf)
    return node


def suit_node(node: Node, criterion: int, selection: int, n_outputs: int, min_rows_leaf: int) -> None:
    """Give a node other settings."""
    node.criterion, node.selection, node.n_outputs = criterion, selection, n_outputs
    node.min_count = min_rows_leaf * n_outputs if min_rows_leaf > 1 else 0


class ColumnDraw(Struct):
    """A node draws its columns by a partial Fisher–Yates shuffle of the tree's order, which it then undoes."""

    n_columns: int
    max_columns: int
    shuffles: bool
    order: Ints
    swaps: Ints  # what each draw changed places with


class Group(Struct):
    """The columns being searched, one in each lane. A column with missing values takes two, one for each route.

    Few columns make a narrow group. Its `low` and `high` repeat to fill a vector, which then serves several entries
    or several cuts at once.
    """

    n_drawn: int  # of the node's columns so far, in this group and earlier ones
    is_extra: bool  # these columns are beyond `max_columns`, since none of those had a test
    n_lanes: int
    width: int  # 2, 4 or `LANES`
    winner: int
    splitting_lane: int  # the lane whose keys and best cut still give the node's split, or −1
    to_beat: float
    columns: Ints
    offsets: Ints
    masks: Ints
    commonest: Ints
    nominal: int  # a bit for each lane
    reordered: int  # nominal, with keys that are places in an order of the categories
    varying: int
    with_missing: int
    missing_left: int
    keys: Ints  # entries × width; a cut sends left the keys at or below it
    low: Ints
    high: Ints
    penalty_factor: Floats  # what the category penalty leaves of a lane's gain
    cuts: Ints  # rows of `LANES` candidates
    gains: Floats
    best_cuts: Ints
    best_gains: Floats
    drawn_cuts: Ints
    middles: Floats


class Histogram(Struct):
    count: int
    shifts: Ints
    origins: Ints
    cells: Ints  # of a batch of entries × width: where each key is counted
    sums: Floats  # segments × buckets × lanes (× moments); bin 0 stays empty
    weights: Floats  # buckets × lanes, like the rest; summed from the left, like the counts
    counts: Ints
    bounds: Floats


class Scan(Struct):
    """A value for each entry of a sorted run."""

    before: Floats
    after: Floats
    gains: Floats  # and on the way there, the totals of the slots
    weights: Floats
    keys: Ints


class Workspace(Struct):
    """One thread's scratch space, and the tree that it is growing."""

    problem: Problem
    search: int  # the problem's, unless it is following a tree
    row_weights: Floats
    n_draws: int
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
    own_values: Opaque
    sparse: Opaque
    projections: Opaque
    max_depth: int  # the problem's, or less
    seed: int
    n_trees: int  # that have been started here
    draw: ColumnDraw
    column_states: ColumnStates  # the last stretches where each column was constant, and lacked no value
    goes_left: Ints  # by category's rank, 0 between uses
    bounds: Floats  # under monotonic constraints: nodes × the lowest and highest value allowed
    cut_rows: Longs  # by pair of children: the rows on either side of a cut on ranks, as below << 32 | above
    stack: PendingNodes
    n_stacked: int
    heap: PendingNodes  # searched nodes that wait their turn in best-first growth, from index 1
    n_waiting: int
    min_gain: float
    weight: float  # of all entries
    settled_weight: float  # of those that have reached their leaves
    unit: float  # the weight that counts as one row
    tree: TreeStruct
    n_nodes: int
    n_cells: int
    n_leaves: int
    n_listed: int
    n_tabled: int
    leaf_rows: Ints  # by node, until `finish_tree` closes the gaps
    leaf_weights: Floats
    leaf_losses: Floats
    margins: Ints
    n_margins: int  # from here, what `finish_tree` found
    most_rows: int
    most_weight: float
    most_loss: float


@inline
def entries_of(workspace: Workspace) -> Entries:
    """The entries of the node being searched."""
    return tail(workspace.entries, workspace.node.held)


@inline
def values_of(workspace: Workspace) -> Values:
    """Those entries' targets and amounts."""
    return tail(workspace.values, workspace.node.held)


@inline
def pending_of(workspace: Workspace) -> Any:
    """The task of the node being searched. Stacking another overwrites it."""
    return workspace.stack[workspace.n_stacked]


@inline
def push(workspace: Workspace, node: int, start: int, stop: int, depth: int, seed: int, held: int, free: int) -> Any:
    """Stack a node to be searched, and return its task."""
    pending = pending_of(workspace)
    pending.node, pending.start, pending.stop, pending.depth = node, start, stop, depth
    pending.seed, pending.gain = seed, np.nan
    pending.held, pending.free, pending.n_shared = held, free, 0
    workspace.n_stacked += 1
    return pending
