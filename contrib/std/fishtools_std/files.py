"""Reading and writing text, template and JSON files."""

import json
import os
from pathlib import Path
from typing import Annotated, Any, TypedDict

from fishtools_sdk import ActionError, Schema, Step
from fishtools_sdk.decoding import parse_json
from fishtools_sdk.files import Destination, Mode
from fishtools_sdk.words import phrase

from .basics import Value
from .declaration import plugin
from .disk import read_bytes, read_text, unknown_encoding, update, write_bytes
from .outputs import Written


class Text(TypedDict):
    text: str


class Updated(Written):
    """A file that has the content.

    Attributes:
        changed: Whether its content or its permissions were different before.
    """

    changed: bool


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
def write_file(path: Destination, text: str, encoding: str = "utf-8", mode: Mode | None = None) -> Updated:
    """Write a text file.

    The file is replaced in one move, and only if it differs. Missing folders are made.

    Args:
        path: The file, or a stream such as /dev/stdout.
        text: Its whole content, written exactly as given.
        encoding: The file's text encoding.
        mode: Its permissions, as in 0640. By default, a file that is there keeps its own.
    """
    try:
        # A file name that was not valid text goes back out as the bytes that it had.
        data = text.encode(encoding, "surrogateescape")
    except UnicodeEncodeError as error:
        raise ActionError(
            phrase(
                "Cannot write {path}: {encoding} has no {text!r}",
                path=path,
                encoding=encoding,
                text=text[error.start],
            )
        ) from None
    except LookupError:
        raise unknown_encoding(encoding) from None
    changed = update(path, data, int(mode, 8) if mode else None)
    return {"path": os.fspath(path), "bytes": len(data), "changed": changed}


@plugin.action(read_only=True, examples=[{"template": "app.conf.j2", "values": {"port": 8080}}])
def render(template: Path, step: Step, values: dict[str, Any] | None = None) -> Text:
    """Fill in a Jinja2 template.

    An undefined name is an error.

    Args:
        template: The template's file. Name it with `$file`, so that it is checked and packed.
        values: The names that it can read.
    """
    from fishtools_sdk.rendering import render_file

    return {"text": render_file(template, values or {}, lambda: step.cancelled)}


@plugin.action(read_only=True, examples=[{"path": "metrics.json"}])
def read_json(path: Path) -> Value:
    """Read a JSON file.

    NaN and Infinity are read as texts. A key that appears twice is refused.

    Args:
        path: The file, of at most 16 MiB.
    """
    return {"value": parse_json(read_bytes(path, path), path)}


@plugin.action(borrows=True, examples=[{"path": "out/metrics.json", "value": {"accuracy": 0.93}}])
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
