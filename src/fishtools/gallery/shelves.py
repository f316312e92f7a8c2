"""Where templates are: among the built-in files, and in the folders that plugins' manifests name."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from attrs import frozen

from fishtools_sdk.words import Phrase, build_phrase

from ..cache import DataCache, digest
from ..errors import Refused
from ..host.importing import Origin
from ..install import official
from ..install.catalog import Catalog
from ..project import Project
from ..workflow.library import SUFFIXES
from .template_files import TemplateFiles, TemplateHead, files_below

BUILT_IN = Path(__file__).with_name("templates")


class TemplateSummary(TemplateHead):
    field: str
    problem: str | None


@frozen
class ShelvedTemplate:
    name: str
    source: str
    path: Path
    summary: TemplateSummary

    @property
    def label(self) -> str:
        return _label(self.name, self.path)


def _label(name: str, path: Path) -> str:
    return f"{path.name} (template {name})"


def cache_of(project: Project) -> DataCache:
    """Only looking, in a folder that is no project, leaves nothing there."""
    return project.cache if project.file.exists() else DataCache(None)


def all_templates(catalog: Catalog) -> list[ShelvedTemplate]:
    cache = cache_of(catalog.project)
    known: dict[str, TemplateSummary] = cache.get("templates", "") or {}
    current, templates = {}, []
    for name, source, path in _declared(catalog):
        key = digest(name, *_stamps(path))
        current[key] = known.get(key) or _summary(name, source, path)
        templates.append(ShelvedTemplate(name, source, path, current[key]))
    if current != known:
        cache.put("templates", "", current)
    return sorted(templates, key=lambda template: (template.summary["field"].casefold(), template.name))


def _stamps(path: Path) -> Iterator[str]:
    for file in (path, *files_below(path.with_suffix(""))):
        if os.path.isfile(file):
            status = file.stat()
            yield f"{file} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def field_of_work(tag: str) -> Phrase:
    """A template's first tag, under which it is listed."""
    return build_phrase(tag, {}, "field of work")  # english


def _summary(name: str, source: str, path: Path) -> TemplateSummary:
    """A template that cannot be read stays listed, with its problem."""
    try:
        head, problem = TemplateFiles(path, _label(name, path)).summary(), None
    except Refused as refusal:
        head, problem = TemplateHead(title="", description="", tags=[], plugins=[]), str(refusal)
    head |= {"title": Phrase(head["title"]), "description": Phrase(head["description"])}
    return {**head, "problem": problem, "field": field_of_work(head["tags"][0]) if head["tags"] else source}


def _declared(catalog: Catalog) -> Iterator[tuple[str, str, Path]]:
    yield from ((path.stem, "built-in", path) for path in _workflows_in(BUILT_IN))
    for id, manifest in catalog.manifests.items():
        origin = catalog.installed[id].origin
        if origin and manifest.templates and (folder := _folder_of(id, origin)):
            for declared in manifest.templates:
                place = folder / declared
                for path in _workflows_in(place) if place.is_dir() else [place]:
                    yield f"{id}:{path.stem}", id, path


def _workflows_in(folder: Path) -> list[Path]:
    return [
        folder / name for name in sorted(os.listdir(folder)) if name.endswith(SUFFIXES) and name[0] != "."
    ]


def _folder_of(id: str, origin: Origin) -> Path | None:
    """The folder of the plugin's module, where its resources are too."""
    if origin.path is None:
        return official.folder_of(id)
    module = Path(origin.path, *origin.module.split(".")[1:])
    return module if module.is_dir() else module.parent
