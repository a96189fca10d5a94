"""The frame of a model file: a preamble, compressed arrays, and a description in JSON that points to them."""

import json
import math
import os
import struct
import zlib
from compression import zstd
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.runtime.files import replace_file
from sapwood.runtime.kinds import MODEL
from sapwood.runtime.memory import free_if_short

FORMAT_VERSION = 2
MAX_UNPACKED_BYTES = 2**38
MAX_DESCRIPTION_BYTES = 2**31

_LIMITS = (
    f"The limits are {MAX_UNPACKED_BYTES >> 30} GiB unpacked, "
    f"and {MAX_DESCRIPTION_BYTES >> 30} GiB of names and categories"
)
_MAGIC = b"SAPWOOD\n"
_START = struct.Struct("<8sII")  # the magic, the version, and the checksum of all that follows
_SIZES = struct.Struct("<QQQ")  # of the arrays and of the description as stored, and of both unpacked

ZstdError = zstd.ZstdError


class DamagedError(ValueError):
    """What is wrong with a file's content, as the end of a sentence."""


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise DamagedError(fault)


def compress(array: NDArray[Any]) -> bytes:
    """All first bytes, then all second bytes, and so on: each such plane is far more regular than the whole."""
    little = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1)
    stream, parts = zstd.ZstdCompressor(level=1), []
    stream.set_pledged_input_size(little.nbytes)  # so that the frame states its size
    for plane in little.view(np.uint8).reshape(-1, little.itemsize).T:
        parts.append(stream.compress(plane.copy().data, stream.FLUSH_BLOCK))
    return b"".join([*parts, stream.flush()])


class Writer:
    def __init__(self) -> None:
        self._frames, self._stored, self._unpacked = list[bytes](), 0, 0

    def add(self, array: NDArray[Any], frame: bytes | None = None) -> dict[str, Any]:
        """Keep an array, or the frame that `compress` made of it, and return how the description refers to it."""
        frame = (frame or compress(array)) if array.size else b""
        self._frames.append(frame)
        start = self._stored
        self._stored += len(frame)
        self._unpacked += array.nbytes
        return {"type": array.dtype.newbyteorder("<").str, "shape": array.shape, "start": start, "stop": self._stored}

    def write(self, path: Path, description: Any) -> None:
        text = json.dumps(description, allow_nan=False, separators=(",", ":")).encode()
        if len(text) > MAX_DESCRIPTION_BYTES or self._unpacked + len(text) > MAX_UNPACKED_BYTES:
            raise ValueError(f"The model is too large to save. {_LIMITS}. Fit fewer or smaller trees.")
        packed, checksum = zstd.compress(text), 0
        parts = [_SIZES.pack(self._stored, len(packed), self._unpacked + len(text)), *self._frames, packed]
        for part in parts:
            checksum = zlib.crc32(part, checksum)
        replace_file(path, b"".join([_START.pack(_MAGIC, FORMAT_VERSION, checksum), *parts]), MODEL)


class Reader:
    """Refuses a file that is not whole before it unpacks anything, and never unpacks more than the file declares."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            start, sizes = file.read(_START.size), file.read(_SIZES.size)
            if not start or not _MAGIC.startswith(start[: len(_MAGIC)]):
                remedy = "Pass a file from `sapwood fit --out` or `save`."
                if start[:1] == b"\x80":
                    remedy = "It looks like a pickle: open it with pickle or joblib."
                raise ValueError(f"{path} is not a Sapwood model. {remedy}")
            require(len(sizes) == _SIZES.size, "it is cut off")
            _, version, checksum = _START.unpack(start)
            self.version = version
            n_arrays, n_text, self._allowed = _SIZES.unpack(sizes)
            if version > FORMAT_VERSION:
                raise ValueError(
                    f"{path} has format version {version}, and this Sapwood reads up to version {FORMAT_VERSION}. "
                    "Upgrade Sapwood."
                )
            lacking = file.tell() + n_arrays + n_text - os.fstat(file.fileno()).st_size
            require(lacking <= 0, f"it is cut off, {lacking:,} bytes short")
            require(lacking == 0 and version, "it has been altered")
            require(self._allowed <= MAX_UNPACKED_BYTES, f"it declares {self._allowed:,} bytes. {_LIMITS}")
            _check_memory(path, self._allowed + n_arrays)
            content = memoryview(file.read(n_arrays + n_text))
        require(zlib.crc32(content, zlib.crc32(sizes)) == checksum, "its checksum does not match")
        self._frames, packed = content[:n_arrays], content[n_arrays:]
        size = zstd.get_frame_info(packed).decompressed_size or 0
        require(size <= MAX_DESCRIPTION_BYTES, "its description is too large")
        self.description = json.loads(self._unpack(packed, size))

    def _unpack(self, frame: memoryview, size: int) -> bytes:
        self._allowed -= size
        require(size >= 0 and self._allowed >= 0, "it unpacks to more than it declares")
        require(zstd.get_frame_info(frame).decompressed_size == size, "an array has the wrong size")
        stream = zstd.ZstdDecompressor()  # `zstd.decompress` would go on to further frames, of any size
        content = stream.decompress(frame, size + 1)  # with room to reach the end of the frame
        require(stream.eof and len(content) == size, "an array has the wrong size")
        return content

    def array(self, reference: dict[str, Any]) -> NDArray[Any]:
        kind, shape = np.dtype(str(reference["type"])), tuple(map(int, reference["shape"]))
        require(kind.kind in "biufmM", "an array has an unknown type")
        if not (count := math.prod(shape)):
            return np.empty(shape, kind)
        packed = self._unpack(self._frames[reference["start"] : reference["stop"]], count * kind.itemsize)
        items = np.empty((count, kind.itemsize), np.uint8)
        for index, plane in enumerate(np.frombuffer(packed, np.uint8).reshape(-1, count)):
            items[:, index] = plane
        return items.view(kind).reshape(shape).astype(kind.newbyteorder("="), copy=False)


def _check_memory(path: Path, n_bytes: int) -> None:
    if (free := free_if_short(n_bytes)) is not None:
        raise MemoryError(
            f"{path} takes {n_bytes / 1e9:,.1f} GB unpacked, and {free / 1e9:,.1f} GB is free. "
            "Free some memory, or fit fewer or smaller trees."
        )
