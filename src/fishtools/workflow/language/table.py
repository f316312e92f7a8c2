"""Every key of the language. The check, the editor schema, the forms and the summaries all start from here."""

from __future__ import annotations

from collections.abc import Iterator

from ...documents.nodes import Mapping, Node, Scalar, Sequence
from . import keys
from .bindings import File, Format, Ref
from .conditions import AllOf, AnyOf, Compare, Not
from .kinds.action import CallAction
from .kinds.branch import Branch
from .kinds.parallel import Parallel
from .kinds.stop import Stop
from .kinds.workflow import CallWorkflow
from .options.allow_failure import AllowFailure
from .options.foreach import Foreach
from .options.retry import Retry
from .options.run_on import RunOn
from .options.secret import SecretOutput
from .options.timeout import Timeout
from .options.when import When
from .plan import Key, Kind, Option
from .schemas import step_lists
from .templates import Expression

KINDS: tuple[type[Kind], ...] = (CallAction, CallWorkflow, Branch, Parallel, Stop)
# Each wraps those after it, and is read before them: what follows `foreach` can read the item.
OPTIONS: tuple[type[Option], ...] = (When, Foreach, Retry, Timeout, AllowFailure, RunOn, SecretOutput)
BINDINGS: tuple[type[Expression], ...] = (Ref, Format, File)
CONDITIONS: tuple[type[Expression], ...] = (Compare, AllOf, AnyOf, Not)

# In the order in which a file has them.
_STEP_KEYS: tuple[type[Key], ...] = (keys.StepId, keys.Title, *KINDS, keys.With, keys.DependsOn, *OPTIONS)
STEP_KEYS = {part.key: part for part in _STEP_KEYS}
WORKFLOW_KEYS: dict[str, type[Key]] = {
    part.key: part
    for part in (
        *(keys.EditorSchema, keys.SchemaVersion, keys.WorkflowId, keys.Title, keys.Description, keys.Tags),
        *(keys.Inputs, keys.Steps, keys.Finally, keys.Outputs),
    )
}
# For each kind that has children, the paths of their lists inside a step.
STEP_LISTS = {
    kind.key: [(kind.key, *path) for path in paths]
    for kind in KINDS
    if (paths := list(step_lists(kind.schema)))
}


def kinds_of(step: Node) -> list[type[Kind]]:
    """A step that is well formed has exactly one."""
    return [kind for kind in KINDS if kind.key in step.entries] if isinstance(step, Mapping) else []


def id_of(step: Node) -> str:
    id = step.entries.get("id") if isinstance(step, Mapping) else None
    return id.text if isinstance(id, Scalar) else ""


def step_nodes(node: Node | None, parent: str = "") -> Iterator[tuple[str, str, Mapping]]:
    """The id, the parent's id and the node of every step under a list, however malformed the rest is."""
    for item in node.items if isinstance(node, Sequence) else ():
        if isinstance(item, Mapping):
            yield (id := id_of(item)), parent, item
            for path in (path for key in STEP_LISTS.keys() & item.entries.keys() for path in STEP_LISTS[key]):
                inner: Node | None = item
                for key in path:
                    inner = inner.entries.get(key) if isinstance(inner, Mapping) else None
                yield from step_nodes(inner, id)
