"""An operation as a UI sent it. It may come from a network, so nothing about it is assumed."""

from __future__ import annotations

from typing import Any

from .. import values
from ..errors import Refused

_MOST_CHARACTERS = 1024 * 1024


def checked_path(path: Any) -> values.Path:
    if not isinstance(path, list | tuple) or not all(type(key) in (str, int) for key in path):
        raise Refused('"path" must be a list of names and numbers')
    return tuple(path)


def checked_text(text: Any, name: str) -> str:
    if not isinstance(text, str):
        raise Refused(f'"{name}" must be text')
    if len(text) > _MOST_CHARACTERS:
        raise Refused(f'"{name}" is over the limit of {_MOST_CHARACTERS} characters')
    return text


class Operation:
    def __init__(self, data: Any) -> None:
        if not isinstance(data, dict):
            raise Refused('An operation must be a mapping, with its name under "op"')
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
    def value(self) -> Any:
        try:
            return values.plain(self._data["value"])
        except values.NotJson as error:
            raise Refused(error.at("value")) from None

    @property
    def offset(self) -> int:
        return {"up": -1, "down": 1}[self.choice("direction", ("up", "down"))]

    def choice(self, key: str, choices: tuple[str, ...]) -> str:
        if self._data.get(key) not in choices:
            raise Refused(f'"{key}" must be one of: {", ".join(choices)}')
        return self.text(key)

    def one_of(self, *keys: str) -> str:
        given = [key for key in keys if key in self._data]
        if len(given) != 1:
            raise Refused(f'"{self.name}" needs exactly one of: {", ".join(keys)}')
        return given[0]
