"""Refusals before a run, and failures during one."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from fishtools_sdk import ActionError
from fishtools_sdk._application import CleanupFailed as CleanupFailed
from fishtools_sdk._application import Refusal


class Problem(NamedTuple):
    """One reason to refuse: where, what, and what to do."""

    message: str
    file: str | None = None
    line: int | None = None
    hint: str = ""

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        return (f"{place}  " if place else "") + self.message + (f"\n    {self.hint}" if self.hint else "")

    def as_json(self) -> dict[str, Any]:
        message = f"{self.message}. {self.hint}" if self.hint else self.message
        return {"file": self.file, "line": self.line, "message": message}


class Refused(Refusal):
    """A request was turned down before anything ran or changed."""

    def __init__(self, *problems: Problem | str) -> None:
        located = (Problem(problem) if isinstance(problem, str) else problem for problem in problems)
        self.problems = tuple(dict.fromkeys(located))
        super().__init__("\n".join(map(str, self.problems)))

    def as_json(self) -> dict[str, Any]:
        return {"status": "invalid", "problems": [problem.as_json() for problem in self.problems]}


class Failure(ActionError):
    """A failure that fst itself found, so its traceback says nothing."""


def suggest(word: str, known: Iterable[str], prefix: str = "") -> str:
    """A hint for a name that is not among the known ones."""
    from difflib import get_close_matches
    from itertools import islice

    # Bounded, so that a typo repeated in every step of a huge workflow stays linear.
    names = list(islice(known, 500))
    by_folded = {name.casefold(): name for name in names}
    if close := get_close_matches(word[:200].casefold(), by_folded, n=1, cutoff=0.6):
        return f'Did you mean "{prefix}{by_folded[close[0]]}"?'
    if not names:
        return ""
    return "Choose from: " + ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")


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


def describe_error(error: BaseException) -> dict[str, Any]:
    """The `message`, `causes`, `traceback` and `details` of a record's error."""
    import traceback

    from .values import printable

    chain = [error]
    while cause := chain[-1].__cause__ or (None if chain[-1].__suppress_context__ else chain[-1].__context__):
        if cause in chain:
            break
        chain.append(cause)
    details = next((link.details for link in chain if isinstance(link, ActionError) and link.details), None)
    wait = error.retry_after if isinstance(error, ActionError) else None
    return {
        **({"retryAfter": float(wait)} if isinstance(wait, int | float) and 0 < wait < math.inf else {}),
        "message": message_of(error),
        "causes": [message_of(cause) for cause in chain[1:] if isinstance(cause, Exception)],
        "traceback": "".join(traceback.format_exception(error)),
        "details": printable(details),
    }
