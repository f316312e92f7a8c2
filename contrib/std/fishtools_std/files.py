"""Reading and writing text and JSON files."""

import json
from pathlib import Path
from typing import Annotated, Any, TypedDict

from fishtools_sdk import ActionError, Schema
from fishtools_sdk.decoding import parse_json
from fishtools_sdk.files import Destination

from .basics import Value
from .declaration import plugin
from .disk import read_bytes, read_text, unknown_encoding, write_bytes
from .outputs import Written


class Text(TypedDict):
    text: str


@plugin.action(read_only=True, examples=[{"path": "notes.txt"}])
def read_file(path: Path, encoding: str = "utf-8") -> Text:
    """Read a text file.

    A byte order mark is dropped. Line ends stay as they are.

    Args:
        path: The file, of at most 16 MiB.
        encoding: The file's text encoding.
    """
    return {"text": read_text(path, encoding)}


@plugin.action(examples=[{"path": "out/report.txt", "text": "All checks passed\n"}])
def write_file(path: Destination, text: str, encoding: str = "utf-8") -> Written:
    """Write a text file.

    The file is replaced in one move and keeps its permissions. Missing folders are made.

    Args:
        path: The file, or a stream such as /dev/stdout.
        text: Its whole content, written exactly as given.
        encoding: The file's text encoding.
    """
    try:
        # A file name that was not valid text goes back out as the bytes that it had.
        data = text.encode(encoding, "surrogateescape")
    except UnicodeEncodeError as error:
        raise ActionError(f"Cannot write {path}: {encoding} has no {text[error.start]!r}") from None
    except LookupError:
        raise unknown_encoding(encoding) from None
    return write_bytes(path, data)


@plugin.action(read_only=True, examples=[{"path": "metrics.json"}])
def read_json(path: Path) -> Value:
    """Read a JSON file.

    NaN and Infinity are read as texts. A key that appears twice is refused.

    Args:
        path: The file, of at most 16 MiB.
    """
    return {"value": parse_json(read_bytes(path, path), path)}


@plugin.action(examples=[{"path": "out/metrics.json", "value": {"accuracy": 0.93}}])
def write_json(
    path: Destination, value: Any, indent: Annotated[int, Schema(minimum=0, maximum=16)] = 2
) -> Written:
    """Write a JSON file, in UTF-8.

    The file is replaced in one move and keeps its permissions. Missing folders are made.

    Args:
        path: The file, or a stream such as /dev/stdout.
        value: Any JSON value.
        indent: Spaces for each level; 0 writes one line.
    """
    text = json.dumps(value, indent=indent or None, ensure_ascii=False, allow_nan=False) + "\n"
    # Python's escape for a lone surrogate is also JSON's.
    data = text.encode("utf-8", "backslashreplace")
    return write_bytes(path, data)
