"""A form of the application's, as a list of fields. It serves steps, inputs and settings alike."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from fishtools_sdk.words import listed, phrase, say, term, tr

from ..editor.answers import (
    Focus,
    FormContent,
    FormField,
    Notice,
    Offer,
)
from ..editor.options import option as offer
from ..values import JsonObject
from .assistance import AskExpression, AssistedLine, Typing
from .bench import bench_of
from .dialogs import Choice, Pick, Submit, text_box
from .lines import Line, fitted, help_lines, paragraph, styled, widest
from .page import flow, in_thread
from .rows import Rows

_MODES = {"ref": "← ", "format": "≈ ", "expression": "= ", "file": phrase("file "), "env": "$"}
_TYPED, _SEVERAL_LINES = "typed", "several-lines"


def field_help(field: FormField) -> list[Line]:
    facts = [say(field["type"]), tr("required") * field["required"]]
    facts += [tr("default: {value}", value=field["default"])] * bool(field["default"])
    facts += [tr("such as: {example}", example=listed(field["examples"]))] * bool(field["examples"])
    return [
        *(line for problem in field["problems"] for line in paragraph(problem, "red")),
        *help_lines(field["help"]),
        *paragraph(" · ".join(filter(None, facts)), "dim"),
    ]


def notice_lines(notices: Sequence[Notice]) -> list[Line]:
    return [line for notice in notices for line in paragraph(notice["message"], "yellow")]


def _title(field: FormField) -> str:
    *holder, key = field["path"]
    return (
        tr("{list}, item {number}", list=holder[-1], number=key + 1)
        if isinstance(key, int)
        else str(field["label"])
    )


def _value(field: FormField) -> Text:
    if field["mode"] in _MODES:
        return styled((say(_MODES[field["mode"]]) + field["shown"], "magenta"))
    if field["mode"] == "fixed":
        return styled((field["shown"], "dim" if field["kind"] in ("list", "input") else "green"))
    return styled((field["default"] if field["default"] not in ("[]", "{}") else "", "dim"))


def _asks_expression(option: Offer) -> bool:
    return option["ask"] is not None and option["ask"]["key"] == "expression"


def _is_named(option: Offer | str, typed: str) -> bool:
    """Whoever types a reference's path, or the end of the path of an input, a var or an output, means its value."""
    if (
        isinstance(option, str)
        or option["ask"]
        or not isinstance(path := option["operation"].get("ref"), str)
    ):
        return False
    is_data = path.startswith(("inputs.", "vars.", "item.")) or ".output." in path
    return bool(path == typed or ((is_data or "." in typed) and path.endswith(f".{typed}")))


class FieldDialog(AssistedLine, Pick):
    """What is typed is both a value to use, in the first row, and a way to narrow the options below it."""

    def __init__(self, field: FormField, options: Sequence[Offer], submit: Submit, typing: Typing) -> None:
        choices = [Choice(option["label"], option, option["detail"]) for option in options]
        if field["typable"] and field["kind"] in ("text", "any"):
            choices.append(Choice(phrase("Text of several lines…"), _SEVERAL_LINES))
        held = (
            at for at, option in enumerate(options) if field["shown"] and option["label"] == field["shown"]
        )
        start = next(held, None)
        super().__init__(
            _title(field),
            choices,
            about=field_help(field),
            submit=submit,
            typing=typing,
            start=0 if start is None else start + field["typable"],
        )
        self._field = field
        self._options = options
        self.first_text = (
            field["text"] if field["mode"] in ("fixed", "expression") and field["typable"] else ""
        )
        self._expression = next((option for option in options if _asks_expression(option)), None)
        if field["typable"]:
            self.has_box = True
            placeholder = tr("Type a value, or pick below") if choices else tr("Type a value")
            self.box = text_box(
                self.first_text,
                placeholder=placeholder,
                secret=field["kind"] == "secret",
                lines=field["kind"] in ("text", "secret", "any"),
            )

    def listed(self, typed: str) -> list[Choice]:
        if not self._field["typable"]:
            return super().listed(typed)
        if typed == self.first_text:
            return [Choice(phrase("Leave it as it is"), _TYPED), *self.choices]
        if self._field["kind"] == "secret":
            return [Choice(phrase("Use this secret"), _TYPED)]
        if self._expression and "${{" in typed and self._field["mode"] != "expression":
            worked_out = offer("", self._expression["operation"] | {"expression": typed})
            as_text = [Choice(phrase("Use it as plain text"), _TYPED)] * (
                self._field["kind"] in ("text", "path", "any")
            )
            return [Choice(phrase("Use it as an expression"), worked_out), *as_text]
        if "\n" in typed:
            return [Choice(tr("Use these {count} lines", count=len(typed.splitlines())), _TYPED)]
        matches = super().listed(typed)
        named = [choice for choice in matches if _is_named(choice.value, typed.strip())]
        named = named or list(self._parts_named(typed.strip()))
        literal = tr('Use "{text}"', text=typed) if typed else tr("Clear it")
        literal = tr('Use the text "{text}"', text=typed) if named else literal
        return [*named, Choice(literal, _TYPED), *(choice for choice in matches if choice not in named)]

    def _parts_named(self, typed: str) -> Iterator[Choice]:
        """A path that goes on inside a value whose parts no schema names, such as a script's result."""
        for option in self._options:
            if option["ask"] and option["ask"]["key"] == "inside":
                inside = typed.removeprefix(f"{option['operation']['ref']}.")
                if inside and inside != typed:
                    yield Choice(
                        typed, offer(typed, option["operation"] | {"inside": inside}), option["detail"]
                    )


