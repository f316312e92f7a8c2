"""Types and `Annotated` markers that give a parameter or field its meaning."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Self

# Set by the host, so that a Secret made anywhere in a plugin is masked from then on.
secret_listener: ContextVar[Callable[[str], None] | None] = ContextVar("secret_listener", default=None)


class Secret(str):
    """A string that plugins get whole, and that is masked in every record, screen and error."""

    __slots__ = ()

    def __new__(cls, value: object = "") -> Self:
        secret = super().__new__(cls, value)
        if listener := secret_listener.get():
            listener(str(value))
        return secret

    def __repr__(self) -> str:
        return "Secret('***')"


class Inject:
    """Asks for a service: `db: Annotated[Database, Inject("store.db")]`.

    With `when="flag"`, only calls whose input `flag` is true use the service; the others get None.
    """

    __slots__ = ("service", "when")

    def __init__(self, service: str, *, when: str | None = None) -> None:
        self.service = service
        self.when = when


class Schema:
    """Adds JSON Schema keywords to a hint: `Annotated[int, Schema(minimum=1, examples=[4])]`."""

    __slots__ = ("keywords",)

    def __init__(self, keywords: dict[str, Any] | None = None, /, **named: Any) -> None:
        self.keywords = {**(keywords or {}), **named}


LiteralOnly = Schema({"x-literal": True})
"""The input refuses bindings, so data never becomes code: `Annotated[str, LiteralOnly]`."""

AsText = Schema({"x-asText": True})
"""The action turns the value into text, so `3.10` keeps its spelling: `Annotated[str | float, AsText]`."""

LoggedByName = Schema({"x-loggedByName": True})
"""A mapping whose values stay out of the run record: `Annotated[dict[str, str], LoggedByName]`."""
