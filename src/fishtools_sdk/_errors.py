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
