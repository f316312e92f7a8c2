"""The short form under the forms. A form sees the long spelling, and its edits go back in the file's own."""

from __future__ import annotations

from attrs import frozen

from ..documents.editing import new_node, parts, put, remove, renumbered, text_at, with_entries
from ..documents.nodes import Mapping, Node, Scalar, is_empty, node_at
from ..workflow.check.inputs import TEXT_TYPES, is_short
from ..workflow.language import keys
from ..workflow.language.kinds.action import CallAction
from ..workflow.language.schemas import SHORT_FOR
from ..workflow.language.table import RUN, STEP_KEYS, WORKFLOW_KEYS, short_calls
from ..workflow.language.templates import BINDING_KEYS
from . import declared_inputs

_WITH, _INPUTS = (keys.With.key,), (keys.Inputs.key,)
# The options that may be written as just one of their fields, each with that field.
_SHORT_OPTIONS = {name: key.schema[SHORT_FOR] for name, key in STEP_KEYS.items() if SHORT_FOR in key.schema}


def version_of(root: Node) -> int:
    return 1 if text_at(root, keys.SchemaVersion.key).removesuffix(".0") == "1" else keys.SCHEMA_VERSION


def key_order(step: Node | None) -> tuple[str, ...]:
    """A step's keys in the order in which a file has them. `run` and `PLUGIN:ACTION` stand where `action` does."""
    short = short_calls(step) if step else []
    return tuple(name for key in STEP_KEYS for name in (key, *short * (key == CallAction.key)))


def has_fields(node: Node | None) -> bool:
    """Whether it is a mapping that is no binding."""
    return isinstance(node, Mapping) and not node.entries.keys() & BINDING_KEYS


def _entries(node: Node | None) -> dict[str, Node]:
    return node.entries if isinstance(node, Mapping) else {}


def _is_blank(node: Node | None) -> bool:
    return node is None or is_empty(node) or (isinstance(node, Mapping) and not node.entries)


@frozen
class StepSpelling:
    """`first_input` is that of the step's action, or "" if it has none or is not known."""

    written: Node
    first_input: str

    def _call(self) -> tuple[str, Node, Node | None] | None:
        """The short call's key, its value and `with`, unless they do not add up to one set of inputs."""
        if len(short := short_calls(self.written)) != 1:
            return None
        value, more = _entries(self.written)[short[0]], node_at(self.written, _WITH)
        names = _entries(value).keys() if has_fields(value) else {self.first_input}
        adds_up = (
            "" not in names and (_is_blank(more) or has_fields(more)) and not names & _entries(more).keys()
        )
        return (short[0], value, more) if adds_up or _is_blank(value) else None

    def long(self) -> Node:
        """Its nodes keep their serials, so a problem is found in it as it is in the file."""
        if not isinstance(self.written, Mapping):
            return self.written
        entries = dict(self.written.entries)
        if call := self._call():
            key, value, more = call
            own = _entries(value) if has_fields(value) or _is_blank(value) else {self.first_input: value}
            del entries[key]
            is_bound = more and not (has_fields(more) or _is_blank(more))
            entries[keys.With.key] = (
                more if more and is_bound else Mapping(own | _entries(more), {}, value.line)
            )
        return Mapping(entries | _long_options(self.written), {}, self.written.line)

    def respelt(self, before: Node, after: Node) -> Node:
        """The step as it is written, with the difference between two long spellings."""
        step, order = self.written, key_order(self.written)
        for name in _entries(before) | _entries(after):
            old, new = node_at(before, (name,)), node_at(after, (name,))
            if old is new:
                continue
            if name == keys.With.key and self._call():
                step = self._with_inputs(step, new)
            elif new is None:
                step = remove(step, (name,))
            elif name in _SHORT_OPTIONS and old is not node_at(self.written, (name,)):
                step = put(step, (name,), _shortened(new, _SHORT_OPTIONS[name]))
            else:
                step = put(step, (name,), new, order)
        return step

    def _with_inputs(self, step: Node, given: Node | None) -> Node:
        """Each input stays where it was written. A new one joins the others, or goes under `with`."""
        call = self._call()
        assert call
        key, value, more = call
        if given is not None and not has_fields(given):
            return put(put(step, (key,), new_node({})), _WITH, renumbered(given), key_order(step))
        inputs = _entries(given)
        first, had_fields = inputs.get(self.first_input), has_fields(value) and not _is_blank(value)
        free = {name: node for name, node in inputs.items() if name not in _entries(more)}
        if (
            not had_fields
            and first
            and self.first_input in free
            and not (has_fields(first) or is_empty(first))
        ):
            own = {self.first_input: first}
            step = step if first is value else put(step, (key,), first)
        else:
            own = free if had_fields or not (more or key == RUN) or self.first_input in free else {}
            # The key keeps the serial of the one input that stood after it.
            own = {name: renumbered(node) if node.line == value.line else node for name, node in own.items()}
            step = put(step, (key,), with_entries(value, own)) if own or not _is_blank(value) else step
        rest = {name: node for name, node in inputs.items() if name not in own}
        return put(step, _WITH, with_entries(more, rest), key_order(step)) if rest else remove(step, _WITH)


