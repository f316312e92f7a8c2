"""`fst host start`, `stop` and `status`."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from fishtools_sdk.words import phrase, say, term, tr

from ...app.application import App
from ...errors import refusal
from ...records.text import duration, padded
from ...values import seconds
from ..context import Invocation, WordedOption, config_option, json_option, pass_invocation
from ..streams import out

if TYPE_CHECKING:
    from .server import HostReport

_USUAL_IDLE = "1h"
_NONE_IS_UP = phrase("No background host is running.")


@click.group()
def host() -> None:
    """Keep plugins and services alive from one command to the next."""


def _idle_seconds(idle: str | None, stays: bool) -> float | None:
    if idle == "never" or (idle is None and stays):
        return None
    if not (length := seconds(idle or _USUAL_IDLE)):
        raise refusal("cli.idle", '--idle "{idle}" is not a duration. Write 30s, 5m, 2h or never', idle=idle)
    return length


@host.command()
@click.option(
    "--idle",
    cls=WordedOption,
    metavar="DURATION",
    help=phrase("End after this long without a run. By default, {usual_idle}.", usual_idle=_USUAL_IDLE),
)
@click.option(
    "--vary",
    "varying",
    multiple=True,
    metavar="NAME",
    help="A variable on which no plugin or service depends. Repeat it for more.",
)
@click.option("--triggers", is_flag=True, help="Also fire the triggers, and stay up unless --idle is given.")
@click.option("--web", is_flag=True, help="Also serve the web page, and stay up unless --idle is given.")
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="PORT", help="The page's port, as for `fst web`."
)
@config_option
@click.option("--foreground", is_flag=True, help="Be the host, as a service manager needs.")
@json_option
@pass_invocation
def start(
    invocation: Invocation,
    /,
    idle: str | None,
    varying: Sequence[str],
    triggers: bool,
    web: bool,
    port: int | None,
    config: str | None,
    foreground: bool,
    as_json: bool,
) -> None:
    """Start a background host for this project and user. `run`, `call` and `resume` then go through it."""
    from .options import HostOptions

    if port is not None and not web:
        raise click.UsageError(phrase("--port goes with --web."))
    if varying and (triggers or web):
        raise click.UsageError(
            phrase("--vary does not go with --triggers or --web, whose runs would get a command's value.")
        )
    length, app = _idle_seconds(idle, triggers or web), App(config=config)
    options = HostOptions(length, tuple(varying), triggers, web, port, config and os.path.abspath(config))
    app.runtime.read_plugins()
    if sys.platform != "linux":
        message = phrase("A background host needs Linux, so each command runs by itself.")
        return out.json({"running": False}) if as_json else out.line(message)
    from . import life

    words = [
        *(["--idle", idle] if idle else []),
        *(word for name in varying for word in ("--vary", name)),
        *(["--triggers"] if triggers else []),
        *(["--web"] if web else []),
        *([] if port is None else ["--port", str(port)]),
        *(["--config", options.config] if options.config else []),
    ]
    if foreground:
        return life.be_host(invocation, app.project, words, options)
    report = life.ask(app.root, "host-status")
    is_new = report is None or report["stopping"]
    if report is None or is_new:
        report = life.start_host(app.project, words)
    elif words:
        raise refusal(
            "host.running",
            "A background host is running already, as process {pid}",
            pid=report["pid"],
            hint='To give it other options, end it first with "fst host stop".',
        )
    if as_json:
        return out.json({"running": True, **report})
    pid, ending = report["pid"], _ending(report)
    if is_new:
        out.line(tr("Started a background host, as process {pid}. {ending}", pid=pid, ending=ending))
    else:
        out.line(
            tr("A background host is running already, as process {pid}. {ending}", pid=pid, ending=ending)
        )
    _show_page(report)


def _show_page(report: HostReport) -> None:
    # A host of an earlier version reports no such field.
    if page := report.get("web"):
        out.line(page)


def _ending(report: HostReport) -> str:
    if report["stopping"]:
        return phrase("It ends when its runs have.")
    if report["idleSeconds"] is None:
        return phrase('It stays until "fst host stop".')
    return tr("It ends after {time} without a run.", time=duration(report["idleSeconds"] * 1000))


@host.command()
@click.option("--force", is_flag=True, help="Cancel its runs, and kill it if it does not end.")
def stop(force: bool) -> None:
    """End the background host, once its runs have ended."""
    if sys.platform != "linux":
        return out.line(_NONE_IS_UP)
    from .life import stop_host

    out.line(stop_host(App().project, force=force) or _NONE_IS_UP)


@host.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether a background host is running, and what it holds."""
    report = None
    if sys.platform == "linux":
        from .life import report_of_host

        report = report_of_host(App().root)
    if as_json:
        return out.json({"running": report is not None, **(report or {})})
    if report is None:
        return out.line(_NONE_IS_UP)
    out.line(
        tr(
            "A background host is running, as process {pid}. {ending}",
            pid=report["pid"],
            ending=_ending(report),
        )
    )
    rows = {
        tr("Triggers"): say(term("switch", "on") if report["triggers"] else term("switch", "off")),
        tr("Services"): ", ".join(report["services"]) or tr("none"),
        tr("Runs in flight"): ", ".join(report["runs"]) or tr("none"),
        tr("Runs made"): report["runsMade"],
        tr("Runs declined"): tr(
            "{count}, the last because {reason}", count=report["runsDeclined"], reason=report["lastDeclined"]
        )
        if report["lastDeclined"]
        else 0,
    }
    out.line(
        "\n".join(f"  {padded(tr('{heading}:', heading=name), 16)}{value}" for name, value in rows.items())
    )
    _show_page(report)
