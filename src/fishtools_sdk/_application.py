"""The application, as plugins see it through the service `fishtools.app`.

Requests and answers are JSON data. A plain method may block on files, so call it from a thread.
"""

from __future__ import annotations

import os
from collections.abc import AsyncGenerator, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from pathlib import Path
from typing import Any, BinaryIO, Literal, Protocol

from ._errors import Refusal
from ._supplied import Ui

Json = dict[str, Any]
# JSON that the application hands out.
Answer = Mapping[str, Any]
Inputs = Mapping[str, Any] | None
Listener = Callable[[Json], None]
# The keys that lead to a value in a plugin's config.
Setting = tuple[str | int, ...]


class RunResult(Protocol):
    """How a run ended. `output` holds real values; `record` is result.json's object, with secrets masked."""

    @property
    def status(self) -> str:
        """`succeeded`, `failed`, `cancelled` or `stopped`."""

    @property
    def output(self) -> Json:
        """The workflow's outputs."""

    @property
    def error(self) -> Json | None:
        """The failure that ended the run, if one did."""

    @property
    def record(self) -> Json:
        """The object in result.json."""


class Run(Protocol):
    """A run in flight."""

    @property
    def id(self) -> str:
        """The run's id, which is also the name of its folder."""

    def cancel(self) -> None:
        """Ask the run to end. A second call ends its grace period."""

    async def wait(self) -> RunResult:
        """Wait until the run has ended."""


class Editor(Protocol):
    """Drafts of workflows, of a run's inputs and of a plugin's settings, with one form model."""

    def palette(self, text: str = "") -> Sequence[Answer]:
        """Everything that can be a step, each with the operation that adds it, or the steps and options that match."""

    def describe(self, name: str) -> Answer:
        """What a workflow or an action takes and gives."""

    def drafts(self) -> Sequence[Answer]:
        """The drafts that are open."""

    def open(self, workflow: str, *, as_text: bool = False) -> Answer:
        """Open a draft of a workflow. With `as_text`, also of a file that does not parse."""

    def open_inputs(self, name: str) -> Answer:
        """Open a draft of the inputs for a run of a workflow or an action."""

    def open_inputs_of(self, run_id: str) -> Answer:
        """Open a draft of inputs that starts with those of a recorded run, to `start` or to `resume`."""

    async def resume(
        self,
        draft: str,
        *,
        start_at: str | Sequence[str] | None = None,
        keep: bool = False,
        again: bool = False,
        failed: bool = False,
        cache: bool = True,
    ) -> Run:
        """Resume the run of a draft from `open_inputs_of`, with the inputs that were corrected in it."""

    def open_settings(self, plugin: str) -> Answer:
        """Open a draft of a plugin's settings."""

    def view(self, draft: str, step: str = "", *, checked: bool = True) -> Answer:
        """A draft's rows and problems, and one step's form."""

    def form(self, draft: str, step: str, problems: Sequence[Any] = ()) -> Answer:
        """The form of one step of a draft, with those of the `problems` that concern it."""

    def options(self, draft: str, step: str, path: Sequence[str | int]) -> Sequence[Answer]:
        """What can be picked for a field, each with its operation."""

    def complete(self, draft: str, operation: Json, cursor: int) -> Answer:
        """What can be written so many characters into the `text` or `expression` of a `set` operation."""

    def preview(self, draft: str, operation: Json) -> Answer:
        """The `type` and the `problems` that a field would have after a `set` operation."""

    def text(self, draft: str) -> Answer:
        """A workflow's draft as its file's `text`, with its `problems` and its `steps` by line."""

    def ids_in_run(self, draft: str, ran: Mapping[str, tuple[str, str]]) -> Answer:
        """By its key, the id that each step had in the run that has these `definitions`."""

    def apply(self, draft: str, operation: Json) -> Answer:
        """Change a draft by one operation."""

    def discard(self, draft: str) -> None:
        """Forget a draft, with its unsaved changes."""

    def needs_change(self, draft: str) -> bool:
        """Whether saving would change the settings of a plugin. Raises Refusal for some with a new problem."""

    async def save(self, draft: str, revision: int | None = None) -> Answer:
        """Write a draft to its file. For settings, the answer has `notices` for the user.

        A workflow is refused if it has changed since that `revision`.
        """

    async def start(
        self, draft: str, *, on_event: Listener | None = None, cache: bool = True, revision: int | None = None
    ) -> Run:
        """Start the run that a draft of inputs describes, unless it has changed since that `revision`."""

    def faults(self) -> Mapping[str, Sequence[str]]:
        """By file, what keeps each saved workflow from running."""

    def unsaved(self, files: Collection[str]) -> Sequence[Answer]:
        """A notice for each of these workflow files that has unsaved changes."""

    def users(self, workflow: str) -> Sequence[Answer]:
        """A notice for each workflow, unsaved draft and setting that names a workflow."""

    def create(self, id: str, title: str = "") -> Answer:
        """Make a new workflow."""

    def duplicate(self, workflow: str, id: str) -> Answer:
        """Copy a workflow under another id."""

    def rename(self, workflow: str, id: str) -> Answer:
        """Give a workflow another id."""

    def delete(self, workflow: str) -> None:
        """Delete a workflow's file."""

    def keep_runs(self) -> int | None:
        """How many run records the project keeps. None means all."""

    def set_keep_runs(self, count: int | None) -> None:
        """Change how many run records the project keeps."""


