"""Everything that goes into one bundle. It is worked out at once; the runtime and libraries are fetched on request."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self, TypedDict

from attrs import evolve

from fishtools_sdk.words import phrase

from ..errors import Refused, refusal
from ..install import bundle
from ..install.bundle_format import About, PackedEnvironment, PackedNeed, PackedPlugin
from ..install.catalog import Catalog
from ..project import PROJECT_FILE
from ..workflow.language.plan import Plan
from . import needs, pins, requirements
from .archive import refuse_unfit_names
from .closure import closure_of, imported_plugins
from .collecting import links_as_copies
from .environments import Environments
from .leaks import builder_path_notices, refuse_secrets
from .libraries import Wheels
from .parts import Entry, Files, Part, moved
from .plugins import PluginFiles
from .progress import PackProgress
from .request import Options
from .settings import PackedSettings
from .store import PartStore
from .supply import PARTS_FILE, Supply, describe_parts, intact_files, open_donor
from .tool import launcher, tool_part
from .workspace import SETTING_FILES
from .written_secrets import refuse_written_secrets

WEB_PLUGIN = "web"


class PreviewWorkflow(TypedDict):
    id: str
    file: str
    entry: bool


class PreviewPlugin(TypedDict):
    id: str
    version: str | None
    source: str
    reason: str


class PreviewPart(TypedDict):
    name: str
    kind: str
    version: str | None
    size: int | None


class PackPreview(TypedDict):
    name: str
    target: str
    readOnly: bool
    # None if a part has not been fetched.
    size: int | None
    workflows: list[PreviewWorkflow]
    files: list[str]
    plugins: list[PreviewPlugin]
    parts: list[PreviewPart]
    environments: list[PackedEnvironment]
    needs: list[PackedNeed]
    notices: list[str]


class Contents:
    """Use it in a `with`. A plan may be a single call's.

    No packed file may hold one of the `secrets`. `private` are files and folders that must stay out.
    """

    def __init__(
        self,
        catalog: Catalog,
        plans: Sequence[Plan],
        services: Iterable[str],
        options: Options,
        store: PartStore,
        secrets: Mapping[str, str],
        private: Collection[Path] = (),
    ) -> None:
        self._catalog, self._options, self._store = catalog, options, store
        self._cleanup = ExitStack()
        self.target = target = options.target
        self.name = options.name or plans[0].workflow.id.translate(str.maketrans(":/", "--"))
        extra = (
            {WEB_PLUGIN: phrase("the web page")} if options.web and WEB_PLUGIN in catalog.installed else {}
        )
        refuse_written_secrets(plans)
        self.closure = closure_of(
            catalog, plans, services, extra | dict.fromkeys(options.extra, "--with"), private
        )
        ids = list(self.closure.plugins)
        self._environments = Environments(catalog, ids, target, options.environments)
        self._settings = PackedSettings(catalog, ids, self._environments.choices, private)
        # The files of the workflows that the packed settings name, such as a trigger's.
        self.workflows_in_settings = self._settings.workflows
        self._variable_needs = list(needs.variable_needs(plans))
        self._plugins = {id: PluginFiles(catalog, id, self._environments.chosen) for id in ids}
        self._needed = {id: requirements.plugin_libraries(catalog, id, target) for id in ids}
        # Where the lock and the pins name one library, the plugins were resolved against the lock's.
        by_rank = sorted(ids, key=lambda id: bool(catalog.locked(id)))
        libraries = requirements.tool_libraries(target, plans, read_only=options.read_only)
        libraries += [library for id in by_rank for library in self._needed[id]]
        self._libraries = dict(sorted({library.name: library for library in libraries}.items()))
        self._runtime = Part("runtime", "python", pins.runtime_packages(target)["python"]["version"], None)
        self._tool = tool_part(target, read_only=options.read_only)
        self._library_parts = [
            Part("library", name, item.version, None) for name, item in self._libraries.items()
        ]
        self._plugin_parts = {id: self._plugin_part(plugin, private) for id, plugin in self._plugins.items()}
        self._workflows = Part("workflows", "workflows", None, self._workflow_files())
        sources = [self._plugin_parts[id] for id, plugin in self._plugins.items() if plugin.is_source]
        users = {
            name: entry for part in (self._workflows, *sources) for name, entry in (part.files or {}).items()
        }
        refuse_unfit_names(users, target)
        refuse_secrets(users, secrets)
        self._notices = [
            *needs.platform_notices((catalog.manifests[id] for id in ids), target),
            *needs.processor_notices(users, target),
            *self.closure.notices,
            *(notice for plugin in self._plugins.values() for notice in plugin.notices),
            *self._environments.notices,
            *builder_path_notices(users, catalog.project.root),
        ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _workflow_files(self) -> Files:
        settings = {f"config/{PROJECT_FILE}": Entry.of_bytes(self._settings.content)}
        named = moved(self._settings.named.files, SETTING_FILES)
        return moved(self.closure.files, "workflows") | named | settings

    def _plugin_part(self, plugin: PluginFiles, private: Collection[Path]) -> Part:
        running, packed = bundle.running(), self._catalog.packed(plugin.id)
        held = (
            intact_files(running, plugin.site, *packed["licenses"])
            if running and packed and plugin.origin.path
            else {}
        )
        if plugin.is_source:
            files = plugin.snapshot(private) | {
                name: held[name] for name in held if name.startswith("licenses/")
            }
        elif plugin.origin.site:
            files = plugin.of_wheel(held) if held else {}
        else:
            files = plugin.of_official()
        return Part(
            "plugin", plugin.id, plugin.manifest.version, files or None, packed["facts"] if packed else {}
        )

    def fetch(self, progress: PackProgress, *, or_notice: bool = False) -> None:
        """Get the runtime and the libraries, and compile the code. With `or_notice`, what is out of reach stays so."""
        donors = [running] if (running := bundle.running()) else []
        if self._options.runtime:
            scratch = self._cleanup.enter_context(self._store.scratch())
            donors.insert(0, open_donor(self._options.runtime, scratch, self.target))
        wheels = Wheels(self._catalog, self._options.find_links)
        supply = Supply(self.target, self._store, wheels, progress, donors)
        try:
            progress.report("runtime", phrase("Preparing Python for {name}", name=self.target.name))
            self._runtime = supply.runtime()
            progress.report("libraries", phrase("Preparing {count} libraries", count=len(self._libraries)))
            with ThreadPoolExecutor(4) as pool:
                self._library_parts = list(pool.map(supply.library, self._libraries.values()))
        except Refused as refused:
            if not or_notice:
                raise
            self._notices.append(
                phrase("Some sizes are unknown, and packing would fail now: {refused}", refused=refused)
            )
            return
        self._tool = supply.compiled(self._tool)
        for id, plugin in self._plugins.items():
            part = self._plugin_parts[id]
            if part.files is None:
                wheel = supply.library(requirements.plugin_wheel(self._catalog, id))
                part = evolve(part, files=plugin.of_wheel(wheel.files or {}), facts=wheel.facts)
            self._plugin_parts[id] = (
                part if plugin.is_source else supply.compiled(part, plugin.environment_folders)
            )
        distributions = (part.facts.get("distribution", "") for part in self._plugin_parts.values())
        requirements.refuse_unmet_requirements(self.parts, self.target, distributions)
        self._store.forget_unused()

    @property
    def parts(self) -> list[Part]:
        return [
            self._runtime,
            self._tool,
            *self._plugin_parts.values(),
            *self._library_parts,
            self._workflows,
        ]

    def minimum_system(self) -> dict[str, str]:
        return needs.minimum_system(self.target, self.parts)

    def files(self) -> Files:
        """Every file but the manifest. Call `fetch` first."""
        files = launcher(self.target, self.minimum_system())
        owners = dict.fromkeys(files, self._tool.name)
        for part in self.parts:
            assert part.files is not None
            for name, entry in part.files.items():
                if files.setdefault(name, entry).hash != entry.hash:
                    raise refusal(
                        "pack.shared-file",
                        "{first} and {second} both have the file {name}, so they cannot share a bundle",
                        first=owners[name],
                        second=part.name,
                        name=name,
                    )
                owners[name] = part.name
        files = links_as_copies(files) if self.target.is_windows else files
        return files | {
            bundle.ABOUT_FILE: Entry.of_bytes(_json(self._about(files))),
            PARTS_FILE: Entry.of_bytes(_json(describe_parts(self.parts))),
        }

    def _about(self, files: Files) -> About:
        plugins: dict[str, PackedPlugin] = {}
        for id, plugin in self._plugins.items():
            part = self._plugin_parts[id]
            plugins[id] = {
                "origin": plugin.packed_origin(part.files or {}),
                "libraries": sorted({library.name for library in self._needed[id]}),
                "imports": imported_plugins(self._catalog, id),
                "licenses": sorted(name for name in part.files or () if name.startswith("licenses/")),
                "facts": part.facts,
            }
        fixed = {
            f"workflows/{workflow.file}": f"workflows/{workflow.file}" for workflow in self.closure.workflows
        }
        fixed[PROJECT_FILE] = f"config/{PROJECT_FILE}"
        return {
            "formatVersion": bundle.FORMAT_VERSION,
            "target": self.target.name,
            "readOnly": self._options.read_only,
            "plugins": plugins,
            "fixed": {name: files[source].hash for name, source in fixed.items() if self._options.read_only},
        }

    def _needs(self) -> list[PackedNeed]:
        every = (
            *needs.system_needs(self.target, self.parts),
            *self._environments.needs(),
            *self._settings.needs,
            *self._variable_needs,
        )
        return [
            PackedNeed(kind=need.kind, name=need.name, message=need.message) for need in dict.fromkeys(every)
        ]

    def manifest(self, files: Files) -> bytes:
        """The manifest holds no time and nothing of the builder's, so the same inputs give the same bytes."""
        return bundle.manifest_text(
            {
                "formatVersion": bundle.FORMAT_VERSION,
                "name": self.name,
                "target": self.target.name,
                "minimumSystem": self.minimum_system(),
                "readOnly": self._options.read_only,
                "entries": [
                    {"id": each.id, "file": f"workflows/{each.file}"}
                    for each in self.closure.workflows
                    if each.is_entry
                ],
                "fishtools": self._tool.version,
                "runtime": self._runtime.facts["packages"],
                "plugins": {id: part.version or "" for id, part in self._plugin_parts.items()},
                "libraries": {part.name: part.version or "" for part in self._library_parts},
                "environments": [chosen.as_json() for chosen in self._environments.chosen],
                "needs": self._needs(),
                "emptyFolders": sorted(name for name, entry in files.items() if entry.source is None),
                "files": {name: files[name].hash for name in sorted(files) if files[name].source is not None},
            }
        )

    def preview(self) -> PackPreview:
        sizes, workflows = [part.size for part in self.parts], self.closure.workflows
        named = (name for name, entry in self.closure.files.items() if entry.source is not None)
        return {
            "name": self.name,
            "target": self.target.name,
            "readOnly": self._options.read_only,
            "size": None if None in sizes else sum(size or 0 for size in sizes),
            "workflows": [
                {"id": each.id, "file": f"workflows/{each.file}", "entry": each.is_entry}
                for each in workflows
            ],
            "files": [
                *(f"workflows/{name}" for name in sorted(set(named) - {each.file for each in workflows})),
                *sorted(
                    name for name, entry in self._settings.named.files.items() if entry.source is not None
                ),
            ],
            "plugins": [
                {
                    "id": id,
                    "version": part.version,
                    "source": self._catalog.installed[id].source,
                    "reason": self.closure.plugins[id],
                }
                for id, part in self._plugin_parts.items()
            ],
            "parts": [
                {"name": part.name, "kind": part.kind, "version": part.version, "size": part.size}
                for part in self.parts
            ],
            "environments": [chosen.as_json() for chosen in self._environments.chosen],
            "needs": self._needs(),
            "notices": list(dict.fromkeys(self._notices)),
        }


def _json(value: Any) -> bytes:
    return (json.dumps(value, indent=1) + "\n").encode()
