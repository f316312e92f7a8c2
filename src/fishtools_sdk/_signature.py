"""Sorts a function's parameters into inputs and what the host supplies."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, Protocol, get_args, get_origin

from ._errors import DeclarationError
from ._hints import NO_DEFAULT, DeclaredField, hints_of
from ._markers import Inject
from ._supplied import Hold, Scope, Step, Ui


class ExecutorBase(Protocol):
    """Tells `Executor` in a hint, without the import of `executors` that few runs need."""


class Signature(NamedTuple):
    inputs: list[DeclaredField]
    injected: dict[str, Inject]
    # Parameter name to "config", "step", "scope", "hold" or "ui".
    supplied: dict[str, str]
    takes_any_input: bool
    returns: Any


def _inject_marker(hint: Any) -> Inject | None:
    if get_origin(hint) is Annotated:
        return next((marker for marker in hint.__metadata__ if isinstance(marker, Inject)), None)
    return next(filter(None, map(_inject_marker, get_args(hint))), None)


def read_signature(function: Callable[..., Any], config: type | None) -> Signature:
    hints = hints_of(function)
    roles = ((Step, "step"), (Scope, "scope"), (Hold, "hold"), (Ui, "ui"), (config, "config"))
    inputs, injected, supplied, takes_any_input = [], {}, {}, False
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.POSITIONAL_ONLY):
            raise DeclarationError(f'the parameter "{name}" must be one that can be passed by name')
        if name not in hints:
            raise DeclarationError(f'the parameter "{name}" has no type hint')
        hint = hints[name]
        if parameter.kind is parameter.VAR_KEYWORD:
            takes_any_input = True
        elif role := next((role for kind, role in roles if hint is kind), None):
            supplied[name] = role
        elif marker := _inject_marker(hint):
            injected[name] = marker
        else:
            required = parameter.default is parameter.empty
            inputs.append(DeclaredField(name, hint, required, NO_DEFAULT if required else parameter.default))
    return Signature(inputs, injected, supplied, takes_any_input, hints.get("return", Any))
