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

from ..errors import Problem, Refused
from ..locks import is_locked, lock_new
from ..project import Project
from ..values import encode, to_utf8

# A file this old that nobody has locked is a dead host's, not one that is just being made.
_STALE_SECONDS = 60
# What a busy host does when it has neither a run nor a service.
READING = "reading its plugins"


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

    def publish(self, busy: bool, runs: list[dict[str, str]], services_json: str) -> None:
        """In a project that cannot be written, nobody can start maintenance either."""
        line = f'{self._identity},"busy":{encode(busy)},"runs":{encode(runs)},"services":{services_json}}}\n'
        with suppress(OSError):
            if self._descriptor is None:
                self._project.state_folder("hosts")
                self._descriptor = lock_new(self._own)
            # Readers take the first line, so what is left of a longer one does no harm.
            os.lseek(self._descriptor, 0, os.SEEK_SET)
            os.write(self._descriptor, to_utf8(line))

    def withdraw(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
            with suppress(OSError):
                self._own.unlink()

    def hosts(self) -> Iterator[dict[str, Any]]:
        """The live hosts of this project, this one included."""
        for path in sorted(self._hosts.glob("*.json")):
            with suppress(OSError):
                if path == self._own or is_locked(path):
                    yield _read_status(path) | {"own": path == self._own}
                elif time.time() - path.stat().st_mtime > _STALE_SECONDS:
                    path.unlink()

    def holders(self) -> list[str]:
        """What stands in the way of a change."""
        described = []
        for host in self.hosts():
            if host["busy"]:
                up = [
                    name
                    for name, service in host["services"].items()
                    if is_up(service) and not service["resident"]
                ]
                holds = [f"run {run['id']} of {run['workflow']}" for run in host["runs"]]
                holds += [f"service {name}" for name in up[:10]] + [f"{len(up) - 10} more"] * (len(up) > 10)
                described.append(f"process {host['pid']} ({host['command']}): {', '.join(holds) or READING}")
        return described

    @property
    def in_maintenance(self) -> bool:
        return os.path.exists(self.flag) or is_locked(self.maintenance_lock)

    def maintainer(self) -> dict[str, Any] | None:
        """The process that holds the maintenance lock."""
        if not is_locked(self.maintenance_lock):
            return None
        return {key: _read_status(self.maintenance_lock).get(key) for key in ("pid", "command")}

    def sign(self, descriptor: int) -> None:
        os.write(descriptor, to_utf8(self._identity + "}\n"))

    def maintenance_refusal(self) -> Refused:
        if maintainer := None if self.flag.exists() else self.maintainer():
            hint = (
                f"It ends when process {maintainer['pid']} ({maintainer['command']}) has finished its change."
            )
        else:
            hint = 'End it with "fst maintenance off".'
        return Refused(Problem("This project is in maintenance mode, so no run can start", hint=hint))


def is_up(service: dict[str, Any]) -> bool:
    return service["state"] not in ("stopped", "failed")


def _command() -> str:
    """The program and its sub-command. Further arguments could hold a secret."""
    program = Path(sys.argv[0] if sys.argv else "python").stem
    known = ("run", "call", "resume", "web", "serve", "plugin", "maintenance", "pack")
    return " ".join([program, *[word for word in sys.argv[1:] if word in known][:1]])


def _read_status(path: Path) -> dict[str, Any]:
    for _ in range(20):
        with suppress(ValueError), open(path, "rb") as file:
            return dict(json.loads(file.readline()))
        # It is being written.
        time.sleep(0.002)
    return {"pid": path.stem.partition("-")[0], "command": "fst", "busy": True, "runs": [], "services": {}}
