"""Which workflows need the `regex` library, which a read-only bundle can be without."""

from __future__ import annotations

from .expressions.functions import patterns
from .expressions.functions.table import FUNCTIONS
from .language.computed import Computed
from .language.plan import Workflow
from .language.templates import found_in


def calls_patterns(workflow: Workflow) -> bool:
    return any(_calls_pattern(computed.program[1]) for computed in found_in(workflow.templates(), Computed))


def _calls_pattern(node: object) -> bool:
    match node:
        case ("call", _, str(name), *_) if FUNCTIONS[name].run.__module__ == patterns.__name__:
            return True
    return isinstance(node, tuple) and any(map(_calls_pattern, node))
