"""Starts workflows on a schedule, on file changes, on a webhook, or after another workflow's run."""

from collections.abc import AsyncIterator
from typing import Annotated, Any, TypedDict

from fishtools_sdk import Application, Inject, Plugin, Schema, Scope, Ui, __version__

from .settings import PLUGIN, SERVICE, Settings

plugin = Plugin(
    PLUGIN,
    version=__version__,
    description="Start workflows by the clock, on file changes, on a webhook or after another run.",
    config=Settings,
)

App = Annotated[Application, Inject("fishtools.app")]


class History(TypedDict):
    events: list[dict[str, Any]]


@plugin.provides(SERVICE, autostart="triggers")
async def schedule(config: Settings, app: App, scope: Scope) -> AsyncIterator[None]:
    """Triggers"""
    from .candidacy import standing

    async with standing(config, app, scope):
        yield


@plugin.command("serve", hosts=True)
async def serve(app: App, ui: Ui) -> None:
    """Fire this project's triggers until stopped."""
    from .serving import narrate

    await narrate(app, ui)


@plugin.action(read_only=True, tags=["cron", "schedule", "missed", "skipped"])
def history(app: App, trigger: str | None = None, limit: Annotated[int, Schema(minimum=1)] = 50) -> History:
    """List what triggers have started, skipped and missed.

    Args:
        trigger: Only this trigger's events.
        limit: How many of the newest events to give.
    """
    from .ledger import read_history

    events = read_history(app.facilities(PLUGIN).state_folder())
    return {"events": [event for event in events if trigger in (None, event["trigger"])][-limit:]}
