"""`fst NAME`: a plugin's command."""

from __future__ import annotations

import functools
import re
from collections.abc import Awaitable, Iterable
from typing import Any, Unpack

import click

from fishtools_sdk.words import joined, phrase, say, tr

from ..app.application import App
from ..editor.describing import type_name
from ..errors import Refused, closest, did_you_mean
from ..records.event_json import EventJson
from ..runs.commands import CommandEntry
from ..runs.inputs import Given
from ..runs.run import RunResult
from ..schema.shape import Shape, declared_shape
from ..values import as_text
from .console import Console
from .context import Invocation, pass_invocation
from .prompts import TerminalUi
from .running import EXIT_CODES, RunOptions, follow, given_inputs, run_options, show_result
from .streams import err, out

_OPTION_NAME = re.compile(r"[A-Za-z][\w-]*", re.ASCII)
# On an input of a command that hosts: while it is set, the host starts no service by itself.
_STARTS_NOTHING = "x-startsNothing"
_TAKEN_OPTIONS = {"input", "config", "runs-dir", "json", "verbose", "help"}


@functools.cache
def _project(context: click.Context) -> tuple[App, dict[str, CommandEntry]]:
    # While completing, -C has not changed the folder.
    app = App((context.resilient_parsing and context.params.get("directory")) or None)
    return app, {entry["name"]: entry for entry in app.commands()}


def command_names(context: click.Context) -> list[str]:
    try:
        return list(_project(context)[1])
    except Refused:
        # Help must work in a project that cannot be read.
        return []


def plugin_command(context: click.Context, name: str, core: Iterable[str]) -> click.Command | None:
    if context.resilient_parsing and name not in command_names(context):
        return None
    app, entries = _project(context)
    if name in entries:
        return _as_click_command(entries[name])
    meant = closest(name, [*core, *entries])
    unread = [
        phrase(
            "The plugin {plugin} is unavailable: {reasons}", plugin=entry["id"], reasons=entry["reasons"][0]
        )
        for entry in app.plugins()
        if entry["version"] is None
    ]
    unknown = phrase('No such command "{name}".', name=name)
    told = joined(" ", (unknown, did_you_mean(meant))) if meant else unknown
    raise click.UsageError(joined("\n    ", (told, *unread)), context)


def _as_click_command(entry: CommandEntry) -> click.Command:
    shape = declared_shape(entry["input"])
    offered = {
        f"input_{position}": name
        for position, name in enumerate(shape.names)
        if _OPTION_NAME.fullmatch(name) and name.replace("_", "-") not in _TAKEN_OPTIONS
    }

    @click.command(
        entry["name"],
        help=entry["description"],
        params=[_option(key, name, shape) for key, name in offered.items()],
    )
    @run_options
    @pass_invocation
    def command(invocation: Invocation, /, **options: Unpack[RunOptions]) -> int:
        values = {name: options.get(key) for key, name in offered.items()}
        named = [f"{name}={as_text(value)}" for name, value in values.items() if value is not None]
        given = given_inputs(invocation, {**options, "assignments": [*options["assignments"], *named]})
        shows = err if options["as_json"] else out
        console = Console(err, verbose=options["verbose"], quiet=True, prints=shows)
        ui = TerminalUi(console, shows)
        if entry["hosts"]:
            return _host(invocation, entry["name"], shape, given, ui, options)

        def on_event(event: EventJson) -> None:
            ui.has_shown |= event.get("audience") == "user"

        def start(app: App) -> Awaitable[Any]:
            return app.start_command(entry["name"], given, ui=ui, on_event=on_event)

        result = follow(invocation, start, console, options)
        # A command that has spoken for itself needs no dump of its output.
        if ui.has_shown and not options["as_json"]:
            return EXIT_CODES[result.status]
        return show_result(out, result, options["as_json"])

    return command


def _option(key: str, name: str, shape: Shape) -> click.Option:
    field, flag = shape.field(name), name.replace("_", "-")
    default = None if field.secret else shape.defaults.get(name)
    need = (
        f"  [{tr('required')}]"
        if name in shape.required
        else ""
        if default is None
        else f"  [{tr('default: {default}', default=as_text(default))}]"
    )
    about = say(field.keyword("description") or field.keyword("title") or "") + need
    if type_name(field) == "boolean":
        return click.Option([f"--{flag}/--no-{flag}", key], default=None, help=about)
    metavar = type_name(field).replace(" ", "") if field.keyword("enum") else name.upper()
    return click.Option([f"--{flag}", key], metavar=metavar, help=about)


def _host(
    invocation: Invocation, name: str, shape: Shape, given: Given, ui: TerminalUi, options: RunOptions
) -> int:
    """The first signal stops the command, and the second ends its grace period."""
    # Before any autostart service can act.
    inputs = App(config=options["config"]).check_command(name, given)
    autostart = not any(value and shape.field(key).keyword(_STARTS_NOTHING) for key, value in inputs.items())

    async def work(app: App) -> RunResult:
        def hurry_runs() -> None:
            for run in app.runtime.runs.values():
                run.cancel()

        command = await app.start_command(name, inputs, ui=ui)
        invocation.on_signal(command.cancel)
        try:
            return await command.wait()
        finally:
            # Closing waits for the runs in flight, so a further signal is for them.
            invocation.on_signal(hurry_runs)

    invocation.catch_output()
    try:
        result = invocation.use(
            work, one_shot=False, autostart=autostart, config=options["config"], runs_dir=options["runs_dir"]
        )
    except click.Abort:
        # Stopped while its services were starting.
        return 0
    if result.error:
        err.line(
            result.error["traceback"]
            if options["verbose"]
            else tr("{name} failed: {error}", name=name, error=result.error["message"])
        )
    return show_result(out, result, options["as_json"])
