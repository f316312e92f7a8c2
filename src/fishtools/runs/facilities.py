"""What a service that starts runs by itself needs from its host."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from fishtools_sdk.sharing import make_shared_folder

from ..cache import digest
from ..locks import try_lock
from ..runtime.runtime import Runtime
from .endings import Ending, Inbox
from .from_config import WrittenSettings


class Facilities:
    """One plugin's facilities. The SDK's protocol of this name describes each method."""

    def __init__(self, runtime: Runtime, plugin: str) -> None:
        self._runtime = runtime
        self._plugin = plugin
        self._name = quote(plugin, safe="")

    @property
    def accepts_runs(self) -> bool:
        return not (self._runtime.closed or self._runtime.presence.in_maintenance)

    def config(self) -> WrittenSettings:
        return WrittenSettings(self._runtime.plugins or self._runtime.read_plugins(), self._plugin)

    def state_folder(self) -> Path:
        return make_shared_folder(self._runtime.project.state_folder("state") / self._name)

    def try_lock(self, name: str) -> BinaryIO | None:
        descriptor = try_lock(self.state_folder() / f"{digest(name)[:16]}.lock")
        return None if descriptor is None else os.fdopen(descriptor, "rb", buffering=0)

    def endings(self, workflows: Iterable[str]) -> Callable[[], list[Ending]]:
        return Inbox(self._runtime.project, self._name, workflows).take
