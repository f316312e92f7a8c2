"""Reading text, JSON and Python that someone else wrote, with errors that name the line."""

import ast
import json
import math
import re
import threading
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ._errors import ActionError
from .words import phrase

__all__ = ["parse_json", "parse_python", "undecodable", "without_warnings"]

# The filters of warnings belong to the process, so only one thread at a time may set them aside.
_SILENCING = threading.RLock()


def undecodable(label: object, error: UnicodeDecodeError) -> str:
    """A message that names the line on which text could not be decoded. `label` names the source."""
    line = error.object.count(b"\n", 0, error.start) + 1
    return phrase(
        "{label}, line {line}: the text is not {encoding} ({reason})",
        label=label,
        line=line,
        encoding=error.encoding,
        reason=error.reason,
    )


class _TooLarge(Exception):
    pass


def _finite(literal: str) -> float:
    number = float(literal)
    if not math.isfinite(number):
        raise _TooLarge(literal)
    return number


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(phrase('the key "{key}" appears twice in one object', key=key))
    return mapping


def _line_of(literal: str, data: bytes) -> int:
    """The first line on which a bare literal stands, outside any string."""
    text = data.decode(json.detect_encoding(data), "replace")
    tokens = re.finditer(r'"(?:[^"\\]++|\\.)*+"|[-+.\w]+', text)
    position = next((token.start() for token in tokens if token[0].startswith(literal)), 0)
    return text.count("\n", 0, position) + 1


def parse_json(data: bytes, label: object) -> Any:
    """NaN and the infinities, which Python writes though JSON has none, become the texts that name them."""
    try:
        return json.loads(
            data, parse_constant=str, parse_float=_finite, object_pairs_hook=_without_duplicates
        )
    except _TooLarge as error:
        problem: str = phrase(
            "{label}, line {error}: {error2} is not a number that JSON can hold",
            label=label,
            error=_line_of(str(error), data),
            error2=error,
        )
    except json.JSONDecodeError as error:
        problem = phrase(
            "{label}, line {lineno}, column {colno}: not valid JSON ({msg})",
            label=label,
            lineno=error.lineno,
            colno=error.colno,
            msg=error.msg,
        )
    except UnicodeDecodeError as error:
        problem = undecodable(label, error)
    except RecursionError:
        problem = phrase("{label}: the JSON is nested too deeply", label=label)
    except ValueError as error:
        problem = f"{label}: {error}"
    raise ActionError(problem)


@contextmanager
def without_warnings() -> Iterator[None]:
    """Ignores warnings for a moment. Unlike `warnings.catch_warnings`, several threads can use it."""
    with _SILENCING, warnings.catch_warnings(action="ignore"):
        yield


def parse_python(source: str | bytes, mode: str = "exec") -> Any:
    """`ast.parse` for any thread. It does not warn of an unknown escape in a text, which stays as written."""
    with without_warnings():
        # Before 3.11.8, a parse fails if another thread parses while it collects garbage (CPython's gh-106905).
        for _ in range(10):
            with suppress(SystemError):
                return ast.parse(source, mode=mode)
        return ast.parse(source, mode=mode)
