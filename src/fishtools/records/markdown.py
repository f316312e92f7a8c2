"""run.md: the events, for people. Logged text is escaped, or stands in fences that it cannot close."""

from __future__ import annotations

import re
from typing import Any

from ..values import encode
from .escaping import LONGEST_VALUE, fence_for, inline
from .failures import explanation
from .progress import CLOSING, Event, Progress, StepState
from .text import duration, harmless

LONGEST_LOG = 64 * 1024
MOST_ITEMS = 100
MOST_ROWS = 2000

_LATE_ITEM = re.compile(rf"\[\d{{{len(str(MOST_ITEMS))},}}\]")


def _pointer(seq: int) -> str:
    return f"\nCut here; event {seq} of events.jsonl has all of it.\n"


def _block(label: str, text: str, language: str, seq: int, limit: int = LONGEST_VALUE) -> str:
    cut = _pointer(seq) if len(text) > limit else ""
    text = text[:limit]
    if not text.isprintable():
        text = harmless(text).rstrip("\n")
    fence = fence_for(text)
    return f"\n{label}\n\n{fence}{language}\n{text}\n{fence}\n{cut}"


def _value(label: str, value: Any, seq: int) -> str:
    return _block(label, encode(value), "json", seq) if value else f"\n{label.removesuffix(':')}\n"


def _error(label: str, error: dict[str, Any], seq: int) -> str:
    lines = [error["message"], *(f"Caused by: {cause}" for cause in error.get("causes", ()))]
    text = _block(label, "\n".join(lines), "text", seq)
    if error.get("details"):
        text += _value("Details:", error["details"], seq)
    if "Traceback" in (error.get("traceback") or ""):
        text += _block("Traceback:", error["traceback"], "text", seq, 4 * LONGEST_VALUE)
    return text