class Gallery(Protocol):
    """Templates, and search."""

    def templates(self) -> Sequence[Answer]:
        """The templates that a workflow can start from."""

    def template(self, name: str) -> Answer:
        """One template, in full."""

    def create(self, id: str, template: str | None = None) -> Answer:
        """Make a new workflow, from a template if one is named."""

    def find(self, text: str, limit: int = 10, kinds: Collection[str] = ()) -> Sequence[Answer]:
        """What matches a text, best first. `kinds` narrows the search."""


class Packer(Protocol):
    """Offline bundles."""

    def targets(self) -> list[str]:
        """The targets that can be packed for. The first is the default."""

    async def preview(
        self,
        request: Mapping[str, Any],
        *,
        sizes: bool = True,
        on_progress: Callable[[Any], None] | None = None,
    ) -> Answer:
        """What would be packed. Measuring `sizes` may download the runtime and libraries."""

    async def pack(
        self, request: Mapping[str, Any], *, on_progress: Callable[[Any], None] | None = None
    ) -> Answer:
        """Write a bundle. A request has `workflows`, and may have the options of `fst pack`."""


class Watching(Protocol):
    """Any run of the project, live or past, this process's or another's. All of it has secrets masked."""

    def summary(self, run_id: str) -> Answer:
        """A listing's entry, with `title`, `file`, `resumedFrom`, `secretInputs`, `stoppable` and `own`.

        `user`, `host`, `pid` and `commit` say who started it, where, and from what.
        """

    def unreadable(self) -> str | None:
        """What the listing of runs leaves out because it is other users', in words."""

    def stop(self, run_id: str, *, force: bool | None = None) -> None:
        """Ask a run to end, without waiting. `force` ends its grace period, and by default does if it is `stopping`."""

    def questions(self, run_id: str) -> Sequence[Answer]:
        """A run's open questions, oldest first: each one's number as `question`, `callPath`, `message`, `fields`."""

    async def answer(self, run_id: str, question: int | str | None, values: Mapping[str, Any] | None) -> None:
        """Answer the question with this number or call path, or else the only one. None as `values` says no."""

    def events(self, run_id: str, after: int = 0) -> AsyncGenerator[tuple[int, list[bytes]], None]:
        """Batches of the lines of events.jsonl, each with its first `seq`. An empty one says that all is quiet."""

    def progress(
        self, run_id: str, after: int = 0, edition: str | None = None
    ) -> AsyncGenerator[Answer, None]:
        """What to draw: `seq`, the steps that a retry `emptied`, the `steps` that changed, and new `logs`.

        Each batch also has the run's `status` and its open `questions`. Its `edition` changes if the run's end masks
        the record again, and all is then told anew. To go on after a break, give the last `seq` and `edition`.
        """

    def definitions(self, run_id: str) -> Mapping[str, tuple[str, str]]:
        """By its id, the parent's id and the hash of each step of the run's own workflow."""

    def values(self, run_id: str, step: str = "") -> Answer:
        """The `status`, `input`, `output`, `error` and `prints` of a call path, or of the run."""

    def presentation(self, run_id: str, step: str = "") -> Answer:
        """The `values`, as views of bounded size."""

    def file(self, run_id: str, path: str) -> Path:
        """A file that may be handed to whoever reads the run."""

    def file_view(self, run_id: str, path: str) -> Answer:
        """Such a file, as a view of bounded size."""

    def html(self, run_id: str) -> str:
        """A run that has ended, as one page that needs no server."""

    def diff(
        self,
        runs: Sequence[str],
        workflow: str | None = None,
        statuses: Sequence[str] = (),
        since: str | None = None,
    ) -> Answer:
        """What differs between two runs, as `fst diff --json` chooses them and prints it."""

    def diff_presentation(
        self,
        runs: Sequence[str],
        workflow: str | None = None,
        statuses: Sequence[str] = (),
        since: str | None = None,
    ) -> Answer:
        """The `diff`, as `sections` of bounded size, each with a `title`, `rows` of text and a `note`."""


