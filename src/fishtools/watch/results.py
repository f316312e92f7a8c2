"""What one step, or the whole run, was given and gave."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..errors import Refused
from ..records.presentation import present
from ..records.progress import Event, Progress
from ..records.text import harmless
from ..values import dump
from .tail import opened, parsed

_MOST_PRINTS = 50
_LONGEST_ERROR = 20_000
# The envelope comes first in a line, so its type is within this many bytes.
_HEAD = 120


def _events(path: Path, wanted: Callable[[bytes], bool]) -> Iterator[Event]:
    """`wanted` spares the parsing of most lines. It may let others through."""
    with opened(path) as file:
        for line in file:
            if wanted(line) and line.endswith(b"\n"):
                yield parsed([line], path)[0]


def read_values(path: Path, call_path: str) -> dict[str, Any]:
    """The call path "" stands for the run, whose prints are those of all its steps."""
    own = b'"callPath":' + dump(call_path)

    def wanted(line: bytes) -> bool:
        if b'"type":"log"' in line[:_HEAD]:
            return b'"audience":"user"' in line and (not call_path or own in line)
        return own in line if call_path else b'"type":"run.' in line[:_HEAD]

    progress, closing, printed = Progress(keep_inputs=True), {}, 0
    prints: deque[Event] = deque(maxlen=_MOST_PRINTS)
    for event in _events(path, wanted):
        if call_path and event.get("callPath") != call_path:
            continue
        progress.apply(event)
        if event.get("audience") == "user":
            prints.append({key: event[key] for key in ("callPath", "message", "data") if key in event})
            printed += 1
        elif event["type"].startswith("run."):
            closing = event
    said = {"prints": list(prints), "earlierPrints": printed - len(prints)}
    if not call_path:
        ending = {key: closing.get(key) for key in ("output", "display", "reason", "error")}
        others = closing.get("otherErrors", [])
        return {
            "status": progress.status,
            "input": progress.started["inputs"],
            **ending,
            "otherErrors": others,
        } | said
    if (step := progress.steps.get(call_path)) is None:
        raise Refused(f'The step "{call_path}" has not started in this run')
    kept = {key: getattr(step, key) for key in ("status", "input", "output", "display", "reason", "error")}
    return kept | {"otherErrors": []} | said


def presented(values: dict[str, Any]) -> dict[str, Any]:
    errors = filter(None, (values["error"], *values["otherErrors"]))
    return {
        "status": values["status"],
        "input": present(values["input"]) if values["input"] else None,
        "output": present(values["output"], values["display"]) if values["output"] else None,
        "reason": values["reason"] and _cut(values["reason"]),
        "errors": [
            {
                "callPath": error.get("callPath"),
                "message": _cut(error["message"]),
                "causes": [_cut(cause) for cause in error.get("causes") or ()],
                "details": present(error["details"]) if error.get("details") else None,
                "traceback": _cut(error.get("traceback") or ""),
            }
            for error in errors
        ],
        "prints": [
            {
                "callPath": said.get("callPath", ""),
                "message": present(said["message"]),
                "data": present(said["data"]) if "data" in said else None,
            }
            for said in values["prints"]
        ],
        "earlierPrints": values["earlierPrints"],
    }


def _cut(text: str) -> str:
    return harmless(text[:_LONGEST_ERROR]) + "…" * (len(text) > _LONGEST_ERROR)


def mentions(path: Path, text: str) -> bool:
    """Whether a record holds this text as one whole value."""
    needle = dump(text)
    with opened(path) as file:
        return any(needle in line for line in file)
