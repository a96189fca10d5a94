"""Turn boxes into shapes with places, which SVG and Matplotlib then only have to paint. `y` runs downwards."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from sapwood.explain.draw.boxes import FAINT, INK, TRACK, WHITE, Box, Key, Stretch
from sapwood.explain.draw.layout import centres
from sapwood.explain.draw.lettering import Measure, helvetica_width, wrap

SIZE, HEADING_SIZE, LEADING = 12.0, 14.0, 1.3
_MARGIN, _GAP, _PAD_X, _PAD_Y = 16.0, 12.0, 9.0, 6.0
_BAR, _BAR_STEP, _NARROWEST = 7.0, 10.0, 72.0
_THINNEST, _THICKEST = 1.5, 26.0
_BOLD = 1.12  # how much wider bold letters are
_CONDITION_WIDTH, _LINE_WIDTH = 10.5, 15.5  # in units of the font's size


class Rectangle(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str
    border: str | None = None
    thickness: float = 1.0
    radius: float = 0.0
    dashed: bool = False


class Text(NamedTuple):
    """Lines that are centred on `x`, the first with its top at `y`."""

    x: float
    y: float
    width: float
    lines: list[str]
    size: float = SIZE
    colour: str = INK
    bold: bool = False
    from_left: bool = False  # if the font is narrower than was allowed for, keep to the left edge

    @property
    def height(self) -> float:
        return len(self.lines) * self.size * LEADING

    def at(self, x: float, y: float) -> Text:
        return Text(x, y, *self[2:])


class Curve(NamedTuple):
    """A branch: a line down, the four points of a cubic Bézier curve, and a line down again."""

    points: tuple[tuple[float, float], ...]
    thickness: float
    colour: str


@dataclass(slots=True)
class Placed:
    box: Box
    frame: Rectangle
    texts: list[Text]
    bars: list[Rectangle]
    condition: Text | None


@dataclass
class Scene:
    width: float
    height: float
    nodes: list[Placed] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    keys: list[tuple[Key, Rectangle | None, Text]] = field(default_factory=list)


@lru_cache(maxsize=512)  # answers and counts of rows recur
def _set(words: tuple[str, ...], measure: Measure, space: float, most_lines: int, size: float, bold: bool) -> Text:
    lines = [line for each in words if each for line in wrap(each, space, measure, most_lines)]
    return Text(0, 0, max(map(measure, lines), default=0) * size * (_BOLD if bold else 1), lines, size, INK, bold)


class _Sized:
    """A box's texts, wrapped, and the room that they need."""

    def __init__(self, box: Box, measure: Measure, flat: bool) -> None:
        # A long condition widens, up to a point, before it loses any words.
        space = min(max(measure(box.condition) / 3, _LINE_WIDTH if flat else _CONDITION_WIDTH), 2 * _CONDITION_WIDTH)
        self.condition = _set((box.condition,), measure, space, 5, SIZE, box.is_lit)
        heading = _set((box.heading,), measure, _CONDITION_WIDTH, 3, HEADING_SIZE, True)
        body = _set(tuple(box.lines), measure, _LINE_WIDTH, 8, SIZE, False)
        self.texts = [each for each in (heading, body) if each.lines]
        self.width = max(_NARROWEST, max(heading.width, body.width) + 2 * _PAD_X)
        self.height = heading.height + body.height + len(box.bars) * _BAR_STEP + 2 * _PAD_Y + 3 * bool(box.bars)
        self.above = self.condition.height + 6 if self.condition.lines else 0.0


def compose(
    boxes: list[Box],
    legend: list[list[Key]],
    measure: Measure = helvetica_width,
    rounded: bool = True,
    flat: bool = False,
) -> Scene:
    """Each level has a band for its branches, one for their conditions and one for its boxes, so none can meet.

    A `flat` scene gives up width to save height.
    """
    sized = [_Sized(box, measure, flat) for box in boxes]
    widths = [max(each.width, each.condition.width + 4) for each in sized]
    middles = centres([box.parent for box in boxes], widths, _GAP)
    tree_width = max(middle + width / 2 for middle, width in zip(middles, widths, strict=True))
    widest_key = max((_key_width(key, measure) for keys in legend for key in keys), default=0)
    scene = Scene(max(tree_width, widest_key) + 2 * _MARGIN, 0)
    middles = [middle + (scene.width - tree_width) / 2 for middle in middles]

    depths, levels = [0], [[0]]
    for index, box in enumerate(boxes[1:], 1):
        depths.append(depths[box.parent] + 1)
        if depths[-1] == len(levels):
            levels.append([])
        levels[depths[-1]].append(index)
    tops, bottoms, arrivals = [], [], []
    y = _MARGIN
    for depth, level in enumerate(levels):
        if depth:
            reach = max(abs(middles[index] - middles[boxes[index].parent]) for index in level)
            y += min(34 + 0.14 * reach, 130) * (0.55 if flat else 1)
        arrivals.append(y)
        y += max(sized[index].above for index in level)
        tops.append(y)
        y += max(sized[index].height for index in level)
        bottoms.append(y)
    for box, size, middle, depth in zip(boxes, sized, middles, depths, strict=True):
        scene.nodes.append(_place(box, size, middle, tops[depth], rounded))
    _add_branches(scene, [(bottoms[depth - 1], arrivals[depth]) for depth in depths], [each.above for each in sized])
    scene.height = _add_legend(scene, legend, y + 14, measure) + _MARGIN if legend else y + _MARGIN
    return scene


