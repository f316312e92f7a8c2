"""run.md: the events, for people. Logged text is escaped, or stands in fences that it cannot close."""

from __future__ import annotations

import re
from functools import lru_cache
from importlib import import_module
from typing import Any, assert_never

from fishtools_sdk.words import language, phrase, say, tr

from ..events import (
    UNRUN,
    Event,
    Logged,
    QuestionChanged,
    RunEnded,
    RunError,
    RunStarted,
    RunStopping,
    ServiceChanged,
    StepDispatched,
    StepEnded,
    StepRetrying,
    StepStarted,
    StepWaiting,
    WorkflowEnded,
    WorkflowStarted,
)
from ..large_values import LargeValues
from ..values import JsonObject, encode, with_readable_scripts
from .escaping import LONGEST_VALUE, fence_for, inline
from .event_json import Stamp
from .failures import explanation
from .output_blocks import Blocks, BothEnds
from .progress import Progress, StepState
from .text import UNDER_A_MILLISECOND, duration, harmless, language_mark, local_time, status_word

LONGEST_PRINT = 64 * 1024
MOST_ITEMS = 100
MOST_ROWS = 2000

_MOST_RECAPS_ON_TOP = 3
_NOTHING_LARGE = LargeValues()
_LATE_ITEM = re.compile(rf"\[\d{{{len(str(MOST_ITEMS))},}}\]")


def _is_in_late_item(path: str) -> bool:
    """Whether a call is an item past the first MOST_ITEMS, or inside one."""
    return "[" in path and bool(_LATE_ITEM.search(path))


def _named(path: str, name: str) -> str:
    """A call's path, and beside it its name if it has labels, which are users' text."""
    return f"`{path}`" if name == path else f"{inline(name)} (`{path}`)"


def _pointer(seq: int) -> str:
    return f"\n{tr('Cut here; event {seq} of events.jsonl has all of it.', seq=seq)}\n"


def _block(label: str, text: str, seq: int, limit: int = LONGEST_VALUE) -> str:
    return _fenced(label, say(text), "text", seq, limit)


def _fenced(label: str, text: str, syntax: str, seq: int, limit: int = LONGEST_VALUE) -> str:
    cut = ""
    if len(text) > limit:
        text, cut = text[:limit], _pointer(seq)
    if not text.isprintable():
        text = harmless(text).rstrip("\n")
    fence = fence_for(text)
    return f"\n{label}\n\n{fence}{syntax}\n{text}\n{fence}\n{cut}"


def _value(label: str, value: Any, seq: int, large: LargeValues = _NOTHING_LARGE) -> str:
    """`label` ends with a colon, which is dropped if nothing follows."""
    if not value:
        return f"\n{label[:-1]}\n"
    return _fenced(label, large.start_of(value, LONGEST_VALUE), "json", seq)


def _error(label: str, error: RunError, seq: int) -> str:
    lines = [say(error.message), *(tr("Caused by: {cause}", cause=cause) for cause in error.causes or ())]
    text = _block(label, "\n".join(lines), seq)
    if error.details:
        text += _value(tr("Details:"), error.details, seq)
    if error.traceback and error.was_raised and not error.expected:
        text += _block(tr("Traceback:"), error.traceback, seq, 4 * LONGEST_VALUE)
    return text


def _opening(event: RunStarted, stamp: Stamp) -> str:
    origin = event.origin
    time = local_time(stamp["time"], with_offset=True)
    told = tr(
        "Run `{id}` of `{workflow}`, started {time}", id=stamp["runId"], workflow=event.workflow, time=time
    )
    if origin.user and origin.host:
        told = tr("{run} by {user} on {host}", run=told, user=inline(origin.user), host=inline(origin.host))
    if origin.commit:
        told = tr("{run} at commit `{commit}`", run=told, commit=origin.commit[:12])
    if origin.trigger:
        told = tr("{run}, triggered by {trigger}", run=told, trigger=inline(str(origin.trigger["name"])))
    if origin.resumed_from:
        told = tr("{run}, resuming `{id}`", run=told, id=origin.resumed_from)
    text = (
        f"{language_mark()}# {inline(event.title or event.workflow)}\n\n{tr('{sentence}.', sentence=told)}\n"
    )
    return text + (_value(tr("Inputs:"), event.inputs, stamp["seq"]) if event.inputs else "")


def _service(event: ServiceChanged, seq: int) -> str:
    label = tr("Service `{name}` **{status}**", name=event.service, status=status_word(event.status))
    return _error(tr("{heading}:", heading=label), event.error, seq) if event.error else f"\n{label}\n"


def _question(event: QuestionChanged, step: StepState | None, seq: int) -> str:
    who = _named(step.call_path, step.name) if step else tr("The run")
    if event.status == "asked":
        return _block(tr("{step} **asks**:", step=who), event.message, seq)
    return f"\n{who}: {tr('{sentence}.', sentence=inline(event.told))}\n"


def _heading(step: StepState) -> str:
    title = f"{inline(step.title)} " if step.title else ""
    return f"\n## {_named(step.call_path, step.name)} {title}({step.action or inline(step.what)})\n"


