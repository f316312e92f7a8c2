"""Inventories in INI."""

import ast
import json
import re
import shlex
from pathlib import Path
from typing import Any

from fishtools_sdk.decoding import parse_python
from fishtools_sdk.words import phrase

from .model import Inventory, fault

_SECTION = re.compile(r"\[([^:\]\s]+)(?::(\w+))?\]\s*(?:#.*)?")
_GROUP_NAME = re.compile(r"([^:\]\s]+)\s*(?:#.*)?")


def read_ini(inventory: Inventory, path: Path, text: str) -> None:
    reader = _Reader(inventory)
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line and line[0] not in "#;":
            try:
                reader.read(line, number)
            except ValueError as error:
                raise fault(f"{path}:{number}", error) from None
    for name, (number, _) in reader.undeclared.items():
        raise fault(
            f"{path}:{number}", phrase('the group "{name}" has no section of hosts or children', name=name)
        )


class _Reader:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._group, self._kind = "ungrouped", "hosts"
        # The groups that are named ahead of their section: the line, and their parents.
        self.undeclared: dict[str, tuple[int, list[str]]] = {}

    def read(self, line: str, number: int) -> None:
        if section := _SECTION.fullmatch(line):
            self._enter(section[1], section[2] or "hosts", number)
        elif line.startswith("[") and line.endswith("]"):
            raise ValueError(phrase("a section's name cannot hold a space"))
        elif self._kind == "hosts":
            name, *assignments = shlex.split(line, comments=True)
            if name == "---" or (name.endswith(":") and not name.endswith("::")):
                raise ValueError(phrase("this looks like YAML, so the file's name must end in .yaml"))
            self._inventory.add_hosts(self._group, name, dict(map(_assignment, assignments)))
        elif self._kind == "vars":
            name, value = _assignment("=".join(map(str.strip, line.split("=", 1))))
            self._inventory.groups[self._group].vars[name] = value
        elif not (child := _GROUP_NAME.fullmatch(line)):
            raise ValueError(phrase("expected the name of a group"))
        elif child[1] in self._inventory.groups:
            self._inventory.groups[self._group].children[child[1]] = None
        else:
            self.undeclared.setdefault(child[1], (number, []))[1].append(self._group)

    def _enter(self, group: str, kind: str, number: int) -> None:
        if kind not in ("hosts", "children", "vars"):
            raise ValueError(
                phrase(
                    'a section cannot be "{kind}"; it is [{group}], or has :children or :vars',
                    kind=kind,
                    group=group,
                )
            )
        if kind == "vars" and group not in self._inventory.groups:
            self.undeclared.setdefault(group, (number, []))
        elif kind != "vars" and group in self.undeclared:
            for parent in self.undeclared.pop(group)[1]:
                self._inventory.groups[parent].children[group] = None
        self._inventory.group(group)
        self._group, self._kind = group, kind


def _assignment(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ValueError("expected NAME=VALUE")
    try:
        literal = ast.literal_eval(parse_python(value.lstrip(" \t"), "eval"))
        # What JSON cannot hold stays text, such as the id 12e4567, which Python reads as infinity.
        json.dumps(literal, allow_nan=False)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return name, value
    return name, literal
