"""The colours of classes, in pictures and the report. The first eight, Okabe and Ito's, suit colour-blind readers."""

from colorsys import hls_to_rgb
from functools import lru_cache

CLASS_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000")
OF_INTEREST, _OTHER = CLASS_COLOURS[5], "#B8C2CC"

_GOLDEN_TURN = 0.3819660113  # steps of this size keep any number of hues spread around the circle
_LIGHTNESSES = (0.33, 0.72, 0.52)


def class_colour(index: int) -> str:
    """The colour of the class at this place in `classes_`.

    >>> class_colour(1)
    '#E69F00'
    """
    if index < len(CLASS_COLOURS):
        return CLASS_COLOURS[index]
    step = index - len(CLASS_COLOURS)
    channels = hls_to_rgb((0.76 + step * _GOLDEN_TURN) % 1, _LIGHTNESSES[step % len(_LIGHTNESSES)], 0.55)
    return "#" + "".join(f"{round(255 * channel):02X}" for channel in channels)


def class_colours(n_classes: int, code: int | None) -> list[str]:
    """The classes' colours. One of interest takes the strongest, and a lone other class is then grey."""
    if code is None:
        return list(map(class_colour, range(n_classes)))
    if n_classes == 2:
        return [OF_INTEREST, _OTHER] if code == 0 else [_OTHER, OF_INTEREST]
    colours = list(map(class_colour, range(n_classes)))
    return [
        OF_INTEREST if index == code else colours[code] if own == OF_INTEREST else own
        for index, own in enumerate(colours)
    ]


def tint(colour: str, strength: float) -> str:
    """A colour mixed with white: none of it at strength 0, and all of it at 1.

    >>> tint("#000000", 0.2)
    '#CCCCCC'
    """
    return _mix(colour, round(100 * strength))


@lru_cache(maxsize=1024)
def _mix(colour: str, percent: int) -> str:
    return "#" + bytes([round(255 - (255 - part) * percent / 100) for part in bytes.fromhex(colour[1:])]).hex().upper()