def _place(box: Box, size: _Sized, middle: float, top: float, rounded: bool) -> Placed:
    left = middle - size.width / 2
    border, thickness = (INK, 2.5) if box.is_lit else (box.border, 1.2)
    frame = Rectangle(left, top, size.width, size.height, box.fill, border, thickness, 6 * rounded, box.is_cut)
    y, texts, bars = top + _PAD_Y, [], []
    for text in size.texts:
        texts.append(text.at(middle, y))
        y += text.height
    track = TRACK if box.fill == WHITE else WHITE
    for bar in box.bars:
        bars += _bar(bar, left + _PAD_X, y + _BAR_STEP - _BAR + 1, size.width - 2 * _PAD_X, track)
        y += _BAR_STEP
    condition = size.condition.at(middle, top - size.above + 3) if size.above else None
    return Placed(box, frame, texts, bars, condition)


def _bar(stretches: list[Stretch], x: float, y: float, width: float, track: str) -> list[Rectangle]:
    shapes = [Rectangle(x, y, width, _BAR, track)]
    for start, end, colour in stretches:
        if end > start:
            shapes.append(Rectangle(x + start * width, y, (end - start) * width, _BAR, colour))
        else:
            shapes.append(Rectangle(x + start * width - 1, y - 1.5, 2, _BAR + 3, colour))
    return shapes


def _add_branches(scene: Scene, bands: list[tuple[float, float]], above: list[float]) -> None:
    """A node's branches leave it side by side, and bend only in the empty band above their level."""
    used = [0.0] * len(scene.nodes)
    for node, (start, end), space in list(zip(scene.nodes, bands, above, strict=True))[1:]:
        box, parent = node.box, scene.nodes[node.box.parent]
        width = _THICKEST * box.share
        x0 = parent.frame.x + (parent.frame.width - _THICKEST * parent.box.share + width) / 2 + used[box.parent]
        used[box.parent] += width
        x1, turn = node.frame.x + node.frame.width / 2, (start + end) / 2
        bend = (x0, start), (x0, turn), (x1, turn), (x1, end)
        points = (x0, parent.frame.y + parent.frame.height), *bend, (x1, node.frame.y - space)
        scene.curves.append(Curve(points, max(width, _THINNEST), box.branch))
        if box.is_lit:
            scene.curves.append(Curve(points, 2.5, INK))
    scene.curves.sort(key=lambda curve: curve.colour == INK)


def _key_width(key: Key, measure: Measure) -> float:
    return measure(key.words) * SIZE + (17 if key.colour else 0)


def _add_legend(scene: Scene, legend: list[list[Key]], y: float, measure: Measure) -> float:
    """Set the keys in centred rows from `y` down, and return where they end."""
    for keys in legend:
        rows: list[list[Key]] = [[]]
        taken = [-_GAP]
        for key in keys:
            width = _key_width(key, measure) + _GAP
            if rows[-1] and taken[-1] + width > scene.width - 2 * _MARGIN:
                rows.append([])
                taken.append(-_GAP)
            rows[-1].append(key)
            taken[-1] += width
        for row, row_width in zip(rows, taken, strict=True):
            x, y = (scene.width - row_width) / 2, y + 4
            for key in row:
                swatch = Rectangle(x, y + 2, 12, 12, key.colour, radius=2) if key.colour else None
                x += _key_width(key, measure)
                width, colour = measure(key.words) * SIZE, INK if swatch else FAINT
                text = Text(x - width / 2, y, width, [key.words], colour=colour, from_left=bool(swatch))
                scene.keys.append((key, swatch, text))
                x += _GAP
            y += SIZE * LEADING
    return y
