"""`foreach`: one call for each item of a list."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from attrs import evolve, frozen

from ....documents.nodes import Node
from ....errors import Failure
from ....values import in_words, kind_of
from ..groups import with_output
from ..outcome import Outcome
from ..plan import Call, Kind, Open, Option, Proceed
from ..scheduling import Race, run_items
from ..schemas import (
    count_schema,
    mapping_schema,
)
from ..templates import Template, resolve, short_text

if TYPE_CHECKING:
    from ..plan import Reading


@frozen(slots=False)
class Foreach(Option):
    key, label, takes_bindings, decides_result = "foreach", "For each", True, True
    schema = mapping_schema(
        "Call it once for each item of a list. Its inputs can then read the item.",
        {"items": []},
        {
            "items": {"type": "array", "description": "The list."},
            "concurrency": count_schema("How many at a time.", default=1, maximum=1024),
        },
    )

    items: Template
    concurrency: int

    @classmethod
    def goes_with(cls, kind: type[Kind]) -> bool:
        return kind.is_call

    @classmethod
    def read(cls, node: Node, reading: Reading) -> Self:
        option = cls(**reading.value(node, cls))
        reading.repeat_for(option.items)
        return option

    def text(self) -> str:
        return f"for each of {short_text(self.items)}" + f", {self.concurrency} at a time" * (
            self.concurrency > 1
        )

    def template(self) -> Template:
        return self.items

    async def around_step(self, call: Call, proceed: Proceed) -> Outcome:
        async def run_all(call: Call, items: list[Any]) -> Outcome:
            async def run_item(index: int) -> Outcome:
                path = f"{call.path}[{index}]"
                id = call.step.body.identify(path, call.step.id)
                names = {**call.names, "item": items[index], "index": index}
                item = evolve(call, id=id, names=names, cancel=own, index=index, is_allowed_to_fail=False)
                return call.run.reuse(path) or await proceed(item)

            with call.cancel.child() as own:
                race = Race(call, own, len(items), "items")
                outputs = await run_items(self.concurrency, race, run_item)
            return with_output(call, race.ending(), outputs)

        return await call.run.recorded(call, self._begin, run_all, self.key)

    def _begin(self, call: Call, open: Open) -> list[Any]:
        items = resolve(self.items, call.names)
        if type(items) is not list:
            found = in_words(kind_of(items))
            raise Failure(f'The foreach items of step "{call.step.id}" must be a list, not {found}')
        open(items=len(items))
        return items
