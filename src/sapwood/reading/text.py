"""From bytes to lines of text."""

import codecs
import io
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import IO

from sapwood.reading.batches import Origin
from sapwood.reading.options import MOST_LINE_BYTES

FIRST_BLOCK_BYTES, BLOCK_BYTES = 2**17, 2**23
_ASCII = bytes(range(1, 128))


def _encoding(block: bytes, origin: Origin) -> str:
    """A few rows may fit several encodings. The one that gives the letters of a model's own words is then right."""
    import chardet

    n_plain = len(block) - len(block.lstrip(_ASCII))
    start = max(n_plain - 400, 0) // 4 * 4  # on a character's edge, even in UTF-32
    sample = block[start : start + 2**16]
    guesses = chardet.detect_all(sample, True, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)
    if not (names := [guess["encoding"] for guess in guesses if guess["encoding"]]):
        raise ValueError(
            f"{origin.name} is not text, nor Parquet or Excel. Save it as CSV, or name its encoding with --encoding."
        )
    name = max(names, key=lambda name: len(set(sample.decode(name, "ignore")).intersection(origin.letters)))
    if not name.lower().startswith(("utf", "ascii")):
        origin.notes.append(f"The text was read as {name}. If its letters look wrong, pass --encoding.")
    return name


def read_text(file: IO[bytes], origin: Origin) -> Iterator[str]:
    """Blocks of whole lines, each of which ends in a plain line feed."""
    encoding, decoder = origin.options.encoding, None
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    rest, n_lines = "", 0
    for size in chain([FIRST_BLOCK_BYTES], repeat(BLOCK_BYTES)):
        block = file.read(size)
        if decoder is None and (encoding or not block.isascii() or b"\0" in block):  # until then, any encoding would do
            encoding = encoding or _encoding(block, origin)
            decoder = codecs.getincrementaldecoder(encoding)()
        try:
            text = decoder.decode(block, not block) if decoder else block.decode()
        except UnicodeDecodeError as error:
            line = n_lines + error.object[: error.start].count(b"\n") + 1
            raise origin.error(line, f"this is not {encoding} text. Save it as UTF-8, or pass --encoding.") from None
        text = rest + newlines.decode(text if n_lines or rest else text.removeprefix("\ufeff"), not block)
        if not block:
            if text:
                yield text.removesuffix("\n") + "\n"
            return
        end = text.rfind("\n") + 1
        lines, rest = text[:end], text[end:]
        if len(rest) > MOST_LINE_BYTES:
            raise origin.error(n_lines + 1, f"this is longer than the limit of {MOST_LINE_BYTES >> 20} MB a line.")
        if lines:
            n_lines += lines.count("\n")
            yield lines


def split_lines(blocks: Iterable[str]) -> Iterator[str]:
    return chain.from_iterable(block.split("\n")[:-1] for block in blocks)
