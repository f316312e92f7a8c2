"""How the processes of one project see each other: who is busy, and whether maintenance is on.

A host first shows itself busy and then looks for maintenance; a maintainer first takes its lock and then
looks for busy hosts. So at least one of them always sees the other.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fishtools_sdk._phrase_json import with_phrases_restored
from fishtools_sdk.sharing import refuse_foreign_links
from fishtools_sdk.words import listed, term

from ..errors import Refused, phrase, refusal
from ..locks import StatusFile, is_locked, live_statuses, read_status, write_status
from ..project import Project
from ..values import encode, to_utf8

if TYPE_CHECKING:
    from .status_json import HostStatus, Maintainer, RunStatus


class Presence:
    def __init__(self, project: Project) -> None:
        self._state = project.state
        self._hosts = project.state / "hosts"
        self.flag = project.state / "maintenance.flag"
        self.maintenance_lock = project.state / "maintenance.lock"
        # Held for a whole change, so that changes take turns.
        self.change_lock = project.state / "change.lock"
        # Held while a change writes its files.
        self.switch_lock = project.state / "switch.lock"
        self._own = StatusFile(self._hosts, lambda: project.state_folder("hosts"))
        self._identity = encode({"pid": os.getpid(), "command": _command()})[:-1]
        self._status: str | None = None
        self.gives_way = False

    def publish(self, busy: bool, runs: Sequence[RunStatus], services_json: str) -> None:
        """In a project that cannot be written, nobody can start maintenance either."""
        identity = self._identity + ',"givesWay":true' * self.gives_way
        line = f'{identity},"busy":{encode(busy)},"runs":{encode(runs)},"services":{services_json}}}'
        # On a full disk the file's presence has to tell: an empty one is a busy host's.
        if not self._own.write(to_utf8(line)) and not busy:
            self._own.withdraw()
        self._status = line

    def withdraw(self) -> None:
        self._status = None
        self._own.withdraw()

    def hosts(self) -> Iterator[HostStatus]:
        """The live hosts of this project, this one included."""
        if self._status:
            yield _host(json.loads(self._status), own=True)
        with suppress(OSError):
            refuse_foreign_links(self._state, self._hosts)
            for pid, status in live_statuses(self._hosts, skip=self._own.path):
                yield _host(status, own=False) if status else _silent_host(pid)

    def holders(self, *, patient: bool = False) -> list[str]:
        """What stands in the way of a change. `patient` leaves out the hosts that will give way to it."""
        return [
            phrase(
                "process {pid} ({command}): {work}",
                pid=host["pid"],
                command=host["command"],
                work=listed(_holds(host)) or phrase("reading its plugins"),
            )
            for host in self.hosts()
            if host["busy"] and not (patient and _will_give_way(host))
        ]

    @property
    def has_reading_host(self) -> bool:
        """Whether a host is busy with neither a run nor a service, which passes in a moment."""
        return any(host["busy"] and not _holds(host) for host in self.hosts())

    @property
    def has_host_giving_way(self) -> bool:
        return any(host["busy"] and _will_give_way(host) for host in self.hosts())

    @property
    def must_give_way(self) -> bool:
        """Whether this host's services have to go."""
        return self.in_maintenance or (self.gives_way and is_locked(self.switch_lock))

    @property
    def in_maintenance(self) -> bool:
        return os.path.exists(self.flag) or is_locked(self.maintenance_lock)

    def maintainer(self) -> Maintainer | None:
        """The process that holds the maintenance lock."""
        if not is_locked(self.maintenance_lock):
            return None
        signature = read_status(self.maintenance_lock) or {"pid": "unknown", "command": "fst"}
        return {"pid": signature["pid"], "command": signature["command"]}

    def sign(self, descriptor: int) -> None:
        """The lock holds without a signature, for which a full disk has no room."""
        write_status(descriptor, to_utf8(self._identity + "}"))

    def maintenance_refusal(self) -> Refused:
        if maintainer := None if self.flag.exists() else self.maintainer():
            hint = phrase(
                "It ends when process {pid} ({command}) has finished its change.",
                pid=maintainer["pid"],
                command=maintainer["command"],
            )
        else:
            hint = phrase('End it with "fst maintenance off".')
        return refusal(
            "maintenance.in-progress", "This project is in maintenance mode, so no run can start", hint=hint
        )


def is_up(service: Mapping[str, object]) -> bool:
    return service["state"] not in ("stopped", "failed")


def _will_give_way(host: HostStatus) -> bool:
    return host.get("givesWay", False) and not host["runs"]


def _holds(host: HostStatus) -> list[str]:
    if host.get("silent"):
        return [phrase("work that it cannot describe, as when the disk is full")]
    up = [name for name, service in host["services"].items() if is_up(service) and not service["resident"]]
    return [
        *(
            phrase("run {run} of {workflow}", run=run["id"], workflow=os.path.basename(run["workflow"]))
            for run in host["runs"]
        ),
        *(phrase("service {name}", name=name) for name in up[:10]),
        *[term("services", "{count} more", count=len(up) - 10)] * (len(up) > 10),
    ]


def _command() -> str:
    """The program and its sub-command. Further arguments could hold a secret."""
    program = Path(sys.argv[0] if sys.argv else "python").stem
    known = ("run", "call", "resume", "web", "serve", "plugin", "maintenance", "pack", "host")
    return " ".join([program, *[word for word in sys.argv[1:] if word in known][:1]])


def _host(status: Any, *, own: bool) -> HostStatus:
    services = {name: with_phrases_restored(service) for name, service in status["services"].items()}
    host: HostStatus = status | {"services": services, "own": own}
    return host


def _silent_host(pid: int) -> HostStatus:
    return {
        "pid": pid,
        "command": "fst",
        "busy": True,
        "runs": [],
        "services": {},
        "own": False,
        "silent": True,
    }
