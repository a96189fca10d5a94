"""The kinds of file that Sapwood writes. An output replaces only a file of its own kind."""

import re
from pathlib import Path
from typing import NamedTuple

PACKED = ".gz", ".bz2", ".xz", ".zst"
_START_BYTES = 2**22  # enough for the header of a table of very many columns
_STUB = rb"[\w .-]{0,64}\s*"  # a word or two hold nobody's work
_LAST_NAMES = rb'(.*[,\t])?"?prediction(_|([,\t](low[,\t]high|leaf|reasons))*\r?\n|[,\t]"?probability_)'


class Kind(NamedTuple):
    words: str
    suffixes: tuple[str, ...]
    start: bytes  # a pattern for how such a file begins


MODEL = Kind("a Sapwood model", (".sapwood",), rb"SAPWOOD\n")
PAGE = Kind("a page from Sapwood", (".html", ".htm"), rb'(?s).{0,200}<meta name="generator" content="Sapwood')
ANSWERS = Kind("a file of predictions", (".csv", ".tsv", ".jsonl", ".ndjson"), _LAST_NAMES + rb'|\{.*"prediction["_]')
SVG = Kind("an SVG picture", (".svg",), rb"(?s).{0,1000}<svg")
PNG = Kind("a PNG picture", (".png",), rb"\x89PNG")
DOT = Kind("a Graphviz picture", (".dot", ".gv"), rb"digraph")
OUTLINE = Kind("a tree in words", (".txt",), rb"[\d,]+ rows?[\n ]")
ONNX = Kind("an ONNX model", (".onnx",), rb"(?s)\x08.\x12")
JSON = Kind("a model exported as JSON", (".json",), rb'\{"format":"sapwood"')
PYTHON = Kind("a model exported as Python", (".py",), rb'""".*Sapwood')
# An export is one expression, where a person's own file starts with a statement or a comment.
SQL = Kind(
    "a model exported as SQL", (".sql",), rb"CASE|CAST|/\* (Run SET|Sapwood)|[('\d]|-\d|TRUE|FALSE|DATE|TIME|INTERVAL"
)


def plain_suffix(path: Path) -> str:
    """The suffix in lower case, less that of a compression."""
    suffixes = [suffix.lower() for suffix in path.suffixes[-2:]]
    return "".join((suffixes[:-1] if path.suffix.lower() in PACKED else suffixes)[-1:])


def _read_start(path: Path) -> bytes:
    """A file's first bytes, unpacked. A table in a binary format gives its header, as CSV would have it."""
    from xopen import xopen

    if path.suffix.lower() == ".parquet":
        from pyarrow import OSFile, parquet

        with OSFile(str(path)) as source:
            return f"{','.join(parquet.read_schema(source).names)}\n".encode()
    if path.suffix.lower() == ".xlsx":
        from python_calamine import CalamineWorkbook

        with CalamineWorkbook.from_path(path) as book:  # a second sheet is someone's work
            (name,) = book.sheet_names
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            return f"{','.join(map(str, sheet.to_python(nrows=1)[0]))}\n".encode()
    with xopen(path, "rb", threads=0) as file:
        return file.read(_START_BYTES)


def is_other_kind(path: Path, kind: Kind) -> bool:
    """Whether writing a file of this kind at `path` would destroy something else."""
    if not path.is_file() or not path.stat().st_size:
        return False
    try:
        start = _read_start(path)
    except Exception:  # each decompressor has its own errors, and what cannot be read cannot be vouched for
        return True
    is_stub = re.fullmatch(_STUB, start) and plain_suffix(path) in ("", *kind.suffixes)
    return not (is_stub or re.match(kind.start, start))


def word_refusal(path: Path, kind: Kind) -> str:
    return f"{path} exists, and is not {kind.words}. Choose another name, or delete it first."
