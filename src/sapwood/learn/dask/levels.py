"""A table that fits on no worker. The tops of all trees grow together, level by level, from sums over the partitions.

A level takes one pass to sum the rows in bins, and one to fetch those of the bins in which a better cut may lie. Once a
node's rows fit on a worker, they are brought together there, and the local engine grows the rest. When few rows are in
nodes that are still too large, the passes go over a copy of only those.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import getitem
from typing import Any

import numpy as np

from sapwood.engine import ENTROPY
from sapwood.engine.binned import COUNT, HIGH, MINUS_LOW, MOST_SHIFT, N_EDGES, WEIGHT, Sums, add_sums, child_seed
from sapwood.learn.dask.cluster import Cluster, Future, log
from sapwood.learn.dask.partial_trees import PartialNode, PartialTree
from sapwood.learn.dask.passes import Job, Plan, finish_group, keep_rows, pick_rows, sum_part
from sapwood.learn.dask.split_finder import SplitFinder, list_stretches
from sapwood.learn.pruning.sequence import prune_at
from sapwood.model.grafting import graft
from sapwood.model.tree import Tree

_ROWS_A_BIN = 16  # at least, in an average partition
_VALUE_BYTES = 24  # of a row in a stretch
_SEARCH_BYTES = 120  # the same, while it is searched
_N_SEEDS = 2**31
_MOST_KEPT = 0.4  # of the partitions' rows: copying fewer pays, since the passes that follow may then need no disk
_LEVELS_DONE = 0.6  # on the progress bar


def _runs[Item](items: Sequence[Item], sizes: Sequence[float], most: float) -> Iterator[list[Item]]:
    """Neighbours, as many as fit, and one at least."""
    run, total = list[Item](), 0.0
    for item, size in zip(items, sizes, strict=True):
        if run and total + size > most:
            yield run
            run, total = [], 0.0
        run.append(item)
        total += size
    if run:
        yield run


class Levels:
    def __init__(self, cluster: Cluster, parts: list[Future], plan: Plan, row_bytes: int, task_bytes: float) -> None:
        """A task may take `task_bytes`."""
        self._cluster, self._parts, self._plan, self._task_bytes = cluster, parts, plan, task_bytes
        self._row_bytes = row_bytes + 16
        self._most_rows = max(int(task_bytes / growth_bytes(row_bytes)), 2)

    def grow(self, seeds: list[int], n_rows: int, centre: float) -> list[Tree]:
        like, settings, cluster = self._plan.like, self._plan.settings, self._cluster
        partials = [
            PartialTree(index, seed, n_rows, centre, like.task.classes is None) for index, seed in enumerate(seeds)
        ]
        start, n_levels = cluster.shares[1], np.log2(max(n_rows / self._most_rows, 1)) + 2
        waiting, small = [self._with_columns(partial.nodes[0]) for partial in partials], list[PartialNode]()
        whole, n_kept = self._parts, float(n_rows)
        while waiting:
            if (n_waiting := sum(node.n_rows for node in waiting)) < _MOST_KEPT * n_kept:
                shared = cluster.broadcast((self._plan_for(waiting), [node.job() for node in waiting]))
                self._parts, n_kept = [cluster.submit(keep_rows, part, shared) for part in self._parts], n_waiting
            done = 1 - np.exp(-2 * (waiting[0].depth + 1) / n_levels)
            cluster.shares = cluster.shares[1], start + (_LEVELS_DONE - start) * done
            children, waiting = self._split_level(waiting), []
            for node in children:
                if node.is_extra:
                    waiting.append(node)
                elif node.n_rows <= self._most_rows and 0 < node.depth != settings.max_depth:
                    small.append(node)
                else:
                    waiting.append(self._with_columns(node))
        self._parts = whole
        small.sort(key=lambda node: node.partial.index)
        cluster.shares = cluster.shares[1], 1.0
        jobs, sizes = [node.job() for node in small], [node.n_rows for node in small]
        found = self._bring_together(small, jobs, sizes, self._most_rows, self._row_bytes)
        subtrees: list[dict[int, Any]] = [{} for _ in partials]
        for node, subtree in zip(small, found, strict=True):
            subtrees[node.partial.index][node.index] = subtree
        grown = (graft(partial.arrays(), subtrees[partial.index]) for partial in partials)
        return [prune_at(replace(like, arrays=arrays), settings.ccp_alpha) for arrays in grown]

    def _with_columns(self, node: PartialNode) -> PartialNode:
        """A node that must be a leaf needs only its totals.

        Where no column has any effect, only bins of under √n rows rule out most cuts. But each partition sends its own.
        """
        settings = self._plan.settings
        n_bins = min(np.sqrt(node.n_rows), node.n_rows / (_ROWS_A_BIN * len(self._parts)))
        node.shift = int(np.clip(np.log2(N_EDGES / n_bins), 0, MOST_SHIFT))
        if node.depth != settings.max_depth:
            node.columns = node.draw_columns(settings, len(self._plan.like.schema.columns))[: settings.max_columns]
        return node

    def _plan_for(self, nodes: Sequence[PartialNode]) -> Plan:
        return self._plan._replace(
            partials={partial.index: partial.arrays() for partial in {node.partial for node in nodes}}
        )

    def _sum_bins(self, nodes: list[PartialNode]) -> Iterator[tuple[PartialNode, list[Sums]]]:
        """Each node with the bin of all its rows, and then its columns' bins."""
        cluster, jobs = self._cluster, {node: node.job(columns=node.columns) for node in nodes}
        lengths = {node: self._plan.count_bins(job) for node, job in jobs.items()}
        for run in _runs(nodes, [sum(lengths[node]) * self._plan.width * 8 for node in nodes], self._task_bytes / 8):
            shared = cluster.broadcast((self._plan_for(run), [jobs[node] for node in run]))
            sums = cluster.total([cluster.submit(sum_part, part, shared) for part in self._parts], add_sums)
            log.info("A pass summed %d nodes", len(run), extra={"n_bytes": sums.nbytes * len(self._parts)})
            tables = iter(np.split(sums, np.cumsum([length for node in run for length in lengths[node]])))
            yield from ((node, [next(tables) for _ in lengths[node]]) for node in run)

    def _bring_together(
        self, nodes: list[PartialNode], jobs: list[Job], sizes: list[float], most_rows: float, row_bytes: int
    ) -> list[Any]:
        """Do each job where its rows have been sent. Each pass takes only as many as a partition's task can hold."""
        cluster, results = self._cluster, list[Any]()
        start, stop = cluster.shares
        most_rows = min(most_rows, sum(sizes) / (2 * len(cluster.threads)))
        groups = list(_runs(range(len(jobs)), sizes, most_rows))
        group_sizes = [sum(sizes[index] for index in group) for group in groups]
        for wave in _runs(groups, group_sizes, self._task_bytes / 3 * len(self._parts) / row_bytes):
            indices = [index for group in wave for index in group]
            plan = self._plan_for([nodes[at] for at in indices])
            shared = cluster.broadcast((plan, [[jobs[at] for at in group] for group in wave]))
            picks = [cluster.submit(pick_rows, part, shared) for part in self._parts]
            tasks = []
            for number in range(len(wave)):
                picked = (cluster.submit(getitem, pick, number, priority=10) for pick in picks)
                tasks.append(cluster.submit(finish_group, shared, number, *picked))
            del picks
            cluster.shares = (
                start + (stop - start) * indices[0] / len(jobs),
                start + (stop - start) * (indices[-1] + 1) / len(jobs),
            )
            results += [result for group in cluster.gather(tasks) for result in group]
            n_bytes = row_bytes * sum(sizes[at] for at in indices)
            log.info("A pass fetched rows for %d jobs", len(indices), extra={"n_bytes": n_bytes})
        cluster.shares = start, stop
        return results

    def _split_level(self, nodes: list[PartialNode]) -> list[PartialNode]:
        """Return the children, and the nodes that must be summed again."""
        settings = self._plan.settings
        following, finders, searches = (
            list[PartialNode](),
            dict[PartialNode, SplitFinder](),
            list[tuple[PartialNode, Job]](),
        )
        for node, ((totals,), *tables) in self._sum_bins(nodes):
            if not totals[COUNT] and (node.depth or self._plan.rate is None):
                raise ValueError("A partition gave other rows when it was read again. Save X to files, and read those.")
            if not totals[COUNT]:  # its bootstrap drew no row, so it draws again
                node.partial.seed = child_seed(node.partial.seed, 0) % _N_SEEDS
                following.append(node)
                continue
            node.totals = totals.copy()
            node.partial.weight = node.partial.weight or totals[WEIGHT]
            if not tables or settings.stops(
                node.is_pure, node.depth, totals[COUNT], totals[WEIGHT], node.partial.weight, 1
            ):
                continue
            finder = SplitFinder(node.totals, settings, node.partial.weight)
            if (jobs := self._cut_between_bins(node, finder, tables)) is not None:
                finders[node] = finder
                searches += [(node, job) for job in jobs]
            elif not node.is_extra:
                rest = node.draw_columns(settings, len(self._plan.like.schema.columns))[settings.max_columns :]
                node.is_extra, node.columns = True, rest
                following += [node] if rest else []
        owners, jobs = [node for node, _ in searches], [job for _, job in searches]
        sizes = [float(job.stretch.n_rows) for job in jobs if job.stretch]
        results = self._bring_together(owners, jobs, sizes, self._task_bytes / _SEARCH_BYTES, _VALUE_BYTES)
        for node, found in zip(owners, results, strict=True):
            node.candidates += found
        least = settings.min_impurity_decrease * (np.log(2) if settings.criterion == ENTROPY else 1)
        for node, finder in finders.items():
            if (
                best := finder.best(node.candidates)
            ) and best.gain + finder.node.tolerance >= least * node.partial.weight:
                following += node.partial.split(node, finder.totals, best)
        return sorted(following, key=lambda node: node.partial.index)

    def _cut_between_bins(self, node: PartialNode, finder: SplitFinder, tables: list[Sums]) -> list[Job] | None:
        """Note the node's candidates, and return the searches that might beat them; None if no column varies."""
        bounded, varies = [], False
        for index, (column, bins) in enumerate(zip(node.columns, tables, strict=True)):
            known = bins[1:][bins[1:, COUNT] > 0]
            if self._plan.is_nominal(column):
                found = finder.cut_nominal(index, column, bins)
            elif len(known) and (bins[0, COUNT] or -known[0, MINUS_LOW] < known[-1, HIGH]):
                found, bounds = finder.cut_ordered(index, column, known, bins[0])
                bounded.append((index, column, bins, bounds))
            else:
                found = None
            if found is not None:
                node.candidates += found
                varies = True
            if varies and node.is_extra:
                break
        bar = max((each.gain for each in node.candidates), default=0.0) - 2 * finder.node.tolerance
        stretches = (
            stretch
            for index, column, bins, bounds in bounded
            for stretch in list_stretches(index, column, bins, bounds >= bar, int(self._task_bytes / _SEARCH_BYTES))
        )
        return [node.job(stretch=stretch, totals=finder.totals) for stretch in stretches] if varies else None


def growth_bytes(row_bytes: int) -> float:
    """What a row costs where a tree is grown on it: as it arrives, joined, ranked, and in the workspace."""
    return 2.5 * row_bytes + 200
