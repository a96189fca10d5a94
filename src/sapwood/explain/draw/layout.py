"""Place a tree's nodes from left to right, as close as they can be without touching."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise


@dataclass
class _Outline:
    """A subtree's edges at each level, deepest first. They count from `shift`, so that a move costs nothing."""

    left: list[float]
    right: list[float]
    shift: float = 0.0

    def clearance(self, other: _Outline) -> float:
        """How far `other` must move to lie wholly on the right."""
        shared = zip(reversed(self.right), reversed(other.left), strict=False)
        return max(right - left for right, left in shared) + self.shift - other.shift

    def join(self, other: _Outline) -> _Outline:
        """Add a neighbour on the right. Only shared levels are rewritten, which keeps a deep tree linear in time."""
        if len(self.left) >= len(other.left):
            self.right[-len(other.right) :] = [edge + other.shift - self.shift for edge in other.right]
            return self
        other.left[-len(self.left) :] = [edge + self.shift - other.shift for edge in self.left]
        return other


def centres(parents: Sequence[int], widths: Sequence[float], gap: float) -> list[float]:
    """The middle of each node, given in preorder, with the tree's left edge at 0.

    >>> centres([-1, 0, 0], [10, 20, 20], gap=4)
    [22.0, 10.0, 34.0]
    """
    children: list[list[int]] = [[] for _ in parents]
    for node in range(1, len(parents)):
        children[parents[node]].append(node)
    indices = [0.0] * len(parents)  # from the parent, at first
    outlines: dict[int, _Outline] = {}
    for node in reversed(range(len(parents))):
        outline = _Outline([], [])
        if below := children[node]:
            outline = outlines.pop(below[0])
            for child in below[1:]:
                neighbour = outlines.pop(child)
                indices[child] = outline.clearance(neighbour) + gap
                neighbour.shift += indices[child]
                outline = outline.join(neighbour)
            _spread_leaves(below, children, indices, widths)
            middle = indices[below[-1]] / 2
            outline.shift -= middle
            for child in below:
                indices[child] -= middle
        outline.left.append(-widths[node] / 2 - outline.shift)
        outline.right.append(widths[node] / 2 - outline.shift)
        outlines[node] = outline
    indices[0] = -min(outlines[0].left) - outlines[0].shift
    for node in range(1, len(parents)):
        indices[node] += indices[parents[node]]
    return indices


def _spread_leaves(row: list[int], children: list[list[int]], indices: list[float], widths: Sequence[float]) -> None:
    """Share out the room between two subtrees among the leaves that lie between them."""
    fixed = [index for index, node in enumerate(row) if children[node] or index in (0, len(row) - 1)]
    for first, last in pairwise(fixed):
        run = row[first : last + 1]
        steps = [(widths[left] + widths[right]) / 2 for left, right in pairwise(run)]
        spare = (indices[run[-1]] - indices[run[0]] - sum(steps)) / len(steps)
        for (left, right), step in zip(pairwise(run[:-1]), steps, strict=False):
            indices[right] = indices[left] + step + spare
