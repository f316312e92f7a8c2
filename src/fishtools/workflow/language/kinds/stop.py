"""`stop`: the normal end of the whole run, before its last step."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from attrs import frozen

from fishtools_sdk.words import phrase, term

from ....documents.nodes import Node
from ....events import StepStarted
from ..outcome import Outcome
from ..plan import Call, Kind
from ..schemas import SHORT_FOR, mapping_schema, text_schema
from ..templates import Template, resolve, short_text

if TYPE_CHECKING:
    from ..plan import Reading


@frozen(slots=False)
class Stop(Kind):
    key, label, takes_bindings, does_work = "stop", term("in a step's form", "Stop"), True, False
    schema = mapping_schema(
        phrase("End the run normally, with a reason."),
        {"reason": "Nothing more to do"},  # english
        {"reason": text_schema(phrase("Why the run ends here."), title="Reason")},
    ) | {SHORT_FOR: "reason"}

    reason: Template

    @classmethod
    def read(cls, node: Node, reading: Reading) -> Self:
        return cls(**reading.value(node, cls))

    def text(self) -> str:
        return f"stop: {self.reason if type(self.reason) is str else short_text(self.reason)}"

    def template(self) -> Template:
        return self.reason

    def begin(self, call: Call, opening: StepStarted) -> Any:
        return str(resolve(self.reason, call.names))

    async def run(self, call: Call, given: Any) -> Outcome:
        return Outcome("stopped", reason=given)
