"""Write a file so that a reader finds the old one or the new one, never a part."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO

from sapwood.runtime.kinds import Kind, is_other_kind, word_refusal


@contextmanager
def replacing(path: Path, kind: Kind) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends well. One that is there passes on its permissions."""
    if path.exists() and not (path.is_file() or path.is_dir()):  # a pipe or a device must not be replaced
        with path.open("wb") as file:
            yield file
        return
    if is_other_kind(path, kind):
        raise FileExistsError(word_refusal(path, kind))
    path = path.resolve()
    draft = path.with_name(f".sapwood-{token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def replace_file(path: Path, content: bytes, kind: Kind) -> None:
    with replacing(path, kind) as file:
        file.write(content)
