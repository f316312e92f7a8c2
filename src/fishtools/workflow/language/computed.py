"""An expression that says more than a path. Only a plan that has one imports this."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from attrs import frozen

from ..expressions.evaluating import evaluate
from ..expressions.program import Program
from .refs import Missing, Ref, values_at
from .templates import SECRETS, Expression, Names, Template

# A smaller number, such as a length, says next to nothing of a secret, and masking it would eat ordinary text.
_SMALLEST_SECRET_NUMBER = 1000


@frozen(slots=False)
class Computed(Expression):
    program: Program
    # The paths whose values can shape the result. `*` is any item.
    sources: tuple[tuple[str, ...], ...]
    passes_values_on: bool = False

    def evaluate(self, names: Names) -> Any:
        value = evaluate(self.program, lambda path: Ref(path).evaluate(names), Missing)
        if (secrets := names.get(SECRETS)) and secrets.active:
            read = [found for path in self.sources for found in values_at(names, path)]
            altered: list[str] = []
            secrets.data(read, "", altered)
            if altered:
                # What passes through unchanged is a secret only if it was one.
                unchanged = {*_leaves(read), *_leaves(list(self.program[3]))}
                secrets.add([leaf for leaf in _leaves(value) if leaf not in unchanged])
        return value

    def source(self) -> Any:
        return f"${{{{ {self.program[0]} }}}}"

    def text(self) -> str:
        return " ".join(self.program[0].split()) if "\n" in self.program[0] else self.program[0]

    def children(self) -> tuple[Template, ...]:
        return tuple(map(Ref, self.program[2]))

    def feeders(self) -> tuple[Template, ...]:
        return tuple(map(Ref, self.sources))


def _leaves(value: Any) -> Iterator[Any]:
    if type(value) is dict:
        yield from value
    if type(value) in (dict, list):
        for item in value.values() if type(value) is dict else value:
            yield from _leaves(item)
    elif type(value) is str or (type(value) in (int, float) and abs(value) >= _SMALLEST_SECRET_NUMBER):
        yield value
