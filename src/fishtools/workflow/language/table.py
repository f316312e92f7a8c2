"""Every key of the language. The check, the editor schema, the forms and the summaries all start from here."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from ...documents.nodes import Mapping, Node, Scalar, Sequence
from . import keys
from .bindings import File, Format
from .conditions import AllOf, AnyOf, Compare, Not
from .kinds.action import CallAction
from .kinds.branch import Branch
from .kinds.group import Group
from .kinds.parallel import Parallel
from .kinds.stop import Stop
from .kinds.workflow import CallWorkflow
from .options.allow_failure import AllowFailure
from .options.cache import Cache
from .options.foreach import Foreach
from .options.hold import Hold, NamedLock
from .options.retry import Retry
from .options.run_on import RunOn
from .options.secret import SecretOutput
from .options.timeout import Timeout
from .options.undo import Undo
from .options.until import Until
from .options.when import When
from .plan import Key, Kind, Option
from .refs import Ref
from .schemas import step_lists
from .templates import Binding, Expression

KINDS: tuple[type[Kind], ...] = (CallAction, CallWorkflow, Group, Branch, Parallel, Stop)
# Each wraps those after it, and is read before them: what follows `foreach` can read the item.
OPTIONS: tuple[type[Option], ...] = (
    When,
    Foreach,
    Cache,
    NamedLock,
    Hold,
    Retry,
    Until,
    Timeout,
    AllowFailure,
    Undo,
    RunOn,
    SecretOutput,
)
BINDINGS: tuple[type[Binding], ...] = (Ref, Format, File)
CONDITIONS: tuple[type[Expression], ...] = (Compare, AllOf, AnyOf, Not)

# In the order in which a file has them.
_STEP_KEYS: tuple[type[Key], ...] = (
    keys.StepId,
    keys.Title,
    *KINDS,
    keys.With,
    keys.Defaults,
    keys.Outputs,
    keys.DependsOn,
    *OPTIONS,
)
STEP_KEYS = {part.key: part for part in _STEP_KEYS}
WORKFLOW_KEYS: dict[str, type[Key]] = {
    part.key: part
    for part in (
        *(keys.EditorSchema, keys.SchemaVersion, keys.WorkflowId, keys.Title, keys.Description, keys.Tags),
        *(keys.Inputs, keys.Vars, keys.Defaults, NamedLock, Hold, keys.Steps, keys.Finally, keys.Outputs),
    )
}
# For each kind that has children, the paths of their lists inside a step.
STEP_LISTS = {
    kind.key: [(kind.key, *path) for path in paths]
    for kind in KINDS
    if (paths := list(step_lists(kind.schema)))
}

# For each option that holds steps, the paths of their lists.
OPTION_LISTS = {
    option.key: [(option.key, *path) for path in paths]
    for option in OPTIONS
    if (paths := list(step_lists(option.schema)))
}

# `run: SCRIPT` is short for a call of this action, with these inputs unless others are given.
RUN, RUN_ACTION, RUN_INPUTS = "run", "std:shell", {"show": True}


def short_calls(step: Node) -> list[str]:
    """The keys of a step that name its action themselves: `run`, or `PLUGIN:ACTION`."""
    return [key for key in step.entries if key == RUN or ":" in key] if isinstance(step, Mapping) else []


def kinds_of(step: Node) -> list[type[Kind]]:
    """A step that is well formed has exactly one."""
    long = [kind for kind in KINDS if kind.key in step.entries] if isinstance(step, Mapping) else []
    return [*long, *[CallAction] * len(short_calls(step))]


def action_of(step: Node) -> str:
    """The action that a step calls, in whichever spelling, or ""."""
    for key in short_calls(step):
        return RUN_ACTION if key == RUN else key
    named = step.entries.get(CallAction.key) if isinstance(step, Mapping) else None
    return named.text if isinstance(named, Scalar) else ""


def id_of(step: Node) -> str:
    """The id that is written, or ""."""
    id = step.entries.get("id") if isinstance(step, Mapping) else None
    return id.text if isinstance(id, Scalar) else ""


def named_steps(workflow: Node | None) -> Iterator[tuple[str, str, Mapping]]:
    """The id, the parent's id and the node of every step of a file, however malformed the rest is.

    A step without an id is numbered among those like it, as `shell.2`, so that a step of another kind can be
    added without changing what `resume` knows it by.
    """
    counts: Counter[str] = Counter()

    def under(holder: Node | None, path: tuple[str, ...], parent: str) -> Iterator[tuple[str, str, Mapping]]:
        for key in path:
            holder = holder.entries.get(key) if isinstance(holder, Mapping) else None
        for item in holder.items if isinstance(holder, Sequence) else ():
            if isinstance(item, Mapping):
                if not (id := id_of(item)):
                    counts[name := _name_of(item)] += 1
                    id = f"{name}.{counts[name]}"
                yield id, parent, item
                for key in item.entries:
                    for inner in STEP_LISTS.get(key) or OPTION_LISTS.get(key, []):
                        yield from under(item, inner, id)

    for key in (keys.Steps.key, keys.Finally.key):
        yield from under(workflow, (key,), "")


def _name_of(step: Mapping) -> str:
    name = action_of(step).rpartition(":")[2] or next((kind.label.lower() for kind in kinds_of(step)), "step")
    return re.sub(r"[^\w-]", "-", name[:100])
