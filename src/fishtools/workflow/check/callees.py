"""What the steps of a file can call, as the check of the whole plan finds it."""

from __future__ import annotations

from pathlib import Path
from typing import Protocol

from attrs import frozen

from ...manifest import Action
from ...schema.shape import Shape
from ..language.plan import Workflow
from .source import Source
from .visibility import Visibility

# An input's text that must name an entry of a setting: the plugin, the setting, the text, its file and its line.
NamedEntry = tuple[str, str, str, str, int]


@frozen
class Callee:
    """A checked sub-workflow."""

    workflow: Workflow
    inputs: Shape
    outputs: Shape


class Callees(Protocol):
    def action(self, name: str, source: Source, line: int) -> Action | None: ...

    def actions_of(self, name: str, source: Source, line: int) -> list[Action]:
        """A plugin's actions, or one action. Naming them does not make the workflow need them."""

    def workflow(self, path: Path, source: Source, line: int) -> Callee | None: ...

    def executor(self, name: str, source: Source, line: int) -> Shape | None:
        """The shape of an executor's options."""

    def held_service(self, name: str, source: Source, line: int) -> Shape | None:
        """The shape of the options of a service that can be held."""

    def names_entry(self, entry: NamedEntry) -> None: ...

    def reached(self, source: Source, step: str, visible: Visibility) -> None: ...
