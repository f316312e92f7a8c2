"""A folder of folders that are named after their content. Each appears and goes whole, by a rename."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fishtools_sdk.files import DRAFTS_PREFIX, work_folder


class FolderStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder on the same disk. It goes afterwards, or with the next one if this process is killed."""
        with work_folder(self.folder) as folder:
            yield folder

    def put(self, staged: Path, place: Path) -> None:
        """Move a folder from a scratch folder to its place, instead of any that is there."""
        if place.exists():
            with self.scratch() as bin:
                place.rename(bin / place.name)
        staged.rename(place)

    def discard(self, is_unused: Callable[[Path], bool]) -> None:
        with suppress(OSError), self.scratch() as bin:
            for place in list(self.folder.iterdir()):
                with suppress(OSError):
                    if not place.name.startswith(DRAFTS_PREFIX) and is_unused(place):
                        place.rename(bin / place.name)
