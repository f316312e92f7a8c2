"""A checked workflow as data, and what each kind and option of a step must say of itself.

These classes have no slots, so that pickle loads a cached plan of thousands of steps without running Python.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

from attrs import Factory, define, evolve, frozen

from fishtools_sdk.words import listed, phrase

from ...cancellation import Cancel
from ...errors import Failure, Problem
from ...events import CallId, Event, StepStarted
from ...manifest import Action
from ...schema.shape import Shape
from ...values import JsonObject, JsonSchema
from .outcome import Outcome, failed
from .refs import refs_in
from .templates import Expression, Names, Template

if TYPE_CHECKING:
    from ...documents.nodes import Node
    from .bindings import File

FieldPath = tuple[str, ...]
# Values that are bound to a secret field later: paths into a step's output, or under "", "$vars" and "$env"
# into the inputs, the vars and the environment.
SecretSources = dict[str, list[FieldPath]]
Begin = Callable[["Call", StepStarted], Any]
Proceed = Callable[["Call"], Awaitable[Outcome]]
Attempt = Callable[["Call", Any], Awaitable[Outcome]]
# The services to hold, in order, each with its options.
Wanted = Sequence[tuple[str, Any]]
Work = Callable[[Cancel], Awaitable[Outcome]]


class Key:
    """One key of a step or a workflow. `label` names it in a form."""

    key: ClassVar[str]
    label: ClassVar[str]
    schema: ClassVar[JsonSchema]
    takes_bindings: ClassVar[bool] = False
    is_required: ClassVar[bool] = False
    # What other tools call it.
    aliases: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def goes_with(cls, kind: type[Kind]) -> bool:
        return True


class Kind(Key):
    """What a step does."""

    # Whether it calls something with inputs, and whether it does any work that could fail or take time.
    is_call: ClassVar[bool] = False
    does_work: ClassVar[bool] = True
    # Whether it can be made for each item of a list, or on another machine.
    is_unit: ClassVar[bool] = False
    # Whether its template decides which children run.
    chooses: ClassVar[bool] = True

    @classmethod
    def read(cls, node: Node, reading: Reading) -> Self:
        raise NotImplementedError

    def text(self) -> str:
        raise NotImplementedError

    def template(self) -> Template:
        """The bindings or the condition that it works on, without its children's."""
        return None

    def lists(self) -> tuple[StepList, ...]:
        return ()

    def identify(self, path: str, step: str) -> CallId:
        return CallId(path, step)

    def display(self, run: Running) -> JsonObject | None:
        """How to draw its output."""
        return None

    def begin(self, call: Call, opening: StepStarted) -> Any:
        """Work out what every attempt is given. Raises Failure. Either way, `opening` is recorded next."""

    def run(self, call: Call, given: Any) -> Awaitable[Outcome]:
        """Make one attempt."""
        raise NotImplementedError


class Option(Key):
    """A wrapper round a step's call."""

    # Whether a finished step must run again when this changes.
    decides_result: ClassVar[bool] = False
    # Whether it wraps the options that the table lists before it too.
    is_outermost: ClassVar[bool] = False
    # Whether it is read after the step's kind, since it can read what the step gives.
    reads_result: ClassVar[bool] = False
    wraps_attempts: ClassVar[bool]

    def __init_subclass__(cls) -> None:
        cls.wraps_attempts = cls.around_attempt is not Option.around_attempt

    @classmethod
    def read(cls, node: Node, reading: Reading) -> Self | None:
        """None if the key is there and asks for nothing."""
        raise NotImplementedError

    @classmethod
    def of(cls, step: Step) -> Self | None:
        return next((option for option in step.options if isinstance(option, cls)), None)

    def text(self) -> str:
        raise NotImplementedError

    def template(self) -> Template:
        return None

    def bindings(self) -> Template:
        """Its template, and those that only say how the calls are made or shown."""
        return self.template()

    def lists(self) -> tuple[StepList, ...]:
        """Steps that it may run, apart from the step's own work."""
        return ()

    def after_reuse(self, call: Call, outcome: Outcome) -> None:
        """Called in place of the wrappers, if an earlier run's outcome stands for the step."""

    async def around_step(self, call: Call, proceed: Proceed) -> Outcome:
        """Wraps the call with its opening and closing events, so it may skip the call or make several."""
        return await proceed(call)

    async def around_attempt(self, call: Call, given: Any, proceed: Attempt) -> Outcome:
        """Wraps the work between those events."""
        return await proceed(call, given)


