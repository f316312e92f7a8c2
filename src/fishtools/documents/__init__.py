"""YAML and JSON files as trees that remember lines and quoting."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import Refused, problem
from ..files import read_limited

if TYPE_CHECKING:
    from .nodes import Node


def decode(content: bytes, label: str) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Refused(
            problem("document.encoding", "is not UTF-8 text", hint="Save the file as UTF-8.").at(label, line)
        ) from None


def is_json(label: str) -> bool:
    return label.lower().endswith(".json")


def parse(content: bytes, label: str) -> Node:
    """Parse a file's content, as JSON if its name says so. Raises Refused with the line."""
    text = decode(content, label)
    if is_json(label):
        from .json_reader import read_json

        return read_json(text, label)
    from .yaml_reader import read_yaml

    return read_yaml(text, label)


def load(path: Path, label: str) -> Node:
    return parse(read_limited(path, label), label)
