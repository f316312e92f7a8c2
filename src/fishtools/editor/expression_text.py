"""Expressions as text: plain text that must not become one, and the paths that one reads."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence

from ..documents.editing import reworded
from ..documents.nodes import Node
from ..workflow.expressions.check.checking import check
from ..workflow.expressions.check.parsing import parse
from ..workflow.expressions.check.walk import NameShapes, Read, Span
from ..workflow.expressions.scanning import OPENING, Located, Written, scan

# Changes a path in place.
Rewrite = Callable[[list[str]], None]

_ESCAPED = f'{OPENING} "{OPENING}" }}}}'
_KEY = re.compile(r"""\.\s*\w+|\[\s*(?:\d+|"[^"]*"|'[^']*')\s*\]""")
_GET = re.compile(r"""\s*\.get\(\s*("[^"\\]*"|'[^'\\]*')""")
_IN = re.compile(r"""(?:^|[(\[,:]|\b(?:and|or|not|if|else))\s*("[^"\\]*"|'[^'\\]*')\s*(?:not\s+)?in\s+\Z""")


def escaped(node: Node) -> Node:
    """A value whose texts stay as they are in a file of version 2."""
    return reworded(
        node, lambda key, scalar: scalar.text if key == "$format" else scalar.text.replace(OPENING, _ESCAPED)
    )


def unescaped(text: str) -> str:
    return text.replace(_ESCAPED, OPENING)


def has_expression(text: str) -> bool:
    return OPENING in text.replace(_ESCAPED, "")


def as_expression(path: Sequence[str]) -> str:
    """A `$ref`'s path in the syntax of expressions."""
    keys = (f"[{key}]" if key.isdecimal() else _written_key(key, "", '"') for key in path[1:])
    return path[0] + "".join(keys)


def _written_key(key: str, old: str, quote: str) -> str:
    """`old` is how the key before it was written."""
    if own := re.search("[\"']", old):
        return old[: own.start()] + own[0] + key + old[old.rindex(own[0]) :]
    return f".{key}" if key.isidentifier() else f"[{quote}{json.dumps(key, ensure_ascii=False)[1:-1]}{quote}]"


def with_paths_rewritten(text: str, scope: NameShapes, rewrite: Rewrite, *, bare: bool) -> str:
    """Only the keys that `rewrite` changes are written anew. What cannot be read is left alone."""
    if bare:
        return _rewritten(text, scope, rewrite)
    found = scan(text)
    for part in reversed([] if isinstance(found, Located) else found):
        if isinstance(part, Written):
            end = part.offset + len(part.text)
            text = text[: part.offset] + _rewritten(part.text, scope, rewrite) + text[end:]
    return text


def _keys(source: str, read: Read) -> Iterator[tuple[str, Span | None]]:
    """Each key of a read's path, with where it is written. A variable stands for the first of them.

    The last key may be one that is asked for, as in `PATH.get("key")` and `"key" in PATH`.
    """
    spans = read.key_spans or [found.span() for found in _KEY.finditer(source, *read.span)]
    yield from zip(read.path, [*[None] * (len(read.path) - len(spans)), *spans], strict=False)
    start, end = read.span
    is_whole = not source[end:].lstrip().startswith((".", "["))
    if asked := _IN.search(source, 0, start) if is_whole else _GET.match(source, end):
        yield asked[1][1:-1], asked.span(1)


def _rewritten(source: str, scope: NameShapes, rewrite: Rewrite) -> str:
    changes: dict[Span, str] = {}
    for read in check(source, scope).reads:
        keys = list(_keys(source, read))
        path = [key for key, _ in keys]
        rewrite(path)
        changes |= {span: new for (old, span), new in zip(keys, path, strict=True) if span and new != old}
    # Inside an f-string, only the other kind of quote will do.
    for quote in "\"'" if changes else ():
        text = source
        for (start, end), key in sorted(changes.items(), reverse=True):
            text = text[:start] + _written_key(key, source[start:end], quote) + text[end:]
        if not isinstance(parse(text), Located):
            return text
    return source
