"""`undo`: steps that take a step's work back, if its item or its workflow fails."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from attrs import evolve, frozen

from fishtools_sdk.words import phrase, term

from ....documents.nodes import Node
from ....events import UNDO
from ....graphs import order_and_cycles
from ..outcome import Outcome
from ..plan import Attempt, Call, Kind, Option, Proceed, Step, StepList, walk
from ..refs import refs_in
from ..schemas import START, STEPS
from ..templates import UNDOS
from ..undoing import Undos, after_undoing

if TYPE_CHECKING:
    from ..plan import Reading


@frozen(slots=False)
class Undo(Option):
    key, label, aliases, reads_result = (
        "undo",
        term("in a step's form", "Undo"),
        ("rollback", "rescue", "compensate"),
        True,
    )
    schema = STEPS | {
        "description": phrase(
            "Steps that take this one back, if its item or the workflow fails after it has started."
        ),
        START: [],
    }

    # A group of the steps.
    step: Step
    # The ids of the steps that they read.
    reads: tuple[str, ...]

    @classmethod
    def goes_with(cls, kind: type[Kind]) -> bool:
        return kind.does_work

    @classmethod
    def read(cls, node: Node, reading: Reading) -> Self | None:
        if (step := reading.undo_steps(node, UNDO)) is None:
            return None
        parts = [(each.body.template(), [it.bindings() for it in each.options]) for each in walk([step])]
        return cls(step, tuple({ref.path[1]: None for ref in refs_in(parts) if ref.path[:1] == ("steps",)}))

    def text(self) -> str:
        return phrase("has an undo")

    def lists(self) -> tuple[StepList, ...]:
        return (StepList((self.step,)),)

    async def around_attempt(self, call: Call, given: Any, proceed: Attempt) -> Outcome:
        # Not sooner, since a call whose inputs were refused has done nothing. Each attempt makes it the newest.
        call.names[UNDOS].pop(call.path, None)
        self._note(call)
        return await proceed(call, given)

    async def around_step(self, call: Call, proceed: Proceed) -> Outcome:
        outcome = await proceed(call)
        if call.index is None and call.path in call.names[UNDOS]:
            self.after_reuse(call, outcome)
        return outcome

    def after_reuse(self, call: Call, outcome: Outcome) -> None:
        if outcome.status != "skipped" and not _is_loop(call.step):
            self._note(call, {call.step.id: outcome.readable()})

    def _note(self, call: Call, own: dict[str, Any] | None = None) -> None:
        """What the steps read is kept as it is now, since another attempt of a group forgets its children."""
        known = call.names["steps"]
        names = call.names | {"steps": {id: known[id] for id in self.reads if id in known} | (own or {})}
        undos: Undos = call.names[UNDOS]
        undos[call.path] = evolve(call, names=names), self.step


@frozen(slots=False)
class UndoneItems(Option):
    """The check adds this to a `foreach` in whose items there is an `undo`."""

    key = "undoneItems"

    def text(self) -> str:
        return ""

    async def around_attempt(self, call: Call, given: Any, proceed: Attempt) -> Outcome:
        call.names[UNDOS] = {}
        return await after_undoing(await proceed(call, given), call.names)


@frozen(slots=False)
class UndoneChildren(Option):
    """The check adds this to any other step that has an `undo` inside. A reused one must still be undone."""

    key = "undoneChildren"

    def text(self) -> str:
        return ""

    def after_reuse(self, call: Call, outcome: Outcome) -> None:
        children = {child.id: child for child in call.step.children()}
        names = call.names | {"steps": call.names["steps"].copy()}
        for id in order_and_cycles({id: child.depends_on for id, child in children.items()})[0]:
            child, path = children[id], f"{call.path}/{id}"
            if (earlier := call.run.reuse(path)) is not None:
                inner = Call(
                    call.run, call.workflow, child, child.body.identify(path, id), names, call.cancel
                )
                for option in reversed(child.options):
                    option.after_reuse(inner, earlier)
                names["steps"][id] = earlier.readable()


def _is_loop(step: Step) -> bool:
    return UndoneItems.of(step) is not None
