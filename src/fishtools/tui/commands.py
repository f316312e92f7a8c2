"""The slash commands. Each screen is imported when it is first opened."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from .lines import Line, heading, paragraph, styled
from .page import in_thread

if TYPE_CHECKING:
    from .workbench import Workbench

Handler = Callable[["Workbench", list[str]], Awaitable[None]]


class Command(NamedTuple):
    """`takes` names the kinds of entry that complete its argument."""

    name: str
    summary: str
    handler: Handler
    usage: str
    takes: tuple[str, ...]
    needs_argument: bool
    changes: bool


COMMANDS: dict[str, Command] = {}


def _command(
    summary: str, usage: str = "", *takes: str, needs_argument: bool = False, changes: bool = False
) -> Callable[[Handler], None]:
    def register(handler: Handler) -> None:
        name = "/" + handler.__name__.strip("_")
        COMMANDS[name] = Command(name, summary, handler, usage, takes, needs_argument, changes)

    return register


@_command("Run a workflow or an action", "WORKFLOW [NAME=VALUE …]", "workflow", "action", needs_argument=True)
async def _run(bench: Workbench, arguments: list[str]) -> None:
    await bench.launcher.run(arguments[0], arguments[1:])


@_command("Edit a workflow's steps; rename, copy or delete one", "[WORKFLOW]", "workflow", changes=True)
async def _steps(bench: Workbench, arguments: list[str]) -> None:
    from .library import WorkflowsPage, edit

    await (edit(bench, arguments[0]) if arguments else bench.push_screen(WorkflowsPage()))


@_command("Build a new workflow", "[ID]", changes=True)
async def _new(bench: Workbench, arguments: list[str]) -> None:
    from .library import create

    await create(bench, *arguments[:1])


@_command("Start a workflow from a template", changes=True)
async def _templates(bench: Workbench, arguments: list[str]) -> None:
    from .library import TemplatesPage

    await bench.push_screen(TemplatesPage())


async def _folder_of(bench: Workbench, run: str) -> Path:
    return Path((await in_thread(lambda: bench.project.history.find(run)))["runDir"])


@_command("Watch, stop or resume a run", "[RUN_ID | last]")
async def _runs(bench: Workbench, arguments: list[str]) -> None:
    from .history import RunsPage
    from .run_page import RunPage

    folder = await _folder_of(bench, arguments[0]) if arguments else None
    await bench.push_screen(
        RunPage(folder, bench.watched(folder.name)) if folder else RunsPage(records=False)
    )


@_command("Read the records of past runs; set retention", "[RUN_ID | last]")
async def _logs(bench: Workbench, arguments: list[str]) -> None:
    from .history import RecordPage, RunsPage

    folder = await _folder_of(bench, arguments[0]) if arguments else None
    await bench.push_screen(RecordPage(folder) if folder else RunsPage(records=True))


@_command("Edit a plugin's settings", "PLUGIN", "plugin", needs_argument=True, changes=True)
async def _config(bench: Workbench, arguments: list[str]) -> None:
    from .plugins import configure

    await configure(bench, arguments[0])


@_command("Add and remove plugins; maintenance mode", changes=True)
async def _plugins(bench: Workbench, arguments: list[str]) -> None:
    from .plugins import PluginsPage

    await bench.push_screen(PluginsPage())


@_command("See the graph of services, and their states")
async def _services(bench: Workbench, arguments: list[str]) -> None:
    from .services import ServicesPage

    await bench.push_screen(ServicesPage())


@_command("See the triggers, with their next and last runs")
async def _triggers(bench: Workbench, arguments: list[str]) -> None:
    from .reports import ReportsPage

    await bench.push_screen(ReportsPage())


@_command("Make a bundle for an offline machine", "[WORKFLOW …]", "workflow", changes=True)
async def _pack(bench: Workbench, arguments: list[str]) -> None:
    from .packing import PackPage

    await bench.push_screen(PackPage(arguments))


@_command("Clear the panel of all but the live runs")
async def _clear(bench: Workbench, arguments: list[str]) -> None:
    bench.home.clear()


@_command("List the commands and keys")
async def _help(bench: Workbench, arguments: list[str]) -> None:
    from .dialogs import Notice

    def entry(name: str, about: str) -> Line:
        return styled((f" {name:<12} ", "cyan"), about)

    keys = {
        "Tab": "Show the workflows and actions, or complete a command",
        "Ctrl+O": "Show or fold the inputs, outputs and logs of all runs",
        "↑ ↓ PgUp": "Scroll, as does the wheel",
        "?": "List the keys of any other screen",
        "Ctrl+C": "Quit",
    }
    lines: list[Line] = [
        *paragraph("Type plain words to find a workflow, an action or a template."),
        heading("Commands"),
    ]
    lines += [entry(command["name"], command["title"]) for command in bench.home.menu.commands]
    lines += [heading("Keys"), *(entry(*pair) for pair in keys.items())]
    await bench.push_screen(Notice("Help", lines))


@_command("Leave the workbench")
async def _quit(bench: Workbench, arguments: list[str]) -> None:
    await bench.action_quit()
