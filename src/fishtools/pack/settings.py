"""The project file that a bundle carries: its plugins' settings, less secrets and the builder's paths."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import fields

from fishtools_sdk.words import phrase

from .. import values
from ..documents.editing import edit_yaml
from ..documents.nodes import Node, Scalar, line_at, node_at
from ..errors import Refused, problem
from ..files import absolute
from ..install.catalog import Catalog
from ..install.config import leaves, read_partial
from ..install.layers import project_layers, read_secrets
from ..install.secret_settings import settings_shape
from ..install.variables import Variable
from ..project import FORMAT_VERSION, PROJECT_FILE, Timeouts
from ..schema.recognising import plain_secrets
from ..schema.shape import Shape
from ..values import JsonObject
from ..workflow.library import Library
from .credential_files import private_key_in
from .needs import Need
from .setting_files import PACKED_WITH, SettingFiles

_LEFT_OUT: Any = object()
_NAMES_WORKFLOW = "x-namesWorkflow"
_EVERY_WORKFLOW = "*"


class PackedSettings:
    """`environments` are the choices to write, by plugin. `private` files stay out of `named`."""

    def __init__(
        self,
        catalog: Catalog,
        plugins: Iterable[str],
        environments: Mapping[str, object],
        private: Collection[Path] = (),
    ) -> None:
        self._root = catalog.project.root
        self._entries, self._library = catalog.settings.plugins, Library(catalog.project)
        self.needs: list[Need] = []
        self.workflows: list[Path] = []
        self.named = SettingFiles(self._root, private)
        saved, settings = read_secrets(catalog.project), catalog.settings
        layers = project_layers(catalog.project, settings, saved)
        edits: list[tuple[values.Path, Any]] = [(("formatVersion",), FORMAT_VERSION)]
        if settings.env_file:
            edits.append((("envFile",), self._path(settings.env_file, ("envFile",))))
        for id in plugins:
            entry = settings.plugins.get(id)
            config: Any = {}
            if entry and entry.config:
                config, problems = read_partial(entry.config, catalog.manifests[id], PROJECT_FILE)
                if problems:
                    raise Refused(*problems)
            shape = settings_shape(catalog, catalog.manifests[id], layers)
            if packed := self._plugin(id, shape, config or {}, saved.get(id, {})):
                edits.append((("plugins", id, "config"), packed))
                spelt = _spellings(packed, entry.config if entry else None, ())
                edits += [(("plugins", id, "config", *path), node) for path, node in spelt]
            if environments.get(id):
                edits.append((("plugins", id, "environments"), environments[id]))
        edits.append((("logs", "keepRuns"), settings.keep_runs))
        if settings.max_step_output:
            edits.append((("logs", "maxStepOutput"), f"{settings.max_step_output}B"))
        for timeout in fields(Timeouts):
            if (length := getattr(settings.timeouts, timeout.name)) != timeout.default:
                edits.append((("timeouts", timeout.alias), f"{length:f}".rstrip("0").rstrip(".") + "s"))
        self.content = edit_yaml(b"", PROJECT_FILE, edits)

    def _plugin(self, id: str, shape: Shape, config: JsonObject, saved: JsonObject) -> Any:
        for path, _, _ in leaves(saved, shape, ()):
            self._need("secret", (id, *path), phrase("is saved on the builder, and is not packed"))
        packed = self._value(config, shape, (id,), secret=False)
        for name in (name for name in shape.names if name not in config and name not in saved):
            kind = "secret" if shape.field(name).secret else "setting"
            if name in shape.required:
                self._need(kind, (id, name), phrase("is required"))
            elif kind == "secret":
                self._need(kind, (id, name), phrase("is optional, and not set"))
        return packed

    def _value(self, value: Any, shape: Shape, path: values.Path, *, secret: bool) -> Any:
        secret = secret or shape.secret or shape.logged_by_name
        if isinstance(value, Variable):
            message = phrase(
                "the variable {name}, for the setting {path}", name=value.name, path=values.dotted(path)
            )
            self.needs.append(Need("variable", value.name, message))
            return {"$env": value.name}
        if type(value) is dict:
            fields = {
                key: self._value(value[key], shape.field(key), (*path, key), secret=secret) for key in value
            }
            return {key: item for key, item in fields.items() if item is not _LEFT_OUT}
        if type(value) is list:
            items = [
                self._value(item, shape.item(at), (*path, at), secret=secret) for at, item in enumerate(value)
            ]
            return _LEFT_OUT if any(item is _LEFT_OUT for item in items) else items
        is_plain_to_see = any(plain_secrets(value, shape, path)) or private_key_in(str(value))
        if value is not None and (secret or is_plain_to_see):
            self._need(
                "secret",
                path,
                phrase("is written in {project_file}, and is not packed", project_file=PROJECT_FILE),
            )
            return _LEFT_OUT
        if type(value) is str and value != _EVERY_WORKFLOW and shape.keyword(_NAMES_WORKFLOW):
            return self._workflow(value, path)
        if not (shape.is_path and type(value) is str and value):
            return value
        neighbours = shape.keyword(PACKED_WITH)
        packed = neighbours is not None and self.named.add(values.dotted(path), value, neighbours)
        return packed or self._path(value, path)

    def _workflow(self, written: str, path: values.Path) -> str:
        """Note a workflow that must be packed. Gives its name in the workspace."""
        try:
            file = self._library.locate(written, self._root)
        except Refused as refused:
            fault = problem(
                "pack.setting-workflow",
                'the setting {setting} names no workflow: "{name}"',
                setting=values.dotted(path),
                name=written,
                hint=refused.problems[0].advice,
            )
            config = self._entries[str(path[0])].config
            raise Refused(fault.at(PROJECT_FILE, line_at(config, path[1:])[0] if config else None)) from None
        self.workflows.append(file)
        if any(entry["id"] == written for entry in self._library.entries()):
            return written
        return f"workflows/{file.relative_to(self._library.root_of(file)).as_posix()}"

    def _path(self, written: str, path: values.Path) -> str:
        if os.path.isabs(written):
            place, home = absolute(written, self._root), Path(os.path.expanduser("~"))
            if (real := Path(os.path.realpath(place))).is_relative_to(self._root):
                written = real.relative_to(self._root).as_posix()
            elif len(home.parts) > 1 and place.is_relative_to(home):
                written = f"~/{place.relative_to(home).as_posix()}"
        where = "" if written.startswith("~") or os.path.isabs(written) else phrase(" in the workspace")
        message = phrase(
            "the path {written}{where}, for the setting {path}: its content is not packed",
            written=written,
            where=where,
            path=values.dotted(path),
        )
        self.needs.append(Need("path", written, message))
        return written

    def _need(self, kind: str, path: values.Path, why: str) -> None:
        name = values.dotted(path)
        what = (
            phrase("the secret {name}", name=name)
            if kind == "secret"
            else phrase("the setting {name}", name=name)
        )
        self.needs.append(Need(kind, name, phrase("{what}, which {why}", what=what, why=why)))


def _spellings(value: Any, node: Node | None, path: values.Path) -> Iterator[tuple[values.Path, Node]]:
    """Numbers as they were written. A trigger's input 3.10 may yet be read as text."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _spellings(item, node_at(node, (key,)), (*path, key))
    elif type(value) in (int, float) and isinstance(node, Scalar) and node.text != values.as_text(value):
        yield path, node
