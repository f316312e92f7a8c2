from typing import Any


class ActionError(Exception):
    """An expected failure. `details` goes into the run record beside the message."""

    def __init__(self, message: str, details: Any = None) -> None:
        super().__init__(message)
        self.message = message
        self.details = details


class DeclarationError(TypeError):
    """A plugin declares something that has no manifest."""
