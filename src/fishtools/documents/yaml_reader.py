"""YAML through strictyaml's event stream, since its `load` loses quoting and is quadratic."""

from __future__ import annotations

import re
from typing import Any

from attrs import evolve
from strictyaml.parser import StrictYAMLLoader
from strictyaml.ruamel import events
from strictyaml.ruamel.error import MarkedYAMLError
from strictyaml.ruamel.reader import ReaderError
from strictyaml.ruamel.scanner import Scanner

from ..errors import Phrase, Refused, phrase, problem
from .nodes import Mapping, Node, Scalar, Sequence, TreeBuilder

_NO_ANCHORS = problem(
    "yaml.anchor",
    "anchors and aliases are not allowed",
    hint='In a workflow, name a value under "vars", or share inputs under "defaults". '
    "Quote text that starts with & or *.",
)
_NO_TAGS = problem("yaml.tag", "tags are not allowed", hint="Quote text that starts with !.")
# Blank lines and comments that hold tabs, which the scanner would refuse.
_TABBED_BLANK = re.compile(r"[ \t]*(?=[#\n\0]|$)")

_LOOKALIKES = {"\xa0": "a no-break space", "\u3000": "a full-width space", "\uff1a": "a full-width colon"}


class _Loader(StrictYAMLLoader):  # type: ignore[misc]
    # The round-trip scanner's own spend a third of their time in looking for comments.
    check_token, peek_token, get_token = Scanner.check_token, Scanner.peek_token, Scanner.get_token

    _settled_at = -1

    def need_more_tokens(self) -> bool:
        """The parser asks many times for each token, and the answer stays no until that token is taken."""
        if self.tokens_taken == self._settled_at:
            return False
        if not (is_needed := bool(super().need_more_tokens())):
            self._settled_at = self.tokens_taken
        return is_needed

    def scan_to_next_token(self) -> Any:
        """Skip comments, which only editing needs, and tabs wherever YAML allows them as separation."""
        while True:
            while (character := self.peek()) == " " or (character == "\t" and self._tab_separates()):
                self.forward()
            if character == "#":
                while self.peek() not in "\0\n":
                    self.forward()
            if not self.scan_line_break():
                return None
            if not self.flow_level:
                self.allow_simple_key = True

    def check_key(self) -> bool:
        """Inside brackets too, `?` starts a key only before a blank, so `[?x]` holds the text `?x`."""
        return self.peek(1) in "\0 \t\n"

    def check_plain(self) -> bool:
        return self.peek() == "?" or bool(super().check_plain())

    def _tab_separates(self) -> bool:
        return bool(
            self.flow_level or not self.allow_simple_key or _TABBED_BLANK.match(self.buffer, self.pointer)
        )

    def scan_plain_spaces(self, indent: int, start_mark: Any) -> Any:
        """Keep a tab between words as text, where the scanner would end the scalar."""
        length = 0
        while self.peek(length) in " \t":
            length += 1
        blank = self.prefix(length)
        if "\t" in blank:
            self.forward(length)
            if self.peek() != "\n":
                return [blank]
        return super().scan_plain_spaces(indent, start_mark)


def read_yaml(text: str, label: str) -> Node:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    tree = TreeBuilder(label)
    loader = None
    try:
        loader = _Loader(text)
        _read_events(loader, tree)
    except Refused:
        raise
    except MarkedYAMLError as error:
        raise _syntax_refusal(error, tree, text) from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise tree.refusal(
            line,
            problem(
                "yaml.character",
                "the character U+{code} is not allowed in YAML",
                code=f"{error.character:04X}",
            ),
        ) from None
    except Exception as error:
        # The parser lets ValueError, AssertionError and others out for odd escapes and directives.
        line = loader.line + 1 if loader else 1
        raise tree.refusal(
            line, problem("yaml.broken", "invalid YAML ({kind})", kind=type(error).__name__)
        ) from None
    return tree.root


def _read_events(loader: Any, tree: TreeBuilder) -> None:
    documents = 0
    while (event := loader.get_event()) is not None:
        line = event.start_mark.line + 1
        match event:
            case events.ScalarEvent():
                # Folded scalars come with a mark where each line was joined.
                value = event.value.replace("\a", "") if event.style == ">" else event.value
                if not value.isascii():
                    value = value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
                node: Node = Scalar(value, not event.style, line, event.start_mark.column)
            case events.MappingStartEvent():
                node = Mapping({}, {}, line)
            case events.SequenceStartEvent():
                node = Sequence([], line)
            case events.CollectionEndEvent():
                tree.close()
                continue
            case events.AliasEvent():
                raise tree.refusal(line, _NO_ANCHORS)
            case _:
                documents += isinstance(event, events.DocumentStartEvent)
                continue
        if event.anchor is not None or event.tag is not None:
            raise tree.refusal(line, _NO_TAGS if event.anchor is None else _NO_ANCHORS)
        if documents > 1:
            if not (isinstance(node, Scalar) and node.plain and not node.text):
                raise tree.refusal(
                    line,
                    problem(
                        "yaml.second-document",
                        "a second document starts here",
                        hint="Keep one document in a file.",
                    ),
                )
        elif isinstance(node, Scalar):
            tree.add(node)
        else:
            tree.open(node)


def _syntax_refusal(error: Any, tree: TreeBuilder, text: str) -> Refused:
    mark = error.problem_mark or error.context_mark
    lines = text.split("\n")[max(0, mark.line - 1) : mark.line + 1]
    hint = _syntax_hint(error, mark, lines[-1], "".join(lines))
    fault = problem("yaml.syntax", "invalid YAML: {cause}", cause=error.problem or error.context, hint=hint)
    return tree.refusal(mark.line + 1, evolve(fault, column=mark.column + 1) if "${{" in lines[-1] else fault)


def _syntax_hint(error: Any, mark: Any, line: str, nearby: str) -> Phrase:
    """Judged by what stands at the place, since the parser's errors have no codes."""
    found = line[mark.column : mark.column + 1]
    if lookalike := next((name for sign, name in _LOOKALIKES.items() if sign in nearby), None):
        return phrase("This line or the one above has {sign}. Type it again as plain ASCII.", sign=lookalike)
    if "```" in nearby:
        return phrase("Take away the Markdown fences around it.")
    if line.endswith("${{", 0, mark.column + 2):
        return phrase('Inside { } or [ ], put a value that has ${{ in quotes: { name: "${{ item }}" }.')
    if found == "\t":
        return phrase("Indent with spaces, not tabs.")
    if found == ":" and "${{" in line[: mark.column] and not error.context:
        return phrase(
            'A value that holds ": " needs quotes around all of it, or a line of its own below ">-".'
        )
    if found == ":" and not error.context:
        return phrase('Check the indentation, and quote text that holds ": ".')
    if re.match(r"""[^"'\[{]*[:-] ["'\[{].*["'\]}] *$""", line[: mark.column]):
        return phrase(
            "A value that starts with a quote or a bracket needs quotes around all of it, "
            'or a line of its own below ">-".'
        )
    if "\\" in line[max(0, mark.column - 2) : mark.column]:
        return phrase("Put a Windows path in single quotes, or in none.")
    if error.context and error.context_mark and error.context_mark.line != mark.line:
        start = error.context_mark.line + 1
        return phrase("This was {context}, which starts on line {start}.", context=error.context, start=start)
    return Phrase()