class RunMarkdown:
    """Turns each event into the text to append."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        # The fence of a block of output that the next chunk may continue, and whose output it is.
        self._fence = ""
        self._writer: tuple[str, str] | None = None
        self._mid_line = False
        self._logged: dict[str, int] = {}

    def render(self, event: Event, step: StepState | None) -> str:
        kind = event["type"]
        if kind == "log":
            return self._log(event)
        if kind.startswith("step.") and step:
            text = self._step(event, step)
        elif kind.startswith("service."):
            text = self._service(event)
        else:
            text = "" if kind.startswith("workflow.") else self._run(event)
        return self._end_block() + text if text and self._fence else text

    def _step(self, event: Event, step: StepState) -> str:
        kind, path, seq = event["type"], step.call_path, event["seq"]
        if kind == "step.retrying":
            label = f"`{path}` failed attempt {event['attempt']} of {event['attempts']}:"
            return _block(label, event["error"]["message"], "text", seq)
        if self._logged and kind in CLOSING:
            self._logged.pop(path, None)
        if step.status != "failed" and "[" in path and _LATE_ITEM.search(path):
            first_hidden = step.index == MOST_ITEMS and kind == "step.started"
            return f"\nFrom `{path}` on, only items that fail are shown here.\n" if first_hidden else ""
        if kind == "step.dispatched":
            return f"\n`{path}` runs on the worker {inline(event['worker'])}.\n"
        if kind in ("step.started", "step.skipped"):
            what = step.action or inline(step.what)
            heading = f"\n## `{path}` {inline(step.title) + ' ' if step.title else ''}({what})\n"
            if kind == "step.skipped":
                return f"{heading}\nSkipped: its condition is false.\n"
            if "branch" in event:
                return f"{heading}\nTakes the `{event['branch']}` side.\n"
            if step.items is not None:
                return f"{heading}\nItems: {step.items}\n"
            return heading + (_value("Input:", event["input"], seq) if event.get("input") else "")
        label = f"`{path}` **{step.status}** " + (
            "in an earlier run" if step.reused else _after(step.duration_ms)
        )
        if step.error and step.error["callPath"] == path:
            return _error(f"{label}{', which is allowed' if step.allowed else ''}:", step.error, seq)
        if step.kind == "stop" and step.reason:
            return _block(f"{label}:", step.reason, "text", seq)
        return _value(f"{label}:", step.output if step.kind in ("action", "workflow") else None, seq)

    def _log(self, event: Event) -> str:
        path, stream, seq = event.get("callPath", ""), event.get("stream"), event["seq"]
        who = f"`{path}`" if path else "The run"
        if event.get("audience") == "user":
            text = _block(f"{who} prints:", event["message"], "text", seq, LONGEST_LOG)
            if event.get("data"):
                text += self._drawn("With:", event["data"], None, seq)
            return self._end_block() + text
        room = LONGEST_LOG - self._logged.get(path, 0)
        if room < 0 or ("[" in path and _LATE_ITEM.search(path)):
            return ""
        message = event["message"]
        if not stream:
            message += f" {encode(event['data'])}\n" if "data" in event else "\n"
        self._logged[path] = self._logged.get(path, 0) + len(message)
        text = self._append(who, inline(stream or "log"), harmless(message[:room]))
        if len(message) > room:
            text += f"{self._end_block()}\nCut here; events.jsonl has the rest, from event {seq} on.\n"
        return text

    def _append(self, who: str, stream: str, text: str) -> str:
        fence, opening = fence_for(text), ""
        # Backticks at the start could join those that ended the last chunk.
        may_close = len(fence) > len(self._fence) or (self._mid_line and text.startswith("`"))
        if self._writer != (who, stream) or may_close:
            opening = f"{self._end_block()}\n{who} {stream}:\n\n{fence}text\n"
            self._fence, self._writer = fence, (who, stream)
        if text:
            self._mid_line = not text.endswith("\n")
        return opening + text

    def _end_block(self) -> str:
        closing = ("\n" if self._mid_line else "") + self._fence + "\n" if self._fence else ""
        self._fence, self._writer, self._mid_line = "", None, False
        return closing

    def _service(self, event: Event) -> str:
        label = f"Service `{event['service']}` **{event['type'].removeprefix('service.')}**"
        return _error(f"{label}:", event["error"], event["seq"]) if "error" in event else f"\n{label}\n"

    def _run(self, event: Event) -> str:
        seq = event["seq"]
        if event["type"] == "run.started":
            text = f"# {inline(event.get('title') or event['workflow'])}\n\n"
            text += f"Run `{event['runId']}` of `{event['workflow']}`, started {event['time']}"
            text += f", triggered by {inline(event['trigger']['name'])}" if "trigger" in event else ""
            text += f", resuming `{event['resumedFrom']}`.\n" if "resumedFrom" in event else ".\n"
            return text + (_value("Inputs:", event["inputs"], seq) if event["inputs"] else "")
        text = f"\n## Result\n\nThe run **{self._progress.status}** {_after(event['durationMs'])}.\n"
        if event.get("reason"):
            text += _block("Reason:", event["reason"], "text", seq)
        for error in filter(None, (event.get("error"), *event.get("otherErrors", ()))):
            place = f" in `{error['callPath']}`" if error["callPath"] else ""
            # A step's traceback stands with that step.
            text += _error(
                f"Error{place}:", {"message": explanation(self._progress, error)} if place else error, seq
            )
        if event.get("output"):
            text += self._drawn("Output:", event["output"], event.get("display"), seq)
        return text + self._table()

    def _drawn(self, label: str, value: Any, schema: dict[str, Any] | None, seq: int) -> str:
        """A value by its shape. A step's own values stay JSON, which keeps the cost of a step flat."""
        from .markup import Drawing
        from .presentation import present

        drawing = Drawing(self._progress.started.get("runDir", "."))
        text = "\n".join(drawing.lines(present(value, schema)))
        return f"\n{label}\n\n{text}\n{_pointer(seq) if drawing.cut else ''}"

    def _table(self) -> str:
        critical = self._progress.critical_path()
        rows = ["\n| Step | Calls | Status | Time |\n|---|---|---|--:|\n"]
        hidden = 0
        for path, step in self._progress.steps.items():
            dull = step.status in ("succeeded", "skipped") and path not in critical
            if dull and (len(rows) > MOST_ROWS or ("[" in path and _LATE_ITEM.search(path))):
                hidden += 1
                continue
            notes = (
                " (reused)" * step.reused
                + " (allowed)" * step.allowed
                + " (critical path)" * (path in critical)
            )
            what = step.action or inline(step.what)
            rows.append(f"| `{path}` | {what} | {step.status}{notes} | {_time(step.duration_ms)} |\n")
        more = f"\nresult.json lists {hidden} more that succeeded or were skipped.\n" if hidden else ""
        return more + "".join(rows) if len(rows) > 1 else ""


def _time(milliseconds: float | None) -> str:
    return "under 1 ms" if milliseconds is not None and milliseconds < 1 else duration(milliseconds)


def _after(milliseconds: float | None) -> str:
    return f"in {_time(milliseconds)}"
