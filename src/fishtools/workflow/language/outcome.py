"""How a step, a list of steps or a run ended."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from ...errors import describe_error

Status = Literal["succeeded", "skipped", "failed", "cancelled", "stopped"]
Error = dict[str, Any]


class Outcome(NamedTuple):
    status: Status
    output: Any = None
    error: Error | None = None
    reason: str | None = None
    # Failures of clean-up, which never replace an earlier cause.
    other_errors: tuple[Error, ...] = ()

    def after_cleanup(self, *errors: Error) -> Outcome:
        """A failed clean-up fails a good outcome, and is noted beside a bad one."""
        others = tuple(error for error in (*self.other_errors, *errors) if error is not self.error)
        if others and self.status in ("succeeded", "stopped"):
            return Outcome("failed", error=others[0], other_errors=others[1:])
        return self._replace(other_errors=others)

    @property
    def errors(self) -> tuple[Error, ...]:
        return (self.error, *self.other_errors) if self.error else self.other_errors


CANCELLED = Outcome("cancelled")
SKIPPED = Outcome("skipped")


def error_at(error: BaseException, call_path: str | None = None, action: str | None = None) -> Error:
    described = describe_error(error)
    return {"message": described.pop("message"), "callPath": call_path, "action": action, **described}


def failed(error: BaseException, call_path: str | None = None, action: str | None = None) -> Outcome:
    return Outcome("failed", error=error_at(error, call_path, action))
