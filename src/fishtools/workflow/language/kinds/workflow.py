"""`workflow`: a call of another workflow, which has its own inputs and steps."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from attrs import frozen

from fishtools_sdk.words import phrase, term

from ....documents.nodes import Node, Scalar
from ....events import CallId, StepStarted
from ....schema.preparing import check_inputs
from ....values import JsonObject
from ..outcome import Outcome
from ..plan import Call, Kind
from ..schemas import (
    text_schema,
)
from ..templates import Template, resolve

if TYPE_CHECKING:
    from ..plan import Reading, Running


@frozen(slots=False, repr=False)
class CallWorkflow(Kind):
    key, label, is_call = "workflow", term("in a step's form", "Workflow"), True
    is_unit = True
    chooses = False
    schema = text_schema(phrase("Call the workflow in this file, relative to this one."))

    # A key of Plan.workflows.
    path: str
    workflow_id: str
    inputs: Template
    as_written: str

    @classmethod
    def read(cls, node: Node, reading: Reading) -> Self:
        return cls(*reading.workflow(node), node.text if isinstance(node, Scalar) else "")

    def text(self) -> str:
        return phrase("workflow {name}", name=self.as_written)

    def template(self) -> Template:
        return self.inputs

    def identify(self, path: str, step: str) -> CallId:
        return CallId(path, step, workflow=self.workflow_id)

    def display(self, run: Running) -> JsonObject | None:
        return run.plan.workflows[self.path].display

    def begin(self, call: Call, opening: StepStarted) -> Any:
        shape = call.run.input_shape(self.path)
        inputs = call.run.prepare(call, resolve(self.inputs, call.names), shape)
        call.run.note_secrets(call.run.plan.workflows[self.path], "", inputs)
        opening.input = inputs
        check_inputs(inputs, shape)
        return inputs

    async def run(self, call: Call, given: Any) -> Outcome:
        return await call.run.call_workflow(call, self.path, given)
