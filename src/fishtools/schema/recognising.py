"""Finds the secrets in a value that its schema does not mark."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from fishtools_sdk.credentials import can_be_secret, credentials_in, is_secret_name

from .. import values
from .shape import Shape

_FILE_PATH = r"(?:~|\.\.?)/.*|/[a-z0-9_./-]+"


def is_named_secret(path: values.Path, value: Any, shape: Shape) -> bool:
    """Whether a value is plainly a secret by its key, as that of `password` or `Authorization` is."""
    if not path or type(value) not in (str, int) or not is_secret_name(str(path[-1])):
        return False
    is_text = "string" in (shape.types or ["string"]) and not shape.is_path and not shape.keyword("enum")
    return is_text and can_be_secret(str(value)) and not re.fullmatch(_FILE_PATH, str(value))


def plain_secrets(value: Any, shape: Shape, path: values.Path = ()) -> Iterator[tuple[values.Path, str]]:
    """The secrets that can be told without a schema's word: by their key, or inside a URL or the like."""
    if type(value) is dict:
        for key, item in value.items():
            yield from plain_secrets(item, shape.field(key), (*path, key))
    elif type(value) is list:
        for index, item in enumerate(value):
            yield from plain_secrets(item, shape.item(index), (*path, index))
    else:
        if is_named_secret(path, value, shape):
            yield path, str(value)
        if type(value) is str:
            yield from ((path, credential.secret) for credential in credentials_in(value))