class Configured(Protocol):
    """A plugin's settings as they are written. Each refusal names the file and line. Blocks on files."""

    @property
    def for_bundle(self) -> bool:
        """Whether the settings will be used on another machine, which has its own files and variables."""

    def left_out(self, setting: str) -> Mapping[str, Refusal]:
        """By key, the faults of the entries that the config lacks, of a mapping marked `x-independent`."""

    def text(self, setting: Setting) -> str | None:
        """A setting's text, if it is a single value, even in an entry that was left out."""

    def refusal(self, setting: Setting, message: str, hint: str = "") -> Refusal:
        """`message` continues "the setting NAME ..."."""

    def expression(
        self, setting: Setting, text: str, names: Mapping[str, Any], kind: str | None = None
    ) -> Callable[[Mapping[str, Any]], Any]:
        """An expression over `names`, each with its schema, as a function of their values.

        The function raises ValueError if it fails. `kind` is the JSON type that it must give.
        """

    def workflow_id(self, setting: Setting, name: str) -> str:
        """The id of the workflow that a setting names, by id or file, even if it fails its check."""

    def run(
        self,
        setting: Setting,
        name: str,
        inputs: Setting,
        *,
        later: Mapping[str, tuple[Setting, str]] | None = None,
        partial: bool = False,
    ) -> Answer:
        """Check a run, and import its plugins. Gives its `id`, and the `workflow` and `inputs` for `start`.

        `inputs` is read by the workflow's schema. `later` has, for each input that will be added, the setting
        that says so and its JSON type, or "" for any. With `partial`, required inputs may be missing.
        """


class Facilities(Protocol):
    """What a service that starts runs by itself needs from its host."""

    @property
    def accepts_runs(self) -> bool:
        """False in maintenance, and while the host closes."""

    def config(self) -> Configured:
        """The plugin's settings as they are written."""

    def state_folder(self) -> Path:
        """The plugin's folder in this project, which its users share. Write there with `fishtools_sdk.sharing`."""

    def try_lock(self, name: str) -> BinaryIO | None:
        """A lock among the project's processes, held until it is closed or this one dies. None if it is taken."""

    def endings(
        self, workflows: Collection[str], statuses: Collection[str] = ()
    ) -> Callable[..., Sequence[Answer]]:
        """Listen for the ends of these workflows' runs, and of any workflow's with one of `statuses`.

        They may be any process's, and replace those named before. The function gives each run once: `runId`,
        `runDir`, `workflow`, `status`, `error` (as text), `startedAt`, `trigger`, and the `parent` run whose
        step started it. Once 1,000 wait, the last of each workflow and status stands for the further ones, and
        its `count` is more than 1. Pass it a function that saves them, and they are given again if this process
        dies before that has returned. `error` is as private as the run's record, so keep it out of shared files.
        """

    def command_line(self, name: str) -> list[str]:
        """The arguments that run a command of this project from anywhere, with this host's options."""

    def record_unrun(
        self, workflow: str, status: Literal["refused", "missed"], cause: str, trigger: Mapping[str, Any]
    ) -> str:
        """Record a run that was due and never began, so that it is listed and followed. Gives its id."""


