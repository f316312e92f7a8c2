"""`hold` and `lock`: services that are kept while a step or a workflow runs."""

from __future__ import annotations

from collections.abc import Awaitable, Iterable
from typing import TYPE_CHECKING, Any, Self

from attrs import evolve, frozen

from fishtools_sdk.words import listed, phrase, term

from ....cancellation import Cancel
from ....documents.nodes import Node
from ....errors import Failure
from ....values import JsonSchema
from ..outcome import Outcome
from ..plan import Attempt, Call, Kind, Option, Step, Wanted
from ..schemas import ROLE, SHORT_FOR, duration_schema, mapping_schema, text_schema
from ..templates import Names, Template, resolve, short_text

if TYPE_CHECKING:
    from ..plan import Reading

LOCK_SERVICE = "std.lock"
_SERVICES: JsonSchema = {
    "type": "object",
    "description": phrase(
        "Services to keep meanwhile, such as accelerators, each with its options. It waits for them."
    ),
    ROLE: "holds",
    "x-noun": phrase("a service"),
}


@frozen(slots=False)
class Hold(Option):
    key, label, takes_bindings = "hold", term("in a step's form", "Hold"), True
    schema = _SERVICES

    # By service, its options. They are taken in this order.
    services: dict[str, Template]

    @classmethod
    def goes_with(cls, kind: type[Kind]) -> bool:
        return kind.does_work

    @classmethod
    def read(cls, node: Node, reading: Reading) -> Self | None:
        return cls(services) if (services := reading.holds(node)) else None

    @staticmethod
    def all_of(step: Step) -> list[Hold]:
        return [option for option in step.options if isinstance(option, Hold)]

    def text(self) -> str:
        return phrase(
            "holds {services}",
            services=listed(
                f"{service} {short_text(options)}" if options else service
                for service, options in self.services.items()
            ),
        )

    def template(self) -> Template:
        return self.services

    async def around_attempt(self, call: Call, given: Any, proceed: Attempt) -> Outcome:
        def work(cancel: Cancel) -> Awaitable[Outcome]:
            return proceed(evolve(call, cancel=cancel), given)

        # Each attempt may go to another machine, so each worker takes what its attempt holds.
        if call.is_remote:
            return await proceed(call, given)
        try:
            wanted = wanted_by([self], call.names)
        except Failure as error:
            return call.failed(error)
        return await call.run.holding(wanted, call.id, call.cancel, work)


@frozen(slots=False)
class NamedLock(Hold):
    key, label, aliases = "lock", term("in a step's form", "Lock"), ("mutex",)
    schema = mapping_schema(
        phrase("Have one holder at a time, among all of the project's processes."),
        {"name": ""},
        {
            "name": text_schema(phrase("The lock's name.")),
            "wait": duration_schema(
                phrase("How long to wait for it: 0 fails at once. By default there is no limit.")
            ),
        },
    ) | {SHORT_FOR: "name"}

    @classmethod
    def read(cls, node: Node, reading: Reading) -> Self:
        return cls({LOCK_SERVICE: reading.hold_options(LOCK_SERVICE, node.line, node)})

    def text(self) -> str:
        options = self.services[LOCK_SERVICE]
        return phrase(
            "lock {name}", name=short_text(options.get("name") if type(options) is dict else options)
        )


def wanted_by(holds: Iterable[Option], names: Names) -> Wanted:
    """What these options ask for, with their bindings worked out. Raises Failure."""
    return [pair for hold in holds for pair in resolve(hold.template(), names).items()]
