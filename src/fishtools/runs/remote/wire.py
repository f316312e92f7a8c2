"""The bytes between a coordinator and a worker: a greeting, then frames of a message and some file data."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Literal

from attrs import frozen

# The version and a newline follow the greeting. This much stays the same in every version.
GREETING = b"Fishtools worker "
_SIZES = struct.Struct(">II")


def frame(message: bytes, data: bytes = b"") -> bytes:
    return b"".join((_SIZES.pack(len(message), len(data)), message, data))


class Frames:
    """Cuts a stream into frames, however it arrives."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, chunk: bytes) -> Iterator[tuple[bytes, bytes]]:
        buffer = self._buffer
        buffer += chunk
        while len(buffer) >= _SIZES.size:
            message_size, data_size = _SIZES.unpack_from(buffer)
            middle = _SIZES.size + message_size
            if len(buffer) < middle + data_size:
                break
            message, data = bytes(buffer[_SIZES.size : middle]), bytes(buffer[middle : middle + data_size])
            del buffer[: middle + data_size]
            yield message, data


@frozen(slots=False)
class FilePiece:
    """Part of a file. The frame's data is its content, or the target of a link."""

    name: str
    kind: Literal["file", "program", "folder", "link"]
    is_first: bool = True
    is_last: bool = True
