"""Titles and field descriptions from Google-style docstrings."""

import inspect
import re
from typing import NamedTuple

_FIELDS_HEADING = r"(?m)^(?:Args|Arguments|Parameters|Attributes):[ \t]*\n((?:[ \t]+.*\n?|\n)*)"
_FIELD = r"(?m)^(\w+)(?: \(.*?\))?:(.*(?:\n[ \t]+.*)*)"


class Docstring(NamedTuple):
    title: str
    description: str
    fields: dict[str, str]


def read_docstring(owner: object) -> Docstring:
    text = inspect.cleandoc(owner.__doc__ or "")
    fields: dict[str, str] = {}
    if section := re.search(_FIELDS_HEADING, text):
        entries = inspect.cleandoc("\n" + section[1])
        fields = {name: " ".join(words.split()) for name, words in re.findall(_FIELD, entries)}
        text = text[: section.start()] + text[section.end() :]
    title, _, description = text.strip().partition("\n\n")
    return Docstring(" ".join(title.split()), description.strip(), fields)
