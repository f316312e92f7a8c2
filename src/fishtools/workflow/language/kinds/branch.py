"""`branch`: one of two lists of steps."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from attrs import frozen

from fishtools_sdk.words import phrase, term

from ....documents.nodes import Node
from ....events import StepStarted
from ..groups import forget_children, outputs_of, with_output
from ..outcome import Outcome
from ..plan import Call, Kind, Step, StepList
from ..schemas import (
    CONDITION,
    STEPS,
    mapping_schema,
)
from ..templates import Expression, Template, short_text

if TYPE_CHECKING:
    from ..plan import Reading


@frozen(slots=False)
class Branch(Kind):
    key, label, takes_bindings = "branch", term("in a step's form", "Branch"), True
    schema = mapping_schema(
        phrase("Run one of two lists of steps, by a condition."),
        {"condition": {}, "then": []},
        {"condition": CONDITION | {"title": phrase("If")}, "then": STEPS, "else": STEPS},
    )

    condition: Expression
    then: tuple[Step, ...]
    otherwise: tuple[Step, ...]

    @classmethod
    def read(cls, node: Node, reading: Reading) -> Self:
        fields = reading.value(node, cls)
        return cls(fields["condition"], fields["then"], fields["else"])

    def text(self) -> str:
        return phrase("if {condition}", condition=short_text(self.condition))

    def template(self) -> Template:
        return self.condition

    def lists(self) -> tuple[StepList, ...]:
        return StepList(self.then, "then"), StepList(self.otherwise, "else")

    def begin(self, call: Call, opening: StepStarted) -> Any:
        chosen = self.lists()[not self.condition.evaluate(call.names)]
        opening.branch = chosen.side
        return chosen.steps

    async def run(self, call: Call, given: Any) -> Outcome:
        forget_children(call, given)
        ending = await call.run.sequence(call.workflow, given, call.names, f"{call.path}/", call.cancel)
        return with_output(call, ending, outputs_of(call, given))
