"""How the processes of one project see each other: who is busy, and whether maintenance is on.

A host first shows itself busy and then looks for maintenance; a maintainer first takes its lock and then
looks for busy hosts. So at least one of them always sees the other.
"""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from fishtools_sdk.sharing import refuse_foreign_links

from ..errors import Refused, uncoded
from ..locks import is_locked, lock_new
from ..project import Project
from ..values import encode, to_utf8

# A file this old that nobody has locked is a dead host's, not one that is just being made.
_STALE_SECONDS = 60


class Gate:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._hosts = project.state / "hosts"
        self.flag = project.state / "maintenance.flag"
        self.maintenance_lock = project.state / "maintenance.lock"
        # Held for a whole change, so that changes take turns.
        self.change_lock = project.state / "change.lock"
        # Held while a change writes its files.
        self.switch_lock = project.state / "switch.lock"
        self._own = self._hosts / f"{os.getpid()}-{os.urandom(4).hex()}.json"
        self._descriptor: int | None = None
        self._identity = encode({"pid": os.getpid(), "command": _command()})[:-1]
        self._status: str | None = None

    def publish(self, busy: bool, runs: list[dict[str, str]], services_json: str) -> None:
        """In a project that cannot be written, nobody can start maintenance either."""
        line = f'{self._identity},"busy":{encode(busy)},"runs":{encode(runs)},"services":{services_json}}}\n'
        with suppress(OSError):
            if self._descriptor is None:
                self._project.state_folder("hosts")
                self._descriptor = lock_new(self._own)
            # On a full disk the file's presence has to tell: an empty one is a busy host's.
            if not _write_status(self._descriptor, line) and not busy:
                self.withdraw()
        self._status = line

    def withdraw(self) -> None:
        self._status = None
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
            with suppress(OSError):
                self._own.unlink()

    def hosts(self) -> Iterator[dict[str, Any]]:
        """The live hosts of this project, this one included."""
        if self._status:
            yield json.loads(self._status) | {"own": True}
        with suppress(OSError):
            refuse_foreign_links(self._project.state, self._hosts)
            for path in sorted(set(self._hosts.glob("*.json")) - {self._own}):
                with suppress(OSError):
                    if is_locked(path):
                        yield (_read_status(path) or _silent_host(path)) | {"own": False}
                    elif time.time() - path.stat().st_mtime > _STALE_SECONDS and os.access(path, os.R_OK):
                        path.unlink()

    def holders(self) -> list[str]:
        """What stands in the way of a change."""
        return [
            f"process {host['pid']} ({host['command']}): {', '.join(_holds(host)) or 'reading its plugins'}"
            for host in self.hosts()
            if host["busy"]
        ]

    @property
    def has_reading_host(self) -> bool:
        """Whether a host is busy with neither a run nor a service, which passes in a moment."""
        return any(host["busy"] and not _holds(host) for host in self.hosts())

    @property
    def in_maintenance(self) -> bool:
        return os.path.exists(self.flag) or is_locked(self.maintenance_lock)

    def maintainer(self) -> dict[str, Any] | None:
        """The process that holds the maintenance lock."""
        if not is_locked(self.maintenance_lock):
            return None
        signature = _read_status(self.maintenance_lock) or {"pid": "unknown", "command": "fst"}
        return {key: signature.get(key) for key in ("pid", "command")}

    def sign(self, descriptor: int) -> None:
        """The lock holds without a signature, for which a full disk has no room."""
        _write_status(descriptor, self._identity + "}\n")

    def maintenance_refusal(self) -> Refused:
        if maintainer := None if self.flag.exists() else self.maintainer():
            hint = (
                f"It ends when process {maintainer['pid']} ({maintainer['command']}) has finished its change."
            )
        else:
            hint = 'End it with "fst maintenance off".'
        return Refused(uncoded("This project is in maintenance mode, so no run can start", hint=hint))


def is_up(service: dict[str, Any]) -> bool:
    return service["state"] not in ("stopped", "failed")


def _holds(host: dict[str, Any]) -> list[str]:
    if host.get("silent"):
        return ["work that it cannot describe, as when the disk is full"]
    up = [name for name, service in host["services"].items() if is_up(service) and not service["resident"]]
    holds = [f"run {run['id']} of {run['workflow']}" for run in host["runs"]]
    return holds + [f"service {name}" for name in up[:10]] + [f"{len(up) - 10} more"] * (len(up) > 10)


def _command() -> str:
    """The program and its sub-command. Further arguments could hold a secret."""
    program = Path(sys.argv[0] if sys.argv else "python").stem
    known = ("run", "call", "resume", "web", "serve", "plugin", "maintenance", "pack")
    return " ".join([program, *[word for word in sys.argv[1:] if word in known][:1]])


def _write_status(descriptor: int, line: str) -> bool:
    """Returns False, and leaves the file empty, if the line does not fit on the disk."""
    content = to_utf8(line)
    with suppress(OSError):
        # Readers take the first line, so what is left of a longer one does no harm.
        os.lseek(descriptor, 0, os.SEEK_SET)
        if os.write(descriptor, content) == len(content):
            return True
    with suppress(OSError):
        os.ftruncate(descriptor, 0)
    return False


def _read_status(path: Path) -> dict[str, Any] | None:
    for _ in range(20):
        with suppress(ValueError), open(path, "rb") as file:
            return dict(json.loads(file.readline()))
        # It is being written.
        time.sleep(0.002)
    return None


def _silent_host(path: Path) -> dict[str, Any]:
    pid = path.stem.partition("-")[0]
    return {"pid": pid, "command": "fst", "busy": True, "silent": True, "runs": [], "services": {}}
