"""Bounded reads, strict JSON and atomic writes, with errors that name the file."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from fishtools_sdk import ActionError
from fishtools_sdk.files import draft_name, drafting, flush

from .declaration import MAX_OUTPUT_BYTES


def cannot(verb: str, path: object, error: OSError) -> ActionError:
    return ActionError(f"Cannot {verb} {path}: {error.strerror or error}", {"path": str(path)})


def read_bytes(path: Path, label: object) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_OUTPUT_BYTES + 1)
    except OSError as error:
        raise cannot("read", label, error) from error
    if len(data) > MAX_OUTPUT_BYTES:
        raise ActionError(f"{label} is over the 16 MiB limit for a step's output; pass large data by path")
    return data


def undecodable(label: object, error: UnicodeDecodeError) -> str:
    line = error.object.count(b"\n", 0, error.start) + 1
    return f"{label}, line {line}: the text is not {error.encoding} ({error.reason})"


def unknown_encoding(encoding: str) -> ActionError:
    return ActionError(f'"{encoding}" is not a text encoding; try utf-8, gbk, utf-16 or latin-1')


def read_text(path: Path, encoding: str | None) -> str:
    """Without an encoding it is UTF-8, or what its byte order mark says."""
    data = read_bytes(path, path)
    encoding = encoding or json.detect_encoding(data)
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise ActionError(f'{undecodable(path, error)}; set "encoding" to the one that it has') from None
    except LookupError:
        raise unknown_encoding(encoding) from None


class _NotFinite(Exception):
    pass


def _finite(literal: str) -> float:
    number = float(literal)
    if not math.isfinite(number):
        raise _NotFinite(literal)
    return number


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f'the key "{key}" appears twice in one object')
    return mapping


def _line_of(literal: str, data: bytes) -> int:
    """The first line on which a bare literal stands, outside any string."""
    text = data.decode(json.detect_encoding(data), "replace")
    tokens = re.finditer(r'"(?:[^"\\]++|\\.)*+"|[-+.\w]+', text)
    position = next((token.start() for token in tokens if token[0].startswith(literal)), 0)
    return text.count("\n", 0, position) + 1


def parse_json(data: bytes, label: object) -> Any:
    try:
        return json.loads(
            data, parse_constant=_finite, parse_float=_finite, object_pairs_hook=_without_duplicates
        )
    except _NotFinite as error:
        problem = f"{label}, line {_line_of(str(error), data)}: {error} is not a number that JSON can hold"
    except json.JSONDecodeError as error:
        problem = f"{label}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg})"
    except UnicodeDecodeError as error:
        problem = undecodable(label, error)
    except RecursionError:
        problem = f"{label}: the JSON is nested too deeply"
    except ValueError as error:
        problem = f"{label}: {error}"
    raise ActionError(problem)


def write_bytes(path: Path, data: bytes) -> None:
    with writing(path) as file:
        file.write(data)


@contextmanager
def writing(path: Path, mode: int = 0o666, *, private: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends well. `mode` is for one that is new."""
    try:
        # A device or a pipe must not be replaced by a file.
        if path.exists() and not path.is_file():
            with path.open("wb") as file:
                yield file
            return
        with drafting(path, mode, private=private) as draft:
            with draft.open("wb") as file:
                yield file
            flush(draft)
    except OSError as error:
        raise cannot("write", path, error) from error


def draft_beside(path: Path) -> Path:
    return path.with_name(draft_name())
