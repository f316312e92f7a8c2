"""`fst plugin ...`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from typing import Any

import click

from ..app.application import App
from ..errors import Problem, Refused, suggest
from ..schema.shape import Shape
from ..values import as_text, encode
from .context import Invocation, complete_plugin, json_option, pass_invocation
from .fields import show_fields
from .streams import err, out


@click.group()
def plugin() -> None:
    """List, add, remove and configure plugins."""


@plugin.command("list")
@json_option
def list_plugins(as_json: bool) -> None:
    """List the project's plugins and their actions."""
    entries = App().plugins()
    if as_json:
        return out.json(entries)
    rows = [
        (
            entry["id"],
            entry["version"],
            entry["source"],
            ", ".join(entry["actions"]) if entry["available"] else "unavailable",
        )
        for entry in entries
    ]
    out.table(("Plugin", "Version", "Source", "Actions"), rows)
    for entry in entries:
        for reason in entry["reasons"]:
            out.line(f"\n{entry['id']} is unavailable: {reason}")


@plugin.command()
@click.argument("name", metavar="PLUGIN[:ACTION]", shell_complete=complete_plugin)
@json_option
def show(name: str, as_json: bool) -> None:
    """Show a plugin's actions, services and settings, or one action."""
    id, _, action = name.partition(":")
    entry = App().plugin(id)
    if action and action not in entry["actions"]:
        raise Refused(
            Problem(
                f'The plugin {id} has no action "{action}"', hint=suggest(action, entry["actions"], f"{id}:")
            )
        )
    if as_json:
        return out.json(entry["actions"][action] if action else entry)
    if not action:
        _show_plugin(entry)
    for shown in [action] if action else entry["actions"]:
        _show_action(f"{id}:{shown}", entry["actions"][shown])


def _show_plugin(entry: dict[str, Any]) -> None:
    out.line(f"{entry['id']} {entry['version'] or ''}  {entry['description']}".rstrip())
    out.line(f"Source: {entry['source']}")
    for reason in entry["reasons"]:
        out.line(f"Unavailable: {reason}")
    for key in ("platforms", "architectures"):
        out.line(f"{key.title()}: {', '.join(entry.get(key, ())) or 'not declared'}")
    if dependencies := entry.get("dependencies"):
        out.line("Needs: " + ", ".join(f"{id} {wanted}" for id, wanted in dependencies.items()))
    show_fields("Setting", Shape(entry.get("config", True)))
    if entry["services"]:
        out.line()
        rows = [(name, service["scope"], service["title"]) for name, service in entry["services"].items()]
        out.table(("Service", "Scope", "About"), rows)


def _show_action(id: str, action: dict[str, Any]) -> None:
    out.write("\n" + out.styled(id, bold=True, fg="cyan"))
    out.line(f"  {action['title']}" + (f"\n{action['description']}" if action["description"] else ""))
    show_fields("Input", Shape(action["input"]))
    show_fields("Output", Shape(action["output"]), defaults=False)
    for preset in action["presets"]:
        out.line(
            f'\nCondition "{preset["name"]}": {preset["title"]} '
            f"({preset['path']} {preset['op']} {encode(preset['value'])})"
        )
    for example in action["examples"]:
        out.line(f"\nExample: with: {json.dumps(example, ensure_ascii=False)}")


@plugin.command()
@click.argument("source", type=click.Path())
@json_option
@pass_invocation
def add(invocation: Invocation, source: str, as_json: bool) -> None:
    """Add a .py file, a folder or an official plugin. One with the same id is replaced."""
    entry = invocation.use(lambda app: app.add_plugin(source))
    if as_json:
        return out.json(entry)
    actions = ", ".join(f"{entry['id']}:{name}" for name in entry["actions"])
    out.line(f"Added {entry['id']} {entry['version']}" + (f": {actions}" if actions else ""))
    if required := Shape(entry["config"]).required:
        err.line(
            f"It needs settings: fst plugin config {entry['id']} {' '.join(f'{name}=...' for name in required)}"
        )


@plugin.command()
@click.argument("id", metavar="PLUGIN", shell_complete=complete_plugin)
@json_option
@pass_invocation
def remove(invocation: Invocation, id: str, as_json: bool) -> None:
    """Remove a plugin, with its settings and saved secrets."""
    workflows = invocation.use(lambda app: app.remove_plugin(id))
    if as_json:
        return out.json({"id": id, "usedBy": workflows})
    out.line(
        f"Removed {id}." + (f" These workflows still use it: {', '.join(workflows)}" if workflows else "")
    )


@plugin.command()
@click.argument("id", metavar="PLUGIN", shell_complete=complete_plugin)
@click.argument("assignments", metavar="[NAME=VALUE]...", nargs=-1)
@click.option(
    "--ask",
    multiple=True,
    metavar="NAME",
    help="Ask for a value, or read it from stdin, to keep it out of the shell's history.",
)
@click.option(
    "--env",
    "variables",
    multiple=True,
    metavar="NAME=VARIABLE",
    help="Read a setting from a variable at each run.",
)
@click.option("--unset", multiple=True, metavar="NAME", help="Go back to the default.")
@json_option
@pass_invocation
def config(
    invocation: Invocation,
    id: str,
    assignments: tuple[str, ...],
    ask: tuple[str, ...],
    variables: tuple[str, ...],
    unset: tuple[str, ...],
    as_json: bool,
) -> None:
    """Show or change a plugin's settings. A dotted NAME reaches into a mapping."""
    settings: dict[str, Any] = {}
    direct = [(name, _read_secret(name)) for name in ask]
    for name, value in direct + [
        (name, {"$env": variable}) for name, _, variable in (v.partition("=") for v in variables)
    ]:
        *parents, key = name.split(".")
        place = settings
        for parent in parents:
            place = place.setdefault(parent, {})
        place[key] = value
    if settings or assignments or unset:
        invocation.use(lambda app: app.configure_plugin(id, settings, assignments=assignments, unset=unset))
    current = App().plugin_config(id)
    if as_json:
        return out.json(current)
    out.table(("Setting", "Value"), list(_flattened(current, "")), f"Nothing is set for {id}.")


def _read_secret(name: str) -> Any:
    stdin = sys.stdin
    return (
        click.prompt(name, hide_input=True, err=True) if stdin.isatty() else stdin.readline().rstrip("\r\n")
    )


def _flattened(settings: dict[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, dict) and value and "$env" not in value:
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, as_text(value)
