"""Packing, for the command line and the UIs. Requests and answers are JSON."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from ..errors import Refused

if TYPE_CHECKING:
    from .application import App

OnProgress = Callable[[dict[str, Any]], None]


class Packer:
    def __init__(self, app: App) -> None:
        self._app = app

    def targets(self) -> list[str]:
        """The targets that can be packed for. The first is the default."""
        return ["linux-x64-glibc", "win32-x64"]

    async def preview(
        self, request: Mapping[str, Any], *, sizes: bool = True, on_progress: OnProgress | None = None
    ) -> dict[str, Any]:
        raise Refused("Packing is not available yet")

    async def pack(
        self, request: Mapping[str, Any], *, on_progress: OnProgress | None = None
    ) -> dict[str, Any]:
        raise Refused("Packing is not available yet")
