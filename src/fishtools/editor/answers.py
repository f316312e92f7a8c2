"""The JSON that the editor hands to a UI."""

from __future__ import annotations

from typing import NotRequired, TypedDict

from ..values import JsonObject

JsonPath = list[str | int]


class DraftSummary(TypedDict):
    draft: str
    kind: str
    name: str
    revision: int
    dirty: bool
    canUndo: bool
    canRedo: bool
    # Of a workflow: whether its file is no longer the one that it was read from.
    changedOnDisk: NotRequired[bool]
    # Of a run's inputs: whether the workflow has a step with `cache`.
    caches: NotRequired[bool]


class Saved(DraftSummary):
    # What the user should know about settings that were just saved.
    notices: list[str]


class Focus(TypedDict):
    """The step and the field to look at after an operation."""

    step: str | None
    path: JsonPath | None


class Applied(DraftSummary, Focus):
    pass


class PlacedProblem(TypedDict):
    """`step` is "" for the draft's own fields, and None for a problem that lies outside the draft."""

    step: str | None
    path: JsonPath
    code: str
    message: str
    hint: str


class DescribedField(TypedDict):
    name: str
    type: str
    required: bool
    default: str
    help: str


class TakesAndGives(TypedDict):
    name: str
    title: str
    description: str
    takes: list[DescribedField]
    gives: list[DescribedField]


class FormField(TypedDict):
    path: JsonPath
    depth: int
    label: str
    kind: str
    type: str
    mode: str
    text: str
    shown: str
    required: bool
    default: str
    help: str
    examples: list[str]
    typable: bool
    multiline: bool
    # Whether it can take the value of a reference.
    bindable: bool
    # How an expression is typed into it: "bare", in "braces", or "" if it takes none.
    expressions: str
    addable: str
    removable: bool
    movable: bool
    renamable: bool
    problems: list[str]


class FormContent(TypedDict):
    fields: list[FormField]
    problems: list[str]
    # The draft's revision when this form was made, for the operations that are chosen in it.
    revision: NotRequired[int]
    # Only the forms of a workflow have these.
    step: NotRequired[str]
    about: NotRequired[str]
    gives: NotRequired[list[DescribedField]]


class StepRow(TypedDict):
    key: str
    kind: str
    parent: str
    depth: int
    label: str
    title: str
    summary: str
    # The start of what follows `run` or `PLUGIN:ACTION`, if that is the action's first input.
    detail: str
    notes: list[str]
    dependsOn: list[str]
    problems: int


class Notice(TypedDict):
    """What a person should know of a draft's surroundings. It stops nothing."""

    code: str
    message: str


class DraftView(DraftSummary):
    checked: bool
    notices: NotRequired[list[Notice]]
    problems: list[PlacedProblem]
    form: FormContent
    # Only the view of a workflow has these.
    id: NotRequired[str]
    title: NotRequired[str]
    rows: NotRequired[list[StepRow]]
    # Whether its text cannot be read. The rows and the form are then those of the last text that could.
    unparsed: NotRequired[bool]


class TextPrompt(TypedDict):
    """The UI has the user type a text, and adds it to the operation under `key`."""

    key: str
    prompt: str
    text: str
    multiline: bool
    # Values that can be put into the text, each as it is written there.
    inserts: list[str]


class Offer(TypedDict):
    """One thing that can be picked for a field. `operation` is for `Editor.apply`, and may hold a user's value."""

    label: str
    detail: str
    operation: JsonObject
    ask: TextPrompt | None


class Completion(TypedDict):
    """`text` takes the place of the characters from `start` to `end`."""

    label: str
    detail: str
    start: int
    end: int
    text: str


class Completions(TypedDict):
    items: list[Completion]
    # How the function round the cursor is called.
    usage: str


class Preview(TypedDict):
    """What a field would hold. `type` is "" without an expression, and with problems."""

    type: str
    problems: list[str]


class LineProblem(TypedDict):
    line: int | None
    column: int | None
    code: str
    message: str
    hint: str


class DraftText(DraftSummary):
    text: str
    problems: list[LineProblem]
    # By its key, the line where each step starts.
    steps: dict[str, int]


class PaletteEntry(TypedDict):
    kind: str
    name: str
    title: str
    operation: dict[str, str]
    # What else people call it.
    words: list[str]
