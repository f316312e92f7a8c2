"""The bytes between a coordinator and a worker: a greeting, then frames of a message and some file data.

Orders to a worker are pickled, since it runs the coordinator's code anyway. Its reports are JSON, so that no
worker can run code on the coordinator.
"""

from __future__ import annotations

import io
import pickle
import struct
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from fishtools_sdk import WorkflowView

from ...events import CallId
from ...install.lock import Lock
from ...project import Timeouts
from ...workflow.language.bindings import File
from ...workflow.language.kinds.action import CallAction
from ...workflow.language.kinds.workflow import CallWorkflow
from ...workflow.language.outcome import Outcome
from ...workflow.language.plan import Plan

# Followed by the version and a newline. This much stays the same in every version.
GREETING = b"Fishtools worker "
_SIZES = struct.Struct(">II")


def frame(message: bytes, data: bytes = b"") -> bytes:
    return b"".join((_SIZES.pack(len(message), len(data)), message, data))


class Frames:
    """Cuts a stream into frames, however it arrives."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, chunk: bytes) -> Iterator[tuple[bytes, bytes]]:
        buffer = self._buffer
        buffer += chunk
        while len(buffer) >= _SIZES.size:
            message_size, data_size = _SIZES.unpack_from(buffer)
            middle = _SIZES.size + message_size
            if len(buffer) < middle + data_size:
                break
            message, data = bytes(buffer[_SIZES.size : middle]), bytes(buffer[middle : middle + data_size])
            del buffer[: middle + data_size]
            yield message, data


class OpenRun(NamedTuple):
    run: str
    # These three are the coordinator's.
    run_dir: str
    start_dir: str
    workflow_root: str
    timeouts: Timeouts


class Piece(NamedTuple):
    """Part of a file, whose data follows. `kind` is "file", "program", "folder", or "link" to the data."""

    name: str
    kind: str
    is_first: bool = True
    is_last: bool = True


class PutFile(NamedTuple):
    """A piece of a plugin (with no `run`), of a run's workflows (with no `call`), or of a call's folder."""

    run: str | None
    call: int | None
    piece: Piece


class AddPlugin(NamedTuple):
    manifest: dict[str, Any]
    # With paths from the top of a bundle. None for an official plugin.
    origin: dict[str, Any] | None
    # The bundle that the worker runs from has its code and libraries.
    is_bundled: bool
    # The coordinator's store of libraries, its whole lock, and the part that this plugin needs.
    libraries: tuple[str, Lock, Lock] | None


class Configure(NamedTuple):
    plugin: str
    config: dict[str, Any]
    environments: dict[str, dict[str, str]]


class AddSite(NamedTuple):
    """What all the calls of one step share."""

    run: str
    site: int
    body: CallAction | CallWorkflow
    # See `pack_plan`.
    plan: bytes
    view: WorkflowView
    closure: list[str]
    plugins: list[str]
    services: list[str]


class StartCall(NamedTuple):
    run: str
    call: int
    site: int
    lane: str | None
    inputs: dict[str, Any]
    id: CallId
    status: str
    reused: dict[str, Outcome]
    secret_sources: dict[str, list[tuple[str, ...]]]
    # What the inputs hold: secrets, and the paths of `$file`s with their names in the workflow root.
    secrets: list[str]
    files: dict[str, str]
    names_run_dir: bool


class CancelCall(NamedTuple):
    run: str
    call: int
    interrupted: bool = False


class ForceRun(NamedTuple):
    run: str


class CloseRun(NamedTuple):
    run: str
    outcome: str


Order = OpenRun | PutFile | AddPlugin | Configure | AddSite | StartCall | CancelCall | ForceRun | CloseRun


def pack_plan(plan: Plan, name_of: Callable[[str], str]) -> bytes:
    """A plan in which each `$file` has its name in the workflow root."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: Any) -> Any:
            return (name_of(value.path), value.as_written) if type(value) is File else None

    Pickler(packed := io.BytesIO(), 5).dump(plan)
    return packed.getvalue()


def unpack_plan(packed: bytes, path_of: Callable[[str], str]) -> Plan:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, file: Any) -> File:
            return File(path_of(file[0]), file[1])

    plan: Plan = Unpickler(io.BytesIO(packed)).load()
    return plan
