"""A checked expression as plain data, which is safe to cache and to send.

The form holds no name, path or literal of the user's, only their numbers, so like expressions share one form. Each
of its nodes starts with its kind and its number among the program's parts:

    text | number | constant, SLOT          a literal, from the constants
    read, SLOT                              the value at one of the paths
    variable, NUMBER
    operation, NAME, NODE...                one of `operations.OPERATIONS`
    call, NAME, NODE...                     one of `functions.table.FUNCTIONS`
    compare, NODE, (OPERATOR, SIDES, NODE)...   SIDES are those that were read directly
    and | or, NODE...
    not, NODE
    if, TEST, THEN, ELSE
    exists, BASE, KEY...
    default, FALLBACK, BASE, KEY...
    each | lazily, ELEMENT, (TARGET, ITEMS, TEST...)...   TARGET is a variable's number, or a tuple of targets
    lambda, NUMBER, BODY
"""

from __future__ import annotations

from typing import Any

Node = tuple[Any, ...]
# A node's start and end in the source, and what a failure may show of it: its "value", its "kind", or nothing.
Part = tuple[int, int, str]
# The source, the form, the paths, the constants and the parts.
Program = tuple[str, Node, tuple[tuple[str, ...], ...], tuple[Any, ...], tuple[Part, ...]]

LEFT, RIGHT = 1, 2
