"""The words and columns of a step's line in the console."""

from __future__ import annotations

from functools import lru_cache

from fishtools_sdk.words import language, plural, say, tr

from ..records.progress import StepState
from ..records.text import duration, harmless, padded, status_word
from .streams import Stream

COLOURS = {
    "succeeded": "green",
    "failed": "red",
    "cancelled": "yellow",
    "stopped": "cyan",
    "retrying": "yellow",
    "waiting": "cyan",
}


@lru_cache(256)
def _columns(status: str, what: str, language: str) -> tuple[str, str]:
    """The columns on either side of the name. Every step has a row, and most are alike."""
    return padded(say(status_word(status)), 9), padded(what, 22)


def row(stream: Stream, status: str, name: str, what: str, note: str) -> str:
    word, what = _columns(status, say(what), language())
    if stream.has_colour:
        word = stream.styled(word, fg=COLOURS.get(status), dim=status == "skipped")
    return f"{word}  {padded(name, 24)}  {what}  {note}".rstrip() + "\n"


def told_of_end(step: StepState) -> tuple[str, str]:
    """What the step was, and the note beside it."""
    note = tr("reused") if step.reused else tr("cached") if step.cached else duration(step.duration_ms)
    if step.worker:
        note = tr("{time} on {worker}", time=note, worker=harmless(step.worker))
    if step.cache_miss and not step.reused:
        note = tr("{time}, since {change}", time=note, change=harmless(step.cache_miss))
    if step.allowed and step.error:
        note = tr(
            "{time}, allowed: {error}", time=note, error=harmless(step.error.message).partition("\n")[0]
        )
    if step.items is None:
        return step.what, note
    return plural("{what}, {count} item", "{what}, {count} items", count=step.items, what=step.what), note
