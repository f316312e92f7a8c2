"""`foreach`: one call for each item of a list."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any, Self

from attrs import evolve, frozen

from fishtools_sdk.words import phrase, term

from ....cancellation import Cancel
from ....documents.nodes import Mapping, Node
from ....errors import Failure, problem
from ....events import StepStarted
from ....values import JsonObject, as_text, in_words, kind_of
from ..groups import with_output
from ..outcome import SKIPPED, Outcome
from ..plan import Call, Kind, Option, Proceed
from ..scheduling import Race, run_items
from ..schemas import (
    BARE,
    CONDITION,
    FOR_EACH,
    SHORT_FOR,
    count_schema,
    mapping_schema,
)
from ..templates import OUTER, Expression, Names, Template, resolve, short_text

if TYPE_CHECKING:
    from ..plan import Reading

_SHARE = re.compile(r"(\d{1,2}(?:\.\d{1,6})?|100) ?%")
_MOST_AT_ONCE = 1024

# The items, their labels, and the indexes of those that `where` lets through.
_Listed = tuple[list[Any], list[str] | None, Sequence[int]]


@frozen(slots=False)
class Foreach(Option):
    key, label, takes_bindings, decides_result = "foreach", phrase("For each"), True, True
    aliases = ("for", "loop", "with_items")
    schema = mapping_schema(
        phrase("Do it once for each item of a list. It can then read the item."),
        {"items": []},
        {
            "items": {"type": "array", "description": phrase("The list."), BARE: True},
            "concurrency": count_schema(phrase("How many at a time."), default=1, maximum=_MOST_AT_ONCE),
            "batch": count_schema(
                phrase("So many at once, and the next ones only when all of those have ended."),
                maximum=_MOST_AT_ONCE,
            ),
            "maxFailures": {
                "type": ["integer", "string"],
                "title": phrase("max failures"),
                "description": phrase(
                    'How many items may fail, or a share such as "20%". Past that, no more start.'
                ),
            },
            "where": CONDITION
            | {"description": phrase("Items of which this is false are skipped."), FOR_EACH: "items"},
            "label": {
                "type": ["string", "number", "boolean"],
                "description": phrase("What to call the item on screens, such as item.name."),
                BARE: True,
                FOR_EACH: "items",
            },
        },
    ) | {SHORT_FOR: "items"}

    items: Template
    concurrency: Template
    batch: Template = None
    max_failures: Template = None
    where: Expression | None = None
    item_label: Template = None

    @classmethod
    def goes_with(cls, kind: type[Kind]) -> bool:
        return kind.is_unit

    @classmethod
    def read(cls, node: Node, reading: Reading) -> Self:
        fields = reading.value(node, cls)
        entries = node.entries if isinstance(node, Mapping) else {}
        if fields["batch"] is not None and "concurrency" not in entries:
            fields["concurrency"] = fields["batch"]
        limit = fields["maxFailures"]
        if limit is not None and not isinstance(limit, Expression) and _failures_allowed(limit, 0) is None:
            fault = problem("foreach.max-failures", '"maxFailures" must be a count, or a share such as "20%"')
            reading.report(entries["maxFailures"], fault)
        return cls(*fields.values())

    def text(self) -> str:
        text = phrase("for each of {items}", items=short_text(self.items))
        if self.where:
            text = phrase("{loop} where {condition}", loop=text, condition=short_text(self.where))
        if self.batch:
            text = phrase("{loop}, in batches of {size}", loop=text, size=short_text(self.batch))
        if self.concurrency != (self.batch or 1):
            text = phrase("{loop}, {number} at a time", loop=text, number=short_text(self.concurrency))
        if limit := self.max_failures:
            text = phrase(
                "{loop}, {limit} may fail",
                loop=text,
                limit=limit if type(limit) is str else short_text(limit),
            )
        return text

    def template(self) -> Template:
        return (self.items, self.where) if self.where else self.items

    def bindings(self) -> Template:
        return self.template(), self.concurrency, self.batch, self.max_failures, self.item_label

    async def around_step(self, call: Call, proceed: Proceed) -> Outcome:
        async def run_all(call: Call, listed: _Listed) -> Outcome:
            async def run_item(index: int) -> Outcome:
                ends[index] = outcome = await proceed(_for_item(call, listed, index, own))
                return outcome

            items, labels, chosen = listed
            concurrency, batch = resolve([self.concurrency, self.batch], call.names)
            ends = call.run.reuse_items(call.path, len(items))
            with call.cancel.child() as own:
                race = Race(
                    call, own, len(chosen), term("counted", "items"), self._tolerance(call, len(chosen))
                )
                for index in sorted(set(range(len(items))).difference(chosen)) if self.where else ():
                    ends[index] = ends[index] or call.run.skip(_for_item(call, listed, index, own))
                for earlier in filter(None, map(ends.__getitem__, chosen)):
                    race.take(earlier if earlier.status == "failed" else None)
                for start in range(0, len(chosen), size := batch or len(chosen) or 1):
                    waiting = [index for index in chosen[start : start + size] if ends[index] is None]
                    await run_items(waiting, concurrency, race, run_item)
            outputs = [end.output if end and end.status == "succeeded" else None for end in ends]
            whole = with_output(call, race.ending(), outputs)
            if call.step.id not in call.workflow.itemised:
                return whole
            names = labels or map(_own_label, range(len(items)), items)
            return evolve(whole, items=list(map(_as_read, names, (end or SKIPPED for end in ends))))

        return await call.run.recorded(call, self._begin, run_all, self.key)

    def _begin(self, call: Call, opening: StepStarted) -> _Listed:
        """Every item is judged first, so that a fault in `where` or `label` cannot end a loop half way."""
        items = resolve(self.items, call.names)
        if type(items) is not list:
            found = in_words(kind_of(items))
            raise Failure(
                phrase(
                    'The foreach items of step "{id}" must be a list, not {found}',
                    id=call.step.id,
                    found=found,
                )
            )
        labels: list[str] | None = None
        chosen: Sequence[int] = range(len(items))
        if self.item_label is not None:
            labels = list(map(as_text, _for_each(self.item_label, "label", items, call.names)))
        if self.where:
            chosen = list(compress(chosen, _for_each(self.where, "where", items, call.names)))
        opening.items, opening.labels, opening.batch = len(items), labels, resolve(self.batch, call.names)
        return items, labels, chosen

    def _tolerance(self, call: Call, count: int) -> int | None:
        if self.max_failures is None:
            return None if self.batch is None else 0
        if (allowed := _failures_allowed(limit := resolve(self.max_failures, call.names), count)) is None:
            raise Failure(
                phrase(
                    'maxFailures must be a count, or a share such as "20%", not {limit}', limit=as_text(limit)
                )
            )
        return allowed


def _failures_allowed(limit: Any, count: int) -> int | None:
    """None if the limit is neither a count nor a share. A share is rounded down."""
    if type(limit) is str and (share := _SHARE.fullmatch(limit)):
        return round(float(share[1]) * 1e6) * count // 10**8
    return int(limit) if re.fullmatch(r"[0-9]{1,9}", as_text(limit)) else None


def _names_for(names: Names, index: int, item: Any) -> Names:
    return {**names, "item": item, "index": index, OUTER: names}


def _for_each(template: Template, name: str, items: list[Any], names: Names) -> Iterator[Any]:
    for index, item in enumerate(items):
        try:
            yield resolve(template, _names_for(names, index, item))
        except Failure as error:
            raise Failure(
                phrase('"{name}" of item {index}: {error}', name=name, index=index, error=error)
            ) from None


def _for_item(call: Call, listed: _Listed, index: int, cancel: Cancel) -> Call:
    items, labels, _ = listed
    step, names = call.step, _names_for(call.names, index, items[index])
    if not step.body.is_call:
        # Items that run at once each have their own children.
        names["steps"] = names["steps"].copy()
    id = step.body.identify(f"{call.id.call_path}[{index}]", step.id)
    return Call(
        call.run,
        call.workflow,
        step,
        id,
        names,
        cancel,
        index,
        False,
        call.is_secret,
        call.is_remote,
        labels[index] if labels else None,
    )


def _own_label(index: int, item: Any) -> str:
    return str(index) if type(item) in (dict, list) else as_text(item)


def _as_read(label: str, end: Outcome) -> JsonObject:
    return {"label": label, "status": end.status, "output": end.output, "error": end.readable_error()}
