"""Takes a change from staging to writing, under the project's locks."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import TypeVar

from ..install.bundle import refuse_if_read_only
from ..runtime.runtime import Runtime
from .change import Change
from .maintenance import Maintenance

T = TypeVar("T")


class ChangeApplier:
    """`faked` names the services that objects stand in for."""

    def __init__(self, runtime: Runtime, maintenance: Maintenance, faked: Collection[str]) -> None:
        self._runtime = runtime
        self._maintenance = maintenance
        self._faked = faked

    async def apply(self, stage: Callable[[Change], T]) -> tuple[T, list[str]]:
        """What `stage` returned, and the notices of the change."""
        refuse_if_read_only()
        offload, maintenance = self._runtime.offload, self._maintenance
        async with maintenance.changing():
            change = await offload(lambda: Change(self._runtime.project, self._faked))
            try:
                result = await offload(lambda: stage(change))
                # Replacing a plugin is refused while its resident service runs.
                for plugin in change.replaced[1:]:
                    async with maintenance.switching(plugin):
                        pass
                async with maintenance.switching(next(iter(change.replaced), None)):
                    change.write()
            finally:
                await offload(change.tidy)
            await offload(change.refresh_editor_schema)
        return result, change.notices()
