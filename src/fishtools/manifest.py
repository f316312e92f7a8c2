"""Manifests: what plugins declare, read without importing them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, NotRequired, Protocol, TypedDict

from attrs import field, fields, frozen

from fishtools_sdk import Environment, Preset
from fishtools_sdk.words import phrase

from .errors import Phrase
from .schema.preparing import mentions
from .schema.shape import WORDED_KEYWORDS, Shape, declared_shape
from .values import JsonObject

if TYPE_CHECKING:
    from fishtools_sdk._manifest import EnvironmentJson, ManifestJson, PresetJson

    class _TypedBy(TypedDict):
        input: str
        schemas: NotRequired[dict[str, JsonObject]]


FORMAT_VERSION = 1
APP_SERVICE = "fishtools.app"


def _built(kind: Any, json: Mapping[str, object], /, **given: object) -> Any:
    """Each field's alias is its key in the JSON. Every run reads manifests, and cattrs takes 15 ms to import."""
    return kind(**{field.alias: json[field.alias] for field in fields(kind) if field.alias in json} | given)


def worded(declared: Any) -> Any:
    """A copy of a part of a manifest in which titles and descriptions are phrases. Examples of data stay text."""
    if type(declared) is list:
        return list(map(worded, declared))
    if type(declared) is not dict:
        return declared
    copy = dict(declared)
    for key, value in declared.items():
        if key in WORDED_KEYWORDS and type(value) is str:
            copy[key] = Phrase(value)
        elif key in ("properties", "actions", "services", "commands") and type(value) is dict:
            copy[key] = {name: worded(item) for name, item in value.items()}
        elif key == "presets":
            copy[key] = [
                preset | worded({k: v for k, v in preset.items() if type(v) is str}) for preset in value
            ]
        elif key not in ("default", "const", "enum", "examples", "metadata"):
            copy[key] = worded(value)
    return copy


def _environments(declared: Iterable[EnvironmentJson]) -> tuple[Environment, ...]:
    return tuple(Environment(**entry) for entry in declared)


def _presets(declared: Iterable[PresetJson]) -> tuple[Preset, ...]:
    return tuple(Preset(**entry) for entry in declared)


def _declared_fields(fields: Any) -> JsonObject:
    """The schema of the values for `{NAME: TYPE or schema}`. What is a binding may be anything."""

    def schema(declared: Any) -> JsonObject:
        kind = declared.get("type", "string") if type(declared) is dict else declared
        if kind in ("path", "secret"):
            return {"type": "string"} | ({"writeOnly": True} if kind == "secret" else {})
        return {"type": kind} if kind in ("string", "integer", "number", "boolean") else {}

    if type(fields) is not dict:
        return {}
    properties = {name: schema(declared) for name, declared in fields.items()}
    return {"properties": properties, "required": list(fields), "additionalProperties": False}


@frozen(slots=False, eq=False, repr=False)
class Action:
    plugin: str
    name: str
    title: str = field(converter=Phrase)
    description: str = field(converter=Phrase)
    input: Shape = field(converter=declared_shape)
    output: Shape = field(converter=declared_shape)
    injects: Sequence[str]
    presets: tuple[Preset, ...] = field(converter=_presets)
    environments: tuple[Environment, ...] = field(converter=_environments)
    metadata: JsonObject
    # True for the function of an `fst NAME` command, which no workflow may call.
    is_command: bool = field(alias="command")
    read_only: bool = field(default=False, alias="readOnly")
    # For each service that only some calls use, the input that decides.
    injects_when: Mapping[str, str] = field(factory=dict, alias="injectsWhen")

    @cached_property
    def id(self) -> str:
        return f"{self.plugin}:{self.name}"

    def output_for(self, inputs: Any) -> Shape:
        """The output of a call with these inputs, of which some may be bindings.

        A field with `x-typedBy` has the schema that the named input chooses, and is absent without that input.
        If that names no `schemas`, the input declares the field's own fields, as a question's does.
        """
        if not self._typed_fields or type(inputs) is not dict:
            return self.output
        properties, absent = dict(self.output.schema["properties"]), {}
        for name, typing in self._typed_fields.items():
            choice = inputs.get(typing["input"], self.input.defaults.get(typing["input"]))
            if "schemas" not in typing:
                properties[name] = properties[name] | _declared_fields(choice or {})
            elif choice is None:
                del properties[name]
                absent[name] = typing["input"]
            elif type(choice) is str:
                properties[name] = properties[name] | typing["schemas"].get(choice, {})
        return declared_shape(self.output.schema | {"properties": properties, "x-needsInput": absent})

    @cached_property
    def _typed_fields(self) -> dict[str, _TypedBy]:
        properties = self.output.schema.get("properties", {}).items()
        return {
            name: one["x-typedBy"] for name, one in properties if type(one) is dict and "x-typedBy" in one
        }

    @cached_property
    def logs_names_only(self) -> bool:
        return mentions(self.input.schema, "x-loggedByName")

    @cached_property
    def display(self) -> JsonObject | None:
        if not any(mentions(self.output.schema, key) for key in ("format", "x-display", "contentMediaType")):
            return None
        from .schema.display import display_schema

        return display_schema(self.output)

    @cached_property
    def returns_secrets(self) -> bool:
        return mentions(self.output.schema, "writeOnly")


