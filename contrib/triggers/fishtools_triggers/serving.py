"""`fst serve`. The host's services do the work; this says what they do."""

from __future__ import annotations

import asyncio
import logging
import os
from logging.handlers import QueueHandler

from fishtools_sdk import ActionError, Application, Ui

from .ledger import log
from .settings import SERVICE


async def narrate(app: Application, ui: Ui) -> None:
    if problems := app.autostart_problems():
        raise ActionError("\n".join(problems))
    records: asyncio.Queue[logging.LogRecord] = asyncio.Queue()
    handler, level = QueueHandler(records), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        await ui.show(_opening(app))
        while True:
            await ui.show((await records.get()).getMessage())
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def _opening(app: Application) -> str:
    service = next(entry for entry in app.services() if entry["name"] == SERVICE)
    lines = [f"Serving {app.root}. Stop with Ctrl-C."]
    if app.maintenance_mode.status()["on"]:
        lines.append("The project is in maintenance mode. Its triggers start when that ends.")
    elif not any(host["pid"] == os.getpid() for host in service["hosts"]):
        lines.append("No trigger is configured. Those that you add to fishtools.yaml start at once.")
    elif service["reportedBy"] != os.getpid():
        lines.append("Another host fires the triggers. This one takes over when it ends.")
    else:
        for row in service["report"]:
            coming = f", next at {row['next']}" if row["next"] else ""
            missed = f", {row['missed']} missed so far" if row["missed"] else ""
            lines.append(f"  {row['trigger']} runs {row['workflow']}: {row['when']}{coming}{missed}")
    return "\n".join(lines)
