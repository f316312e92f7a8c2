"""A plugin whose code is in the process, ready to be called."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from fishtools_sdk import Plugin
from fishtools_sdk._plugin import Declared
from fishtools_sdk._signature import read_signature
from fishtools_sdk.words import clauses, phrase, rewritten

from ..errors import Failure
from ..manifest import Manifest, differences
from ..schema.preparing import Preparer, mentions
from ..values import JsonObject, printable
from .fresh_outputs import FRESH_FUNCTIONS
from .importing import noting_secrets
from .structuring import Structurer, simplified

# By parameter, what a plugin's function is called with.
Arguments = dict[str, object]


class Function:
    """An action or a provider, with what it takes."""

    def __init__(
        self,
        function: Callable[..., Any],
        plugin: LoadedPlugin,
        *,
        is_instant: bool = False,
        borrows: bool = False,
    ) -> None:
        signature = read_signature(function, plugin.declarations.config)
        self.call = function
        self.plugin = plugin
        self.injected = signature.injected
        self.supplied = signature.supplied
        self._structured = [
            (field.name, hint, phrase('The input "{name}"', name=field.name))
            for field in signature.inputs
            if (hint := simplified(field.hint))
        ]
        self._unset: Arguments = {
            field.name: None for field in signature.inputs if field.required
        } | dict.fromkeys(self.injected)
        self.is_async = inspect.iscoroutinefunction(function)
        self.is_instant = is_instant
        self.borrows = borrows
        self.is_fresh = f"{function.__module__}.{getattr(function, '__name__', '')}" in FRESH_FUNCTIONS

    def arguments(self, inputs: JsonObject) -> Arguments:
        # An explicit schema may leave optional what Python requires.
        arguments = self._unset | inputs
        for name, hint, label in self._structured:
            if name in inputs:
                arguments[name] = self.plugin.structure(inputs[name], hint, label)
        return arguments


def _compare(manifest: Manifest, declarations: Plugin) -> None:
    from fishtools_sdk._manifest import describe

    with noting_secrets():
        actual = describe(declarations)
    if found := differences(manifest.json, actual):
        listed = clauses(rewritten(difference, lambda text: text[:200]) for difference in found[:10])
        raise Failure(
            phrase(
                'its code no longer matches its manifest: {listed}. Add it again with "fst plugin add"',
                listed=listed,
            )
        )


class LoadedPlugin:
    """The code is compared with the manifest, unless the two are shipped together, as an official plugin's are.

    `parts` are the modules of an official plugin that are imported in turn, until one declares what is needed.
    """

    def __init__(
        self,
        declarations: Plugin,
        folder: Path,
        manifest: Manifest,
        config: JsonObject,
        *,
        is_official: bool = False,
        parts: Sequence[str] = (),
    ) -> None:
        if not is_official:
            _compare(manifest, declarations)
        self._parts = parts
        self.is_official = is_official
        self.declarations = declarations
        self.folder = folder
        self.manifest = manifest
        # From the project file: for each environment, the source or executable that was chosen.
        self.environment_choices: dict[str, dict[str, str]] = {}
        self.structure = Structurer()
        self.secrets: list[Any] = []
        self.config = declarations.config and self._built_config(declarations.config, config)
        self._functions: dict[tuple[bool, str], Function] = {}

    def _built_config(self, kind: type, settings: JsonObject) -> Any:
        """A config class may fill in secrets that the project never gave, say from the environment."""
        config = self.structure(settings, kind, phrase("its config"))
        if mentions(self.manifest.config.schema, "writeOnly"):
            Preparer(None, self.secrets.append, defaults=False).prepare(
                printable(config), self.manifest.config
            )
        return config

    def declared(self, name: str, *, provider: bool = False) -> Declared:
        table = self.declarations.services if provider else self.declarations.actions
        for part in self._parts:
            if name not in table:
                import_module(part)
        return table[name]

    def function(self, name: str, *, provider: bool = False) -> Function:
        if (function := self._functions.get((provider, name))) is None:
            declared, options = self.declared(name, provider=provider)
            function = self._functions[provider, name] = Function(
                declared,
                self,
                is_instant=options.get("instant", False),
                borrows=options.get("borrows", False),
            )
        return function
