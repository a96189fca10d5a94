"""Read a node's test out of a tree's arrays."""

import math
from dataclasses import dataclass

from sapwood.engine.grow.interface import TreeArrays
from sapwood.engine.tree import nodes as layout


@dataclass(frozen=True)
class Split:
    """Any kind of test in one form: upper limits, or else a branch for each listed code and the last for the rest."""

    column: int
    n_branches: int
    missing_branch: int
    saw_missing: bool
    limits: list[float]
    margins: list[int]  # a biased exponent for each limit
    branches: dict[int, int]
    terms: tuple[tuple[int, float], ...] = ()  # the columns and weights of a sum
    tolerance: float = 0.0  # of those weights

    def margin(self, branch: int) -> float:
        """No training value at the node lies nearer than this to the branch's limits."""
        return _power(min(self.margins[max(branch - 1, 0) : branch + 1]))


def _power(exponent: int) -> float:
    return math.ldexp(1, min(exponent - 1023, 1023)) if exponent else 0.0


def read_split(arrays: TreeArrays, node: int, margin: int) -> Split:
    """`margin` is the node's own, which only a single threshold needs."""
    threshold, _, test = arrays.nodes[node].item()
    kind, n_branches, missing_branch = test & layout.KIND, 2, test & layout.MISSING_GOES_RIGHT
    limits, margins, branches = list[float](), list[int](), dict[int, int]()
    terms, tolerance = tuple[tuple[int, float], ...](), 0.0
    if kind == layout.THRESHOLD:
        limits, margins = [threshold], [margin]
    elif kind == layout.CATEGORY_MASK:
        branches = {code: 0 for code in range(int(threshold).bit_length()) if int(threshold) >> code & 1}
    elif kind == layout.CATEGORY_LIST:
        listed = arrays.categories[int(threshold) :]
        branches = dict.fromkeys(listed[1 : listed[0] + 1].tolist(), 0)
    elif kind == layout.WEIGHTED_SUM:
        table = arrays.tables[int(threshold) :]
        limits, margins = [float(table[layout.SUM_THRESHOLD])], [int(table[layout.SUM_MARGIN])]
        tolerance = _power(int(table[layout.SUM_TOLERANCE]))
        rows = table[layout.TERMS : layout.TERMS + 3 * int(table[layout.N_KEYS])].reshape(-1, 3).tolist()
        missing_branch, terms = int(table[layout.MISSING_BRANCH]), tuple((int(row[0]), row[1]) for row in rows)
    else:
        table = arrays.tables[int(threshold) :]
        n_branches, missing_branch, count = map(int, table[: layout.KEYS])
        keys, notes = table[layout.KEYS : layout.KEYS + 2 * count].reshape(2, count).tolist()
        if kind == layout.INTERVALS:
            limits, margins = keys, list(map(int, notes))
        else:
            branches = dict(zip(map(int, keys), map(int, notes), strict=True)) or {i: i for i in range(n_branches)}
    saw_missing = bool(test & layout.SAW_MISSING)
    return Split(
        test >> layout.COLUMN_SHIFT,
        n_branches,
        missing_branch,
        saw_missing,
        limits,
        margins,
        branches,
        terms,
        tolerance,
    )
