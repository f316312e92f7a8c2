"""`fst run`, `fst call` and `fst resume`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, TypeVar, Unpack, cast

import click

from fishtools_sdk.words import phrase, tr

from ..app.application import App
from ..host.signals import CANCELLED
from ..runs.inputs import Given
from ..runs.run import Run, RunResult, attended_by
from .console import Console
from .context import (
    Invocation,
    complete_action,
    complete_run,
    complete_workflow,
    config_option,
    json_option,
    no_host_option,
    pass_invocation,
    runs_dir_option,
)
from .descriptors import descriptors
from .streams import Stream

if TYPE_CHECKING:
    from ..events import QuestionChanged
    from ..records.run_summary import ResultJson
    from ..runs.questions import OpenQuestion, Questions
    from .asking import TerminalQuestions

Command = TypeVar("Command", bound=Callable[..., Any])

EXIT_CODES = {"succeeded": 0, "stopped": 0, "failed": 1, "cancelled": CANCELLED}


class RunOptions(TypedDict):
    """What `run_options` adds to a command."""

    assignments: Sequence[str]
    input_file: str | None
    config: str | None
    runs_dir: str | None
    as_json: bool
    verbose: bool
    # The words after `--`, for a command that takes them.
    args: NotRequired[list[str] | None]
    quiet: NotRequired[bool]
    detach: NotRequired[bool]


quiet_option = click.option("-q", "--quiet", is_flag=True, help="Print nothing unless the run fails.")
detach_option = click.option(
    "--detach", is_flag=True, help="Start it apart from this terminal, and print its id."
)


no_cache_option = click.option("--no-cache", is_flag=True, help="Run the steps that have a cache too.")


def run_options(command: Command) -> Command:
    options = (
        click.option(
            "-i", "assignments", multiple=True, metavar="NAME=VALUE", help="An input. Repeat it for more."
        ),
        click.option(
            "--input", "input_file", type=click.Path(), metavar="FILE", help="Inputs, as YAML or JSON."
        ),
        config_option,
        runs_dir_option,
        json_option,
        click.option("-v", "--verbose", is_flag=True, help="Also show logs, process output and tracebacks."),
    )
    for option in reversed(options):
        command = option(command)
    return command


def given_inputs(invocation: Invocation, options: RunOptions) -> Given:
    ask = invocation.ask_secret if invocation.can_ask else None
    return Given(None, options["input_file"], options["assignments"], ask, options.get("args"))


class _TakesWords(click.Command):
    """What follows its argument and `--` becomes the option `args`. Any other extra word is still a mistake."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--", 1) if "--" in args[1:] else len(args)
        rest = super().parse_args(ctx, args[:cut])
        ctx.params["args"] = args[cut + 1 :] if cut < len(args) else None
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- WORDS]"]


def follow(
    invocation: Invocation,
    start: Callable[[App], Awaitable[Run]],
    console: Console,
    options: RunOptions,
) -> RunResult:
    """Start a run and see it to its end. The first signal cancels it, and the second ends its grace period."""

    async def work(app: App) -> RunResult:
        run: Run
        terminal: list[TerminalQuestions] = []

        def ask_here(questions: Questions, question: OpenQuestion) -> None:
            from .asking import TerminalQuestions

            terminal[:] = terminal or [TerminalQuestions(invocation, console, app.start_dir)]
            terminal[0].put(questions, question)

        def answer_hint(asked: QuestionChanged) -> str:
            from .hints import answer_hint

            return answer_hint(invocation, run.id, asked, options["runs_dir"])

        console.answer_hint = None if invocation.can_ask else answer_hint
        with attended_by(ask_here if invocation.can_ask else None):
            run = await start(app)
        console.follow(run.record)
        if not options.get("detach"):
            run.lend_input(console.lend)

        def cancel() -> None:
            if not run.done:
                console.say(
                    tr("Ending now.")
                    if run.cancelled
                    else phrase("Cancelling. Interrupt again to end at once.")
                )
                run.cancel()

        invocation.on_signal(cancel)
        try:
            return await run.wait()
        except BaseException:
            # A signal that came while the workflow was being checked.
            run.cancel()
            return await run.wait()

    invocation.catch_output()
    try:
        result = invocation.use(work, config=options["config"], runs_dir=options["runs_dir"])
    finally:
        descriptors.flush()
    console.summarise(cast("ResultJson", result.record))
    return result


