"""For official actions whose large outputs are known to be plain data. Nothing checks that, so it is not public."""

from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

fresh_functions: set[Callable[..., Any]] = set()


def fresh(function: Function) -> Function:
    """The output is the run's to keep without a copy.

    Nothing else holds any part of it, and it has only dicts, lists, texts, finite numbers, booleans and None.
    """
    fresh_functions.add(function)
    return function
