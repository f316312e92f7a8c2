"""Refusals before a run, and failures during one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from attrs import evolve, field, frozen

from fishtools_sdk import ActionError
from fishtools_sdk._application import CleanupFailed as CleanupFailed
from fishtools_sdk._application import Refusal

from .values import JsonObject, Path


@frozen(slots=False)
class Phrase:
    """Words as data: a literal template with `{name}` in it, and the values, which may be phrases too."""

    template: str = ""
    arguments: Mapping[str, object] = field(factory=dict, hash=False)

    def __str__(self) -> str:
        return self.template.format_map(self.arguments) if self.arguments else self.template

    def __bool__(self) -> bool:
        return bool(self.template)


def phrase(template: str, /, **arguments: object) -> Phrase:
    return Phrase(template, arguments)


@frozen(slots=False)
class Problem:
    """One reason to refuse. Programs tell problems apart by `code`, and people by `message` and `hint`."""

    code: str
    text: Phrase
    advice: Phrase
    file: str | None = None
    line: int | None = None
    column: int | None = None
    # The step that it is about, and the place of the value inside what was being read.
    step: str = ""
    path: Path = ()

    def at(self, file: str | None, line: int | None = None) -> Problem:
        return evolve(self, file=file, line=line)

    @property
    def message(self) -> str:
        return f'step "{self.step}": {self.text}' if self.step else str(self.text)

    @property
    def hint(self) -> str:
        return str(self.advice)

    @property
    def place(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line, self.line and self.column) if part)

    def __str__(self) -> str:
        return (
            (f"{self.place}  " if self.place else "")
            + self.message
            + (f"\n    {self.hint}" if self.advice else "")
        )

    def as_json(self) -> JsonObject:
        message = f"{self.message}. {self.hint}" if self.advice else self.message
        place = {"file": self.file, "line": self.line} | ({"column": self.column} if self.column else {})
        return {**place, "code": self.code, "message": message}


def problem(code: str, template: str, /, *, hint: Phrase | str = "", **arguments: object) -> Problem:
    """`code`, `template` and a `hint` that is text are literals, so that they can be listed and translated."""
    return Problem(code, Phrase(template, arguments), Phrase(hint) if isinstance(hint, str) else hint)


class Refused(Refusal):
    """A request was turned down before anything ran or changed."""

    def __init__(self, *problems: Problem) -> None:
        self.problems = tuple({str(problem): problem for problem in problems}.values())
        super().__init__("\n".join(map(str, self.problems)))

    def as_json(self) -> JsonObject:
        return {"status": "invalid", "problems": [problem.as_json() for problem in self.problems]}


def refusal(code: str, template: str, /, *, hint: Phrase | str = "", **arguments: object) -> Refused:
    """A refusal for one problem that has no place."""
    return Refused(problem(code, template, hint=hint, **arguments))


class Failure(ActionError):
    """A failure that fst itself found, so its traceback says nothing."""


def _some(known: Iterable[str]) -> list[str]:
    from itertools import islice

    # Bounded, so that a typo repeated in every step of a huge workflow stays linear.
    return list(islice(known, 500))


def closest(word: str, known: Iterable[str]) -> str | None:
    """The known name that a word is most likely a slip for."""
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in _some(known)}
    close = get_close_matches(word[:200].casefold(), by_folded, n=1, cutoff=0.6)
    return by_folded[close[0]] if close else None


def did_you_mean(name: str) -> Phrase:
    return phrase('Did you mean "{name}"?', name=name)


def suggest(word: str, known: Iterable[str], prefix: str = "") -> Phrase:
    """A hint for a name that is not among the known ones. It is false if there are none."""
    names = _some(known)
    if (meant := closest(word, names)) is not None:
        return did_you_mean(prefix + meant)
    listed = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
    return phrase("Choose from: {names}", names=listed) if names else Phrase()


def message_of(error: BaseException) -> str:
    """An exception in one line: expected ones speak for themselves, others also give their type."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(map(message_of, error.exceptions))
    if isinstance(error, SystemExit):
        return f"The plugin called sys.exit({error.code!r})"
    try:
        text = str(error)
    except Exception:
        text = ""
    if text and isinstance(error, ActionError | Refused):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
