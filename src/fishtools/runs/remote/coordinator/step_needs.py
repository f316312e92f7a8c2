"""What a worker needs for the calls of one step: the packer's closure of it, and its plugins' config."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from attrs import frozen

from ....install.catalog import Catalog
from ....pack.closure import closure_of
from ....pack.collecting import Collector
from ....pack.environments import Environments
from ....pack.leaks import known_secrets, private_files, refuse_secrets
from ....pack.parts import Entry, Files, files_under
from ....pack.plugins import PluginFiles
from ....pack.request import Choices
from ....pack.scripts import add_with_imports
from ....pack.targets import LINUX, own_target
from ....runtime.plugin_set import PluginSet
from ....schema.preparing import Preparer
from ....workflow.language.bindings import File
from ....workflow.language.kinds.action import single_call
from ....workflow.language.plan import Plan, Step
from ....workflow.language.templates import found_in
from ....workflow.placement import actions_of, held_by, steps_below, workflows_below
from ..orders import AddPlugin, ConfigurePlugin, LockedLibraries
from ..transfer import texts_in
from .run_files import spelt_out


@frozen(slots=False)
class StepNeeds:
    # The plan has only the workflows that the step may enter.
    plan: Plan
    # The `$file`s that those workflows name.
    files: list[str]
    # The paths that they name in the run's folder.
    run_files: list[str]
    # The plugins whose code the worker needs, and the ones that it loads.
    closure: list[str]
    plugins: list[str]
    services: list[str]


def needs_of(step: Step, plan: Plan, catalog: Catalog) -> StepNeeds:
    steps, workflows = list(steps_below(step, plan.workflows)), workflows_below(step, plan.workflows)
    actions, held = actions_of(steps), held_by(steps, workflows)
    templates = [
        *((inner.body.template(), [option.bindings() for option in inner.options]) for inner in steps[1:]),
        *((workflow.outputs, workflow.vars) for workflow in workflows.values()),
        *(hold.template() for workflow in workflows.values() for hold in workflow.holds),
    ]
    return StepNeeds(
        Plan("", workflows, tuple(actions), {}, {}, ()),
        list(dict.fromkeys(file.path for file in found_in(templates, File))),
        list(spelt_out(templates)),
        plugins_for(actions, catalog, held),
        *catalog.needs(actions, held),
    )


def plugins_for(actions: Iterable[str], catalog: Catalog, held: Iterable[str] = ()) -> list[str]:
    services = [service for service in held if service in catalog.services]
    return list(closure_of(catalog, [single_call(action) for action in actions], services).plugins)


def workflow_files(plugins: PluginSet, root: Path, path: str) -> Collector:
    """A `$file`, as a bundle would have it."""
    collector = Collector(root, private_files(plugins.layers))
    add_with_imports(collector, Path(path))
    refuse_secrets(collector.files, known_secrets(plugins.catalog, plugins.layers))
    return collector


def plugin_code(plugins: PluginSet, id: str, *, is_bundled: bool) -> tuple[Files, AddPlugin]:
    """A worker has the official plugins already, and in a bundle the others too."""
    catalog = plugins.catalog
    manifest, origin = catalog.manifests[id].json, catalog.installed[id].origin
    assert origin
    if is_bundled:
        return {}, AddPlugin(id, manifest, is_bundled=True)
    libraries = None
    if catalog.locked(id):
        libraries = LockedLibraries(str(catalog.store.folder), catalog.lock, catalog.lock.subset([id]))
    if not origin.path:
        return {}, AddPlugin(id, manifest, libraries=libraries)
    plugin = PluginFiles(catalog, id, Environments(catalog, [id], own_target() or LINUX, Choices()).chosen)
    if plugin.is_source:
        files = plugin.snapshot(private_files(plugins.layers))
        refuse_secrets(files, known_secrets(catalog, plugins.layers))
    else:
        files = plugin.of_wheel(
            {f"app/{name}": Entry.of_file(path) for name, path in files_under(Path(origin.site))}
        )
    return files, AddPlugin(id, manifest, plugin.packed_origin(files), libraries=libraries)


def plugin_config(plugins: PluginSet, id: str) -> ConfigurePlugin:
    entry = plugins.catalog.settings.plugins.get(id)
    return ConfigurePlugin(id, plugins.config(id), entry.environments if entry else {})


def unmarked_texts(plugins: PluginSet, id: str) -> set[str]:
    """The texts in a plugin's config that its schema does not mark as secret."""
    marked: list[Any] = []
    config = Preparer(None, marked.append).prepare(plugins.config(id), plugins.catalog.manifests[id].config)
    return set(texts_in(config)) - set(texts_in(marked))
