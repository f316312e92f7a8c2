"""What happens in a run, as the engine and the host tell it. The record writes these as JSON.

The events have no repr and no equality, since every command would pay for generating them. Use `attrs.asdict`.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal, TypedDict, cast, get_args

from attrs import astuple, define, field, frozen

from fishtools_sdk import ActionError
from fishtools_sdk.words import phrase

from .errors import OwnError, message_of
from .values import JsonObject, Path, printable

if TYPE_CHECKING:
    from .error_json import ErrorJson

_ERROR_KEYS = (
    "message",
    "callPath",
    "action",
    "causes",
    "traceback",
    "details",
    "retryAfter",
    "worker",
    "expected",
)

Status = Literal["succeeded", "skipped", "failed", "cancelled", "stopped"]
# The statuses of a run that was due and never began.
Unrun = Literal["refused", "missed"]
UNRUN = get_args(Unrun)
Level = Literal["info", "warning", "error"]

FORMAT_VERSION = 1
# The id of the call that runs a step's `undo`, inside that step's call. No id that is written has a dot.
UNDO = ".undo"
_STEP_TYPES = {status: f"step.{status}" for status in ("started", *get_args(Status))}


@frozen(slots=False, repr=False)
class RunError:
    """A failure as a record holds it. The steps around the one that failed have only its message and path."""

    message: str
    call_path: str | None = None
    action: str | None = None
    causes: list[str] | None = None
    traceback: str | None = None
    details: Any = None
    retry_after: float | None = None
    worker: str | None = None
    # True if the failure was given a reason, and is no plugin's crash. Its traceback then adds nothing.
    expected: bool | None = None
    # The exception and its causes, by which this process knows one failure that is reported twice.
    chain: tuple[BaseException, ...] = field(default=(), eq=False)

    @classmethod
    def of(cls, error: BaseException, call_path: str | None = None, action: str | None = None) -> RunError:
        import traceback

        chain = [error]
        while cause := chain[-1].__cause__ or (
            None if chain[-1].__suppress_context__ else chain[-1].__context__
        ):
            if cause in chain:
                break
            chain.append(cause)
        details = next(
            (link.details for link in chain if isinstance(link, ActionError) and link.details), None
        )
        wait = error.retry_after if isinstance(error, ActionError) else None
        plugins_own = next((link for link in chain if not isinstance(link, OwnError)), error)
        return cls(
            message_of(error),
            call_path,
            action,
            [message_of(cause) for cause in chain[1:] if isinstance(cause, Exception)],
            "".join(traceback.format_exception(error)),
            printable(details),
            float(wait) if isinstance(wait, int | float) and 0 < wait < math.inf else None,
            expected=isinstance(plugins_own, ActionError) or None,
            chain=tuple(chain),
        )

    @classmethod
    def from_json(cls, error: ErrorJson) -> RunError:
        return cls(*(error.get(key) for key in _ERROR_KEYS))  # type: ignore[arg-type]

    def as_json(self) -> ErrorJson:
        fields = dict(zip(_ERROR_KEYS, astuple(self, recurse=False), strict=False))
        always = _ERROR_KEYS[: 2 if self.traceback is None else 6]
        return cast(
            "ErrorJson", {key: value for key, value in fields.items() if key in always or value is not None}
        )

    @property
    def was_raised(self) -> bool:
        """Whether its traceback has any frames."""
        return "Traceback" in (self.traceback or "")  # english

    def stems_from(self, error: BaseException) -> bool:
        return any(link is error for link in self.chain)


# The classes that every call makes are not frozen, which makes them three times as quick to make.
@define(eq=False, repr=False)
class CallId:
    """Which call an event is about."""

    call_path: str
    step_id: str
    action: str | None = None
    workflow: str | None = None


@frozen(slots=False, eq=False, repr=False)
class Traces:
    """Where a call did its work, which `resume` must know."""

    worker: str | None = None
    # The run services that can undo it.
    transactions: list[str] | None = None
    # By id, the states that die with a service and hold some of it.
    volatile: dict[str, JsonObject] | None = None


@frozen(slots=False, eq=False, repr=False)
class RunOrigin:
    """What started a run, and what `resume` needs to find its workflow again and to tell what has changed."""

    file: str | None
    trigger: JsonObject | None = None
    config_file: str | None = None
    # What `run.started` and `run.args` read.
    local_start: str | None = None
    args: list[str] | None = None
    # The mappings in the run's inputs whose values stay out of the record.
    by_name: list[Path] | None = None
    final_steps: dict[str, list[str]] | None = None
    step_orders: dict[str, list[str]] | None = None
    output_hashes: dict[str, str] | None = None
    file_hashes: dict[str, str] | None = None
    setting_hashes: dict[str, dict[str, str]] | None = None
    variable_hashes: dict[str, str] | None = None
    # For each group or sub-workflow with `cache`, a hash of the steps inside. None if no step has `cache`.
    inner_hashes: dict[str, str] | None = None
    no_cache: bool | None = None
    resumed_from: str | None = None
    # What `run.id` reads, where that is an earlier run's id.
    kept_run_id: str | None = None
    copied_events: int | None = None
    # Whether those may hold a secret that a killed run had learnt late.
    unsafe_copies: bool | None = None
    cut_steps: list[str] | None = None
    user: str | None = None
    host: str | None = None
    pid: int | None = None
    # What the project's git repository had checked out.
    commit: str | None = None
    # The name of the process's control channel.
    channel: str | None = None
    # `Project.identity`, by which a project tells its own records from those that were copied in.
    project_id: str | None = None


class EndedProcess(TypedDict):
    pid: int
    name: str
    callPath: str


class Extent(TypedDict):
    """How far a call has come."""

    done: float
    total: float | None


class QuestionField(TypedDict):
    name: str
    type: str
    title: str
    description: str
    choices: list[Any] | None
    default: Any
    required: bool


# In every event, `masked` lists the places where a secret was taken out, `worker` names the worker that it
# came from, and `reused` marks a copy from the run that this one resumes.


@frozen(slots=False, eq=False, repr=False)
class RunStarted:
    type = "run.started"

    format_version: int
    fishtools: str
    project: str
    run_dir: str
    workflow: str
    title: str
    start_dir: str
    # By id, the version of each plugin that the run uses.
    plugins: dict[str, str]
    inputs: JsonObject
    origin: RunOrigin
    masked: list[str] | None = None


@frozen(slots=False, eq=False, repr=False)
class RunStopping:
    """The run was asked to end: by `user`, or else by a signal or by its program. `force` ends its grace period."""

    type = "run.stopping"

    user: str | None = None
    force: bool = False

    @property
    def told(self) -> str:
        doing = phrase("Ending at once") if self.force else phrase("Stopping")
        return phrase("{doing}, as {user} asks", doing=doing, user=self.user) if self.user else doing


@frozen(slots=False, eq=False, repr=False)
class RunEnded:
    status: Status | Unrun
    duration_ms: float
    output: JsonObject
    display: JsonObject | None = None
    reason: str | None = None
    error: RunError | None = None
    other_errors: tuple[RunError, ...] = ()
    masked: list[str] | None = None

    @property
    def type(self) -> str:
        return f"run.{self.status}"

    @property
    def errors(self) -> tuple[RunError, ...]:
        return (self.error, *self.other_errors) if self.error else self.other_errors


@frozen(slots=False, eq=False, repr=False)
class WorkflowStarted:
    type = "workflow.started"

    workflow: str
    call_path: str | None = None
    worker: str | None = None


@frozen(slots=False, eq=False, repr=False)
class WorkflowEnded:
    workflow: str
    status: Status
    duration_ms: float
    call_path: str | None = None
    worker: str | None = None

    @property
    def type(self) -> str:
        return f"workflow.{self.status}"


@define(eq=False, repr=False)
class StepStarted:
    call: CallId
    kind: str
    hash: str
    status: Literal["started", "skipped"] = "started"
    secret: bool = False
    index: int | None = None
    title: str = ""
    depends_on: tuple[str, ...] = ()
    input: JsonObject | None = None
    # The mappings in `input` whose values stay out of the record.
    by_name: list[Path] | None = None
    # The streams that a later step takes as a secret, which stay out of the log.
    secret_streams: list[str] | None = None
    items: int | None = None
    batch: int | None = None
    # What a foreach calls its items, and what it calls this item.
    labels: list[str] | None = None
    label: str | None = None
    branch: str | None = None
    worker: str | None = None
    reused: bool = False
    masked: list[str] | None = None

    @property
    def type(self) -> str:
        return _STEP_TYPES[self.status]


@frozen(slots=False, eq=False, repr=False)
class StepDispatched:
    type = "step.dispatched"

    call: CallId
    worker: str


@frozen(slots=False, eq=False, repr=False)
class StepRetrying:
    type = "step.retrying"

    call: CallId
    attempt: int
    attempts: int
    delay_ms: int
    error: RunError
    worker: str | None = None
    # Whether the step has `until`, so that this is a wait and no fault.
    polling: bool = False
    masked: list[str] | None = None


@frozen(slots=False, eq=False, repr=False)
class StepWaiting:
    """A call that has started waits for something, such as a lock. An empty reason ends the wait.

    With an empty call path, it is the run's own workflow that waits.
    """

    type = "step.waiting"

    call: CallId
    reason: str
    worker: str | None = None
    masked: list[str] | None = None


@define(eq=False, repr=False)
class StepEnded:
    call: CallId
    status: Status
    duration_ms: float
    output: Any = None
    display: JsonObject | None = None
    reason: str | None = None
    error: RunError | None = None
    allowed: bool = False
    traces: Traces | None = None
    # Of a step with `cache`: that its last output was used, or else why it ran.
    cached: bool = False
    cache_miss: str | None = None
    reused: bool = False
    masked: list[str] | None = None

    @property
    def type(self) -> str:
        return _STEP_TYPES[self.status]


@frozen(slots=False, eq=False, repr=False)
class ServiceChanged:
    service: str
    plugin: str
    scope: str
    status: Literal["ready", "stopping", "failed", "disposed"]
    # What decides whether a transaction commits.
    outcome: str | None = None
    error: RunError | None = None
    worker: str | None = None
    masked: list[str] | None = None

    @property
    def type(self) -> str:
        return f"service.{self.status}"


@frozen(slots=False, eq=False, repr=False)
class Logged:
    """A message, or a chunk of a process's `stream`. Without `call`, it is about the whole run."""

    type = "log"

    message: str
    call: CallId | None = None
    stream: str | None = None
    data: Any = None
    audience: Literal["user"] | None = None
    level: Level = "info"
    # Whether the console shows this chunk of a stream without being asked to.
    shown: bool = False
    processes: list[EndedProcess] | None = None
    # A sample of `step.progress`, whose text is the message.
    progress: Extent | None = None
    worker: str | None = None
    masked: list[str] | None = None

    @property
    def call_path(self) -> str:
        return self.call.call_path if self.call else ""


