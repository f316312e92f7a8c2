"""The `fst` group: global options, finding a command, and turning its end into an exit code."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import cast

import click

from fishtools_sdk import __version__
from fishtools_sdk.words import ENGLISH, process_language, tr

from ..errors import CleanupFailed, Refused, message_of, phrase, refusal
from ..host.signals import CANCELLED
from ..install import bundle
from ..project import Project
from .context import TYPED_IN, Invocation, no_host_option
from .descriptors import descriptors
from .leaving import end_plugins_processes
from .streams import Stream, err, out

# Each command's module, which is imported only when it is used.
_COMMANDS = {
    "init": "starting",
    "run": "running",
    "call": "running",
    "resume": "running",
    "stop": "answering",
    "answer": "answering",
    "logs": "logs",
    "diff": "diff",
    "workflow": "workflows",
    "plugin": "plugins",
    "service": "services",
    "maintenance": "services",
    "host": "background.commands",
    "pack": "packing",
    "doctor": "doctor",
    "find": "finding",
    "completion": "starting",
}


def _refuse_repeats(command: click.Command, context: click.Context, arguments: list[str]) -> None:
    """click keeps only the last value of an option. This looks at a command, and at those below it."""
    # Resilient, so that other mistakes are left to the real parse.
    lenient = click.Context(command, context.parent, context.info_name, resilient_parsing=True)
    _, rest, given = command.make_parser(lenient).parse_args(list(arguments))
    seen = set()
    for option in given:
        if isinstance(option, click.Option) and not option.multiple:
            # A flag says the same each time, unless it has a --no- form.
            if option in seen and (option.secondary_opts or not option.is_flag):
                name = "/".join([max(option.opts, key=len), *option.secondary_opts])
                raise click.UsageError(
                    phrase("{name} is given more than once, and takes one value.", name=name), context
                )
            seen.add(option)
    # The top group finds its commands only after -C has taken effect.
    is_inner_group = isinstance(command, click.Group) and context.parent and rest
    if is_inner_group and (below := cast(click.Group, command).get_command(context, rest[0])):
        _refuse_repeats(below, click.Context(below, context, rest[0]), rest[1:])


def _translated(command: click.Command | None) -> click.Command | None:
    if command and process_language() != ENGLISH:
        from .translated_click import translate_help

        translate_help(command)
    return command


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            _refuse_repeats(self, ctx, args)
        return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_repeats(command, click.Context(command, ctx, name), rest)
        return name, command, rest

    def list_commands(self, ctx: click.Context) -> list[str]:
        from .commands import command_names

        return [*_COMMANDS, *(name for name in command_names(ctx) if name not in _COMMANDS)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            from .commands import plugin_command

            return _translated(plugin_command(ctx, cmd_name, _COMMANDS))
        command: click.Command = getattr(import_module(f"{__package__}.{_COMMANDS[cmd_name]}"), cmd_name)
        return _translated(command)


def _change_directory(context: click.Context, _: click.Parameter, directory: str | None) -> str | None:
    if directory and not context.resilient_parsing:
        with suppress(OSError):
            context.meta[TYPED_IN] = os.getcwd()
        os.chdir(directory)
        os.environ["PWD"] = os.getcwd()
    return directory


def _choose_project(folder: str | None) -> str | None:
    """The choice is made at its first use, so that it follows -C, and `--version` makes no workspace."""
    running = bundle.running()

    def open_chosen() -> Project:
        if running:
            from ..pack.workspace import open_workspace

            return open_workspace(running, folder, err.line)
        if not os.path.isdir(folder or ""):
            raise refusal("project.not-folder", "{folder} is not a folder", folder=folder)
        return Project(Path(folder or "").resolve())

    Project.chosen = functools.cache(open_chosen) if running or folder else None
    return folder


@click.group(
    cls=_Commands, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.option(
    "-C",
    "directory",
    type=click.Path(exists=True, file_okay=False),
    metavar="DIR",
    is_eager=True,
    callback=_change_directory,
    help="Act as if fst had been started there.",
)
@click.option(
    "--workspace",
    metavar="DIR",
    is_eager=True,
    callback=lambda context, parameter, folder: _choose_project(folder),
    help="The project to use. In a bundle, where its workflows, settings and records are kept.",
)
@click.option(
    "--runs-dir", metavar="DIR", help="With no command, the records that the workbench shows and keeps."
)
@click.option("--maintenance", is_flag=True, help="Do the command in maintenance mode.")
@no_host_option
@click.version_option(__version__, message="fst %(version)s")
@click.pass_context
def fst(
    context: click.Context,
    directory: str | None,
    workspace: str | None,
    runs_dir: str | None,
    maintenance: bool,
) -> None:
    """Fishtools runs workflows of typed plugin actions, and keeps a record of every run."""
    chosen = (("-C", directory), ("--workspace", workspace))
    context.obj = Invocation(maintenance, [word for pair in chosen if pair[1] for word in map(str, pair)])
    if context.invoked_subcommand == "init" and bundle.running():
        raise refusal(
            "cli.bundle-project",
            "A bundle's project is its workspace. To start another, give --workspace DIR",
        )
    if context.invoked_subcommand is not None:
        if runs_dir is not None:
            raise click.UsageError(phrase("--runs-dir goes after the command."))
        return
    if out.is_terminal and sys.stdin and sys.stdin.isatty() and not bundle.is_read_only():
        from ..app.application import App
        from ..tui import open_workbench

        project = App(autostart=True, runs_dir=runs_dir)
        # The workbench hands descriptors 1 and 2 back while a plugin's thread may be writing a secret to them.
        descriptors.guard(project.runtime.services.maskers)
        descriptors.begin()
        code = open_workbench(project, out.fileno())
        if project.runtime.has_cut_work_short:
            end_plugins_processes()
        context.exit(code)
    out.line(context.get_help())


def execute(arguments: list[str]) -> int:
    """Run one command line, and return its exit code."""

    def perform() -> int | None:
        # --help lists plugins' commands before any other option is read.
        _choose_project(None)
        if process_language() != ENGLISH:
            from .translated_click import translate_click

            # click's errors come as finished text, and --json has to give the English.
            translate_click(errors="--json" not in arguments)
            _translated(fst)
        code: int | None = fst.main(arguments, "fst", standalone_mode=False, windows_expand_args=False)
        return code

    return exit_code(perform, arguments, out, err)


def exit_code(perform: Callable[[], int | None], arguments: list[str], out: Stream, err: Stream) -> int:
    """Whatever ends a command early is told on these streams."""

    def refuse(refused: Refused) -> int:
        if "--json" in arguments:
            out.json(refused.as_json())
        err.line(str(refused))
        return 2

    try:
        code = perform()
    except click.exceptions.NoArgsIsHelpError as error:
        err.line(error.format_message())
        return 2
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "fst"
        hint = phrase('See "{command} --help".', command=command)
        return refuse(refusal("cli.usage", "{reason}", reason=error.format_message(), hint=hint))
    except Refused as refused:
        return refuse(refused)
    except (click.Abort, KeyboardInterrupt):
        err.line(phrase("Cancelled."))
        return CANCELLED
    except Exception as error:
        if {"-v", "--verbose"} & set(arguments):
            raise
        err.line(
            str(error)
            if isinstance(error, CleanupFailed)
            else tr("{name} failed: {error}", name="fst", error=message_of(error))
        )
        return 1
    if out.failure:
        err.line(phrase("Cannot write the result: {reason}", reason=out.failure.strerror))
        return code or 1
    return code or 0