class FormRows(Rows):
    """`changed` is told what each operation returned, and must show the form again."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "enter", "edit", term("key", "Edit"), tooltip=phrase("Type a value, or pick where it comes from")
        ),
        Binding("a", "add", term("key", "Add"), tooltip=phrase("Add an item or an entry")),
        Binding(
            "d,delete", "clear", term("key", "Clear"), tooltip=phrase("Clear the field, or remove the item")
        ),
        Binding("K,shift+up", "shift('up')", phrase("Move the item up"), show=False),
        Binding("J,shift+down", "shift('down')", phrase("Move the item down"), show=False),
    ]

    def __init__(self, draft: str, changed: Callable[[Focus], None]) -> None:
        super().__init__(self._draw_field, id="form")
        self._draft = draft
        self._changed = changed
        self._step = ""
        self._fields: list[FormField] = []
        self._column = 0
        self._revision: int | None = None

    def present(self, form: FormContent, path: list[str | int] | None = None) -> None:
        """The cursor goes to `path`, or stays on its field."""
        same_step = form.get("step", "") == self._step
        path = path or (self.current["path"] if self.current and same_step else None)
        self._step, self._fields, self._revision = form.get("step", ""), form["fields"], form.get("revision")
        self._column = widest((self._label(field) for field in self._fields), 24)
        items: list[Any] = [styled((f"✗ {say(problem)}", "red")) for problem in form["problems"]]
        for field in self._fields:
            items.append(field)
            indent = "  " * (field["depth"] + 1)
            items += [styled((f"{indent}✗ {say(problem)}", "red")) for problem in field["problems"][:1]]
        self.index *= same_step
        self.show(items, lambda field: field["path"] == path)
        self.refresh_bindings()

    def go_to_first_problem(self) -> bool:
        self.show(self.items, lambda field: bool(field["problems"]))
        return any(field["problems"] for field in self._fields)

    @staticmethod
    def _label(field: FormField) -> str:
        missing = field["required"] and field["mode"] == "unset"
        return f"{'  ' * field['depth']}{say(field['label'])}{'*' * missing}"

    def _draw_field(self, field: FormField, width: int) -> Text:
        style = "red" if field["problems"] else "" if field["depth"] else "bold"
        return styled((fitted(self._label(field), min(self._column, width // 2)), style), "  ", _value(field))

    def _field_at(self, path: list[str | int]) -> FormField | None:
        return next((field for field in self._fields if field["path"] == path), None)

    def _collection(self) -> FormField | None:
        """The field under the cursor, or the nearest around it, that something can be added to."""
        path = self.current["path"] if self.current else []
        around = (self._field_at(path[:length]) for length in range(len(path), 0, -1))
        return next((field for field in around if field and field["addable"]), None)

    def on_rows_moved(self) -> None:
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        needs = {"edit": "path", "clear": "removable", "shift": "movable"}
        if action in needs:
            return bool(self.current and self.current[needs[action]])
        return action != "add" or self._collection() is not None

    def _apply(self, field: FormField, operation: JsonObject) -> Focus:
        editor = bench_of(self).project.editor
        meant = {"step": self._step, "path": field["path"], "revision": self._revision}
        result: Focus = {"step": None, "path": None}
        try:
            result = editor.apply(self._draft, meant | operation)
        finally:
            # The web page shares the draft, and may be why this was refused.
            self._changed(result)
        return result

    def _typing(self, field: FormField, key: str) -> Typing:
        """`key` is that of the text in its operation. A "value" is offered as an expression if it has `${{`."""

        def as_operation(text: str) -> JsonObject | None:
            is_one = key == "expression" or field["expressions"] == "bare" or "${{" in text
            if not (field["expressions"] and is_one and key in ("value", "text", "expression")):
                return None
            source = "text" if key == "text" else "expression"
            return {"op": "set", "step": self._step, "path": field["path"], source: text}

        return Typing(self._draft, as_operation)

    @flow
    async def action_clear(self) -> None:
        self._apply(self.current, {"op": "unset"})

    @flow
    async def action_shift(self, direction: str) -> None:
        self._apply(self.current, {"op": "move", "direction": direction})

    @flow
    async def action_add(self) -> None:
        if (field := self._collection()) and field["addable"] == "pick":
            await self._edit(field)
        elif field:
            key = "name" if field["addable"] == "name" else ""
            await self._take(field, offer("", {"op": "add"}, key=key, prompt=phrase("Its name")))

    @flow
    async def action_edit(self) -> None:
        await self._edit(self.current)

    async def _edit(self, field: FormField) -> bool:
        """Returns whether the user went through with it."""
        bench = bench_of(self)
        options = await in_thread(
            lambda: bench.project.editor.options(self._draft, self._step, field["path"])
        )

        async def submit(picked: Any) -> None:
            if picked == _TYPED and (typed := dialog.box.value) != dialog.first_text:
                self._apply(field, {"op": "set", "text": typed} if typed else {"op": "unset"})

        dialog = FieldDialog(field, options, submit, self._typing(field, "value" if field["typable"] else ""))
        picked: Any
        if field["multiline"]:
            picked = _SEVERAL_LINES
        elif field["typable"] or options:
            picked = await bench.ask(dialog)
        else:
            self.action_move(1)
            return True
        if picked == _SEVERAL_LINES:
            picked = offer("", {"op": "set"}, key="text", text=dialog.first_text, multiline=True)
        return picked == _TYPED if picked in (None, _TYPED) else await self._take(field, picked)

    async def _take(self, field: FormField, option: Offer) -> bool:
        """Carry out an option, asking for its text first, and for the value of what it adds afterwards."""
        operation, ask, results = option["operation"], option["ask"], []

        async def submit(text: str) -> None:
            assert ask
            results.append(self._apply(field, operation | {ask["key"]: text}))

        if not ask:
            results.append(self._apply(field, operation))
        elif ask["multiline"]:
            from .long_text import AskExpressionLines

            about = field_help(field)
            typing = self._typing(field, ask["key"])
            dialog = AskExpressionLines(
                _title(field), ask["text"], about=about, submit=submit, inserts=ask["inserts"], typing=typing
            )
            await bench_of(self).ask(dialog)
        else:
            about = paragraph(ask["prompt"])
            typing = self._typing(field, ask["key"])
            await bench_of(self).ask(
                AskExpression(
                    _title(field),
                    ask["text"],
                    about=about,
                    submit=submit,
                    inserts=ask["inserts"],
                    typing=typing,
                )
            )
        if results and operation["op"] in ("add", "combine"):
            added = self._field_at(results[0]["path"] or [])
            is_blank = (
                added
                and added["path"] != field["path"]
                and (added["typable"] or added["kind"] == "condition")
            )
            if (
                added
                and is_blank
                and (field["addable"] or operation["op"] == "combine")
                and not await self._edit(added)
            ):
                self._apply(field, {"op": "undo"})
        return bool(results)
