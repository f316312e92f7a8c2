"""A change to a project's plugins or config. It is staged and checked whole, and only then written."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from fishtools_sdk.words import clauses, phrase

from .. import values
from ..documents.editing import edit_yaml
from ..errors import Phrase, Problem, Refused, problem, refusal
from ..files import replace_file
from ..install.activating import restart_notices
from ..install.catalog import Catalog
from ..install.config import read_partial
from ..install.layers import SECRETS_FORMAT_VERSION, project_layers, read_secret_places, read_secrets
from ..install.lock import Lock, lock_content, parse_lock, undo_file, written_lock
from ..manifest import Manifest
from ..project import FORMAT_VERSION, LOCK_FILE, PROJECT_FILE, Project, parse_settings
from ..values import JsonObject
from .scaffolding import SCHEMA_FILE, write_editor_schema

Edit = tuple[values.Path, Any]

_KEPT_WHEEL = re.compile(r"wheels/[0-9a-f]{8}/[^/\\]+\.whl")


class Change:
    """The project's files as they are, and as they would be."""

    def __init__(self, project: Project, faked: Iterable[str] = ()) -> None:
        self._project = project
        self._faked = list(faked)
        self._original = self.content = project.read_file()
        self._saved = read_secrets(project)
        self.secrets: dict[str, JsonObject] = json.loads(json.dumps(self._saved))
        self.secret_places = read_secret_places(project)
        self.before = self.after = Catalog(project, parse_settings(self.content), self._faked)
        # The plugins whose code is replaced or removed.
        self.replaced: list[str] = []
        # The plugins whose settings change.
        self.reconfigured: list[str] = []
        # Wheels for the project to keep, by their path in it.
        self.wheels: dict[str, Path] = {}
        self._lock: Lock | None = None
        self._scratches = ExitStack()

    def edit(self, edits: Sequence[Edit], lock: Lock | None = None) -> None:
        if edits:
            header = [] if self.content else [(("formatVersion",), FORMAT_VERSION)]
            self.content = edit_yaml(self.content, PROJECT_FILE, [*header, *edits])
        self._lock = lock or self._lock
        self.after = Catalog(self._project, parse_settings(self.content), self._faked, self._lock)

    def scratch(self) -> Path:
        """An empty folder that lasts until `tidy`."""
        return self._scratches.enter_context(self.before.store.scratch())

    def refuse_new_faults(self, plugin: str) -> None:
        """Nothing that worked may break, and the plugin itself must work."""
        faults = {
            id: reasons
            for id, reasons in self.after.faults.items()
            if id == plugin or id not in self.before.faults
        }
        if faults:
            own = faults.get(plugin) or [reason for reasons in faults.values() for reason in reasons]
            raise Refused(*(not_changed(plugin, reason) for reason in own))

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
                problem(
                    "change.edited-meanwhile",
                    "was edited meanwhile, so nothing was changed",
                    hint="Try again.",
                ).at(PROJECT_FILE)
            )
        try:
            # Wherever this is cut short, the project file decides between the old set and the new.
            self._write_secrets(self._saved | self.secrets)
            with self._switching_lock():
                if self.content != self._original:
                    replace_file(project.file, self.content)
            self._write_secrets(self.secrets)
        except OSError as error:
            raise unwritable(project.root, error) from None

    def _write_secrets(self, secrets: dict[str, JsonObject]) -> None:
        if secrets != self._saved:
            saved = {"formatVersion": SECRETS_FORMAT_VERSION, "plugins": secrets}
            if places := {
                id: places for id, places in self.secret_places.items() if places and id in secrets
            }:
                saved["places"] = places
            self._project.state_folder()
            replace_file(self._project.secrets_file, json.dumps(saved, indent=2).encode(), private=True)
            self._saved = secrets

    @contextmanager
    def _switching_lock(self) -> Iterator[None]:
        """Write the staged lock around the project file, so that the two change as one."""
        if self._lock is None:
            yield
            return
        project, old, text = self._project, self.before.lock, self._lock.text()
        for name, wheel in self.wheels.items():
            replace_file(project.root / name, wheel.read_bytes())
        if text and text != written_lock(project):
            if self.content != self._original:
                replace_file(undo_file(project, self.before.settings, text), old.text())
            replace_file(project.lock_file, text)
        yield
        if not text:
            project.lock_file.unlink(missing_ok=True)
        for path in project.state.glob("undo-*.lock"):
            path.unlink()
        kept = {plugin.package for plugin in self._lock.plugins.values()}
        for plugin in old.plugins.values():
            if plugin.package not in kept and _KEPT_WHEEL.fullmatch(plugin.package):
                with suppress(OSError):
                    (wheel := project.root / plugin.package).unlink()
                    wheel.parent.rmdir()
                    wheel.parent.parent.rmdir()

    def tidy(self) -> None:
        """Delete what was staged in vain, or has been replaced."""
        self._scratches.close()
        project = self._project
        with suppress(Refused, OSError):
            if project.packages.exists():
                settings = project.settings(project.read_file())
                self.before.store.sweep(parse_lock(lock_content(project, settings)))

    def notices(self) -> list[str]:
        """What the user should know, now that the change is made."""
        if self._lock is None:
            return []
        notices = restart_notices(self.after.store, self._lock)
        if self._lock.platform and not self.before.lock.platform:
            notices.append(
                phrase(
                    "{lock_file} now holds for this platform only: the libraries that others need were not found.",
                    lock_file=LOCK_FILE,
                )
            )
        return notices

    def refresh_editor_schema(self) -> None:
        if self.replaced and (self._project.root / SCHEMA_FILE).exists():
            with suppress(OSError):
                write_editor_schema(self.after)


def not_changed(plugin: str, reason: str) -> Problem:
    return problem("change.would-break", "{plugin} was not changed: {reason}", plugin=plugin, reason=reason)


def unwritable(folder: Path, error: OSError) -> Refused:
    return refusal(
        "change.unwritable-folder", "Cannot write in {folder}: {reason}", folder=folder, reason=error.strerror
    )


def not_installed(plugin: str, hint: Phrase | str) -> Refused:
    return refusal("change.not-installed", 'The plugin "{plugin}" is not installed', plugin=plugin, hint=hint)


def installed_manifest(catalog: Catalog, plugin: str) -> Manifest:
    if plugin not in catalog.installed:
        raise not_installed(plugin, catalog.install_hint(plugin))
    if manifest := catalog.manifest(plugin):
        return manifest
    reasons = clauses(catalog.unavailable(plugin))
    raise refusal(
        "change.unavailable", "The plugin {plugin} is unavailable: {reasons}", plugin=plugin, reasons=reasons
    )