@frozen(slots=False, eq=False, repr=False)
class Service:
    plugin: str
    name: str
    title: str = field(converter=Phrase)
    injects: Sequence[str]
    declared_scope: str = field(alias="scope")
    resident: bool
    # Text names the setting that turns autostart on.
    autostart: bool | str
    transactional: bool
    start_timeout: float | None = field(alias="startTimeout")
    dispose_timeout: float | None = field(alias="disposeTimeout")
    # The schema of an executor's options. Other services have none.
    executor_options: JsonObject | None = field(default=None, alias="executor")
    # The schema of the options of a service that workflows hold.
    hold: JsonObject | None = None

    @cached_property
    def hold_options(self) -> Shape | None:
        return None if self.hold is None else declared_shape(self.hold)

    @property
    def scope(self) -> str:
        """Residents live in a scope of their own, which outlasts maintenance."""
        return "resident" if self.resident else self.declared_scope

    def __str__(self) -> str:
        return phrase("{service} (plugin {plugin})", service=self.name, plugin=self.plugin)


@frozen(slots=False, eq=False, repr=False)
class PluginCommand:
    description: str = field(converter=Phrase)
    action: Action
    # True if the command keeps the application open, and is not a run.
    hosts: bool


@frozen(slots=False, eq=False, repr=False)
class Manifest:
    # The manifest as the SDK wrote it, to compare with the plugin's code and to ship.
    json: ManifestJson
    id: str
    version: str
    description: str = field(converter=Phrase)
    # The range of SDK versions that the plugin accepts.
    sdk: str
    dependencies: Mapping[str, str]
    resources: Sequence[str]
    templates: Sequence[str]
    platforms: Sequence[str]
    architectures: Sequence[str]
    environments: tuple[Environment, ...] = field(converter=_environments)
    metadata: JsonObject
    config: Shape = field(converter=declared_shape)
    checks_config: bool = field(default=False, alias="checksConfig")

    @classmethod
    def from_json(cls, json: ManifestJson) -> Manifest:
        manifest: Manifest = _built(cls, json, json=json)
        return manifest

    @cached_property
    def action(self) -> Callable[[str], Action]:
        """Gives one action by its name. A run builds only those that it calls."""
        declared, id = self.json["actions"], self.id
        return cache(lambda name: _built(Action, declared[name], plugin=id, name=name))

    @cached_property
    def actions(self) -> dict[str, Action]:
        return {name: self.action(name) for name in self.json["actions"]}

    @cached_property
    def services(self) -> dict[str, Service]:
        declared = self.json["services"].items()
        return {name: _built(Service, json, plugin=self.id, name=name) for name, json in declared}

    @cached_property
    def commands(self) -> dict[str, PluginCommand]:
        declared = self.json["commands"].items()
        return {
            name: _built(PluginCommand, json, action=self.actions[json["action"] or ""])
            for name, json in declared
        }

    @property
    def all_environments(self) -> list[Environment]:
        """The plugin's own environments, then those of its actions."""
        return [*self.environments, *(one for action in self.actions.values() for one in action.environments)]


class Plugins(Protocol):
    """The installed plugins, as the check sees them."""

    def ids(self) -> Iterable[str]: ...

    def manifest(self, plugin: str) -> Manifest | None: ...

    def unavailable(self, plugin: str) -> list[str]:
        """Why a plugin cannot be used. Empty if it can."""

    def install_hint(self, plugin: str) -> Phrase:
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
            []
            if recorded == actual
            else [
                phrase(
                    "{path} is {actual!r} in the code, {recorded!r} in the manifest",
                    path=path,
                    actual=actual,
                    recorded=recorded,
                )
            ]
        )
    found = []
    for key in recorded | actual:
        place = f"{path}.{key}" if path else key
        if key in recorded and key in actual:
            found += differences(recorded[key], actual[key], place)
        else:
            found.append(
                phrase("{place} is only in the code", place=place)
                if key in actual
                else phrase("{place} is only in the manifest", place=place)
            )
    return found