@frozen(slots=False, repr=False)
class Step:
    id: str
    body: Kind
    # Outermost first.
    options: tuple[Option, ...] = ()
    title: str = ""
    depends_on: tuple[str, ...] = ()
    line: int = 0
    # Covers what decides the step's result, so `resume` can tell whether it has changed.
    hash: str = ""

    @property
    def is_named(self) -> bool:
        """An id that was made for a step has a dot, so no path can name it."""
        return "." not in self.id

    def without(self, option: type[Option]) -> Step:
        return evolve(self, options=tuple(own for own in self.options if not isinstance(own, option)))

    def children(self) -> list[Step]:
        """The steps that do its work."""
        return [step for inner in self.body.lists() for step in inner.steps]

    def companions(self) -> list[Step]:
        """The steps that its options may run."""
        return [step for option in self.options for inner in option.lists() for step in inner.steps]

    def choosers(self) -> tuple[Template, ...]:
        """The templates of its options, which decide what calls it makes."""
        return tuple(option.template() for option in self.options)

    def templates(self) -> tuple[Template, ...]:
        return *self.choosers(), self.body.template()

    def notes(self) -> list[str]:
        after = [phrase("after {steps}", steps=listed(self.depends_on))] if self.depends_on else []
        texts = (option.text() for option in sorted(self.options, key=lambda o: o.is_outermost))
        return [*after, *filter(None, texts)]


@frozen(slots=False, repr=False)
class StepList:
    """Children of a step. Lists with a `side` are alternatives, of which a call runs one."""

    steps: tuple[Step, ...]
    side: str = ""
    in_order: bool = True


@frozen(slots=False, repr=False)
class Workflow:
    id: str
    # As people should read it.
    file: str
    title: str
    description: str
    inputs: JsonSchema
    steps: tuple[Step, ...]
    final_steps: tuple[Step, ...]
    outputs: Template
    secrets: SecretSources
    # How to show the outputs, from the schemas of the values that they are bound to.
    display: JsonObject | None = None
    vars: dict[str, Template] = Factory(dict)
    # The steps whose `items` something reads.
    itemised: frozenset[str] = frozenset()
    # The environment variables that it reads. One that must be set has the line of a read, and another None.
    variables: dict[str, int | None] = Factory(dict)
    # Whether it is a group that was made a workflow to run on another machine, and so has no file.
    is_inline: bool = False
    # Its `lock` and `hold`, which last until its last step has ended.
    holds: tuple[Option, ...] = ()

    def with_vars(self, template: Template) -> Template:
        """A template beside those of all the vars that it reads, however indirectly."""
        return (template, found) if self.vars and (found := vars_behind(template, self.vars)) else template

    def templates(self) -> Template:
        steps = list(walk(self.own_steps))
        options = [option.bindings() for step in steps for option in step.options]
        options += [hold.bindings() for hold in self.holds]
        return self.vars, self.outputs, options, [step.body.template() for step in steps]

    @property
    def own_steps(self) -> tuple[Step, ...]:
        return *self.steps, *self.final_steps


@frozen(slots=False, repr=False)
class Plan:
    entry: str
    workflows: dict[str, Workflow]
    actions: tuple[str, ...]
    # The digest of each workflow file, and the real place of each path that a step names.
    digests: dict[str, str]
    real_paths: dict[str, str]
    files: tuple[File, ...]
    # The services that its steps name under `runOn`.
    executors: tuple[str, ...] = ()
    # The services that its steps and workflows hold.
    held: tuple[str, ...] = ()
    # Whether any of its steps has `cache`.
    caches: bool = False

    @property
    def workflow(self) -> Workflow:
        return self.workflows[self.entry]


def vars_behind(template: Template, vars: dict[str, Template]) -> dict[str, Template]:
    found: dict[str, Template] = {}
    pending = [template]
    while pending:
        for ref in refs_in(pending.pop()):
            if ref.path[:1] == ("vars",) and (name := ref.path[1]) in vars and name not in found:
                pending.append(found.setdefault(name, vars[name]))
    return found


def walk(steps: Iterable[Step]) -> Iterator[Step]:
    """Steps with their children and companions, within one workflow."""
    for step in steps:
        yield step
        yield from walk([*step.children(), *step.companions()])


