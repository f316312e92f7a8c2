"""A run's error in words, for every screen."""

from __future__ import annotations

from typing import Any

from ..values import as_text
from .progress import Progress
from .text import harmless

_STDERR_LINES = 10
_LONGEST_DETAIL = 500


def trail(progress: Progress, workflow: str, error: dict[str, Any]) -> str:
    """The way from the entry workflow down to what failed."""
    links = [workflow]
    for step in progress.trail(error["callPath"]) if error["callPath"] else ():
        links.append(step.call_path.rpartition("/")[2] + (f" ({step.workflow})" if step.workflow else ""))
    links += [error["action"]] * bool(error["action"])
    return harmless(" > ".join(links) + (f" on {error['worker']}" if "worker" in error else ""))


def explanation(progress: Progress, error: dict[str, Any], *, verbose: bool = False) -> str:
    text = str(error["message"])
    for cause in error["causes"]:
        if cause not in text:
            text += f"\nCaused by: {cause}"
    step = progress.steps.get(error["callPath"] or "")
    details = dict(error["details"]) if isinstance(error["details"], dict) else {"details": error["details"]}
    stderr = details.pop("stderr", step.stderr if step else "") or ""
    for key, value in details.items():
        # Lists and mappings are for run.md and scripts; the message has said what they hold.
        if (
            (verbose or not isinstance(value, list | dict))
            and value is not None
            and (shown := as_text(value)) not in text
        ):
            text += f"\n{key}: {shown[:_LONGEST_DETAIL]}{'...' * (len(shown) > _LONGEST_DETAIL)}"
    last_lines = harmless(str(stderr)).rstrip().splitlines()[-_STDERR_LINES:]
    if last_lines and "\n".join(last_lines) not in text:
        text += "\nLast lines of stderr:\n" + "\n".join(f"  {line}" for line in last_lines)
    if verbose and "Traceback" in error["traceback"]:
        text += "\n" + error["traceback"]
    return text
