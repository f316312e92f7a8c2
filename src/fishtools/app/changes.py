"""Adding and removing plugins. A change is checked whole before any file is written."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from .. import values
from ..documents.editing import REMOVE, edit_yaml
from ..errors import Failure, Problem, Refused, suggest
from ..files import absolute, replace_file
from ..install import official
from ..install.catalog import Catalog
from ..install.config import SECRETS_FORMAT_VERSION, project_layers, read_partial, read_secrets
from ..install.sources import locate
from ..manifest import Manifest
from ..project import FORMAT_VERSION, PROJECT_FILE, Project, parse_settings
from .scaffolding import SCHEMA_FILE, write_editor_schema

Edit = tuple[values.Path, Any]


class Change:
    """The project's files as they are, and as they would be."""

    def __init__(self, project: Project, faked: Iterable[str] = ()) -> None:
        self._project = project
        self._faked = list(faked)
        self._original = self.content = project.read_file()
        self._saved = read_secrets(project)
        self.secrets: dict[str, Any] = json.loads(json.dumps(self._saved))
        self.before = self.after = Catalog(project, parse_settings(self.content), self._faked)
        # The plugin whose code is replaced or removed.
        self.replaced: str | None = None

    def edit(self, edits: Sequence[Edit]) -> None:
        header = [] if self.content else [(("formatVersion",), FORMAT_VERSION)]
        self.content = edit_yaml(self.content, PROJECT_FILE, [*header, *edits])
        self.after = Catalog(self._project, parse_settings(self.content), self._faked)

    def refuse_new_faults(self, plugin: str) -> None:
        """Nothing that worked may break, and the plugin itself must work."""
        faults = {
            id: reasons
            for id, reasons in self.after.faults.items()
            if id == plugin or id not in self.before.faults
        }
        if faults:
            own = faults.get(plugin) or [reason for reasons in faults.values() for reason in reasons]
            raise Refused(*(f"{plugin} was not changed: {reason}" for reason in own))

    def refuse_unfit_config(self, manifest: Manifest) -> None:
        """Settings that are there must fit. Those that are missing can still be set afterwards."""
        problems: list[Problem] = []
        for layer in project_layers(self._project, self.after.settings, self.secrets):
            if node := layer.plugins.get(manifest.id):
                problems += read_partial(node, manifest, layer.label)[1]
        if problems:
            raise Refused(*problems)

    def write(self) -> None:
        project = self._project
        if project.read_file() != self._original:
            raise Refused(
                Problem("was edited meanwhile, so nothing was changed", PROJECT_FILE, hint="Try again.")
            )
        try:
            if self.secrets != self._saved:
                saved = {"formatVersion": SECRETS_FORMAT_VERSION, "plugins": self.secrets}
                project.state_folder()
                replace_file(project.secrets_file, json.dumps(saved, indent=2).encode(), private=True)
            if self.content != self._original:
                replace_file(project.file, self.content)
        except OSError as error:
            raise Refused(f"Cannot write in {project.root}: {error.strerror}") from None

    def refresh_editor_schema(self) -> None:
        if self.replaced and (self._project.root / SCHEMA_FILE).exists():
            with suppress(OSError):
                write_editor_schema(self.after)


def installed_manifest(catalog: Catalog, plugin: str) -> Manifest:
    if plugin not in catalog.installed:
        raise Refused(Problem(f'The plugin "{plugin}" is not installed', hint=catalog.install_hint(plugin)))
    if manifest := catalog.manifest(plugin):
        return manifest
    raise Refused(f"The plugin {plugin} is unavailable: {'; '.join(catalog.unavailable(plugin))}")


def stage_add(change: Change, source: str, start_dir: Path) -> str:
    """Returns the plugin's id."""
    catalog = change.before
    if source in official.BUILT_IN:
        return source
    edits: list[Edit]
    if source in official.OPTIONAL:
        id = source
        edits = [(("plugins", id, "path"), REMOVE) if id in catalog.installed else (("plugins", id), {})]
    else:
        path = absolute(source, start_dir)
        try:
            id = catalog.describe(locate(path)).id
        except (Failure, OSError) as error:
            hint = "" if path.exists() else suggest(source, official.OPTIONAL)
            raise Refused(
                Problem(f"{source} was not added: {error}", hint=hint if "?" in hint else "")
            ) from None
        if id in official.BUILT_IN:
            raise Refused(f'{source} was not added: "{id}" is the id of a built-in plugin')
        edits = [(("plugins", id, "path"), _portable(path, catalog.project.root))]
    change.edit(edits)
    change.replaced = id
    change.refuse_new_faults(id)
    change.refuse_unfit_config(installed_manifest(change.after, id))
    return id


def _portable(path: Path, root: Path) -> str:
    """Relative where the two have a folder in common, so that they can move together."""
    real = Path(os.path.realpath(path.parent), path.name)
    shared = real.anchor == root.anchor and len(Path(os.path.commonpath([real, root])).parts) > 1
    return Path(os.path.relpath(real, root)).as_posix() if shared else real.as_posix()


def stage_remove(change: Change, plugin: str) -> None:
    catalog = change.before
    if plugin in official.BUILT_IN:
        raise Refused(f"The plugin {plugin} is built in, so it cannot be removed")
    if plugin not in catalog.installed:
        raise Refused(
            Problem(f'The plugin "{plugin}" is not installed', hint=suggest(plugin, catalog.settings.plugins))
        )
    if needing := [id for id, manifest in catalog.manifests.items() if plugin in manifest.dependencies]:
        raise Refused(
            Problem(f"The plugin {plugin} is needed by {', '.join(needing)}", hint="Remove those first.")
        )
    change.edit([(("plugins", plugin), REMOVE)])
    change.secrets.pop(plugin, None)
    change.replaced = plugin
