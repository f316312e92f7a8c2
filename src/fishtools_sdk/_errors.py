"""The errors that plugins raise and catch."""

from __future__ import annotations

from typing import Any


class ActionError(Exception):
    """An expected failure. `details` goes into the run record beside the message.

    `output` is the failed step's output, for later steps to read; it must fit the action's output schema.
    `retry_after` is the least number of seconds that the step's `retry` waits before its next attempt.
    """

    def __init__(
        self, message: str, details: Any = None, *, output: Any = None, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.details = details
        self.output = output
        self.retry_after = retry_after


class DeclarationError(TypeError):
    """A plugin declares something that has no manifest."""


class Refusal(Exception):
    """The application turned a request down, before anything ran or changed."""

    def for_workbench(self) -> Refusal:
        """The same refusal for someone who fills in forms, so without the command line's options or YAML."""
        return self

    def as_json(self) -> dict[str, Any]:
        """The refusal as `--json` prints it: a `status`, and the `problems`."""
        return {"status": "invalid", "problems": [{"file": None, "line": None, "message": str(self)}]}


class CleanupFailed(Exception):
    """Services could not be disposed."""
