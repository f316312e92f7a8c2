"""Turns validated JSON into the types that a function's hints ask for."""

from __future__ import annotations

import types
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ForwardRef, Literal, Union, get_args, get_origin

from fishtools_sdk import Secret
from fishtools_sdk._hints import fields_of, is_record
from fishtools_sdk.words import phrase

from ..errors import Failure, message_of
from ..schema.shape import Shape
from ..values import kind_of

_AS_THEY_ARE = (Any, object, str, bool, type(None))


def _is_json(hint: Any) -> bool:
    """Whether a valid value already has this type."""
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin is Annotated:
        return _is_json(arguments[0])
    if origin in (list, dict, Union, types.UnionType):
        return all(map(_is_json, arguments))
    return origin in _AS_THEY_ARE or (origin is Literal and all(type(choice) is str for choice in arguments))


def simplified(hint: Any) -> Any:
    """The hint without markers and `| None`, or None if there is nothing to convert."""
    if _is_json(hint):
        return None
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated or (origin in (Union, types.UnionType) and arguments[1:] == (type(None),)):
        return simplified(arguments[0])
    return hint


class Structurer:
    def __init__(self) -> None:
        # cattrs leaves a name in quotes, as in list["Tree"], unresolved.
        self._records: dict[str, type] = {}

    def __call__(self, value: Any, hint: Any, label: str) -> Any:
        # The common cases spare a run the import of cattrs.
        if value is None or type(value) is hint:
            return value
        if hint is Path or hint is Secret or (hint is float and type(value) is int):
            return hint(value)
        if type(value) is list and get_origin(hint) is Sequence and all(map(_is_json, get_args(hint))):
            return tuple(value)
        try:
            self._learn_records(hint)
            return self._converter.structure(value, hint)
        except Exception as error:
            raise Failure(
                phrase("{label} is not valid: {error}", label=label, error=message_of(error))
            ) from None

    def _learn_records(self, hint: Any) -> None:
        if is_record(hint) and hint.__name__ not in self._records:
            self._records[hint.__name__] = hint
            inner = [field.hint for field in fields_of(hint)]
        else:
            inner = list(get_args(hint))
        for part in inner:
            self._learn_records(part)

    def _by_name(self, value: Any, name: Any) -> Any:
        return self._converter.structure(value, self._records[getattr(name, "__forward_arg__", name)])

    @cached_property
    def _converter(self) -> Any:
        from cattrs.preconf.json import make_converter

        converter = make_converter()
        converter.register_structure_hook_func(lambda hint: hint is object, lambda value, _: value)
        converter.register_structure_hook_func(lambda hint: isinstance(hint, str | ForwardRef), self._by_name)
        converter.register_structure_hook_func(_is_mixed_union, self._first_that_fits)
        return converter

    def _first_that_fits(self, value: Any, hint: Any) -> Any:
        """cattrs cannot tell apart the members of a union such as `str | list[str]`; their schemas can."""
        from fishtools_sdk._schemas import SchemaBuilder

        options = []
        for option in get_args(hint):
            builder = SchemaBuilder()
            shape = Shape(builder.finish(builder.of(option)))
            if shape.types is None or kind_of(value) in shape.types:
                options.append((option, shape))
        if type(value) in get_args(hint):
            return value
        fitting = options if len(options) == 1 else [pair for pair in options if not pair[1].mismatch(value)]
        return None if value is None else self._converter.structure(value, fitting[0][0])


def _is_mixed_union(hint: Any) -> bool:
    is_union = get_origin(hint) in (Union, types.UnionType)
    return is_union and sum(option is not type(None) for option in get_args(hint)) > 1
