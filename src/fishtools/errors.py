"""Refusals before a run, and failures during one."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

from attrs import evolve, frozen

from fishtools_sdk import ActionError, Refusal
from fishtools_sdk import CleanupFailed as CleanupFailed
from fishtools_sdk.words import Phrase as Phrase
from fishtools_sdk.words import clauses, joined, listed, rewritten, sentences, term
from fishtools_sdk.words import phrase as phrase

from .values import JsonObject, Path

if TYPE_CHECKING:
    from .error_json import ProblemJson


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

    def for_workbench(self) -> Problem:
        from .terms import reworded

        text, advice = reworded(self.code, self.text, self.advice)
        return evolve(self, text=text, advice=advice)

    @property
    def message(self) -> str:
        return phrase('step "{step}": {text}', step=self.step, text=self.text) if self.step else self.text

    @property
    def hint(self) -> str:
        return self.advice

    @property
    def place(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line, self.line and self.column) if part)

    def __str__(self) -> str:
        placed = joined("  ", (self.place, self.message)) if self.place else self.message
        return joined("\n    ", (placed, self.hint)) if self.advice else placed

    def as_json(self) -> ProblemJson:
        message = followed_by(self.message, self.hint) if self.advice else self.message
        told: ProblemJson = {"file": self.file, "line": self.line, "code": self.code, "message": message}
        return {**told, "column": self.column} if self.column else told


def problem(code: str, template: str, /, *, hint: Phrase | str = "", **arguments: object) -> Problem:
    """`code`, `template` and a `hint` that is text are literals, so that they can be listed and translated."""
    return Problem(code, phrase(template, **arguments), hint if isinstance(hint, Phrase) else Phrase(hint))


class Refused(Refusal):
    """A request was turned down before anything ran or changed."""

    def __init__(self, *problems: Problem) -> None:
        self.problems = tuple({str(problem): problem for problem in problems}.values())
        super().__init__(joined("\n", self.problems))

    def for_workbench(self) -> Refused:
        return Refused(*(problem.for_workbench() for problem in self.problems))

    def as_json(self) -> JsonObject:
        return {"status": "invalid", "problems": [problem.as_json() for problem in self.problems]}


def refusal(code: str, template: str, /, *, hint: Phrase | str = "", **arguments: object) -> Refused:
    """A refusal for one problem that has no place."""
    return Refused(problem(code, template, hint=hint, **arguments))


class OwnError(ActionError):
    """An error that fst raises, and not a plugin. A plugin's exception may be its cause."""


class Failure(OwnError):
    """A failure that fst itself found, so its traceback says nothing."""


def _some(known: Iterable[str]) -> list[str]:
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
    some = listed([*names[:12], *["..."] * (len(names) > 12)])
    return phrase("Choose from: {names}", names=some) if names else Phrase()


def followed_by(text: str, sentence: str) -> Phrase:
    """Two sentences, with one full stop between them whether or not `text` ends with its own."""
    if text.endswith("?") or (type(text) is Phrase and text.endswith(".") and not text.endswith("..")):
        return term("two sentences", "{first} {second}", first=text, second=sentence)
    return sentences(rewritten(text, lambda part: part.rstrip(".")), sentence)


def message_of(error: BaseException) -> str:
    """An exception in one line: expected ones speak for themselves, others also give their type."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    if isinstance(error, BaseExceptionGroup):
        return clauses(map(message_of, error.exceptions))
    if isinstance(error, SystemExit):
        return phrase("The plugin called sys.exit({code!r})", code=error.code)
    try:
        text = str(error)
    except Exception:
        text = ""
    if text and isinstance(error, ActionError | Refused):
        return text
    return joined(": ", (type(error).__name__, text)) if text else type(error).__name__
