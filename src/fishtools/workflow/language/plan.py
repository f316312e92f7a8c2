"""A checked workflow, as data.

These are named tuples, not attrs classes: every run imports them and loads thousands from the cache.
A `Template` is JSON data with a Ref, Format, File or Respelt at any depth.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

Template = Any
BINDING_KEYS = ("$ref", "$format", "$file")


class Ref(NamedTuple):
    path: tuple[str, ...]
    # Empty, or the one template to use when the value is missing.
    default: tuple[Template, ...] = ()

    @property
    def text(self) -> str:
        return ".".join(self.path)


class Format(NamedTuple):
    parts: tuple[str | Ref, ...]


class File(NamedTuple):
    path: str
    as_written: str


class Respelt(NamedTuple):
    """An unquoted scalar, such as `3.10`, whose value is written otherwise. It must never become text."""

    value: Any
    as_written: str
    line: int


class Compare(NamedTuple):
    left: Template
    op: str
    right: Template


class AllOf(NamedTuple):
    conditions: tuple[Condition, ...]


class AnyOf(NamedTuple):
    conditions: tuple[Condition, ...]


class Not(NamedTuple):
    condition: Condition


Condition = Compare | AllOf | AnyOf | Not


class CallAction(NamedTuple):
    action: str
    inputs: Template


class CallWorkflow(NamedTuple):
    # A key of Plan.workflows.
    path: str
    as_written: str
    inputs: Template


class Branch(NamedTuple):
    condition: Condition
    then: tuple[Step, ...]
    otherwise: tuple[Step, ...]


class Parallel(NamedTuple):
    steps: tuple[Step, ...]
    concurrency: int


class Stop(NamedTuple):
    reason: Template


Body = CallAction | CallWorkflow | Branch | Parallel | Stop


class Foreach(NamedTuple):
    items: Template
    concurrency: int


class Retry(NamedTuple):
    attempts: int
    delay: float
    backoff: float


class RunOn(NamedTuple):
    service: str
    options: Template
    line: int = 0


class Step(NamedTuple):
    id: str
    body: Body
    line: int = 0
    # Covers what decides the step's result, so `resume` can tell whether it has changed.
    hash: str = ""
    title: str = ""
    when: Condition | None = None
    depends_on: tuple[str, ...] = ()
    foreach: Foreach | None = None
    retry: Retry | None = None
    timeout: float | None = None
    allow_failure: bool = False
    run_on: RunOn | None = None
    # Its output, and that of every call inside it, is a secret.
    secret: bool = False


class Workflow(NamedTuple):
    id: str
    # As people should read it.
    file: str
    title: str
    description: str
    inputs: dict[str, Any]
    steps: tuple[Step, ...]
    final_steps: tuple[Step, ...]
    outputs: Template
    # Values that are bound to a secret field later: paths into the inputs (under "") or a step's output.
    secrets: dict[str, list[tuple[str, ...]]]
    # How to show the outputs, from the schemas of the values that they are bound to.
    display: dict[str, Any] | None = None


class Plan(NamedTuple):
    entry: str
    workflows: dict[str, Workflow]
    actions: tuple[str, ...]
    # The digest of each workflow file, and the real place of each path that a step names.
    digests: dict[str, str]
    real_paths: dict[str, str]
    files: tuple[File, ...]
    # The services that its steps name under `runOn`.
    executors: tuple[str, ...] = ()

    @property
    def workflow(self) -> Workflow:
        return self.workflows[self.entry]


def children(step: Step) -> tuple[Step, ...]:
    match step.body:
        case Branch(_, then, otherwise):
            return then + otherwise
        case Parallel(steps):
            return steps
    return ()


def walk(steps: Iterable[Step]) -> Iterator[Step]:
    """Steps and their children, within one workflow."""
    for step in steps:
        yield step
        yield from walk(children(step))


def refs_in(part: Any) -> Iterator[Ref]:
    """Every reference in a template or a condition."""
    if isinstance(part, Ref):
        yield part
        yield from refs_in(part.default)
    elif isinstance(part, dict | list | tuple):
        for item in part.values() if isinstance(part, dict) else part:
            yield from refs_in(item)


def files_in(part: Any) -> Iterator[File]:
    if isinstance(part, File):
        yield part
    elif isinstance(part, dict | list | tuple):
        for item in part.values() if isinstance(part, dict) else part:
            yield from files_in(item)


def own_parts(step: Step) -> tuple[Any, ...]:
    """The templates and conditions of a step, without its children's. The first two choose its calls."""
    match step.body:
        case CallAction(_, inputs) | CallWorkflow(_, _, inputs) | Stop(inputs) | Branch(inputs):
            items = step.foreach and step.foreach.items
            options = step.run_on and step.run_on.options
            return step.when, (items, options) if options else items, inputs
    return (step.when,)


def as_source(part: Any) -> Any:
    """A template or condition as it would be written in a workflow."""
    match part:
        case Ref(_, default):
            return {"$ref": part.text} | ({"default": as_source(default[0])} if default else {})
        case Format(parts):
            pieces = (
                f"{{{piece.text}}}" if isinstance(piece, Ref) else piece.replace("{", "{{").replace("}", "}}")
                for piece in parts
            )
            return {"$format": "".join(pieces)}
        case File(_, as_written):
            return {"$file": as_written}
        case Respelt(value):
            return value
        case Compare(left, op, right):
            return {"left": as_source(left), "op": op, "right": as_source(right)}
        case AllOf(conditions):
            return {"all": as_source(conditions)}
        case AnyOf(conditions):
            return {"any": as_source(conditions)}
        case Not(condition):
            return {"not": as_source(condition)}
        case dict():
            return {"$" * (key in BINDING_KEYS) + key: as_source(item) for key, item in part.items()}
        case list() | tuple():
            return [as_source(item) for item in part]
    return part


def single_call(action: str) -> Plan:
    """The plan of `fst call`: one step, whose inputs and output are the run's."""
    name = action.rpartition(":")[2].replace(".", "-")
    step = Step(name, CallAction(action, Ref(("inputs",))), hash=action)
    workflow = Workflow(action, "", "", "", {}, (step,), (), Ref(("steps", name, "output")), {})
    return Plan(action, {action: workflow}, (action,), {}, {}, ())
