"""Packing: what goes into a bundle, from where, and how large it is."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypedDict
from weakref import WeakKeyDictionary

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from fishtools_sdk.files import size_text
from fishtools_sdk.words import phrase, say, term, tr

from ..errors import Refused
from ..records.text import padded, source_word
from .bench import Bench
from .dialogs import Ask, Choice, Pick
from .form import notice_lines
from .lines import Line, fitted, heading, paragraph, styled
from .page import Page, background, error_lines, flow, in_thread
from .rows import Rows
from .scrolling import Pager

if TYPE_CHECKING:
    from ..install.bundle_format import PackedEnvironment
    from ..pack.contents import PackPreview, PreviewPart
    from ..pack.progress import PackStage

_SWITCHES = {"web": phrase("With the web page"), "readOnly": phrase("Read-only")}


def _preview_lines(preview: PackPreview) -> list[Line]:
    from ..pack.parts import kind_of_part

    def part_line(part: PreviewPart) -> Line:
        return lambda width: [
            styled(
                fitted(f"  {part['name']} {part['version'] or ''}", min(width, 60) - 19),
                (f" {padded(say(kind_of_part(part['kind'])), 9)}", "dim"),
                f"{'' if part['size'] is None else size_text(part['size']):>9}",
            )
        ]

    total = (
        tr("{size} unpacked", size=size_text(preview["size"]))
        if preview["size"]
        else tr("sizes are being measured")
    )
    lines: list[Line] = [styled((preview["name"], "bold"), (f"  {total}", "dim"))]
    sections: dict[str, list[Line]] = {
        phrase("Needs on the target"): [
            line for need in preview["needs"] for line in paragraph(need["message"], "", "  ")
        ],
        phrase("Notices"): [
            line for notice in preview["notices"] for line in paragraph(notice, "yellow", "  ")
        ],
        phrase("Plugins"): [
            styled(
                (f"  {one['id']}", "cyan"),
                f" {one['version']}",
                (f"  {say(source_word(one['source']))}", "dim"),
            )
            for one in preview["plugins"]
        ],
        phrase("Files"): [
            styled(f"  {name}")
            for name in (*(one["file"] for one in preview["workflows"]), *preview["files"])
        ],
        phrase("Parts"): list(
            map(part_line, sorted(preview["parts"], key=lambda part: -(part["size"] or 0)))
        ),
    }
    for title, members in sections.items():
        lines += [heading(title), *members] if members else []
    return lines


_Choice = Literal["workflows", "target", "out", "web", "readOnly", "environments"]


class _Request(TypedDict):
    workflows: list[str]
    target: str
    out: str
    web: bool
    readOnly: bool
    environments: dict[str, str]


class _Export:
    """The choices and the build, which last while the page is left."""

    def __init__(self) -> None:
        self.request = _Request(
            workflows=[], target="", out="dist", web=True, readOnly=False, environments={}
        )
        self.is_packing = False
        self.message = "", "green"
        self.page: Page | None = None

    def say(self, text: str, style: str = "green") -> None:
        self.message = text, style
        if self.page and self.page.is_attached:
            self.page.say(text, style)


_exports: WeakKeyDictionary[Bench, _Export] = WeakKeyDictionary()


class PackPage(Page):
    AUTO_FOCUS = "#rows"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "enter,space", "change", term("key", "Change"), tooltip=phrase("Tick it, or choose another value")
        ),
        Binding("p", "pack", term("key", "Pack")),
    ]

    def __init__(self, workflows: list[str]) -> None:
        super().__init__(phrase("Pack"))
        self._export = _exports.setdefault(self.bench, _Export())
        self._request = self._export.request
        if workflows:
            self._request |= {"workflows": workflows, "environments": {}}
            if not self._export.is_packing:
                self._export.say("")
        self._named = workflows
        self._ids: list[str] = []
        self._environments: list[PackedEnvironment] = []
        self._previews = 0
        self.rows = Rows(self._draw, id="rows")
        self.detail = Pager(id="detail")

    def body(self) -> ComposeResult:
        self.detail.border_title = tr("Bundle")
        with Horizontal():
            yield self.rows
            yield self.detail

    @flow
    async def on_mount(self) -> None:
        self._request["target"] = self._request["target"] or self.project.packer.targets()[0]
        self._export.page = self
        self.say(*self._export.message)
        self._ids = [entry["id"] for entry in await in_thread(self.project.workflows)]
        # A workflow that was ticked earlier may be gone.
        self._request["workflows"] = self._named or [
            id for id in self._request["workflows"] if id in self._ids
        ]
        self._preview()

    def on_unmount(self) -> None:
        self._export.page = None

    def _list(self) -> None:
        rows: list[Any] = [heading(phrase("Workflows")), *(("workflows", id) for id in self._ids), Text()]
        rows += [heading(phrase("Options")), *((key, None) for key in ("target", "out", *_SWITCHES))]
        rows += [Text(), heading(phrase("Environments come from"))] * bool(self._environments)
        self.rows.show(rows + [("environments", entry) for entry in self._environments])

    def _draw(self, row: tuple[_Choice, Any], width: int) -> Text:
        key, subject = row
        if key == "environments":
            return styled(f"{subject['name']}  ", (subject["source"], "green"))
        if key in ("target", "out"):
            return styled(
                tr("Target") if key == "target" else tr("Folder"), "  ", (self._request[key], "green")
            )
        ticked = subject in self._request[key] if key == "workflows" else self._request[key]
        return styled(("[x] ", "green") if ticked else "[ ] ", subject or _SWITCHES[key])

    @background
    async def _preview(self) -> None:
        """First what is known at once, then with sizes, which may need downloads."""
        self._previews += 1
        mine, request = self._previews, dict(self._request)
        self._list()
        if not request["workflows"]:
            return self.detail.show(paragraph(phrase("Tick the workflows to pack."), "dim"))
        lines: list[Line] = []
        try:
            for sizes in (False, True):
                preview = await self.project.packer.preview(request, sizes=sizes)
                if mine != self._previews or not self.is_attached:
                    return None
                self._environments, lines = preview["environments"], _preview_lines(preview)
                unsaved = self.project.editor.unsaved([one["file"] for one in preview["workflows"]])
                lines[1:1] = notice_lines(unsaved)
                self._list()
                self.detail.show(lines, keep_place=sizes)
        except Refused as refusal:
            if mine == self._previews:
                self.detail.show([*error_lines(refusal), "", *lines[1:]])

    @flow
    async def action_change(self) -> None:
        row: tuple[_Choice, Any] = self.rows.current
        (key, subject), request = row, self._request
        value: Any
        if key == "workflows":
            value = [id for id in self._ids if (id in request[key]) != (id == subject)]
        elif key == "environments":
            choices = [
                Choice(source, request[key] | {subject["key"]: source}) for source in subject["allowed"]
            ]
            value = await self.bench.ask(
                Pick(phrase("Where {name} comes from", name=subject["name"]), choices)
            )
        elif key == "target":
            value = await self.bench.ask(
                Pick(phrase("Target"), [Choice(one, one) for one in self.project.packer.targets()])
            )
        elif key == "out":
            value = await self.bench.ask(Ask(phrase("The folder for the bundle"), request[key])) or None
        else:
            value = not request[key]
        if value is not None:
            request[key] = value
            self._preview()

    @flow
    async def action_pack(self) -> None:
        export, bench = self._export, self.bench

        def on_progress(stage: PackStage) -> None:
            export.say(f"{stage['done'] + 1}/{stage['total']} {say(stage['message'])}", "yellow")

        if export.is_packing:
            return
        if not self._request["workflows"]:
            return self.say(phrase("Tick the workflows to pack."), "yellow")
        export.is_packing = True
        bench.typeahead.release()
        try:
            packed = await bench.project.packer.pack(dict(self._request), on_progress=on_progress)
        finally:
            export.is_packing = False
            export.say("")
        done = tr(
            "Packed {archive} ({size})", archive=packed["archive"], size=size_text(packed["archiveSize"])
        )
        export.say(done)
        bench.note(paragraph(f"{done}\nSHA-256 {packed['sha256']}", "green"))
