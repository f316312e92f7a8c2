"""Styled text. Users' text gets to the screen only through here, so it is never markup or a control code."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from attrs import frozen
from rich.cells import cell_len, set_cell_size
from rich.style import Style
from rich.text import Text

from fishtools_sdk.words import phrase, say, tr

from ..records.drawing import terminal_lines
from ..records.presentation import present
from ..records.text import harmless, padded, status_word

if TYPE_CHECKING:
    from ..editor.answers import DescribedField, TakesAndGives
    from ..gallery.gallery import TemplateContent

STATES = {
    "running": ("●", "cyan"),
    "waiting": ("◔", "cyan"),
    "stopping": ("◌", "yellow"),
    "succeeded": ("✓", "green"),
    "failed": ("✗", "red"),
    "cancelled": ("■", "yellow"),
    "interrupted": ("■", "yellow"),
    "refused": ("✗", "red"),
    "missed": ("■", "yellow"),
    "stopped": ("■", "cyan"),
    "skipped": ("-", "dim"),
}

# Wrapping takes time with the length of a line, and a process may write megabytes without a break.
_LONGEST_LINE = 2000
_ROLES = {"heading": "bold", "note": "dim", "path": "underline", "link": "underline"}
_ROLES |= {"strong": "bold", "em": "italic", "s": "strike", "code": "cyan"}
_MOST_JSON_LINES = 5000


@frozen
class PlainLine:
    """One line of text, which wraps beside its margin. It is cheap, so that a log can have millions."""

    text: str
    style: str = ""
    margin: str = ""


# A function is given the width, and is called only when its lines come into sight.
Line = str | Text | PlainLine | Callable[[int], Iterable["Line"]]
Part = str | tuple[str, str] | Text


def styled(*parts: Part) -> Text:
    """One line, from texts and (text, style) pairs."""
    line = Text()
    for part in parts:
        if isinstance(part, Text):
            line.append_text(part)
        else:
            text, style = (part, "") if isinstance(part, str) else part
            line.append(one_line(text), style)
    return line


def one_line(text: str) -> str:
    return harmless(say(text)[:_LONGEST_LINE]).replace("\n", " ↵ ").replace("\t", " ")


def fitted(text: str, width: int) -> str:
    """Padded or cut to a width in cells."""
    text = one_line(text)
    return set_cell_size(text, width - 1) + "…" if cell_len(text) > width else set_cell_size(text, width)


def widest(texts: Iterable[str], most: int) -> int:
    return min(max(map(cell_len, texts), default=0), most)


def split(text: str) -> list[str]:
    lines = text.removesuffix("\n").split("\n")
    if max(map(len, lines)) <= _LONGEST_LINE:
        return lines
    return [line[at : at + _LONGEST_LINE] for line in lines for at in range(0, len(line) or 1, _LONGEST_LINE)]


def paragraph(text: str, style: str = "", margin: str = "") -> list[Line]:
    return [PlainLine(line, style, margin) for line in split(harmless(text))] if text else []


def help_lines(text: str, style: str = "", lead: Part = "") -> list[Line]:
    """A help text as one paragraph, with what it has between backticks as code."""
    pieces = re.split(r"`([^`]+)`", " ".join(say(text).split()))
    parts = ((piece, _ROLES["code"] if at % 2 else style) for at, piece in enumerate(pieces))
    return [styled(lead, *parts)] if text else []


def heading(text: str) -> Text:
    return styled((text, "bold"))


def state(status: str, width: int = 0) -> Text:
    sign, colour = STATES.get(status, ("·", ""))
    return styled((f"{sign} {padded(say(status_word(status)), width)}", colour))


def field_lines(title: str, fields: Sequence[DescribedField], *, with_needs: bool) -> list[Line]:
    """The fields that a workflow or an action takes or gives."""
    lines: list[Line] = [styled((title, "bold"), ("" if fields else f"  {tr('nothing')}", "dim"))]
    width = widest((field["name"] for field in fields), 20)
    for field in fields:
        need = (f" {tr('required')}", "yellow") if field["required"] and with_needs else ("", "")
        default = f" = {field['default']}" if field["default"] and with_needs else ""
        lines.append(
            styled("  ", (f"{padded(field['name'], width)}  ", "cyan"), field["type"], need, (default, "dim"))
        )
    return lines


def described(entry: TakesAndGives) -> list[Line]:
    """The fields taken and given come first, since they must fit a small screen."""
    helped = [field for field in entry["takes"] if field["help"]]
    return [
        *help_lines(entry["title"] or entry["name"], "bold"),
        *field_lines(phrase("Takes"), entry["takes"], with_needs=True),
        *field_lines(phrase("Gives"), entry["gives"], with_needs=False),
        *([""] * bool(entry["description"])),
        *help_lines(entry["description"]),
        *([""] * bool(helped)),
        *(
            line
            for field in helped
            for line in help_lines(field["help"], "dim", (f"{field['name']}: ", "cyan"))
        ),
    ]


def template_lines(entry: TemplateContent) -> list[Line]:
    needs = [
        (f" {id}" + tr(" (not installed)") * (id in entry["missing"]), "cyan") for id in entry["plugins"]
    ]
    return [
        *paragraph(entry["title"], "bold"),
        *help_lines(entry["description"]),
        *paragraph(entry["problem"] or "", "red"),
        styled((phrase("Uses"), "bold"), *needs),
        "",
        *paragraph(entry["text"], "dim"),
    ]


def json_lines(value: Any, margin: str = "") -> Iterator[Line]:
    lines = split(json.dumps(value, ensure_ascii=False, indent=2))
    yield from (PlainLine(line, "", margin) for line in lines[:_MOST_JSON_LINES])
    if len(lines) > _MOST_JSON_LINES:
        yield PlainLine(
            tr("({count:,} more lines are in events.jsonl)", count=len(lines) - _MOST_JSON_LINES),
            "dim",
            margin,
        )


def result(value: Any, display: Any = None, margin: str = "", *, raw: bool = False) -> Line:
    """A value drawn by its shape, or as JSON."""

    def draw(width: int) -> Iterator[Line]:
        if raw:
            yield from json_lines(value, margin)
            return
        # A view holds no control codes, so those that `paint` adds are the only ones.
        for line in terminal_lines(present(value, display), width - len(margin), _paint):
            is_plain = line.isprintable() and line.isascii() and len(margin) + len(line) <= width
            yield PlainLine(line, "", margin) if is_plain else styled((margin, "dim"), Text.from_ansi(line))

    return draw


def _paint(text: str, role: str, address: str | None) -> str:
    is_safe = address and re.fullmatch(r"[!-~]+", address)
    return (Style.parse(_ROLES[role]) + Style(link=address if is_safe else None)).render(text)
