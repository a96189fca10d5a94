"""`Limits` holds everything that says how a tree grows, apart from its rows and its seed."""

from dataclasses import dataclass
from typing import NamedTuple

from sapwood.engine.node.selection import BY_GAIN
from sapwood.engine.node.stopping import Stop, find_stops


class Oblique(NamedTuple):
    """These settings say how hard to look for weighted sums of columns, and how readily to take them."""

    breadth: float  # a node draws this many times `max_columns` for its sums
    most_share: float  # the largest share of the columns that a node draws for its sums
    term_share: float  # each further term must add this share of the gain, or of the loss left if that is less
    refines: bool  # whether a promising sum's weights are improved further
    spans: tuple[float, ...] = ()  # the range of each column; 0 keeps it out of sums


# A single tree wants the best sums, with few terms. A forest wants trees that differ.
# A wider draw finds better sums but takes longer, and a higher `term_share` gives up gain for shorter tests.
TO_READ, TO_AVERAGE = Oblique(1.0, 1.0, 0.005, True), Oblique(2.0, 0.5, 0.0, False)


class Chaid(NamedTuple):
    """These are CHAID's settings. It searches the ranks that `bin_table` gives."""

    alpha_merge: float
    alpha_split: float
    max_bins: int
    counts_a_weight: tuple[float, ...]  # by slot: how many cases its tests take a weight of 1 for
    design_effect: float  # by which those have been divided


@dataclass(frozen=True)
class Limits:
    """The criterion, the kind of test and the stopping rules together make an algorithm."""

    criterion: int
    max_columns: int  # that a node draws
    selection: int = BY_GAIN
    max_depth: int | None = None
    max_leaves: int | None = None  # which also makes growth best first
    min_rows_split: int = 2
    min_rows_leaf: int = 1
    min_weight_share_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    shuffle_columns: bool = False  # or else the first column wins a tie
    category_penalty: bool = False
    most_exact: int = 0  # a column of up to this many categories has no penalty
    is_multiway: bool = False
    max_branches: int = 2  # of a test on an ordered column
    is_random: bool = False  # each column offers one cut, drawn at random
    monotonic: tuple[int, ...] = ()  # by column: −1, 0 or 1
    oblique: Oblique | None = None
    needs_gain: bool = False  # a gain of zero makes a leaf
    min_cases: float = 0.0  # if set, the algorithm is C4.5, which divides rows that lack a value
    confidence: float | None = None  # of C4.5's pruning
    raises_subtrees: bool = True
    chaid: Chaid | None = None

    def stops(self, is_pure: bool, depth: int, n_rows: float, weight: float, root_weight: float, unit: float) -> Stop:
        """Name the rules that make a node a leaf before any search. `unit` is the weight that counts as one row."""
        least = self.min_rows_split, self.min_rows_leaf, self.min_weight_share_leaf * root_weight
        limits = self.max_depth or depth + 1, *least, self.min_cases
        return Stop(int(find_stops(is_pure, depth, n_rows, weight, unit, *limits)))
