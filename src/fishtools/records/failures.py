"""A run's error in words, for every screen."""

from __future__ import annotations

from fishtools_sdk.words import say, tr

from ..events import RunError
from ..values import as_text
from .progress import Progress
from .redraws import last_frames
from .text import harmless

_QUOTED_LINES = 10
_LONGEST_DETAIL = 500


def trail(progress: Progress, workflow: str, error: RunError) -> str:
    """The way from the entry workflow down to what failed."""
    links = [workflow]
    for step in progress.trail(error.call_path) if error.call_path else ():
        own = step.name.removeprefix(progress.name_of(step.call_path.rpartition("/")[0])).removeprefix("/")
        links.append(own + (f" ({step.workflow})" if step.workflow else ""))
    links += [error.action] if error.action else []
    way = " > ".join(links)
    return harmless(tr("{step} on {worker}", step=way, worker=error.worker) if error.worker else way)


def explanation(progress: Progress, error: RunError, *, verbose: bool = False) -> str:
    text = say(error.message)
    for cause in map(say, error.causes or ()):
        if cause not in text:
            text += "\n" + tr("Caused by: {cause}", cause=cause)
    step = progress.steps.get(error.call_path or "")
    details = dict(error.details) if isinstance(error.details, dict) else {"details": error.details}
    logged = {"stdout": step.stdout, "stderr": step.stderr} if step else {}
    streams = {name: details.pop(name, logged.get(name)) or "" for name in ("stdout", "stderr")}
    for key, value in details.items():
        # Lists and mappings are for run.md and scripts; the message has said what they hold.
        if (
            (verbose or not isinstance(value, list | dict))
            and value is not None
            and (shown := as_text(value)) not in text
        ):
            text += f"\n{key}: {shown[:_LONGEST_DETAIL]}{'...' * (len(shown) > _LONGEST_DETAIL)}"
    said = text
    for name, stream in streams.items():
        last_lines = last_frames(str(stream)).rstrip().splitlines()[-_QUOTED_LINES:]
        if last_lines and "\n".join(last_lines) not in said:
            text += f"\n{tr('Last lines of {stream}:', stream=name)}\n" + "\n".join(
                f"  {line}" for line in last_lines
            )
    if verbose and error.traceback and error.was_raised:
        text += "\n" + error.traceback
    return text
