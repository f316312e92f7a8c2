"""Wording that run.md and the screens share."""

from __future__ import annotations

import re
from collections.abc import Iterator

from fishtools_sdk.words import ENGLISH, Phrase, language, phrase, say, term
from fishtools_sdk.words import display_width as display_width

# Colour and cursor codes, then any other control character but newline and tab.
_CONTROLS = r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]"

UNDER_A_MILLISECOND = "<1 ms"

_STATUSES = {
    str(word): word
    for word in (
        term("status", "running"),
        term("status", "waiting"),
        term("status", "stopping"),
        term("status", "retrying"),
        term("status", "succeeded"),
        term("status", "skipped"),
        term("status", "failed"),
        term("status", "cancelled"),
        term("status", "stopped"),
        term("status", "interrupted"),
        term("status", "refused"),
        term("status", "missed"),
        term("status", "pending"),
        term("status", "starting"),
        term("status", "ready"),
        term("status", "disposed"),
        term("status", "asked"),
        term("status", "answered"),
        term("status", "declined"),
        term("status", "withdrawn"),
        term("status", "unreachable"),
        term("status", "not started"),
        term("status", "not run"),
        term("status", "idle"),
        term("status", "connecting"),
        term("status", "connected"),
        term("status", "degraded"),
        term("status", "failing"),
    )
}


def language_mark() -> str:
    """The first line of a run.md that is not in English."""
    return "" if language() == ENGLISH else f"<!-- language: {language()} -->\n"


def language_of_page(first_line: str) -> str:
    return mark[1] if (mark := re.fullmatch(r"<!-- language: (\w+) -->\n", first_line)) else ENGLISH


def status_word(status: str) -> str:
    """The status of a run, a step, a service or a question, as a phrase."""
    return _STATUSES.get(status, status)


def scope_word(scope: str) -> str:
    """How long a service lives, as a phrase."""
    scopes = (term("scope", "app"), term("scope", "run"), term("scope", "step"))
    return next((word for word in scopes if word == scope), scope)


def source_word(source: str) -> str:
    """Where a plugin comes from, as a phrase. A path or a package stays as it is."""
    return next((word for word in (phrase("built-in"), phrase("official")) if word == source), source)


def harmless(text: str) -> str:
    """Text that cannot move a terminal's cursor or change its state. It is for a person, so a phrase is said."""
    if type(text) is Phrase:
        text = say(text)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text if text.replace("\n", "").isprintable() else re.sub(_CONTROLS, "", text)


def one_line(text: str, longest: int = 200) -> str:
    """The start of a text's first line, harmless."""
    line = harmless(say(text)[: 4 * longest]).partition("\n")[0]
    return line if len(line) <= longest else line[: longest - 1] + "…"


def padded(text: str, width: int) -> str:
    return text.ljust(width) if text.isascii() else text + " " * (width - display_width(text))


def help_paragraphs(docstring: str) -> list[str]:
    """Of a command's docstring. As in click, one that starts with a backspace keeps its lines."""
    from inspect import cleandoc

    parts = cleandoc(docstring).split("\n\n")
    return [part[2:] if part.startswith("\b\n") else " ".join(part.split()) for part in parts]


def wrapped(text: str, width: int) -> Iterator[str]:
    """Lines end at a space or between Chinese characters, and never just before their punctuation."""
    for written in text.split("\n"):
        line = ""
        for piece in re.findall(r" *[（“]*(?:[!-~]+|\S)[，。、；：？！）”]*", written):
            if line and display_width(line + piece) > width:
                yield line
                line, piece = "", piece.lstrip()
            line += piece
        yield line


def cut_to(text: str, width: int) -> str:
    if display_width(text) <= width:
        return text
    text = text[:width]
    while text and display_width(text) >= width:
        text = text[:-1]
    return text + "…"


def local_time(timestamp: str, *, with_offset: bool = False) -> str:
    """A record's time, which is in UTC, on this machine's clock."""
    from datetime import datetime

    local = datetime.fromisoformat(timestamp).astimezone()
    return local.strftime("%Y-%m-%d %H:%M:%S" + " %z" * with_offset)


def as_local(value: object) -> object:
    """A cell of a report, with a time in UTC as a local one."""
    is_time = isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", value)
    return local_time(str(value)) if is_time else value


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return ""
    if milliseconds < 999.5:
        return f"{milliseconds:.0f} ms" if milliseconds >= 1 else UNDER_A_MILLISECOND
    if milliseconds < 59_950:
        return f"{milliseconds / 1000:.1f} s"
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
