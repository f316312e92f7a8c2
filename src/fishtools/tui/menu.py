"""What the main screen offers for the text that has been typed."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NotRequired, TypedDict

from attrs import frozen

from fishtools_sdk.words import phrase, say, tr

from ..app.application import App
from .lines import Line, described, heading, paragraph, styled, template_lines


@frozen
class SlashCommand:
    name: str
    summary: str
    usage: str
    # The kinds of entry that complete its argument.
    takes: tuple[str, ...]
    needs_argument: bool


class MenuEntry(TypedDict):
    kind: str
    name: str
    title: str
    # What the typed line becomes, if the entry completes it.
    line: NotRequired[str]


def _entry(kind: str, name: str, title: str) -> MenuEntry:
    return {"kind": kind, "name": name, "title": title}


def _matching(entries: list[MenuEntry], typed: str) -> list[MenuEntry]:
    """The exact name first, then those that start so, then those that hold it."""
    typed = typed.casefold()
    # Names are English, so words of another script are looked for in the titles.
    wanted = typed.lstrip("/")
    found = [
        entry
        for entry in entries
        if wanted in entry["name"].casefold()
        or (not wanted.isascii() and wanted in say(entry["title"]).casefold())
    ]
    return sorted(
        found, key=lambda entry: (entry["name"] != typed, not entry["name"].casefold().startswith(typed))
    )


class Menu:
    """`reload`, `find` and `details` block, so they belong in a thread."""

    def __init__(
        self, project: App, built_in: Sequence[tuple[SlashCommand, Callable[[list[str]], Awaitable[None]]]]
    ) -> None:
        self.built_in = {command.name: command for command, _ in built_in}
        self.handlers = {command.name: handler for command, handler in built_in}
        self._project = project
        self._entries: list[MenuEntry] = []
        self.commands = self._own_commands()

    def _own_commands(self) -> list[MenuEntry]:
        return [_entry("command", command.name, command.summary) for command in self.built_in.values()]

    def reload(self) -> bool:
        """Returns whether anything has changed."""
        project, before = self._project, (self._entries, self.commands)
        entries = [_entry("workflow", entry["id"], entry["title"]) for entry in project.workflows()]
        commands = self._own_commands()
        for plugin in project.plugins():
            id = plugin["id"]
            entries.append(_entry("plugin", id, plugin["description"]))
            if plugin["available"]:
                entries += [
                    _entry("action", f"{id}:{name}", one["title"]) for name, one in plugin["actions"].items()
                ]
                own = {
                    f"/{name}": one
                    for name, one in plugin["commands"].items()
                    if f"/{name}" not in self.built_in
                }
                commands += [_entry("command", name, one["description"]) for name, one in own.items()]
        self._entries, self.commands = entries, commands
        return before != (entries, commands)

    def _of_kind(self, *kinds: str) -> list[MenuEntry]:
        return [entry for entry in self._entries if entry["kind"] in kinds]

    def catalog(self) -> list[Any]:
        workflows: list[Any] = self._of_kind("workflow") or [
            styled(" ", (tr("None yet. Try /new or /templates."), "dim"))
        ]
        return [
            heading(phrase("Workflows")),
            *workflows,
            heading(phrase("Actions")),
            *self._of_kind("action"),
        ] * bool(self._entries)

    def completions(self, line: str) -> list[MenuEntry]:
        name, space, argument = line.partition(" ")
        if not space:
            return [{**entry, "line": entry["name"]} for entry in _matching(self.commands, name)]
        takes = self.built_in[name].takes if name in self.built_in else ()
        found = [] if " " in argument.lstrip() else _matching(self._of_kind(*takes), argument.lstrip())
        return [{**entry, "line": f"{name} {entry['name']}"} for entry in found]

    def find(self, text: str) -> list[MenuEntry]:
        found = self._project.gallery.find(text, 20)
        return [
            _entry(
                one["kind"],
                one["name"],
                phrase("Partial match: {title}", title=one["title"]) if one["partial"] else one["title"],
            )
            for one in found
        ]

    def details(self, entry: MenuEntry) -> list[Line]:
        name = entry["name"]
        if entry["kind"] == "template":
            return template_lines(self._project.gallery.template(name))
        if entry["kind"] == "plugin":
            return paragraph(entry["title"])
        return described(self._project.editor.describe(name))
