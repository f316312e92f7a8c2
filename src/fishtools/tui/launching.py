"""Starting runs and plugins' commands, and answering what they ask."""

from __future__ import annotations

import asyncio
import contextvars
import functools
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Protocol

from fishtools_sdk import ActionError

from ..editor.answers import DraftSummary
from ..errors import phrase, refusal
from ..runs.assignments import refuse_repeats
from ..runs.inputs import Given
from ..runs.long_commands import LongCommand
from ..runs.resuming.ways import ResumeRefused, Way
from ..runs.run import Run
from .bench import Bench
from .dialogs import Ask, Choice, Confirm, Dialog, Pick
from .form_pages import InputsPage
from .lines import paragraph
from .page import in_thread
from .watching import Watched


class Prompts:
    """The SDK's Ui, as dialogs."""

    def __init__(self, bench: Bench, title: str) -> None:
        self._bench = bench
        self._title = title
        self._context = contextvars.copy_context()

    async def _answer(self, make: Callable[[], Dialog]) -> str:
        # A command runs outside Textual's context, which a screen needs.
        async def ask() -> Any:
            return await self._bench.ask(make(), holds_keys=False)

        if (answer := await asyncio.create_task(ask(), context=self._context.copy())) is None:
            raise ActionError(phrase("The question was not answered"))
        return str(answer)

    async def input(self, prompt: str, *, default: str | None = None, secret: bool = False) -> str:
        shown = "" if secret else default or ""
        typed = await self._answer(lambda: Ask(self._title, shown, about=paragraph(prompt), secret=secret))
        return typed or default or ""

    async def select(self, prompt: str, choices: Sequence[str]) -> str:
        offered = [Choice(choice, choice) for choice in choices]
        return await self._answer(lambda: Pick(self._title, offered, about=paragraph(prompt)))

    async def show(self, text: str) -> None:
        self._bench.note(paragraph(text))


class LaunchBench(Bench, Protocol):
    def follow(self, run: Run, watched: Watched) -> None: ...

    def go_home(self) -> None: ...


class Launcher:
    def __init__(self, bench: LaunchBench) -> None:
        self._bench = bench
        self._project = bench.project
        self._long_running: dict[str, LongCommand] = {}

    async def run(
        self, name: str, assignments: Sequence[str] = (), *, shown_as: str = "", always_ask: bool = False
    ) -> None:
        """Start a workflow, an action or a /command. Its form comes first, unless there is nothing to fill in."""
        editor, shown_as = self._project.editor, shown_as or name
        if (running := self._long_running.get(name)) and not running.done:
            if await self._bench.ask(
                Confirm(name, phrase("{name} is running.", name=name), phrase("Stop it"))
            ):
                running.cancel()
            return
        draft = (await in_thread(lambda: editor.open_inputs(name)))["draft"]
        start = functools.partial(self._start, name, draft, cache="--no-cache" not in assignments)
        assignments = [each for each in assignments if each != "--no-cache"]
        refuse_repeats(each.partition("=")[0].split(".") for each in assignments if "=" in each)
        for assignment in assignments:
            key, equals, text = assignment.partition("=")
            if not equals:
                raise refusal(
                    "tui.no-value", 'A value is missing for "{key}"', key=key, hint="Write NAME=VALUE."
                )
            editor.apply(draft, {"op": "set", "path": key.split("."), "text": text})
        view = editor.view(draft)
        has_choices = bool(view["form"]["fields"]) and not assignments and not name.startswith("/")
        if always_ask or has_choices or view["problems"] or view["notices"]:
            about = (await in_thread(lambda: editor.describe(name)))["title"]
            self._bench.open(InputsPage(shown_as, draft, about, start, caches=bool(view.get("caches"))))
        else:
            await start()

    async def _start(self, name: str, draft: str, *, cache: bool, revision: int | None = None) -> None:
        watched = Watched()
        run = await self._project.editor.start(
            draft, on_event=watched.take, ui=Prompts(self._bench, name), cache=cache, revision=revision
        )
        if isinstance(run, Run):
            self._bench.follow(run, watched)
            return
        self._long_running[name] = run
        self._bench.go_home()
        self._bench.typeahead.release()
        if error := (await run.wait()).error:
            raise refusal("tui.command-failed", "{name} failed: {reason}", name=name, reason=error["message"])
        self._bench.note(paragraph(phrase("{name} has ended.", name=name), "dim"))

    async def run_again(self, run_id: str) -> None:
        """Its form always comes first, so that what will be run is seen."""
        draft = await in_thread(lambda: self._project.editor.open_inputs_of(run_id))
        start = functools.partial(self._start, draft["name"], draft["draft"], cache=True)
        self._ask_for_inputs(draft, phrase("Run {name} again", name=draft["name"]), start)

    async def resume_with_inputs(self, run_id: str) -> None:
        editor = self._project.editor
        draft = await in_thread(lambda: editor.open_inputs_of(run_id))

        async def start(*, revision: int, cache: bool = True) -> None:
            resume = functools.partial(editor.resume, draft["draft"], cache=cache, revision=revision)
            await self._go_on(resume, Way())

        self._ask_for_inputs(draft, phrase("Resume {name}", name=draft["name"]), start)

    def _ask_for_inputs(
        self, draft: DraftSummary, caption: str, start: Callable[..., Awaitable[None]]
    ) -> None:
        caches = bool(draft.get("caches"))
        self._bench.open(InputsPage(draft["name"], draft["draft"], "", start, caches=caches, caption=caption))

    async def resume(
        self, run_id: str, start_at: Sequence[str] = (), *, cache: bool = True, failed: bool = False
    ) -> None:
        loop, prompts = asyncio.get_running_loop(), Prompts(self._bench, phrase("Resume"))

        @functools.cache
        def ask(name: str) -> str:
            question = prompts.input(
                phrase("The secret {name} is not kept, so give it again.", name=name), secret=True
            )
            return asyncio.run_coroutine_threadsafe(question, loop).result()

        start = functools.partial(self._project.start_resume, run_id, Given(ask=ask), cache=cache)
        await self._go_on(start, Way(tuple(start_at), failed=failed))

    async def _go_on(self, start: Callable[..., Awaitable[Run]], way: Way | None) -> None:
        """Resume in this way, or else in one that the user chooses from those that a refusal offers."""
        watched = Watched()
        while way:
            try:
                run = await start(
                    start_at=way.start_at,
                    keep=way.keep,
                    again=way.again,
                    failed=way.failed,
                    on_event=watched.take,
                )
            except ResumeRefused as refused:
                choices = [Choice(each.effect, each, each.purpose) for each in refused.ways]
                about = paragraph(str(refused.for_workbench()))
                # The cursor starts on the answer that changes nothing.
                pick = Pick(
                    phrase("Resume"),
                    [*choices, Choice(phrase("Cancel"), None)],
                    about=about,
                    start=len(choices),
                )
                way = await self._bench.ask(pick)
            else:
                return self._bench.follow(run, watched)