def _long_options(subject: Node) -> dict[str, Node]:
    """The options that are written as just one of their fields, each as a mapping."""
    return {
        name: Mapping({_SHORT_OPTIONS[name]: node}, {}, node.line)
        for name, node in _entries(subject).items()
        if name in _SHORT_OPTIONS and not has_fields(node)
    }


def _shortened(option: Node, field: str) -> Node:
    entries = _entries(option)
    if list(entries) == [field] and not has_fields(entries[field]):
        return entries[field]
    return (
        with_entries(None, {name: renumbered(node) for name, node in entries.items()}) if entries else option
    )


@frozen
class WorkflowSpelling:
    """Short `inputs` are seen as a JSON Schema, in which `path` and `secret` are still types."""

    written: Node

    def _is_short(self) -> bool:
        inputs, version = node_at(self.written, _INPUTS), version_of(self.written)
        return version > 1 and (_is_blank(inputs) or is_short(inputs, version))

    def long(self) -> Node:
        root = self._with_long_inputs()
        for name, node in _long_options(root).items():
            root = put(root, (name,), node)
        return root

    def _with_long_inputs(self) -> Node:
        inputs = node_at(self.written, _INPUTS)
        if not self._is_short() or not isinstance(inputs, Mapping):
            return self.written
        schemas: dict[str, Node] = {
            name: Mapping({"type": node}, {}, node.line) if isinstance(node, Scalar) else node
            for name, node in inputs.entries.items()
        }
        required = [name for name, node in schemas.items() if node_at(node, ("default",)) is None]
        whole = new_node({"type": "object", "required": required})
        return put(self.written, _INPUTS, put(whole, ("properties",), Mapping(schemas, {}, inputs.line)))

    def respelt(self, before: Node, after: Node) -> Node:
        for name in _long_options(self.written):
            if new := node_at(after, (name,)):
                is_same = new is node_at(before, (name,))
                short = _entries(self.written)[name] if is_same else _shortened(new, _SHORT_OPTIONS[name])
                after = put(after, (name,), short)
        if not self._is_short():
            return after
        written = node_at(self.written, _INPUTS)
        if node_at(before, _INPUTS) is node_at(after, _INPUTS):
            return put(after, _INPUTS, written) if written else after
        by_serial = {node.line: node for _, node in parts(written)}
        unchanged = {id(node) for _, node in parts(node_at(before, declared_inputs.PROPERTIES))}
        were_required, required = map(declared_inputs.required_names, (before, after))
        inputs = {}
        for name, schema in _entries(node_at(after, declared_inputs.PROPERTIES)).items():
            old = by_serial.get(schema.line)
            # In the short form, an input is required just when it has no default.
            if name in were_required and name not in required and node_at(schema, ("default",)) is None:
                schema = put(schema, ("default",), new_node(None))
            elif name in required and name not in were_required and node_at(written, (name,)):
                schema = remove(schema, ("default",))
            inputs[name] = old if old and id(schema) in unchanged else _short_input(schema, old)
        if not inputs:
            return remove(after, _INPUTS)
        short = with_entries(written, inputs)
        if not is_short(short, keys.SCHEMA_VERSION):
            # These names would make the list read as a JSON Schema, so it becomes one.
            short = new_node(declared_inputs.as_schema(inputs))
        return put(after, _INPUTS, short, tuple(WORKFLOW_KEYS))


def _short_input(schema: Node, old: Node | None) -> Node:
    entries = dict(_entries(schema))
    for name, keywords in TEXT_TYPES.items():
        [(keyword, value)] = keywords.items()
        is_said = text_at(schema, keyword) == str(value).lower() and text_at(schema, "type") == "string"
        if is_said and node_at(old, (keyword,)) is None:
            del entries[keyword]
            entries["type"] = new_node(name)
    if list(entries) == ["type"] and isinstance(entries["type"], Scalar) and not isinstance(old, Mapping):
        return put(schema, (), entries["type"])
    entries = {name: renumbered(node) if node.line == schema.line else node for name, node in entries.items()}
    return with_entries(schema, entries)
