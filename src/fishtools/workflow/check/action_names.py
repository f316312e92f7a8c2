"""From a name to an action. `fst call` needs this alone, and the whole check takes 25 ms to import."""

from __future__ import annotations

from fishtools_sdk.words import clauses

from ...errors import Problem, did_you_mean, problem, suggest
from ...manifest import Action, Plugins


def find_action(plugins: Plugins, name: str) -> Action | Problem:
    plugin, _, action = name.rpartition(":")
    manifest = plugins.manifest(plugin)
    if plugin in plugins.ids() and plugins.unavailable(plugin):
        return unavailable_plugin(plugins, plugin)
    if manifest is not None:
        offered = [key for key, declared in manifest.actions.items() if not declared.is_command]
        if action in offered:
            return manifest.actions[action]
        hint = suggest(action, offered, f"{plugin}:")
        return problem(
            "action.unknown",
            'the plugin {plugin} has no action "{action}"',
            plugin=plugin,
            action=action,
            hint=hint,
        )
    if plugin:
        hint = plugins.install_hint(plugin)
        return problem(
            "plugin.not-installed", 'the plugin "{plugin}" is not installed', plugin=plugin, hint=hint
        )
    manifests = filter(None, map(plugins.manifest, plugins.ids()))
    known = [declared.id for manifest in manifests for declared in manifest.actions.values()]
    hint = next((did_you_mean(id) for id in known if id.endswith(f":{name}")), None) or suggest(name, known)
    return problem("action.form", '"{name}" is not of the form PLUGIN:ACTION', name=name, hint=hint)


def unavailable_plugin(plugins: Plugins, plugin: str) -> Problem:
    reasons = clauses(plugins.unavailable(plugin))
    return problem(
        "plugin.unavailable", "the plugin {plugin} is unavailable: {reasons}", plugin=plugin, reasons=reasons
    )
