"""From a path to unpacked bytes."""

import io
import shutil
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from sapwood.data.files.batches import Origin
from sapwood.data.files.options import PACKED_BYTES, UNPACKED_BYTES

_PACKED = b"\x1f\x8b", *(b"BZh%d" % level for level in range(1, 10)), b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"
ZIP = b"PK\x03\x04"


class _Unpacked(io.RawIOBase):
    """Gives the errors of every unpacker one form."""

    def __init__(self, file: IO[bytes], origin: Origin) -> None:
        self._file, self._origin = file, origin

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with damage(self._origin, "compressed file"):
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def damage(origin: Origin, kind: str) -> Iterator[None]:
    """Whatever a library raises for a file's content. Those written in Rust may panic, which is no `Exception`."""
    try:
        yield
    except KeyboardInterrupt, SystemExit, GeneratorExit, MemoryError:
        raise
    except BaseException as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise ValueError(f"{origin.name} is not a readable {kind} ({cause}). Save or copy it again.") from error


def _too_packed(origin: Origin) -> ValueError:
    return ValueError(
        f"{origin.name} unpacks to over {UNPACKED_BYTES >> 20} MB and {UNPACKED_BYTES // PACKED_BYTES} times its "
        "size, which is past the limit. If you trust it, unpack it first, or save it as CSV."
    )


def on_disk(file: Any, stack: ExitStack) -> Any:
    """The file itself, or a copy of a stream, for the formats that are not read from start to end."""
    if file.seekable() and isinstance(getattr(file, "name", None), str) and Path(file.name).is_file():
        return file
    # Windows cannot open a NamedTemporaryFile a second time.
    copy = stack.enter_context(Path(stack.enter_context(TemporaryDirectory()), "copy").open("w+b"))  # noqa: SIM115
    shutil.copyfileobj(file, copy)
    copy.seek(0)
    return copy


def open_bytes(path: str, origin: Origin, stack: ExitStack) -> tuple[Any, str]:
    """The content, unpacked, as a file that can `peek`; and the name that may tell its format."""
    file: Any
    if path == "-":
        file = sys.stdin.buffer if hasattr(sys.stdin.buffer, "peek") else io.BufferedReader(sys.stdin.buffer)
    else:
        file = stack.enter_context(Path(path).expanduser().absolute().open("rb"))
        if size := Path(file.name).stat().st_size:
            origin.share_read = lambda: file.tell() / size
    start = file.peek(8)
    if not start.startswith((ZIP, *_PACKED)):
        return file, path
    file = on_disk(file, stack)
    if start.startswith(ZIP):
        return _open_member(file, origin, stack) or (file, path)
    _try_start(file.name, origin)
    packed, content = _unpack(file.name, origin, stack)
    origin.share_read = lambda: packed.tell() / Path(packed.name).stat().st_size
    return content, str(Path(path).with_suffix(""))


def _open_member(file: Any, origin: Origin, stack: ExitStack) -> tuple[Any, str] | None:
    """The one file in a zip archive, and its name. None for a workbook, which is read as it is."""
    with damage(origin, "zip archive or workbook"):
        archive = stack.enter_context(zipfile.ZipFile(file))
    members = [each for each in archive.infolist() if not (each.is_dir() or each.filename.startswith("__MACOSX"))]
    unpacked = sum(member.file_size for member in members)
    if unpacked > UNPACKED_BYTES * max(Path(file.name).stat().st_size / PACKED_BYTES, 1):
        raise _too_packed(origin)
    if {"[Content_Types].xml", "mimetype"} & {member.filename for member in members}:
        file.seek(0)
        return None
    if len(members) != 1:
        raise ValueError(f"{origin.name} is an archive of {len(members)} files. Unpack it, and name the table.")
    with damage(origin, "zip archive"):
        return io.BufferedReader(_Unpacked(archive.open(members[0]), origin)), members[0].filename


def _try_start(path: str, origin: Origin) -> None:
    """Refuse a file that unpacks without end before any of it is parsed."""
    with ExitStack() as stack:
        packed, content = _unpack(path, origin, stack)
        n_bytes = 0
        while packed.tell() <= PACKED_BYTES and (block := content.read(2**20)):
            n_bytes += len(block)
            if n_bytes > UNPACKED_BYTES:
                raise _too_packed(origin)


def _unpack(path: str, origin: Origin, stack: ExitStack) -> tuple[Any, Any]:
    from xopen import xopen

    packed = stack.enter_context(Path(path).open("rb"))  # noqa: SIM115
    content = stack.enter_context(xopen(packed, "rb", threads=0))  # with no threads it starts no other program
    return packed, io.BufferedReader(_Unpacked(content, origin))
