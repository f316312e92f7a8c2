"""What the screens share: a title bar, a line for messages, hints for keys, and work that may be refused."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, ClassVar, Concatenate, ParamSpec, TypeVar, cast

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.dom import DOMNode
from textual.screen import Screen
from textual.strip import Strip
from textual.widget import Widget

from fishtools_sdk.words import phrase, say, term

from ..app.application import App
from ..errors import Refused, message_of
from .bench import Bench, bench_of
from .lines import Line, paragraph, styled
from .scrolling import Pager, as_strip, wrapped

P = ParamSpec("P")
T = TypeVar("T")
N = TypeVar("N", bound=DOMNode)
Work = Callable[Concatenate[N, P], Coroutine[Any, Any, object]]

_KEY_NAMES = {"escape": "Esc", "question_mark": "?", "slash": "/", "pageup": "PgUp", "pagedown": "PgDn"}
_KEY_NAMES |= {"up": "↑", "down": "↓", "left": "←", "right": "→"}


def _started(work: Work[N, P], *, holds_keys: bool) -> Callable[Concatenate[N, P], None]:
    @functools.wraps(work)
    def start(node: N, /, *arguments: P.args, **named: P.kwargs) -> None:
        bench = bench_of(node)

        async def guarded() -> None:
            try:
                await work(node, *arguments, **named)
            except Exception as error:
                bench.complain(error, asked=holds_keys)
            finally:
                bench.typeahead.release(worker)

        worker = node.app.run_worker(cast("Any", guarded), name=work.__name__)
        if holds_keys:
            bench.typeahead.hold(worker)

    return start


def flow(work: Work[N, P]) -> Callable[Concatenate[N, P], None]:
    """For what a key asks for. It can wait for dialogs, and what goes wrong is shown, not fatal."""
    return _started(work, holds_keys=True)


def background(work: Work[N, P]) -> Callable[Concatenate[N, P], None]:
    """Like `flow`, for work that the next key need not wait for."""
    return _started(work, holds_keys=False)


async def in_thread(work: Callable[[], T]) -> T:
    """Blocking work, off the loop that draws the screen and runs the steps."""
    return await asyncio.to_thread(work)


class Latest:
    """Blocking work of which only the last request matters, such as the preview of the row under the cursor."""

    def __init__(self, node: DOMNode) -> None:
        self._node = node
        self._waiting: tuple[Callable[[], Any], Callable[[Any], None]] | None = None
        self._requests = 0
        self.is_working = False

    def request(self, work: Callable[[], T], use: Callable[[T], None]) -> None:
        self._waiting = work, use
        self._requests += 1
        if not self.is_working:
            self.is_working = True
            background(self._serve)(self._node)

    def cancel(self) -> None:
        self._waiting = None
        self._requests += 1

    async def _serve(self, node: DOMNode) -> None:
        try:
            while self._waiting:
                (work, use), self._waiting, served = self._waiting, None, self._requests
                result = await in_thread(work)
                if served == self._requests and node.is_attached:
                    use(result)
        finally:
            self.is_working = False


def described_by(describe: Callable[[Any], list[Line]], entry: Any) -> Callable[[], list[Line]]:
    """An entry that cannot be described says why in place of its description."""

    def lines() -> list[Line]:
        try:
            return describe(entry) if entry else []
        except Refused as refusal:
            return error_lines(refusal)

    return lines


def error_lines(error: BaseException) -> list[Line]:
    return paragraph(str(error.for_workbench()) if isinstance(error, Refused) else message_of(error), "red")


def key_name(binding: Binding) -> str:
    words = binding.key.split("+")
    named = (
        _KEY_NAMES.get(word) or (word if len(word) == len(words) == 1 else word.title()) for word in words
    )
    return "+".join(named)


class Bar(Widget):
    """One line, drawn by a function of the width."""

    def __init__(self, draw: Callable[[int], Text], *, classes: str = "") -> None:
        super().__init__(classes=classes)
        self._draw = draw

    def render_line(self, y: int) -> Strip:
        return as_strip(self._draw(self.size.width), self)


class Note(Pager):
    """A few lines that take no more room than they need."""

    def __init__(self, *, most: int, id: str | None = None) -> None:
        super().__init__(focusable=False, id=id)
        self._most = most
        self.display = False

    def tell(self, lines: list[Line]) -> None:
        if lines or self.lines:
            self.show(lines)
            self.display = bool(lines)
            self.refresh(layout=True)

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        rows = sum(1 for line in self.lines[: self._most] for _ in wrapped(line, width, self.app.console))
        return min(rows, self._most)


def keys_of(screen: Screen[Any]) -> list[list[Binding]]:
    """The bindings that apply now, by action, as declared: the focused widget's, then the screen's."""
    active = {
        (binding.key, binding.action) for _, binding, enabled, _ in screen.active_bindings.values() if enabled
    }
    owners = (*type(screen.focused).__mro__, *type(screen).__mro__)
    ours = (owner for owner in owners if owner.__module__.startswith(__package__))
    keys: dict[str, list[Binding]] = {}
    for binding in Binding.make_bindings(one for owner in ours for one in vars(owner).get("BINDINGS", ())):
        if (binding.key, binding.action) in active and binding.description:
            active.remove((binding.key, binding.action))
            keys.setdefault(binding.action, []).append(binding)
    return list(keys.values())


def hints(screen: Screen[Any], width: int) -> Text:
    """As many keys as fit. Those for help and for leaving always do."""
    shown = {
        first.action: styled(
            " ", (first.key_display or key_name(first), "bold cyan"), f" {say(first.description)} "
        )
        for first, *_ in keys_of(screen)
        if first.show
    }
    last = styled(*(shown.pop(action) for action in ("keys", "help", "leave") if action in shown))
    line = Text()
    for hint in shown.values():
        if line.cell_len + hint.cell_len + last.cell_len <= width + 1:
            line.append_text(hint)
    return styled(line, last)


class Page(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark", "keys", term("key", "Keys")),
        Binding("escape", "leave", term("key", "Back")),
        Binding("q", "leave", term("key", "Back"), show=False),
    ]

    def __init__(self, caption: str) -> None:
        super().__init__()
        self.caption = caption
        self.message = Note(most=5, id="message")
        self._bar = Bar(self._title_bar, classes="top")
        self._hints = Bar(lambda width: hints(self, width))

    @property
    def bench(self) -> Bench:
        return bench_of(self)

    @property
    def project(self) -> App:
        return self.bench.project

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield self._bar
        yield from self.body()
        yield self.message
        yield self._hints

    def on_mount(self) -> None:
        self.bindings_updated_signal.subscribe(self, lambda _: self._hints.refresh())

    def standing(self) -> Text:
        """What the title bar says after the caption."""
        return Text()

    def _title_bar(self, width: int) -> Text:
        left = styled((" Fishtools ", "bold reverse"), (f" {say(self.caption)}  ", "bold"), self.standing())
        right = self.bench.status
        left.truncate(max(width - right.cell_len, 0), overflow="ellipsis", pad=True)
        return styled(left, right)

    def redraw_title(self) -> None:
        self._bar.refresh()

    def say(self, text: str, style: str = "green") -> None:
        self.message.tell(paragraph(text, style))

    async def while_saying(self, text: str, work: Awaitable[T]) -> T:
        self.say(text, "yellow")
        self.bench.typeahead.release()
        try:
            return await work
        finally:
            self.say("")

    def action_leave(self) -> None:
        if self.is_active:
            self.app.pop_screen()

    def action_keys(self) -> None:
        ordered = sorted(keys_of(self), key=lambda same: same[0].action.startswith(("move", "turn", "roll")))
        lines: list[Line] = [
            styled(
                (f"{', '.join(map(key_name, same)):<18}", "bold cyan"),
                same[0].tooltip or same[0].description,
            )
            for same in ordered
        ]
        self.bench.notice(phrase("Keys"), lines)
