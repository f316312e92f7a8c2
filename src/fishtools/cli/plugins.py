"""`fst plugin ...`."""

from __future__ import annotations

import json
import os
import shlex
import signal
import sys
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from fishtools_sdk.words import clauses, listed, phrase, say, tr

from ..app.application import App
from ..errors import refusal, suggest
from ..files import shown
from ..records.text import scope_word, source_word
from ..runs.assignments import refuse_repeats
from ..schema.shape import Shape
from ..values import JsonObject, as_text, encode
from .context import Invocation, complete_plugin, json_option, pass_invocation
from .fields import show_fields
from .streams import err, out

if TYPE_CHECKING:
    from fishtools_sdk._manifest import ActionJson, EnvironmentJson

    from ..app.listings import PluginListing
    from .running import Command

Report = TypeVar("Report", bound=Mapping[str, Any])


@click.group()
def plugin() -> None:
    """List, add, remove, configure and write plugins."""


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
            source_word(entry["source"]),
            ", ".join(entry["actions"]) if entry["available"] else tr("unavailable"),
        )
        for entry in entries
    ]
    out.table((phrase("Plugin"), phrase("Version"), phrase("Source"), phrase("Actions")), rows)
    for entry in entries:
        for reason in entry["reasons"]:
            out.line("\n" + tr("{plugin} is unavailable: {reason}", plugin=entry["id"], reason=reason))


@plugin.command()
@click.argument("name", metavar="PLUGIN[:ACTION]", shell_complete=complete_plugin)
@json_option
def show(name: str, as_json: bool) -> None:
    """Show a plugin's actions, services and settings, or one action."""
    id, _, action = name.partition(":")
    entry = App().plugin(id)
    if action and action not in entry["actions"]:
        raise refusal(
            "cli.no-action",
            'The plugin {id} has no action "{action}"',
            id=id,
            action=action,
            hint=suggest(action, entry["actions"], f"{id}:"),
        )
    if as_json:
        return out.json(entry["actions"][action] if action else entry)
    if not action:
        _show_plugin(entry)
    for reason in entry["reasons"] if action else ():
        out.line(phrase("Unavailable: {reason}", reason=reason))
    for each in [action] if action else entry["actions"]:
        _show_action(f"{id}:{each}", entry["actions"][each])


def _show_plugin(entry: PluginListing) -> None:
    out.line(f"{entry['id']} {entry['version'] or ''}  {say(entry['description'])}".rstrip())
    out.line(phrase("Source: {source}", source=source_word(entry["source"])))
    for reason in entry["reasons"]:
        out.line(phrase("Unavailable: {reason}", reason=reason))
    for label, names in (
        (tr("Platforms"), entry.get("platforms")),
        (tr("Architectures"), entry.get("architectures")),
    ):
        out.line(tr("{label}: {text}", label=label, text=listed(names or ()) or tr("not declared")))
    if dependencies := entry.get("dependencies"):
        out.line(
            tr("Needs: {plugins}", plugins=listed(f"{id} {wanted}" for id, wanted in dependencies.items()))
        )
    if libraries := entry["libraries"]:
        out.line(
            tr("Libraries: {names}", names=listed(f"{one['name']} {one['version']}" for one in libraries))
        )
    show_fields(tr("Setting"), Shape(entry.get("config", True)))
    _show_environments(entry.get("environments", ()))
    if entry["commands"]:
        out.line()
        out.table(
            (phrase("Command"), phrase("About")),
            [(f"fst {name}", item["description"]) for name, item in entry["commands"].items()],
        )
    if entry["services"]:
        out.line()
        rows = [
            (name, scope_word(service["scope"]), service["title"])
            for name, service in entry["services"].items()
        ]
        out.table((phrase("Service"), phrase("Scope"), phrase("About")), rows)
    for name, service in entry["services"].items():
        if "hold" in service:
            out.write("\n" + out.styled(f"hold: {name}", bold=True, fg="cyan") + "\n")
            show_fields(tr("Option"), Shape(service["hold"]))


def _show_environments(environments: Sequence[EnvironmentJson]) -> None:
    rows = [
        (
            item["name"],
            item["source"],
            ", ".join(item["alternatives"]),
            ", ".join(filter(None, [item["version"], *item["packages"]])),
        )
        for item in environments
    ]
    if rows:
        out.line()
        out.table((phrase("Environment"), phrase("Source"), phrase("Or"), phrase("Requires")), rows)


def _show_action(id: str, action: ActionJson) -> None:
    out.write("\n" + out.styled(id, bold=True, fg="cyan"))
    out.line(
        f"  {say(action['title'])}" + (f"\n{say(action['description'])}" if action["description"] else "")
    )
    show_fields(tr("Input"), Shape(action["input"]))
    show_fields(tr("Output"), Shape(action["output"]), defaults=False)
    _show_environments(action["environments"])
    for preset in action["presets"]:
        test = f"{preset['path']} {preset['op']} {encode(preset['value'])}"
        out.line(
            "\n"
            + tr(
                'Condition "{name}": {title} ({test})', name=preset["name"], title=preset["title"], test=test
            )
        )
    for example in action["examples"]:
        out.line("\n" + tr("Example: with: {inputs}", inputs=json.dumps(example, ensure_ascii=False)))


