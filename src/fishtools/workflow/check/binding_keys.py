"""Tells a mapping that is a binding, or a slip for one, from data."""

from __future__ import annotations

from ...documents.nodes import Mapping, Scalar
from ...errors import Problem, phrase, problem
from ..language.templates import BINDING_KEYS


def binding_key(node: Mapping) -> str | None:
    for key, item in node.entries.items():
        if key in BINDING_KEYS:
            return key
        # Only what has a binding's whole form is taken for a misspelt one.
        has_form = isinstance(item, Scalar) and len(node.entries) == 1 + ("default" in node.entries)
        if has_form and key[:1] == "$" and key[:2] != "$$" and meant_binding(key):
            return key
    return None


def misspelt(key: str) -> Problem:
    if (meant := meant_binding(key)) == "$env":
        hint = phrase(
            'Read a variable as {{ $ref: env.NAME }}. For data with that key, write "${key}".', key=key
        )
    else:
        hint = phrase('Did you mean "{meant}"? For data with that key, write "${key}".', meant=meant, key=key)
    return problem("binding.unknown", '"{key}" is not a binding', key=key, hint=hint)


def meant_binding(key: str) -> str | None:
    """The binding that a key names, or misses by one slip of the keyboard."""

    def shortened(word: str) -> set[str]:
        return {word, *(word[:at] + word[at + 1 :] for at in range(len(word)))}

    word = key.lstrip("$")[:20].lower()
    near = (binding for binding in BINDING_KEYS if shortened(binding[1:]) & shortened(word))
    return {"env": "$env", "fmt": "$format", "defs": None}.get(word, next(near, None))
