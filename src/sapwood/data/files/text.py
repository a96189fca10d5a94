"""From bytes to lines of text."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import IO

from sapwood.data.files.batches import Origin
from sapwood.data.files.options import MOST_LINE_BYTES

FIRST_BLOCK_BYTES, BLOCK_BYTES = 2**17, 2**23
_ASCII = bytes(range(1, 128))
# The detector goes by language, of which a lone £, ° or è tells nothing: it may answer Thai or Baltic.
_TELLING = re.compile(
    rb"(?![\xe4\xf6\xfc]\xdf|\xe7\xe3|\xe9\xe9)[\x80-\xff]{2}"  # as in UTF-8 and other scripts, but not öß, çã or éé
    rb"|[^\x01-\x80\x85\x91-\x97\xa0-\xb2\xb4-\xb7\xba-\xcf\xd1\xd3-\xdc\xdf-\xef\xf1-\xf4\xf6-\xfc]"
)


def _encoding(block: bytes, origin: Origin) -> str:
    import chardet

    start = max(len(block) - len(block.lstrip(_ASCII)) - 400, 0) // 4 * 4  # on a character's edge, even in UTF-32
    sample, era = block[start : start + 2**16], chardet.EncodingEra.MODERN_WEB
    name = (
        chardet.detect(sample, encoding_era=era, prefer_superset=True)["encoding"]
        if _TELLING.search(sample)
        else "Windows-1252"
    )
    if name is None:
        raise ValueError(f"{origin.name} is in no format that Sapwood reads. Save it as CSV, or pass --encoding.")
    if not name.lower().startswith("utf"):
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