@lru_cache(256)
def _ending(status: str, time: str, reused: bool, cached: bool, allowed: bool, language: str) -> str:
    """How a step has ended, with `{step}` for its name. Most steps of a long run end alike."""
    step, word = "{step}", status_word(status)
    if reused:
        label = tr("{step} **{status}** in an earlier run", step=step, status=word)
    elif cached:
        label = tr("{step} **{status}** from the cache", step=step, status=word)
    else:
        label = tr("{step} **{status}** in {time}", step=step, status=word, time=_time(time))
    return tr("{outcome}, which is allowed:", outcome=label) if allowed else tr("{heading}:", heading=label)


@lru_cache(256)
def _cells(status: str, time: str, language: str) -> tuple[str, str]:
    return say(status_word(status)), say(_time(time))


class RunMarkdown:
    """Turns each event into the text to append. With `whole`, nothing that calls log is left out."""

    def __init__(
        self, progress: Progress, *, whole: bool = False, large: LargeValues = _NOTHING_LARGE
    ) -> None:
        self._progress = progress
        self._large = large
        self._whole = whole
        self._language, self._input_label = language(), tr("Input:")
        self._blocks = Blocks() if whole else BothEnds()
        # What each step was last said to wait for, so that a poll is told once.
        self._waits: dict[str, str] = {}
        self._recaps: list[str] = []
        # The page's first text, and its last two.
        self.top = self.outcome = self.foot = ""

    def render(self, event: Event, step: StepState | None, stamp: Stamp) -> str:
        seq = stamp["seq"]
        # A class pattern is slow, and nearly all events are of these two.
        if type(event) is StepStarted:
            text = self._open(event, step, seq) if step else ""
        elif type(event) is StepEnded:
            text = self._close(step, seq) if step else ""
            if self._blocks.logs:
                return self._after_output(self._blocks.finish(event.call.call_path), text)
        else:
            return self._other(event, step, stamp)
        return self._after_output("", text) if self._blocks.fence else text

    def _after_output(self, held: str, text: str) -> str:
        return held + (self._blocks.end_block() if text and self._blocks.fence else "") + text

    def _other(self, event: Event, step: StepState | None, stamp: Stamp) -> str:
        assert not isinstance(event, StepStarted | StepEnded)
        seq, held = stamp["seq"], ""
        match event:
            case StepRetrying() | StepWaiting() | StepDispatched():
                text = self._midway(event, step, seq) if step else ""
            case Logged():
                return self._log(event, seq)
            case ServiceChanged():
                text = _service(event, seq)
            case QuestionChanged():
                text = _question(event, step, seq)
            case RunStopping():
                text = f"\n{tr('{sentence}.', sentence=inline(event.told))}\n"
            case RunStarted():
                text = self.top = _opening(event, stamp)
            case RunEnded():
                held = self._blocks.finish()
                self.outcome, self.foot = self._closing(event, seq), self._table()
                text = self.outcome + self.foot
            case WorkflowStarted() | WorkflowEnded():
                text = ""
            case _:
                assert_never(event)
        return self._after_output(held, text)

    def unfinished(self) -> str:
        """What ends the page of a run that has no closing event."""
        return self._blocks.finish() + self._blocks.end_block()

    def _open(self, event: StepStarted, step: StepState, seq: int) -> str:
        path = step.call_path
        if _is_in_late_item(path):
            if step.index != MOST_ITEMS or event.status != "started":
                return ""
            return f"\n{tr('From `{step}` on, only items that fail are shown here.', step=path)}\n"
        heading = _heading(step)
        if event.status == "skipped":
            return f"{heading}\n{tr('Skipped: its condition is false.')}\n"
        if event.branch:
            return f"{heading}\n{tr('Takes the `{side}` side.', side=event.branch)}\n"
        if step.items is not None:
            # Now, since an item that fails may leave no file descriptor to import with.
            import_module(".recap", __package__)
            return f"{heading}\n{tr('Items: {count}', count=step.items)}\n"
        if not event.input:
            return heading
        return heading + _value(self._input_label, with_readable_scripts(event.input), seq, self._large)

    def _close(self, step: StepState, seq: int) -> str:
        path, error = step.call_path, step.error
        if step.status != "failed" and _is_in_late_item(path):
            return ""
        if error and error.call_path != path:
            error = None
        time = "" if step.reused or step.cached else duration(step.duration_ms)
        allowed = error is not None and step.allowed
        ending = _ending(step.status, time, step.reused, step.cached, allowed, self._language)
        label = ending.replace("{step}", _named(path, step.name))
        output = step.output if step.kind in ("action", "workflow") else None
        if error:
            text = _error(label, error, seq) + (
                _value(tr("Output:"), output, seq, self._large) if output else ""
            )
        elif step.kind == "stop" and step.reason:
            text = _block(label, step.reason, seq)
        else:
            text = _value(label, output, seq, self._large)
        return text + self._recap(step) if step.items else text

    def _midway(self, event: StepRetrying | StepWaiting | StepDispatched, step: StepState, seq: int) -> str:
        path = step.call_path
        if isinstance(event, StepWaiting) or (isinstance(event, StepRetrying) and event.polling):
            is_new, self._waits[path] = step.waiting and step.waiting != self._waits.get(path), step.waiting
            told = tr("{step} **waits**: {reason}", step=_named(path, step.name), reason=inline(step.waiting))
            return f"\n{told}\n" if is_new else ""
        if isinstance(event, StepRetrying):
            label = tr(
                "{step} failed attempt {attempt} of {attempts}:",
                step=_named(path, step.name),
                attempt=event.attempt,
                attempts=event.attempts,
            )
            return _block(label, event.error.message, seq)
        told = tr("`{step}` runs on the worker {worker}.", step=path, worker=inline(event.worker))
        return "" if _is_in_late_item(path) else f"\n{told}\n"

    def _recap(self, loop: StepState) -> str:
        from .recap import recap_of

        if (recap := recap_of(self._progress, loop)) is None:
            return ""
        rows = [
            f"| {inline(row.label)} | {say(row.word)} | {inline(row.time)} | {inline(row.note)} |\n"
            for row in recap.rows
        ]
        table = (
            f"\n{tr('| Item | Status | Time | Note |')}\n|---|---|--:|---|\n" + "".join(rows) if rows else ""
        )
        text = f"\n{inline(recap.title)}\n{table}" + (f"\n{recap.rest}\n" if recap.rest else "")
        if not self._whole and "[" not in loop.call_path:
            self._recaps.append(text)
        return text

    def _log(self, event: Logged, seq: int) -> str:
        path, stream, message = event.call_path, event.stream, say(event.message)
        if event.audience == "user":
            who = f"`{path}`" if path else tr("The run")
            text = _block(
                tr("{step} prints:", step=who),
                message,
                seq,
                len(message) if self._whole else LONGEST_PRINT,
            )
            if event.data:
                text += self._drawn(tr("With:"), event.data, None, seq)
            return self._blocks.end_block() + text
        if not self._whole and _is_in_late_item(path):
            return ""
        if event.progress:
            from .bars import in_words

            stream, message = "progress", "\r" + in_words(event)
        elif not stream:
            message = harmless(message) + (f" {encode(event.data)}\n" if event.data is not None else "\n")
        return self._blocks.add(path, stream or "log", message, seq)

    def _closing(self, event: RunEnded, seq: int) -> str:
        status = status_word(event.status)
        if event.status in UNRUN:
            told = tr("The run was **{status}**, so it never began.", status=status)
        else:
            told = tr(
                "The run **{status}** in {time}.", status=status, time=_time(duration(event.duration_ms))
            )
        text = f"\n## {tr('Result')}\n\n{told}\n"
        if event.reason:
            text += _block(tr("Reason:"), event.reason, seq)
        for error in event.errors:
            if error.call_path:
                # A step's traceback stands with that step.
                label = tr(
                    "Error in {step}:", step=_named(error.call_path, self._progress.name_of(error.call_path))
                )
                text += _block(label, explanation(self._progress, error), seq, 6 * LONGEST_VALUE)
            else:
                text += _error(tr("Error:"), error, seq)
        if event.output:
            text += self._drawn(tr("Output:"), event.output, event.display, seq)
        return text + "".join(self._recaps[-_MOST_RECAPS_ON_TOP:])

    def _drawn(self, label: str, value: Any, schema: JsonObject | None, seq: int) -> str:
        """A value by its shape. A step's own values stay JSON, which keeps the cost of a step flat."""
        from .markup import Drawing
        from .presentation import present

        drawing = Drawing(self._progress.started.run_dir if self._progress.started else ".")
        text = "\n".join(drawing.lines(present(value, schema)))
        return f"\n{label}\n\n{text}\n{_pointer(seq) if drawing.cut else ''}"

    def _table(self) -> str:
        critical = self._progress.critical_path()
        rows = [f"\n{tr('| Step | Calls | Status | Time |')}\n|---|---|---|--:|\n"]
        hidden = 0
        reused, cached, allowed, undone, is_critical = (
            tr(" ({note})", note=note)
            for note in (tr("reused"), tr("cached"), tr("allowed"), tr("undone"), tr("critical path"))
        )
        for path, step in self._progress.steps.items():
            is_late = len(rows) > MOST_ROWS or _is_in_late_item(path)
            if is_late and step.status in ("succeeded", "skipped") and path not in critical:
                hidden += 1
                continue
            notes = (
                reused * step.reused
                + cached * step.cached
                + allowed * step.allowed
                + undone * (step.undone == "succeeded")
                + is_critical * (path in critical)
            )
            what = step.action or inline(step.what)
            status, time = _cells(step.status, duration(step.duration_ms), self._language)
            rows.append(f"| {_named(path, step.name)} | {what} | {status}{notes} | {time} |\n")
        told = tr("result.json lists {count} more that succeeded or were skipped.", count=hidden)
        more = f"\n{told}\n" if hidden else ""
        return f"\n## {tr('Steps')}\n{more}" + "".join(rows) if len(rows) > 1 else ""


def _time(length: str) -> str:
    """A `duration`, without the sign that Markdown could take for a tag."""
    return phrase("under 1 ms") if length == UNDER_A_MILLISECOND else length
