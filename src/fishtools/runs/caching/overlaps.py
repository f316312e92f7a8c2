"""Tells whether two runs did one step at once, in which case neither knows whose files it sees afterwards."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from ...locks import try_lock


class EntryTurn:
    """A locked file that is named after an entry and the work for it. An overlap makes it longer than nothing."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self._path = path
        self._descriptor = descriptor

    @classmethod
    def take(cls, folder: Path, entry: str, work: str) -> EntryTurn | None:
        """None while another run is doing the very same work. Raises OSError."""
        if (turn := cls._locked(folder / f"{entry}.{work}")) is None:
            return None
        try:
            os.ftruncate(turn._descriptor, 0)
            for name in os.listdir(folder):
                if name.startswith(entry) and name != turn._path.name:
                    turn._meet(folder / name)
        except OSError:
            turn.end()
            raise
        return turn

    @classmethod
    def _locked(cls, path: Path) -> EntryTurn | None:
        while (descriptor := try_lock(path)) is not None:
            # Its last holder may have removed it between the opening and the locking.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(descriptor), path.stat()):
                    return cls(path, descriptor)
            os.close(descriptor)
        return None

    def _meet(self, other: Path) -> None:
        if abandoned := self._locked(other):
            return abandoned.end()
        os.write(self._descriptor, b"!")
        with suppress(FileNotFoundError), open(other, "r+b") as file:
            file.write(b"!")

    @property
    def was_shared(self) -> bool:
        return os.fstat(self._descriptor).st_size > 0

    def end(self) -> None:
        # Windows cannot remove an open file. There it stays, until other work for the entry meets it.
        with suppress(OSError):
            self._path.unlink()
        os.close(self._descriptor)
