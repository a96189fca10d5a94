"""Where a chart's marks go. `assets/charts.html` draws them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.explain.text.numerals import word_number

_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 462, 12, 232
_MOST_POINTS = 200


class Series(NamedTuple):
    """`style` is a class in the style sheet. `low` and `high` bound a band around the line."""

    name: str
    style: str
    x: Any
    y: Any
    low: Any = None
    high: Any = None


def _round_steps(low: float, high: float, most: int, least_step: float = 0.0) -> NDArray[np.float64]:
    """Evenly spaced round numbers that span the range in about `most` steps."""
    if high - low <= 1e-14 * max(abs(low), abs(high)) + 1e-300:
        pad = abs(low) / 10 if abs(low) > 1e-290 else 1.0
        low, high = low - pad * (low != 0), high + pad
    rough = max((high - low) / most, least_step)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10, 20) if unit * factor >= rough)
    return np.arange(math.floor(low / step), math.ceil(high / step) + 1, dtype=np.float64) * step


class _Axis:
    def __init__(self, values: NDArray[Any], start: int, stop: int, counts: bool = False, log: bool = False) -> None:
        self.start, self.stop, self.log = start, stop, log
        low, high = float(values.min()), float(values.max())
        if log:
            self.marks = 10.0 ** np.arange(math.ceil(math.log10(high)) + 1)
        else:
            self.marks = _round_steps(low, high, 5, float(counts))

    def place(self, values: Any) -> Any:
        low, high, values = (np.log(each) if self.log else each for each in (self.marks[0], self.marks[-1], values))
        return np.round(self.start + (np.asarray(values) - low) / (high - low) * (self.stop - self.start), 1)

    def ticks(self) -> list[tuple[float, str]]:
        margin = (self.marks[1] - self.marks[0]) / 100
        return [(float(self.place(mark)), _word_tick(float(mark), margin)) for mark in self.marks]


def _word_tick(mark: float, margin: float) -> str:
    if mark.is_integer() and abs(mark) < 1e6:
        return f"{mark:,.0f}"
    short = f"{mark:.3g}"
    return short if abs(float(short) - mark) < margin else word_number(mark, margin)


def _drawable(*columns: Any) -> NDArray[np.int64]:
    """The points whose coordinates are finite, with room to subtract them."""
    return np.flatnonzero((abs(np.array(columns, float)) < 1e300).all(axis=0))


def _thin(kept: NDArray[np.int64]) -> NDArray[np.int64]:
    """Curves bend most at their start, so more points stay there."""
    if len(kept) <= _MOST_POINTS:
        return kept
    return kept[np.unique(np.geomspace(1, len(kept), _MOST_POINTS).round().astype(int)) - 1]


def _frame(across: _Axis, up: _Axis, labels: tuple[str, str]) -> dict[str, Any]:
    box = {"left": _LEFT, "right": _RIGHT, "top": _TOP, "bottom": _BOTTOM}
    return box | {"across": across.ticks(), "up": up.ticks(), "labels": labels, "lines": [], "bars": [], "ring": None}


def line_chart(
    series: Sequence[Series], labels: tuple[str, str], counts: bool = False, ring: tuple[float, float] | None = None
) -> dict[str, Any] | None:
    """With `counts`, x is a size and y a loss. `ring` marks a point. None if there is nothing to draw."""
    lines = []
    for each in series:
        columns = [np.asarray(column, float) for column in each[2:] if column is not None]
        if len(kept := _thin(_drawable(*columns))):
            lines.append((each, [column[kept] for column in columns]))
    if not lines:
        return None
    xs = np.concatenate([columns[0] for _, columns in lines])
    ys = np.concatenate([column for _, columns in lines for column in columns[1:]] + [np.zeros(int(counts))])
    across = _Axis(xs, _LEFT, _RIGHT, counts, log=ring is not None and xs.max() > 30)
    up = _Axis(ys, _BOTTOM, _TOP)
    chart = _frame(across, up, labels)
    for each, (x, *heights) in lines:
        line, *edges = (list(zip(across.place(x).tolist(), up.place(y).tolist(), strict=True)) for y in heights)
        band = edges[0] + edges[1][::-1] if edges else []
        chart["lines"].append({"name": each.name, "style": each.style, "points": line, "band": band})
    if ring is not None and len(_drawable([ring[1]])):
        chart["ring"] = float(across.place(ring[0])), float(up.place(ring[1]))
    return chart


def histogram(values: NDArray[np.float64], weights: NDArray[np.float64], label: str) -> dict[str, Any] | None:
    """Bins with round edges, which give away no single value."""
    if not len(kept := _drawable(values)):
        return None
    edges = _round_steps(float(values[kept].min()), float(values[kept].max()), 30)
    sums = np.histogram(values[kept].clip(edges[0], edges[-1]), edges, weights=weights[kept])[0]
    shares = 100 * sums / weights.sum()
    across, up = _Axis(edges, _LEFT, _RIGHT), _Axis(np.append(shares, 0), _BOTTOM, _TOP)
    sides, tops = across.place(edges).tolist(), up.place(shares).tolist()
    bars = [
        (left, min(top, _BOTTOM - 1), round(right - left, 1), round(max(_BOTTOM - top, 1), 1))
        for left, right, top, share in zip(sides, sides[1:], tops, shares, strict=False)
        if share
    ]
    return _frame(across, up, (label, "% of rows")) | {"bars": bars}
