"""The kind of file that events.jsonl and run.md are."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from fishtools_sdk.files import DRAFTS_PREFIX

# With a size given, Python does not ask whether a file is a terminal.
BUFFER_BYTES = 64 * 1024


def draft_of(path: Path) -> Path:
    return path.with_name(DRAFTS_PREFIX + path.name)


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """A path beside a file of a record. One process makes and writes that folder, so the name needs no lock."""
    draft = draft_of(path)
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


class AppendOnly:
    """A file of whole entries: one that does not fit on the disk is taken back."""

    def __init__(self, path: Path, create: Callable[[Path], int]) -> None:
        self._path = path
        self._create = create
        self.descriptor = create(path)
        self.size = 0

    def append(self, data: bytes) -> None:
        try:
            written = os.write(self.descriptor, data)
            while written < len(data):
                written += os.write(self.descriptor, data[written:])
        except OSError:
            with suppress(OSError):
                os.ftruncate(self.descriptor, self.size)
                os.lseek(self.descriptor, self.size, os.SEEK_SET)
            raise
        self.size += written

    def close(self) -> None:
        if self.descriptor >= 0:
            descriptor, self.descriptor = self.descriptor, -1
            os.close(descriptor)

    def read(self, start: int, end: int) -> Iterator[bytes]:
        """Only once nothing more is appended."""
        os.lseek(self.descriptor, start, os.SEEK_SET)
        while start < end and (piece := os.read(self.descriptor, min(end - start, 2**20))):
            start += len(piece)
            yield piece

    @contextmanager
    def redrafted(self, *, durable: bool = True) -> Iterator[IO[bytes]]:
        """A new file that takes this one's place if the block ends well. It has its lock before it has the name."""
        with drafted(self._path) as draft:
            spare = self._create(draft)
            try:
                with open(spare, "r+b", BUFFER_BYTES, closefd=False) as file:
                    yield file
                    file.flush()
                    size = file.tell()
                    if sys.platform == "win32":
                        # Windows replaces no file that is open.
                        with open(self.descriptor, "r+b", closefd=False) as own:
                            file.seek(own.seek(0))
                            own.writelines(file)
                            own.truncate()
                    else:
                        if durable:
                            os.fsync(spare)
                        draft.replace(self._path)
                        self.descriptor, spare = spare, self.descriptor
                    self.size = size
            finally:
                os.close(spare)
