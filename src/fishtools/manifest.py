"""Manifests: what plugins declare, read without importing them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Any, Protocol

from .schema.preparing import mentions
from .schema.shape import Shape

FORMAT_VERSION = 1
APP_SERVICE = "fishtools.app"


class Action:
    def __init__(self, plugin: str, name: str, data: dict[str, Any]) -> None:
        self.id = f"{plugin}:{name}"
        self.plugin = plugin
        self.name = name
        self.data = data
        self.input = Shape(data["input"])
        self.output = Shape(data["output"])
        self.injects: list[str] = data["injects"]
        self.read_only: bool = data.get("readOnly", False)

    def output_for(self, inputs: Any) -> Shape:
        """The output of a call with these inputs, of which some may be bindings.

        A field with `x-typedBy` has the schema that the named input chooses, and is absent without that input.
        """
        if not self._typed_fields or type(inputs) is not dict:
            return self.output
        fields, absent = dict(self.data["output"]["properties"]), {}
        for name, typing in self._typed_fields.items():
            choice = inputs.get(typing["input"], self.input.defaults.get(typing["input"]))
            if choice is None:
                del fields[name]
                absent[name] = typing["input"]
            elif type(choice) is str:
                fields[name] = fields[name] | typing["schemas"].get(choice, {})
        return Shape(self.data["output"] | {"properties": fields, "x-needsInput": absent})

    @cached_property
    def _typed_fields(self) -> dict[str, Any]:
        fields = self.data["output"].get("properties", {}).items()
        return {
            name: field["x-typedBy"] for name, field in fields if type(field) is dict and "x-typedBy" in field
        }

    @cached_property
    def logs_names_only(self) -> bool:
        return mentions(self.data["input"], "x-loggedByName")

    @cached_property
    def display(self) -> dict[str, Any] | None:
        if not any(mentions(self.data["output"], key) for key in ("format", "x-display", "contentMediaType")):
            return None
        from .schema.display import display_schema

        return display_schema(self.output)

    @cached_property
    def returns_secrets(self) -> bool:
        return mentions(self.data["output"], "writeOnly")


class Service:
    __slots__ = ("data", "injects", "name", "plugin", "scope")

    def __init__(self, plugin: str, name: str, data: dict[str, Any]) -> None:
        self.name = name
        self.plugin = plugin
        self.data = data
        self.injects: list[str] = data["injects"]
        # Residents live in a scope of their own, which outlasts maintenance.
        self.scope: str = "resident" if data["resident"] else data["scope"]

    def __str__(self) -> str:
        return f"{self.name} (plugin {self.plugin})"


class Manifest:
    def __init__(self, data: dict[str, Any]) -> None:
        self.data = data
        self.id: str = data["id"]
        self.version: str = data["version"]
        self.dependencies: dict[str, str] = data["dependencies"]

    @cached_property
    def config(self) -> Shape:
        return Shape(self.data["config"])

    @cached_property
    def actions(self) -> dict[str, Action]:
        return {name: Action(self.id, name, data) for name, data in self.data["actions"].items()}

    @cached_property
    def services(self) -> dict[str, Service]:
        return {name: Service(self.id, name, data) for name, data in self.data["services"].items()}


class Plugins(Protocol):
    """The installed plugins, as the check sees them."""

    def ids(self) -> Iterable[str]: ...

    def manifest(self, plugin: str) -> Manifest | None: ...

    def unavailable(self, plugin: str) -> list[str]:
        """Why a plugin cannot be used. Empty if it can."""

    def install_hint(self, plugin: str) -> str:
        """What to do about a plugin that is not installed."""

    @property
    def services(self) -> Mapping[str, Service]: ...

    @property
    def faked(self) -> Collection[str]:
        """The services that a test supplies."""


def differences(recorded: Any, actual: Any, path: str = "") -> list[str]:
    """Where a plugin's code departs from its manifest."""
    if not (isinstance(recorded, dict) and isinstance(actual, dict)):
        return (
            [] if recorded == actual else [f"{path} is {actual!r} in the code, {recorded!r} in the manifest"]
        )
    found = []
    for key in recorded | actual:
        place = f"{path}.{key}" if path else key
        if key in recorded and key in actual:
            found += differences(recorded[key], actual[key], place)
        else:
            found.append(f"{place} is only in the {'code' if key in actual else 'manifest'}")
    return found
