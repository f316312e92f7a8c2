"""What the cache is asked about one call: which entry is the call's, and all that decides its result."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from attrs import frozen

from fishtools_sdk.words import phrase

from ...errors import Failure
from ...values import encode, in_words, kind_of
from ...workflow.language.options.cache import Cache
from ...workflow.language.options.foreach import Foreach
from ...workflow.language.options.hold import Hold, wanted_by
from ...workflow.language.plan import Call, Step, Workflow
from ...workflow.language.refs import values_at
from ...workflow.language.templates import CALLER, OUTER, Names, resolve
from ...workflow.resume.recorded import holders
from ..step import RUN_ID_VARIABLE
from .definitions import Definition, definition_of, holders_by_id
from .store import keyed

READS_STDIN = phrase("it reads the run's stdin")
_INDEX = re.compile(r"\[\d+\]")
# How sh, PowerShell and cmd read a variable.
_VARIABLE = re.compile(r"(?:\$\{?(?i:env:)?|%(?=\w+%))([A-Za-z_]\w*)")


@frozen
class Files:
    sources: list[str]
    generates: list[str]
    # The paths of `$file`s.
    carried: list[str]


@frozen
class CacheRequest:
    entry: str
    # By the key that `part_name` reads, the digest of each thing that decides the result, but for files.
    parts: dict[str, str]
    files: Files
    # The variables that its scripts name. Their values are those of the machine that runs it.
    variables: list[str]
    # Why the entry must not be used, and why no result may be stored. Each is empty if there is no such reason.
    why_run: str
    why_not_store: str
    may_be_undone: bool


@frozen
class Basis:
    """What the calls of a run share. A worker is given one with each call, for the steps inside that."""

    key: bytes
    # The most bytes that the entries may take.
    limit: int
    # Sets these entries apart from those of other workflows, and on a worker from those of other calls.
    scope: str
    # For each action, and each service that an option names, the parts that its plugins add.
    plugin_parts: Mapping[str, Mapping[str, str]]
    why_run: str = ""
    why_not_store: str = ""
    # In a resumed run: the calls that must run again, and those that hold one of them or a reused call.
    asked: frozenset[str] = frozenset()
    around_asked: frozenset[str] = frozenset()
    around_reused: frozenset[str] = frozenset()


@frozen
class Placed:
    """What the steps around a call mean for it."""

    # The identity is the same in each run, even if the items of a list have moved.
    identity: str
    is_secret: bool
    may_be_undone: bool
    # What is held for it, by service. A hold can set its programs' variables.
    holds: list[tuple[str, Any]]


def is_interactive(inputs: Any) -> bool:
    """Whether a call's program gets fst's stdin, of which nothing is known."""
    return type(inputs) is dict and inputs.get("interactive") is True


def _any_has(steps: list[Step], key: str) -> bool:
    return any(option.key == key for step in steps for option in step.options)


def _items(names: Names) -> Iterator[Any]:
    while OUTER in names:
        yield names["item"]
        names = names[OUTER]


def _held(workflow: Workflow, steps: list[Step], names: Names) -> Iterator[tuple[str, Any]]:
    """`steps` are those around a call, and `names` are the call's. A lock gives its holder nothing."""
    for step in (*reversed(steps), None):
        options = step.options if step else workflow.holds
        yield from wanted_by((option for option in options if type(option) is Hold), names)
        if step and Foreach.of(step):
            names = names[OUTER]


def _patterns(value: Any, name: str) -> list[str]:
    patterns = value if type(value) is list else [] if value is None else [value]
    for pattern in patterns:
        if type(pattern) is not str or not pattern or "\0" in pattern:
            found = encode(pattern) if type(pattern) is str else in_words(kind_of(pattern))
            raise Failure(
                phrase(
                    "The {name} of the cache must be paths or patterns, and one is {found}",
                    name=name,
                    found=found,
                )
            )
    return list(patterns)


