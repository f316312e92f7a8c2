"""What a coordinator tells a worker. Orders are pickled, since a worker runs its coordinator's code anyway."""

from __future__ import annotations

import io
import pickle
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from attrs import field, frozen

from fishtools_sdk import WorkflowView

from ...events import CallId
from ...install.bundle_format import PackedOrigin
from ...install.lock import Lock
from ...project import Timeouts
from ...values import JsonObject
from ...workflow.language.bindings import File
from ...workflow.language.kinds.action import CallAction
from ...workflow.language.kinds.workflow import CallWorkflow
from ...workflow.language.outcome import Outcome
from ...workflow.language.plan import Plan, Wanted
from .wire import FilePiece

if TYPE_CHECKING:
    from fishtools_sdk._manifest import ManifestJson

    from ..caching.run_cache import CacheOrder

RunEnding = Literal["succeeded", "stopped", "failed", "cancelled"]


@frozen(slots=False)
class OpenRun:
    run: str
    # The three folders are the coordinator's.
    run_dir: str
    start_dir: str
    workflow_root: str
    timeouts: Timeouts
    # The run's, for the files that its steps write for people.
    language: str


@frozen(slots=False)
class PutFile:
    """A piece of a plugin (with no `run`), of a run's workflows (with no `call`), or of a call's folder."""

    run: str | None
    call: int | None
    piece: FilePiece


@frozen(slots=False)
class LockedLibraries:
    """The coordinator's store of libraries, its whole lock, and the part of the lock that one plugin needs."""

    store: str
    lock: Lock
    needed: Lock


@frozen(slots=False)
class AddPlugin:
    id: str
    manifest: ManifestJson
    # An official plugin has no origin.
    origin: PackedOrigin | None = None
    # Whether the bundle that the worker runs from has the plugin's code and libraries.
    is_bundled: bool = False
    libraries: LockedLibraries | None = None


@frozen(slots=False)
class ConfigurePlugin:
    plugin: str
    config: JsonObject
    environments: dict[str, dict[str, str]]


@frozen(slots=False)
class AddSite:
    """What all the calls of one step share."""

    run: str
    site: int
    body: CallAction | CallWorkflow
    # `pack_plan` makes these bytes.
    plan: bytes
    view: WorkflowView
    # What the plan's templates read as `env` and `project`.
    facts: JsonObject
    closure: list[str]
    plugins: list[str]
    services: list[str]


@frozen(slots=False, kw_only=True)
class StartCall:
    run: str
    call: int
    site: int
    lane: str | None
    inputs: JsonObject
    id: CallId
    # What the call's templates read as `run`, but for `dir`, which the worker chooses.
    run_facts: JsonObject
    reused: dict[str, Outcome]
    secret_sources: dict[str, list[tuple[str, ...]]]
    # What the inputs hold: secrets, and the paths of `$file`s with their names in the workflow root.
    secrets: list[str]
    files: dict[str, str]
    names_run_dir: bool
    # What the worker holds meanwhile, and the coordinator's turns that the call runs inside.
    holds: Wanted
    turns: str
    cache: CacheOrder | None = None


@frozen(slots=False)
class CancelCall:
    run: str
    call: int
    interrupted: bool = False


@frozen(slots=False)
class GiveAnswer:
    run: str
    question: int
    outcome: Literal["answered", "declined", "nobody", "invalid"]
    # The error, unless the question was answered.
    message: str = ""
    details: Any = None
    values: JsonObject = field(factory=dict)
    # The names of the values that are secret.
    secrets: tuple[str, ...] = ()
    user: str = ""
    time: str = ""


@frozen(slots=False)
class ForceRun:
    run: str


@frozen(slots=False)
class CloseRun:
    run: str
    outcome: RunEnding
    # The secrets in outputs that the worker may have cached without knowing that they are.
    secrets: tuple[str, ...] = ()


Order = (
    OpenRun
    | PutFile
    | AddPlugin
    | ConfigurePlugin
    | AddSite
    | StartCall
    | CancelCall
    | GiveAnswer
    | ForceRun
    | CloseRun
)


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
