"""`action`: a call of a plugin's action."""

from __future__ import annotations

from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any, Self

from attrs import frozen

from fishtools_sdk.words import phrase, term

from ....events import CallId, StepStarted
from ....schema.preparing import check_inputs, paths_logged_by_name
from ....values import JsonObject
from ..outcome import Outcome
from ..plan import Call, Kind, Plan, Step, Workflow
from ..refs import Ref
from ..schemas import ROLE, text_schema
from ..templates import Template, resolve

if TYPE_CHECKING:
    from ....documents.nodes import Node
    from ..plan import Reading, Running


@frozen(slots=False, repr=False)
class CallAction(Kind):
    key, label, aliases, is_call = "action", term("in a step's form", "Action"), ("uses",), True
    is_unit = True
    schema = text_schema(phrase("Call a plugin's action."), **{ROLE: "action"})

    action: str
    inputs: Template

    @classmethod
    def read(cls, node: Node, reading: Reading) -> Self:
        return cls(*reading.action(node))

    def text(self) -> str:
        return self.action

    def template(self) -> Template:
        return self.inputs

    def identify(self, path: str, step: str) -> CallId:
        return CallId(path, step, self.action)

    def display(self, run: Running) -> JsonObject | None:
        return run.action(self.action).display

    def begin(self, call: Call, opening: StepStarted) -> Any:
        action = call.run.action(self.action)
        inputs = call.run.prepare(call, resolve(self.inputs, call.names), action.input)
        if action.logs_names_only:
            opening.by_name = paths_logged_by_name(inputs, action.input)
        opening.input = inputs
        check_inputs(inputs, action.input)
        return inputs

    def run(self, call: Call, given: Any) -> Awaitable[Outcome]:
        return call.run.call_action(self.action, given, call.id, call.cancel)


def single_call(action: str) -> Plan:
    """The plan of `fst call`: one step, whose inputs and output are the run's."""
    name = action.rpartition(":")[2].replace(".", "-")
    step = Step(name, CallAction(action, Ref(("inputs",))), hash=action)
    workflow = Workflow(action, "", "", "", {}, (step,), (), Ref(("steps", name, "output")), {})
    return Plan(action, {action: workflow}, (action,), {}, {}, ())
