"""The slash commands. A page is imported when it is first opened: with the editor, they take 0.1 s."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Protocol

from fishtools_sdk.words import phrase

from ..errors import refusal
from .bench import Bench
from .home import Home
from .lines import Line, heading, paragraph, styled
from .menu import SlashCommand
from .page import in_thread


class CommandBench(Bench, Protocol):
    home: Home

    async def action_quit(self) -> None: ...


Handler = Callable[[CommandBench, list[str]], Awaitable[None]]

_DECLARED: list[tuple[SlashCommand, Handler]] = []


def slash_commands(bench: CommandBench) -> list[tuple[SlashCommand, Callable[[list[str]], Awaitable[None]]]]:
    """Each command, with the function that takes its arguments."""
    return [(command, partial(handler, bench)) for command, handler in _DECLARED]


def _command(
    summary: str, usage: str = "", *takes: str, needs_argument: bool = False
) -> Callable[[Handler], None]:
    def register(handler: Handler) -> None:
        name = "/" + handler.__name__.strip("_")
        _DECLARED.append((SlashCommand(name, summary, usage, takes, needs_argument), handler))

    return register


@_command(
    phrase("Run a workflow or an action"),
    phrase("WORKFLOW [NAME=VALUE …] [--no-cache]"),
    "workflow",
    "action",
    needs_argument=True,
)
async def _run(bench: Bench, arguments: list[str]) -> None:
    await bench.launcher.run(arguments[0], arguments[1:])


@_command(
    phrase("Edit a workflow's steps; rename, copy or delete one"),
    phrase("[WORKFLOW]"),
    "workflow",
)
async def _steps(bench: Bench, arguments: list[str]) -> None:
    from .library import WorkflowsPage, edit

    await (edit(bench, arguments[0]) if arguments else bench.open(WorkflowsPage()))


@_command(phrase("Build a new workflow"), "[ID]")
async def _new(bench: Bench, arguments: list[str]) -> None:
    from .library import create

    await create(bench, *arguments[:1])


@_command(phrase("Start a workflow from a template"))
async def _templates(bench: Bench, arguments: list[str]) -> None:
    from .library import TemplatesPage

    await bench.open(TemplatesPage())


async def _folder_of(bench: Bench, run: str) -> Path:
    return Path((await in_thread(lambda: bench.project.history.find(run)))["runDir"])


@_command(phrase("Watch, answer, stop or resume a run"), phrase("[RUN_ID | last]"))
async def _runs(bench: Bench, arguments: list[str]) -> None:
    await _open_runs(bench, arguments)


async def _open_runs(bench: Bench, arguments: list[str]) -> None:
    from .history import RunsPage
    from .run_page import RunPage

    folder = await _folder_of(bench, arguments[0]) if arguments else None
    await bench.open(RunPage(folder, bench.watched(folder.name)) if folder else RunsPage(records=False))


@_command(phrase("Answer a run that is waiting"), phrase("[RUN_ID]"))
async def _answer(bench: Bench, arguments: list[str]) -> None:
    if not arguments:
        runs = await in_thread(bench.project.runs)
        arguments = [run["runId"] for run in runs if run["status"] == "waiting"]
    if len(arguments) > 1:
        return await _open_runs(bench, [])
    if not arguments:
        raise refusal("tui.none-waiting", "No run is waiting for an answer")
    await bench.answer(arguments[0])


@_command(phrase("Read the records of past runs; set retention"), phrase("[RUN_ID | last]"))
async def _logs(bench: Bench, arguments: list[str]) -> None:
    from .history import RunsPage
    from .record_page import RecordPage

    folder = await _folder_of(bench, arguments[0]) if arguments else None
    await bench.open(RecordPage(folder) if folder else RunsPage(records=True))


@_command(phrase("Edit a plugin's settings"), phrase("PLUGIN"), "plugin", needs_argument=True)
async def _config(bench: Bench, arguments: list[str]) -> None:
    from .plugins import configure

    await configure(bench, arguments[0])


@_command(phrase("Add and remove plugins; maintenance mode"))
async def _plugins(bench: Bench, arguments: list[str]) -> None:
    from .plugins import PluginsPage

    await bench.open(PluginsPage())


@_command(phrase("See the graph of services, and their states"))
async def _services(bench: Bench, arguments: list[str]) -> None:
    from .services import ServicesPage

    await bench.open(ServicesPage())


@_command(phrase("See the triggers, with their next and last runs"))
async def _triggers(bench: Bench, arguments: list[str]) -> None:
    from .reports import ReportsPage

    await bench.open(ReportsPage())


@_command(phrase("Make a bundle for an offline machine"), phrase("[WORKFLOW …]"), "workflow")
async def _pack(bench: Bench, arguments: list[str]) -> None:
    from .packing import PackPage

    await bench.open(PackPage(arguments))


@_command(phrase("Clear the panel of all but the live runs"))
async def _clear(bench: CommandBench, arguments: list[str]) -> None:
    bench.home.clear()


@_command(phrase("List the commands and keys"))
async def _help(bench: CommandBench, arguments: list[str]) -> None:
    def entry(name: str, about: str) -> Line:
        return styled((f" {name:<12} ", "cyan"), about)

    keys = {
        "Tab": phrase("Show the workflows and actions, or complete a command"),
        "Ctrl+O": phrase("Show or fold the inputs, outputs and logs of all runs"),
        "↑ ↓ PgUp": phrase("Scroll, as does the wheel"),
        "?": phrase("List the keys of any other screen"),
        "Ctrl+C": phrase("Quit"),
    }
    lines: list[Line] = [
        *paragraph(phrase("Type plain words to find a workflow, an action or a template.")),
        heading(phrase("Commands")),
    ]
    lines += [entry(command["name"], command["title"]) for command in bench.home.menu.commands]
    lines += [heading(phrase("Keys")), *(entry(*pair) for pair in keys.items())]
    bench.notice(phrase("Help"), lines)


@_command(phrase("Leave the workbench"))
async def _quit(bench: CommandBench, arguments: list[str]) -> None:
    await bench.action_quit()