def _index_options(command: Command) -> Command:
    options = (
        click.option(
            "--find-links",
            multiple=True,
            metavar="DIR",
            help="A folder of wheels, which win over an index's.",
        ),
        click.option("--offline", is_flag=True, help="Use no network."),
        click.option(
            "--index-url",
            metavar="URL",
            help="The package index, instead of the one in uv's or pip's settings.",
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


def _install(invocation: Invocation, work: Callable[[App], Awaitable[Report]]) -> Report:
    async def interruptible(app: App) -> Report:
        # An install blocks the loop, so Ctrl-C has to act at once. It is safe to cut anywhere.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        return await work(app)

    result = invocation.use(interruptible)
    for notice in result["notices"]:
        err.line(notice)
    return result


@plugin.command()
@click.argument("source", type=click.Path())
@_index_options
@json_option
@pass_invocation
def add(invocation: Invocation, /, source: str, as_json: bool, **index: Any) -> None:
    """Add a plugin, or replace the one with the same id.

    SOURCE is a .py file, a folder, a wheel, a git URL, a requirement, or an official plugin's name.
    """
    entry = _install(invocation, lambda app: app.add_plugin(source, **index))
    if as_json:
        return out.json(entry)
    actions = ", ".join(f"{entry['id']}:{name}" for name in entry["actions"])
    added = tr("Added {plugin} {version}", plugin=entry["id"], version=entry["version"])
    out.line(tr("{label}: {text}", label=added, text=actions) if actions else added)
    if required := Shape(entry["config"]).required:
        names = " ".join(f"{name}=..." for name in required)
        err.line(tr("It needs settings: fst plugin config {plugin} {names}", plugin=entry["id"], names=names))


@plugin.command()
@click.option("--locked", is_flag=True, help="Refuse if the lock would have to change.")
@_index_options
@json_option
@pass_invocation
def sync(invocation: Invocation, /, locked: bool, as_json: bool, **index: Any) -> int:
    """Install what fishtools.lock names, and repair what is damaged."""
    report = _install(invocation, lambda app: app.sync_plugins(locked=locked, **index))
    if as_json:
        out.json(report)
    else:
        installed = ", ".join([*report["plugins"], *report["libraries"]])
        out.line(
            tr("Updated fishtools.lock. ") * report["lockChanged"]
            + (tr("Installed {names}.", names=installed) if installed else tr("Nothing to install."))
        )
    for id, reasons in report["unavailable"].items():
        err.line(tr("{plugin} is unavailable: {reason}", plugin=id, reason=clauses(reasons)))
    return 1 if report["unavailable"] else 0


@plugin.command()
@click.argument("name")
@click.option(
    "--dir", "directory", type=click.Path(), metavar="DIR", help="Where to write it. By default, ./NAME."
)
def new(name: str, directory: str | None) -> None:
    """Write a working plugin, with a test, to start from."""
    from ..changes.authoring import new_plugin

    folder = Path(directory or name.rpartition("/")[2])
    for path in new_plugin(name, folder):
        out.line(tr("Wrote {file}", file=path))
    # A bare name could be taken for an official plugin's or an index's.
    source = shlex.quote(os.path.join(".", folder))
    command = f"fst plugin add {source} && fst call {name}:greet -i name=Ada"  # english
    out.line("\n" + tr("Try: {command}", command=command))


@plugin.command()
@click.argument("directory", metavar="[DIR]", default=".", type=click.Path())
@click.option(
    "--out",
    "target",
    type=click.Path(),
    metavar="DIR",
    help="Where to put it. By default, the plugin's dist/.",
)
@_index_options
@json_option
def build(directory: str, target: str | None, as_json: bool, **index: Any) -> None:
    """Build a plugin's wheel, with its manifest inside."""
    wheel = App().build_plugin(directory, target, **index)
    return (
        out.json({"wheel": str(wheel)})
        if as_json
        else out.line(phrase("Built {wheel}", wheel=shown(wheel, Path.cwd())))
    )


@plugin.command()
@click.argument("id", metavar="PLUGIN", shell_complete=complete_plugin)
@json_option
@pass_invocation
def remove(invocation: Invocation, id: str, as_json: bool) -> None:
    """Remove a plugin, with its settings, its secrets and the libraries that nothing else needs."""
    workflows = invocation.use(lambda app: app.remove_plugin(id))
    if as_json:
        return out.json({"id": id, "usedBy": workflows})
    out.line(
        tr("Removed {id}. These workflows still use it: {names}", id=id, names=listed(workflows))
        if workflows
        else tr("Removed {id}.", id=id)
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
    named = [*ask, *(each.partition("=")[0] for each in (*variables, *assignments) if "=" in each)]
    refuse_repeats((name.split(".") for name in named), "plugin config")  # english
    settings: JsonObject = {}
    direct = [(name, _read_secret(name)) for name in ask]
    for name, value in direct + [
        (name, {"$env": variable}) for name, _, variable in (v.partition("=") for v in variables)
    ]:
        *parents, key = name.split(".")
        place: Any = settings
        for parent in parents:
            place = place.setdefault(parent, {})
        place[key] = value
    if settings or assignments or unset:
        for notice in invocation.use(
            lambda app: app.configure_plugin(id, settings, assignments=assignments, unset=unset)
        ):
            err.line(notice)
    current = App().plugin_config(id)
    if as_json:
        return out.json(current)
    out.table(
        (phrase("Setting"), phrase("Value")),
        list(_flattened(current, "")),
        phrase("Nothing is set for {id}.", id=id),
    )


def _read_secret(name: str) -> Any:
    stdin = sys.stdin
    return (
        click.prompt(name, hide_input=True, err=True) if stdin.isatty() else stdin.readline().rstrip("\r\n")
    )


def _flattened(settings: JsonObject, prefix: str) -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, dict) and value and "$env" not in value:
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, as_text(value)