class MaintenanceMode(Protocol):
    """The mode in which the project admits no runs, so that its plugins can be changed."""

    def status(self) -> Answer:
        """`on`, `flag`, `heldBy`, the `holders` that a change must wait for, and whether it is still `entering`."""

    async def switch_on(self, timeout: float | None = None) -> None:
        """Admit no new runs, and wait up to `timeout` seconds for those in flight."""

    async def switch_off(self) -> None:
        """Admit runs again."""


class Application(Protocol):
    """One open project. A request that is turned down raises Refusal; a run that fails is a result."""

    @property
    def root(self) -> Path:
        """The project's folder."""

    @property
    def read_only(self) -> bool:
        """Whether the project refuses changes."""

    def workflows(self) -> Sequence[Answer]:
        """The project's workflows."""

    def plugins(self) -> Sequence[Answer]:
        """The project's plugins."""

    def plugin(self, id: str) -> Answer:
        """One plugin, in full."""

    def plugin_config(self, plugin: str) -> Json:
        """A plugin's settings, with secrets masked."""

    def services(self) -> Sequence[Answer]:
        """The services, each with its state."""

    def autostart_problems(self) -> list[str]:
        """What keeps services that start by themselves from running."""

    def plugin_notices(self) -> list[str]:
        """Why a live host does not run the plugins as the files describe them, as when it needs a restart."""

    def commands(self) -> Sequence[Answer]:
        """The commands that plugins add to `fst`."""

    def runs(self) -> Sequence[Answer]:
        """The recorded runs, newest first."""

    @property
    def editor(self) -> Editor:
        """Drafts and forms."""

    @property
    def gallery(self) -> Gallery:
        """Templates, and search."""

    @property
    def packer(self) -> Packer:
        """Offline bundles."""

    @property
    def watching(self) -> Watching:
        """Live and past runs."""

    def dry_run(self, workflow: str, inputs: Inputs = None, *, cache: bool = True) -> Answer:
        """Check a workflow and its inputs, and say what a run would do."""

    async def run(self, workflow: str, inputs: Inputs = None) -> RunResult:
        """Run a workflow to its end."""

    async def call(self, action: str, inputs: Inputs = None) -> RunResult:
        """Call one action, as a run of its own."""

    async def start(
        self,
        workflow: str,
        inputs: Inputs = None,
        *,
        on_event: Listener | None = None,
        trigger: Mapping[str, Any] | None = None,
        cache: bool = True,
    ) -> Run:
        """`trigger` says what started the run, for its record: a `name`, and any other JSON data."""

    def attending(self) -> AbstractContextManager[None]:
        """A person is watching the runs that start inside this block, so a login may ask for a password."""

    def facilities(self, plugin: str) -> Facilities:
        """What this plugin's services need to start runs by themselves."""

    async def start_call(
        self, action: str, inputs: Inputs = None, *, on_event: Listener | None = None
    ) -> Run:
        """Start a call of one action."""

    async def start_resume(
        self,
        run_id: str,
        inputs: Inputs = None,
        *,
        start_at: str | Sequence[str] | None = None,
        keep: bool = False,
        again: bool = False,
        failed: bool = False,
        cache: bool = True,
        on_event: Listener | None = None,
    ) -> Run:
        """Start a run that goes on from an earlier one. The options are those of `fst resume`."""

    async def start_command(
        self, name: str, inputs: Inputs = None, *, ui: Ui | None = None, on_event: Listener | None = None
    ) -> Run:
        """Start a plugin's command. `ui` answers its questions."""

    @property
    def maintenance_mode(self) -> MaintenanceMode:
        """The switch of maintenance mode."""

    def maintenance(self, timeout: float | None = None) -> AbstractAsyncContextManager[None]:
        """Hold maintenance mode for the length of an `async with` block."""

    async def add_plugin(self, source: str | os.PathLike[str]) -> Answer:
        """Add a plugin to the project, as `fst plugin add` does."""

    async def remove_plugin(self, plugin: str) -> list[str]:
        """Remove a plugin from the project."""

    async def configure_plugin(self, plugin: str, settings: Mapping[str, Any]) -> list[str]:
        """Change a plugin's settings. Returns the notices for the user."""