class Requests:
    """`steady` takes out of a text what differs from run to run and means nothing: a worker's own folder."""

    def __init__(self, steady: Callable[[str], str] = str) -> None:
        self._steady = steady
        self._definitions: dict[int, Definition] = {}
        self._holders: dict[int, dict[str, list[Step]]] = {}
        # Items that are equal are told apart by their order.
        self._equal_calls: dict[str, dict[str, int]] = {}

    def definition(self, step: Step, workflow: Workflow, workflows: Mapping[str, Workflow]) -> Definition:
        if id(step) not in self._definitions:
            self._definitions[id(step)] = definition_of(step, workflow, workflows)
        return self._definitions[id(step)]

    def holders_of(self, call: Call) -> list[Step]:
        if (key := id(call.workflow.steps)) not in self._holders:
            self._holders[key] = holders_by_id(call.workflow)
        return self._holders[key].get(call.step.id, [call.step])

    def place(self, call: Call, basis: Basis) -> Placed:
        items: list[Any] = []
        around: list[Step] = []
        holds: list[tuple[str, Any]] = []
        outer: Call | None = call
        while outer:
            items += _items(outer.names)
            around += self.holders_of(outer)
            holds += _held(outer.workflow, self.holders_of(outer), outer.names)
            outer = outer.names.get(CALLER)
        alike = keyed(basis.key, [basis.scope, _INDEX.sub("[]", call.path), self._steady(encode(items))])
        equals = self._equal_calls.setdefault(alike, {})
        identity = keyed(basis.key, [alike, equals.setdefault(call.path, len(equals))])
        return Placed(identity, _any_has(around, "secret"), _any_has(around, "undo"), holds)

    def request(self, call: Call, given: Any, basis: Basis, known_files: list[str]) -> CacheRequest:
        """`known_files` are the `$file`s that may have reached the call as plain values. Raises Failure."""
        cache, names = Cache.of(call.step), call.names
        assert cache
        definition = self.definition(call.step, call.workflow, call.run.plan.workflows)
        sources, generates = resolve(cache.template(), names)
        values = {f'the input "{name}"': value for name, value in (given or {}).items()}  # english
        values |= {".".join(path): list(values_at(names, path)) for path in definition.reads}
        if definition.reads_outer_items:
            values["the item of an outer loop"] = [call.path, list(_items(names))]  # english
        # english
        values["its cache option"] = [_patterns(sources, "sources"), _patterns(generates, "generates")]
        placed = self.place(call, basis)
        values["a hold around it"] = placed.holds  # english
        # english
        texts = {"its definition": definition.text} | {name: encode(it) for name, it in values.items()}
        parts = {name: keyed(basis.key, self._steady(text)) for name, text in texts.items()}
        for user in (*definition.actions, *sorted(definition.option_texts), *dict(placed.holds)):
            parts |= basis.plugin_parts.get(user, {})
        text = "".join(texts.values())
        carried = [*definition.files, *(path for path in known_files if encode(path)[1:-1] in text)]
        variables = sorted(set(_VARIABLE.findall(text)))
        run, text = names["run"], self._steady(text)
        reasons = {
            phrase("its output is secret"): placed.is_secret or call.step.id in call.workflow.secrets,
            phrase("it uses run.dir, which is new in each run"): encode(run["dir"])[1:-1] in text,
            phrase("it uses the run's id, which is new in each run"): run["id"] in text
            or RUN_ID_VARIABLE in text,
            READS_STDIN: is_interactive(given),
            phrase("a step in it has cached files on a worker"): definition.has_files_elsewhere,
            phrase("a part of it was done by the run that this one resumes"): call.path
            in basis.around_reused,
        }
        why_not_store = basis.why_not_store or next((why for why, holds in reasons.items() if holds), "")
        is_asked = call.path in basis.around_asked or not basis.asked.isdisjoint(holders(call.path))
        return CacheRequest(
            placed.identity,
            parts,
            Files(_patterns(sources, "sources"), _patterns(generates, "generates"), sorted(set(carried))),
            variables,
            basis.why_run or (phrase("the resume asks for it") if is_asked else why_not_store),
            why_not_store,
            placed.may_be_undone,
        )
