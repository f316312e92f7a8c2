"""One workflow file while it is being checked: where its problems go, and how its keys are read."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ...documents.nodes import Mapping, Node, Scalar, is_empty
from ...errors import Problem, suggest
from ...schema.reading import Reader
from ...schema.shape import Shape
from ...values import seconds

# Keys that people bring from other tools.
_KNOWN_AS = {
    "needs": "dependsOn",
    "depends": "dependsOn",
    "if": "when",
    "uses": "action",
    "name": "title",
    "args": "with",
    "params": "with",
    "inputs": "with",
    "continueOnError": "allowFailure",
    "no_log": "secret",
    "sensitive": "secret",
}


class Source:
    def __init__(self, path: Path, label: str, root: Path, problems: list[Problem]) -> None:
        self.path = path
        self.label = label
        self.root = root
        self.problems = problems
        # The step that messages are about.
        self.step = ""

    def report(self, line: int, message: str, hint: str = "") -> None:
        subject = f'step "{self.step}": ' if self.step else ""
        self.problems.append(Problem(subject + message, self.label, line, hint))

    def keys(
        self, node: Node, what: str, known: Collection[str], required: Collection[str] = ()
    ) -> dict[str, Node]:
        """A mapping's known entries, after reporting the unknown and the missing ones."""
        if not isinstance(node, Mapping):
            self.report(node.line, f"{what} must be a mapping, with the keys {', '.join(known)}")
            return {}
        hints = []
        for key in node.entries:
            if key not in known:
                hints.append(suggest(_KNOWN_AS[key] if _KNOWN_AS.get(key) in known else key, known))
                self.report(node.key_lines[key], f'"{key}" is not a key of {what}', hints[-1])
        for key in required:
            if key not in node.entries and f'Did you mean "{key}"?' not in hints:
                self.report(node.line, f'{what} needs "{key}"')
        return {key: item for key, item in node.entries.items() if key in known} if hints else node.entries

    def text(self, node: Node | None, what: str) -> str:
        if node is None:
            return ""
        if isinstance(node, Scalar):
            return node.text
        self.report(node.line, f'"{what}" must be literal text')
        return ""

    def option(self, entries: dict[str, Node], key: str, shape: Shape, default: Any) -> Any:
        if key not in entries:
            return default
        before = len(self.problems)
        node = entries[key]
        holder = Mapping({key: node}, {key: node.line}, node.line)
        value = Reader(self.report, "the key").read(holder, Shape.of_fields({key: shape}))
        return value[key] if len(self.problems) == before else default

    def duration(self, entries: dict[str, Node], key: str, *, positive: bool = False) -> float | None:
        node = entries.get(key)
        if node is None:
            return None
        length = seconds(node.text) if isinstance(node, Scalar) else None
        if length is None or (positive and not length):
            hint = "Write seconds, or a number with a unit: 500ms, 30s, 5m, 2h."
            self.report(node.line, f'"{key}" is not a duration{" above zero" if positive else ""}', hint)
        return length

    def place(self, written: str) -> tuple[Path, Path]:
        """A path that the file names: as joined, and where it really leads."""
        joined = self.path.parent / written.replace("\\", "/").replace("\0", "")
        return joined, Path(os.path.realpath(joined))

    def existing(self, node: Node, what: str) -> tuple[Path, Path] | None:
        """Like `place`, for something that must exist inside the workflow root."""
        if is_empty(node) or not isinstance(node, Scalar):
            self.report(node.line, f"the path of a {what} must be literal text")
            return None
        joined, real = self.place(node.text)
        if not real.is_relative_to(self.root) or os.path.isabs(node.text):
            hint = f"Move it inside {self.root.name}/, and name it relative to this file."
            self.report(
                node.line, f'the {what} "{node.text}" is not a relative path inside the workflow root', hint
            )
        elif not os.path.exists(real):
            siblings = sorted(os.listdir(real.parent)) if os.path.isdir(real.parent) else []
            hint = suggest(real.name, siblings, node.text.removesuffix(real.name))
            self.report(node.line, f'the {what} "{node.text}" does not exist', hint)
        else:
            return joined, real
        return None
