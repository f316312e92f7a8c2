"""The type hints of functions, and the fields of records."""

from __future__ import annotations

import dataclasses
import typing
from typing import Any, NamedTuple, NotRequired, Required, get_origin

from ._errors import DeclarationError

NO_DEFAULT: Any = object()


class DeclaredField(NamedTuple):
    name: str
    hint: Any
    required: bool
    default: Any = NO_DEFAULT


def _is_attrs(cls: type) -> bool:
    # Asking attrs would import it in runs that have no use for it.
    return hasattr(cls, "__attrs_attrs__")


def is_record(hint: Any) -> bool:
    return isinstance(hint, type) and (
        _is_attrs(hint) or dataclasses.is_dataclass(hint) or hasattr(hint, "__required_keys__")
    )


def hints_of(owner: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(owner, include_extras=True)
    except NameError as error:
        raise DeclarationError(f"a type hint of {owner.__name__} cannot be resolved: {error}") from None


def fields_of(record: Any) -> list[DeclaredField]:
    hints = hints_of(record)
    if _is_attrs(record):
        import attrs

        declared = [
            (field.name, field.default is attrs.NOTHING, field.default)
            for field in attrs.fields(record)
            if field.init
        ]
    elif dataclasses.is_dataclass(record):
        declared = [
            (field.name, field.default is field.default_factory is dataclasses.MISSING, field.default)
            for field in dataclasses.fields(record)
            if field.init
        ]
    else:
        return [
            DeclaredField(name, hint, _is_required_key(record, name, hint)) for name, hint in hints.items()
        ]
    for name, _, _ in declared:
        if name not in hints:
            raise DeclarationError(f'the field "{name}" of {record.__name__} has no type hint')
    # What stands for "no default" is an Enum in attrs, and must not be taken for one.
    return [
        DeclaredField(name, hints[name], required, NO_DEFAULT if required else default)
        for name, required, default in declared
    ]


def _is_required_key(record: Any, name: str, hint: Any) -> bool:
    # __required_keys__ is blind to NotRequired under `from __future__ import annotations`.
    origin = get_origin(hint)
    return origin is Required or (origin is not NotRequired and name in record.__required_keys__)
