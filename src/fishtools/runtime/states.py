"""The states of a host's services, as JSON for the status file that other processes read."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from fishtools_sdk._phrase_json import with_phrases_noted

from ..records.masking import Masker
from ..values import encode

if TYPE_CHECKING:
    from ..host.activation import Activation
    from .status_json import ServiceStatus

_PUBLISH_DELAY = 0.05
# A longer file is written less often, so that starting many services takes time in proportion to their number.
_SERVICES_PER_DELAY = 1000


class ServiceStates:
    """`publish` writes the file. `mask` hides every secret that the host knows."""

    def __init__(self, publish: Callable[[], None], mask: Callable[[str], str]) -> None:
        self.json = "{}"
        self._publish = publish
        self._mask = mask
        self._changed: dict[str, ServiceStatus] = {}
        # Each service's entry as JSON, made only when it has changed.
        self._entries: dict[str, str] = {}
        # The plugin of each resident service.
        self.residents: dict[str, str] = {}
        self._timer: asyncio.TimerHandle | None = None

    def note(self, activation: Activation, masker: Masker) -> None:
        service = activation.service
        reason = masker.text(str(activation.failure)) if activation.state == "failed" else None
        resident = service.scope == "resident"
        status: ServiceStatus = {
            "state": activation.state,
            "reason": reason,
            "plugin": service.plugin,
            "resident": resident,
        }
        self._changed[service.name] = status
        if resident:
            self.residents[service.name] = service.plugin
        else:
            self.residents.pop(service.name, None)
        if activation.rows or activation.problems:
            report = {"report": list(activation.rows), "problems": list(activation.problems)}
            status |= masker.data(report, "", [])
        if activation.connections:
            status["connections"] = activation.connections
        activation.mask = self._mask
        activation.on_report = activation.on_report or partial(self.note, activation, masker)
        if self._timer is None:
            delay = _PUBLISH_DELAY * max(1, len(self._entries) / _SERVICES_PER_DELAY)
            self._timer = asyncio.get_running_loop().call_later(delay, self.publish)

    def keep_only_residents(self) -> None:
        self._encode_changes()
        self._entries = {name: self._entries[name] for name in self.residents}
        self.publish()

    def flush(self) -> None:
        if self._timer:
            self.publish()

    def publish(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        self._encode_changes()
        self.json = "{" + ",".join(self._entries.values()) + "}"
        self._publish()

    def _encode_changes(self) -> None:
        changed, self._changed = self._changed, {}
        for name, status in changed.items():
            self._entries[name] = encode({name: with_phrases_noted(status)})[1:-1]
