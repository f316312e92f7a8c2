"""An operation as a UI sent it. It may come from a network, so nothing about it is assumed."""

from __future__ import annotations

from typing import Any

from .. import values
from ..errors import refusal

_MOST_CHARACTERS = 1024 * 1024


def checked_path(path: Any) -> values.Path:
    if not isinstance(path, list | tuple) or not all(type(key) in (str, int) for key in path):
        raise refusal("operation.path", '"path" must be a list of names and numbers')
    return tuple(path)


def checked_text(text: Any, name: str) -> str:
    if not isinstance(text, str):
        raise refusal("operation.not-text", '"{name}" must be text', name=name)
    if len(text) > _MOST_CHARACTERS:
        raise refusal(
            "operation.too-long",
            '"{name}" is over the limit of {limit} characters',
            name=name,
            limit=_MOST_CHARACTERS,
        )
    return text


class Operation:
    def __init__(self, data: Any) -> None:
        if not isinstance(data, dict):
            raise refusal("operation.form", 'An operation must be a mapping, with its name under "op"')
        self._data = data
        self.name = self.text("op")
        self.step = self.text("step", "")

    def __contains__(self, key: str) -> bool:
        return key in self._data

    def text(self, key: str, default: str | None = None) -> str:
        return checked_text(self._data.get(key, default), key)

    @property
    def path(self) -> values.Path:
        return checked_path(self._data.get("path"))

    @property
    def revision(self) -> int | None:
        """The revision of the view in which the operation was chosen."""
        revision = self._data.get("revision")
        if revision is not None and type(revision) is not int:
            raise refusal("operation.revision", '"revision" must be a whole number')
        return revision

    def with_keys(self, **changes: Any) -> Operation:
        return Operation(self._data | changes)

    @property
    def value(self) -> Any:
        try:
            return values.plain(self._data["value"])
        except values.NotJson as error:
            raise refusal("operation.not-json", "{reason}", reason=error.at("value")) from None

    @property
    def offset(self) -> int:
        return {"up": -1, "down": 1}[self.choice("direction", ("up", "down"))]

    def choice(self, key: str, choices: tuple[str, ...]) -> str:
        if self._data.get(key) not in choices:
            raise refusal(
                "operation.choice", '"{key}" must be one of: {choices}', key=key, choices=", ".join(choices)
            )
        return self.text(key)

    def one_of(self, *keys: str) -> str:
        given = [key for key in keys if key in self._data]
        if len(given) != 1:
            raise refusal(
                "operation.one-of",
                '"{name}" needs exactly one of: {keys}',
                name=self.name,
                keys=", ".join(keys),
            )
        return given[0]
