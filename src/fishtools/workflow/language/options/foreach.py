"""`foreach`: one call for each item of a list."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from attrs import evolve, frozen

from ....cancellation import Cancel
from ....documents.nodes import Node
from ....errors import Failure
from ....values import JsonObject, as_text, in_words, kind_of
from ..groups import with_output
from ..outcome import SKIPPED, Outcome
from ..plan import Call, Kind, Open, Option, Proceed
from ..scheduling import Race, run_items
from ..schemas import (
    BARE,
    SHORT_FOR,
    count_schema,
    mapping_schema,
)
from ..templates import OUTER, Template, resolve, short_text

if TYPE_CHECKING:
    from ..plan import Reading


@frozen(slots=False)
class Foreach(Option):
    key, label, takes_bindings, decides_result = "foreach", "For each", True, True
    aliases = ("for", "loop", "with_items")
    schema = mapping_schema(
        "Do it once for each item of a list. It can then read the item.",
        {"items": []},
        {
            "items": {"type": "array", "description": "The list.", BARE: True},
            "concurrency": count_schema("How many at a time.", default=1, maximum=1024),
        },
    ) | {SHORT_FOR: "items"}

    items: Template
    concurrency: Template

    @classmethod
    def goes_with(cls, kind: type[Kind]) -> bool:
        return kind.is_unit

    @classmethod
    def read(cls, node: Node, reading: Reading) -> Self:
        option = cls(**reading.value(node, cls))
        reading.repeat_for(option.items)
        return option

    def text(self) -> str:
        at_once = f", {short_text(self.concurrency)} at a time" if self.concurrency != 1 else ""
        return f"for each of {short_text(self.items)}{at_once}"

    def template(self) -> Template:
        return self.items

    async def around_step(self, call: Call, proceed: Proceed) -> Outcome:
        async def run_all(call: Call, items: list[Any]) -> Outcome:
            async def run_item(index: int) -> Outcome:
                path = f"{call.path}[{index}]"
                outcome = call.run.reuse(path) or await proceed(
                    _for_item(call, path, index, items[index], own)
                )
                if ends is not None:
                    ends[index] = outcome
                return outcome

            ends = [SKIPPED] * len(items) if call.step.id in call.workflow.itemised else None
            with call.cancel.child() as own:
                race = Race(call, own, len(items), "items")
                outputs = await run_items(resolve(self.concurrency, call.names), race, run_item)
            whole = with_output(call, race.ending(), outputs)
            return (
                whole
                if ends is None
                else evolve(whole, items=list(map(_as_read, range(len(ends)), items, ends)))
            )

        return await call.run.recorded(call, self._begin, run_all, self.key)

    def _begin(self, call: Call, open: Open) -> list[Any]:
        items = resolve(self.items, call.names)
        if type(items) is not list:
            found = in_words(kind_of(items))
            raise Failure(f'The foreach items of step "{call.step.id}" must be a list, not {found}')
        open(items=len(items))
        return items


def _for_item(call: Call, path: str, index: int, item: Any, cancel: Cancel) -> Call:
    step, names = call.step, {**call.names, "item": item, "index": index, OUTER: call.names}
    if not step.body.is_call:
        # Items that run at once each have their own children.
        names["steps"] = names["steps"].copy()
    id = step.body.identify(path, step.id)
    return Call(
        call.run, call.workflow, step, id, names, cancel, index, False, call.is_secret, call.is_remote
    )


def _as_read(index: int, item: Any, end: Outcome) -> JsonObject:
    label = str(index) if type(item) in (dict, list) else as_text(item)
    return {"label": label, "status": end.status, "output": end.output, "error": end.readable_error()}
