"""What to pack, read from JSON."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import Factory, frozen

from .. import documents, values
from ..documents.nodes import Node, node_of
from ..errors import Problem, Refused, phrase, refusal
from ..files import absolute
from ..install import bundle
from ..schema.reading import Reader
from ..schema.shape import Shape
from .targets import OWN, TARGETS, Target, find_target

_TEXT = {"type": "string", "minLength": 1}
_SCHEMA = {
    "type": "object",
    "additionalProperties": False,
    "required": ["workflows"],
    "properties": {
        "workflows": {"type": "array", "items": _TEXT, "minItems": 1},
        "with": {"type": "array", "items": _TEXT},
        "findLinks": {"type": "array", "items": _TEXT},
        "web": {"type": "boolean"},
        "readOnly": {"type": "boolean"},
        "environments": {"type": ["string", "object"]},
        **dict.fromkeys(("target", "out", "name", "runtime"), _TEXT),
    },
}


@frozen
class Choices:
    """The sources asked for, by plugin and environment, and the file that they are in."""

    node: Node = Factory(lambda: node_of({}))
    label: str | None = None


@frozen
class Options:
    target: Target
    name: str = ""
    read_only: bool = False
    web: bool = True
    extra: tuple[str, ...] = ()
    environments: Choices = Choices()
    runtime: Path | None = None
    find_links: tuple[Path, ...] = ()


@frozen
class PackRequest:
    workflows: list[str]
    out: Path
    options: Options


def available_targets() -> list[str]:
    """The default first. A bundle holds the parts for its own target alone."""
    if running := bundle.running():
        return [running.target]
    return sorted(TARGETS, key=lambda name: name != OWN.name)


def read_request(request: Mapping[str, Any], start_dir: Path) -> PackRequest:
    problems: list[Problem] = []
    try:
        given = values.plain({key: value for key, value in request.items() if value is not None})
    except values.NotJson as error:
        raise refusal("pack.request-not-json", "{fault}", fault=error.at("request")) from None
    reader = Reader(lambda fault: problems.append(fault.at(None)), "the option")
    data = reader.read(node_of(given), Shape(_SCHEMA))
    if problems:
        raise Refused(*problems)
    target = find_target(data.get("target", available_targets()[0]))
    if target.name not in available_targets():
        hint = phrase("Pack for {target} from an installed Fishtools.", target=target.name)
        raise refusal(
            "pack.other-target",
            "This bundle can pack only for {target}",
            target=available_targets()[0],
            hint=hint,
        )
    if not re.fullmatch(r"(\w[\w.-]{0,99})?", name := data.get("name", "")):
        raise refusal(
            "pack.bundle-name",
            '"{name}" cannot be a bundle\'s name: use letters, digits, _, - and .',
            name=name,
        )
    chosen = data.get("environments", {})
    if isinstance(chosen, str):
        choices = Choices(documents.load(absolute(chosen, start_dir), chosen), chosen)
    else:
        choices = Choices(node_of(chosen))
    options = Options(
        target,
        name,
        data.get("readOnly", False),
        data.get("web", True),
        tuple(data.get("with", ())),
        choices,
        absolute(data["runtime"], start_dir) if "runtime" in data else None,
        tuple(absolute(folder, start_dir) for folder in data.get("findLinks", ())),
    )
    return PackRequest(data["workflows"], absolute(data.get("out", "dist"), start_dir), options)
