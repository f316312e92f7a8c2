"""`until`: an attempt counts only if a condition on its output holds."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

from attrs import evolve, frozen

from fishtools_sdk.words import phrase, term

from ....documents.nodes import Node
from ....errors import Failure
from ....values import as_text
from ..outcome import Outcome
from ..plan import Attempt, Call, Kind, Option
from ..refs import refs_in
from ..schemas import CONDITION
from ..templates import Expression, Names, Template, short_text

if TYPE_CHECKING:
    from ..plan import Reading


@frozen(slots=False)
class Until(Option):
    key, label, takes_bindings, decides_result, reads_result = (
        "until",
        term("in a step's form", "Until"),
        True,
        True,
        True,
    )
    schema = CONDITION | {
        "description": phrase("While this is false of the output, the step is tried again by its retry.")
    }

    condition: Expression

    @classmethod
    def goes_with(cls, kind: type[Kind]) -> bool:
        return kind.does_work

    @classmethod
    def read(cls, node: Node, reading: Reading) -> Self:
        return cls(reading.condition_on_output(node))

    def text(self) -> str:
        return phrase("until {condition}", condition=short_text(self.condition))

    def template(self) -> Template:
        return self.condition

    async def around_attempt(self, call: Call, given: Any, proceed: Attempt) -> Outcome:
        outcome = await proceed(call, given)
        if outcome.status != "succeeded":
            return outcome
        names = call.names | {"output": outcome.output}
        try:
            if self.condition.evaluate(names):
                return outcome
            failure = Failure(
                phrase('"until" is false: {condition}', condition=short_text(self.condition)),
                self._values(names),
            )
        except Failure as error:
            failure = error
        return evolve(call.failed(failure), output=outcome.output, traces=outcome.traces)

    def _values(self, names: Names) -> dict[str, str]:
        """The parts of the output that the condition has read. A secret step hides text, but not numbers."""
        values = {}
        for ref in refs_in(self.condition):
            with suppress(Failure):
                if ref.path[0] == "output" and type(value := ref.evaluate(names)) not in (dict, list):
                    values[ref.dotted] = as_text(value)
        return values
