"""gzip streams whose work is done in other threads. zlib-ng lets go of Python's lock, so they use other cores."""

import os
import struct
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from gzip import BadGzipFile
from typing import IO

from zlib_ng import zlib_ng

from fishtools_sdk.words import phrase

MAGIC = b"\x1f\x8b"

# Deflate, with no name and no time, so that the same content always gives the same bytes.
_HEADER = MAGIC + b"\x08\0\0\0\0\0\0\xff"
# In zlib-ng, gzip's own level of 6 takes a quarter longer or more, and saves under half a percent.
_LEVEL = 5
_BLOCK = 1024 * 1024
_WINDOW = 2**zlib_ng.MAX_WBITS
_WITH_HEADER = 16 + zlib_ng.MAX_WBITS
_THREADS = min(os.cpu_count() or 1, 8)
_BLOCKS_AHEAD = 4


class Deflater:
    """Writes one ordinary gzip member. Its blocks are compressed apart, each knowing the end of the one before."""

    def __init__(self, file: IO[bytes], threads: ThreadPoolExecutor) -> None:
        self._file, self._threads = file, threads
        self._block, self._window = bytearray(), bytearray()
        self._pending: deque[Future[bytes]] = deque()
        self._size = self._checksum = 0
        file.write(_HEADER)

    def tell(self) -> int:
        return self._size

    def write(self, data: bytes) -> None:
        self._block += data
        self._size += len(data)
        if len(self._block) >= _BLOCK:
            self._send(zlib_ng.Z_SYNC_FLUSH, most_pending=2 * _THREADS)

    def finish(self) -> None:
        self._send(zlib_ng.Z_FINISH, most_pending=0)
        self._file.write(struct.pack("<II", self._checksum, self._size % 2**32))

    def _send(self, ending: int, most_pending: int) -> None:
        block, self._block = self._block, bytearray()
        self._pending.append(self._threads.submit(_deflate, block, self._window, ending))
        self._window, self._checksum = block[-_WINDOW:], zlib_ng.crc32(block, self._checksum)
        while len(self._pending) > most_pending:
            self._file.write(self._pending.popleft().result())


def _deflate(block: bytearray, window: bytearray, ending: int) -> bytes:
    compressor = zlib_ng.compressobj(_LEVEL, wbits=-zlib_ng.MAX_WBITS, zdict=window)
    return compressor.compress(block) + compressor.flush(ending)


@contextmanager
def deflating(file: IO[bytes]) -> Iterator[Deflater]:
    with ThreadPoolExecutor(_THREADS) as threads:
        deflater = Deflater(file, threads)
        yield deflater
        deflater.finish()


class Inflater:
    """Reads a gzip file's content, forwards only, while one thread unpacks the next few blocks."""

    def __init__(self, file: IO[bytes], thread: ThreadPoolExecutor) -> None:
        self._thread, self._blocks = thread, _inflate(file)
        self._ahead = deque(self._order_block() for _ in range(_BLOCKS_AHEAD))
        self._block = b""
        self._start = self._position = 0

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        if position < self._start:
            raise BadGzipFile(phrase("a member lies before the one above it"))
        self._position = position

    def read(self, size: int) -> bytes:
        parts = []
        while size > 0:
            at = self._position - self._start
            if part := self._block[at : at + size]:
                parts.append(part)
                self._position += len(part)
                size -= len(part)
                continue
            self._start += len(self._block)
            self._ahead.append(self._order_block())
            self._block = self._ahead.popleft().result()
            if not self._block:
                self._position = self._start
                break
        return b"".join(parts)

    def _order_block(self) -> Future[bytes]:
        return self._thread.submit(next, self._blocks, b"")


def _inflate(file: IO[bytes]) -> Iterator[bytes]:
    """gzip files may be joined, and padded with zeros."""
    member = None
    while data := file.read(_BLOCK // 4):
        while data := data if member else data.lstrip(b"\0"):
            member = member or zlib_ng.decompressobj(_WITH_HEADER)
            try:
                block = member.decompress(data, _BLOCK)
            except zlib_ng.error as error:  # type: ignore[misc]
                raise BadGzipFile(str(error)) from None
            if block:
                yield block
            data, member = (member.unused_data, None) if member.eof else (member.unconsumed_tail, member)
    if member:
        raise EOFError(phrase("it is cut short"))


@contextmanager
def inflating(file: IO[bytes]) -> Iterator[Inflater]:
    with ThreadPoolExecutor(1) as thread:
        yield Inflater(file, thread)
