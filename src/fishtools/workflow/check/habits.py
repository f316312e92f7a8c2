"""Other tools' ways to put a value into a text, which would otherwise stay there as they were typed."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ...documents.nodes import Scalar
from ...errors import phrase, problem
from .source import Source
from .visibility import Visibility

_ROOTS = r"(?:inputs|vars|steps|env|run|project|item)\.\w"
# Jinja's `{{ name }}` and `{{ name | filter }}`, and `${name.field}`, which no shell has.
_FOREIGN = re.compile(
    rf"(?<!\$)\{{\{{ *(?:(?P<root>{_ROOTS})|(?P<name>[A-Za-z_][\w.]*) *(?:(?P<filter>\| *\w)|\}}\}}))|\$\{{ *{_ROOTS}"
)


def refuse_other_syntax(
    node: Scalar, texts: Iterable[tuple[int, str]], source: Source, visible: Visibility
) -> None:
    """`texts` are the scalar's literal parts, each with its offset."""
    for offset, text in texts:
        for found in _FOREIGN.finditer(text):
            name = found["name"]
            if not name or found["filter"] or name in ("item", "index", *visible.inputs.names, *visible.vars):
                opening = found[0][:2]
                hint = phrase(
                    "Write ${{{{ inputs.NAME }}}}, with Python's syntax inside, as in name.upper(). For the "
                    'characters themselves, write ${{{{ "{opening}" }}}}.',
                    opening=opening,
                )
                fault = problem(
                    "expression.other-syntax",
                    '"{opening}" does not start an expression',
                    opening=opening,
                    hint=hint,
                )
                source.report_at(node, offset + found.start(), fault)
