"""Where installed packages lie, under .fishtools/packages/.

    NAME-HASH-PLATFORM/        one packaged plugin's files, and its manifest
    libraries-HASH-PLATFORM/   the libraries of one lock, as one site folder
    leases/                    what each live process has loaded, which must stay

A change prepares new folders beside the old ones, and the lock alone says which are in use.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import TypedDict

from fishtools_sdk.sharing import make_shared_folder, refuse_foreign_links, share_tree

from ..cache import digest, make_state_folder
from ..host.importing import Origin
from ..locks import live_statuses
from .folder_store import FolderStore
from .lock import Lock, LockedPlugin

# The Python version, system and processor that compiled libraries must match.
PLATFORM = EXTENSION_SUFFIXES[0]
# In a library folder: each library's version and modules.
CONTENTS_FILE = ".libraries.json"

_SUFFIX = digest(PLATFORM)[:4]


class LeaseStatus(TypedDict):
    """What a live process has loaded: the names of folders, and each library's version."""

    pid: int
    folders: list[str]
    libraries: dict[str, str]


class Store(FolderStore):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.leases = folder / "leases"

    def plugin_folder(self, plugin: LockedPlugin) -> Path:
        return self.folder / plugin_folder_name(plugin)

    def origin(self, plugin: LockedPlugin) -> Origin:
        site = os.path.join(self.folder, plugin_folder_name(plugin))
        module, _, attribute = (part.strip() for part in plugin.entry_point.partition(":"))
        top = os.path.join(site, module.partition(".")[0])
        return Origin(module, attribute, top if os.path.isdir(top) else f"{top}.py", "", site, plugin.modules)

    def library_folder(self, lock: Lock) -> Path:
        pins = (f"{library.pin};{library.marker}" for library in sorted(lock.libraries))
        return self.folder / f"libraries-{digest(*pins)[:12]}-{_SUFFIX}"

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        refuse_foreign_links(self.folder.parent)
        if not self.folder.parent.exists():
            make_state_folder(self.folder.parent)
        make_shared_folder(self.folder, 0o777)
        with super().scratch() as folder:
            yield folder

    def put(self, staged: Path, place: Path) -> None:
        share_tree(staged, self.folder)
        super().put(staged, place)

    def live_leases(self) -> list[LeaseStatus]:
        return [status for _, status in live_statuses(self.leases) if status]

    def sweep(self, lock: Lock) -> None:
        """Delete what neither this lock nor a live process uses. Only one change at a time may call this."""
        if not self.folder.is_dir():
            return
        refuse_foreign_links(self.folder.parent, self.folder, self.leases)
        used = [self.library_folder(lock).name, *map(plugin_folder_name, lock.plugins.values())]
        used += [name for lease in self.live_leases() for name in lease["folders"]]
        # Another Python's folders for the same lock stay too.
        stems = {name.rpartition("-")[0] for name in used}
        self.discard(lambda place: place != self.leases and place.name.rpartition("-")[0] not in stems)


def plugin_folder_name(plugin: LockedPlugin) -> str:
    return f"{plugin.distribution[:32]}-{digest(plugin.pin)[:12]}-{_SUFFIX}"