def _perform(
    invocation: Invocation, start: Callable[[App, Given], Awaitable[Run]], options: RunOptions
) -> int:
    if (quiet := options.get("quiet", False)) and options["verbose"]:
        raise click.UsageError(phrase("--quiet does not go with --verbose."))
    console = Console(invocation.err, verbose=options["verbose"], silent=quiet)
    given = given_inputs(invocation, options)

    def starting(app: App) -> Awaitable[Run]:
        return start(app, given)

    if options.get("detach"):
        from .detaching import detached

        follow(
            invocation,
            detached(invocation, starting, options["runs_dir"], options["as_json"]),
            console,
            options,
        )
        return 0
    result = follow(invocation, starting, console, options)
    if result.status in ("failed", "cancelled") and any(
        step["status"] == "succeeded" for step in result.record["steps"]
    ):
        from .resume_hint import resume_hint

        invocation.err.line(resume_hint(invocation, result.run_dir, options["runs_dir"]))
    if quiet and not options["as_json"]:
        return EXIT_CODES[result.status]
    return show_result(invocation.out, result, options["as_json"])


def show_result(out: Stream, result: RunResult, as_json: bool) -> int:
    if as_json:
        out.json(result.record)
    elif result.record["output"]:
        from .results import drawn

        out.write(drawn(out, result.record["output"], result.record["display"]))
    return EXIT_CODES[result.status]


@click.command(cls=_TakesWords)
@click.argument("workflow", shell_complete=complete_workflow)
@run_options
@detach_option
@quiet_option
@no_host_option
@click.option("--dry-run", is_flag=True, help="Show the plan, its plugins and its services, and run nothing.")
@no_cache_option
@pass_invocation
def run(
    invocation: Invocation, /, workflow: str, dry_run: bool, no_cache: bool, **options: Unpack[RunOptions]
) -> int:
    """Run a workflow, by its id or its file."""
    if dry_run and options.get("detach"):
        raise click.UsageError(phrase("--detach does not go with --dry-run."))
    if dry_run:
        from .dry_run import show_plan

        plan = App(config=options["config"]).dry_run(
            workflow, given_inputs(invocation, options), cache=not no_cache
        )
        return show_plan(invocation.out, plan, options["as_json"])
    return _perform(invocation, lambda app, given: app.start(workflow, given, cache=not no_cache), options)


@click.command()
@click.argument("action", metavar="PLUGIN:ACTION", shell_complete=complete_action)
@run_options
@detach_option
@quiet_option
@no_host_option
@pass_invocation
def call(invocation: Invocation, /, action: str, **options: Unpack[RunOptions]) -> int:
    """Run one action, as a recorded run."""
    return _perform(invocation, lambda app, given: app.start_call(action, given), options)


@click.command(cls=_TakesWords)
@click.argument("run_id", shell_complete=complete_run)
@click.option(
    "--from",
    "start_at",
    multiple=True,
    metavar="STEP",
    help="Run this step again, and those that follow it. Repeat it for more.",
)
@click.option("--keep", is_flag=True, help="Take it that the other finished steps still stand.")
@click.option("--failed", is_flag=True, help="Also repeat the failures that were allowed or tolerated.")
@click.option("--again", is_flag=True, help="Resume a run that has been resumed before.")
@no_cache_option
@run_options
@detach_option
@quiet_option
@no_host_option
@pass_invocation
def resume(
    invocation: Invocation,
    /,
    run_id: str,
    start_at: tuple[str, ...],
    keep: bool,
    again: bool,
    no_cache: bool,
    failed: bool,
    **options: Unpack[RunOptions],
) -> int:
    """Continue a run that failed, was cancelled or was cut."""

    def start(app: App, given: Given) -> Awaitable[Run]:
        return app.start_resume(
            run_id, given, start_at=start_at, keep=keep, again=again, cache=not no_cache, failed=failed
        )

    return _perform(invocation, start, options)
