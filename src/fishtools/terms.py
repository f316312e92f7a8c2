"""Refusals in a workbench's own terms. There, people fill in forms, and type neither options nor YAML."""

from __future__ import annotations

from fishtools_sdk.words import Phrase, build_phrase, phrase

_ADD_PLUGIN = phrase("Add it on the Plugins screen.")
_OTHER_FOLDER = phrase("Choose another folder.")

# By code, what takes the place of a text. Each is given the values of the text that it replaces.
TEXTS = {
    "resume.secret-args": phrase("The run's arguments held a secret, so they must be given again"),
    "resume.start-ambiguous": phrase('"{name}" could be several steps'),
    "resume.start-unknown": phrase('"{name}" is not a step of this run'),
    "resume.start-unreached": phrase('"{name}" is not among the steps that would run'),
}

# By code, what takes the place of a hint. An empty one takes any hint away.
HINTS = {
    "binding.type": phrase('To build text from it, pick "Text with values in it".'),
    "bundle.read-only": Phrase(),
    "change.in-use": phrase("Enter maintenance mode first, which waits for runs and stops the services."),
    "condition.form": phrase("Pick a condition, or write an expression such as inputs.count > 0."),
    "config.mismatch": phrase("Correct it in the plugin's settings, on the Plugins screen."),
    "defaults.form": phrase("Clear the defaults, and add them again."),
    "diff.no-earlier": phrase("Choose the other run yourself."),
    "executor.unknown": _ADD_PLUGIN,
    "gallery.unknown": phrase("The Templates screen lists them."),
    "hold.form": phrase("Clear the hold, and add it again."),
    "input.missing": Phrase(),
    "input.secret-again": Phrase(),
    "maintenance.in-progress": phrase("Leave maintenance mode on the Plugins screen."),
    "pack.out-in-bundle": _OTHER_FOLDER,
    "pack.out-not-a-folder": _OTHER_FOLDER,
    "pack.out-not-writable": _OTHER_FOLDER,
    "plugin.not-installed": _ADD_PLUGIN,
    "record.cannot-open": Phrase(),
    "resume.config-missing": phrase("Resume it in a workbench that was opened with that file."),
    "resume.finished": phrase("To repeat a part, select a step and resume from it."),
    "resume.never-began": phrase("Start a new run instead."),
    "resume.secret-args": phrase("Give them with the run's inputs."),
    "run-on.not-literal": phrase("Clear it, and pick where the step runs."),
    "run.live": phrase("Stop it first."),
    "value.literal-secret": phrase("Ask for it at the start, or keep it in the plugin's settings."),
    "workflow.empty": phrase("Add a step."),
    "workflow.unknown": phrase("Make one from nothing, or from a template."),
}

# Under one code, a hint may also suggest names or tell of another process, which suits every interface.
_VALUES_OF_NEUTRAL_HINTS = ("name", "names", "pid")


def reworded(code: str, text: Phrase, hint: Phrase) -> tuple[Phrase, Phrase]:
    """A problem's text and hint, as a workbench shows them."""
    if own_text := TEXTS.get(code):
        text = build_phrase(own_text.template, text.arguments, again=True)
    own_hint = HINTS.get(code)
    is_neutral = not hint or not hint.arguments.keys().isdisjoint(_VALUES_OF_NEUTRAL_HINTS)
    return text, hint if own_hint is None or (own_hint and is_neutral) else own_hint
