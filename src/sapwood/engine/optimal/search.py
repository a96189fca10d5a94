"""Find an optimal tree by dynamic programming over subsets of rows. Kernels solve depth two, and Python recurses."""

import math
import threading
from collections import ChainMap
from collections.abc import Callable, Iterable, MutableMapping
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.engine.node.criteria import TIE
from sapwood.engine.optimal.frontier import choose_trials, close_search, open_search, record_trials, search_two_levels
from sapwood.engine.optimal.pace import Pace
from sapwood.engine.optimal.stumps import search_one_level
from sapwood.engine.optimal.subsets import CUTS, ROW, Goal, Subset, enter, make_scratch, make_subset

_ROUNDING = 1e-12  # of a subset's loss as one leaf: the least by which a leaf's price exceeds its penalty
# Threads share this many first cuts at a time. More would keep more threads busy, but each cut would be tried with
# older bounds. It is fixed, so that the tree found does not depend on the number of threads.
_BATCH = 8
_BYTES_AN_ENTRY = 700  # an estimate for Python's objects, which turns the cache's memory into a number of entries
_EVERY_KEY = 2**31  # a cut that sends all rows left


class Plan(NamedTuple):
    """A plan is a tree of cuts, in which a child that is None stands for the best one of depth one.

    Only `Search._improve` counts `loss` and `leaves`.
    """

    ordering: int = -1
    key: int = 0
    children: tuple[Plan | None, ...] = ()
    loss: float = 0.0
    leaves: int = 1


class MergedRows(NamedTuple):
    """Each of these rows stands for all training rows with the same keys and class."""

    keys: NDArray[np.int32]  # orderings × rows
    targets: NDArray[np.float64]  # numbers, or classes
    weights: NDArray[np.float64]
    counts: NDArray[Any]
    n_classes: int  # 0 for a regression


class Solved(NamedTuple):
    """This record holds what the search of one subset found, under the `cap` that it was given."""

    plan: Plan  # only if the cost is finite
    cost: float  # infinite if no tree beats `cap`
    bound: float  # no tree of the subset costs less
    cap: float


Cache = MutableMapping[tuple[int, int, int], Solved]
MapTasks = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]


