"""Paint a scene on Matplotlib's axes. Importing this module needs Matplotlib."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.collections import PatchCollection, PathCollection
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.patches import FancyBboxPatch, PathPatch
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from sapwood.explain.draw.scene import LEADING, SIZE, Curve, Rectangle, Scene, Text

_LARGEST, _SMALLEST = 14, 1  # points; Matplotlib draws no smaller text
_HINTING = 1.05  # letters that are fitted to pixels come out wider
# Matplotlib's own font has no Chinese, Japanese or Korean.
_FALLBACKS = ("Noto Sans CJK JP", "Droid Sans Fallback", "Hiragino Sans", "Microsoft YaHei", "Arial Unicode MS")
_STEPS = (Path.MOVETO, Path.LINETO, Path.CURVE4, Path.CURVE4, Path.CURVE4, Path.LINETO)


class Font:
    """The user's font, and the widths of its characters."""

    def __init__(self) -> None:
        installed = set(fontManager.get_font_names())
        self.families = [*rcParams["font.family"], *(name for name in _FALLBACKS if name in installed)]
        self._properties = FontProperties(family=self.families, size=1)
        self._widths: dict[str, float] = {}

    def measure(self, text: str) -> float:
        for character in set(text) - self._widths.keys():
            # Between two letters, even a space has its width.
            self._widths[character] = self._ink(f"H{character}H") - self._ink("HH")
        return _HINTING * sum(self._widths[character] for character in text)

    def outline(self, character: str) -> Path:
        """At size 1, from the left end of its baseline."""
        vertices, codes = text_to_path.get_text_path(self._properties, character, ismath=False)
        return Path(np.reshape(vertices, (-1, 2)), codes).transformed(Affine2D().scale(1 / text_to_path.FONT_SCALE))

    def _ink(self, text: str) -> float:
        return text_to_path.get_text_width_height_descent(text, self._properties, ismath=False)[0]


class _Outlines(Artist):
    """The same words as shapes, which can be smaller than text. Each character is a marker at its many places."""

    zorder = 3

    def __init__(self, font: Font) -> None:
        super().__init__()
        self.set_in_layout(False)
        self.font, self.size, self.texts = font, 0.0, list[Text]()

    @cached_property
    def _places(self) -> dict[tuple[str, str], list[tuple[float, float]]]:
        indices = defaultdict(list)
        for text in self.texts:
            for row, line in enumerate(text.lines):
                steps = [self.font.measure(character) * SIZE / _HINTING for character in line]
                x = text.x - (text.width if text.from_left else sum(steps)) / 2
                for character, step in zip(line, steps, strict=True):
                    indices[character, text.colour].append((x, text.y + SIZE * (1 + row * LEADING)))
                    x += step
        return {key: at for key, at in indices.items() if not key[0].isspace()}

    def draw(self, renderer: Any) -> None:
        if not self.get_visible():
            return
        ax: Any = self.axes
        for (character, colour), at in self._places.items():
            letters = PathCollection([self.font.outline(character)], [self.size**2], offsets=at, facecolors=colour)
            letters.set(offset_transform=ax.transData, linewidth=0, figure=ax.figure, clip_box=ax.bbox, snap=False)
            letters.draw(renderer)


class _Scaler(Artist):
    """Drawn first, it sizes text and lines to the axes, so that a resize or a zoom keeps the text in its boxes."""

    zorder = -1

    def __init__(self, ax: Any, outlines: _Outlines, fixed: float | None) -> None:
        super().__init__()
        self.set_in_layout(False)
        self.ax, self.outlines, self.fixed = ax, outlines, fixed
        self.annotations: list[Any] = []
        self.strokes: list[tuple[Any, list[float]]] = []

    def rescale(self) -> None:
        left, right = self.ax.get_xlim()
        scale = self.fixed or self.ax.bbox.width * 72 / self.ax.figure.dpi / abs(right - left)
        is_tiny = SIZE * scale < _SMALLEST
        for annotation, text in zip(self.annotations, self.outlines.texts, strict=True):
            annotation.set_fontsize(max(text.size * scale, _SMALLEST))
            annotation.set_visible(not is_tiny)
        self.outlines.size = SIZE * scale
        self.outlines.set_visible(is_tiny)
        for collection, widths in self.strokes:
            collection.set_linewidth([width * scale for width in widths])

    def draw(self, renderer: Any) -> None:
        self.rescale()


def _room(ax: Any) -> tuple[float, float]:
    """The width and height of the axes, in points."""
    width, height = ax.get_position(original=True).transformed(ax.figure.transSubfigure).size * 72 / ax.figure.dpi
    return width, height


def scale_to_fit(scene: Scene, ax: Any) -> float:
    """Points for each unit of the scene."""
    width, height = _room(ax)
    return min(width / scene.width, height / scene.height, _LARGEST / SIZE)


def paint(scene: Scene, ax: Any, font: Font, fontsize: float | None) -> list[Any]:
    """Replace what the axes show, and return the text of each box."""
    ax.clear()
    ax.set_axis_off()
    width, height = _room(ax)
    fixed = None if fontsize is None else fontsize / SIZE
    scale = fixed or scale_to_fit(scene, ax)
    top = min(scene.height - height / scale, 0) / 2
    ax.set_xlim((scene.width - width / scale) / 2, (scene.width + width / scale) / 2)
    ax.set_ylim(top + height / scale, top)
    ax.set_aspect("equal")
    scaler = ax.add_artist(_Scaler(ax, ax.add_artist(_Outlines(font)), fixed))

    shapes = [shape for node in scene.nodes for shape in (node.frame, *node.bars)]
    shapes += [swatch for _, swatch, _ in scene.keys if swatch]
    for patches in list(map(_curve, scene.curves)), list(map(_rectangle, shapes)):
        if patches:
            collection = PatchCollection(patches, match_original=True, clip_on=not fixed, capstyle="butt")
            scaler.strokes.append((ax.add_collection(collection, autolim=False), [p.get_linewidth() for p in patches]))

    def write(text: Text) -> Any:
        annotation = ax.annotate(
            "\n".join(text.lines),
            (text.x - text.from_left * text.width / 2, text.y + text.height / 2),
            ha="left" if text.from_left else "center",
            va="center",
            color=text.colour,
            family=font.families,
            **{"weight": "bold"} if text.bold else {},
            linespacing=1.2,
            parse_math=False,
            usetex=False,
            annotation_clip=not fixed,
            in_layout=bool(fixed),
        )
        scaler.annotations.append(annotation)
        scaler.outlines.texts.append(text)
        return annotation

    annotations = [write(text) for node in scene.nodes for text in node.texts]
    for text in [*(node.condition for node in scene.nodes if node.condition), *(text for *_, text in scene.keys)]:
        write(text)
    scaler.rescale()
    return annotations


def _curve(curve: Curve) -> PathPatch:
    return PathPatch(Path(curve.points, _STEPS), fill=False, edgecolor=curve.colour, linewidth=curve.thickness)


def _rectangle(shape: Rectangle) -> FancyBboxPatch:
    return FancyBboxPatch(
        (shape.x, shape.y),
        shape.width,
        shape.height,
        boxstyle=f"round,pad=0,rounding_size={shape.radius}" if shape.radius else "square,pad=0",
        facecolor=shape.fill,
        edgecolor=shape.border or "none",
        linewidth=shape.thickness,
        linestyle="--" if shape.dashed else "-",
    )
