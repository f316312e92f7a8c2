"""What an unquoted scalar means: the type that its schema asks for, or else what YAML 1.2 says."""

from __future__ import annotations

import math
import re
from typing import Any

from .shape import Shape

_NUMBER = re.compile(
    r"(?P<whole>[-+]?[0-9]{1,4000})|(?P<based>0o[0-7]{1,3000}|0x[0-9a-fA-F]{1,3000})"
    r"|[-+]?(?:\.[0-9]+|[0-9]++(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?"
    r"|(?P<endless>[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))"
)
_NULLS = {"", "~", "null", "Null", "NULL"}
_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_BOOLEAN_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def scalar_value(text: str, shape: Shape) -> Any:
    """Raises ValueError for a number that JSON cannot hold. A value of the wrong type is returned as it is."""
    types = shape.types
    value: Any
    if text in _NULLS:
        value, kind = None, "null"
    elif text in _BOOLEANS:
        value, kind = _BOOLEANS[text], "boolean"
    elif number := _NUMBER.fullmatch(text):
        value, kind = _number(number)
    else:
        value, kind = text, "string"
    if types is not None and kind not in types:
        if "string" in types and text:
            return text
        if "boolean" in types and text.lower() in _BOOLEAN_WORDS:
            return _BOOLEAN_WORDS[text.lower()]
        if "integer" in types and kind == "number" and value.is_integer() and abs(value) < 2**53:
            return int(value)
    if kind == "number" and not math.isfinite(value):
        raise ValueError("is a number that JSON cannot hold")
    return value


def _number(match: re.Match[str]) -> tuple[Any, str]:
    if match["whole"]:
        return int(match[0]), "integer"
    if match["based"]:
        return int(match[0], 0), "integer"
    return math.inf if match["endless"] else float(match[0]), "number"