class Search:
    """A search finds the tree of least loss plus `penalty` for each leaf. Another thread may watch or cancel it."""

    def __init__(self, table: MergedRows, min_rows_leaf: int, penalty: float, cache_bytes: float, map_tasks: MapTasks):
        """Sort the rows in every ordering, to make the root's subset."""
        self._rows = rows = np.zeros(len(table.weights), ROW)
        rows["weight"], rows["count"] = table.weights, table.counts
        self._goal = goal = Goal(n_orderings=len(table.keys), keys=table.keys.ravel(), targets=table.targets)
        goal.n_classes, goal.min_count = table.n_classes, min_rows_leaf
        self._penalty, self._map_tasks = penalty, map_tasks
        self._most_entries = cache_bytes / _BYTES_AN_ENTRY
        self._local = threading.local()
        self._root = make_subset(goal, make_scratch(goal, rows))
        keys, items = (each.reshape(goal.n_orderings, -1) for each in (goal.keys, self._root.items[:-1]))
        self._root.n_rows = len(rows)
        items[:] = keys
        items <<= 32
        items |= np.arange(len(rows))
        items.sort()
        self.bound, self.is_optimal = 0.0, False
        self.pace = Pace(self._root, keys.max(axis=1))

    def cancel(self) -> None:
        """Make `run` return the best tree so far."""
        self._goal.cancelled = True

    def _subset(self, level: int) -> Subset:
        """Return this thread's subset for the nodes that lie `level` tests below the root."""
        own = self._local
        if not hasattr(own, "subsets"):
            own.scratch, own.subsets = make_scratch(self._goal, self._rows), [self._root]
        while len(own.subsets) <= level:
            own.subsets.append(make_subset(self._goal, own.scratch))
        return own.subsets[level]

    def run(self, greedy: Plan, depth: int) -> Plan:
        """Make ever taller subtrees optimal, so that stopping early still gains on the greedy tree."""
        plan = greedy
        for height in range(min(depth, 2), depth + 1):
            enter(self._root, self._root, 0, _EVERY_KEY, 0)
            self.pace.begin_height(height)
            plan = self._improve(plan, 0, depth, height)
            if self._goal.cancelled:
                break
        return plan

    def _is_better(self, plan: Plan, other: Plan) -> bool:
        """Say whether a plan costs less than another, or as much with fewer leaves."""
        cost, other_cost = (each.loss + self._penalty * each.leaves for each in (plan, other))
        return cost < other_cost * (1 - TIE) or (cost <= other_cost * (1 + TIE) and plan.leaves < other.leaves)

    def _improve(self, plan: Plan | None, level: int, depth: int, height: int) -> Plan:
        """Complete and count a plan for the subset at `level`, and search again where `height` tests are left."""
        subset = self._subset(level)
        leaf = Plan(loss=subset.loss)
        if plan is None:
            self._set_price(subset.loss, subset.loss)
            plan = self._solve(level, 1, math.inf, {}).plan
        children = []
        for side, child in enumerate(plan.children):
            enter(self._subset(level + 1), subset, plan.ordering, plan.key, side)
            children.append(self._improve(child, level + 1, depth - 1, height))
        if children:
            loss, leaves = sum(child.loss for child in children), sum(child.leaves for child in children)
            plan = Plan(plan.ordering, plan.key, tuple(children), loss, leaves)
        plan = plan if children and self._is_better(plan, leaf) else leaf
        if depth != height or self._goal.cancelled:
            return plan
        enter(subset, subset, 0, _EVERY_KEY, 0)
        self._set_price(plan.loss + self._penalty * plan.leaves, subset.loss)
        nudge = self._goal.price - self._penalty
        self.pace.searched = subset
        solved = self._solve(level, depth, plan.loss + self._goal.price * plan.leaves, {}, is_first=True)
        self.pace.rows_done += subset.n_rows
        if not level:
            self.bound = solved.bound - nudge * min(2**depth, subset.n_rows)
            self.is_optimal = not self._goal.cancelled
        if solved.cost < math.inf:
            found = self._improve(solved.plan, level, depth, -1)
            if self._is_better(found, plan):
                return found
        return plan

    def _set_price(self, cost: float, leaf_loss: float) -> None:
        """Price a leaf at a trace more than its penalty, so that the smallest of equally good trees wins."""
        nudge = max(TIE * cost, _ROUNDING * leaf_loss, 1e-300)
        self._goal.price, self._goal.slack = self._penalty + nudge, nudge / 4

    def _solve(self, level: int, depth: int, cap: float, cache: Cache, is_first: bool = False) -> Solved:
        """Find the best tree of at most this depth for the subset at `level`, if it costs less than `cap`."""
        subset, price = self._subset(level), self._goal.price
        name = depth, subset.first_hash, subset.second_hash
        as_leaf = subset.loss + price
        if (known := cache.get(name)) and (known.cost < math.inf or known.cap >= cap):
            return known
        # A deeper tree has too many leaves to win, or to fill.
        useful = min(depth, int(min(as_leaf, cap) / price) - 1, max(int(subset.count / self._goal.min_count) - 1, 2))
        open_search(subset, cap)
        children: tuple[Plan | None, ...]
        if useful > 2:
            nested = [] if is_first else self.pace.nested[threading.get_ident()]
            nested.append(subset)
            children = self._branch(level, useful, cache, is_first)
            nested.pop()
        elif useful == 2:
            search_two_levels(subset)
            children = None, None
        else:
            search_one_level(subset)
            children = Plan(), Plan()
        bound = min(close_search(subset), (max(useful, 1) + 2) * price if useful < depth else math.inf)
        if subset.ordering >= 0:
            solved = Solved(Plan(subset.ordering, subset.key, children), subset.cost, bound, cap)
        else:
            solved = Solved(Plan(), as_leaf if as_leaf < cap else math.inf, bound, cap)
        if level > 1:  # only two tests or more can reach the same rows in another way
            self._remember(cache, {name: solved})
        return solved

    def _remember(self, cache: Any, entries: Cache) -> None:
        """Add entries to a cache, and drop its older half when it is full.

        Half the memory is the shared cache's, and half its tasks'.
        """
        own = cache.maps[0] if isinstance(cache, ChainMap) else cache
        own.update(entries)
        if len(own) > self._most_entries / (2 if own is cache else 4 * _BATCH):
            for name in list(islice(own, (len(own) + 1) // 2)):
                del own[name]

    def _solve_side(self, parent: Subset, level: int, depth: int, task: tuple[Any, ...]) -> Solved:
        """Solve one side of a cut. A side with too few rows for a leaf costs infinity, but keeps its bound."""
        ordering, key, side, cap, cache = task
        subset = self._subset(level)
        enter(subset, parent, ordering, key, side)
        solved = self._solve(level, depth, cap, cache)
        return solved if subset.count >= self._goal.min_count else solved._replace(cost=math.inf)

    def _branch(self, level: int, depth: int, cache: Cache, is_shared: bool) -> tuple[Plan, ...]:
        """Try first cuts until none can win, and return the best one's subtrees."""
        subset, children = self._subset(level), tuple[Plan, ...]()
        solve_side = partial(self._solve_side, subset, level + 1, depth - 1)
        while not self._goal.cancelled and (count := choose_trials(subset, _BATCH if is_shared else 1)):
            tasks = list[tuple[Any, ...]]()
            for ordering, _, key, interval in subset.trials[:count].tolist():
                *_, left, right = subset.opened[interval].item()
                for side, other in enumerate((right, left)):
                    # Threads see only what earlier batches learned, which no race can change.
                    own = ChainMap({}, cache) if is_shared else cache
                    tasks.append((ordering, key, side, subset.cost - other, own))
            sides = list[Solved]()
            for index, solved in enumerate((self._map_tasks if is_shared else map)(solve_side, tasks)):
                lane = index // 2 + index % 2 * CUTS
                subset.costs[lane], subset.bounds[lane] = solved.cost, solved.bound
                sides.append(solved)
                if is_shared:
                    self.pace.sides_done = len(sides) % len(tasks)
            if is_shared:
                for *_, learned in tasks:
                    self._remember(cache, learned.maps[0])
            if (winner := record_trials(subset)) >= 0:
                children = sides[2 * winner].plan, sides[2 * winner + 1].plan
        return children
