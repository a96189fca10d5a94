"""The engine ranks columns, grows trees and sends rows down them, in compiled kernels.

A fit ranks each column once (`inputs`). The loop in `grow` then takes one node at a time: `node` sums its statistics,
`split` finds its best test, and its rows are partitioned between its children. `tasks` adds the criteria and
constraints that need more than sums. The result is a few flat arrays (`tree`), which `prune` and `predict` read.
`optimal` searches for a whole tree instead of growing it greedily, `binned` scores splits for a cluster, and `compiler`
is the layer over Numba that all of them are written in.

A *slot* is one class of one output, or one output of a regression. An *entry* is one row's part in one output. A *lane*
is one element of a SIMD vector, and a *stretch* is a contiguous range of an array.

The comment on a tuned constant says what it trades off. Unless it cites a measurement, none is on record for that exact
value.

The names here are the engine's whole interface, with `binned` for a cluster and `tree.nodes` for the tree codec. All
take and return arrays and plain records. The structs that kernels work in never leave this folder.
"""

from sapwood.engine.compiler.loader import load_engine
from sapwood.engine.grow.candidates import Candidates, Merges, Root, Stumps, candidates
from sapwood.engine.grow.cuts import Cuts
from sapwood.engine.grow.interface import Job, OpenNode, SharedTree, Subtree, Weights, grow
from sapwood.engine.grow.limits import TO_AVERAGE, TO_READ, Chaid, Limits
from sapwood.engine.inputs.hashing import hash_matrix, number_hashes
from sapwood.engine.inputs.random import draw_rows
from sapwood.engine.inputs.ranking import Ranks, rank_table
from sapwood.engine.inputs.targets import MAX_ENTRIES, Targets
from sapwood.engine.node.class_shares import ClassFigures, ClassShares, sum_classes
from sapwood.engine.node.criteria import (
    ABSOLUTE_ERROR,
    BY_OWN_VALUES,
    CRITERIA,
    ENTROPY,
    ERROR,
    FOR_NUMBERS,
    GINI,
    POISSON,
    SQUARED_ERROR,
    TIE,
)
from sapwood.engine.node.impurity import impurities
from sapwood.engine.node.selection import BY_ERROR, BY_GAIN, BY_LOG_BRANCHES, BY_RATIO
from sapwood.engine.node.stopping import SLACK, Stop
from sapwood.engine.optimal.search import MergedRows, Plan, Search
from sapwood.engine.predict.node_sizes import AnswersBySize
from sapwood.engine.predict.permutation import Shuffler
from sapwood.engine.predict.predictor import Predictor
from sapwood.engine.predict.tree_shap import add_tree_shap
from sapwood.engine.prune.held_out import SortedShares, sum_losses
from sapwood.engine.prune.pessimistic import PRUNE_SLACK, estimate_errors
from sapwood.engine.prune.subtrees import no_worse_as_leaves, weakest_links
from sapwood.engine.split.bins import MOST_BINS, BinnedRanks, bin_table
from sapwood.engine.split.merging import MOST_GROUPS, Significance, significance_of
from sapwood.engine.tree.arrays import BY_NODE, TreeArrays, narrowed, stretches
from sapwood.engine.tree.nodes import MAX_COLUMNS
from sapwood.engine.tree.passes import nearest_above, sum_paths, sum_subtrees
from sapwood.engine.tree.thresholds import midway

__all__ = [
    "ABSOLUTE_ERROR",
    "BY_ERROR",
    "BY_GAIN",
    "BY_LOG_BRANCHES",
    "BY_NODE",
    "BY_OWN_VALUES",
    "BY_RATIO",
    "CRITERIA",
    "ENTROPY",
    "ERROR",
    "FOR_NUMBERS",
    "GINI",
    "MAX_COLUMNS",
    "MAX_ENTRIES",
    "MOST_BINS",
    "MOST_GROUPS",
    "POISSON",
    "PRUNE_SLACK",
    "SLACK",
    "SQUARED_ERROR",
    "TIE",
    "TO_AVERAGE",
    "TO_READ",
    "AnswersBySize",
    "BinnedRanks",
    "Candidates",
    "Chaid",
    "ClassFigures",
    "ClassShares",
    "Cuts",
    "Job",
    "Limits",
    "MergedRows",
    "Merges",
    "OpenNode",
    "Plan",
    "Predictor",
    "Ranks",
    "Root",
    "Search",
    "SharedTree",
    "Shuffler",
    "Significance",
    "SortedShares",
    "Stop",
    "Stumps",
    "Subtree",
    "Targets",
    "TreeArrays",
    "Weights",
    "add_tree_shap",
    "bin_table",
    "candidates",
    "draw_rows",
    "estimate_errors",
    "grow",
    "hash_matrix",
    "impurities",
    "load_engine",
    "midway",
    "narrowed",
    "nearest_above",
    "no_worse_as_leaves",
    "number_hashes",
    "rank_table",
    "significance_of",
    "stretches",
    "sum_classes",
    "sum_losses",
    "sum_paths",
    "sum_subtrees",
    "weakest_links",
]
