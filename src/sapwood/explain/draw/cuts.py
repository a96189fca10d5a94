"""Where a tree's thresholds cross the plane of two columns."""

from collections.abc import Iterator

import numpy as np

from sapwood.explain.routes import Values, branches, takes, values_of
from sapwood.model.condition import Condition
from sapwood.model.view import TreeView


def cuts_in_plane(
    tree: TreeView, shown: list[int], usual: Values, edges: list[Values], max_depth: int
) -> Iterator[tuple[int, Values]]:
    """The depth and the ends (axes × 2) of each cut within the `edges`, with other columns at their `usual` values."""
    origin = usual.copy()
    origin[shown] = 0
    corners = np.column_stack([edges[0][[0, -1, -1, 0]], edges[1][[0, 0, -1, -1]]])
    stack = [(tree.root, corners)]
    while stack:
        node, region = stack.pop()
        if node.depth >= max_depth:
            continue
        for child, condition in branches(node):
            weights = {term.place: term.weight for term in condition.terms} or {condition.index: 1.0}
            normal = np.array([weights.get(index, 0.0) for index in shown])
            offset = values_of(condition, origin[None])
            if not normal.any() or np.isnan(offset[0]):
                if takes(condition, offset)[0]:
                    stack.append((child, region))
            elif limits := _limits(condition):
                low, high = limits
                inner, ends = _clip(region, normal, high - offset[0])
                if len(ends) == 2:
                    yield node.depth, ends.T
                inner, _ = _clip(inner, -normal, offset[0] - low)
                if len(inner) and np.ptp(inner, axis=0).all():
                    stack.append((child, inner))


def _limits(condition: Condition) -> tuple[float, float] | None:
    """None if the condition's categories do not lie side by side, so that the colours must show it."""
    low, high, codes = condition.low, condition.high, condition.codes
    if codes is None:
        return -np.inf if low is None else low, np.inf if high is None else high
    if codes and max(codes) - min(codes) < len(codes):
        return min(codes) - 0.5, max(codes) + 0.5
    return None


def _clip(corners: Values, normal: Values, limit: float) -> tuple[Values, Values]:
    """The part of a convex polygon where `normal @ point <= limit`, and the points at which that line crosses it."""
    heights = corners @ normal - limit
    kept, crossings = [], []
    for at, (point, height) in enumerate(zip(corners, heights, strict=True)):
        if (heights[at - 1] > 0) != (height > 0):
            crossings.append(point + (corners[at - 1] - point) * (height / (height - heights[at - 1])))
            kept.append(crossings[-1])
        if height <= 0:
            kept.append(point)
    return np.reshape(kept, (-1, 2)), np.reshape(crossings, (-1, 2))