@frozen(slots=False, eq=False, repr=False)
class QuestionChanged:
    """A question for a person, by its number in the run. No event holds the values that were given."""

    question: int
    status: Literal["asked", "answered", "declined", "withdrawn"]
    call: CallId | None = None
    message: str = ""
    fields: list[QuestionField] | None = None
    user: str | None = None
    worker: str | None = None
    masked: list[str] | None = None

    @property
    def type(self) -> str:
        return f"question.{self.status}"

    @property
    def told(self) -> str:
        match self.status:
            case "asked":
                return phrase("Asks: {question}", question=self.message)
            case "answered":
                told = phrase("The question was answered")
            case "declined":
                told = phrase("The question was declined")
            case "withdrawn":
                told = phrase("The question was withdrawn")
        return phrase("{outcome} by {user}", outcome=told, user=self.user) if self.user else told

    @property
    def call_path(self) -> str:
        return self.call.call_path if self.call else ""


RunEvent = RunStarted | RunStopping | RunEnded
StepEvent = StepStarted | StepDispatched | StepRetrying | StepWaiting | StepEnded
Event = RunEvent | WorkflowStarted | WorkflowEnded | StepEvent | QuestionChanged | ServiceChanged | Logged


def notice(message: str, call: CallId | None = None, processes: list[EndedProcess] | None = None) -> Logged:
    """A warning of fst's own, for the person who runs the workflow."""
    return Logged(message, call, audience="user", level="warning", processes=processes)
