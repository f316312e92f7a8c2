"""What every command shares: the global options, and a way to use the application."""

from __future__ import annotations

import asyncio
import signal
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from typing import Any, TypeVar

import click

from ..app.application import App
from ..errors import Refused
from ..host.signals import Signals, interrupting
from .descriptors import descriptors
from .leaving import end_plugins_processes
from .streams import catch_plugin_output, err, out

T = TypeVar("T")

# The key under which click's `meta` keeps the folder that -C has left.
TYPED_IN = "fishtools.typed_in"


class WordedOption(click.Option):
    """An option whose help is a phrase with values, of which click would keep only the English."""

    def __init__(self, *declarations: Any, help: str, **attributes: Any) -> None:
        super().__init__(*declarations, **attributes)
        self.help = help


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
runs_dir_option = click.option(
    "--runs-dir", metavar="DIR", help="Where run records are, instead of .fishtools/runs."
)
no_host_option = click.option(
    "--no-host", is_flag=True, expose_value=False, help="Make the run here, even if a background host is up."
)
config_option = click.option(
    "--config", metavar="FILE", help="Plugin settings to lay over the project's, for this command."
)


class Invocation:
    """One command line. `place` are the options that chose the project, as they were typed.

    The background host serves several at once, so `run`, `call` and `resume` reach their user only through this.
    """

    def __init__(self, maintenance: bool = False, place: Sequence[str] = ()) -> None:
        self.maintenance = maintenance
        self.place = place
        self.out = out
        self.err = err
        self._signals: Signals | None = None
        self._app: App | None = None

    @property
    def can_ask(self) -> bool:
        return sys.stdin is not None and sys.stdin.isatty() and self.err.is_terminal

    def ask_secret(self, name: str) -> str:
        import getpass

        from .background.typed import typed_secrets

        if name in typed_secrets:
            return typed_secrets.pop(name)
        try:
            with interrupting():
                return getpass.getpass(f"{name}: ")
        except (EOFError, KeyboardInterrupt):
            raise click.Abort from None

    async def read_line(self, label: str, secret: bool) -> str | None:
        """A line that is typed at the terminal, or None at the end of its input. It can be cancelled.

        What was typed before the label was shown does not count.
        """
        from .prompts import read_line

        return await read_line(label, secret, fresh=True)

    def on_signal(self, handler: Callable[[], object]) -> None:
        """From here on a signal calls this, and does not cancel the work of `use`."""
        assert self._signals
        self._signals.handler = handler

    def catch_output(self) -> None:
        """Keep what plugins write away from the results."""
        catch_plugin_output(self.mask)

    def mask(self, text: str) -> str:
        """Mask the secrets that the open project knows."""
        return self._app.runtime.mask(text) if self._app else text

    def use(self, work: Callable[[App], Awaitable[T]], *, one_shot: bool = True, **options: Any) -> T:
        """Open the project, do some work, and close it. A signal cancels the work."""
        from ..runs.calls import RunCalls

        async def whole() -> T:
            self._app = App(one_shot=one_shot, **options)
            descriptors.guard(self._app.runtime.services.maskers)
            self._app.runtime.on_new_masker = descriptors.follow
            async with self._app as app:
                if not self.maintenance:
                    return await work(app)
                async with app.maintenance():
                    return await work(app)

        def note_interrupt(number: int) -> None:
            if number == signal.SIGINT:
                RunCalls.interrupt_all()

        # Not asyncio.run, which would wait for ever for a call that was abandoned.
        loop = asyncio.new_event_loop()
        task = loop.create_task(whole())
        with closing(loop), Signals(loop, task.cancel, note_interrupt) as self._signals:
            try:
                return loop.run_until_complete(task)
            except asyncio.CancelledError:
                raise click.Abort from None
            finally:
                descriptors.begin_if_any_secret()
                if self._app and self._app.runtime.has_cut_work_short:
                    end_plugins_processes()
                if leftovers := asyncio.all_tasks(loop):
                    for leftover in leftovers:
                        leftover.cancel()
                    loop.run_until_complete(asyncio.wait(leftovers, timeout=0.2))
                    loop.set_exception_handler(lambda loop, context: None)


pass_invocation = click.make_pass_decorator(Invocation, ensure=True)


def completer(
    names: Callable[[App], list[str]],
) -> Callable[[click.Context, click.Parameter, str], list[Any]]:
    """Shell completion from the project's catalog."""

    def complete(context: click.Context, _: click.Parameter, typed: str) -> list[Any]:
        try:
            found = names(App(context.find_root().params.get("directory") or None))
        except Refused:
            return []
        return [name for name in found if name.startswith(typed)]

    return complete


complete_workflow = completer(lambda app: [entry["id"] for entry in app.workflows()])
complete_plugin = completer(lambda app: [entry["id"] for entry in app.plugins()])
complete_action = completer(
    lambda app: [f"{entry['id']}:{name}" for entry in app.plugins() for name in entry["actions"]]
)
complete_run = completer(lambda app: [run["runId"] for run in app.runs()])
