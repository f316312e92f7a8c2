"""What a project's processes tell each other of themselves, in their status files."""

from __future__ import annotations

from typing import TYPE_CHECKING, NotRequired, TypedDict

from ..values import JsonObject

if TYPE_CHECKING:
    from ..host.activation import ConnectionStatus


class RunStatus(TypedDict):
    id: str
    workflow: str


class ServiceStatus(TypedDict):
    state: str
    reason: str | None
    plugin: str
    resident: bool
    # What the service has reported of itself.
    report: NotRequired[list[JsonObject]]
    problems: NotRequired[list[str]]
    connections: NotRequired[dict[str, ConnectionStatus]]


class Maintainer(TypedDict):
    pid: int | str
    command: str


class HostStatus(TypedDict):
    pid: int
    command: str
    busy: bool
    runs: list[RunStatus]
    services: dict[str, ServiceStatus]
    own: bool
    # True for a host that disposes its services for any change, unless it has a run.
    givesWay: NotRequired[bool]
    # True for a host that had no room to write its status.
    silent: NotRequired[bool]