@define(eq=False, repr=False)
class Call:
    """One step, or one item of it, in a run. An option passes on a changed copy."""

    run: Running
    workflow: Workflow
    step: Step
    id: CallId
    names: Names
    cancel: Cancel
    index: int | None = None
    is_allowed_to_fail: bool = False
    is_secret: bool = False
    is_remote: bool = False
    label: str | None = None

    @property
    def path(self) -> str:
        return self.id.call_path

    def may_fail(self) -> bool:
        return self.is_allowed_to_fail and self.run.can_go_past(self.id.call_path)

    def failed(self, error: BaseException) -> Outcome:
        return failed(error, self.id.call_path, self.id.action)


if TYPE_CHECKING:

    class Reading(Protocol):
        """What the check offers a kind or an option that reads itself. Faults are reported, never raised."""

        def report(self, node: Node, problem: Problem) -> None: ...

        def value(self, node: Node, key: type[Key]) -> Any:
            """A key's value, read by its schema. A mapping comes with all its fields, those left out too."""

        def flag(self, node: Node, key: type[Key]) -> bool:
            """A key that is written as true or false, in place of its mapping."""

        def action(self, node: Node) -> tuple[str, Template]:
            """The action that a node names, and the step's inputs for it."""

        def workflow(self, node: Node) -> tuple[str, str, Template]:
            """The key and the id of the workflow that a node names, and the step's inputs for it."""

        def executor_options(self, name: Node, options: Node | None) -> Template: ...

        def holds(self, node: Node) -> dict[str, Template]:
            """The services that a mapping names, each with its options."""

        def hold_options(self, service: str, line: int, node: Node) -> Template: ...

        def entries(self, node: Node, key: type[Key]) -> dict[str, Node]:
            """A mapping's known entries, not yet read."""

        def group(self, node: Node) -> tuple[tuple[Step, ...], Template]:
            """Children that run in order, and the step's own `outputs`, or None."""

        def condition_on_output(self, node: Node) -> Expression:
            """A condition that can read `output`, what one attempt gave."""

        def undo_steps(self, node: Node, id: str) -> Step | None:
            """A group of steps that can read the step's own result. None if the step may have none."""

    class StepCache(Protocol):
        async def through(self, call: Call, given: Any, proceed: Attempt) -> Outcome:
            """The call's last outcome if that still holds, and else that of `proceed`."""

        async def order_for(self, call: Call, inputs: Any, placement: Any) -> object:
            """What the worker of a call must know to do the same. Raises Failure."""

    class Running(Protocol):
        """What the engine offers a kind or an option."""

        plan: Plan
        # Requested by a second signal, which ends clean-up too.
        force: Cancel
        emit: Callable[[Event], None]
        action: Callable[[str], Action]
        cache: StepCache | None

        def input_shape(self, workflow: str) -> Shape: ...

        def prepare(self, call: Call, inputs: Any, shape: Shape) -> Any:
            """A private copy with its defaults and whole paths, whose secrets are masked from now on."""

        def note_secrets(self, workflow: Workflow, source: str, value: Any) -> None: ...

        def can_go_past(self, path: str) -> bool:
            """Whether a failure there may be retried or allowed: no fault is fatal, and no call still runs."""

        def reuse(self, path: str) -> Outcome | None:
            """The outcome that an earlier run has left for a call."""

        def reuse_items(self, path: str, count: int) -> list[Outcome | None]: ...

        def forget_reused(self, path: str) -> object:
            """Drop the earlier outcomes of the calls inside one."""

        def skip(self, call: Call) -> Outcome: ...

        def fail(self, call: Call, error: Failure) -> Outcome:
            """Record a call that fails before it can begin."""

        async def recorded(self, call: Call, begin: Begin, work: Attempt, kind: str = "") -> Outcome:
            """Do some work between a call's opening event and its closing one."""

        async def step(
            self, workflow: Workflow, step: Step, names: Names, prefix: str, cancel: Cancel
        ) -> Outcome | None:
            """Run one step. None means that the list goes on; anything else is what ends it."""

        async def sequence(
            self, workflow: Workflow, steps: Iterable[Step], names: Names, prefix: str, cancel: Cancel
        ) -> Outcome | None: ...

        async def call_action(self, name: str, inputs: JsonObject, id: CallId, cancel: Cancel) -> Outcome: ...

        async def call_workflow(self, call: Call, key: str, inputs: JsonObject) -> Outcome: ...

        def holding(self, wanted: Wanted, id: CallId, cancel: Cancel, work: Work) -> Awaitable[Outcome]:
            """Do some work once these services are held. Its token is also requested if one of them breaks."""

        async def hand_over(
            self, call: Call, service: str, options: Any, inputs: JsonObject, holds: Wanted
        ) -> Outcome: ...
